//! `shakedown result`, on SuperBench's own answers and on damaged input.

use serde_json::{Value, json};
use std::process::Command;
use testkit::Outcome;
use testkit::driver::Desk;

fn result(desk: &Desk, arguments: &str) -> Outcome {
    desk.finish(&mut desk.command(&format!("result {arguments} --output-dir out")))
}

/// JSON in which 0 and 0.0 are the same.
fn numbers(text: &str) -> Value {
    serde_json::from_str(&text.replace(": 0.0,", ": 0,")).unwrap()
}

#[test]
fn the_three_commands_give_superbenchs_answers() {
    let Some(corpus) = testkit::in_corpus("superbench/results") else {
        return;
    };
    let (desk, read) = (Desk::new(""), |name: &str| {
        std::fs::read_to_string(corpus.join(name)).unwrap()
    });
    for name in [
        "results-summary.jsonl",
        "diagnosis-rules.yaml",
        "summary-rules.yaml",
        "baseline.json",
    ] {
        desk.write(
            name,
            &format!("\u{feff}{}\r\n\r\n", read(name).replace('\n', "\r\n")),
        );
    }
    let diagnosis = "diagnosis -d results-summary.jsonl -r diagnosis-rules.yaml -b baseline.json --output-file-format json";
    assert_eq!(
        result(&desk, diagnosis).printed(0),
        "2 of 3 nodes are defective: sb-validation-[01,03]\n"
    );
    assert_eq!(
        numbers(&desk.read("out/diagnosis_summary.json")),
        numbers(&read("expected/diagnosis_summary.json"))
    );
    result(
        &desk,
        "summary -d results-summary.jsonl -r summary-rules.yaml",
    )
    .printed(0);
    assert_eq!(
        desk.read("out/results-summary.md"),
        read("expected/results-summary.md")
    );
    result(&desk, "generate-baseline -d . -sr summary-rules.yaml").printed(0);
    assert_eq!(
        numbers(&desk.read("out/baseline.json")),
        numbers(&read("expected/baseline.json"))
    );
}

const DATA: &str = r#"{"node": "=1+1<b>|", "b/bw:0": 50, "b/bw:1": 100, "b/return_code": 0}
{"node": "n2", "b/bw:0": 100, "b/bw:1": 100, "b/return_code": 0}
{"node": "n3", "b/bw:0": 100, "b/bw:1": NaN, "b/return_code": 0}
{"node": "n4", "b/bw:0": 100, "b/bw:1": 100}
{"node": "n5", "b/bw:0": 1"#;

fn with_rules(rules: &str) -> Desk {
    let desk = Desk::new("");
    desk.write("data", DATA);
    desk.write("base", r#"{"b/bw": 100}"#);
    desk.write(
        "rules",
        &format!(
            "superbench:\n  rules:\n{}",
            String::from_iter(rules.lines().map(|line| format!("    {}\n", line.trim())))
        ),
    );
    desk
}

const RULES: &str = r#"slow: {function: variance, criteria: 'lambda x: x < -0.1', categories: Slow, metrics: b/bw, store: true}
    values: {store: true, categories: None, metrics: [b/bw, b/absent]}
    uneven: {function: multi_rules, categories: Uneven, criteria: 'lambda l: l["slow"] > 0 and min(l["values"].values()) / max(l["values"].values()) < 0.6'}
    ran: {function: failure_check, criteria: 'lambda x: x > 0', categories: Failed, metrics: b/return_code}"#;

#[test]
fn damaged_data_is_reported_and_the_rest_is_judged() {
    let desk = with_rules(RULES);
    let outcome = result(
        &desk,
        "diagnosis -d data -r rules -b base --output-all --output-file-format jsonl --strict",
    );
    outcome.printed(1);
    for warning in [
        r#"data:3: "b/bw:1" of "n3" is not a finite"#,
        "data:5: the line is cut off",
        "rules:4: b/absent matches no metric",
        "missing on n3;",
    ] {
        assert!(outcome.stderr.contains(warning), "{warning}: {outcome:?}");
    }
    let rows = Vec::from_iter(
        desk.read("out/diagnosis_summary.jsonl")
            .lines()
            .map(numbers),
    );
    let verdicts = Vec::from_iter(
        rows.iter()
            .map(|row| [&row["Accept"], &row["Category"], &row["Number Of Issues"]]),
    );
    assert_eq!(
        json!(verdicts),
        json!([
            [false, "Uneven", 2],
            [true, "N/A", 0],
            [true, "N/A", 0],
            [false, "FailedTest", 1]
        ])
    );
}

#[test]
fn a_nodes_name_stays_text_in_every_format() {
    let desk = with_rules(RULES);
    for format in ["excel", "md", "html"] {
        result(
            &desk,
            &format!("diagnosis -d data -r rules -b base --output-file-format {format}"),
        )
        .printed(0);
    }
    assert!(
        desk.read("out/diagnosis_summary.md")
            .contains(r"| =1+1&lt;b>\| | Uneven |")
    );
    assert!(
        desk.read("out/diagnosis_summary.html")
            .contains("<td>=1+1&lt;b&gt;|</td>")
    );
    desk.finish(Command::new("python3").args([
        "-m",
        "zipfile",
        "-e",
        "out/diagnosis_summary.xlsx",
        "book",
    ]))
    .printed(0);
    assert!(
        desk.read("book/xl/sharedStrings.xml")
            .contains("<t>=1+1&lt;b&gt;|</t>")
    );
    assert!([1, 2].iter().all(|sheet| {
        !desk
            .read(&format!("book/xl/worksheets/sheet{sheet}.xml"))
            .contains("<f>")
    }));
}

#[test]
fn bad_rules_are_refused_with_their_line() {
    for (rule, refusal) in [
        (
            "function: value, criteria: 'lambda x: x', metircs: b/bw",
            r#"rules:3: unknown key "metircs"; the nearest is "metrics""#,
        ),
        (
            r#"function: value, metrics: b/bw, criteria: 'lambda x: open("pwned", "w")'"#,
            "rules:3: criteria: at character 11: ",
        ),
        (
            r#"function: multi_rules, criteria: 'lambda l: l["r"]'"#,
            "rules:3: criteria: unknown earlier rule",
        ),
        (
            "function: variance, criteria: 'lambda x: x', metrics: b/bw",
            "rules:3: variance needs a baseline other than 0 for b/bw:0",
        ),
        (
            "function: value, criteria: 'lambda x: x', metrics: b/(",
            "rules:3: this is not a regular expression",
        ),
    ] {
        result(
            &with_rules(&format!("r: {{categories: c, {rule}}}")),
            "diagnosis -d data -r rules",
        )
        .assert_refused(refusal);
    }
}

#[test]
fn a_baseline_leaves_out_what_the_rules_blame_and_keeps_old_values() {
    let desk = with_rules(RULES);
    desk.write(
        "summary",
        "superbench: {rules: {r: {statistics: [count, std, p10], aggregate: true, categories: c, metrics: b/.*}}}",
    );
    desk.write("old", r#"{"b/return_code": 7}"#);
    result(
        &desk,
        "generate-baseline -d data --summary-rule-file summary",
    )
    .printed(0);
    assert_eq!(numbers(&desk.read("out/baseline.json"))["b/bw"], 92.86);
    result(
        &desk,
        "generate-baseline -d data -sr summary -dr rules -b old",
    )
    .printed(0);
    assert_eq!(
        numbers(&desk.read("out/baseline.json")),
        json!({"b/bw": 100.0, "b/return_code": 7.0})
    );
    result(&desk, "summary -d data -r summary").printed(0);
    assert!(
        desk.read("out/results-summary.md")
            .contains("| b/bw | count | 7.0 |\n| b/bw | std | 18.9 |\n| b/bw | p10 | 80.0 |\n")
    );
}
