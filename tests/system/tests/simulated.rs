//! The network programs on SimGrid, against answers that are worked out from its model.
//!
//! A cable carries 25 GB/s each way, which its flows share equally, and takes 0.3 µs. Nothing else
//! takes time. These tests build every program a second time, so they run only with `--ignored`.

use record::Record;
use std::process::Command;
use testkit::Outcome;

const CABLE_US: f64 = 0.3;
const BYTES_PER_US: f64 = 25e3;
const MEBIBYTE: f64 = (1 << 20) as f64;

fn simulate(line: &str) -> Outcome {
    let mut command = Command::new(testkit::in_repository("scripts/simulate"));
    command
        .args(line.split(' '))
        .args(["--json", "record.json"]);
    Outcome::of(&mut command, testkit::folder().path())
}

/// The µs for so many bytes through one cable, on a path of so many cables.
fn transfer_us(bytes: f64, cables: u32) -> f64 {
    f64::from(cables) * CABLE_US + bytes / BYTES_PER_US
}

fn gbytes_per_s(bytes: f64, us: f64) -> f64 {
    bytes / us / 1e3
}

/// The values of one metric, of the cases whose names hold a text.
fn values(record: &Record, case: &str, metric: &str) -> Vec<f64> {
    let figures = record.results.iter();
    let found = figures.filter(|figure| figure.case.contains(case) && figure.metric == metric);
    found.map(|figure| figure.value).collect()
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64]) {
    let is_near = |(found, expected): (&f64, &f64)| (found / expected - 1.0).abs() < 0.02;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{found:?} is not {expected:?}"
    );
}

#[test]
#[ignore]
fn pingpong_gives_the_latency_of_each_shapes_nearest_and_farthest_pair() {
    for (shape, farthest_cables) in [
        ("fat-tree:4,4,2", 4),
        ("three-level:2,2,2,2,2", 6),
        ("dragonfly:3,3,2", 5),
        ("torus:4x4,2", 6),
    ] {
        let outcome = simulate(&format!("{shape} --ppn 2 -- pingpong --sizes 0,1M"));
        let record = outcome.ended(0);
        assert!(record.cautions()[0].contains("simulated"));
        for (case, cables) in [("Nearest", 2), ("Farthest", farthest_cables)] {
            let expected = [0.0, MEBIBYTE].map(|bytes| transfer_us(bytes, cables));
            assert_near(&values(record, case, "latency"), &expected);
        }
        // Memory takes 0.1 µs, and moves 50 GB/s.
        assert_near(
            &values(record, "Intranode", "latency")[1..],
            &[0.1 + MEBIBYTE / 50e3],
        );
    }
    let outcome = simulate("fat-tree:2,2,1 --link ndr --latency 500 -- pingpong --sizes 1M");
    assert_near(
        &values(outcome.ended(0), "Farthest", "latency"),
        &[2.0 + MEBIBYTE / 50e3],
    );
}

#[test]
#[ignore]
fn mmps_moves_a_window_each_way_in_the_time_of_one_message() {
    let outcome =
        simulate("fat-tree:2,4,2 --ppn 2 -- mmps --window 2 --iterations 1000 --warmup 100");
    let messages = [1.0, 2.0, 3.0, 2.0, 4.0, 6.0].map(|pairs| pairs * 2.0 * 2.0);
    let rows = outcome
        .ended(0)
        .results
        .iter()
        .filter(|row| row.case == "Mrate");
    let rates: Vec<f64> = rows.map(|row| row.value).collect();
    assert_near(&rates, &messages.map(|count| count / transfer_us(0.0, 2)));
}

#[test]
#[ignore]
fn aggregate_fills_a_nodes_cable() {
    let bytes = 4.0 * MEBIBYTE;
    let one_way = gbytes_per_s(bytes, transfer_us(bytes, 2));
    for (flag, ways) in [(" --unidirectional", 1.0), ("", 2.0)] {
        let outcome = simulate(&format!("fat-tree:2,8,2 -- aggregate --sizes 1M{flag}"));
        assert_near(
            &values(outcome.ended(0), "", "bandwidth"),
            &[ways * one_way],
        );
    }
}

/// With 3 hosts on a leaf, every node has partners beyond its one uplink, where groups would collide.
#[test]
#[ignore]
fn every_node_gets_what_it_would_alone_while_many_are_measured_at_once() {
    let arguments = "--slow n70=0.5 -- aggregate --every-node --unidirectional --iterations 20";
    for shape in [
        "fat-tree:8,16,2",
        "fat-tree:43,3,1",
        "fat-tree:8,16,2 --no-topology",
    ] {
        let outcome = simulate(&format!("{shape} {arguments}"));
        let found = values(outcome.ended(0), "", "bandwidth");
        let mut expected = vec![24.6; found.len()];
        expected[70] = 12.4;
        assert!(found.len() >= 128);
        assert_near(&found, &expected);
    }
    let outcome = simulate("fat-tree:8,16,2 -- mmps --every-node --xnbors 1 --window 1");
    let found = values(outcome.ended(0), "Every node", "message_rate");
    // The barriers around a batch of 100 take as long as 3 more repetitions would.
    assert_near(&found, &[2.0 / transfer_us(0.0, 2) / 1.02; 128]);
}

#[test]
#[ignore]
fn bisection_gives_the_capacity_of_the_narrowest_cut() {
    for (shape, cables) in [
        ("fat-tree:4,8,8", 16.0),
        ("fat-tree:4,8,4", 8.0),
        ("fat-tree:4,6,2", 4.0),
        ("three-level:2,2,4,2,1", 2.0),
    ] {
        for (flag, ways) in [(" --unidirectional", 1.0), ("", 2.0)] {
            let outcome = simulate(&format!(
                "{shape} -- bisection --sizes 4M --iterations 10{flag}"
            ));
            assert_near(
                &values(outcome.ended(0), "", "bandwidth"),
                &[ways * cables * 25.0],
            );
        }
    }
}

/// SimGrid's barrier goes to rank 0 and back. Its broadcast is a binomial tree, and its allreduce a
/// gathering at rank 0 and then that broadcast.
#[test]
#[ignore]
fn collectives_take_the_time_of_their_longest_chain_of_messages() {
    let outcome = simulate("fat-tree:4,4,4 -- collectives --sizes 8");
    let near = transfer_us(0.0, 2);
    let far = transfer_us(0.0, 4);
    let record = outcome.ended(0);
    let slowest = |label: &str| {
        let line = outcome
            .lines()
            .into_iter()
            .find(|line| line.contains(label));
        let last = line.unwrap().split_whitespace().last();
        last.unwrap().parse::<f64>().unwrap()
    };
    // A half is two leaves, and a quarter is one.
    let tree = [2.0 * far + 2.0 * near, far + 2.0 * near, 2.0 * near];
    for (part, longest, tree) in [
        (" MPI_COMM_WORLD", far, tree[0]),
        ("2Half1 of WORLD", far, tree[1]),
        ("4Half3 of WORLD", near, tree[2]),
    ] {
        assert_near(&[slowest(&format!("{part}: Barrier"))], &[2.0 * longest]);
        assert_near(&[slowest(&format!("{part}: Allreduce"))], &[longest + tree]);
    }
    let parts = [0, 0, 1, 1, 2, 2, 2, 2].map(|size| tree[size]);
    assert_near(&values(record, "", "completion"), &parts);
}

#[test]
#[ignore]
fn congestion_on_one_switch_meets_no_contention() {
    let outcome = simulate("fat-tree:1,8,1 -- congestion");
    let mib_per_s = |bytes: f64, us: f64| bytes / MEBIBYTE / us * 1e6;
    let hop = transfer_us(0.0, 2);
    let ring = 16.0 * 131_072.0;
    let all_to_all = 7.0 * 4096.0;
    let expected = [
        // An exchange with both neighbours counts as two messages.
        hop / 2.0,
        mib_per_s(ring, transfer_us(ring, 2)),
        mib_per_s(ring, transfer_us(ring, 2) + 2.0 * hop),
        mib_per_s(ring, transfer_us(ring, 2)),
        // That is the gathering, and three levels of the broadcast.
        4.0 * hop,
        mib_per_s(all_to_all, transfer_us(all_to_all, 2)),
    ];
    let mut found: Vec<f64> = outcome
        .ended(0)
        .results
        .iter()
        .map(|one| one.value)
        .collect();
    // SimGrid's get takes one crossing too, and its flush may wait for the neighbour's gets.
    let get = found.remove(1);
    assert!((hop / 2.0..0.6 * hop).contains(&get), "{get}");
    assert_near(&found, &expected);
}

#[test]
#[ignore]
fn congestors_slow_a_job_only_where_they_share_its_cables() {
    let impact = |shape: &str| {
        let outcome = simulate(&format!("{shape} -- congestion --load"));
        values(outcome.ended(0), "BW+Sync", "impact")[0]
    };
    assert_near(&[impact("fat-tree:1,12,1")], &[1.0]);
    let shared = impact("fat-tree:2,10,1 --slow s0=0.1");
    // The congestors have a few small messages in flight, and the job has many large ones.
    assert!((1.02..1.2).contains(&shared), "{shared}");
}

fn titles(outcome: &Outcome) -> Vec<String> {
    let suspects = outcome.record.as_ref().expect(&outcome.stderr).suspects();
    assert_eq!(outcome.status, i32::from(!suspects.is_empty()));
    let mut titles: Vec<String> = suspects.iter().map(|one| one.title()).collect();
    titles.sort();
    titles
}

#[test]
#[ignore]
fn linkscan_gives_what_a_pair_gets_alone_and_names_nobody_on_a_healthy_machine() {
    for machine in [
        "fat-tree:4,18,6",
        "fat-tree:4,18,6 --no-topology",
        "fat-tree:4,6,2",
    ] {
        let outcome = simulate(&format!("{machine} -- linkscan"));
        let record = outcome.ended(0);
        // A message is timed until its empty answer is back.
        let alone = |cables: u32| gbytes_per_s(MEBIBYTE, transfer_us(MEBIBYTE, 2 * cables));
        assert_near(&values(record, "Hops", "bandwidth"), &[alone(2), alone(4)]);
        assert_near(&values(record, "Hops", "latency"), &[0.6, 1.2]);
        assert!(values(record, "Hops 3", "loaded_bandwidth")[0] < 13.0);
        assert_eq!(outcome.lines().last(), Some(&"No suspects"));
    }
}

#[test]
#[ignore]
fn linkscan_names_a_slow_adapter_and_swapped_cables() {
    let machine = "rails:2,6,4,6";
    let healthy = simulate(&format!("{machine} -- linkscan"));
    let record = healthy.ended(0);
    let far = gbytes_per_s(MEBIBYTE, transfer_us(MEBIBYTE, 8));
    assert_near(&values(record, "Rail mlx5_", "bandwidth"), &[far; 4]);
    assert_near(&values(record, "Across rails", "latency"), &[1.2]);

    let faults = "--slow n2:mlx5_1=0.75 --swap n7:mlx5_2,mlx5_3";
    for flag in ["", " --no-topology"] {
        let outcome = simulate(&format!("{machine} {faults}{flag} -- linkscan"));
        assert_eq!(
            titles(&outcome).join(", "),
            "adapter n2:mlx5_1, miscabled n7:mlx5_2, miscabled n7:mlx5_3"
        );
    }
}

#[test]
#[ignore]
fn aggregate_fills_every_rail() {
    let outcome = simulate("rails:1,6,4,2 -- aggregate --sizes 1M --unidirectional");
    let one_rail = gbytes_per_s(MEBIBYTE, transfer_us(MEBIBYTE, 2));
    assert_near(
        &values(outcome.ended(0), "", "bandwidth"),
        &[4.0 * one_rail],
    );
}

#[test]
#[ignore]
fn linkscan_names_the_planted_parts() {
    let faults = "--slow n5=0.75 --slow l2:s4=0.5 --slow l3=0.5";
    for (machine, expected) in [
        (
            format!("fat-tree:6,12,6 {faults}"),
            "host n5, link l2--s4, switch l3",
        ),
        (
            format!("fat-tree:6,12,6 {faults} --no-routes"),
            "host n5, link l2--s[0-5], switch l3",
        ),
        (
            format!("fat-tree:6,12,6 {faults} --no-topology"),
            "host n5, link group3--top, switch group4",
        ),
        (
            "fat-tree:4,16,16 --slow s1=0.5 --without n7,n40".into(),
            "switch s1",
        ),
        (
            "three-level:3,4,4,2,2 --slow s3:c3=0.5 --slow l9:s4=0.5".into(),
            "link l9--s4, link s3--c3",
        ),
        (
            "dragonfly:4,4,4 --slow r1:r4=0.5 --slow r9:r10=0.5 --slow n50=0.7".into(),
            "host n50, link r1--r4, link r9--r10",
        ),
        (
            "dragonfly:4,4,4 --slow r1:r4=0.5 --no-routes".into(),
            "link r1--r4",
        ),
        (
            "torus:4x4x3,1 --slow r5:r6=0.5 --slow r30=0.5".into(),
            "link r5--r6, switch r30",
        ),
        (
            "torus:5x4,3 --slow r5:r6=0.5 --slow n40=0.5 --no-routes".into(),
            "host n40, link r5--r6",
        ),
    ] {
        let outcome = simulate(&format!("{machine} -- linkscan"));
        assert_eq!(
            titles(&outcome).join(", "),
            expected,
            "{machine}: {}",
            outcome.stdout
        );
    }
}

#[test]
#[ignore]
fn mistakes_are_refused_before_anything_runs() {
    for (line, message) in [
        ("fat-tree:4,4 -- pingpong", "'fat-tree:4,4' is no shape"),
        ("fat-tree:999,999,1 -- pingpong", "the limit is 4096 hosts"),
        ("fat-tree:2,2,1 --slow n9=0.5 -- pingpong", "has no part n9"),
        (
            "fat-tree:2,2,1 --slow l0:l1=0.5 -- pingpong",
            "has no part l0:l1",
        ),
        ("fat-tree:2,2,1 --slow n1=0 -- pingpong", "a factor above 0"),
        ("fat-tree:2,2,1 --without n4 -- pingpong", "has no host n4"),
        ("fat-tree:2,2,1 -- pongping", "there is no program pongping"),
        ("fat-tree:2,2,1 -- pingpong --sizes x", "--sizes"),
    ] {
        simulate(line).assert_refused(message);
    }
}

#[test]
#[ignore]
fn hpl_runs_at_the_models_rate_and_names_the_slow_rank_of_eight() {
    let problem = "-- hpl --n 2400 --nb 48";
    let healthy = simulate(&format!("fat-tree:2,4,2 --gflops 2 {problem}"));
    let rate = healthy.ended(0).results[0].value;
    assert!((0.8 * 16.0..16.0).contains(&rate), "{rate}");
    assert!(!healthy.stdout.contains("cannot tell"), "{healthy:?}");

    let slow = simulate(&format!(
        "fat-tree:2,4,2 --gflops 2 --slow-cpu n5=0.85 {problem}"
    ));
    assert_eq!(titles(&slow), ["host n5"]);
    assert!(slow.stdout.contains("85% of the median"), "{slow:?}");
}

#[test]
#[ignore]
fn the_suites_windows_fill_a_link_of_800_gigabits() {
    // A message takes 5 µs beside its bytes, so a lone mebibyte gets two thirds of the link.
    let machine = "fat-tree:1,4,1 --link xdr --latency 2500 --";
    for (program, links) in [
        ("aggregate --unidirectional --sizes 1M --iterations 10", 1.0),
        ("bisection --iterations 10", 4.0),
        ("linkscan", 1.0),
    ] {
        let outcome = simulate(&format!("{machine} {program} --window auto"));
        let share = values(outcome.ended(0), "", "bandwidth")[0] / (links * 100.0);
        println!("{program}: {share:.4}");
        assert!((0.97..=1.0).contains(&share), "{program}: {share}");
    }
}

#[test]
#[ignore]
fn computation_hides_a_transfer_that_needs_no_cpu() {
    let flags = "--world-only --nonblocking --operations alltoall --sizes 1M --iterations 10";
    let outcome = simulate(&format!("fat-tree:1,2,1 -- collectives {flags}"));
    let record = outcome.ended(0);
    assert_near(&values(record, "", "latency"), &[transfer_us(MEBIBYTE, 2)]);
    assert_near(&values(record, "", "overlap"), &[100.0]);
}
