//! The figures of a scan, in eight bytes a pair.

use getranks::rounds;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use std::sync::Arc;

/// A logarithm in steps of 0.1%. Greater is better, and 0 stands for no figure.
pub type Level = u16;
const STEPS: f64 = 1024.0;
const UNITY: f64 = 32768.0;
/// Along a map's side.
const MOST_CELLS: usize = 256;

/// The levels between two figures of this ratio.
pub fn steps(ratio: f64) -> f64 {
    STEPS * ratio.ln()
}

/// The ratio of two figures that are so many levels apart.
pub fn ratio(steps: f64) -> f64 {
    (steps / STEPS).exp()
}

fn level(goodness: f64) -> Level {
    (UNITY + steps(goodness)).round().clamp(1.0, 65535.0) as Level
}

/// What is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// The slower direction's.
    Bandwidth,
    Latency,
}

impl Metric {
    /// GB/s or µs.
    pub fn value(self, level: f64) -> f64 {
        ratio(if self == Self::Bandwidth {
            level - UNITY
        } else {
            UNITY - level
        })
    }

    pub fn of(self, figures: &Figures) -> Level {
        level(if self == Self::Bandwidth {
            figures.gbytes_per_s[0].min(figures.gbytes_per_s[1])
        } else {
            1.0 / figures.latency_us
        })
    }
}

/// What one pair measured.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    /// Half a round trip.
    pub latency_us: f64,
    /// From the first node to the second, and back.
    pub gbytes_per_s: [f64; 2],
    /// Whether a payload arrived changed.
    pub is_corrupt: bool,
}

/// Two nodes, and the round in which they met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub round: usize,
    pub nodes: [usize; 2],
}

/// Rounds of disjoint pairs, and their figures. A clone shares the rounds that it does not change.
#[derive(Clone)]
pub struct Scan {
    /// The nodes in a shuffled order, so that any few rounds are a fair sample; and each node's place in it.
    order: Vec<usize>,
    places: Vec<usize>,
    /// By round and node: the bandwidth that the node sent at, and the latency.
    levels: Vec<Arc<[[Level; 2]]>>,
    /// The pairs whose payload arrived changed.
    pub corrupt: Vec<[usize; 2]>,
}

impl Scan {
    /// A scan of so many nodes, with no figures yet.
    pub fn new(nodes: usize) -> Self {
        let (mut order, mut places) = (Vec::from_iter(0..nodes), vec![0; nodes]);
        order.shuffle(&mut StdRng::seed_from_u64(0));
        order
            .iter()
            .enumerate()
            .for_each(|(place, &node)| places[node] = place);
        Self {
            order,
            places,
            levels: Vec::new(),
            corrupt: Vec::new(),
        }
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.order.len()
    }

    /// The rounds that have been added.
    pub fn rounds(&self) -> usize {
        self.levels.len()
    }

    /// Whether every pair has met.
    pub fn is_whole(&self) -> bool {
        self.rounds() == rounds::count(self.nodes())
    }

    /// The pairs of the next round.
    pub fn next_pairs(&self) -> Vec<[usize; 2]> {
        rounds::pairs(self.nodes(), self.rounds())
            .map(|pair| pair.map(|place| self.order[place]))
            .collect()
    }

    /// Adds the next round, with the figures of each of [`Self::next_pairs`].
    pub fn add_round(&mut self, figures: &[Figures]) {
        let (round, pairs) = (self.rounds(), self.next_pairs());
        self.levels.push(vec![[0; 2]; self.nodes()].into());
        pairs
            .into_iter()
            .zip(figures)
            .for_each(|(nodes, figures)| self.improve(Pair { round, nodes }, figures));
    }

    /// Keeps the better of a pair's old and new figures: a neighbour's traffic can only have slowed it.
    pub(crate) fn improve(&mut self, Pair { round, nodes }: Pair, figures: &Figures) {
        for (node, sent) in nodes.into_iter().zip(figures.gbytes_per_s) {
            let [bandwidth, latency] = &mut Arc::make_mut(&mut self.levels[round])[node];
            (*bandwidth, *latency) = (
                level(sent).max(*bandwidth),
                Metric::Latency.of(figures).max(*latency),
            );
        }
        let ordered = [nodes[0].min(nodes[1]), nodes[0].max(nodes[1])];
        if figures.is_corrupt
            && !self
                .corrupt
                .iter()
                .rev()
                .take(1000)
                .any(|&known| known == ordered)
        {
            self.corrupt.push(ordered);
        }
    }

    /// Every pair that has met.
    pub(crate) fn pairs(&self) -> impl Iterator<Item = Pair> {
        let of_round = move |round| {
            rounds::pairs(self.nodes(), round).map(move |pair| Pair {
                round,
                nodes: pair.map(|place| self.order[place]),
            })
        };
        (0..self.rounds()).flat_map(of_round)
    }

    /// A node's pairs, in each of which it is first.
    pub(crate) fn pairs_of(&self, node: usize) -> impl Iterator<Item = Pair> {
        let partner =
            move |round| Some(self.order[rounds::partner(self.nodes(), round, self.places[node])?]);
        (0..self.rounds()).filter_map(move |round| {
            Some(Pair {
                round,
                nodes: [node, partner(round)?],
            })
        })
    }

    /// The bandwidth from a pair's first node to its second, and back.
    pub(crate) fn ways(&self, Pair { round, nodes }: Pair) -> [Level; 2] {
        nodes.map(|node| self.levels[round][node][0])
    }

    pub(crate) fn level(&self, metric: Metric, pair: Pair) -> Level {
        match metric {
            Metric::Bandwidth => self.ways(pair).into_iter().min().unwrap_or(0),
            Metric::Latency => self.levels[pair.round][pair.nodes[0]][1],
        }
    }

    /// The figures as a map, with the nodes in this order.
    pub fn map(&self, order: &[usize], hosts: &[String]) -> Map {
        let (per_cell, mut cell_of) = (order.len().div_ceil(MOST_CELLS), vec![0; order.len()]);
        order
            .iter()
            .enumerate()
            .for_each(|(place, &node)| cell_of[node] = place / per_cell);
        let side = order.len().div_ceil(per_cell);
        let mut worst = vec![vec![[Level::MAX; 2]; side]; side];
        for Pair {
            round,
            nodes: [a, b],
        } in self.pairs()
        {
            for (from, to) in [(a, b), (b, a)] {
                let cell = &mut worst[cell_of[from]][cell_of[to]];
                *cell = [0, 1].map(|which| cell[which].min(self.levels[round][from][which]));
            }
        }
        let values = |which: usize, metric: Metric| {
            let value = |cell: &[Level; 2]| {
                (cell[which] < Level::MAX).then(|| metric.value(cell[which].into()) as f32)
            };
            worst
                .iter()
                .map(|row| row.iter().map(value).collect())
                .collect()
        };
        let hosts = order.iter().map(|&node| hosts[node].clone()).collect();
        Map {
            hosts,
            per_cell,
            bandwidth: values(0, Metric::Bandwidth),
            latency: values(1, Metric::Latency),
        }
    }
}

/// A scan's figures from row to column. On a large machine a cell spans several nodes, and has their worst.
#[derive(serde::Serialize)]
pub struct Map {
    hosts: Vec<String>,
    per_cell: usize,
    bandwidth: Vec<Vec<Option<f32>>>,
    latency: Vec<Vec<Option<f32>>>,
}
