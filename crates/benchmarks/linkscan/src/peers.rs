//! The figures that a scan reports: the medians of each class of pairs.

use crate::figures::{Figures, Metric, Pair};
use crate::matrix::Tally;
use crate::network::{Class, Detail, Network};
use crate::scan::Scan;
use base::stats::{Pick, median};
use std::collections::BTreeMap;

/// Pairs at one distance, and their median figures.
#[derive(Clone, Debug, PartialEq)]
pub struct Peers {
    /// The switches between them, where that is known.
    pub hops: Option<u16>,
    /// How many were measured.
    pub pairs: usize,
    /// What a pair gets with no other traffic on its path, in its slower direction.
    pub gbytes_per_s: f64,
    /// Half a round trip.
    pub latency_us: f64,
    /// What a pair gets while every host has a partner, if that was measured.
    pub loaded_gbytes_per_s: Option<f64>,
}

/// By class: the bandwidths of rounds in which every host had a partner.
pub type Loaded = BTreeMap<Class, Tally>;

pub fn tally(network: &Network, pairs: impl Iterator<Item = (Pair, Figures)>) -> Loaded {
    let mut loaded = Loaded::new();
    for (pair, figures) in pairs {
        let class = network.class(pair);
        loaded.entry(class).or_default().add(figures.bandwidth());
    }
    loaded
}

/// The medians are of all pairs, slow ones too, but for those whose figures may be a collision's.
/// The nearest pairs are first.
pub fn peers(scan: &Scan, loaded: &Loaded) -> Vec<Peers> {
    let norms = scan.norms(Metric::Bandwidth);
    let mut by_class: BTreeMap<Class, Vec<Figures>> = BTreeMap::new();
    for sample in scan.evidence.samples() {
        if !norms.is_open(sample) {
            let class = scan.network.class(sample.pair);
            by_class.entry(class).or_default().push(sample.best);
        }
    }
    let mut all = Vec::new();
    for (class, figures) in by_class {
        let middle = |value: fn(&Figures) -> f64, pick| {
            median(figures.iter().map(value), pick).expect("a class has a pair")
        };
        let crowded = loaded.get(&class);
        let mut peers = Peers {
            hops: class.hops,
            pairs: figures.len(),
            gbytes_per_s: middle(Figures::bandwidth, Pick::Lower),
            latency_us: middle(|figures| figures.latency_us, Pick::Upper),
            loaded_gbytes_per_s: crowded.map(Tally::median),
        };
        if scan.network.detail == Detail::None {
            peers.hops = None;
        }
        if let (Some(_), Some(crowded)) = (&scan.matrix, crowded) {
            peers.pairs = crowded.total;
        }
        all.push(peers);
    }
    all
}
