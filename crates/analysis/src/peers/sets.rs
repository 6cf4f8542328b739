//! The readings that should agree, and how each stands among them.

use super::kinds::Kinds;
use super::series::{Reading, Series};
use base::stats::{self, Pick};
use std::collections::BTreeMap;

/// Of two readings that differ, nothing tells which is the wrong one.
pub const FEWEST_PEERS: usize = 3;
/// With this many nodes, a GPU or rank is compared only with those in the same slot of the others.
const NODES_FOR_SLOTS: usize = 8;

/// What is known of a reading.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// Nothing tells it from the noise.
    Unproven,
    /// It is beyond the tolerance and the noise.
    Slow,
    /// It was beyond the tolerance, and was not when it was measured again.
    Cleared,
}

pub struct Peer<'a> {
    pub reading: &'a Reading<'a>,
    /// See [`Series::goodness`].
    pub goodness: f64,
    pub state: State,
    /// Its least shortfall beside good parts, if every run of a recheck was beyond the tolerance.
    pub shortfall_again: Option<f64>,
}

/// Readings of one series that should agree. Distances between them are those of logarithms.
pub struct Set<'a> {
    pub series: &'a Series<'a>,
    /// The worst is first.
    pub peers: Vec<Peer<'a>>,
    /// The distance that the tolerance allows.
    pub floor: f64,
    /// The least shortfall that would have been told from the noise.
    pub least_shown: f64,
}

impl<'a> Set<'a> {
    pub fn new(series: &'a Series<'a>, mut peers: Vec<Peer<'a>>, floor: f64) -> Self {
        peers.sort_by(|a, b| a.goodness.total_cmp(&b.goodness));
        Self {
            series,
            peers,
            floor,
            least_shown: f64::INFINITY,
        }
    }

    pub fn median(&self) -> &Peer<'a> {
        &self.peers[stats::place(self.peers.len(), 0.5, Pick::Upper)]
    }

    /// How far a peer lies on the bad side of the median.
    pub fn shortfall(&self, peer: &Peer) -> f64 {
        self.median().goodness - peer.goodness
    }

    /// Every peer's shortfall, in falling order.
    pub fn shortfalls(&self) -> Vec<f64> {
        self.peers.iter().map(|peer| self.shortfall(peer)).collect()
    }

    /// How many of the first peers are beyond the tolerance.
    pub fn beyond_tolerance(&self) -> usize {
        self.peers
            .partition_point(|peer| self.shortfall(peer) > self.floor)
    }

    /// Whether most of its parts were measured more than once.
    pub fn has_repeats(&self) -> bool {
        let repeated = self
            .peers
            .iter()
            .filter(|peer| peer.reading.runs().count() > 1);
        2 * repeated.count() > self.peers.len()
    }
}

/// What the readings that are peers have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PeerKey<'a> {
    kind_of_part: &'a str,
    kind_of_node: Option<usize>,
    kind_of_partner: Option<usize>,
    slot: Option<String>,
    conditions: u32,
}

/// A series's sets, of any size. A broken reading is in none.
pub fn of_series<'a>(series: &'a Series, kinds: &Kinds, floor: f64) -> Vec<Set<'a>> {
    let mut sets: BTreeMap<PeerKey, Vec<Peer>> = BTreeMap::new();
    for reading in series.working() {
        let kind_of_node = reading.node.map(|node| kinds.of_node[node]);
        let compares_slots =
            kind_of_node.is_some_and(|kind| kinds.members[kind].len() >= NODES_FOR_SLOTS);
        let key = PeerKey {
            kind_of_part: reading.part.kind(),
            kind_of_node,
            kind_of_partner: reading.partner.map(|node| kinds.of_node[node]),
            slot: if compares_slots {
                reading.part.slot()
            } else {
                None
            },
            conditions: reading.conditions,
        };
        sets.entry(key).or_default().push(Peer {
            reading,
            goodness: series.goodness(reading.value),
            state: State::Unproven,
            shortfall_again: None,
        });
    }
    sets.into_values()
        .map(|peers| Set::new(series, peers, floor))
        .collect()
}
