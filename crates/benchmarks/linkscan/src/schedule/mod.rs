//! Which pairs to measure at once. Contention can only lower a figure, so a scan avoids it.

mod hosts;
mod links;
mod pool;

pub use hosts::{class_samples, crowded_round, host_rounds, ring_pairs};
pub use links::{LinkPlan, flows_to_cover};
pub use pool::Pool;

use crate::Pair;
use crate::network::{Lane, Network};

/// A trunk takes one flow at a time for so many of its cables. A flow then meets another in it in
/// at most 2.5% of the rounds, and covering a larger trunk takes no more rounds.
const CABLES_PER_FLOW: usize = 40;

/// Pairs whose paths are apart, as far as the topology can tell.
pub struct Round<'a> {
    network: &'a Network<'a>,
    pub pairs: Vec<Pair>,
    /// By host.
    is_busy: Vec<bool>,
    /// By lane.
    flows: Vec<f64>,
}

impl<'a> Round<'a> {
    pub fn new(network: &'a Network) -> Self {
        Self {
            network,
            pairs: Vec::new(),
            is_busy: vec![false; network.hosts()],
            flows: vec![0.0; network.lane_count()],
        }
    }

    pub fn is_busy(&self, host: usize) -> bool {
        self.is_busy[host]
    }

    pub fn has_room(&self, lane: Lane) -> bool {
        let capacity = (self.network.cables_in(lane.number) / CABLES_PER_FLOW).max(1);
        self.flows[lane.number] + lane.share <= capacity as f64 + 1e-9
    }

    /// Adds a pair with these lanes if it fits, and says whether it did.
    pub fn try_add(&mut self, pair: Pair, lanes: &[Lane]) -> bool {
        if self.is_busy[pair[0]] || self.is_busy[pair[1]] {
            return false;
        }
        if !lanes.iter().all(|&lane| self.has_room(lane)) {
            return false;
        }
        for host in pair {
            self.is_busy[host] = true;
        }
        for lane in lanes {
            self.flows[lane.number] += lane.share;
        }
        self.pairs.push(pair);
        true
    }
}

/// Deals pairs into at most `most_rounds` rounds of at most `most_pairs` each. The earlier pairs
/// come first, and those that find no room are left out.
pub fn apart(
    network: &Network,
    pairs: &[Pair],
    most_pairs: usize,
    most_rounds: usize,
) -> Vec<Vec<Pair>> {
    let mut waiting: Vec<(Pair, Vec<Lane>)> = Vec::new();
    for &pair in pairs.iter().take(most_pairs * most_rounds) {
        waiting.push((pair, network.pair_lanes(pair)));
    }
    let mut rounds = Vec::new();
    while !waiting.is_empty() && rounds.len() < most_rounds {
        let mut round = Round::new(network);
        waiting.retain(|(pair, lanes)| {
            let is_placed = round.pairs.len() < most_pairs && round.try_add(*pair, lanes);
            !is_placed
        });
        rounds.push(round.pairs);
    }
    rounds
}
