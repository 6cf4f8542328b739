//! Timing loops and their statistics. `docs/benchmarks/timing.md` gives the method.
//!
//! The decisions (`pace`) and the statistics (`estimate`) are pure, and are tested on invented
//! timings.

mod clocks;
mod estimate;
mod pace;
mod team;

use base::stats::{self, Pick};
pub use declare::Budget;
use declare::{Figure, figure};
pub use estimate::{Batch, Estimate, Interval, paired_interval};
use record::{Fields, Measurement, Percentiles, Stats};
use serde::{Deserialize, Serialize};
pub use team::{Clock, Team};

/// A measured operation, in seconds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timing {
    /// Its mean, from batches.
    pub mean: Estimate,
    /// Its spread, from single operations.
    pub singles: Percentiles,
}

/// How the time of one operation becomes a figure. Each formula and unit stands here once.
#[derive(Clone, Copy, Debug)]
pub enum Unit {
    /// The operation's time in µs.
    Latency,
    /// Half of a round trip's time in µs.
    HalfRoundTrip,
    /// 10⁹ bytes a second, for an operation that moves this many bytes.
    Bandwidth(f64),
    /// 2²⁰ bytes a second, for an operation in which each rank sends this many bytes.
    RankBandwidth(f64),
    /// 10⁶ messages a second, for an operation that moves this many messages.
    MessageRate(f64),
}

impl Unit {
    fn kind(self) -> Figure {
        match self {
            Self::Latency | Self::HalfRoundTrip => figure::LATENCY,
            Self::Bandwidth(_) => figure::BANDWIDTH,
            Self::RankBandwidth(_) => figure::RANK_BANDWIDTH,
            Self::MessageRate(_) => figure::MESSAGE_RATE,
        }
    }

    fn convert(self, seconds: f64) -> f64 {
        match self {
            Self::Latency => seconds * 1e6,
            Self::HalfRoundTrip => seconds * 1e6 / 2.0,
            Self::Bandwidth(bytes) => bytes / seconds / 1e9,
            Self::RankBandwidth(bytes) => bytes / seconds / f64::from(1 << 20),
            Self::MessageRate(messages) => messages / seconds / 1e6,
        }
    }

    /// A rate falls as the time grows, so the ends of its interval change places.
    fn convert_interval(self, seconds: [f64; 2]) -> [f64; 2] {
        let [a, b] = seconds.map(|end| self.convert(end));
        [a.min(b), a.max(b)]
    }

    /// For the same reason, a rate's 1st percentile comes from the time's 99th.
    fn convert_percentiles(self, seconds: &Percentiles) -> Percentiles {
        let times = [
            seconds.min,
            seconds.p1,
            seconds.p50,
            seconds.p99,
            seconds.max,
        ];
        let mut values = times.map(|time| self.convert(time));
        values.sort_by(f64::total_cmp);
        let [min, p1, p50, p99, max] = values;
        Percentiles {
            samples: seconds.samples,
            min,
            p1,
            p50,
            p99,
            max,
        }
    }
}

impl Timing {
    /// The figure for the record.
    pub fn figure(
        &self,
        unit: Unit,
        case: &str,
        params: Fields,
        hosts: Vec<String>,
    ) -> Measurement {
        let stats = Stats {
            iterations: self.mean.iterations,
            batches: self.mean.batches,
            ci95: self.mean.interval().map(|ends| unit.convert_interval(ends)),
            steady: self.mean.is_steady(),
            percentiles: unit.convert_percentiles(&self.singles),
        };
        let figure = unit.kind().measured(case, unit.convert(self.mean.seconds));
        Measurement {
            params,
            hosts,
            stats: Some(stats),
            ..figure
        }
    }
}

/// The distribution of some times, each taken to the nearest nanosecond.
pub fn percentiles(seconds: &[f64]) -> Percentiles {
    let rounded = seconds
        .iter()
        .map(|time| (time * 1e9).round().max(1.0) / 1e9);
    let mut sorted = stats::sorted(rounded);
    if sorted.is_empty() {
        sorted.push(1e-9);
    }
    let at = |share| stats::percentile(&sorted, share, Pick::Covering);
    Percentiles {
        samples: seconds.len() as u64,
        min: at(0.0),
        p1: at(0.01),
        p50: at(0.5),
        p99: at(0.99),
        max: at(1.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_come_from_one_population() {
        let found = percentiles(&[[1e-6; 1000].as_slice(), &[100e-6; 20]].concat());
        assert_eq!(
            found,
            Percentiles {
                samples: 1020,
                min: 1e-6,
                p1: 1e-6,
                p50: 1e-6,
                p99: 100e-6,
                max: 100e-6
            }
        );
    }

    #[test]
    fn a_gigabyte_is_ten_to_the_ninth() {
        let two_batches = [0.9e-3, 1.1e-3].map(|seconds| Batch {
            operations: 1,
            seconds,
        });
        let timing = Timing {
            mean: Estimate::of(&two_batches.repeat(8)),
            singles: percentiles(&[1e-3, 2e-3]),
        };
        let figure = timing.figure(Unit::Bandwidth(1_048_576.0), "", Fields::new(), Vec::new());
        let Stats {
            ci95, percentiles, ..
        } = figure.stats.unwrap();
        assert!((figure.value - 1.048576).abs() < 1e-12);
        assert_eq!(figure.unit, "GB/s");
        let [low, high] = ci95.unwrap();
        assert!(low < figure.value && figure.value < high);
        assert!((percentiles.min - 0.524288).abs() < 1e-12);
        assert!((percentiles.max - 1.048576).abs() < 1e-12);
    }
}
