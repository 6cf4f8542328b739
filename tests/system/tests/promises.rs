//! What users rely on from one release to the next.
//!
//! `tests/formats/<number>` holds files that the release of that format wrote. They are never edited.
//! `tests/formats/*.txt` are the programs' flags and lines. They may grow, by `UPDATE_EXPECT=1`, and never lose a line.

use expect_test::expect_file;
use regex_lite::Regex;
use serde_json::Value;
use std::collections::BTreeSet;
use std::process::Command;
use testkit::driver::Desk;
use testkit::{Job, in_repository, program};

fn with_format_1() -> Desk {
    let desk = Desk::new("");
    desk.finish(
        Command::new("cp")
            .arg("-r")
            .arg(in_repository("tests/formats/1/."))
            .arg("."),
    )
    .printed(0);
    desk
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
    let desk = with_format_1();
    for file in [
        "record.json",
        "run/nodes/n1/pingpong/run1-rank0.json",
        "run/nodes/n1/cpu-stream/run0-rank0.json",
    ] {
        let read = record::json!(record::read(&desk.path(file)).unwrap());
        assert!(
            holds(&read, &serde_json::from_str(&desk.read(file)).unwrap()),
            "{file}"
        );
    }
}

#[test]
fn a_folder_of_format_1_is_reported_and_resumed() {
    let desk = with_format_1();
    let summary = desk.summary_of("run");
    assert!(
        desk.finish(&mut desk.command("report run --reference run"))
            .printed(0)
            .starts_with("Score 1.00 (base)")
    );
    let (now, then) = (desk.read("run/results.csv"), desk.read("results.csv"));
    assert!(
        then.lines()
            .all(|old| now.lines().any(|new| new.starts_with(old))),
        "{now}"
    );
    assert!(desk.read("run/report.txt").contains("L1 data 48K"));

    desk.finish(
        desk.command("run --resume --output-dir run")
            .env("CUDA_VISIBLE_DEVICES", ""),
    )
    .printed(0);
    assert_eq!(desk.summary_of("run"), summary);
}

#[test]
fn a_baseline_of_format_1_judges_a_run() {
    let desk = with_format_1();
    for (criteria, defective) in [("abs(x) > 0.001", 0), ("abs(x) <= 0.001", 1)] {
        let rule = format!(
            "function: variance, criteria: 'lambda x: {criteria}', categories: C, metrics: [cpu-stream/.*_throughput]"
        );
        desk.write(
            "rules.yaml",
            &format!("superbench: {{rules: {{r: {{{rule}}}}}}}"),
        );
        let outcome = desk
            .finish(&mut desk.command("result diagnosis -d run -r rules.yaml -b baseline.json"));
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
    let desk = with_format_1();
    let job = Job::on_hosts(
        program("pingpong").to_str().unwrap(),
        "n8 n7 n6 n5 n4 n3 n2 n1",
    );
    let outcome = job
        .args("--sizes 0 --iterations 1 --placement")
        .args(desk.path("placement.toml").to_str().unwrap())
        .run();
    let pairs = Vec::from_iter(
        outcome
            .ended(0)
            .results
            .iter()
            .map(|figure| figure.hosts.join(" ")),
    );
    assert_eq!(pairs, ["n1 n2", "n1 n5"]);
}

#[test]
fn no_flag_goes_away() {
    let commands = "pingpong, mmps, aggregate, bisection, collectives, linkscan, congestion, sparkler, getranks, shakedown run, \
        shakedown report, shakedown bind, shakedown completions, shakedown node info, shakedown benchmark list, shakedown benchmark list-parameters, \
        shakedown result diagnosis, shakedown result summary, shakedown result generate-baseline";
    let (desk, flag) = (
        Desk::new(""),
        Regex::new(r"(?m)^ {2,6}((-\w, )?--[\w-]+( <\S+)?)").unwrap(),
    );
    let mut all = String::new();
    for command in commands.split(", ") {
        let words = Vec::from_iter(command.split(' '));
        let outcome = desk.finish(
            Command::new(program(words[0]))
                .args(&words[1..])
                .arg("--help"),
        );
        let flags = BTreeSet::from_iter(
            flag.captures_iter(outcome.printed(0))
                .map(|found| found[1].to_owned()),
        );
        all.extend(flags.iter().map(|flag| format!("{command} {flag}\n")));
    }
    expect_file!["../../formats/flags.txt"].assert_eq(&all);
}

#[test]
fn no_line_changes_its_form() {
    let (figure, mut all) = (Regex::new(r" *\b\d+\.(\d+)").unwrap(), String::new());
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
    ] {
        let outcome = Job::on_hosts(program(name).to_str().unwrap(), hosts)
            .on_tree()
            .args("--iterations 1")
            .args(arguments)
            .run();
        outcome.ended(0);
        all += &format!("$ {name} {arguments}\n");
        // A figure keeps its decimals, and loses its value and its padding.
        let masked = |line| {
            figure.replace_all(line, |found: &regex_lite::Captures| {
                format!(" 9.{}", "9".repeat(found[1].len()))
            })
        };
        all.extend(
            outcome
                .lines()
                .into_iter()
                .map(|line| format!("{}\n", masked(line))),
        );
    }
    expect_file!["../../formats/lines.txt"].assert_eq(&all);
}
