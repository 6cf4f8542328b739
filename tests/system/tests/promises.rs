//! What users rely on from one release to the next.
//!
//! `tests/formats/<number>` holds files that the release of that format wrote. They are never
//! edited, and nor are the later additions to a format beside them. `tests/formats/*.txt` are the
//! programs' flags and lines. They may grow, by `UPDATE_EXPECT=1`, and never lose a line.

use expect_test::expect_file;
use regex_lite::{Captures, Regex};
use serde_json::Value;
use std::collections::BTreeSet;
use std::process::Command;
use testkit::driver::WorkDir;
use testkit::{Job, in_repository, program, succeed};

fn with_format_1() -> WorkDir {
    with_stored("1")
}

fn with_stored(folder: &str) -> WorkDir {
    let dir = WorkDir::new("");
    let files = in_repository(&format!("tests/formats/{folder}/."));
    succeed(Command::new("cp").arg("-r").arg(files).arg(dir.path("")));
    dir
}

/// Whether `new` has all that `old` has.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (_, Value::Object(old)) => old.iter().all(|(key, old)| holds(&new[key], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(a, b)| holds(a, b))
        }
        _ => new == old,
    }
}

#[test]
fn records_of_format_1_are_read_whole() {
    let dir = with_format_1();
    for file in [
        "record.json",
        "run/nodes/n1/pingpong/run1-rank0.json",
        "run/nodes/n1/cpu-stream/run0-rank0.json",
    ] {
        let read = record::json!(record::read(&dir.path(file)).unwrap());
        let stored: Value = serde_json::from_str(&dir.read(file)).unwrap();
        assert!(holds(&read, &stored), "{file}");
    }
}

#[test]
fn a_folder_of_format_1_is_reported_and_resumed() {
    let dir = with_format_1();
    let summary = dir.summary_of("run");
    let scored = dir.shakedown("report run --reference run");
    assert!(scored.printed(0).starts_with("Score 1.00 (base)"));
    // A row may gain columns at its end.
    let now = dir.read("run/results.csv");
    for old in dir.read("results.csv").lines() {
        assert!(now.lines().any(|new| new.starts_with(old)), "{old}: {now}");
    }
    assert!(dir.read("run/report.txt").contains("L1 data 48K"));

    let mut resume = dir.command("run --resume --output-dir run");
    resume.env("CUDA_VISIBLE_DEVICES", "");
    dir.finish(&mut resume).printed(0);
    assert_eq!(dir.summary_of("run"), summary);
}

#[test]
fn a_folder_with_a_contract_windows_and_a_suspect_keeps_its_verdicts() {
    let dir = with_stored("accepted");
    for benchmark in [
        "bisection-window",
        "linkscan-window",
        "onesided",
        "mmps",
        "collectives",
    ] {
        let file = format!("run/nodes/n1/{benchmark}/run0-rank0.json");
        let read = record::json!(record::read(&dir.path(&file)).unwrap());
        let stored: Value = serde_json::from_str(&dir.read(&file)).unwrap();
        assert!(holds(&read, &stored), "{file}");
    }
    let outcome = dir.shakedown("report run");
    for line in [
        "Acceptance failed: 2 pass, 2 fail, 0 inconclusive",
        "1 suspect: host n3",
    ] {
        assert!(outcome.printed(1).contains(line), "{line}: {outcome:?}");
    }
    let now = dir.read("run/results.csv");
    for old in dir.read("results.csv").lines() {
        assert!(now.lines().any(|new| new.starts_with(old)), "{old}: {now}");
    }
    assert!(dir.shakedown("drain run").stdout.contains("NodeName=n3"));
}

#[test]
fn a_stored_soak_keeps_its_length_and_the_time_of_its_fault() {
    let dir = with_stored("soak");
    let outcome = dir.shakedown("result diagnosis -d run");
    for text in [
        "soak: 12 of 12 s ran; 3 figures of parts held steady",
        "SUSPECT host n1: health: by 2026-12-30T10:19:51Z, memory controller mc0",
    ] {
        assert!(outcome.printed(0).contains(text), "{text}: {outcome:?}");
    }
    dir.shakedown("report run").printed(0);
    let now = dir.read("run/results.csv");
    for old in dir.read("results.csv").lines() {
        assert!(now.lines().any(|new| new.starts_with(old)), "{old}: {now}");
    }
}

#[test]
fn a_baseline_of_format_1_judges_a_run() {
    let dir = with_format_1();
    for (criteria, defective) in [("abs(x) > 0.001", 0), ("abs(x) <= 0.001", 1)] {
        let rule = format!(
            "function: variance, criteria: 'lambda x: {criteria}', categories: C, \
             metrics: [cpu-stream/.*_throughput]"
        );
        dir.write(
            "rules.yaml",
            &format!("superbench: {{rules: {{r: {{{rule}}}}}}}"),
        );
        let outcome = dir.shakedown("result diagnosis -d run -r rules.yaml -b baseline.json");
        assert!(
            outcome
                .printed(0)
                .starts_with(&format!("{defective} of 1 nodes are defective")),
            "{outcome:?}"
        );
    }
}

#[test]
fn a_placement_file_of_format_1_places_ranks() {
    let dir = with_format_1();
    let job = Job::on_hosts(
        program("pingpong").to_str().unwrap(),
        "n8 n7 n6 n5 n4 n3 n2 n1",
    );
    let outcome = job
        .args("--sizes 0 --iterations 1 --placement")
        .args(dir.path("placement.toml").to_str().unwrap())
        .run();
    let figures = &outcome.ended(0).results;
    let pairs: Vec<String> = figures
        .iter()
        .map(|figure| figure.hosts.join(" "))
        .collect();
    assert_eq!(pairs, ["n1 n2", "n1 n5"]);
}

const COMMANDS: [&str; 28] = [
    "pingpong",
    "mmps",
    "aggregate",
    "bisection",
    "collectives",
    "onesided",
    "linkscan",
    "congestion",
    "sparkler",
    "hpl",
    "soak",
    "filesystem",
    "getranks",
    "shakedown run",
    "shakedown report",
    "shakedown contract",
    "shakedown drain",
    "shakedown retest",
    "shakedown history",
    "shakedown bind",
    "shakedown check",
    "shakedown completions",
    "shakedown node info",
    "shakedown benchmark list",
    "shakedown benchmark list-parameters",
    "shakedown result diagnosis",
    "shakedown result summary",
    "shakedown result generate-baseline",
];

/// The flags that a command's `--help` lists, each with its short form and its value's name.
fn flags_of(command: &str) -> BTreeSet<String> {
    let words: Vec<&str> = command.split(' ').collect();
    let mut help = Command::new(program(words[0]));
    help.args(&words[1..]).arg("--help");
    let outcome = WorkDir::new("").finish(&mut help);
    let flag = Regex::new(r"(?m)^ {2,6}((-\w, )?--[\w-]+( <\S+)?)").unwrap();
    flag.captures_iter(outcome.printed(0))
        .map(|found| found[1].to_owned())
        .collect()
}

#[test]
fn no_flag_goes_away() {
    let mut all = String::new();
    for command in COMMANDS {
        for flag in flags_of(command) {
            all += &format!("{command} {flag}\n");
        }
    }
    expect_file!["../../formats/flags.txt"].assert_eq(&all);
}

/// A line in which each figure keeps its number of decimals, and loses its value and its padding.
fn masked(line: &str) -> String {
    let figure = Regex::new(r" *\b\d+\.(\d+)").unwrap();
    let nines = |found: &Captures| format!(" 9.{}", "9".repeat(found[1].len()));
    figure.replace_all(line, nines).into_owned()
}

#[test]
fn no_line_changes_its_form() {
    let mut all = String::new();
    for (name, hosts, arguments) in [
        ("pingpong", "n1 n1 n2 n5", "--sizes 0"),
        ("mmps", "n1 n2", "--window 2 --every-node"),
        ("aggregate", "n1 n2", "--sizes 4K"),
        ("aggregate", "n1 n2", "--sizes 4K --every-node"),
        ("bisection", "n1 n5", "--sizes 4K"),
        ("collectives", "n1 n5", ""),
        ("linkscan", "n1 n5", "--sizes 4K"),
        ("congestion", "n1 n5", ""),
        ("congestion", "n1 n2 n5 n6", "--load"),
        (
            "sparkler",
            "n1 n2",
            "--num_vector 7 --num_field 13 --device host",
        ),
        ("onesided", "n1 n1", "--sizes 8"),
        ("onesided", "n1 n1", "--sizes 8 --operations put --window 4"),
        ("bisection", "n1 n5", "--sizes 4K --window 4"),
        ("mmps", "n1 n2", "--window 2 --sizes 8 --unidirectional"),
        ("collectives", "n1 n5", "--world-only --nonblocking"),
    ] {
        // One iteration's noise must not make a suspect, whose line would differ.
        let lenient = if name == "linkscan" {
            "--tolerance 99%"
        } else {
            ""
        };
        let outcome = Job::on_hosts(program(name).to_str().unwrap(), hosts)
            .on_tree()
            .args("--iterations 1")
            .args(lenient)
            .args(arguments)
            .run();
        outcome.ended(0);
        all += &format!("$ {name} {arguments}\n");
        for line in outcome.lines() {
            all += &format!("{}\n", masked(line));
        }
    }
    expect_file!["../../formats/lines.txt"].assert_eq(&all);
}
