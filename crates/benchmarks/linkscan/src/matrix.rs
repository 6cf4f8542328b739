//! The figures of all pairs, in six bytes each.

use crate::figures::{Figures, Pair, ordered};

/// A figure is kept as its logarithm, in steps of 0.1%. 0 stands for no figure.
const STEPS: f64 = 1024.0;
const UNITY: f64 = 32768.0;
/// Along a map's side.
const MOST_CELLS: usize = 256;

fn encode(value: f64) -> u16 {
    (UNITY + STEPS * value.ln()).round().clamp(1.0, 65535.0) as u16
}

pub struct Matrix {
    /// By the higher host and then the lower: the latency, and the bandwidth each way.
    cells: Vec<Vec<[u16; 3]>>,
    /// What each code stands for.
    values: Vec<f32>,
}

impl Matrix {
    pub fn new(hosts: usize) -> Self {
        let decode = |code: u16| ((f64::from(code) - UNITY) / STEPS).exp() as f32;
        Self {
            cells: (0..hosts).map(|host| vec![[0; 3]; host]).collect(),
            values: (0..=u16::MAX).map(decode).collect(),
        }
    }

    pub fn hosts(&self) -> usize {
        self.cells.len()
    }

    pub fn set(&mut self, pair: Pair, figures: Figures) {
        let [there, back] = figures.for_ordered(pair).gbytes_per_s;
        let [low, high] = ordered(pair);
        self.cells[high][low] = [figures.latency_us, there, back].map(encode);
    }

    /// Every pair that has figures, with the lower host first.
    pub fn pairs(&self) -> impl Iterator<Item = (Pair, Figures)> {
        self.cells.iter().enumerate().flat_map(move |(high, row)| {
            let measured = row.iter().enumerate().filter(|(_, cell)| cell[0] != 0);
            measured.map(move |(low, &cell)| ([low, high], self.figures(cell)))
        })
    }

    fn figures(&self, cell: [u16; 3]) -> Figures {
        let [latency_us, there, back] = cell.map(|code| f64::from(self.values[usize::from(code)]));
        Figures {
            latency_us,
            gbytes_per_s: [there, back],
            is_corrupt: false,
        }
    }
}

/// Counts of values, from which their median comes without their being kept.
pub struct Tally {
    counts: Vec<u64>,
    pub total: usize,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            counts: vec![0; usize::from(u16::MAX) + 1],
            total: 0,
        }
    }
}

impl Tally {
    pub fn add(&mut self, value: f64) {
        self.counts[usize::from(encode(value))] += 1;
        self.total += 1;
    }

    pub fn median(&self) -> f64 {
        let code = base::stats::percentile_bin(&self.counts, 0.5, base::stats::Pick::Lower);
        ((code as f64 - UNITY) / STEPS).exp()
    }
}

/// A map that is being filled. A cell has the worst of its pairs.
pub struct Map {
    /// By host: its row and column.
    cell_of: Vec<usize>,
    map: record::PairMap,
}

impl Map {
    /// An empty map with the hosts in this order.
    pub fn new(order: &[usize], names: &[String]) -> Self {
        let per_cell = order.len().div_ceil(MOST_CELLS);
        let mut cell_of = vec![0; order.len()];
        for (place, &host) in order.iter().enumerate() {
            cell_of[host] = place / per_cell;
        }
        let side = order.len().div_ceil(per_cell);
        let map = record::PairMap {
            hosts: order.iter().map(|&host| names[host].clone()).collect(),
            per_cell,
            bandwidth: vec![vec![None; side]; side],
            latency: vec![vec![None; side]; side],
        };
        Self { cell_of, map }
    }

    pub fn add(&mut self, pair: Pair, figures: Figures) {
        for way in [0, 1] {
            let row = self.cell_of[pair[way]];
            let column = self.cell_of[pair[1 - way]];
            let rate = figures.gbytes_per_s[way] as f32;
            let least = self.map.bandwidth[row][column].get_or_insert(rate);
            *least = rate.min(*least);
            let time = figures.latency_us as f32;
            let longest = self.map.latency[row][column].get_or_insert(time);
            *longest = time.max(*longest);
        }
    }

    pub fn finish(self) -> record::PairMap {
        self.map
    }
}
