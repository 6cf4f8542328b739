//! The mean of correlated timings, and an interval for it.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The interval's half-width, as a fraction of the mean, at which a figure is steady.
const STEADY: f64 = 0.01;
/// The most groups that a series is cut into, and the fewest from which their correlation is judged.
const FINEST: usize = 32;

/// Operations that were timed together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Batch {
    /// How many.
    pub operations: u64,
    /// Their total time.
    pub seconds: f64,
}

/// The mean time of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// Total time over total operations. No batch is left out.
    pub seconds: f64,
    /// The 95% interval's half-width as a fraction of that; `None` for a single batch.
    pub spread: Option<f64>,
    /// The number of operations.
    pub iterations: u64,
    /// The number of batches.
    pub batches: usize,
}

impl Estimate {
    /// The estimate from batches in the order that they ran.
    pub fn of(batches: &[Batch]) -> Self {
        let iterations = batches.iter().map(|batch| batch.operations).sum();
        let weighted: Vec<_> = batches
            .iter()
            .map(|batch| (batch.seconds, batch.operations as f64))
            .collect();
        let Interval { mean, half_width } = ratio_interval(&weighted, 0.95, &[4, 8, FINEST]);
        // Stalls are rare and large, and a run that met too few of them has both a low mean and a narrow interval.
        // So the interval allows for one more like the worst.
        let stall = weighted
            .iter()
            .map(|(seconds, count)| seconds - mean * count)
            .fold(0.0, f64::max)
            / iterations as f64;
        Self {
            seconds: mean,
            spread: half_width.map(|width| (width + stall) / mean),
            iterations,
            batches: batches.len(),
        }
    }

    /// The 95% interval. It is taken on the logarithm, so that it stays positive however wide it is.
    pub fn interval(&self) -> Option<[f64; 2]> {
        self.spread
            .map(|spread| [self.seconds * (-spread).exp(), self.seconds * spread.exp()])
    }

    /// Whether the interval is within ±1%.
    pub fn is_steady(&self) -> bool {
        self.spread.is_some_and(|spread| spread.exp_m1() <= STEADY)
    }
}

/// A mean, give or take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The mean.
    pub mean: f64,
    /// Half the interval's width; `None` for a single value.
    pub half_width: Option<f64>,
}

/// The interval for the mean of differences between timings that took turns, in which slow drift has cancelled.
pub fn paired_interval(differences: &[f64], confidence: f64) -> Interval {
    ratio_interval(
        &differences
            .iter()
            .map(|&value| (value, 1.0))
            .collect::<Vec<_>>(),
        confidence,
        &[16, FINEST],
    )
}

/// The interval for `Σ value / Σ weight`, by the method of batch means.
///
/// Correlation and drift make neighbouring timings alike, so that an interval from all of them is too narrow.
/// Runs of neighbours are merged into a few groups, which are nearer to independent, at several scales, and what
/// correlation is left between the finest groups widens theirs. The widest interval stands.
fn ratio_interval(series: &[(f64, f64)], confidence: f64, group_counts: &[usize]) -> Interval {
    let total_weight: f64 = series.iter().map(|(_, weight)| weight).sum();
    let mean = series.iter().map(|(value, _)| value).sum::<f64>() / total_weight;
    let half_width = |groups: usize| {
        let group = |index: usize| {
            &series[index * series.len() / groups..(index + 1) * series.len() / groups]
        };
        let residual = |index| {
            group(index)
                .iter()
                .map(|(value, weight)| value - mean * weight)
                .sum::<f64>()
        };
        let residuals: Vec<f64> = (0..groups).map(residual).collect();
        let squares: f64 = residuals.iter().map(|residual| residual * residual).sum();
        let independent = if groups < FINEST {
            groups as f64
        } else {
            independent_values(&residuals, squares)
        };
        let freedom = independent - 1.0;
        let quantile = StudentsT::new(0.0, 1.0, freedom)
            .ok()?
            .inverse_cdf(0.5 + confidence / 2.0);
        Some(quantile * (squares * groups as f64 / freedom).sqrt() / total_weight)
    };
    let widths = group_counts
        .iter()
        .filter_map(|&groups| half_width(groups.min(series.len())));
    Interval {
        mean,
        half_width: widths.reduce(f64::max),
    }
}

/// How many independent values these are worth, taken as a first-order autoregression.
fn independent_values(residuals: &[f64], squares: f64) -> f64 {
    let count = residuals.len() as f64;
    let correlation = residuals
        .windows(2)
        .map(|pair| pair[0] * pair[1])
        .sum::<f64>()
        / squares.max(f64::MIN_POSITIVE);
    // A short series understates its correlation by this much.
    let correlation = (correlation + (1.0 + 3.0 * correlation) / count).clamp(0.0, 1.0);
    (count * (1.0 - correlation) / (1.0 + correlation)).max(3.0)
}
