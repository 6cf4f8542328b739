//! A report as sections, and its two forms.

mod charts;
mod tables;

use crate::accept::{Ruling, Verdict};
use crate::digits;
use crate::heatmap::Heatmap;
use crate::run::Run;
use crate::score::{Score, peak_reasons};
use anyhow::Result;
use serde::Serialize;

/// Longer tables and lists are cut. `results.csv` has every figure.
const MOST_ROWS: usize = 300;

/// How a line looks. Its text always says the same.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Doubt,
    Bad,
}

#[derive(Serialize)]
pub struct Line {
    pub text: String,
    tone: Tone,
}

#[derive(Default, Serialize)]
struct Table {
    header: Vec<&'static str>,
    rows: Vec<(Tone, Vec<String>)>,
    /// The columns that hold numbers.
    numbers: Vec<usize>,
}

#[derive(Serialize)]
struct Chart {
    caption: String,
    svg: String,
    /// Each line's name and colour.
    legend: Vec<(String, String)>,
}

#[derive(Default, Serialize)]
struct Section {
    title: &'static str,
    notes: Vec<String>,
    charts: Vec<Chart>,
    heatmaps: Vec<Heatmap>,
    table: Table,
}

#[derive(Serialize)]
pub struct Page {
    name: String,
    subtitle: String,
    pub headlines: Vec<Line>,
    sections: Vec<Section>,
}

impl Section {
    fn new(title: &'static str, notes: impl IntoIterator<Item = String>) -> Self {
        Self {
            title,
            notes: notes.into_iter().take(MOST_ROWS).collect(),
            ..Self::default()
        }
    }

    fn with_table<const N: usize>(
        mut self,
        header: [&'static str; N],
        numbers: &[usize],
        rows: impl IntoIterator<Item = (Tone, [String; N])>,
    ) -> Self {
        let mut rows = rows.into_iter().map(|(tone, cells)| (tone, cells.to_vec()));
        self.table = Table {
            header: header.to_vec(),
            rows: rows.by_ref().take(MOST_ROWS).collect(),
            numbers: numbers.to_vec(),
        };
        self.notes.extend(
            Some(rows.count())
                .filter(|&more| more > 0)
                .map(|more| format!("{more} more rows are left out.")),
        );
        self
    }

    fn is_empty(&self) -> bool {
        self.notes.is_empty()
            && self.charts.is_empty()
            && self.heatmaps.is_empty()
            && self.table.rows.is_empty()
    }
}

fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

fn headlines(run: &Run, score: Option<&Score>, rulings: Option<&[Ruling]>) -> Vec<Line> {
    let mut lines = Vec::new();
    if let Some(rulings) = rulings {
        let [passed, open, failed] =
            [Verdict::Pass, Verdict::Inconclusive, Verdict::Fail].map(|kind| {
                rulings
                    .iter()
                    .filter(|ruling| ruling.verdict == kind)
                    .count()
            });
        let (tone, word) = if failed > 0 {
            (Tone::Bad, "failed")
        } else if open > 0 {
            (Tone::Doubt, "inconclusive")
        } else {
            (Tone::Good, "passed")
        };
        lines.push((
            tone,
            format!("Acceptance {word}: {passed} pass, {failed} fail, {open} inconclusive"),
        ));
    }
    let label = if peak_reasons(run).is_empty() {
        "base"
    } else {
        "peak"
    };
    lines.extend(score.map(|score| match score.value {
        None => (Tone::Bad, format!("No valid score: {}", score.flaws[0])),
        Some(value) => {
            let doubts = [
                score
                    .is_estimate()
                    .then_some(", an estimate from fewer than 3 runs"),
                (!score.cautions.is_empty()).then_some(", with cautions"),
            ];
            let tone = if doubts == [None; 2] {
                Tone::Plain
            } else {
                Tone::Doubt
            };
            (
                tone,
                format!(
                    "Score {} ({label}){}",
                    digits(value, 3),
                    String::from_iter(doubts.into_iter().flatten())
                ),
            )
        }
    }));
    lines.push(match &run.verdict.suspects[..] {
        [] if run.verdict.compared == 0 => (
            Tone::Plain,
            "No suspects, though no part was compared with its peers".to_owned(),
        ),
        [] if run.verdict.kinds > 1 => (
            Tone::Doubt,
            format!(
                "No suspects, if there are {} kinds of node",
                run.verdict.kinds
            ),
        ),
        [] => (Tone::Good, "No suspects".to_owned()),
        all => {
            let names = Vec::from_iter(
                all.iter()
                    .take(4)
                    .map(|suspect| format!("{} {}", suspect.kind, suspect.name)),
            )
            .join(", ");
            (
                Tone::Bad,
                format!(
                    "{}: {names}{}",
                    counted(all.len(), "suspect"),
                    if all.len() > 4 { " and more" } else { "" }
                ),
            )
        }
    });
    lines.push(match run.failures.len() {
        0 if run.figures.is_empty() => (Tone::Doubt, "Nothing was measured".to_owned()),
        0 if run.gaps().next().is_some() => (
            Tone::Doubt,
            "Every check passed, but some nodes skipped a benchmark".to_owned(),
        ),
        0 if run
            .records
            .iter()
            .any(|found| !found.record.warnings.is_empty()) =>
        {
            (
                Tone::Plain,
                "Every check passed; see the warnings at the end".to_owned(),
            )
        }
        0 => (Tone::Good, "Every check passed".to_owned()),
        count => (
            Tone::Bad,
            format!(
                "{}: {:.90}",
                counted(count, "failure"),
                run.failures[0].text
            ),
        ),
    });
    lines
        .into_iter()
        .map(|(tone, text)| Line { text, tone })
        .collect()
}

pub fn build(
    run: &Run,
    reference: Option<(&Run, &Score)>,
    rulings: Option<&[Ruling]>,
) -> Result<Page> {
    let changes = reference
        .map(|(reference, _)| crate::compare::changes(run, reference))
        .unwrap_or_default();
    let mut sections = vec![
        tables::suspects(run),
        Section::new(
            "Failures",
            run.failures.iter().map(|failure| failure.text.clone()),
        ),
    ];
    sections.extend(
        rulings
            .map(tables::acceptance)
            .into_iter()
            .chain(reference.map(|(reference, score)| tables::score(run, reference, score))),
    );
    sections.extend([
        charts::against_size(run)?,
        charts::tails(run)?,
        charts::heatmaps(run)?,
        charts::fleet(run)?,
    ]);
    if let Some((reference, _)) = reference {
        sections.push(Section {
            charts: charts::changes(&changes)?,
            ..tables::changes(&changes)
        });
        sections.push(tables::differences(run, reference));
    }
    sections.extend([
        tables::disclosure(run),
        tables::figures(run),
        tables::remarks(run),
    ]);
    sections.retain(|section| !section.is_empty());

    let started = run
        .records
        .iter()
        .map(|found| &found.record.job.started)
        .filter(|time| !time.is_empty())
        .min();
    let started = started
        .map(|time| format!(", begun {time}"))
        .unwrap_or_default();
    let label = if peak_reasons(run).is_empty() {
        "base"
    } else {
        "peak"
    };
    let subtitle = format!(
        "{}, a {label} run{started}",
        counted(run.hosts.len(), "node")
    );
    Ok(Page {
        name: run.name.clone(),
        subtitle,
        headlines: headlines(run, reference.map(|(_, score)| score), rulings),
        sections,
    })
}

impl Page {
    /// The template's extension turns escaping on.
    pub fn html(&self) -> Result<String> {
        Ok(minijinja::Environment::new().render_named_str(
            "report.html",
            include_str!("report.html"),
            minijinja::value::Serde(self),
        )?)
    }

    pub fn text(&self) -> Result<String> {
        let mut lines = vec![
            format!("Shakedown report: {}", self.name),
            self.subtitle.clone(),
            String::new(),
        ];
        lines.extend(self.headlines.iter().map(|line| line.text.clone()));
        for Section {
            title,
            notes,
            table,
            ..
        } in self
            .sections
            .iter()
            .filter(|section| !section.notes.is_empty() || !section.table.rows.is_empty())
        {
            lines.extend(
                [String::new(), (*title).to_owned(), "-".repeat(title.len())]
                    .into_iter()
                    .chain(notes.iter().cloned()),
            );
            let header = Vec::from_iter(table.header.iter().map(|&name| name.to_owned()));
            let rows = Vec::from_iter(
                [&header]
                    .into_iter()
                    .filter(|_| !table.rows.is_empty())
                    .chain(table.rows.iter().map(|(_, cells)| cells)),
            );
            let widths = Vec::from_iter((0..header.len()).map(|column| {
                rows.iter()
                    .map(|row| row[column].chars().count().min(72))
                    .max()
                    .unwrap_or(0)
            }));
            let cell = |(column, text): (usize, &String)| {
                if table.numbers.contains(&column) {
                    format!("{text:>0$}", widths[column])
                } else {
                    format!("{text:0$}", widths[column])
                }
            };
            lines.extend(rows.iter().map(|row| {
                Vec::from_iter(row.iter().enumerate().map(cell))
                    .join("  ")
                    .trim_end()
                    .to_owned()
            }));
        }
        // A name must not be able to move a terminal's cursor.
        Ok(lines
            .iter()
            .map(|line| line.replace(char::is_control, " ") + "\n")
            .collect())
    }
}
