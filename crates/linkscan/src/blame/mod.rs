//! From slow pairs to the fewest parts that explain them. `docs/linkscan.md` gives the method.

mod cabling;
mod hosts;
mod judge;
mod network;

use crate::Groups;
use crate::routes::Routes;
use crate::scan::{Figures, Metric, Pair, Scan, steps};
use getranks::Fabric;
use judge::Judge;
use serde::Serialize;
use std::collections::HashMap;

/// Up to this many nodes, every pair that a neighbour may have slowed is measured again alone.
const FEW_NODES: usize = 16;
const MOST_PAIR_SUSPECTS: usize = 50;

/// Measures a pair while the network is idle; `None` when that can no longer be done.
type Alone<'a> = &'a mut dyn FnMut([usize; 2]) -> Option<Figures>;

/// A part at fault.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Suspect {
    /// `host`, `switch`, `link`, `pair` or `miscabled`.
    pub kind: &'static str,
    /// Its name.
    pub name: String,
    /// What was measured.
    pub evidence: String,
    /// The parts that no measurement can tell from it, each as its kind and name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub or: Vec<String>,
}

impl Suspect {
    /// A suspect that no other part is like.
    pub fn new(kind: &'static str, name: &str, evidence: String) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            evidence,
            or: Vec::new(),
        }
    }
}

/// Pairs at one distance, and their median figures.
#[derive(Clone, Debug, PartialEq)]
pub struct Peers {
    /// The switches between them, where that is known.
    pub hops: Option<u16>,
    /// How many there are.
    pub pairs: usize,
    /// In the slower direction.
    pub gbytes_per_s: f64,
    /// Half a round trip.
    pub latency_us: f64,
}

/// What a scan shows.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// The parts at fault.
    pub suspects: Vec<Suspect>,
    /// The median figures, nearest pairs first.
    pub peers: Vec<Peers>,
    /// The groups of nodes, if the figures show any.
    pub groups: Option<Groups>,
}

/// Finds the suspects. `declared` is the topology, whose hosts are the scan's nodes, if one is known.
pub fn diagnose(
    scan: &mut Scan,
    hosts: &[String],
    declared: Option<&Fabric>,
    tolerance: f64,
    alone: Alone,
) -> Diagnosis {
    if scan.nodes() <= FEW_NODES {
        let best = scan
            .pairs()
            .map(|pair| scan.level(Metric::Bandwidth, pair))
            .max()
            .unwrap_or(0);
        let is_slowed = |&pair: &Pair| {
            f64::from(scan.level(Metric::Bandwidth, pair))
                < f64::from(best) + steps(1.0 - tolerance / 2.0)
        };
        for pair in Vec::from_iter(scan.pairs().filter(is_slowed)) {
            if let Some(figures) = alone(pair.nodes) {
                scan.improve(pair, &figures);
            }
        }
    }
    let groups = Groups::find(scan, tolerance);
    let assumed = groups
        .as_ref()
        .and_then(|groups| groups.fabric(hosts).ok())
        .unwrap_or_else(|| Fabric::flat(hosts));
    let mut routes = Routes::new(declared.unwrap_or(&assumed));
    let mut suspects = corruption(scan, hosts);
    if let Some(groups) = groups.as_ref().filter(|_| declared.is_some()) {
        suspects.extend(cabling::correct(
            &mut routes,
            groups,
            hosts,
            tolerance,
            alone,
        ));
    }

    // Latency varies more between healthy pairs, with a rank's NUMA node for one, so only twice the usual counts.
    let judges = [
        (Metric::Bandwidth, tolerance),
        (Metric::Latency, tolerance.max(0.5)),
    ];
    let [bandwidth, latency] =
        judges.map(|(metric, tolerance)| Judge::new(scan, &routes, hosts, metric, tolerance));
    let mut is_blamed = vec![false; hosts.len()];
    for judge in [&bandwidth, &latency] {
        let mut found = hosts::blame(judge, &mut is_blamed, alone);
        found.extend(network::blame(judge, &is_blamed, alone));
        found.retain(|new| {
            suspects
                .iter()
                .all(|old| (old.kind, &old.name) != (new.kind, &new.name))
        });
        suspects.extend(found);
    }

    let classes = routes
        .classes
        .iter()
        .zip(bandwidth.norms.iter().zip(&latency.norms))
        .filter(|(_, (norm, _))| norm.pairs > 0);
    let mut peers = Vec::from_iter(classes.map(|(class, (bandwidth, latency))| {
        Peers {
            hops: class
                .hops
                .filter(|_| declared.is_some() || groups.is_some()),
            pairs: bandwidth.pairs,
            gbytes_per_s: Metric::Bandwidth.value(bandwidth.median),
            latency_us: Metric::Latency.value(latency.median),
        }
    }));
    peers.sort_by_key(|peers| peers.hops);
    Diagnosis {
        suspects,
        peers,
        groups,
    }
}

/// The hosts that are in most of the pairs with wrong data, and then the pairs that are left.
fn corruption(scan: &Scan, hosts: &[String]) -> Vec<Suspect> {
    let (mut left, mut suspects) = (scan.corrupt.clone(), Vec::new());
    while suspects.len() < MOST_PAIR_SUSPECTS {
        let mut counts = HashMap::<usize, usize>::new();
        left.iter()
            .flatten()
            .for_each(|&node| *counts.entry(node).or_default() += 1);
        let Some((count, node)) = counts
            .into_iter()
            .map(|(node, count)| (count, node))
            .max()
            .filter(|&(count, _)| count > 1)
        else {
            break;
        };
        let evidence = format!(
            "wrong data arrived in {count} of {} pairs",
            scan.pairs_of(node).count()
        );
        suspects.push(Suspect::new("host", &hosts[node], evidence));
        left.retain(|pair| !pair.contains(&node));
    }
    let pair = |&[a, b]: &[usize; 2]| {
        Suspect::new(
            "pair",
            &format!("{} {}", hosts[a], hosts[b]),
            "wrong data arrived".to_owned(),
        )
    };
    suspects.extend(left.iter().take(MOST_PAIR_SUSPECTS).map(pair));
    suspects
}
