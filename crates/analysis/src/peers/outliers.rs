//! Which of a set of peers lie beyond their noise: Rosner's test, on one side, with a floor on the effect.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The fewest peers that show a noise, and the greatest share of a set that can be outliers.
pub const LEAST_PEERS: usize = 3;
const MOST_SHARE: f64 = 0.4;
/// Figures that are rounded alike are not free of noise.
const LEAST_NOISE: f64 = 0.002;

/// The chance that one value of a normal population lies so far below so many others, in their standard deviations.
fn chance(distance: f64, others: usize) -> f64 {
    let student = StudentsT::new(0.0, 1.0, (others - 1) as f64).expect("there are several others");
    student.sf(distance / (1.0 + 1.0 / others as f64).sqrt())
}

/// Of logarithms in rising order, where greater is better: how many of the first are outliers.
///
/// Each lies more than `floor` below the median of the rest. `risk` is the chance of a false alarm for one value.
pub fn count(sorted: &[f64], floor: f64, risk: f64) -> usize {
    let median = sorted.get(sorted.len() / 2).copied().unwrap_or_default();
    let most = ((MOST_SHARE * sorted.len() as f64) as usize)
        .min(sorted.partition_point(|&value| value < median - floor));
    if most == 0 {
        return 0;
    }
    // A rare fast part would otherwise pass for noise, and hide the slow ones.
    let spread = (sorted[sorted.len() * 3 / 4] - sorted[sorted.len() / 4]).max(floor);
    let kept = &sorted[..sorted.partition_point(|&value| value <= median + 5.0 * spread)];
    let (mut sum, mut squares) = (0.0, 0.0);
    for (index, value) in kept.iter().map(|value| value - median).enumerate().rev() {
        let others = kept.len() - 1 - index;
        if index < most && others >= LEAST_PEERS {
            let mean = sum / others as f64;
            let noise = ((squares - sum * mean) / (others - 1) as f64)
                .sqrt()
                .max(LEAST_NOISE);
            // Among few values, a gap is likelier to open behind several than behind one.
            let ways = if sorted.len() < 30 {
                (index + 1).pow(2) as f64
            } else {
                1.0
            };
            if mean - value > 3.0 * noise && chance((mean - value) / noise, others) * ways < risk {
                return index + 1;
            }
        }
        (sum, squares) = (sum + value, squares + value * value);
    }
    0
}
