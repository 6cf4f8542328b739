//! How far noise reaches beyond what has been seen of it.
//!
//! The far tail of nearly any distribution has the generalised Pareto form: the chance of exceeding
//! its start by x is (1 + θx)^-α. A small α is a heavy tail, and a large one an exponential tail. A
//! few values do not settle θ or α, so a chance is averaged over all that they allow: over α
//! exactly, from a gamma prior, and over θ on a grid.

/// Figures that are rounded alike are not free of noise, and are taken to have this much.
pub const LEAST_NOISE: f64 = 0.001;
/// The tail is the largest tenth of the values, within these bounds.
const FEWEST_VALUES: usize = 8;
const MOST_VALUES: usize = 200;
/// The prior of α has a mean of 8, and 7% of it is heavier than Student's t with 3 degrees.
const PRIOR_SHAPE: f64 = 4.0;
const PRIOR_RATE: f64 = 0.5;
/// The grid has these powers of √2, over the mean excess.
const GRID: std::ops::RangeInclusive<i32> = -22..=10;

/// One θ, with what the values say of it and of its α.
struct Curve {
    theta: f64,
    /// The rate of α's gamma distribution.
    rate: f64,
    weight: f64,
}

/// The upper tail of some noise.
pub struct Tail {
    start: f64,
    /// The share of the values that lie beyond the start.
    share: f64,
    /// The shape of α's gamma distribution.
    shape: f64,
    curves: Vec<Curve>,
}

impl Tail {
    /// Fits at least two values, which are in falling order. So many more lie `beyond` the first,
    /// and are left out because they are in question.
    pub fn fit(falling: &[f64], beyond: usize) -> Self {
        // The smallest quarter may be unusually good parts, which say nothing of the other side.
        let usable = falling.len() - 1 - falling.len() / 4;
        let count = (falling.len() / 10)
            .clamp(FEWEST_VALUES, MOST_VALUES)
            .min(usable);
        let start = falling[count];
        let excesses: Vec<f64> = falling[..count]
            .iter()
            .map(|value| (value - start).max(LEAST_NOISE))
            .collect();
        let mean = base::stats::mean(&excesses);
        let shape = PRIOR_SHAPE + count as f64;

        let mut curves = Vec::new();
        for step in GRID {
            let theta = std::f64::consts::SQRT_2.powi(step) / mean;
            let sum: f64 = excesses.iter().map(|excess| (theta * excess).ln_1p()).sum();
            let rate = PRIOR_RATE + sum + beyond as f64 * (theta * excesses[0]).ln_1p();
            // Until they are scaled below, the weights are logarithms of the likelihood.
            let weight = count as f64 * theta.ln() - sum - shape * rate.ln();
            curves.push(Curve {
                theta,
                rate,
                weight,
            });
        }
        let greatest = curves
            .iter()
            .map(|curve| curve.weight)
            .fold(f64::MIN, f64::max);
        for curve in &mut curves {
            curve.weight = (curve.weight - greatest).exp();
        }
        Self {
            start,
            share: count as f64 / falling.len() as f64,
            shape,
            curves,
        }
    }

    /// The chance that so many values, which all exceed `known`, all exceed `level` too.
    pub fn chance_given(&self, known: f64, level: f64, values: usize) -> f64 {
        let mut sum = 0.0;
        let mut total_weight = 0.0;
        for curve in &self.curves {
            let depth = |value: f64| (curve.theta * (value - self.start).max(0.0)).ln_1p();
            let further = values as f64 * (depth(level) - depth(known));
            sum += curve.weight * (curve.rate / (curve.rate + further)).powf(self.shape);
            total_weight += curve.weight;
        }
        sum / total_weight
    }

    /// The chance that so many new values all exceed a level in the tail.
    pub fn chance(&self, level: f64, values: usize) -> f64 {
        self.share.powi(values as i32) * self.chance_given(self.start, level, values)
    }
}

/// The least distance from `floor` up that `shows`, or infinity if a hundredfold fault would not.
pub fn least_distance(floor: f64, shows: impl Fn(f64) -> bool) -> f64 {
    let mut low = floor;
    let mut high = 100f64.ln();
    if shows(low) {
        return low;
    }
    if !shows(high) {
        return f64::INFINITY;
    }
    while high - low > 0.004 {
        let middle = (low + high) / 2.0;
        if shows(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The quantiles of a distribution, given the value that has each chance of being exceeded.
    fn falling(count: usize, value: impl Fn(f64) -> f64) -> Vec<f64> {
        (0..count)
            .map(|place| value((place as f64 + 0.5) / count as f64))
            .collect()
    }

    #[test]
    fn a_heavy_tail_is_followed_past_its_last_value() {
        let pareto = |chance: f64| 0.01 * chance.powf(-1.0 / 3.0);
        let tail = Tail::fit(&falling(2000, pareto), 0);
        // The last chance is that of one value in fifty such samples.
        for (chance, factor) in [(1e-2, 1.5), (1e-3, 1.5), (1e-5, 3.0)] {
            let ratio = tail.chance(pareto(chance), 1) / chance;
            assert!((1.0 / factor..factor).contains(&ratio), "{chance}: {ratio}");
        }
    }

    #[test]
    fn a_light_tail_is_never_taken_for_lighter() {
        let exponential = |chance: f64| -0.02 * chance.ln();
        for count in [8, 100, 2000] {
            let tail = Tail::fit(&falling(count, exponential), 0);
            let chance = tail.chance(exponential(1e-6), 1);
            assert!((1e-6..1e-2).contains(&chance), "{count}: {chance}");
        }
    }
}
