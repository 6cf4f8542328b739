//! A run's figures and suspects, for the text-file collector of Prometheus's node exporter.

use crate::Report;
use analysis::accept::Verdict;
use analysis::peers::Answer;
use indexmap::IndexMap;
use itertools::Itertools;
use record::plain;

type Labels = Vec<(&'static str, String)>;

/// One metric's lines. The exporter drops a whole file that repeats a set of labels.
fn gauge(name: &str, help: &str, samples: Vec<(Labels, f64)>) -> String {
    let mut lines: IndexMap<String, f64> = IndexMap::new();
    for (labels, value) in samples {
        let label = |(key, text): &(&str, String)| {
            let text = text
                .replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n");
            format!("{key}=\"{text}\"")
        };
        let labels = labels
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(label)
            .join(",");
        lines.entry(labels).or_insert(value);
    }
    let mut text = format!("# HELP shakedown_{name} {help}\n# TYPE shakedown_{name} gauge\n");
    for (labels, value) in lines {
        if labels.is_empty() {
            text += &format!("shakedown_{name} {value}\n");
        } else {
            text += &format!("shakedown_{name}{{{labels}}} {value}\n");
        }
    }
    text
}

fn figures(report: &Report) -> [String; 2] {
    let mut medians = Vec::new();
    let mut parts = Vec::new();
    for family in report.results.families() {
        let id = &family.id;
        let params = id
            .params
            .iter()
            .map(|(key, value)| format!("{key}={}", plain(value)));
        let labels = vec![
            ("benchmark", id.benchmark.clone()),
            ("case", id.case.clone()),
            ("metric", id.metric.clone()),
            ("params", params.collect_vec().join(",")),
            ("unit", id.unit.clone()),
        ];
        for sample in family.places.iter().filter(|sample| sample.is_sound) {
            let part = &sample.place.part;
            if let Some(node) = part.node() {
                let own = [("node", node.to_owned()), ("part", part.to_string())];
                parts.push(([&labels[..], &own].concat(), sample.value));
            }
        }
        if family.places.iter().all(|sample| sample.is_sound) {
            medians.push((labels, family.median));
        }
    }
    [
        gauge("figure", "A figure's median over its places.", medians),
        gauge(
            "part_figure",
            "A figure of a node, or of a part in one.",
            parts,
        ),
    ]
}

pub fn text(report: &Report) -> String {
    let results = report.results;
    let one = |name, help, value| gauge(name, help, vec![(Labels::new(), value)]);
    let mut suspects = Vec::new();
    for findings in report.verdict.by_part() {
        let part = &findings[0].part;
        let node = part.node().unwrap_or_default().to_owned();
        suspects.push((vec![("node", node), ("part", findings[0].title())], 1.0));
    }
    let mut clauses = Vec::new();
    for (number, ruling) in (1..).zip(report.rulings.iter().flatten()) {
        let labels = vec![("number", format!("{number}")), ("clause", ruling.title())];
        clauses.push((labels, f64::from(ruling.verdict == Verdict::Pass)));
    }
    let started = results.started.as_deref().and_then(record::time_seconds);
    let is_clear = report.verdict.answer() == Answer::Good;
    let mut blocks = vec![
        one(
            "start_time_seconds",
            "When the run began.",
            started.unwrap_or(0).into(),
        ),
        one("nodes", "The run's nodes.", results.nodes.len() as f64),
        one(
            "failures",
            "Failed checks and jobs.",
            results.failures.len() as f64,
        ),
        one(
            "all_clear",
            "1 if every part was compared and none is a suspect.",
            is_clear.into(),
        ),
        one(
            "suspects",
            "The parts that are suspects.",
            suspects.len() as f64,
        ),
        gauge("suspect", "1 for each part that is a suspect.", suspects),
        gauge(
            "clause_passed",
            "1 if a clause of the contract passed.",
            clauses,
        ),
    ];
    blocks.extend(figures(report));
    blocks.concat()
}
