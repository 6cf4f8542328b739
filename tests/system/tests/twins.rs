//! What OSU's users come for: windows, sized message rates, non-blocking collectives and tables.

use testkit::{Job, Outcome, program};

fn job(name: &str, hosts: &str) -> Job {
    Job::on_hosts(program(name).to_str().unwrap(), hosts)
}

/// The cells of each row, after a header that must be nothing but `#` lines.
fn rows(outcome: &Outcome, separator: char) -> Vec<Vec<&str>> {
    let lines = outcome.printed(0).lines();
    let rows = lines.skip_while(|line| line.starts_with('#'));
    rows.map(|row| {
        row.split(separator)
            .filter(|cell| !cell.is_empty())
            .collect()
    })
    .collect()
}

#[test]
fn every_network_program_gives_its_records_figures_in_a_row_for_each_size() {
    for (name, hosts, flags, sizes) in [
        ("pingpong", "n1 n1 n5", "--sizes 4K,0", "0 4096"),
        ("mmps", "n1 n5", "--sizes 0,8 --window 2", "0 8"),
        ("aggregate", "n1 n5", "--sizes 1:4 --window 2", "1 2 4"),
        ("bisection", "n1 n5", "--sizes 1K --window auto", "1024"),
        ("collectives", "n1 n5", "--sizes 8", "0 8"),
        ("onesided", "n1 n1", "--sizes 8,16", "8 16"),
        ("linkscan", "n1 n5", "--sizes 4K --tolerance 99%", "0 4096"),
        ("congestion", "n1 n5", "", "8 4096 131072"),
    ] {
        let job = job(name, hosts).args("--iterations 2 --format CSV");
        let outcome = job.args(flags).run();
        let rows = rows(&outcome, ',');
        let found: Vec<&str> = rows.iter().map(|row| row[0]).collect();
        assert_eq!(found.join(" "), sizes, "{name}: {}", outcome.stdout);

        let cells = rows.iter().flat_map(|row| &row[1..]);
        let mut printed: Vec<f64> = cells.map(|cell| cell.parse().unwrap()).collect();
        let mut recorded = Vec::new();
        for figure in &outcome.ended(0).results {
            if figure.role() != Some(record::Role::Search) {
                recorded.push(figure.value);
            }
        }
        printed.sort_by(f64::total_cmp);
        recorded.sort_by(f64::total_cmp);
        assert_eq!(printed, recorded, "{name}");
    }
}

#[test]
fn a_verdict_stands_above_the_table() {
    let outcome = job("collectives", "n1 n5")
        .args("--operations barrier --iterations 1 --format table")
        .run();
    assert!(outcome.stdout.contains("\n# ACCEPTANCE INCONCLUSIVE\n"));
    assert_eq!(rows(&outcome, ' ')[0].len(), 1 + 4);
}

#[test]
fn a_rate_counts_each_message_of_a_window_once() {
    // With this fault a message takes 10 ms or a little more, whatever the window.
    for (name, ceiling) in [
        ("aggregate", 1e4 / 10e-3 / 1e9),
        ("bisection", 1e4 / 10e-3 / 1e9),
        ("mmps", 1.0 / 10e-3 / 1e6),
    ] {
        let job = job(name, "n1 n2").fault("take-turns");
        let flags = "--unidirectional --sizes 10000 --window 4 --iterations 3 --warmup 1";
        let outcome = job.args(flags).run();
        let figure = &outcome.ended(0).results[0];
        assert_eq!(figure.params["window"], 4);
        let share = figure.value / ceiling;
        assert!((0.5..=1.0).contains(&share), "{name}: {share}");
    }
}

#[test]
fn auto_takes_one_message_on_a_slow_link_and_keeps_its_name() {
    let job = job("bisection", "n1 n2").fault("take-turns");
    let outcome = job.args("--sizes 8 --window auto --iterations 1").run();
    let figure = &outcome.ended(0).results[0];
    assert_eq!(figure.params["window"], "auto");
    assert_eq!(figure.details["in_flight"], 1);
}

#[test]
fn a_scan_with_a_window_finds_wrong_data() {
    for window in ["3", "auto"] {
        let job = job("linkscan", "n1 n2").fault("flip");
        let outcome = job
            .args("--sizes 4K --iterations 2 --window")
            .args(window)
            .run();
        outcome.ended(1);
        assert!(
            outcome
                .stderr
                .contains("wrong data arrived between n1 and n2")
        );
    }
}

#[test]
fn every_nonblocking_collective_is_right_and_has_an_overlap() {
    let all = "barrier,bcast,allreduce,alltoall,allgather,reduce,reduce-scatter,gather,scatter";
    let job = job("collectives", "n1 n2 n3").args("--nonblocking --world-only --sizes 7,16");
    let outcome = job
        .args("--iterations 2 --warmup 0 --operations")
        .args(all)
        .run();
    let record = outcome.ended(0);
    assert!(record.checks[0].passed && !record.details.contains_key("acceptance"));
    let mut overlaps = 0;
    for figure in &record.results {
        assert_eq!(figure.case, "MPI_COMM_WORLD");
        assert!(record::plain(&figure.params["operation"]).starts_with('i'));
        if figure.metric == "overlap" {
            overlaps += 1;
        }
    }
    assert_eq!(overlaps, 1 + 8 * 2);
}

#[test]
fn a_nonblocking_collective_is_checked_on_the_host_and_on_a_gpu() {
    let flags = "--nonblocking --world-only --sizes 7 --iterations 2 --operations";
    let outcome = job("collectives", "n1 n2")
        .fault("flip")
        .args(flags)
        .args("alltoall")
        .run();
    outcome.ended(1);
    assert!(
        outcome
            .stderr
            .contains("byte 13 of the result of Ialltoall")
    );

    let Some(job) = job("collectives", "n1 n2").on_stand_in("cuda") else {
        return;
    };
    let job = job.fault("gpu-aware").args(flags);
    let outcome = job.args("bcast,allreduce,alltoall --device gpu").run();
    assert!(outcome.ended(0).checks[0].passed);
}

#[test]
fn a_pair_that_is_both_nearest_and_farthest_is_measured_once() {
    let outcome = job("pingpong", "n1 n2")
        .args("--sizes 0,8 --iterations 50")
        .run();
    let [near_0, near_8, far_0, far_8] = &outcome.ended(0).results[..] else {
        panic!("{outcome:?}");
    };
    assert_eq!([&near_0.stats, &near_8.stats], [&far_0.stats, &far_8.stats]);
    assert_ne!(near_0.stats, near_8.stats);
}
