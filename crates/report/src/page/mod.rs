//! A report as sections, and its two forms.

mod applications;
mod charts;
mod coverage;
mod front;
mod headlines;
pub mod history;
mod over_time;
mod tables;
mod text;

use crate::Report;
use crate::heatmap::Heatmap;
use crate::plots::{Picture, Rows};
use analysis::compare::changes;
use analysis::results::Family;
use anyhow::Result;
use serde::Serialize;
pub use text::aligned;

/// Longer tables and lists are cut. `results.csv` has every figure.
const MAX_ROWS: usize = 300;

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

#[derive(Serialize)]
struct Row {
    tone: Tone,
    cells: Vec<String>,
    /// Whether its first cell names a node that can be looked up.
    is_of_node: bool,
}

#[derive(Default, Serialize)]
struct Table {
    header: Vec<&'static str>,
    rows: Vec<Row>,
    /// The columns that hold numbers.
    numbers: Vec<usize>,
}

#[derive(Serialize)]
struct Chart {
    caption: String,
    picture: Picture,
    /// Each line's name and colour.
    legend: Vec<(String, String)>,
}

#[derive(Default, Serialize)]
struct Section {
    title: &'static str,
    notes: Vec<String>,
    charts: Vec<Chart>,
    rows: Option<Rows>,
    heatmaps: Vec<Heatmap>,
    table: Table,
    /// Whether the page shows it in its own way, at the top.
    is_for_text_only: bool,
    /// Whether it has the box in which a node is looked up.
    has_lookup: bool,
}

#[derive(Default, Serialize)]
pub struct Page {
    /// Whether it is a report or a history.
    kind: &'static str,
    name: String,
    subtitle: String,
    pub headlines: Vec<Line>,
    front: front::Front,
    sections: Vec<Section>,
    /// JSON for the script.
    lookup: String,
}

impl Section {
    fn new(title: &'static str) -> Self {
        Self {
            title,
            ..Self::default()
        }
    }

    /// A section with an empty table. `numbers` are the names of the columns that hold numbers.
    fn with_table(title: &'static str, header: &[&'static str], numbers: &[&str]) -> Self {
        let numbers = (0..header.len())
            .filter(|&column| numbers.contains(&header[column]))
            .collect();
        Self {
            table: Table {
                header: header.to_vec(),
                rows: Vec::new(),
                numbers,
            },
            ..Self::new(title)
        }
    }

    fn add_row<const N: usize>(&mut self, tone: Tone, cells: [String; N]) {
        self.table.rows.push(Row {
            tone,
            cells: cells.into(),
            is_of_node: false,
        });
    }

    /// Cuts its notes and its table to a length that can be read, and says so.
    fn shorten(&mut self) {
        let more_notes = self.notes.len().saturating_sub(MAX_ROWS);
        let more_rows = self.table.rows.len().saturating_sub(MAX_ROWS);
        self.notes.truncate(MAX_ROWS);
        self.table.rows.truncate(MAX_ROWS);
        if more_notes > 0 {
            self.notes
                .push(format!("{more_notes} more lines are left out."));
        }
        if more_rows > 0 {
            self.notes
                .push(format!("{more_rows} more rows are left out."));
        }
    }

    fn has_words(&self) -> bool {
        !self.notes.is_empty() || !self.table.rows.is_empty()
    }

    fn is_empty(&self) -> bool {
        !self.has_words()
            && self.charts.is_empty()
            && self.heatmaps.is_empty()
            && self.rows.is_none()
    }
}

fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

fn sections(report: &Report, families: &[Family], pictures: Vec<Section>) -> Vec<Section> {
    let results = report.results;
    let mut sections = vec![tables::suspects(&report.verdict), tables::failures(results)];
    sections.extend(report.rulings.as_deref().map(tables::acceptance));
    sections.extend(report.applications.as_ref().map(applications::section));
    if let Some(reference) = &report.reference {
        let changes = changes(results, &reference.results);
        sections.push(tables::score(results, reference));
        sections.push(tables::repairs(report, reference));
        sections.push(Section {
            rows: charts::changes(&changes),
            ..tables::changes(&changes)
        });
        sections.push(tables::differences(report, reference));
    }
    sections.push(coverage::worst_nodes(report, families));
    sections.extend(pictures);
    sections.push(coverage::benchmarks(report));
    sections.push(coverage::figures(results));
    sections.push(tables::disclosure(report));
    sections.push(tables::remarks(report));

    sections.retain(|section| !section.is_empty());
    for section in &mut sections {
        section.shorten();
    }
    sections
}

/// The line about a site's applications.
pub fn applications_line(table: &analysis::applications::Table) -> String {
    applications::headline(table).text
}

pub fn build(report: &Report) -> Result<Page> {
    let results = report.results;
    let mut subtitle = format!(
        "{}, a {} run",
        counted(results.nodes.len(), "node"),
        headlines::base_or_peak(results)
    );
    if let Some(time) = &results.started {
        subtitle += &format!(", begun {time}");
    }
    let families = results.families();
    let spread = charts::fleet(&families, &report.verdict);
    let pictures = vec![
        over_time::section(results, &report.verdict)?,
        spread.section,
        charts::heatmaps(results)?,
        charts::against_size(results)?,
        charts::tails(results),
    ];
    Ok(Page {
        kind: "report",
        name: results.name.clone(),
        subtitle,
        headlines: headlines::all(report),
        front: front::build(report, &spread.rows_of_suspects),
        sections: sections(report, &families, pictures),
        lookup: crate::lookup::json(report, &families),
    })
}

impl Page {
    pub fn html(&self) -> Result<String> {
        let template = include_str!("report.html")
            .replace("/* style */", include_str!("report.css"))
            .replace("/* script */", include_str!("report.js"));
        // The name's extension turns escaping on.
        Ok(minijinja::Environment::new().render_named_str(
            "report.html",
            &template,
            minijinja::value::Serde(self),
        )?)
    }
}
