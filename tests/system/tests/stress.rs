//! Every MPI program, with a rank that dies or freezes, and with odd numbers of ranks.

use testkit::Job;
use testkit::driver::{eventually, marked};

const KILL: &str = "9";
const STOP: &str = "19";
/// The status with which `timeout` says that it had to end the job.
const TIMED_OUT: i32 = 124;

struct Program {
    name: &'static str,
    arguments: &'static str,
    /// The one of four ranks that freezes. The rank as far from the other end is the one that dies.
    frozen_rank: usize,
}

const PROGRAMS: [Program; 11] = [
    Program::new("pingpong", "", 0),
    Program::new("onesided", "--window 4", 1),
    Program::new("collectives", "--nonblocking", 0),
    Program::new("mmps", "", 3),
    Program::new("aggregate", "", 1),
    Program::new("bisection", "--window auto", 0),
    Program::new("collectives", "", 2),
    Program::new("congestion", "", 1),
    Program::new("linkscan", "--time 0.2", 0),
    Program::new("congestion", "--load", 3),
    Program::new(
        "sparkler",
        "--num_vector 40 --num_field 70 --device host",
        0,
    ),
];

impl Program {
    const fn new(name: &'static str, arguments: &'static str, frozen_rank: usize) -> Self {
        Self {
            name,
            arguments,
            frozen_rank,
        }
    }

    fn on_hosts(&self, hosts: &str) -> Job {
        Job::on_hosts(testkit::program(self.name).to_str().unwrap(), hosts).on_tree()
    }
}

#[test]
fn a_rank_that_dies_or_freezes_ends_the_job_and_leaves_no_record_that_passes() {
    let mark = format!("stress-{}", std::process::id());
    for program in PROGRAMS {
        for (signal, victim) in [(STOP, program.frozen_rank), (KILL, 3 - program.frozen_rank)] {
            let outcome = program
                .on_hosts("n1 n2 n5 n6")
                .args("--iterations 1000000000 --time 1 --deadline 1")
                .args(program.arguments)
                .fault("signal")
                .env("SIGNAL", signal)
                .env("VICTIM", &victim.to_string())
                .env("MARK", &mark)
                .run();
            let context = format!("{} {signal} {victim}: {outcome:?}", program.name);
            assert_ne!(outcome.status, 0, "{context}");
            assert_ne!(outcome.status, TIMED_OUT, "{context}");
            if signal == STOP {
                let output = outcome.stdout + &outcome.stderr;
                assert!(output.contains("stalled"), "{context}");
            }
            if let Some(record) = outcome.record {
                assert!(!record.passed(), "{context}");
            }
            eventually(|| marked(&mark) == 0);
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
    assert_eq!(outcome.status, 1, "{outcome:?}");
    assert!(
        outcome.stderr.contains("made no progress for 1 s"),
        "{outcome:?}"
    );
}

/// The hosts of so many ranks, in no order and with unequal shares.
fn uneven_hosts(ranks: usize) -> String {
    let cycle = ["n1", "n5", "n1", "n2", "n6", "n1", "n5", "n3", "n7"];
    let hosts: Vec<&str> = cycle.into_iter().cycle().take(ranks).collect();
    hosts.join(" ")
}

/// `SHAKEDOWN_TEST_RANKS="1 2 3 64"` tries other counts.
#[test]
fn nodes_may_have_uneven_numbers_of_ranks() {
    let counts = std::env::var("SHAKEDOWN_TEST_RANKS").unwrap_or("7".into());
    for ranks in counts.split(' ') {
        let ranks: usize = ranks.parse().unwrap();
        for program in PROGRAMS {
            let outcome = program
                .on_hosts(&uneven_hosts(ranks))
                .args(program.arguments)
                .args("--iterations 2 --warmup 0 --time 0.01")
                .run();
            if ranks == 1 && program.name != "sparkler" {
                outcome.assert_refused("needs 2 ranks or more");
                continue;
            }
            // Ranks that share cores can look like slow hosts.
            let status = if outcome.stdout.contains("SUSPECT") {
                1
            } else {
                0
            };
            let record = outcome.ended(status);
            assert!(
                !record.results.is_empty() || !record.skipped.is_empty(),
                "{outcome:?}"
            );
            for figure in &record.results {
                let is_positive = figure.value.is_normal() && figure.value > 0.0;
                assert!(is_positive || figure.metric == "overlap", "{outcome:?}");
            }
        }
    }
}
