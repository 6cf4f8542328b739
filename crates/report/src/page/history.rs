//! A history, as text and as a page.

use super::{Chart, Line, Page, Section, Tone, counted};
use crate::plots::{self, COLORS};
use analysis::history::{Change, Course, Episode, FEWEST_RUNS, History, Shape};
use analysis::{digits, percent};
use anyhow::Result;
use base::hostlist;
use itertools::Itertools;
use record::Part;
use std::collections::BTreeSet;
use std::ops::Range;

const MAX_CHARTS: usize = 48;
const MAX_CHANGES: usize = 45;
const NAMES_SHOWN: usize = 4;

/// The two forms.
pub struct HistoryPage {
    /// The page.
    pub html: String,
    /// The same without the pictures.
    pub text: String,
}

/// The first few of some texts, and how many more there are.
fn some(texts: &[String], separator: &str) -> String {
    let mut list = texts.iter().take(NAMES_SHOWN).join(separator);
    if texts.len() > NAMES_SHOWN {
        list += &format!("{separator}and {} more", texts.len() - NAMES_SHOWN);
    }
    list
}

fn run_name(history: &History, run: usize) -> String {
    format!("run {} ({})", run + 1, history.runs[run].name)
}

fn describe(history: &History, change: &Change) -> Vec<String> {
    let parts = change.parts.iter().map(ToString::to_string).collect_vec();
    let who = if parts.is_empty() {
        "the fleet".to_owned()
    } else {
        some(&parts, ", ")
    };
    let size = format!(
        "{:.0}% {}",
        100.0 * (change.ratio - 1.0).abs(),
        if change.ratio < 1.0 {
            "worse"
        } else {
            "better"
        }
    );
    let start = run_name(history, change.runs.start);
    let is_over = change.runs.end < history.runs.len();
    let mut how = match change.shape {
        Shape::Drift => format!("has drifted to {size} since {start}"),
        Shape::Step if is_over => format!("was {size} from {start}"),
        Shape::Step => format!("is {size} since {start}"),
    };
    if is_over && change.shape == Shape::Step {
        how += &format!(", and is back in {}", run_name(history, change.runs.end));
    }
    let mut lines = vec![format!(
        "{who}: {} {how}",
        history.courses[change.course].title
    )];

    lines.extend(circumstances(history, &change.parts, &change.runs));
    lines
}

fn describe_episode(history: &History, episode: &Episode) -> Vec<String> {
    let Episode { suspect, runs } = episode;
    let start = run_name(history, runs.start);
    let how = if runs.end < history.runs.len() {
        format!(
            "was a suspect from {start}, and is back in {}",
            run_name(history, runs.end)
        )
    } else {
        format!("is a suspect since {start}")
    };
    let mut lines = vec![format!(
        "{} {how}: {}",
        suspect.title(),
        suspect.full_evidence()
    )];
    lines.extend(circumstances(
        history,
        std::slice::from_ref(&suspect.part),
        runs,
    ));
    lines
}

/// What else changed on these parts' nodes, when a change began and when it was over.
fn circumstances(history: &History, parts: &[Part], runs: &Range<usize>) -> Vec<String> {
    let nodes: BTreeSet<&str> = parts.iter().flat_map(Part::nodes).collect();
    let nodes = if nodes.is_empty() { None } else { Some(&nodes) };
    let mut lines = Vec::new();
    for run in [runs.start, runs.end] {
        let differences = history.differences(run, nodes);
        if !differences.is_empty() {
            lines.push(format!(
                "  in run {}: {}",
                run + 1,
                some(&differences, "; ")
            ));
        } else if run == runs.start && run > 0 {
            lines.push(format!(
                "  in run {}: nothing that is recorded changed",
                run + 1
            ));
        }
    }
    lines
}

/// A figure's medians, and the values of some parts.
fn chart(history: &History, course: &Course, parts: &[&Part]) -> Result<Chart> {
    let points = |values: &[Option<f64>]| {
        let runs = (0..).zip(values);
        runs.filter_map(|(run, value)| Some((run, (*value)?)))
            .collect_vec()
    };
    let mut names = vec!["the fleet's median".to_owned()];
    let mut lines = vec![points(&course.medians)];
    let mut caption = format!("{} in {}", course.title, course.unit);
    for part in parts.iter().take(COLORS.len() - 1) {
        names.push(part.to_string());
        lines.push(points(&course.parts[part]));
    }
    if parts.len() >= COLORS.len() {
        caption += &format!(", for {} of {} parts", COLORS.len() - 1, parts.len());
    }
    let runs = history.runs.iter().map(|run| &*run.name).collect_vec();
    Ok(Chart {
        caption,
        picture: plots::against_runs(&lines, &runs)?,
        legend: names.into_iter().zip(COLORS.map(plots::css)).collect(),
    })
}

fn add_charts(
    section: &mut Section,
    history: &History,
    wanted: &[(&Course, Vec<&Part>)],
) -> Result<()> {
    for (course, parts) in wanted.iter().take(MAX_CHARTS) {
        section.charts.push(chart(history, course, parts)?);
    }
    if wanted.len() > MAX_CHARTS {
        section.notes.push(format!(
            "{MAX_CHARTS} of {} figures are plotted.",
            wanted.len()
        ));
    }
    Ok(())
}

fn changes(history: &History) -> Result<Section> {
    let mut section = Section::new("Changes");
    for change in history.changes.iter().take(MAX_CHANGES) {
        section.notes.extend(describe(history, change));
    }
    for episode in history.episodes.iter().take(MAX_CHANGES) {
        section.notes.extend(describe_episode(history, episode));
    }
    let left_out: usize = [history.changes.len(), history.episodes.len()]
        .map(|count| count.saturating_sub(MAX_CHANGES))
        .iter()
        .sum();
    if left_out > 0 {
        section
            .notes
            .push(format!("{left_out} later changes are left out."));
    }
    let mut wanted = Vec::new();
    for change in &history.changes {
        wanted.push((
            &history.courses[change.course],
            change.parts.iter().collect(),
        ));
    }
    add_charts(&mut section, history, &wanted)?;
    Ok(section)
}

fn runs(history: &History) -> Section {
    let header = [
        "Run",
        "Folder",
        "Began",
        "Nodes",
        "Failures",
        "Suspects",
        "What changed",
    ];
    let mut section = Section::with_table("Runs", &header, &["Run", "Nodes", "Failures"]);
    for (number, run) in history.runs.iter().enumerate() {
        let tone = if run.suspects.is_empty() && run.failures == 0 {
            Tone::Plain
        } else {
            Tone::Bad
        };
        section.add_row(
            tone,
            [
                (number + 1).to_string(),
                run.name.clone(),
                run.started.clone(),
                run.nodes.to_string(),
                run.failures.to_string(),
                some(&run.suspects, ", "),
                some(&history.differences(number, None), "; "),
            ],
        );
    }
    section
}

fn figures(history: &History) -> Result<Section> {
    let header = ["Figure", "Runs", "First", "Last", "Unit", "Better by"];
    let mut section = Section::with_table(
        "The fleet's figures",
        &header,
        &["Runs", "First", "Last", "Better by"],
    );
    let mut wanted = Vec::new();
    for course in &history.courses {
        let values = course.medians.iter().flatten().copied().collect_vec();
        let (Some(&first), Some(&last)) = (values.first(), values.last()) else {
            continue;
        };
        let ratio = course.better.ratio(last, first);
        let change = if ratio.is_finite() {
            percent(ratio - 1.0)
        } else {
            String::new()
        };
        let [first, last] = [first, last].map(|value| digits(value, 4));
        section.add_row(
            Tone::Plain,
            [
                course.title.clone(),
                values.len().to_string(),
                first,
                last,
                course.unit.clone(),
                change,
            ],
        );
        wanted.push((course, Vec::new()));
    }
    add_charts(&mut section, history, &wanted)?;
    Ok(section)
}

/// Every figure of these nodes, run by run.
fn of_nodes(history: &History, nodes: &[String]) -> Result<Section> {
    let mut section = Section::with_table(
        "Chosen nodes",
        &["Part", "Figure", "Unit", "Run by run"],
        &[],
    );
    let is_chosen = |part: &&Part| {
        part.node()
            .is_some_and(|own| nodes.iter().any(|node| node == own))
    };
    let mut wanted = Vec::new();
    let mut seen = BTreeSet::new();
    for course in &history.courses {
        let parts = course.parts.keys().filter(is_chosen).collect_vec();
        for &part in &parts {
            seen.extend(part.node());
            let mut values = course.parts[part]
                .iter()
                .map(|value| value.map_or("-".to_owned(), |value| digits(value, 4)));
            section.add_row(
                Tone::Plain,
                [
                    part.to_string(),
                    course.title.clone(),
                    course.unit.clone(),
                    values.join(" "),
                ],
            );
        }
        if !parts.is_empty() {
            wanted.push((course, parts));
        }
    }
    let unseen = hostlist::brief(nodes.iter().filter(|node| !seen.contains(node.as_str())));
    if !unseen.is_empty() {
        section
            .notes
            .push(format!("No run has a figure of {unseen}."));
    }
    add_charts(&mut section, history, &wanted)?;
    Ok(section)
}

fn headline(history: &History) -> Line {
    let of_fleet = history.runs.iter().filter(|run| run.is_of_fleet).count();
    let changes = history.changes.iter().map(|change| change.runs.start);
    let starts = changes.chain(history.episodes.iter().map(|episode| episode.runs.start));
    let (tone, text) = match starts.clone().min() {
        Some(first) => {
            let count = counted(starts.count(), "change");
            (
                Tone::Bad,
                format!("{count}; the first began in {}", run_name(history, first)),
            )
        }
        None if history.courses.is_empty() => {
            (Tone::Doubt, "Cannot tell: nothing was measured".to_owned())
        }
        None if of_fleet < FEWEST_RUNS => (
            Tone::Doubt,
            format!("Cannot tell: it takes {FEWEST_RUNS} runs of the fleet to show its noise"),
        ),
        None => (Tone::Good, "No change stands out from the noise".to_owned()),
    };
    Line { text, tone }
}

/// Describes a history of at least one run, with every figure of some nodes.
pub fn history(history: &History, nodes: &[String]) -> Result<HistoryPage> {
    let mut sections = vec![
        changes(history)?,
        of_nodes(history, nodes)?,
        runs(history),
        figures(history)?,
    ];
    sections.retain(|section| !section.is_empty());
    for section in &mut sections {
        section.shorten();
    }
    let last = &history.runs[history.runs.len() - 1];
    let mut subtitle = "in the order of their names".to_owned();
    if !history.runs[0].started.is_empty() {
        subtitle = format!("from {} to {}", history.runs[0].started, last.started);
    }
    let page = Page {
        kind: "history",
        name: counted(history.runs.len(), "run"),
        subtitle,
        headlines: vec![headline(history)],
        sections,
        ..Page::default()
    };
    Ok(HistoryPage {
        html: page.html()?,
        text: page.text(),
    })
}
