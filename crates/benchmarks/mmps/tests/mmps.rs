#![allow(missing_docs)]

use testkit::Job;

const MMPS: &str = env!("CARGO_BIN_EXE_mmps");

#[test]
fn the_search_prints_a_table_for_each_ppn() {
    let outcome = Job::on_hosts(MMPS, "n1 n5 n1 n2")
        .on_tree()
        .args("--time 0.01")
        .run();
    let (record, lines) = (outcome.ended(0), outcome.lines());
    assert_eq!((lines.len(), record.results.len()), (10, 6));
    for (ppn, (lines, figures)) in (1..).zip(lines.chunks(5).zip(record.results.chunks(3))) {
        let row = |xnbors: usize| {
            let figure = &figures[xnbors - 1];
            format!(
                "  {ppn}        {xnbors}   {:3}   {:.2}",
                figure.params["window"].as_u64().unwrap(),
                figure.value
            )
        };
        let best = format!("Max Mrate for ppn   {ppn}: {:.2}", figures[2].value);
        assert_eq!(
            lines,
            [
                "PPN   XNBORS   WIN   MMPS",
                "-------------------------",
                &row(1),
                &row(2),
                &best
            ]
        );
    }
    // The nearest neighbour is the last rank.
    assert_eq!(record.results[0].hosts, ["n1", "n2"]);
}

#[test]
fn the_rate_counts_both_directions_of_the_window() {
    // Each rank sends 2 messages a repetition, at 10 ms or a little more each.
    let outcome = Job::new(MMPS, 2)
        .fault("take-turns")
        .args("--ppn 1 --xnbors 1 --window 2 --iterations 10 --warmup 2")
        .run();
    let per_second = outcome.ended(0).results[0].value * 1e6;
    assert!((101.0..=200.0).contains(&per_second), "{per_second}");
    assert!(outcome.stdout.contains("# one node: this is shared memory"));
}

#[test]
fn every_node_is_grouped_by_how_full_its_switch_is() {
    let outcome = Job::on_hosts(MMPS, "n1 n5 n2")
        .on_tree()
        .args("--every-node --window 4 --xnbors 1 --iterations 3")
        .run();
    let values: Vec<f64> = outcome
        .ended(0)
        .results
        .iter()
        .filter(|f| f.case == "Every node")
        .map(|f| f.value)
        .collect();
    let (least, most) = (values[0].min(values[2]), values[0].max(values[2]));
    assert_eq!(
        outcome.lines()[4..],
        [
            format!(
                "ppn = 1: Aries 1: nodes 1: min/max mmps  {0:.6} / {0:.6}",
                values[1]
            ),
            format!("ppn = 1: Aries 2: nodes 2: min/max mmps  {least:.6} / {most:.6}"),
        ]
    );
}

#[test]
fn settings_that_the_job_cannot_meet_are_refused() {
    for (arguments, message) in [
        ("--ppn 2", "the reference has only 1"),
        ("--xnbors 2", "only 1 of the job's ranks"),
        ("--window 0", "from 1 to"),
        ("--window 100000", "the limit is 65536"),
    ] {
        Job::new(MMPS, 2)
            .args(arguments)
            .run()
            .assert_refused(message);
    }
}

#[test]
fn a_maximum_that_falls_below_its_rows_is_remarked_on() {
    let is_below = |job: Job| {
        let outcome = job.args("--window 1 --iterations 3 --warmup 0").run();
        let [first, second, best] = &outcome.ended(0).results[..] else {
            panic!("{outcome:?}");
        };
        let is_below = best.value < first.value.min(second.value);
        assert_eq!(outcome.stdout.contains("below every row"), is_below);
        is_below
    };
    assert!(is_below(Job::on_hosts(MMPS, "n1 n2 n3").fault("tiring")));
    assert!((0..20).any(|_| !is_below(Job::on_hosts(MMPS, "n1 n2 n3"))));
}
