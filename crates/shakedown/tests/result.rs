//! `shakedown result`, on SuperBench's own answers and on damaged input.

use serde_json::{Value, json};
use std::process::Command;
use testkit::Outcome;
use testkit::driver::WorkDir;

fn result(dir: &WorkDir, arguments: &str) -> Outcome {
    dir.shakedown(&format!("result {arguments} --output-dir out"))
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
    let dir = WorkDir::new("");
    let read = |name: &str| std::fs::read_to_string(corpus.join(name)).unwrap();
    for name in [
        "results-summary.jsonl",
        "diagnosis-rules.yaml",
        "summary-rules.yaml",
        "baseline.json",
    ] {
        dir.write(
            name,
            &format!("\u{feff}{}\r\n\r\n", read(name).replace('\n', "\r\n")),
        );
    }
    let diagnosis = "diagnosis -d results-summary.jsonl -r diagnosis-rules.yaml -b baseline.json \
                     --output-file-format json";
    assert_eq!(
        result(&dir, diagnosis).printed(0),
        "2 of 3 nodes are defective: sb-validation-[01,03]\n"
    );
    assert_eq!(
        numbers(&dir.read("out/diagnosis_summary.json")),
        numbers(&read("expected/diagnosis_summary.json"))
    );
    result(
        &dir,
        "summary -d results-summary.jsonl -r summary-rules.yaml",
    )
    .printed(0);
    assert_eq!(
        dir.read("out/results-summary.md"),
        read("expected/results-summary.md")
    );
    result(&dir, "generate-baseline -d . -sr summary-rules.yaml").printed(0);
    assert_eq!(
        numbers(&dir.read("out/baseline.json")),
        numbers(&read("expected/baseline.json"))
    );
}

const DATA: &str = r#"{"node": "=1+1<b>|", "b/bw:0": 50, "b/bw:1": 100, "b/return_code": 0}
{"node": "n2", "b/bw:0": 100, "b/bw:1": 100, "b/return_code": 0}
{"node": "n3", "b/bw:0": 100, "b/bw:1": NaN, "b/return_code": 0}
{"node": "n4", "b/bw:0": 100, "b/bw:1": 100}
{"node": "n5", "b/bw:0": 1"#;

fn with_rules(rules: &str) -> WorkDir {
    let dir = WorkDir::new("");
    dir.write("data", DATA);
    dir.write("base", r#"{"b/bw": 100}"#);
    let mut yaml = "superbench:\n  rules:\n".to_owned();
    for line in rules.lines() {
        yaml += &format!("    {}\n", line.trim());
    }
    dir.write("rules", &yaml);
    dir
}

const RULES: &str = r#"slow: {function: variance, criteria: 'lambda x: x < -0.1', categories: Slow, metrics: b/bw, store: true}
    values: {store: true, categories: None, metrics: [b/bw, b/absent]}
    uneven: {function: multi_rules, categories: Uneven, criteria: 'lambda l: l["slow"] > 0 and min(l["values"].values()) / max(l["values"].values()) < 0.6'}
    ran: {function: failure_check, criteria: 'lambda x: x > 0', categories: Failed, metrics: b/return_code}"#;

#[test]
fn damaged_data_is_reported_and_the_rest_is_judged() {
    let dir = with_rules(RULES);
    let outcome = result(
        &dir,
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
    let mut verdicts = Vec::new();
    for line in dir.read("out/diagnosis_summary.jsonl").lines() {
        let row = numbers(line);
        verdicts.push(json!([
            row["Accept"],
            row["Category"],
            row["Number Of Issues"]
        ]));
    }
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
    let dir = with_rules(RULES);
    for format in ["excel", "md", "html"] {
        result(
            &dir,
            &format!("diagnosis -d data -r rules -b base --output-file-format {format}"),
        )
        .printed(0);
    }
    assert!(
        dir.read("out/diagnosis_summary.md")
            .contains(r"| =1+1&lt;b>\| | Uneven |")
    );
    assert!(
        dir.read("out/diagnosis_summary.html")
            .contains("<td>=1+1&lt;b&gt;|</td>")
    );
    dir.finish(Command::new("python3").args([
        "-m",
        "zipfile",
        "-e",
        "out/diagnosis_summary.xlsx",
        "book",
    ]))
    .printed(0);
    assert!(
        dir.read("book/xl/sharedStrings.xml")
            .contains("<t>=1+1&lt;b&gt;|</t>")
    );
    for sheet in [1, 2] {
        let xml = dir.read(&format!("book/xl/worksheets/sheet{sheet}.xml"));
        assert!(!xml.contains("<f>"), "sheet {sheet} has a formula");
    }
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
    let dir = with_rules(RULES);
    dir.write(
        "summary",
        "superbench: {rules: {r: {statistics: [count, std, p10], aggregate: true, \
         categories: c, metrics: b/.*}}}",
    );
    dir.write("old", r#"{"b/return_code": 7}"#);
    result(
        &dir,
        "generate-baseline -d data --summary-rule-file summary",
    )
    .printed(0);
    assert_eq!(numbers(&dir.read("out/baseline.json"))["b/bw"], 92.86);
    result(
        &dir,
        "generate-baseline -d data -sr summary -dr rules -b old",
    )
    .printed(0);
    assert_eq!(
        numbers(&dir.read("out/baseline.json")),
        json!({"b/bw": 100.0, "b/return_code": 7.0})
    );
    result(&dir, "summary -d data -r summary").printed(0);
    assert!(
        dir.read("out/results-summary.md")
            .contains("| b/bw | count | 7.0 |\n| b/bw | std | 18.9 |\n| b/bw | p10 | 80.0 |\n")
    );
}
