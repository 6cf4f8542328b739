#![allow(missing_docs)]

use testkit::Job;

const AGGREGATE: &str = env!("CARGO_BIN_EXE_aggregate");

#[test]
fn one_line_gives_the_reference_nodes_bandwidth() {
    for (flag, size, ways) in [("", 262_144, 2.0), ("--unidirectional", 524_288, 1.0)] {
        let job = Job::on_hosts(AGGREGATE, "n1 n5 n2 n3")
            .on_tree()
            .fault("take-turns");
        let outcome = job
            .args("--partners 2 --iterations 10 --warmup 2")
            .args(flag)
            .run();
        let figure = &outcome.ended(0).results[0];
        assert_eq!(
            outcome.lines(),
            [format!(
                "ppn = 1: Aries 3: nodes 1: min/max aggregate  {0:.6} / {0:.6} GB/s",
                figure.value
            )]
        );
        assert_eq!(
            (figure.hosts.join(" ").as_str(), &figure.params["size"]),
            ("n1 n2 n3", &size.into())
        );
        // The reference sends one message in 10 ms or a little more.
        let ceiling = ways * f64::from(size) / 10e-3 / 1e9;
        assert!(
            figure.value <= ceiling && figure.value > 0.6 * ceiling,
            "{} of {ceiling}",
            figure.value
        );
    }
}

#[test]
fn every_node_takes_its_turn_at_every_size() {
    let outcome = Job::on_hosts(AGGREGATE, "a b a c b")
        .args("--every-node --sizes 0:4,7 --iterations 2 --warmup 0")
        .run();
    let record = outcome.ended(0);
    assert_eq!(
        record
            .results
            .iter()
            .map(|figure| figure.hosts[0].as_str())
            .collect::<String>(),
        "abc".repeat(4)
    );
    assert!(
        outcome.lines()[0].starts_with("ppn = 1: Aries 3: nodes 1: ")
            && outcome.lines()[1].starts_with("ppn = 2: Aries 3: nodes 2: ")
    );
    assert!(record.checks[0].passed);
}

#[test]
fn faults_and_impossible_requests_are_told_apart() {
    let outcome = Job::new(AGGREGATE, 3)
        .fault("flip")
        .args("--sizes 1 --iterations 2")
        .run();
    assert!(
        outcome.ended(1).checks[0]
            .detail
            .as_ref()
            .unwrap()
            .starts_with("rank 2 on ")
    );
    Job::new(AGGREGATE, 2)
        .args("--partners 2")
        .run()
        .assert_refused("only 1 of the job's ranks");
    Job::new(AGGREGATE, 2)
        .args("--sizes 0")
        .run()
        .assert_refused("an empty message has no bandwidth");
}

#[test]
fn buffers_beyond_the_memory_are_refused_before_any_is_made() {
    // The reference would hold a message of 2 GiB from each of its partners, and each partner two.
    let partners = (harness::available_memory() / (6 << 30) + 2) as usize;
    if partners > 16 {
        return testkit::skipped("buffers beyond the memory: this machine has too much");
    }
    let job = Job::on_hosts(AGGREGATE, &("a".to_owned() + &" b".repeat(partners)));
    job.args(&format!("--sizes 2147483647 --partners {partners}"))
        .run()
        .assert_refused("of memory on");
}

#[test]
fn many_nodes_are_measured_side_by_side_each_with_its_own_partners() {
    let hosts: Vec<String> = (0..34).map(|node| format!("n{node}")).collect();
    let outcome = Job::on_hosts(AGGREGATE, &hosts.join(" "))
        .args("--every-node --sizes 1K --partners 2 --iterations 1 --warmup 0")
        .run();
    let record = outcome.ended(0);
    assert_eq!(record.results.len(), 34);
    for (node, figure) in record.results.iter().enumerate() {
        let expected = [0, 1, 2].map(|step| hosts[(node + step) % 34].as_str());
        assert_eq!(figure.hosts, expected);
    }
    assert!(record.checks[0].passed);
}

#[test]
fn a_survey_that_dies_keeps_the_nodes_that_it_had_measured() {
    // Each node has a second, and rank 3 is killed after three and a half.
    let outcome = Job::on_hosts(AGGREGATE, "a b c d e f")
        .args("--every-node --iterations 1000000000 --time 1")
        .fault("signal")
        .env("SIGNAL", "9")
        .env("VICTIM", "3")
        .env("DELAY", "3")
        .run();
    let record = outcome.record.as_ref().expect(&outcome.stderr);
    assert!(!record.passed(), "{record:?}");
    assert!((1..6).contains(&record.results.len()), "{record:?}");
    assert_eq!(record.results[0].params["reference"], "a");
}
