//! The first screen: the clauses that did not pass, the suspects, and what undermines the figures.

use super::{MAX_ROWS, Tone, tables};
use crate::Report;
use analysis::accept::{Ruling, Verdict};
use analysis::{peers, percent};
use itertools::Itertools;
use launch::draining;
use record::{Part, Suspect};
use serde::Serialize;
use std::collections::HashMap;

const WARNINGS_SHOWN: usize = 2;
const MAX_CLAUSES: usize = 30;
const MAX_LIST_CHARACTERS: usize = 50;

#[derive(Serialize)]
struct Clause {
    tone: Tone,
    /// Its margin, or else its verdict.
    mark: String,
    title: String,
    detail: String,
}

#[derive(Serialize)]
struct Entry {
    title: String,
    evidence: String,
    node: Option<String>,
    /// The id of the element that shows it.
    picture: Option<String>,
    /// Each command's purpose, and its text.
    commands: Vec<(&'static str, String)>,
}

#[derive(Default, Serialize)]
pub struct Front {
    warnings: Vec<String>,
    more_warnings: usize,
    clauses: Vec<Clause>,
    more_clauses: usize,
    suspects: Vec<Entry>,
    more_suspects: usize,
    /// The command that keeps a job off all the suspects.
    exclude: Option<String>,
}

fn clause(ruling: &Ruling) -> Clause {
    let mut detail = format!(
        "Demanded: {}. Found: {}.",
        ruling.limit,
        tables::found(ruling)
    );
    let places = ruling.failing.iter().map(|one| &one.part).unique().count();
    if places > 1 {
        let list = ruling.failing_places();
        if list.len() <= MAX_LIST_CHARACTERS {
            detail += &format!(" It fails on {list}.");
        } else {
            detail += &format!(" It fails in {places} places.");
        }
    }
    Clause {
        tone: tables::tone(ruling.verdict),
        mark: match (ruling.verdict, ruling.margin) {
            (Verdict::Fail, Some(margin)) => percent(margin),
            (Verdict::Fail, None) => "fails".to_owned(),
            _ => "cannot tell".to_owned(),
        },
        title: ruling.name.clone().unwrap_or(ruling.subject.clone()),
        detail,
    }
}

fn commands(report: &Report, suspect: &Suspect) -> Vec<(&'static str, String)> {
    let mut commands = Vec::new();
    let mut nodes = suspect.part.nodes();
    nodes.retain(|node| report.results.nodes.contains(*node) && draining::is_one_host(node));
    if let Some(node) = suspect.node_to_exclude()
        && report.verdict.nodes_to_exclude.contains(node)
        && let Some(words) = report.draining.drain(node, &suspect.title())
    {
        commands.push(("drain", draining::display(&words)));
    }
    let folder = report
        .folder
        .canonicalize()
        .unwrap_or(report.folder.to_owned());
    let folder = folder.display().to_string();
    if !nodes.is_empty() && !report.results.is_by_hand {
        let words = [
            "shakedown".to_owned(),
            "retest".to_owned(),
            folder,
            nodes.join(","),
        ];
        commands.push(("retest", draining::display(&words)));
    } else if commands.is_empty() {
        commands.push((
            "all evidence",
            format!("shakedown result diagnosis -d {}", launch::quote(&folder)),
        ));
    }
    commands
}

fn entry(report: &Report, findings: &[Suspect], rows: &HashMap<Part, String>) -> Entry {
    let suspect = &findings[0];
    let results = report.results;
    let mut picture = rows.get(&suspect.part).cloned();
    if results.soak.is_some() {
        picture = Some("over-time".to_owned());
    } else if picture.is_none() && results.pair_map.is_some() && suspect.benchmark.is_some() {
        picture = Some("node-by-node".to_owned());
    }
    let nodes = suspect.part.nodes();
    Entry {
        title: suspect.title(),
        evidence: peers::Verdict::evidence(findings),
        node: nodes
            .into_iter()
            .find(|node| results.nodes.contains(*node))
            .map(str::to_owned),
        picture,
        commands: commands(report, suspect),
    }
}

/// What flatters comes first, and then what concerns the most benchmarks.
fn warnings(report: &Report) -> Vec<String> {
    let results = report.results;
    let counts = results
        .warnings
        .iter()
        .map(|warning| &warning.text)
        .counts();
    let texts = results.warnings.iter().map(|warning| &warning.text);
    let by_reach = texts.sorted_by_key(|text| std::cmp::Reverse(counts[text]));
    let cautions = results.cautions.iter().map(|caution| &caution.text);
    cautions.chain(by_reach).unique().cloned().collect()
}

/// `rows` has the id of the row of a chart in which a suspect stands out.
pub fn build(report: &Report, rows: &HashMap<Part, String>) -> Front {
    let mut open = report
        .rulings
        .iter()
        .flatten()
        .filter(|one| one.verdict != Verdict::Pass)
        .collect_vec();
    let margin = |ruling: &Ruling| ruling.margin.unwrap_or(0.0);
    open.sort_by(|a, b| {
        b.verdict
            .cmp(&a.verdict)
            .then(margin(a).total_cmp(&margin(b)))
    });
    let warnings = warnings(report);
    let suspects = report.verdict.by_part();
    Front {
        more_warnings: warnings.len().saturating_sub(WARNINGS_SHOWN),
        warnings: warnings.into_iter().take(WARNINGS_SHOWN).collect(),
        more_clauses: open.len().saturating_sub(MAX_CLAUSES),
        clauses: open.into_iter().take(MAX_CLAUSES).map(clause).collect(),
        more_suspects: report.verdict.by_part().count().saturating_sub(MAX_ROWS),
        suspects: suspects
            .take(MAX_ROWS)
            .map(|findings| entry(report, findings, rows))
            .collect(),
        exclude: report.verdict.exclude_command(),
    }
}
