//! The sections of words and numbers.

use super::{Section, Tone, counted};
use crate::disclosure::{self, Item};
use crate::{Reference, Report};
use analysis::accept::{Ruling, Verdict};
use analysis::compare::Change;
use analysis::results::Figure;
use analysis::score::peak_reasons;
use analysis::{Results, digits, peers};
use base::hostlist;
use itertools::Itertools;
use std::collections::BTreeMap;

/// The disclosure gives so many of an item's values.
const VALUES_OF_AN_ITEM: usize = 12;

pub fn suspects(verdict: &peers::Verdict) -> Section {
    let mut section = Section::with_table("Suspects", &["Part", "Evidence"], &[]);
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

pub fn acceptance(rulings: &[Ruling]) -> Section {
    let header = [
        "Verdict",
        "Figure",
        "Limit",
        "Result (95% interval)",
        "Margin",
    ];
    let mut section = Section::with_table("Acceptance", &header, &["Margin"]);
    for Ruling {
        verdict,
        subject,
        limit,
        found,
        margin,
    } in rulings
    {
        let tone = match verdict {
            Verdict::Pass => Tone::Good,
            Verdict::Inconclusive => Tone::Doubt,
            Verdict::Fail => Tone::Bad,
        };
        let margin = margin
            .map(|margin| format!("{:+.1}%", 100.0 * margin))
            .unwrap_or_default();
        section.add_row(
            tone,
            [
                verdict.name().to_owned(),
                subject.clone(),
                limit.clone(),
                found.clone(),
                margin,
            ],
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

fn add_figure(section: &mut Section, figure: &Figure) {
    let typical = figure.typical();
    let interval = match typical.interval() {
        Some([low, high]) => format!("{} to {}", digits(low, 4), digits(high, 4)),
        None => String::new(),
    };
    let mut of = counted(figure.runs(), "run");
    let places = figure.places().count();
    if places > 1 {
        of += &format!(", {places} places");
    }
    let mut tone = Tone::Plain;
    if figure.samples.iter().any(|sample| !sample.is_sound) {
        of += ", a check failed";
        tone = Tone::Bad;
    }
    let unit = figure.id.unit.clone() + &typical.context();
    section.add_row(
        tone,
        [figure.title(), digits(typical.value, 4), unit, interval, of],
    );
}

pub fn figures(results: &Results) -> Section {
    let header = ["Figure", "Value", "Unit", "95% interval", "Of"];
    let mut section = Section::with_table("Figures", &header, &["Value", "95% interval"]);
    for figure in results.headlines() {
        add_figure(&mut section, figure);
    }
    if !section.table.rows.is_empty() {
        let note = "Each is the median run of the median place. An interval covers one launch. \
                    results.csv has every measurement.";
        section.notes.push(note.to_owned());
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
