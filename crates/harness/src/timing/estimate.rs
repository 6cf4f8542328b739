//! The mean of correlated timings, and an interval for it.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The interval's half-width, as a fraction of the mean, at which a figure is steady.
const STEADY: f64 = 0.01;
/// The most groups that a series is cut into, and the fewest from which their correlation is
/// judged.
const FINEST: usize = 32;

/// Operations that were timed together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Batch {
    /// The number of operations.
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
        let series: Vec<Term> = batches
            .iter()
            .map(|batch| Term {
                value: batch.seconds,
                weight: batch.operations as f64,
            })
            .collect();
        let Interval { mean, half_width } = ratio_interval(&series, 0.95, &[4, 8, FINEST]);
        // Stalls are rare and large, and a run that met too few of them has both a low mean and a
        // narrow interval. So the interval allows for one more like the worst.
        let residuals = series.iter().map(|term| term.residual(mean));
        let worst_stall = residuals.fold(0.0, f64::max);
        let stall = worst_stall / iterations as f64;
        Self {
            seconds: mean,
            spread: half_width.map(|width| (width + stall) / mean),
            iterations,
            batches: batches.len(),
        }
    }

    /// The 95% interval. It is taken on the logarithm, so that it stays positive however wide it
    /// is.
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

/// The interval for the mean of differences between timings that took turns, in which slow drift
/// has cancelled.
pub fn paired_interval(differences: &[f64], confidence: f64) -> Interval {
    let series: Vec<Term> = differences
        .iter()
        .map(|&value| Term { value, weight: 1.0 })
        .collect();
    ratio_interval(&series, confidence, &[16, FINEST])
}

/// One term of a series whose mean is `Σ value / Σ weight`, such as a batch's seconds and its
/// count.
struct Term {
    value: f64,
    weight: f64,
}

impl Term {
    /// How far its value lies above what the mean predicts.
    fn residual(&self, mean: f64) -> f64 {
        self.value - mean * self.weight
    }
}

/// The interval for `Σ value / Σ weight`, by the method of batch means.
///
/// Correlation and drift make neighbouring timings alike, so that an interval from all of them is
/// too narrow. Runs of neighbours are merged into a few groups, which are nearer to independent, at
/// several scales, and what correlation is left between the finest groups widens theirs. The widest
/// interval stands.
fn ratio_interval(series: &[Term], confidence: f64, group_counts: &[usize]) -> Interval {
    let total_value: f64 = series.iter().map(|term| term.value).sum();
    let total_weight: f64 = series.iter().map(|term| term.weight).sum();
    let mean = total_value / total_weight;
    let mut half_widths = Vec::new();
    for &groups in group_counts {
        let residuals = group_residuals(series, mean, groups.min(series.len()));
        if let Some(half_width) = half_width_of_total(&residuals, confidence) {
            half_widths.push(half_width / total_weight);
        }
    }
    Interval {
        mean,
        half_width: half_widths.into_iter().reduce(f64::max),
    }
}

/// Cuts a series into equal groups of neighbours, and sums the residuals of each.
fn group_residuals(series: &[Term], mean: f64, groups: usize) -> Vec<f64> {
    let mut residuals = Vec::new();
    for group in 0..groups {
        let start = group * series.len() / groups;
        let end = (group + 1) * series.len() / groups;
        let terms = &series[start..end];
        residuals.push(terms.iter().map(|term| term.residual(mean)).sum());
    }
    residuals
}

/// Half the width of Student's interval for the total of groups that have these residuals. One
/// group gives none.
fn half_width_of_total(residuals: &[f64], confidence: f64) -> Option<f64> {
    let groups = residuals.len();
    let squares: f64 = residuals.iter().map(|residual| residual * residual).sum();
    let independent = if groups < FINEST {
        groups as f64
    } else {
        independent_values(residuals, squares)
    };
    let freedom = independent - 1.0;
    let distribution = StudentsT::new(0.0, 1.0, freedom).ok()?;
    let quantile = distribution.inverse_cdf(0.5 + confidence / 2.0);
    Some(quantile * (squares * groups as f64 / freedom).sqrt())
}

/// How many independent values these are worth, taken as a first-order autoregression.
fn independent_values(residuals: &[f64], squares: f64) -> f64 {
    let count = residuals.len() as f64;
    let products: f64 = residuals.windows(2).map(|pair| pair[0] * pair[1]).sum();
    let measured = products / squares.max(f64::MIN_POSITIVE);
    // A short series understates its correlation by this much.
    let bias = (1.0 + 3.0 * measured) / count;
    let correlation = (measured + bias).clamp(0.0, 1.0);
    (count * (1.0 - correlation) / (1.0 + correlation)).max(3.0)
}
