//! Programs that were written against an earlier release still build, run and get their report.
//!
//! The sources in `src/bin` are never edited.

use record::{Better, Fields, Measurement, Record, Role};
use testkit::Job;
use testkit::driver::WorkDir;

#[test]
fn the_released_sources_run_on_todays_libraries() {
    let dir = WorkDir::new("");
    for (name, program, arguments) in [
        ("pingpong", env!("CARGO_BIN_EXE_released-pingpong"), "--sizes 8"),
        ("mmps", env!("CARGO_BIN_EXE_released-mmps"), "--window 2 --every-node"),
        ("aggregate", env!("CARGO_BIN_EXE_released-aggregate"), "--every-node"),
        ("bisection", env!("CARGO_BIN_EXE_released-bisection"), ""),
    ] {
        let job = Job::on_hosts(program, "n1 n5").on_tree().args("--iterations 2");
        let outcome = job.args(arguments).run();
        let text = record::json!(outcome.ended(0)).to_string();
        dir.write(&format!("run/{name}.json"), &text);
    }
    dir.finish(&mut dir.command("report run")).printed(0);
    let table = dir.read("run/results.csv");
    for (start, end) in [
        ("pingpong,Farthest,latency,size=8,", ",headline,link,n1 n5"),
        ("mmps,Mrate,", ",search,link,n1 n5"),
        ("mmps,Every node,message_rate,,n5,", ",headline,host,n5"),
        ("aggregate,Bidirectional,", ",headline,host,n1"),
        ("bisection,Bidirectional,", ",headline,link,n1 n5"),
    ] {
        let is_row = |line: &str| line.starts_with(start) && line.ends_with(end);
        assert!(table.lines().any(is_row), "{start}: {table}");
    }
}

/// A new field in one of these structs would break the programs that build them whole.
#[test]
fn the_public_structs_can_be_built_field_by_field() {
    let _ = harness::Program { name: "", about: "", min_ranks: 1, threaded: false, has_watchdog: false, ignores: &[] };
    let _ = harness::Seat { host: String::new(), local_rank: 0, threads: 1 };
    let _ = harness::Budget { iterations: None, warmup: None, limit: None, default_seconds: 1.0 };
    let figure = Measurement {
        case: "Case".to_owned(),
        metric: "latency".to_owned(),
        unit: "us".to_owned(),
        better: Better::Lower,
        params: Fields::new(),
        value: 1.0,
        hosts: Vec::new(),
        stats: None,
        details: Fields::new(),
    };
    let record = Record {
        schema: record::SCHEMA,
        benchmark: "own".to_owned(),
        job: record::Job::default(),
        topology: record::Topology { source: "none".to_owned(), details: Fields::new() },
        results: vec![figure],
        skipped: Vec::new(),
        checks: Vec::new(),
        warnings: Vec::new(),
        details: Fields::new(),
    };
    assert_eq!(record.tags(&record.results[0]).role, Role::Headline);
}
