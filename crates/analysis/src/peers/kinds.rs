//! Kinds of node, so that an older model is not taken for a slow one. Kinds come from hardware.
//! Where several benchmarks part one kind in two, that is a finding, and each side is judged apart.

use super::Verdict;
use super::series::Series;
use crate::Results;
use base::hostlist;
use base::stats::{self, Pick};
use itertools::Itertools;
use std::collections::BTreeMap;

/// A side has at least so many nodes.
const LEAST_NODES: usize = 4;
/// It also has at least this share of the nodes.
const LEAST_SHARE: f64 = 0.05;
/// A slow side with less than this share of the nodes is not a group, but so many suspects.
const LEAST_SLOW_SHARE: f64 = 0.2;
/// Two clusters are this many of their standard deviations apart.
const SEPARATION: f64 = 6.0;
/// A normal distribution's quartiles are this many standard deviations apart.
const QUARTILE_WIDTH: f64 = 1.35;
/// Two figures part the nodes alike when they agree on this share of them.
const AGREEMENT: f64 = 0.9;
const MAX_SPLITS: usize = 64;

/// The fleet's nodes, by kind.
pub struct Kinds {
    /// The nodes of each kind.
    pub members: Vec<Vec<usize>>,
    /// Each node's kind.
    pub of_node: Vec<usize>,
}

/// How one figure parts a set of nodes in two.
#[derive(Clone)]
struct Split<'a> {
    /// The config's key.
    key: &'a str,
    /// Whether it goes by the figure's values, and not by which nodes have it.
    is_by_value: bool,
    /// For each node of the set, whether it is on the fast side.
    sides: Vec<bool>,
}

/// The place that parts sorted values best, by Otsu's method, with at least `least` on each side.
fn best_cut(sorted: &[f64], least: usize) -> Option<usize> {
    let total: f64 = sorted.iter().sum();
    let mut sum_below = 0.0;
    let mut best = None;
    let mut best_variance = f64::NEG_INFINITY;
    for cut in 1..sorted.len() {
        sum_below += sorted[cut - 1];
        let below = cut as f64;
        let above = (sorted.len() - cut) as f64;
        let variance = below * above * (sum_below / below - (total - sum_below) / above).powi(2);
        if cut >= least && sorted.len() - cut >= least && variance >= best_variance {
            best = Some(cut);
            best_variance = variance;
        }
    }
    best
}

/// The threshold between two clear clusters, if the values form such.
fn threshold(values: Vec<f64>, least: usize, floor: f64) -> Option<f64> {
    let sorted = stats::sorted(values);
    let (low, high) = sorted.split_at(best_cut(&sorted, least)?);
    let centre = |side: &[f64]| stats::percentile(side, 0.5, Pick::Upper);
    let deviation = |side: &[f64]| {
        (stats::percentile(side, 0.75, Pick::Upper) - stats::percentile(side, 0.25, Pick::Nearest))
            / QUARTILE_WIDTH
    };
    let least_gap = floor.max(SEPARATION * deviation(low).max(deviation(high)));
    if centre(high) - centre(low) <= least_gap {
        return None;
    }
    Some((centre(low) + centre(high)) / 2.0)
}

/// The median goodness of a node's parts.
fn node_value(series: &Series, node: usize) -> Option<f64> {
    let first = series
        .readings
        .partition_point(|reading| reading.node < Some(node));
    let own = series.readings[first..]
        .iter()
        .take_while(|reading| reading.own_node() == Some(node))
        .filter(|reading| reading.value > 0.0);
    stats::median(
        own.map(|reading| series.goodness(reading.value)),
        Pick::Upper,
    )
}

/// How a figure parts these nodes, by its values or by which of them have it.
fn split<'a>(series: &Series<'a>, nodes: &[usize], floor: f64) -> Option<Split<'a>> {
    let least = LEAST_NODES.max((LEAST_SHARE * nodes.len() as f64) as usize);
    if series.readings.len() < least {
        return None;
    }
    let values: Vec<Option<f64>> = nodes.iter().map(|&node| node_value(series, node)).collect();
    let present: Vec<f64> = values.iter().flatten().copied().collect();
    let is_by_value = present.len() < least || nodes.len() - present.len() < least;
    let sides = if !is_by_value {
        values.iter().map(Option::is_some).collect()
    } else {
        let threshold = threshold(present, least, floor)?;
        values
            .iter()
            .map(|value| *value > Some(threshold))
            .collect()
    };
    Some(Split {
        key: series.key,
        is_by_value,
        sides,
    })
}

/// The splits that part the nodes as `model` does, each turned so that its sides are the model's.
fn allies<'a>(model: &Split, splits: &[Split<'a>]) -> Vec<Split<'a>> {
    let mut allies = Vec::new();
    for other in splits {
        let same = model
            .sides
            .iter()
            .zip(&other.sides)
            .filter(|(a, b)| a == b)
            .count();
        let share = same as f64 / model.sides.len() as f64;
        if share >= AGREEMENT {
            allies.push(other.clone());
        } else if 1.0 - share >= AGREEMENT {
            allies.push(Split {
                sides: other.sides.iter().map(|side| !side).collect(),
                ..*other
            });
        }
    }
    allies
}

/// Nodes that several benchmarks part alike.
struct Groups<'a> {
    slow: Vec<usize>,
    fast: Vec<usize>,
    keys: Vec<&'a str>,
}

fn two_groups<'a>(all: &[Series<'a>], nodes: &[usize], floor: f64) -> Option<Groups<'a>> {
    let splits: Vec<Split> = all
        .iter()
        .filter_map(|series| split(series, nodes, floor))
        .take(MAX_SPLITS)
        .collect();
    let largest_alliance = splits
        .iter()
        .filter(|model| model.is_by_value)
        .map(|model| allies(model, &splits))
        .max_by_key(Vec::len)?;
    let keys = largest_alliance.iter().map(|split| split.key);
    let mut groups = Groups {
        slow: Vec::new(),
        fast: Vec::new(),
        keys: keys.unique().collect(),
    };
    for (place, &node) in nodes.iter().enumerate() {
        let votes = largest_alliance
            .iter()
            .filter(|split| split.sides[place])
            .count();
        if 2 * votes > largest_alliance.len() {
            groups.fast.push(node);
        } else {
            groups.slow.push(node);
        }
    }
    let least_slow = LEAST_NODES.max((LEAST_SLOW_SHARE * nodes.len() as f64).ceil() as usize);
    if groups.keys.len() < 2 || groups.fast.len() < LEAST_NODES || groups.slow.len() < least_slow {
        return None;
    }
    Some(groups)
}

impl Kinds {
    /// Parts the nodes by their hardware, where that is known, and then by their figures.
    pub fn find(results: &Results, all: &[Series], floor: f64, verdict: &mut Verdict) -> Self {
        let hosts =
            |nodes: &Vec<usize>| hostlist::brief(nodes.iter().map(|&node| &results.nodes[node]));
        let mut by_hardware: BTreeMap<Option<&String>, Vec<usize>> = BTreeMap::new();
        for (node, name) in results.nodes.iter().enumerate() {
            by_hardware
                .entry(results.kinds.get(name))
                .or_default()
                .push(node);
        }
        // A node that never answered has no known hardware, and is no kind.
        let known = by_hardware.iter().filter(|(kind, _)| kind.is_some());
        let kinds: Vec<String> = known.map(|(_, nodes)| hosts(nodes)).collect();
        if kinds.len() > 1 {
            verdict.notes.push(format!(
                "{} kinds of node, each compared with its own: {}",
                kinds.len(),
                kinds.join("; ")
            ));
        }

        let mut unsettled: Vec<Vec<usize>> = by_hardware.into_values().collect();
        let mut members = Vec::new();
        while let Some(nodes) = unsettled.pop() {
            match two_groups(all, &nodes, floor) {
                Some(groups) => {
                    verdict.divisions.push(format!(
                        "{} differ from {} in {}",
                        hosts(&groups.slow),
                        hosts(&groups.fast),
                        groups.keys.join(", ")
                    ));
                    unsettled.extend([groups.slow, groups.fast]);
                }
                None => members.push(nodes),
            }
        }
        members.sort();

        let mut of_node = vec![0; results.nodes.len()];
        for (kind, nodes) in members.iter().enumerate() {
            for &node in nodes {
                of_node[node] = kind;
            }
        }
        Self { members, of_node }
    }
}
