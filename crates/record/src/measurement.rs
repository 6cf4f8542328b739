//! One measured value, as a record stores it.

use crate::Fields;
use base::stats::{self, Pick};
use serde::{Deserialize, Serialize};

/// Which way a figure improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    /// As for a latency.
    Lower,
    /// As for a rate.
    Higher,
}

impl Better {
    /// Which of the middle two is the median of an even count: the worse one.
    pub fn worse(self) -> Pick {
        match self {
            Self::Lower => Pick::Upper,
            Self::Higher => Pick::Lower,
        }
    }

    /// The median's place among so many rising values.
    pub fn middle(self, count: usize) -> usize {
        stats::place(count, 0.5, self.worse())
    }

    /// How many times better a value is than another.
    pub fn ratio(self, value: f64, other: f64) -> f64 {
        match self {
            Self::Lower => other / value,
            Self::Higher => value / other,
        }
    }
}

/// One figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// What was measured, such as `Farthest`.
    pub case: String,
    /// The kind of figure, such as `latency`.
    pub metric: String,
    /// The unit of `value` and of everything in `stats` but the counts.
    pub unit: String,
    /// Which way it improves.
    pub better: Better,
    /// The settings that tell this figure from the others of its case.
    #[serde(default)]
    pub params: Fields,
    /// The figure, unrounded.
    pub value: f64,
    /// The nodes that took part.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// How far to trust it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stats: Option<Stats>,
    /// Its [`Tags`](crate::Tags), and fields particular to the benchmark, such as `hops`.
    #[serde(flatten)]
    pub details: Fields,
}

/// The spread of a figure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stats {
    /// The operations that the mean covers.
    pub iterations: u64,
    /// The separately timed batches that they ran in.
    pub batches: usize,
    /// The 95% interval of the mean within this launch; `null` when there were too few batches to
    /// give one.
    pub ci95: Option<[f64; 2]>,
    /// Whether that interval is within ±1%.
    pub steady: bool,
    /// Single operations, from a pass of their own.
    #[serde(flatten)]
    pub percentiles: Percentiles,
}

/// The distribution of single operations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Percentiles {
    /// The number of operations.
    pub samples: u64,
    /// The least.
    pub min: f64,
    /// The 1st percentile: a rate's bad tail.
    pub p1: f64,
    /// The median.
    pub p50: f64,
    /// The 99th percentile: a latency's bad tail.
    pub p99: f64,
    /// The greatest.
    pub max: f64,
}
