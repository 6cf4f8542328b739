//! The scan of rails, on modelled machines.

mod simulation;

use linkscan::rails::RailDiagnosis;
use record::Suspect;
use simulation::rails::{RailMachine, RailShape, trial};
use simulation::trial::Given;
use simulation::{Device, GBYTES_PER_S, Routing};

const SMALL: RailShape = RailShape {
    units: 4,
    nodes: 12,
    rails: 4,
    spines: 12,
};

fn small() -> RailMachine {
    RailMachine::new(SMALL, Routing::Static, 1)
}

fn titles(diagnosis: &RailDiagnosis) -> Vec<String> {
    diagnosis.suspects.iter().map(Suspect::title).collect()
}

#[test]
fn slow_adapters_and_swapped_cables_are_named_on_1024_nodes_with_8_rails() {
    let shape = RailShape {
        units: 32,
        nodes: 32,
        rails: 8,
        spines: 32,
    };
    for (given, seeds) in [(Given::Cables, 0..1), (Given::Nothing, 1..2)] {
        let score = trial(shape, Routing::Static, given, seeds);
        assert!(score.slow.precision() >= 0.99, "{score:?}");
        assert!(score.slow.recall() >= 0.99, "{score:?}");
        assert_eq!(score.swapped.precision(), 1.0, "{score:?}");
        assert_eq!(score.swapped.recall(), 1.0, "{score:?}");
    }
}

#[test]
fn random_faults_are_named_whatever_the_scan_is_told() {
    for given in [Given::Routes, Given::Cables, Given::Outline, Given::Nothing] {
        let score = trial(SMALL, Routing::Static, given, 0..10);
        for counts in [score.slow, score.swapped] {
            assert_eq!(counts.precision(), 1.0, "{given:?}: {score:?}");
            assert_eq!(counts.recall(), 1.0, "{given:?}: {score:?}");
        }
    }
}

#[test]
fn a_swap_names_both_adapters() {
    let mut machine = small();
    machine.swap(5, 1, 3);
    let diagnosis = machine.scan(Given::Nothing);
    let [first, second] = &diagnosis.suspects[..] else {
        panic!("{:?}", titles(&diagnosis));
    };
    let line = "SUSPECT miscabled n5:mlx5_1: its cable is swapped with that of mlx5_3";
    assert!(first.line().starts_with(line), "{first:?}");
    assert_eq!(second.title(), "miscabled n5:mlx5_3");
    assert!((diagnosis.across.unwrap().gbytes_per_s / GBYTES_PER_S - 1.0).abs() < 0.05);
}

#[test]
fn a_host_a_leaf_and_a_rail_are_not_taken_for_their_adapters() {
    let mut machine = small();
    for rail in 0..SMALL.rails {
        machine.slow(7, rail, 0.5);
    }
    assert_eq!(titles(&machine.scan(Given::Cables)), ["host n7"]);

    let mut machine = small();
    machine.tree.slow_device(Device::Leaf(6), 0.5);
    assert_eq!(titles(&machine.scan(Given::Cables)), ["switch l6"]);
    assert_eq!(titles(&machine.scan(Given::Outline)), ["switch mlx5_2/l1"]);

    let mut machine = small();
    for node in 0..SMALL.units * SMALL.nodes {
        machine.slow(node, 2, 0.5);
    }
    assert_eq!(titles(&machine.scan(Given::Cables)), ["rail mlx5_2"]);
}

#[test]
fn an_adapter_whose_counters_show_nothing_gets_no_verdict() {
    let mut machine = small();
    machine.slow(3, 1, 0.5);
    machine.slow(4, 2, 0.5);
    let endpoint = machine.endpoint(3, 1);
    machine.uncounted.insert(endpoint);
    let diagnosis = machine.scan(Given::Cables);
    assert_eq!(titles(&diagnosis), ["adapter n4:mlx5_2"]);
    assert_eq!(diagnosis.unproven, [(endpoint, "none".to_owned())]);
}
