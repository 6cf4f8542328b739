//! The rounds that need no knowledge of cables.

use crate::Pair;
use crate::network::{Class, Network};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use std::collections::BTreeMap;

/// The hosts from which the distances that occur are sought.
const ORIGINS: usize = 64;

/// Four rounds in which each host meets the two before it and the two after it at its site. Such
/// pairs cross only their own cables. With no topology, they are the nearest in name.
pub fn host_rounds(network: &Network) -> Vec<Vec<Pair>> {
    let mut rounds = Vec::new();
    for step in [1, 2] {
        for half in [0, 1] {
            let mut pairs = Vec::new();
            for site in &network.sites {
                pairs.extend(ring_pairs(&site.hosts, step, half));
            }
            if !pairs.is_empty() {
                rounds.push(pairs);
            }
        }
    }
    rounds
}

/// Half of the pairs that are `step` apart when the hosts stand in a ring.
pub fn ring_pairs(hosts: &[usize], step: usize, half: usize) -> Vec<Pair> {
    let mut is_busy = vec![false; hosts.len()];
    let mut pairs = Vec::new();
    for place in 0..hosts.len() {
        let other = (place + step) % hosts.len();
        if place / step % 2 == half && place != other && !is_busy[place] && !is_busy[other] {
            is_busy[place] = true;
            is_busy[other] = true;
            pairs.push([hosts[place], hosts[other]]);
        }
    }
    pairs
}

/// Every host with a random partner, as a busy machine has them.
pub fn crowded_round(network: &Network, rng: &mut StdRng) -> Vec<Pair> {
    let mut hosts: Vec<usize> = (0..network.hosts()).collect();
    hosts.shuffle(rng);
    hosts.as_chunks().0.to_vec()
}

/// Random pairs of each class, in a random order.
pub fn class_samples(network: &Network, rng: &mut StdRng) -> BTreeMap<Class, Vec<Pair>> {
    let hosts: Vec<usize> = (0..network.hosts()).collect();
    let mut by_class: BTreeMap<Class, Vec<Pair>> = BTreeMap::new();
    for &origin in hosts.sample(rng, ORIGINS) {
        for other in 0..network.hosts() {
            if other != origin {
                let pair = crate::figures::ordered([origin, other]);
                by_class.entry(network.class(pair)).or_default().push(pair);
            }
        }
    }
    for pairs in by_class.values_mut() {
        pairs.sort_unstable();
        pairs.dedup();
        pairs.shuffle(rng);
    }
    by_class
}
