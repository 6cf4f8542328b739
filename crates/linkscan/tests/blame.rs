//! The blame, on simulated machines.

mod simulation;

use linkscan::{Diagnosis, Groups};
use simulation::{Machine, trial};

const ALL: usize = usize::MAX;

fn names(diagnosis: &Diagnosis) -> Vec<String> {
    diagnosis
        .suspects
        .iter()
        .map(|suspect| format!("{} {}", suspect.kind, suspect.name))
        .collect()
}

#[test]
fn planted_faults_are_found_among_4096_nodes() {
    for (rounds, seeds) in [(ALL, 8..10), (64, 0..30)] {
        let [planted, named, right] = trial(128, 32, rounds, seeds);
        assert!(
            100 * right >= 99 * planted.max(named),
            "{planted} {named} {right}"
        );
    }
}

#[test]
fn any_one_or_two_slow_hosts_of_eight_are_named() {
    for (a, b) in (0..8).flat_map(|a| (a..8).map(move |b| (a, b))) {
        for (uplink, is_declared) in [(1.0, true), (1.0, false), (0.5, true), (0.5, false)] {
            let mut machine = Machine::new(2, 4, 1, (8 * a + b) as u64);
            (
                machine.hosts[a],
                machine.hosts[b],
                machine.uplinks[0],
                machine.contention,
            ) = ([0.25; 2], [0.25; 2], uplink, 0.4);
            let (fabric, mut expected) = (
                machine.fabric(),
                vec![format!("host n{a}"), format!("host n{b}")],
            );
            let mut found = names(&machine.scan(ALL, Some(&fabric).filter(|_| is_declared)));
            expected.dedup();
            found.sort();
            assert_eq!(found, expected, "{uplink} {is_declared}");
        }
    }
}

#[test]
fn oversubscription_is_no_fault_and_hides_none() {
    for is_declared in [true, false] {
        let mut machine = Machine::new(16, 16, 4, 1);
        machine.contention = 0.3;
        let fabric = Some(machine.fabric()).filter(|_| is_declared);
        assert_eq!(names(&machine.scan(ALL, fabric.as_ref())), [""; 0]);
        machine.hosts[20] = [0.6; 2];
        assert_eq!(names(&machine.scan(ALL, fabric.as_ref())), ["host n20"]);
    }
    let mut machine = Machine::new(16, 16, 4, 1);
    (machine.contention, machine.leaves[3]) = (0.3, 0.6);
    assert_eq!(
        names(&machine.scan(ALL, Some(&machine.fabric()))),
        ["switch leaf3"]
    );
}

#[test]
fn a_few_rounds_show_one_way_and_latency_faults() {
    let mut machine = Machine::new(64, 32, 4, 2);
    (
        machine.hosts[5],
        machine.hosts[700],
        machine.extra_latency[900],
    ) = ([0.5, 1.0], [1.0, 0.5], 5.0);
    let diagnosis = machine.scan(4, Some(&machine.fabric()));
    assert_eq!(names(&diagnosis), ["host n5", "host n700", "host n900"]);
    for (suspect, end) in diagnosis.suspects.iter().zip([
        "only when it sends",
        "only when it receives",
        "times peer latency",
    ]) {
        assert!(
            suspect.evidence.starts_with("4 of 4 pairs at ") && suspect.evidence.ends_with(end),
            "{suspect:?}"
        );
    }
}

#[test]
fn parts_that_cannot_be_told_apart_are_one_suspect() {
    let mut machine = Machine::new(16, 16, 4, 3);
    (0..16).for_each(|leaf| machine.uplinks[4 * leaf + 2] = 0.5);
    let diagnosis = machine.scan(ALL, Some(&machine.fabric()));
    assert_eq!(names(&diagnosis), ["switch spine0"]);
    assert_eq!(
        diagnosis.suspects[0].or,
        ["switch spine1", "switch spine2", "switch spine3"]
    );
}

#[test]
fn latency_alone_shows_the_switches_and_two_swapped_hosts() {
    let mut machine = Machine::new(8, 16, 4, 4);
    let fabric = machine.fabric();
    let conf = Groups::topology_conf(machine.scan(ALL, None).groups.as_ref(), fabric.host_names());
    assert!(
        conf.contains("SwitchName=group8 Nodes=n[112-127]\n")
            && getranks::topology::parse(&conf).unwrap().fabric.switches() == 9
    );

    let mut swapped = fabric.host_names().to_vec();
    swapped.swap(3, 40);
    assert_eq!(
        names(&machine.scan(ALL, Some(&fabric.for_job(&swapped).unwrap()))),
        ["miscabled n3", "miscabled n40"]
    );
}

#[test]
fn the_reported_bandwidth_is_of_all_pairs_and_not_of_the_healthy_ones() {
    let mut machine = Machine::new(1, 12, 1, 1);
    let healthy = machine.scan(ALL, Some(&machine.fabric())).peers[0].gbytes_per_s;
    // Four hosts are in 38 of the 66 pairs.
    machine.hosts[..4].fill([0.5; 2]);
    let reported = machine.scan(ALL, Some(&machine.fabric())).peers[0].gbytes_per_s;
    assert!(
        (0.45..0.55).contains(&(reported / healthy)),
        "{reported} {healthy}"
    );
}
