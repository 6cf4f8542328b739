//! Every MPI program, with a rank that dies or freezes, and with odd numbers of ranks.

use testkit::Job;
use testkit::driver::marked;

const KILL: &str = "9";
const STOP: &str = "19";

/// Each program, and its arguments.
fn programs() -> impl Iterator<Item = (String, &'static str)> {
    let network = [
        "pingpong",
        "mmps",
        "aggregate",
        "bisection",
        "collectives",
        "congestion",
    ];
    let others = [
        ("linkscan", "--time 0.2"),
        ("congestion", "--load"),
        ("sparkler", "--num_vector 40 --num_field 70 --device host"),
    ];
    let all = network.into_iter().map(|name| (name, "")).chain(others);
    all.map(|(name, arguments)| (testkit::program(name).display().to_string(), arguments))
}

#[test]
fn a_rank_that_dies_or_freezes_ends_the_job_and_leaves_no_record_that_passes() {
    let mark = format!("stress-{}", std::process::id());
    for ((program, arguments), victim) in programs().zip([0, 3, 1, 0, 2, 1, 0, 3, 0]) {
        for (signal, victim) in [(STOP, victim), (KILL, 3 - victim)] {
            let job = Job::on_hosts(&program, "n1 n2 n5 n6")
                .on_tree()
                .args("--iterations 1000000000 --time 1 --deadline 1")
                .args(arguments);
            let job = job
                .fault("signal")
                .env("SIGNAL", signal)
                .env("VICTIM", &victim.to_string());
            let outcome = job.env("MARK", &mark).run();
            assert!(
                ![0, 124].contains(&outcome.status),
                "{program} {signal} {victim}: {outcome:?}"
            );
            assert!(
                signal == KILL || (outcome.stdout.clone() + &outcome.stderr).contains("stalled"),
                "{program}: {outcome:?}"
            );
            assert!(
                outcome.record.is_none_or(|record| !record.passed()),
                "{program}"
            );
            testkit::driver::eventually(|| marked(&mark) == 0);
        }
    }
}

#[test]
fn an_idle_rank_outwaits_the_deadline_and_a_frozen_one_is_missed_after_the_case() {
    let job = || {
        let job = Job::new(testkit::program("pingpong").to_str().unwrap(), 3);
        job.args("--sizes 0 --iterations 100000000000 --time 4 --deadline 1")
    };
    job().run().ended(0);
    let outcome = job()
        .fault("signal")
        .env("SIGNAL", STOP)
        .env("VICTIM", "2")
        .run();
    assert!(
        outcome.status == 1 && outcome.stderr.contains("made no progress for 1 s"),
        "{outcome:?}"
    );
}

/// `SHAKEDOWN_TEST_RANKS="1 2 3 64"` tries other counts.
#[test]
fn nodes_may_have_uneven_numbers_of_ranks() {
    for ranks in std::env::var("SHAKEDOWN_TEST_RANKS")
        .unwrap_or("7".into())
        .split(' ')
    {
        let node = |rank: usize| format!("n{}", [1, 5, 1, 2, 6, 1, 5, 3, 7][rank % 9]);
        let hosts = Vec::from_iter((0..ranks.parse().unwrap()).map(node)).join(" ");
        for (program, arguments) in programs() {
            let outcome = Job::on_hosts(&program, &hosts)
                .on_tree()
                .args(arguments)
                .args("--iterations 2 --warmup 0 --time 0.01")
                .run();
            if ranks == "1" && !program.ends_with("sparkler") {
                outcome.assert_refused("needs 2 ranks or more");
                continue;
            }
            // Ranks that share cores can look like slow hosts.
            let record = outcome.ended(i32::from(outcome.stdout.contains("SUSPECT")));
            assert!(
                !record.results.is_empty() || !record.skipped.is_empty(),
                "{outcome:?}"
            );
            assert!(
                record
                    .results
                    .iter()
                    .all(|figure| figure.value.is_normal() && figure.value > 0.0),
                "{outcome:?}"
            );
        }
    }
}
