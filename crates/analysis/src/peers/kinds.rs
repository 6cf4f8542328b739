//! Kinds of node, so that an older model is not taken for a slow one.

use super::series::{Series, median};
use crate::Data;
use std::collections::{BTreeMap, HashSet};

/// A kind that only the figures show has at least so many nodes, and this share of them.
const LEAST_NODES: usize = 4;
const LEAST_SHARE: f64 = 0.05;
/// Two clusters are this many of their standard deviations apart.
const SEPARATION: f64 = 6.0;
const AGREEMENT: f64 = 0.9;
const MOST_SPLITS: usize = 64;

/// For each node of a set, the side that one figure puts it on.
type Split = Vec<bool>;

/// The threshold between two clear clusters, by Otsu's method.
fn threshold(mut values: Vec<f64>, least: usize, floor: f64) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let (count, total, mut sum) = (values.len(), values.iter().sum::<f64>(), 0.0);
    let between = |(index, value): (usize, &f64)| {
        sum += value;
        let (low, high) = ((index + 1) as f64, (count - index - 1) as f64);
        (
            index + 1,
            low * high * (sum / low - (total - sum) / high).powi(2),
        )
    };
    let cuts = values
        .iter()
        .enumerate()
        .map(between)
        .filter(|&(cut, _)| cut >= least && count - cut >= least);
    let (low, high) = values.split_at(cuts.max_by(|a, b| a.1.total_cmp(&b.1))?.0);
    let [low, high] = [low, high].map(|side| {
        (
            side[side.len() / 2],
            (side[side.len() * 3 / 4] - side[side.len() / 4]) / 1.35,
        )
    });
    (high.0 - low.0 > floor.max(SEPARATION * low.1.max(high.1))).then_some((low.0 + high.0) / 2.0)
}

/// How a figure parts these nodes, by its values or by which of them have it.
fn split(series: &Series, nodes: &[usize], floor: f64) -> Option<Split> {
    let own = |&node: &usize| {
        let values = series.values[series.values.partition_point(|entry| entry.0.node < node)..]
            .iter()
            .take_while(|entry| entry.0.node == node);
        let mut values = Vec::from_iter(values.map(|entry| series.goodness(entry.1)));
        (!values.is_empty()).then(|| median(&mut values))
    };
    let (values, least) = (
        Vec::from_iter(nodes.iter().map(own)),
        LEAST_NODES.max((LEAST_SHARE * nodes.len() as f64) as usize),
    );
    let present = Vec::from_iter(values.iter().flatten().copied());
    if present.len().min(nodes.len() - present.len()) >= least {
        return Some(values.iter().map(Option::is_some).collect());
    }
    let threshold = threshold(present, least, floor)?;
    Some(
        values
            .iter()
            .map(|value| value.is_some_and(|value| value > threshold))
            .collect(),
    )
}

/// Two kinds, where several benchmarks part the nodes alike. One benchmark alone shows a fault.
fn two_kinds(all: &[Series], nodes: &[usize], floor: f64) -> Option<[Vec<usize>; 2]> {
    let of_nodes = Vec::from_iter(all.iter().filter(|series| {
        series
            .values
            .first()
            .is_some_and(|entry| entry.0.partner.is_none())
    }));
    let splits = Vec::from_iter(
        of_nodes
            .iter()
            .filter_map(|series| Some((series.benchmark(), split(series, nodes, floor)?)))
            .take(MOST_SPLITS),
    );
    let allies = |model: &Split| {
        let ally = |(benchmark, other): &(&'_ str, Split)| {
            let same =
                model.iter().zip(other).filter(|(a, b)| a == b).count() as f64 / nodes.len() as f64;
            (same.max(1.0 - same) >= AGREEMENT).then(|| {
                (
                    benchmark.to_string(),
                    Split::from_iter(other.iter().map(|&side| side == (same > 0.5))),
                )
            })
        };
        Vec::from_iter(splits.iter().filter_map(ally))
    };
    let best = splits
        .iter()
        .map(|(_, model)| allies(model))
        .max_by_key(Vec::len)?;
    let benchmarks = HashSet::<_>::from_iter(best.iter().map(|ally| &ally.0)).len();
    let side = |place: usize| 2 * best.iter().filter(|ally| ally.1[place]).count() > best.len();
    let kinds = [false, true].map(|wanted| {
        Vec::from_iter(
            (0..nodes.len())
                .filter(|&place| side(place) == wanted)
                .map(|place| nodes[place]),
        )
    });
    (benchmarks > 1 && kinds.iter().all(|kind| kind.len() >= LEAST_NODES)).then_some(kinds)
}

/// The nodes of each kind: by their hardware where a run noted it, and then by their figures.
pub fn find(data: &Data, all: &[Series], floor: f64) -> Vec<Vec<usize>> {
    let mut by_hardware = BTreeMap::<_, Vec<usize>>::new();
    for (node, name) in data.nodes.iter().enumerate() {
        by_hardware
            .entry(data.notes.as_ref().and_then(|notes| notes.kinds.get(name)))
            .or_default()
            .push(node);
    }
    let (mut open, mut kinds) = (Vec::from_iter(by_hardware.into_values()), Vec::new());
    while let Some(nodes) = open.pop() {
        match two_kinds(all, &nodes, floor) {
            Some(halves) => open.extend(halves),
            None => kinds.push(nodes),
        }
    }
    kinds.sort();
    kinds
}
