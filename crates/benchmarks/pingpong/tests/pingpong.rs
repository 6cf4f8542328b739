//! pingpong under mpirun.

use testkit::Job;

const PINGPONG: &str = env!("CARGO_BIN_EXE_pingpong");

#[test]
fn one_node_gives_alcfs_lines_from_the_record() {
    let outcome = Job::new(PINGPONG, 2).args("--time 0.1").run();
    let record = outcome.ended(0);
    let mut expected = vec!["   Comm type  msize  Latency(us)".to_owned()];
    let starts = [
        "   Intranode      0: ",
        "   Intranode   4096: ",
        "   Intranode  65536: ",
    ];
    assert_eq!(record.results.len(), starts.len());
    for (figure, start) in record.results.iter().zip(starts) {
        expected.push(format!("{start}{:10.4}", figure.value));
        assert_eq!(figure.unit, "us");
        let stats = figure.stats.as_ref().unwrap();
        let [low, high] = stats.ci95.unwrap();
        assert!(0.0 < low && low < figure.value && figure.value < high);
        let spread = &stats.percentiles;
        assert!([spread.min, spread.p50, spread.p99, spread.max].is_sorted());
        assert!(spread.samples >= 5);
    }
    assert_eq!(outcome.lines(), expected);
    let skips = "# Nearest: skipped: needs 2 nodes\n# Farthest: skipped: needs 2 nodes\n";
    assert!(outcome.stdout.contains(skips));
    assert_eq!(record.skipped.len(), 2);
    assert_eq!(record.checks[0].name, "payload");
    assert_eq!(record.topology.source, "none");
}

#[test]
fn pairs_follow_the_topology_where_rank_order_misleads() {
    let outcome = Job::on_hosts(PINGPONG, "n1 n5 n5 n2")
        .on_tree()
        .args("--iterations 3 --warmup 1 --sizes 7")
        .run();
    let record = outcome.ended(0);
    let found: Vec<_> = record
        .results
        .iter()
        .map(|figure| (figure.case.as_str(), figure.hosts.join(" ")))
        .collect();
    assert_eq!(
        found,
        [
            ("Intranode", "n5".into()),
            ("Nearest", "n1 n2".into()),
            ("Farthest", "n1 n5".into())
        ]
    );
    assert_eq!(record.results[1].details["hops"], 1);
    assert_eq!(record.results[2].details["hops"], 3);
    assert_eq!(record.results[0].stats.as_ref().unwrap().iterations, 3);
    assert_eq!(record.job.host_source, "SHAKEDOWN_HOST");
}

#[test]
fn with_no_topology_a_probe_finds_the_pairs() {
    let job =
        Job::on_hosts(PINGPONG, "gx1-204.hall gx1-205.hall 10.0.0.1 10.0.0.2").fault("far-pair");
    let outcome = job.args("--iterations 5 --warmup 2 --sizes 0").run();
    let record = outcome.ended(0);
    assert_eq!(record.results[0].hosts, ["gx1-204.hall", "10.0.0.1"]);
    assert_eq!(record.results[1].hosts, ["gx1-205.hall", "10.0.0.2"]);
    // Each way takes 20 ms, and the figure is one way's. A busy machine may stretch the mean, so
    // the upper bound is on the quickest round trip.
    let farthest = &record.results[1];
    assert!(farthest.value >= 20_000.0);
    let quickest = farthest.stats.as_ref().unwrap().percentiles.min;
    assert!((20_000.0..39_000.0).contains(&quickest), "{quickest}");
    assert_eq!(record.topology.source, "probe");
    assert!(outcome.stdout.contains("from a probe of 6 pairs"));
}

#[test]
fn a_flattering_pair_runs_with_a_warning_and_an_illegal_one_is_refused() {
    let job = |text| {
        Job::on_hosts(PINGPONG, "n1 n2 n5")
            .on_tree()
            .file("placement.toml", text)
            .args("--iterations 2 --sizes 0")
    };
    let outcome = job("\u{feff}[pingpong]\r\nfarthest = [\"n1\", \"n2\"]\r\n").run();
    let warnings = &outcome.ended(0).warnings;
    assert!(
        warnings
            .iter()
            .any(|text| text.contains("not the farthest"))
    );
    let note = "# warning: the placement's farthest pair is not the farthest";
    assert!(outcome.stdout.contains(note));
    job("[pingpong]\n\nfarthest = [\"n1\", \"n7\"]")
        .run()
        .assert_refused("placement.toml:3");
    job("[pingpong]\nintranode = [0, 1]")
        .run()
        .assert_refused("must be on one node");
}

#[test]
fn one_flipped_bit_fails_the_run() {
    let outcome = Job::new(PINGPONG, 2)
        .fault("flip")
        .args("--iterations 2 --sizes 7")
        .run();
    let detail = outcome.ended(1).checks[0].detail.clone().unwrap();
    assert!(
        detail.starts_with("rank 1 on ")
            && detail.ends_with("byte 6 of the 7 from rank 0 is wrong"),
        "{detail}"
    );
    assert!(outcome.stderr.contains(&detail));
}
