//! The sections of words and numbers.

use super::{Section, Tone, counted};
use crate::accept::{Ruling, Verdict};
use crate::compare::Change;
use crate::figures::Figure;
use crate::run::Run;
use crate::score::{Score, peak_reasons};
use crate::{digits, disclosure};
use getranks::hostlist;
use std::collections::{BTreeMap, BTreeSet};

pub fn suspects(run: &Run) -> Section {
    let exclude = run
        .verdict
        .exclude_command()
        .map(|command| format!("To keep jobs off them: {command}"));
    let row = |suspect: &analysis::peers::Suspect| {
        let evidence = Vec::from_iter(suspect.evidence.iter().take(3).cloned()).join("; ");
        (
            Tone::Bad,
            [format!("{} {}", suspect.kind, suspect.name), evidence],
        )
    };
    Section::new("Suspects", exclude).with_table(
        ["Part", "Evidence"],
        &[],
        run.verdict.suspects.iter().map(row),
    )
}

pub fn acceptance(rulings: &[Ruling]) -> Section {
    let row = |ruling: &Ruling| {
        let tone = if ruling.verdict == Verdict::Pass {
            Tone::Good
        } else if ruling.verdict == Verdict::Fail {
            Tone::Bad
        } else {
            Tone::Doubt
        };
        let margin = ruling
            .margin
            .map(|margin| format!("{:+.1}%", 100.0 * margin))
            .unwrap_or_default();
        (
            tone,
            [
                ruling.verdict.name().to_owned(),
                ruling.subject.clone(),
                ruling.limit.clone(),
                ruling.found.clone(),
                margin,
            ],
        )
    };
    Section::new("Acceptance", []).with_table(
        [
            "Verdict",
            "Figure",
            "Limit",
            "Result (95% interval)",
            "Margin",
        ],
        &[4],
        rulings.iter().map(row),
    )
}

pub fn score(run: &Run, reference: &Run, score: &Score) -> Section {
    let method = format!(
        "The score is the geometric mean of a ratio for each benchmark, against the run {}. More is better.",
        reference.name
    );
    let prefixed = |prefix: &'static str, all: Vec<String>| {
        all.into_iter()
            .map(move |text| format!("{prefix}: {text}."))
    };
    let notes = [method]
        .into_iter()
        .chain(prefixed("Not valid", score.flaws.clone()))
        .chain(prefixed("Caution", score.cautions.clone()))
        .chain(prefixed("Peak", peak_reasons(run)));
    let rows = score.ratios.iter().map(|(benchmark, ratio, runs)| {
        (
            Tone::Plain,
            [benchmark.clone(), runs.to_string(), digits(*ratio, 3)],
        )
    });
    Section::new("Score", notes).with_table(["Benchmark", "Runs", "Ratio"], &[1, 2], rows)
}

pub fn changes(changes: &[Change]) -> Section {
    let row = |change: &Change| {
        let ((tone, word), figure) = (
            if change.ratio > 1.0 {
                (Tone::Good, "better")
            } else {
                (Tone::Bad, "worse")
            },
            change.figure,
        );
        let (now, beyond) = (figure.typical().value, change.beyond?.to_owned());
        let percent = format!("{:+.1}% {word}", 100.0 * (now / change.before - 1.0));
        Some((
            tone,
            [
                figure.title(),
                digits(change.before, 4),
                digits(now, 4),
                figure.unit.clone(),
                percent,
                beyond,
            ],
        ))
    };
    let rows = Vec::from_iter(changes.iter().filter_map(row));
    let note = format!(
        "{} of {} changed beyond the noise.",
        rows.len(),
        counted(changes.len(), "figure")
    );
    Section::new("Beside the reference", [note]).with_table(
        [
            "Figure",
            "Reference",
            "This run",
            "Unit",
            "Change",
            "Beyond",
        ],
        &[1, 2, 4],
        rows,
    )
}

pub fn differences(run: &Run, reference: &Run) -> Section {
    let mut both = BTreeMap::<String, [String; 2]>::new();
    for (side, run) in [reference, run].into_iter().enumerate() {
        disclosure::items(run)
            .into_iter()
            .for_each(|item| both.entry(item.label.clone()).or_default()[side] = item.text());
    }
    let rows = Vec::from_iter(
        both.into_iter()
            .filter(|(_, [old, new])| old != new)
            .map(|(label, [old, new])| (Tone::Plain, [label, old, new])),
    );
    Section::new(
        "What differs from the reference",
        rows.is_empty()
            .then(|| "Nothing that is disclosed.".to_owned()),
    )
    .with_table(["Item", "Reference", "This run"], &[], rows)
}

pub fn disclosure(run: &Run) -> Section {
    let rows = disclosure::items(run).into_iter().flat_map(|item| {
        let is_uniform = item.values.len() == 1;
        item.values
            .into_iter()
            .take(12)
            .zip(0..)
            .map(move |((value, nodes), index)| {
                let (is_odd, label) = (
                    index > 0 && !nodes.is_empty(),
                    if index == 0 {
                        item.label.clone()
                    } else {
                        String::new()
                    },
                );
                let nodes = if is_uniform || nodes.is_empty() {
                    String::new()
                } else {
                    format!(
                        "{}{}",
                        if is_odd { "differs: " } else { "" },
                        hostlist::brief(nodes)
                    )
                };
                (
                    if is_odd { Tone::Doubt } else { Tone::Plain },
                    [label, value, nodes],
                )
            })
    });
    let note = run.infos.is_empty().then(|| {
        "The nodes are not described. `shakedown node info --output-dir DIR/NODE` adds one."
            .to_owned()
    });
    Section::new("Disclosure", note).with_table(["Item", "Value", "Nodes"], &[], rows)
}

pub fn figures(run: &Run) -> Section {
    let row = |figure: &Figure| {
        let (typical, places) = (figure.typical(), figure.places.len());
        let interval = typical
            .interval
            .map(|[low, high]| format!("{} to {}", digits(low, 4), digits(high, 4)))
            .unwrap_or_default();
        let is_sound = figure
            .places
            .values()
            .flatten()
            .all(|sample| sample.is_sound);
        let of = format!(
            "{}{}{}",
            counted(figure.runs(), "run"),
            if places > 1 {
                format!(", {places} places")
            } else {
                String::new()
            },
            if is_sound { "" } else { ", a check failed" }
        );
        (
            if is_sound { Tone::Plain } else { Tone::Bad },
            [
                figure.title(),
                digits(typical.value, 4),
                figure.unit.clone() + &typical.context(),
                interval,
                of,
            ],
        )
    };
    let shown = Vec::from_iter(
        run.figures
            .iter()
            .filter(|figure| figure.is_scored)
            .map(row),
    );
    let note = "Each is the median run of the median place. An interval covers one launch. results.csv has every measurement.";
    Section::new("Figures", (!shown.is_empty()).then(|| note.to_owned())).with_table(
        ["Figure", "Value", "Unit", "95% interval", "Of"],
        &[1, 3],
        shown,
    )
}

pub fn remarks(run: &Run) -> Section {
    let mut warnings = BTreeMap::<String, BTreeSet<&str>>::new();
    for found in &run.records {
        let skips = found
            .record
            .skipped
            .iter()
            .filter(|_| !found.record.results.is_empty())
            .map(|case| format!("{} was skipped: {}", case.case, case.reason));
        found
            .record
            .warnings
            .iter()
            .cloned()
            .chain(skips)
            .for_each(|text| _ = warnings.entry(text).or_default().insert(&found.benchmark));
    }
    let warnings = warnings
        .into_iter()
        .map(|(text, benchmarks)| format!("{}: {text}", Vec::from_iter(benchmarks).join(", ")));
    let skips = run
        .skips
        .iter()
        .map(|skip| format!("Skipped {}", skip.text));
    Section::new(
        "Skips and warnings",
        skips.chain(warnings).chain(
            run.verdict
                .notes
                .iter()
                .map(|note| format!("Diagnosis: {note}")),
        ),
    )
}
