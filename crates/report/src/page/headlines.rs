//! The lines at the top of a report.

use super::{Line, Tone, counted};
use crate::Report;
use analysis::accept::{Ruling, Verdict};
use analysis::score::{Score, peak_reasons};
use analysis::{Results, digits, peers};
use itertools::Itertools;

const SUSPECTS_NAMED: usize = 4;

fn line(tone: Tone, text: impl Into<String>) -> Line {
    Line {
        tone,
        text: text.into(),
    }
}

/// SPEC's word for how a run was tuned.
pub fn base_or_peak(results: &Results) -> &'static str {
    if peak_reasons(results).is_empty() {
        "base"
    } else {
        "peak"
    }
}

fn acceptance(rulings: &[Ruling]) -> Line {
    let count = |verdict| {
        rulings
            .iter()
            .filter(|ruling| ruling.verdict == verdict)
            .count()
    };
    let counts = format!(
        "{} pass, {} fail, {} inconclusive",
        count(Verdict::Pass),
        count(Verdict::Fail),
        count(Verdict::Inconclusive)
    );
    match rulings.iter().map(|ruling| ruling.verdict).max() {
        Some(Verdict::Pass) => line(Tone::Good, format!("Acceptance passed: {counts}")),
        Some(Verdict::Fail) => line(Tone::Bad, format!("Acceptance failed: {counts}")),
        _ => line(Tone::Doubt, format!("Acceptance inconclusive: {counts}")),
    }
}

fn score(results: &Results, score: &Score) -> Line {
    let Some(value) = score.value else {
        return line(Tone::Bad, format!("No valid score: {}", score.flaws[0]));
    };
    let mut line = line(
        Tone::Plain,
        format!("Score {} ({})", digits(value, 3), base_or_peak(results)),
    );
    if score.is_estimate() {
        line.text += ", an estimate from fewer than 3 runs";
        line.tone = Tone::Doubt;
    }
    if !score.cautions.is_empty() {
        line.text += ", with cautions";
        line.tone = Tone::Doubt;
    }
    line
}

fn suspects(verdict: &peers::Verdict) -> Line {
    let count = verdict.by_part().count();
    if count > 0 {
        let names = verdict
            .by_part()
            .take(SUSPECTS_NAMED)
            .map(|findings| findings[0].title())
            .join(", ");
        let more = if count > SUSPECTS_NAMED {
            " and more"
        } else {
            ""
        };
        line(
            Tone::Bad,
            format!("{}: {names}{more}", counted(count, "suspect")),
        )
    } else if verdict.answer() == peers::Answer::Good {
        line(Tone::Good, verdict.conclusion())
    } else {
        line(Tone::Doubt, verdict.conclusion())
    }
}

/// What went wrong in the run, if anything did.
fn troubles(results: &Results) -> Option<Line> {
    if let Some(first) = results.failures.first() {
        let count = counted(results.failures.len(), "failure");
        let first = first.to_string();
        let more = if first.chars().count() > 90 {
            "…"
        } else {
            ""
        };
        return Some(line(Tone::Bad, format!("{count}: {first:.90}{more}")));
    }
    if !results.gaps().is_empty() {
        return Some(line(Tone::Doubt, "Some nodes skipped a benchmark"));
    }
    None
}

pub fn all(report: &Report) -> Vec<Line> {
    let results = report.results;
    let mut lines = Vec::new();
    if let Some(rulings) = &report.rulings {
        lines.push(acceptance(rulings));
    }
    if let Some(reference) = &report.reference {
        lines.push(score(results, &reference.score));
    }
    lines.extend(
        report
            .applications
            .as_ref()
            .map(super::applications::headline),
    );
    lines.push(suspects(&report.verdict));
    lines.extend(troubles(results));

    // Good news stands only where no other line contradicts it.
    let mut rulings = report.rulings.iter().flatten();
    let is_accepted = rulings.all(|ruling| ruling.verdict == Verdict::Pass);
    let has_bad_news = lines.iter().any(|line| line.tone == Tone::Bad);
    let is_sound = report.verdict.is_clean() && troubles(results).is_none();
    if is_accepted && is_sound && !has_bad_news {
        lines.push(if results.warnings.is_empty() {
            line(Tone::Good, "Every check passed")
        } else {
            line(
                Tone::Plain,
                "Every check passed; see the warnings at the end",
            )
        });
        return lines;
    }
    if report.rulings.is_some() && is_accepted && !is_sound {
        lines[0].text += ", but the run found what the contract does not cover";
    }
    for line in &mut lines {
        if line.tone == Tone::Good {
            line.tone = Tone::Plain;
        }
    }
    lines
}
