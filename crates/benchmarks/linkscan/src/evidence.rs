//! The best that each measured pair has done. A neighbour's traffic can only have slowed it.

use crate::figures::{Figures, Metric, Pair, ordered};
use indexmap::IndexMap;

/// A second measurement that is better by more than this shows that the first was disturbed.
const IMPROVEMENT: f64 = 1.1;

/// How far a slow figure can be put down to the pair's own path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// It may have met other traffic.
    Doubtful,
    /// It did no better in other company.
    Repeated,
    /// Nothing else was running.
    Alone,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// The lower host is first.
    pub pair: Pair,
    pub best: Figures,
    pub certainty: Certainty,
    /// Whether it was drawn at random to show what its class does alone.
    pub is_reference: bool,
}

#[derive(Default)]
pub struct Evidence {
    samples: IndexMap<Pair, Sample>,
}

impl Evidence {
    /// Takes in a measurement, and says whether it shows an earlier one to have been disturbed.
    pub fn add(&mut self, pair: Pair, figures: Figures, is_alone: bool) -> bool {
        let figures = figures.for_ordered(pair);
        let pair = ordered(pair);
        let is_repeat = self.samples.contains_key(&pair);
        let sample = self.samples.entry(pair).or_insert(Sample {
            pair,
            best: figures,
            certainty: Certainty::Doubtful,
            is_reference: false,
        });
        let is_better = |metric: Metric, way| {
            metric.score(&figures, way) > IMPROVEMENT * metric.score(&sample.best, way)
        };
        let has_improved = is_better(Metric::Bandwidth, 0) || is_better(Metric::Bandwidth, 1);

        sample.best.latency_us = sample.best.latency_us.min(figures.latency_us);
        for (best, new) in sample
            .best
            .gbytes_per_s
            .iter_mut()
            .zip(figures.gbytes_per_s)
        {
            *best = best.max(new);
        }
        if is_alone {
            sample.certainty = Certainty::Alone;
        } else if has_improved {
            sample.certainty = Certainty::Doubtful;
        } else if is_repeat {
            sample.certainty = sample.certainty.max(Certainty::Repeated);
        }
        has_improved
    }

    pub fn get(&self, pair: Pair) -> Option<&Sample> {
        self.samples.get(&ordered(pair))
    }

    pub fn mark_reference(&mut self, pair: Pair) {
        self.samples[&ordered(pair)].is_reference = true;
    }

    /// Takes back the trust in figures that were only repeated.
    pub fn doubt_repeats(&mut self) {
        for sample in self.samples.values_mut() {
            if sample.certainty == Certainty::Repeated {
                sample.certainty = Certainty::Doubtful;
            }
        }
    }

    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.samples.values()
    }
}
