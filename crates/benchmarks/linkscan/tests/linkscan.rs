//! linkscan under mpirun, with faults injected through MPI's profiling interface.

use testkit::Job;

const LINKSCAN: &str = env!("CARGO_BIN_EXE_linkscan");
const BRIEFLY: &str = "--sizes 22000 --iterations 5 --warmup 0";

/// A job whose messages take set times, so that ranks which share two cores are steady enough for
/// the default tolerance. A message and its answer take 22 ms, and from the victim 42 ms.
fn paced(hosts: &str, victim: i32) -> Job {
    Job::on_hosts(LINKSCAN, hosts)
        .args(BRIEFLY)
        .fault("paced")
        .env("VICTIM", &victim.to_string())
}

#[test]
fn a_host_at_half_speed_is_named_with_its_direction() {
    let outcome = paced("a b c d e", 2).run();
    let suspects = outcome.ended(1).suspects();
    assert_eq!(
        (suspects.len(), suspects[0].title().as_str()),
        (1, "host c"),
        "{outcome:?}"
    );
    assert!(
        suspects[0].evidence.ends_with("only when it sends"),
        "{outcome:?}"
    );
}

#[test]
fn every_pair_is_measured_both_ways() {
    let outcome = paced("a a b c d e", -1).run();
    let record = outcome.ended(0);
    let [latency, bandwidth] = [&record.results[0], &record.results[1]].map(|figure| figure.value);
    assert!(
        (2000.0..2800.0).contains(&latency) && (0.0008..=0.001).contains(&bandwidth),
        "{outcome:?}"
    );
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
        .args("--tolerance 99.9%")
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

#[test]
fn a_short_scan_follows_the_topology_and_says_what_it_covered() {
    let outcome = paced("n1 n2 n3 n4 n5 n6 n7 n8", 5)
        .on_tree()
        .args("--rounds 3 --iterations 3")
        .run();
    let record = outcome.ended(1);
    let titles: Vec<String> = record.suspects().iter().map(|one| one.title()).collect();
    assert_eq!(titles, ["host n6"], "{outcome:?}");
    let coverage = "# coverage after 3 rounds: 8 of 8 hosts' cables, and probably ";
    assert!(outcome.stdout.contains(coverage), "{outcome:?}");
}

#[test]
fn routes_that_cannot_be_used_are_refused_before_any_round() {
    let job = || Job::on_hosts(LINKSCAN, "n1 n5").file("routes", "");
    job()
        .on_tree()
        .args("--routes routes")
        .run()
        .assert_refused(
            "routes: routes need the ports and addresses of a topology from ibnetdiscover",
        );
    job()
        .args("--all-pairs --rounds 2")
        .run()
        .assert_refused("cannot be used with");
}
