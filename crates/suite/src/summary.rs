//! The jobs' outcomes merged into a line for each node.

use crate::outcome::{Entry, Metric, Status};
use record::{Fields, json};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Each node's metrics, in the order of the plan.
pub struct Summary<'a> {
    /// Each node's name and its metrics.
    pub nodes: Vec<(&'a str, Vec<Metric>)>,
}

/// Of two return codes or two samples of the monitor, the one that the summary keeps.
pub fn worse(name: &str, a: f64, b: f64) -> f64 {
    if name.contains("gpu_power_limit") {
        a.min(b)
    } else {
        a.max(b)
    }
}

/// Whether a node's several values for this name come down to the worst.
fn takes_worst(name: &str) -> bool {
    name.starts_with("monitor/")
        || name
            .rsplit('/')
            .next()
            .is_some_and(|last| last.starts_with("return_code"))
}

fn merge(all: Vec<&Metric>) -> Vec<Metric> {
    let (mut places, mut merged) = (HashMap::<&str, Vec<usize>>::new(), Vec::<Metric>::new());
    for metric in all {
        match places.entry(&metric.name).or_default() {
            earlier if !earlier.is_empty() && takes_worst(&metric.name) => {
                merged[earlier[0]].value =
                    worse(&metric.name, merged[earlier[0]].value, metric.value);
            }
            earlier => {
                earlier.push(merged.len());
                merged.push(metric.clone());
            }
        }
    }
    // Several processes may measure one device. SuperBench then numbers them.
    for repeats in places.values().filter(|places| places.len() > 1) {
        repeats
            .iter()
            .zip(0..)
            .for_each(|(&place, number)| merged[place].name += &format!(":{number}"));
    }
    merged
}

impl<'a> Summary<'a> {
    /// Merges entries for these nodes.
    pub fn new(
        nodes: impl IntoIterator<Item = &'a str>,
        entries: impl IntoIterator<Item = &'a Entry>,
    ) -> Self {
        let mut by_node = HashMap::<&str, Vec<&Metric>>::new();
        for outcome in entries.into_iter().flat_map(|entry| &entry.outcomes) {
            by_node
                .entry(&outcome.node)
                .or_default()
                .extend(&outcome.metrics);
        }
        Self {
            nodes: nodes
                .into_iter()
                .map(|node| (node, merge(by_node.remove(node).unwrap_or_default())))
                .collect(),
        }
    }

    /// The text of `results-summary.jsonl`.
    pub fn lines(&self) -> String {
        let line = |(node, metrics): &(&str, Vec<Metric>)| {
            let number = |metric: &Metric| match metric.sense {
                None if metric.value.fract() == 0.0 => json!(metric.value as i64),
                _ => json!(metric.value),
            };
            let pairs = metrics
                .iter()
                .map(|metric| (metric.name.clone(), number(metric)));
            json!(Fields::from_iter(
                [("node".to_owned(), json!(node))].into_iter().chain(pairs)
            ))
            .to_string()
                + "\n"
        };
        self.nodes.iter().map(line).collect()
    }

    /// Each figure, in the order of its first mention, with its values on all nodes.
    pub fn figures(&self) -> Vec<(&Metric, Vec<f64>)> {
        let (mut places, mut figures) = (HashMap::new(), Vec::new());
        for metric in self
            .nodes
            .iter()
            .flat_map(|(_, metrics)| metrics)
            .filter(|metric| metric.sense.is_some())
        {
            let place = *places.entry(&metric.name).or_insert(figures.len());
            figures.extend((place == figures.len()).then(|| (metric, Vec::new())));
            figures[place].1.push(metric.value);
        }
        figures
    }
}

/// The nodes on which each benchmark did not pass, by status, benchmark and reason.
pub fn troubles<'a>(
    entries: impl IntoIterator<Item = &'a Entry>,
) -> BTreeMap<(Status, &'a str, &'a str), Vec<&'a str>> {
    let (mut troubles, mut seen) = (
        BTreeMap::<_, Vec<_>>::new(),
        std::collections::HashSet::new(),
    );
    for entry in entries {
        for outcome in entry
            .outcomes
            .iter()
            .filter(|outcome| outcome.status != Status::Passed)
        {
            let key = (
                outcome.status,
                entry.benchmark.as_str(),
                outcome.reason.as_str(),
            );
            troubles.entry(key).or_default().extend(
                seen.insert((key, &outcome.node))
                    .then_some(outcome.node.as_str()),
            );
        }
    }
    troubles
}

/// For each node, the benchmarks that it sat out through no fault of its own.
pub fn left_out<'a>(
    entries: impl IntoIterator<Item = &'a Entry>,
) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut left_out = BTreeMap::<_, BTreeSet<_>>::new();
    for entry in entries {
        for outcome in entry.outcomes.iter().filter(|outcome| outcome.is_excused) {
            left_out
                .entry(outcome.node.as_str())
                .or_default()
                .extend(entry.benchmark.split('/').next());
        }
    }
    left_out
}
