//! What ran, what it gave, and the nodes that did worst.

use super::{Section, Tone, counted};
use crate::Report;
use analysis::results::{Family, Sample};
use analysis::{Results, digits, percent};
use base::hostlist;
use indexmap::IndexMap;
use itertools::Itertools;
use record::Role;
use std::collections::{BTreeMap, BTreeSet};

const WORST_NODES: usize = 12;

pub fn worst_nodes(report: &Report, families: &[Family]) -> Section {
    let header = [
        "Node",
        "Its worst figure",
        "Value",
        "Median",
        "Unit",
        "Against the median",
    ];
    let mut section =
        Section::with_table("Nodes", &header, &["Value", "Median", "Against the median"]);
    section.has_lookup = true;
    let mut worst: IndexMap<&str, (f64, &Family, &Sample)> = IndexMap::new();
    for family in families
        .iter()
        .filter(|family| family.places.len() > 1 && family.median > 0.0)
    {
        for sample in family.places.iter().filter(|sample| sample.is_sound) {
            let ratio = if sample.value > 0.0 {
                family.ratio(sample.value)
            } else {
                0.0
            };
            if let Some(node) = sample.place.part.node()
                && worst.get(node).is_none_or(|(least, ..)| ratio < *least)
            {
                worst.insert(node, (ratio, family, sample));
            }
        }
    }
    worst.sort_by(|_, a, _, b| a.0.total_cmp(&b.0));
    section.notes.push(match worst.len() {
        0 => "No figure was measured on several nodes or parts.".to_owned(),
        count if count <= WORST_NODES => "The nodes, by their worst figure.".to_owned(),
        count => format!("The worst {WORST_NODES} of {count} nodes, by their worst figure."),
    });
    for (node, (ratio, family, sample)) in worst.into_iter().take(WORST_NODES) {
        let part = &sample.place.part;
        let mut title = family.title();
        if let Some(slot) = part.slot() {
            title += &format!(", of {} {slot}", part.kind());
        }
        let tone = if report.verdict.nodes_to_exclude.contains(node) {
            Tone::Bad
        } else {
            Tone::Plain
        };
        let [value, median] = [sample.value, family.median].map(|value| digits(value, 4));
        let unit = family.id.unit.clone();
        section.add_row(
            tone,
            [
                node.to_owned(),
                title,
                value,
                median,
                unit,
                percent(ratio - 1.0),
            ],
        );
    }
    for row in &mut section.table.rows {
        row.is_of_node = true;
    }
    section
}

pub fn benchmarks(report: &Report) -> Section {
    let results = report.results;
    let mut section = Section::with_table(
        "What ran",
        &["Benchmark", "What it measures", "Outcome"],
        &[],
    );
    let mut passed: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
    for attempt in results.attempts.values() {
        let nodes = attempt
            .nodes
            .iter()
            .filter(|node| !attempt.failures.contains_key(node));
        passed.entry(&attempt.benchmark).or_default().extend(nodes);
    }
    let troubles = || results.skips.iter().chain(&results.failures);
    let mut names: BTreeSet<&str> = results.measured_benchmarks().into_iter().collect();
    names.extend(passed.keys());
    names.extend(troubles().filter_map(|trouble| trouble.benchmark.as_deref()));
    for name in names {
        let mut tone = Tone::Plain;
        let mut outcomes = Vec::new();
        if let Some(nodes) = passed.get(name).filter(|nodes| !nodes.is_empty()) {
            outcomes.push(format!("ran on {}", counted(nodes.len(), "node")));
        }
        let own = troubles().filter(|trouble| trouble.benchmark.as_deref() == Some(name));
        let (failures, skips): (Vec<_>, Vec<_>) =
            own.partition(|trouble| trouble.status.is_failure());
        if let Some(skip) = skips.first() {
            let nodes = hostlist::brief(skips.iter().flat_map(|skip| &skip.nodes).unique());
            outcomes.push(format!("skipped on {nodes}: {}", skip.reason));
            tone = Tone::Doubt;
        }
        if !failures.is_empty() {
            let nodes = failures.iter().flat_map(|failure| &failure.nodes).unique();
            outcomes.push(format!("failed on {}", hostlist::brief(nodes)));
            tone = Tone::Bad;
        }
        let about = (report.about)(name).unwrap_or_default();
        section.add_row(
            tone,
            [name.to_owned(), about.to_owned(), outcomes.join("; ")],
        );
    }
    section
}

fn method(family: &Family, typical: &Sample) -> String {
    let mut parts = Vec::new();
    let extras = typical.extras.as_deref();
    match extras.map(|extras| &*extras.hosts) {
        _ if family.places.len() > 1 => parts.push(format!("{} places", family.places.len())),
        Some(hosts) if !hosts.is_empty() => parts.push(format!("on {hosts}")),
        _ => parts.push(format!("on {}", typical.place.label)),
    }
    let runs = family.figures.iter().map(|figure| figure.runs()).min();
    parts.push(counted(runs.unwrap_or(0), "run"));
    if let Some(extras) = extras.filter(|extras| extras.iterations > 0) {
        parts.push(counted(extras.iterations as usize, "iteration"));
        parts.push(
            if extras.is_steady {
                "steady"
            } else {
                "not steady to 1%"
            }
            .to_owned(),
        );
    }
    parts.join(", ")
}

pub fn figures(results: &Results) -> Section {
    let header = [
        "Figure",
        "Value",
        "Unit",
        "95% interval",
        "How it was taken",
    ];
    let mut section = Section::with_table("Figures", &header, &["Value", "95% interval"]);
    let shown = results
        .figures
        .iter()
        .filter(|figure| matches!(figure.role, Role::Headline | Role::Fact));
    for family in Family::group(shown) {
        let typical = family.typical();
        let interval = typical
            .interval()
            .map(|ends| ends.map(|end| digits(end, 4)).join(" to "));
        let mut how = method(&family, typical);
        let mut tone = Tone::Plain;
        if family
            .figures
            .iter()
            .flat_map(|figure| &figure.samples)
            .any(|sample| !sample.is_sound)
        {
            how += ", a check failed";
            tone = Tone::Bad;
        }
        let unit = family.id.unit.clone() + &typical.context();
        section.add_row(
            tone,
            [
                family.title(),
                digits(typical.value, 4),
                unit,
                interval.unwrap_or_default(),
                how,
            ],
        );
    }
    if !section.table.rows.is_empty() {
        let note = "Each is the median run of the median place. An interval covers one launch. \
                    results.csv has every measurement.";
        section.notes.push(note.to_owned());
    }
    section
}
