//! What is usual for each class of pairs, and how far below that a pair is slow.

use crate::evidence::{Certainty, Evidence, Sample};
use crate::figures::{Metric, Pair, median};
use crate::network::{Class, Network};
use base::stats::{self, Pick};
use std::collections::BTreeMap;

/// Latency varies more between healthy pairs, with a rank's NUMA node for one, so only twice the
/// usual counts.
const LATENCY_TOLERANCE: f64 = 0.5;
/// A slow figure lies at least so many standard deviations below the usual.
const NOISE_WIDTHS: f64 = 3.0;
/// The lower quartile of the distance between two normal values, in standard deviations of one.
const QUARTILE_DISTANCE: f64 = 0.45;
/// With fewer pairs, the noise cannot be told from a fault.
const PAIRS_FOR_NOISE: usize = 10;

/// One metric's norms.
pub struct Norms<'a> {
    network: &'a Network<'a>,
    pub metric: Metric,
    /// The tolerance, or more where the figures are too noisy for it.
    pub margin: f64,
    /// By class: the median score of the healthy pairs.
    usual: BTreeMap<Class, f64>,
}

impl<'a> Norms<'a> {
    pub fn new(network: &'a Network, evidence: &Evidence, metric: Metric, tolerance: f64) -> Self {
        let margin = match metric {
            Metric::Bandwidth => tolerance.max(1.0 - (-NOISE_WIDTHS * noise(evidence)).exp()),
            Metric::Latency => tolerance.max(LATENCY_TOLERANCE),
        };
        let mut by_class: BTreeMap<Class, Vec<&Sample>> = BTreeMap::new();
        for sample in evidence.samples() {
            let class = network.class(sample.pair);
            by_class.entry(class).or_default().push(sample);
        }
        let mut usual = BTreeMap::new();
        for (class, samples) in by_class {
            usual.insert(class, usual_score(&samples, metric, margin));
        }
        Self {
            network,
            metric,
            margin,
            usual,
        }
    }

    /// The usual score of a measured pair's peers.
    pub fn usual(&self, pair: Pair) -> f64 {
        self.usual[&self.network.class(pair)]
    }

    /// A score below this is slow.
    pub fn least(&self, pair: Pair) -> f64 {
        self.usual(pair) * (1.0 - self.margin)
    }

    /// A score from here up is clearly fine. One below it is worth a second look.
    pub fn clear(&self, pair: Pair) -> f64 {
        self.usual(pair) * (1.0 - self.margin * 2.0 / 3.0)
    }

    /// Whether a score is clearly above the level of some fault.
    pub fn is_above(&self, score: f64, level: f64) -> bool {
        score * (1.0 - self.margin * 2.0 / 3.0) > level
    }

    pub fn is_clear(&self, sample: &Sample) -> bool {
        self.metric.worse_score(&sample.best) >= self.clear(sample.pair)
    }

    pub fn is_slow(&self, sample: &Sample) -> bool {
        self.metric.worse_score(&sample.best) < self.least(sample.pair)
    }

    /// Whether a pair's figure is low, and other traffic may be why.
    pub fn is_open(&self, sample: &Sample) -> bool {
        sample.certainty == Certainty::Doubtful && !self.is_clear(sample)
    }
}

/// It looks only at the better pairs, since over half may be slow. Where nearly all were slowed by
/// each other, the pairs that were measured alone set it.
fn usual_score(samples: &[&Sample], metric: Metric, margin: f64) -> f64 {
    let scores = |sample: &&Sample| [0, 1].map(|way| metric.score(&sample.best, way));
    let mut all = stats::sorted(samples.iter().flat_map(scores));
    let upper = stats::percentile(&all, 0.75, Pick::Upper);
    all.retain(|&score| score >= upper * (1.0 - margin));
    let healthy = stats::percentile(&all, 0.5, Pick::Upper);

    let references = samples.iter().filter(|sample| sample.is_reference);
    match median(references.flat_map(scores)) {
        Some(alone) if healthy < alone * (1.0 - margin / 2.0) => alone,
        _ => healthy,
    }
}

/// The standard deviation of a bandwidth's logarithm, from how much a pair's two directions differ.
/// Faults and collisions do not reach the lower quartile of those differences.
fn noise(evidence: &Evidence) -> f64 {
    let difference = |sample: &Sample| {
        let [there, back] = sample.best.gbytes_per_s;
        (there / back).ln().abs()
    };
    let differences = stats::sorted(evidence.samples().map(difference));
    if differences.len() < PAIRS_FOR_NOISE {
        return 0.0;
    }
    stats::percentile(&differences, 0.25, Pick::Lower) / QUARTILE_DISTANCE
}
