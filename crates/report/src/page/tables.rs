//! The sections of words and numbers.

use super::{Section, Tone, counted};
use crate::disclosure::{self, Item};
use crate::{Reference, Report};
use analysis::accept::{Ruling, Verdict};
use analysis::compare::Change;
use analysis::peers::Answer;
use analysis::retest::{Diagnosed, Retest};
use analysis::score::peak_reasons;
use analysis::{Results, digits, peers, percent};
use base::hostlist;
use itertools::Itertools;
use std::collections::BTreeMap;

/// The disclosure gives so many of an item's values.
const VALUES_OF_AN_ITEM: usize = 12;
const MAX_LIST_CHARACTERS: usize = 600;
/// So many of the reference's suspects are judged as a retest would.
const MOST_REPAIRS: usize = 16;

pub fn suspects(verdict: &peers::Verdict) -> Section {
    let mut section = Section::with_table("Suspects", &["Part", "Evidence"], &[]);
    section.is_for_text_only = true;
    if let Some(command) = verdict.exclude_command() {
        section
            .notes
            .push(format!("To keep jobs off them: {command}"));
    }
    for findings in verdict.by_part() {
        section.add_row(
            Tone::Bad,
            [findings[0].title(), peers::Verdict::evidence(findings)],
        );
    }
    section
}

pub fn failures(results: &Results) -> Section {
    let mut section = Section::new("Failures");
    section.notes = results
        .failures
        .iter()
        .map(|failure| failure.to_string())
        .collect();
    section
}

pub fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Pass => Tone::Good,
        Verdict::Inconclusive => Tone::Doubt,
        Verdict::Fail => Tone::Bad,
    }
}

/// What was found, without the evidence that a suspect's own entry has.
pub fn found(ruling: &Ruling) -> String {
    match &ruling.suspect {
        Some(suspect) => {
            let brief = format!("the benchmark names the suspect {}", suspect.title());
            ruling.found.replacen(&suspect.line(), &brief, 1)
        }
        None => ruling.found.clone(),
    }
}

pub fn acceptance(rulings: &[Ruling]) -> Section {
    let header = [
        "Verdict",
        "Clause",
        "Limit",
        "Result (95% interval)",
        "Margin",
        "Fails on",
    ];
    let mut section = Section::with_table("Acceptance", &header, &["Margin"]);
    // A long table loses its end, so what did not pass is first.
    for ruling in rulings
        .iter()
        .sorted_by_key(|ruling| ruling.verdict == Verdict::Pass)
    {
        section.add_row(
            tone(ruling.verdict),
            [
                ruling.verdict.name().to_owned(),
                ruling.title(),
                ruling.limit.clone(),
                found(ruling),
                ruling.margin.map(percent).unwrap_or_default(),
                crate::terminal::places(ruling, MAX_LIST_CHARACTERS),
            ],
        );
    }
    section
}

/// How the reference's suspects are now.
pub fn repairs(report: &Report, reference: &Reference) -> Section {
    let header = ["Part", "Now", "In the reference"];
    let mut section = Section::with_table("The reference's suspects", &header, &[]);
    let results = report.results;
    let nodes: Vec<String> = reference.verdict.nodes_to_exclude.iter().cloned().collect();
    let retest = Retest {
        before: Diagnosed {
            results: &reference.results,
            verdict: &reference.verdict,
        },
        after: Diagnosed {
            results,
            verdict: &report.verdict,
        },
        nodes: &nodes,
        tolerance: reference.tolerance,
    };
    for (number, findings) in reference.verdict.by_part().enumerate() {
        let part = &findings[0].part;
        let (tone, now) = match findings[0].node_to_exclude() {
            _ if report.verdict.suspects.iter().any(|one| one.part == *part) => {
                (Tone::Bad, "still a suspect".to_owned())
            }
            Some(node) if !results.nodes.contains(node) => {
                (Tone::Doubt, "not in this run".to_owned())
            }
            Some(node) if number < MOST_REPAIRS => {
                let clearance = retest.judge(node);
                match clearance.answer {
                    Answer::Good => (Tone::Good, format!("repaired: {}", clearance.reasons[0])),
                    _ => (
                        Tone::Doubt,
                        format!("not cleared: {}", clearance.reasons[0]),
                    ),
                }
            }
            _ => (Tone::Plain, "no suspect in this run".to_owned()),
        };
        section.add_row(
            tone,
            [findings[0].title(), now, peers::Verdict::evidence(findings)],
        );
    }
    section
}

pub fn score(results: &Results, reference: &Reference) -> Section {
    let mut section =
        Section::with_table("Score", &["Benchmark", "Runs", "Ratio"], &["Runs", "Ratio"]);
    section.notes.push(format!(
        "The score is the geometric mean of a ratio for each benchmark, against the run {}. \
         More is better.",
        reference.results.name
    ));
    let score = &reference.score;
    for (label, texts) in [
        ("Not valid", &score.flaws),
        ("Caution", &score.cautions),
        ("Peak", &peak_reasons(results)),
    ] {
        for text in texts {
            section.notes.push(format!("{label}: {text}."));
        }
    }
    for ratio in &score.ratios {
        section.add_row(
            Tone::Plain,
            [
                ratio.benchmark.clone(),
                ratio.runs.to_string(),
                digits(ratio.value, 3),
            ],
        );
    }
    section
}

pub fn changes(changes: &[Change]) -> Section {
    let header = [
        "Figure",
        "Reference",
        "This run",
        "Unit",
        "Change",
        "Beyond",
    ];
    let mut section = Section::with_table(
        "Beside the reference",
        &header,
        &["Reference", "This run", "Change"],
    );
    for Change {
        figure,
        before,
        ratio,
        beyond,
    } in changes
    {
        let Some(beyond) = *beyond else {
            continue;
        };
        let (tone, word) = if *ratio > 1.0 {
            (Tone::Good, "better")
        } else {
            (Tone::Bad, "worse")
        };
        let now = figure.typical().value;
        let change = format!("{:+.1}% {word}", 100.0 * (now / before - 1.0));
        let unit = figure.id.unit.clone();
        section.add_row(
            tone,
            [
                figure.title(),
                digits(*before, 4),
                digits(now, 4),
                unit,
                change,
                beyond.to_owned(),
            ],
        );
    }
    let changed = section.table.rows.len();
    section.notes.push(format!(
        "{changed} of {} changed beyond the noise.",
        counted(changes.len(), "figure")
    ));
    section
}

pub fn differences(report: &Report, reference: &Reference) -> Section {
    let texts = |items: Vec<Item>| -> BTreeMap<String, String> {
        items
            .into_iter()
            .map(|item| (item.label.clone(), item.text()))
            .collect()
    };
    let before = texts(disclosure::items(&reference.results, &reference.statement));
    let now = texts(disclosure::items(report.results, &report.statement));
    let mut section = Section::with_table(
        "What differs from the reference",
        &["Item", "Reference", "This run"],
        &[],
    );
    for label in before.keys().merge(now.keys()).dedup() {
        let old = before.get(label).cloned().unwrap_or_default();
        let new = now.get(label).cloned().unwrap_or_default();
        if old != new {
            section.add_row(Tone::Plain, [label.clone(), old, new]);
        }
    }
    if section.table.rows.is_empty() {
        section.notes.push("Nothing that is disclosed.".to_owned());
    }
    section
}

pub fn disclosure(report: &Report) -> Section {
    let mut section = Section::with_table("Disclosure", &["Item", "Value", "Nodes"], &[]);
    if report.results.infos.is_empty() {
        let note =
            "The nodes are not described. `shakedown node info --output-dir DIR/NODE` adds one.";
        section.notes.push(note.to_owned());
    }
    for Item { label, values } in disclosure::items(report.results, &report.statement) {
        let is_uniform = values.len() == 1;
        if values.len() > VALUES_OF_AN_ITEM {
            section.notes.push(format!(
                "{label} has {} values, of which {VALUES_OF_AN_ITEM} are shown.",
                values.len()
            ));
        }
        for (index, value) in values.into_iter().take(VALUES_OF_AN_ITEM).enumerate() {
            let nodes = if is_uniform {
                String::new()
            } else {
                hostlist::brief(&value.nodes)
            };
            if index == 0 {
                section.add_row(Tone::Plain, [label.clone(), value.text, nodes]);
            } else if nodes.is_empty() {
                section.add_row(Tone::Plain, [String::new(), value.text, nodes]);
            } else {
                section.add_row(
                    Tone::Doubt,
                    [String::new(), value.text, format!("differs: {nodes}")],
                );
            }
        }
    }
    section
}

pub fn remarks(report: &Report) -> Section {
    let mut section = Section::new("Skips and warnings");
    for skip in &report.results.skips {
        section.notes.push(format!("Skipped {skip}"));
    }
    for (text, benchmarks) in report.results.remarks() {
        section
            .notes
            .push(format!("{}: {text}", benchmarks.iter().join(", ")));
    }
    for note in &report.verdict.notes {
        section.notes.push(format!("Diagnosis: {note}"));
    }
    section
}
