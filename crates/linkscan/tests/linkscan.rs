//! linkscan under mpirun, with faults injected through MPI's profiling interface.

use testkit::Job;

const LINKSCAN: &str = env!("CARGO_BIN_EXE_linkscan");
/// Ranks that share two cores are too noisy for any finer judgement.
const BRIEFLY: &str = "--sizes 1K --time 0.005 --tolerance 99.9%";

#[test]
fn every_pair_is_measured_both_ways() {
    let outcome = Job::on_hosts(LINKSCAN, "a a b c d e").args(BRIEFLY).run();
    let record = outcome.ended(0);
    let matrix = record.details["map"]["bandwidth"].as_array().unwrap();
    assert!(
        (0..25).all(|at| (matrix[at / 5][at % 5].as_f64() > Some(0.0)) == (at / 5 != at % 5)),
        "{matrix:?}"
    );
    assert!(record.details["rounds"] == 5 && outcome.lines().ends_with(&["No suspects"]));
    assert_eq!(
        Job::new(LINKSCAN, 2).run().ended(0).skipped[0].reason,
        "needs 2 nodes"
    );
    Job::on_hosts(LINKSCAN, "a b")
        .args("--infer-topology /absent/file")
        .run()
        .assert_refused("cannot write /absent/file");
}

#[test]
fn a_host_that_corrupts_data_is_named() {
    let outcome = Job::on_hosts(LINKSCAN, "a b c d")
        .args(BRIEFLY)
        .fault("flip")
        .run();
    assert_eq!(outcome.ended(1).details["suspects"][0]["name"], "d");
    assert!(
        outcome
            .lines()
            .ends_with(&["SUSPECT host d: wrong data arrived in 3 of 3 pairs"]),
        "{outcome:?}"
    );
}

#[test]
fn a_stalled_pair_is_named_and_finished_rounds_are_kept() {
    for (rank, host) in [(3, 'd'), (0, 'a')] {
        let job = Job::on_hosts(LINKSCAN, "a b c d")
            .args(BRIEFLY)
            .args("--deadline 2")
            .fault("stall");
        let outcome = job.env("VICTIM", &rank.to_string()).run();
        let record = outcome.ended(1);
        assert!(
            record.details["rounds"] == 1 && !record.passed(),
            "{record:?}"
        );
        if rank == 0 {
            assert!(
                outcome.stderr.contains("made no progress for 8 s"),
                "{outcome:?}"
            );
        } else {
            let suspects = record.details["suspects"].as_array().unwrap();
            assert!(
                suspects.len() == 1 && suspects[0]["name"].as_str().unwrap().contains(host),
                "{suspects:?}"
            );
            assert!(outcome.stdout.contains(": stalled for 2 s in round 2\n"));
        }
    }
}
