//! congestion under mpirun.

use itertools::Itertools;
use testkit::Job;

const CONGESTION: &str = env!("CARGO_BIN_EXE_congestion");

#[test]
fn the_quiet_tests_count_as_gpcnet_does() {
    let outcome = Job::on_hosts(CONGESTION, "a b c")
        .args("--iterations 4 --seed 7")
        .run();
    let record = outcome.ended(0);
    assert_eq!(record.results.len(), 7);
    assert_eq!(outcome.lines().len(), 8);
    assert_eq!(record.details["seed"], 7);
    for figure in &record.results {
        assert_eq!(figure.stats.as_ref().unwrap().percentiles.samples, 3 * 4);
    }

    // Each send takes 10 ms: two for a latency, which is halved, and sixteen of 128 KiB for a
    // bandwidth.
    let slowed = Job::on_hosts(CONGESTION, "a b")
        .args("--iterations 3")
        .fault("take-turns")
        .run();
    let results = &slowed.ended(0).results;
    let latency = results[0].value;
    assert!((10_000.0..19_000.0).contains(&latency), "{latency}");
    let bandwidth = results[2].value;
    assert!((6.5..=12.5).contains(&bandwidth), "{bandwidth}");
}

#[test]
fn every_congestor_reports_its_load_beside_an_unrounded_impact() {
    let outcome = Job::on_hosts(CONGESTION, "a b c d e f g h i j j")
        .args("--load --iterations 2")
        .run();
    let record = outcome.ended(0);
    assert_eq!(record.results.len(), 9);
    for (quiet, loaded, impact) in record.results.iter().tuples() {
        let ratio = if quiet.unit == "us" {
            loaded.value / quiet.value
        } else {
            quiet.value / loaded.value
        };
        assert_eq!(impact.value, ratio);
        let loads = impact.details["load_mib_per_s"].as_object().unwrap();
        assert_eq!(loads.len(), 4, "{impact:?}");
        for load in loads.values() {
            assert!(load.as_f64().unwrap() > 0.0, "{impact:?}");
        }
    }
    let mut impact_lines = outcome.lines();
    impact_lines.retain(|line| line.starts_with("Impact") && line.contains("under a load of"));
    assert_eq!(impact_lines.len(), 3);
    assert!(outcome.stderr.contains("only 1 of each take part"));
}

#[test]
fn three_nodes_are_too_few_for_a_load() {
    let outcome = Job::on_hosts(CONGESTION, "a b c").args("--load").run();
    assert_eq!(outcome.ended(0).skipped[0].reason, "needs 4 nodes");
}

#[test]
fn wrong_data_fails_the_run() {
    let outcome = Job::on_hosts(CONGESTION, "a b")
        .args("--iterations 2")
        .fault("flip")
        .run();
    assert!(!outcome.ended(1).passed());
    // The fault reaches every test but the one-sided one.
    let failures = outcome.stderr.matches("rank 1 on b: a").count();
    assert_eq!(failures, 6, "{outcome:?}");
}
