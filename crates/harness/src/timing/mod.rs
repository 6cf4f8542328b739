//! Timing loops and their statistics. `docs/timing.md` gives the method.
//!
//! The decisions (`pace`) and the statistics (`estimate`) are pure, and are tested on invented timings.

mod clocks;
mod estimate;
mod pace;
mod team;

pub use estimate::{Batch, Estimate, Interval, paired_interval};
pub use pace::Budget;
use record::{Better, Fields, Measurement, Percentiles, Stats};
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
    fn convert(self, seconds: f64) -> f64 {
        match self {
            Self::Latency => seconds * 1e6,
            Self::HalfRoundTrip => seconds * 1e6 / 2.0,
            Self::Bandwidth(bytes) => bytes / seconds / 1e9,
            Self::RankBandwidth(bytes) => bytes / seconds / f64::from(1 << 20),
            Self::MessageRate(messages) => messages / seconds / 1e6,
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
        let (metric, name, better) = match unit {
            Unit::Latency | Unit::HalfRoundTrip => ("latency", "us", Better::Lower),
            Unit::Bandwidth(_) => ("bandwidth", "GB/s", Better::Higher),
            Unit::RankBandwidth(_) => ("bandwidth", "MiB/s/rank", Better::Higher),
            Unit::MessageRate(_) => ("message_rate", "Mmsg/s", Better::Higher),
        };
        // A rate falls as the time grows, so its order statistics change ends.
        let ascending = |seconds: &mut [f64]| {
            seconds
                .iter_mut()
                .for_each(|value| *value = unit.convert(*value));
            seconds.sort_by(f64::total_cmp);
        };
        let Percentiles {
            samples,
            min,
            p1,
            p50,
            p99,
            max,
        } = self.singles;
        let (mut spread, mut ci95) = ([min, p1, p50, p99, max], self.mean.interval());
        ascending(&mut spread);
        ci95.iter_mut().for_each(|ends| ascending(ends));
        let [min, p1, p50, p99, max] = spread;
        let percentiles = Percentiles {
            samples,
            min,
            p1,
            p50,
            p99,
            max,
        };
        let Estimate {
            iterations,
            batches,
            ..
        } = self.mean;
        Measurement {
            case: case.to_owned(),
            metric: metric.to_owned(),
            unit: name.to_owned(),
            better,
            params,
            value: unit.convert(self.mean.seconds),
            hosts,
            stats: Some(Stats {
                iterations,
                batches,
                ci95,
                steady: self.mean.is_steady(),
                percentiles,
            }),
            details: Fields::new(),
        }
    }
}

/// The distribution of some times, through an HDR histogram of nanoseconds with three significant digits.
pub fn percentiles(seconds: &[f64]) -> Percentiles {
    let mut histogram = hdrhistogram::Histogram::<u64>::new(3).expect("three digits are allowed");
    let nanoseconds = || {
        seconds
            .iter()
            .map(|seconds| ((seconds * 1e9).round() as u64).max(1))
    };
    nanoseconds().for_each(|time| histogram.record(time).expect("the histogram grows"));
    // A bucket's edge can lie beyond the samples in it.
    let (min, max) = (
        nanoseconds().min().unwrap_or(1),
        nanoseconds().max().unwrap_or(1),
    );
    let [min, p1, p50, p99, max] = [
        min,
        histogram.value_at_quantile(0.01),
        histogram.value_at_quantile(0.5),
        histogram.value_at_quantile(0.99),
        max,
    ]
    .map(|time| time.clamp(min, max) as f64 / 1e9);
    Percentiles {
        samples: histogram.len(),
        min,
        p1,
        p50,
        p99,
        max,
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
        let batches = [0.9e-3, 1.1e-3].repeat(8).into_iter().map(|seconds| Batch {
            operations: 1,
            seconds,
        });
        let timing = Timing {
            mean: Estimate::of(&Vec::from_iter(batches)),
            singles: percentiles(&[1e-3, 2e-3]),
        };
        let figure = timing.figure(Unit::Bandwidth(1_048_576.0), "", Fields::new(), Vec::new());
        let Stats {
            ci95, percentiles, ..
        } = figure.stats.unwrap();
        assert!((figure.value - 1.048576).abs() < 1e-12 && figure.unit == "GB/s");
        assert!(ci95.is_some_and(|[low, high]| low < figure.value && figure.value < high));
        assert!(
            (percentiles.min - 0.524288).abs() < 1e-12
                && (percentiles.max - 1.048576).abs() < 1e-12
        );
    }
}
