//! congestion under mpirun.

use testkit::Job;

const CONGESTION: &str = env!("CARGO_BIN_EXE_congestion");

#[test]
fn the_quiet_tests_count_as_gpcnet_does() {
    let outcome = Job::on_hosts(CONGESTION, "a b c")
        .args("--iterations 4 --seed 7")
        .run();
    let record = outcome.ended(0);
    assert_eq!(
        (
            record.results.len(),
            outcome.lines().len(),
            &record.details["seed"]
        ),
        (7, 8, &7.into())
    );
    assert!(
        record
            .results
            .iter()
            .all(|figure| figure.stats.as_ref().unwrap().percentiles.samples == 3 * 4)
    );

    // Each send takes 10 ms: two for a latency, which is halved, and sixteen of 128 KiB for a bandwidth.
    let slowed = Job::on_hosts(CONGESTION, "a b")
        .args("--iterations 3")
        .fault("take-turns")
        .run();
    let [latency, bandwidth] = [0, 2].map(|index| slowed.ended(0).results[index].value);
    assert!(
        (10_000.0..19_000.0).contains(&latency) && (6.5..=12.5).contains(&bandwidth),
        "{latency} {bandwidth}"
    );
}

#[test]
fn every_congestor_reports_its_load_beside_an_unrounded_impact() {
    let outcome = Job::on_hosts(CONGESTION, "a b c d e f g h i j j")
        .args("--load --iterations 2")
        .run();
    let record = outcome.ended(0);
    for [quiet, loaded, impact] in record.results.as_chunks().0 {
        let ratio = if quiet.unit == "us" {
            loaded.value / quiet.value
        } else {
            quiet.value / loaded.value
        };
        let loads = impact.details["load_mib_per_s"].as_object().unwrap();
        assert!(
            impact.value == ratio
                && loads.len() == 4
                && loads.values().all(|load| load.as_f64() > Some(0.0)),
            "{impact:?}"
        );
    }
    assert_eq!(
        outcome
            .lines()
            .iter()
            .filter(|line| line.starts_with("Impact") && line.contains("under a load of"))
            .count(),
        3
    );
    assert!(record.results.len() == 9 && outcome.stderr.contains("only 1 of each take part"));
    assert_eq!(
        Job::on_hosts(CONGESTION, "a b c")
            .args("--load")
            .run()
            .ended(0)
            .skipped[0]
            .reason,
        "needs 4 nodes"
    );
}

#[test]
fn wrong_data_fails_the_run() {
    let outcome = Job::on_hosts(CONGESTION, "a b")
        .args("--iterations 2")
        .fault("flip")
        .run();
    assert!(
        !outcome.ended(1).passed() && outcome.stderr.matches("rank 1 on b: a").count() == 6,
        "{outcome:?}"
    );
}
