//! The acceptance tests, as pure functions of the times.

use crate::parts::Lane;
use harness::timing::paired_interval;
use serde::Serialize;

/// How far the copy may be from the world.
const COPY_TOLERANCE: f64 = 0.02;
/// The most that a run may risk of failing a healthy machine, over all its comparisons.
const FALSE_ALARMS: f64 = 0.05;

/// A test's outcome. They are in order from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

/// One operation in one lane, against the same on the world.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub operation: String,
    /// The lane's time over the world's: the geometric mean over the rounds.
    pub ratio: f64,
    /// The ratio's interval, which a single round does not give.
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
}

impl Comparison {
    /// Compares the slowest rank's times round by round, as one of `comparisons` in the run.
    pub fn new(
        operation: String,
        lane: Lane,
        times: &[f64],
        world: &[f64],
        comparisons: usize,
    ) -> Self {
        let logarithms: Vec<f64> = times
            .iter()
            .zip(world)
            .map(|(time, world)| (time / world).ln())
            .collect();
        let found = paired_interval(&logarithms, 1.0 - FALSE_ALARMS / comparisons as f64);
        let interval = found
            .half_width
            .map(|half| [found.mean - half, found.mean + half].map(|end| end.exp().min(f64::MAX)));
        let [least, most] = if lane == Lane::Copy {
            [1.0 - COPY_TOLERANCE, 1.0 + COPY_TOLERANCE]
        } else {
            [0.0, 1.0]
        };
        let verdict = match interval {
            Some([low, high]) if low > most || high < least => Verdict::Fail,
            Some([low, high]) if low >= least && high <= most => Verdict::Pass,
            _ => Verdict::Inconclusive,
        };
        Self {
            operation,
            ratio: found.mean.exp(),
            interval,
            verdict,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    /// One time, around `usual`, on a machine with noise and stalls.
    fn noisy_time(rng: &mut StdRng, usual: f64, noise: f64) -> f64 {
        let stall = if rng.random_bool(noise / 5.0) {
            3.0
        } else {
            1.0
        };
        usual * stall * rng.random_range(1.0 - noise..1.0 + noise)
    }

    /// The worst of five operations' verdicts on a lane that takes `factor` times as long as the
    /// world, while the machine's speed drifts.
    fn verdict(rng: &mut StdRng, lane: Lane, factor: f64, noise: f64) -> Verdict {
        let mut worst = Verdict::Pass;
        for _ in 0..5 {
            let mut drift = 1.0;
            let mut times = Vec::new();
            let mut world = Vec::new();
            for _ in 0..128 {
                drift *= rng.random_range(0.95..1.05);
                times.push(noisy_time(rng, drift * factor, noise));
                world.push(noisy_time(rng, drift, noise));
            }
            worst = worst.max(Comparison::new(String::new(), lane, &times, &world, 15).verdict);
        }
        worst
    }

    #[test]
    fn verdicts_follow_real_differences_and_not_noise() {
        let mut rng = StdRng::seed_from_u64(1);
        for (lane, factor, noise, expected, runs) in [
            (Lane::Copy, 1.0, 0.05, Verdict::Fail, 0..=1),
            (Lane::Copy, 1.0, 0.5, Verdict::Inconclusive, 195..=200),
            (Lane::Copy, 1.01, 0.001, Verdict::Pass, 150..=200),
            (Lane::Copy, 1.1, 0.05, Verdict::Fail, 190..=200),
            (Lane::Copy, 0.9, 0.05, Verdict::Fail, 190..=200),
            (Lane::Halves, 1.0, 0.05, Verdict::Fail, 0..=3),
            (Lane::Halves, 0.6, 0.05, Verdict::Pass, 200..=200),
            (Lane::Quarters, 1.1, 0.05, Verdict::Fail, 190..=200),
        ] {
            let mut found = 0;
            for _ in 0..200 {
                if verdict(&mut rng, lane, factor, noise) == expected {
                    found += 1;
                }
            }
            assert!(
                runs.contains(&found),
                "{lane:?} at {factor} with noise {noise}: {expected:?} in {found} of 200"
            );
        }
    }

    #[test]
    fn one_round_decides_nothing() {
        assert_eq!(
            Comparison::new(String::new(), Lane::Copy, &[9.0], &[1.0], 1).verdict,
            Verdict::Inconclusive
        );
    }
}
