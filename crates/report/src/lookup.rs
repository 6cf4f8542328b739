//! What the page's script needs to show any node beside the fleet.

use crate::Report;
use analysis::facts::FACTS;
use analysis::results::Family;
use analysis::{Results, digits, peers};
use base::stats::{self, Pick};
use indexmap::IndexSet;
use itertools::Itertools;
use record::health::{Key, Kind};
use record::{Better, Part, json, plain};
use serde::Serialize;
use std::collections::BTreeMap;

/// Figures have a value for every node until they have taken so many bytes.
const BYTES_FOR_ALL: usize = 2_200_000;
/// Then they have only the values that are this far below the median, up to so many bytes in all.
const LOW_RATIO: f64 = 0.95;
const BYTES_FOR_LOW: usize = 2_600_000;
const BYTES_FOR_READINGS: usize = 600_000;
const BYTES_FOR_FINDINGS: usize = 300_000;

/// One line of every node's table. A node's cell is in `cells`, or else is the usual one.
#[derive(Serialize)]
struct Line {
    title: String,
    /// The fleet's median, or the value that most nodes have.
    fleet: String,
    /// For a figure: whether more is better.
    higher: Option<bool>,
    /// The cells of all nodes, between bars. One is a value, and may end with `@` and a part's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    all: String,
    /// The cells of some nodes, by their numbers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    some: BTreeMap<usize, String>,
    /// Whether a node that has no cell has the fleet's value.
    is_shared: bool,
}

#[derive(Serialize)]
struct Lookup<'a> {
    nodes: Vec<&'a String>,
    figures: Vec<Line>,
    readings: Vec<Line>,
    /// By a node's number.
    findings: BTreeMap<usize, Vec<String>>,
    described: String,
    note: String,
}

impl Line {
    fn new(title: String, fleet: String) -> Self {
        Self {
            title,
            fleet,
            higher: None,
            all: String::new(),
            some: BTreeMap::new(),
            is_shared: false,
        }
    }

    fn set_all(&mut self, cells: &BTreeMap<usize, String>, nodes: usize) {
        let cell = |node| {
            cells
                .get(&node)
                .map_or(String::new(), |cell| cell.replace('|', "¦"))
        };
        self.all = (0..nodes).map(cell).join("|");
    }

    fn bytes(&self) -> usize {
        to_json(self).len()
    }
}

/// JSON that cannot end the element that holds it.
pub fn to_json(value: &impl Serialize) -> String {
    json!(value).to_string().replace('<', "\\u003c")
}

/// Each node's worst place, of those that `is_wanted` keeps.
fn cells(
    family: &Family,
    nodes: &IndexSet<String>,
    is_wanted: impl Fn(f64) -> bool,
) -> BTreeMap<usize, String> {
    let mut cells = BTreeMap::new();
    for sample in family
        .places
        .iter()
        .filter(|sample| sample.is_sound && is_wanted(sample.value))
    {
        let part = &sample.place.part;
        let ends = part.nodes();
        for (side, node) in ends.iter().enumerate() {
            let Some(number) = nodes.get_index_of(*node) else {
                continue;
            };
            cells.entry(number).or_insert_with(|| {
                let value = digits(sample.value, 4);
                match (part, part.slot()) {
                    (Part::Pair { .. }, _) => format!("{value}@with {}", ends[1 - side]),
                    (_, Some(slot)) => format!("{value}@{} {slot}", part.kind()),
                    (_, None) => value,
                }
            });
        }
    }
    cells
}

/// The lines of figures, and the number of those that lack some nodes' values.
fn figures(results: &Results, families: &[Family]) -> (Vec<Line>, usize) {
    let mut lines = Vec::new();
    let mut bytes = 0;
    let mut incomplete = 0;
    for family in families {
        let own = cells(family, &results.nodes, |_| true);
        if own.is_empty() {
            continue;
        }
        let title = format!("{}, in {}", family.title(), family.id.unit);
        let mut line = Line::new(title, digits(family.median, 4));
        line.higher = Some(family.better() == Better::Higher);
        line.set_all(&own, results.nodes.len());
        if bytes + line.bytes() > BYTES_FOR_ALL {
            incomplete += 1;
            line.all.clear();
            line.some = cells(family, &results.nodes, |value| {
                family.ratio(value) < LOW_RATIO
            });
            if line.some.is_empty() || bytes + line.bytes() > BYTES_FOR_LOW {
                continue;
            }
        }
        bytes += line.bytes();
        lines.push(line);
    }
    (lines, incomplete)
}

fn facts(results: &Results) -> Vec<Line> {
    let mut lines = Vec::new();
    for fact in FACTS {
        let mut values = Vec::new();
        for (node, info) in &results.infos {
            values.extend(
                results
                    .nodes
                    .get_index_of(node)
                    .map(|number| (number, (fact.read)(info))),
            );
        }
        if values.iter().all(|(_, value)| value.is_empty()) {
            continue;
        }
        let usual = fact.usual(values.iter().map(|(_, value)| &**value));
        let mut line = Line::new(fact.name.to_owned(), fact.shown(usual));
        line.is_shared = true;
        for (number, value) in values.iter().filter(|(_, value)| !fact.agree(value, usual)) {
            line.some.insert(*number, fact.shown(value));
        }
        lines.push(line);
    }
    lines
}

/// The numbers and counters of the nodes' health, each as the span of a node's parts.
fn numbers(results: &Results) -> Vec<Line> {
    let mut all: BTreeMap<(Kind, Key), BTreeMap<usize, Vec<f64>>> = BTreeMap::new();
    for (number, node) in results.nodes.iter().enumerate() {
        let info = results.infos_after.get(node).or(results.infos.get(node));
        let health = info.and_then(|info| info.health.as_ref());
        for part in health.iter().flat_map(|health| &health.components) {
            let sums = part
                .counters
                .iter()
                .map(|(key, counts)| (*key, counts.values().map(|&count| count as f64).sum()));
            for (key, value) in part.numbers.clone().into_iter().chain(sums) {
                all.entry((part.kind, key))
                    .or_default()
                    .entry(number)
                    .or_default()
                    .push(value);
            }
        }
    }
    let short = |value: f64| analysis::rounded(value, 1).to_string();
    let mut lines = Vec::new();
    for ((kind, key), by_node) in all {
        let median = stats::median(by_node.values().flatten().copied(), Pick::Upper);
        let title = format!("{}: {}", kind.noun(), plain(&json!(key)).replace('_', " "));
        let mut line = Line::new(title, short(median.unwrap_or(0.0)));
        let span = |values: Vec<f64>| {
            let sorted = stats::sorted(values);
            [sorted[0], sorted[sorted.len() - 1]]
                .map(short)
                .iter()
                .dedup()
                .join(" to ")
        };
        let cells = by_node
            .into_iter()
            .map(|(node, values)| (node, span(values)));
        line.set_all(&cells.collect(), results.nodes.len());
        lines.push(line);
    }
    lines
}

fn findings(results: &Results, verdict: &peers::Verdict) -> BTreeMap<usize, Vec<String>> {
    let mut all: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    let mut bytes = 0;
    let mut add = |node: &str, brief: String, more: &str| {
        let Some(number) = results.nodes.get_index_of(node) else {
            return;
        };
        bytes += brief.len() + more.len();
        let own = all.entry(number).or_default();
        if bytes < BYTES_FOR_FINDINGS {
            own.push(format!("{brief}: {more}"));
        } else if own.is_empty() {
            own.push(format!("{brief:.60}"));
        }
    };
    for findings in verdict.by_part() {
        for node in findings[0].part.nodes() {
            add(
                node,
                format!("Suspect {}", findings[0].title()),
                &peers::Verdict::evidence(findings),
            );
        }
    }
    for failure in &results.failures {
        for node in &failure.nodes {
            add(
                node,
                format!(
                    "Failed {}",
                    failure.benchmark.as_deref().unwrap_or_default()
                ),
                &failure.reason,
            );
        }
    }
    all
}

pub fn json(report: &Report, families: &[Family]) -> String {
    let results = report.results;
    let (figures, incomplete) = figures(results, families);
    let mut readings = facts(results);
    readings.extend(numbers(results));
    let count = readings.len();
    let mut bytes = 0;
    readings.retain(|line| {
        let fits = bytes + line.bytes() <= BYTES_FOR_READINGS;
        if fits {
            bytes += line.bytes();
        }
        fits
    });
    let mut note = String::new();
    if incomplete > 0 {
        note += &format!(
            "To keep the page small, {incomplete} figures are left out or given only where a node is 5% low; results.csv has them. "
        );
    }
    if readings.len() < count {
        note += &format!(
            "{} readings are left out; each node's sys_info.json has them.",
            count - readings.len()
        );
    }
    let is_described = |node| {
        if results.infos.contains_key(node) {
            '1'
        } else {
            '0'
        }
    };
    to_json(&Lookup {
        nodes: results.nodes.iter().collect(),
        figures,
        readings,
        findings: findings(results, &report.verdict),
        described: results.nodes.iter().map(is_described).collect(),
        note,
    })
}
