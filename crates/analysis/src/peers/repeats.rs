//! Parts that were measured several times. The differences between one part's runs are noise,
//! whatever is wrong with the part, so they show how often noise alone makes a run slow.

use super::series::{Reading, Series};
use super::sets::{Set, State};
use super::tail::{Tail, least_distance};
use statrs::function::factorial::binomial;
use std::collections::HashMap;

/// A difference of this share of a shortfall shows that noise can reach that far.
const NEARLY: f64 = 0.75;
/// Noise can have a second hump up to this far down, and a small set may not have shown it yet.
pub const FARTHEST_HUMP: f64 = 0.15;
/// Beyond that, the chances here are many times too high, and a test takes so many times its risk.
const LENIENCE: f64 = 10.0;
/// A set with fewer differences than this is small.
const FEW_DIFFERENCES: usize = 200;

/// The differences between runs of the same parts.
pub struct Noise {
    falling: Vec<f64>,
    tail: Tail,
}

/// The differences between each part's successive runs.
pub fn differences<'a>(
    series: &Series,
    readings: impl Iterator<Item = &'a Reading<'a>>,
) -> Vec<f64> {
    let mut differences = Vec::new();
    for reading in readings {
        let runs: Vec<f64> = reading.runs().map(|run| series.goodness(run)).collect();
        differences.extend(runs.windows(2).map(|two| (two[0] - two[1]).abs()));
        if let [first, _, .., last] = runs[..] {
            differences.push((first - last).abs());
        }
    }
    differences
}

pub fn differences_in(set: &Set) -> Vec<f64> {
    differences(set.series, set.peers.iter().map(|peer| peer.reading))
}

impl Noise {
    /// It takes two differences.
    pub fn new(mut differences: Vec<f64>) -> Self {
        differences.sort_by(|a, b| b.total_cmp(a));
        Self {
            tail: Tail::fit(&differences, 0),
            falling: differences,
        }
    }

    /// The share of the differences that are nearly as large as this, or larger.
    pub fn share_near(&self, distance: f64) -> f64 {
        let near = self
            .falling
            .partition_point(|&difference| difference > NEARLY * distance);
        near as f64 / self.falling.len() as f64
    }

    /// At most the chance that so many runs of a good part all fall so far short. Half of such a
    /// part's other runs lie above the median, so two runs differ by that much at least as often
    /// as one falls that short.
    pub fn chance(&self, shortfall: f64, runs: usize) -> f64 {
        let as_seen = self.share_near(shortfall).powi(runs as i32);
        as_seen.max(self.tail.chance(shortfall, runs))
    }
}

/// A set's noise, and for a small set that of its whole benchmark.
struct Test<'a> {
    own: Noise,
    of_benchmark: &'a Noise,
    risk: f64,
}

impl Test<'_> {
    /// Whether noise would hardly make most of a part's runs so slow. The worst is first.
    fn is_slow(&self, shortfalls: &[f64]) -> bool {
        let runs = shortfalls.len();
        let majorities = runs / 2 + 1..=runs;
        let tries = majorities.clone().count() as f64;
        for slow_runs in majorities {
            let shortfall = shortfalls[slow_runs - 1];
            let mut chance = self.own.chance(shortfall, slow_runs);
            if shortfall > FARTHEST_HUMP {
                chance /= LENIENCE;
            } else if self.own.falling.len() < FEW_DIFFERENCES {
                let share = self.of_benchmark.share_near(shortfall);
                chance = chance.max(share.powi(slow_runs as i32));
            }
            let ways = binomial(runs as u64, slow_runs as u64);
            if shortfall > 0.0 && chance * ways * tries < self.risk {
                return true;
            }
        }
        false
    }
}

fn judge_set(set: &mut Set, test: &Test) {
    let median = set.median().goodness;
    for place in 0..set.beyond_tolerance() {
        let mut shortfalls: Vec<f64> = set.peers[place]
            .reading
            .runs()
            .map(|run| median - set.series.goodness(run))
            .collect();
        shortfalls.sort_by(|a, b| b.total_cmp(a));
        if test.is_slow(&shortfalls) {
            set.peers[place].state = State::Slow;
        }
    }
    let runs = set.median().reading.runs().count();
    set.least_shown = least_distance(set.floor, |distance| test.is_slow(&vec![distance; runs]));
}

/// Marks the slow peers of sets that have repeats. `risk` is the chance of any false alarm.
pub fn judge(sets: &mut [Set], risk: f64) {
    let readings: usize = sets.iter().map(|set| set.peers.len()).sum();
    let mut by_benchmark: HashMap<&str, Vec<f64>> = HashMap::new();
    for set in sets.iter() {
        let differences = by_benchmark.entry(set.series.key).or_default();
        differences.extend(differences_in(set));
    }
    let by_benchmark: HashMap<&str, Noise> = by_benchmark
        .into_iter()
        .map(|(key, differences)| (key, Noise::new(differences)))
        .collect();
    for set in sets {
        let test = Test {
            own: Noise::new(differences_in(set)),
            of_benchmark: &by_benchmark[set.series.key],
            risk: risk / readings as f64,
        };
        judge_set(set, &test);
    }
}
