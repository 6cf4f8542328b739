//! The schedule and the blame, on modelled machines.

mod simulation;

use linkscan::Groups;
use simulation::Device::{Core, Host, Leaf, Spine};
use simulation::trial::{Given, trial};
use simulation::{GBYTES_PER_S, Machine, Routing, Shape};

const NOBODY: [&str; 0] = [];
const THREE_LEVELS: Shape = Shape {
    pods: 4,
    leaves: 4,
    spines: 4,
    hosts: 8,
    core_links: 4,
};

fn tree(leaves: usize, hosts: usize, spines: usize, routing: Routing) -> Machine {
    Machine::new(Shape::two_levels(leaves, hosts, spines), routing, 1)
}

#[test]
fn random_faults_are_named_under_each_routing() {
    let two_levels = Shape::two_levels(12, 12, 6);
    for (shape, routing, given) in [
        (two_levels, Routing::Static, Given::Routes),
        (two_levels, Routing::Static, Given::Outline),
        (two_levels, Routing::Static, Given::Nothing),
        (two_levels, Routing::Hashed, Given::Cables),
        (two_levels, Routing::Adaptive, Given::Cables),
        (THREE_LEVELS, Routing::Scattered, Given::Routes),
        (THREE_LEVELS, Routing::Hashed, Given::Cables),
    ] {
        let score = trial(shape, routing, given, 0..30);
        let case = format!("{routing:?} {given:?} {score:?}");
        assert!(
            score.hosts.planted > 20 && score.network.planted > 20,
            "{case}"
        );
        assert!(
            score.hosts.precision() >= 0.99 && score.hosts.recall() >= 0.99,
            "{case}"
        );
        assert!(
            score.network.precision() >= 0.95 && score.network.recall() >= 0.95,
            "{case}"
        );
        assert_eq!(score.false_alarms, 0, "{case}");
    }
}

#[test]
fn the_rounds_do_not_grow_with_the_nodes() {
    for given in [Given::Routes, Given::Cables] {
        let [small, large] =
            [8, 200].map(|leaves| tree(leaves, 16, 8, Routing::Static).scan(given));
        assert!(
            large.rounds <= small.rounds + 5,
            "{} {}",
            small.rounds,
            large.rounds
        );
        assert!(large.rounds < 80 && large.suspects.is_empty(), "{large:?}");
        assert_eq!((large.coverage.hosts, large.coverage.cables), (3200, 1600));
        assert!(large.coverage.crossed > 0.998, "{:?}", large.coverage);
    }
}

/// The stated coverage is a promise about a cable that is picked at random.
#[test]
fn a_short_scan_finds_as_many_uplinks_as_its_coverage_says() {
    let mut stated = 0.0;
    let mut noticed = 0;
    for seed in 0..200 {
        let mut machine = Machine::new(Shape::two_levels(16, 16, 16), Routing::Hashed, seed);
        let cable = (Leaf(seed as usize % 16), Spine(seed as usize / 16));
        stated = machine
            .scan_with(Given::Cables, |it| it.most_rounds = Some(14))
            .coverage
            .crossed;
        machine.slow.insert(cable, 0.5);
        let outcome = machine.scan_with(Given::Cables, |it| it.most_rounds = Some(14));
        assert_eq!(outcome.rounds, 14);
        noticed += usize::from(!outcome.suspects.is_empty());
    }
    // Ten rounds over 16 cables cross 1 - (15/16)^10 of them.
    assert!((stated - 0.476_f64).abs() < 0.02, "{stated}");
    assert!((80..=112).contains(&noticed), "{noticed} of 200");
}

#[test]
fn a_cable_is_named_by_its_ports_with_routes_and_by_its_leaf_without() {
    let mut machine = tree(8, 16, 8, Routing::Static);
    machine.slow_cable(Leaf(2), Spine(4), 0.5);
    let line = machine.scan(Given::Routes).suspects[0].line();
    assert!(
        line.starts_with("SUSPECT link l2--s4: l2 port 21 to s4 port 3; "),
        "{line}"
    );
    for (given, title, which) in [
        (Given::Cables, "link l2--s[0-7]", "an uplink of l2; "),
        (Given::Outline, "link l2--pod0", "an uplink of l2; "),
        (
            Given::Nothing,
            "link group3--top",
            "an uplink of group3 (n[32-47]); ",
        ),
    ] {
        let outcome = machine.scan(given);
        assert_eq!(outcome.titles(), [title]);
        assert!(
            outcome.suspects[0].evidence.starts_with(which),
            "{outcome:?}"
        );
    }

    let mut machine = Machine::new(THREE_LEVELS, Routing::Static, 1);
    machine.slow.insert((Core(6), Spine(9)), 0.5);
    let outcome = machine.scan(Given::Routes);
    assert_eq!(outcome.titles(), ["link s9--c6"]);
    assert!(
        outcome.suspects[0].evidence.contains(", only from c6; "),
        "{outcome:?}"
    );
}

#[test]
fn tables_that_are_out_of_date_still_give_the_leaf() {
    let mut machine = tree(8, 16, 8, Routing::Scattered);
    machine.tables_say = Routing::Static;
    machine.slow_cable(Leaf(2), Spine(4), 0.5);
    assert_eq!(machine.scan(Given::Routes).titles(), ["link l2--s[0-7]"]);
}

#[test]
fn a_pairs_bandwidth_is_what_it_gets_alone_and_its_share_under_load_stands_apart() {
    for (leaves, all_pairs) in [(2, false), (8, false), (8, true)] {
        for given in [Given::Routes, Given::Outline, Given::Nothing] {
            let mut machine = tree(leaves, 12, 4, Routing::Static);
            let outcome = machine.scan_with(given, |it| it.all_pairs = all_pairs);
            assert_eq!(outcome.titles(), NOBODY);
            let far = &outcome.peers[1];
            assert_eq!(far.hops, Some(3));
            assert!(
                (far.gbytes_per_s / GBYTES_PER_S - 1.0).abs() < 0.03,
                "{far:?}"
            );
            assert!(
                far.loaded_gbytes_per_s.unwrap() < 0.6 * GBYTES_PER_S,
                "{far:?}"
            );
            if all_pairs || leaves == 2 {
                assert_eq!(far.pairs, 12 * 12 * leaves * (leaves - 1) / 2);
            }
        }
    }
}

/// Sixteen leaves hang on two cores, and the outline knows nothing of that.
#[test]
fn a_bottleneck_that_the_topology_hides_is_no_fault_and_does_not_lower_the_figure() {
    let shape = Shape {
        pods: 2,
        leaves: 16,
        spines: 1,
        hosts: 8,
        core_links: 1,
    };
    for given in [Given::Outline, Given::Nothing] {
        let outcome = Machine::new(shape, Routing::Static, 1).scan(given);
        assert_eq!(outcome.titles(), NOBODY);
        for peers in &outcome.peers {
            assert!(
                (peers.gbytes_per_s / GBYTES_PER_S - 1.0).abs() < 0.03,
                "{outcome:?}"
            );
        }
    }
}

#[test]
fn any_one_or_two_slow_hosts_of_eight_are_named() {
    for a in 0..8 {
        for b in a..8 {
            let mut expected = vec![format!("host n{a}"), format!("host n{b}")];
            expected.dedup();
            for uplink in [1.0, 0.5] {
                for given in [Given::Outline, Given::Nothing] {
                    let shape = Shape::two_levels(2, 4, 1);
                    let mut machine = Machine::new(shape, Routing::Static, (8 * a + b) as u64);
                    machine.slow_device(Host(a), 0.25);
                    machine.slow_device(Host(b), 0.25);
                    machine.slow_cable(Leaf(0), Spine(0), uplink);
                    let mut found = machine.scan(given).titles();
                    found.sort();
                    assert_eq!(found, expected, "{uplink} {given:?}");
                }
            }
        }
    }
}

#[test]
fn hosts_are_named_when_their_names_say_nothing_of_their_places() {
    let mut machine = tree(16, 16, 8, Routing::Hashed);
    let names: Vec<String> = (0..256)
        .map(|host| format!("vm{}", host * 77 % 256))
        .collect();
    machine.slow_device(Host(1), 0.75);
    machine.slow_device(Host(100), 0.5);
    let outcome = machine.scan_as(&names, Given::Nothing, |_| {});
    assert_eq!(outcome.titles(), ["host vm20", "host vm77"]);
    assert!(outcome.groups.is_none() && outcome.coverage.has_unknown_part);
    assert!(
        (outcome.peers[0].gbytes_per_s / GBYTES_PER_S - 1.0).abs() < 0.03,
        "{outcome:?}"
    );
}

#[test]
fn a_job_with_one_host_on_each_leaf_is_scanned_too() {
    let mut machine = tree(48, 4, 4, Routing::Hashed);
    machine.job.retain(|host| host % 4 == 0);
    assert_eq!(machine.scan(Given::Cables).titles(), NOBODY);
    machine.slow_device(Host(20), 0.7);
    let outcome = machine.scan(Given::Cables);
    assert_eq!(outcome.titles(), ["host n20"]);
    assert_eq!(outcome.suspects[0].or, ["switch l5"]);
    assert_eq!(outcome.coverage.hosts, 48);
}

#[test]
fn a_few_rounds_show_one_way_and_latency_faults() {
    let mut machine = tree(64, 32, 4, Routing::Static);
    machine.slow.insert((Host(5), Leaf(0)), 0.5);
    machine.slow.insert((Leaf(21), Host(700)), 0.5);
    machine.extra_us.insert(900, 5.0);
    for rounds in [1, 4] {
        let outcome = machine.scan_with(Given::Outline, |it| it.most_rounds = Some(rounds));
        assert_eq!(outcome.titles(), ["host n5", "host n700", "host n900"]);
        assert_eq!(outcome.rounds, rounds);
        let ends = [
            "only when it sends",
            "only when it receives",
            "times peer latency",
        ];
        for (suspect, end) in outcome.suspects.iter().zip(ends) {
            assert!(suspect.evidence.ends_with(end), "{suspect:?}");
        }
    }
}

#[test]
fn parts_that_cannot_be_told_apart_are_one_suspect() {
    let mut machine = tree(2, 24, 8, Routing::Static);
    machine.slow_device(Spine(2), 0.5);
    let outcome = machine.scan(Given::Routes);
    assert_eq!(outcome.titles(), ["link l0--s2"]);
    assert_eq!(outcome.suspects[0].or, ["link l1--s2", "switch s2"]);

    let mut machine = tree(16, 16, 4, Routing::Static);
    machine.slow_device(Spine(2), 0.5);
    assert_eq!(machine.scan(Given::Routes).titles(), ["switch s2"]);
    assert_eq!(machine.scan(Given::Cables).titles(), ["switch s[0-3]"]);
}

/// `docs/benchmarks/linkscan.md` lists these limits.
#[test]
fn adaptive_routing_hides_a_spine_and_the_uplinks_of_a_leaf_that_cannot_fill_them() {
    let mut machine = tree(8, 16, 8, Routing::Adaptive);
    let healthy = machine.scan(Given::Cables).peers[1]
        .loaded_gbytes_per_s
        .unwrap();
    machine.slow_device(Spine(2), 0.2);
    let outcome = machine.scan(Given::Cables);
    assert_eq!(outcome.titles(), NOBODY);
    assert!(outcome.peers[1].loaded_gbytes_per_s.unwrap() < 0.95 * healthy);

    let mut machine = tree(8, 16, 16, Routing::Adaptive);
    machine.slow_cable(Leaf(2), Spine(4), 0.5);
    let outcome = machine.scan(Given::Cables);
    assert_eq!(outcome.titles(), ["link l2--s[0-15]"]);
    assert_eq!(outcome.loaded_leaves, 8);
    machine.job.retain(|&host| host != 33);
    let outcome = machine.scan(Given::Cables);
    assert_eq!(outcome.titles(), NOBODY);
    assert_eq!(outcome.loaded_leaves, 7);
}

#[test]
fn latency_alone_shows_the_switches_and_two_swapped_hosts() {
    let mut machine = tree(8, 16, 4, Routing::Static);
    let groups = machine
        .scan_with(Given::Nothing, |it| it.all_pairs = true)
        .groups;
    let conf = Groups::topology_conf(groups.as_ref(), &machine.names());
    assert!(
        conf.contains("SwitchName=group8 Nodes=n[112-127]\n"),
        "{conf}"
    );
    assert_eq!(
        getranks::topology::parse(&conf).unwrap().fabric.switches(),
        9
    );

    let mut swapped = machine.names();
    swapped.swap(3, 40);
    for all_pairs in [true, false] {
        let outcome = machine.scan_as(&swapped, Given::Outline, |it| it.all_pairs = all_pairs);
        let mut lines: Vec<String> = outcome.suspects.iter().map(|one| one.line()).collect();
        lines.sort();
        assert_eq!(
            lines,
            [
                "SUSPECT miscabled n3: it is declared on l0, and behaves as on l2",
                "SUSPECT miscabled n40: it is declared on l2, and behaves as on l0"
            ],
            "all pairs: {all_pairs}"
        );
    }
}

#[test]
fn a_cable_whose_rate_is_below_its_like_is_a_suspect_as_it_stands() {
    let mut machine = tree(4, 8, 4, Routing::Static);
    machine.narrow = vec![(Host(9), Leaf(1)), (Leaf(3), Spine(1))];
    let outcome = machine.scan(Given::Cables);
    let lines: Vec<String> = outcome.suspects.iter().map(|one| one.line()).collect();
    assert_eq!(
        lines,
        [
            "SUSPECT host n9: the topology gives it 50 Gbit/s, and 7 like it 200; its cable goes \
             to l1 port 2",
            "SUSPECT link l3--s1: l3 port 10 to s1 port 4; the topology gives it 50 Gbit/s, and 3 \
             like it 200"
        ]
    );
}

#[test]
fn the_reported_bandwidth_is_of_all_pairs_and_not_of_the_healthy_ones() {
    let mut machine = tree(1, 12, 1, Routing::Static);
    // Four hosts are in 38 of the 66 pairs.
    for host in 0..4 {
        machine.slow_device(Host(host), 0.5);
    }
    let reported = machine.scan(Given::Outline).peers[0].gbytes_per_s;
    assert!(
        (0.45..0.55).contains(&(reported / GBYTES_PER_S)),
        "{reported}"
    );
}

#[test]
fn a_machine_that_is_slow_in_many_places_is_scanned_in_bounded_time() {
    let mut machine = tree(64, 32, 16, Routing::Hashed);
    for host in (0..2048).step_by(5) {
        machine.slow_device(Host(host), 0.5);
    }
    for leaf in (0..64).step_by(4) {
        machine.slow_cable(Leaf(leaf), Spine(leaf / 4), 0.5);
    }
    let titles = machine.scan(Given::Cables).titles();
    assert_eq!(
        titles
            .iter()
            .filter(|title| title.starts_with("host"))
            .count(),
        410
    );
    assert_eq!(titles.len(), 410 + 16, "{:?}", &titles[410..]);
    assert!(machine.seconds < 110.0, "{}", machine.seconds);
}

#[test]
fn a_round_in_a_quiet_moment_makes_no_groups() {
    struct QuietAtFirst(f64);
    impl linkscan::Bench for QuietAtFirst {
        fn measure(
            &mut self,
            pairs: &[linkscan::Pair],
            _: &linkscan::Scan,
        ) -> Vec<linkscan::Figures> {
            let figures = linkscan::Figures {
                latency_us: std::mem::replace(&mut self.0, 11.0),
                gbytes_per_s: [1.0; 2],
                is_corrupt: false,
            };
            vec![figures; pairs.len()]
        }
    }
    let request = linkscan::Request {
        hosts: &["a", "b", "c", "d"].map(str::to_owned),
        declared: None,
        tolerance: 0.15,
        most_rounds: None,
        all_pairs: true,
    };
    let found = linkscan::scan(request, &mut QuietAtFirst(8.0));
    assert!(found.scan.groups().is_none());
}
