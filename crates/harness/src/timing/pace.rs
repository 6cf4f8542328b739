//! How many operations to run next, and when to stop.
//!
//! Every rank of a team feeds a [`Pacer`] the same agreed times, so all decide alike without another message.

use super::{Batch, Estimate};

/// A batch is at least this long, so that reading the clock is lost in it.
const BATCH_SECONDS: f64 = 2e-3;
/// And this many times as long as the synchronisation that is timed with it.
const BATCH_OVERHEADS: f64 = 500.0;
/// No case ends with fewer batches, even when its time is up, unless it has a fixed count below that.
const FLOOR_BATCHES: usize = 5;
/// No case ends early with fewer: a shorter run too often meets none of the rare stalls that belong in the mean.
const STEADY_BATCHES: usize = 150;
const WARMUP_SECONDS: f64 = 20e-3;
/// The parts of a case's time that go to the warm-up, and to the mean with the warm-up. Percentiles get the rest.
const WARMUP_SHARE: f64 = 0.1;
const MEAN_SHARE: f64 = 0.85;
const SINGLES_SECONDS: f64 = 30e-3;
const SINGLES: std::ops::RangeInclusive<u64> = 5..=100_000;

/// How long a case may run.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// A fixed number of timed operations.
    pub iterations: Option<u64>,
    /// A fixed number of untimed operations before them.
    pub warmup: Option<u64>,
    /// The user's limit in seconds, which cuts even a fixed count short.
    pub limit: Option<f64>,
    /// The limit for what has no fixed count, when the user gave none.
    pub default_seconds: f64,
}

impl Budget {
    /// A quick look whose figure only guides a choice: these seconds, or fewer if the user asked for less.
    pub fn glance(self, seconds: f64) -> Self {
        Self {
            iterations: None,
            warmup: None,
            limit: None,
            default_seconds: seconds.min(self.limit.unwrap_or(seconds)),
        }
    }

    /// The time for one of several passes that have this budget between them.
    pub fn share(self, passes: usize) -> Self {
        let share = |seconds| seconds / passes as f64;
        Self {
            limit: self.limit.map(share),
            default_seconds: share(self.default_seconds),
            ..self
        }
    }

    fn seconds(&self) -> f64 {
        self.limit.unwrap_or(self.default_seconds)
    }

    /// The limit on a phase that does or does not have a fixed count.
    fn deadline(&self, fixed: Option<u64>, share: f64) -> f64 {
        if fixed.is_some() {
            self.limit.map_or(f64::INFINITY, |limit| limit * MEAN_SHARE)
        } else {
            self.seconds() * share
        }
    }

    /// How many single operations to time, of which each takes these seconds.
    pub(super) fn singles(&self, seconds_each: f64) -> u64 {
        // A hundred samples give a 99th percentile, and are worth most of the time that is left.
        let wanted = (SINGLES_SECONDS / seconds_each).max(100.0);
        let affordable = (self.seconds() * (0.95 - MEAN_SHARE) / seconds_each).min(wanted) as u64;
        affordable
            .min(self.iterations.unwrap_or(u64::MAX))
            .clamp(*SINGLES.start(), *SINGLES.end())
    }
}

/// Runs one or more lanes of a case in rounds. In a round, each lane runs one batch of the same size.
pub struct Pacer {
    budget: Budget,
    target_seconds: f64,
    size: u64,
    /// Operations so far in this phase.
    done: u64,
    warming: bool,
    /// When the timed phase began.
    began: f64,
    next_look: usize,
    lanes: Vec<Vec<Batch>>,
    finished: bool,
}

impl Pacer {
    /// A pacer for batches whose time includes `overhead` seconds of synchronisation.
    pub fn new(budget: Budget, lanes: usize, overhead: f64) -> Self {
        let target_seconds = BATCH_SECONDS.max(BATCH_OVERHEADS * overhead);
        Self {
            budget,
            target_seconds: target_seconds.min(budget.seconds() / (16 * lanes) as f64),
            size: 1,
            done: 0,
            warming: budget.warmup != Some(0),
            began: 0.0,
            next_look: STEADY_BATCHES,
            lanes: vec![Vec::new(); lanes],
            finished: false,
        }
    }

    /// The size of the next round's batches, and whether they count; `None` when the case is over.
    pub fn next_round(&self) -> Option<(u64, bool)> {
        let fixed = if self.warming {
            self.budget.warmup
        } else {
            self.budget.iterations
        };
        let size = fixed.map_or(self.size, |total| {
            // Equal batches, and no sliver at the end.
            let left = total - self.done;
            left.div_ceil((left / self.size).max(1))
        });
        (!self.finished).then_some((size, !self.warming))
    }

    /// Takes in each lane's time for the round, and the time since the case began.
    pub fn record(&mut self, operations: u64, seconds: &[f64], elapsed: f64) {
        self.done += operations;
        let longest = seconds.iter().copied().fold(1e-9, f64::max);
        let fitting = (operations as f64 * self.target_seconds / longest)
            .clamp(1.0, operations as f64 * 8.0) as u64;
        let settled = fitting < 2 * operations;
        if self.warming {
            self.size = fitting;
            let over = elapsed >= self.budget.deadline(self.budget.warmup, WARMUP_SHARE);
            // The first exchange may set up a connection, and so says nothing of the rest.
            let warm = self.done >= 2 && (over || settled && elapsed >= WARMUP_SECONDS);
            if self
                .budget
                .warmup
                .map_or(warm, |total| over || self.done >= total)
            {
                (self.warming, self.done, self.began) = (false, 0, elapsed);
            }
            return;
        }
        // Sizes only grow from here on, and only while batches are far too short: a size that followed every
        // change of speed would weigh fast spells above slow ones.
        self.size = if settled {
            self.size
        } else {
            self.size.max(fitting)
        };
        self.lanes
            .iter_mut()
            .zip(seconds)
            .for_each(|(lane, &seconds)| {
                lane.push(Batch {
                    operations,
                    seconds,
                })
            });
        self.finished = self.is_over(elapsed);
    }

    fn is_over(&mut self, elapsed: f64) -> bool {
        let rounds = self.lanes[0].len();
        // A fixed warm-up with no limit of the user's is not the timed phase's concern.
        let spent = if self.budget.limit.is_none() && self.budget.warmup.is_some() {
            elapsed - self.began
        } else {
            elapsed
        };
        let after_next = spent + (elapsed - self.began) / rounds as f64;
        if rounds >= FLOOR_BATCHES
            && after_next >= self.budget.deadline(self.budget.iterations, MEAN_SHARE)
        {
            return true;
        }
        if let Some(total) = self.budget.iterations {
            return self.done >= total;
        }
        // Each look is a chance to stop on a lucky streak, so the looks are few.
        let look = rounds >= self.next_look;
        self.next_look *= 1 + usize::from(look);
        look && self.lanes.iter().all(|lane| Estimate::of(lane).is_steady())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    const FREE: Budget = Budget {
        iterations: None,
        warmup: None,
        limit: None,
        default_seconds: 1.0,
    };

    /// Runs a case whose batches take `time(operations)`. Returns the estimate, the warm-up count and the time taken.
    fn simulate(budget: Budget, mut time: impl FnMut(u64) -> f64) -> (Estimate, u64, f64) {
        let (mut pacer, mut elapsed, mut warmup) = (Pacer::new(budget, 1, 0.0), 0.0, 0);
        while let Some((operations, counts)) = pacer.next_round() {
            let seconds = time(operations);
            elapsed += seconds;
            warmup += if counts { 0 } else { operations };
            pacer.record(operations, &[seconds], elapsed);
        }
        (Estimate::of(&pacer.lanes[0]), warmup, elapsed)
    }

    #[test]
    fn fixed_counts_are_exact() {
        for (iterations, warmup) in [
            (1, 0),
            (1, 1),
            (7, 3),
            (150_000, 150_000),
            (1_000_003, 0),
            (5_000_000, 9),
        ] {
            let budget = Budget {
                iterations: Some(iterations),
                warmup: Some(warmup),
                ..FREE
            };
            let (estimate, warmed, _) = simulate(budget, |operations| operations as f64 * 1e-6);
            assert_eq!((estimate.iterations, warmed), (iterations, warmup));
            assert!((estimate.seconds - 1e-6).abs() < 1e-15);
        }
    }

    #[test]
    fn a_quiet_case_ends_early_and_a_noisy_one_on_time() {
        let mut rng = StdRng::seed_from_u64(1);
        let (quiet, _, seconds) =
            simulate(FREE, |n| n as f64 * 1e-6 * rng.random_range(0.99..1.01));
        assert!(quiet.is_steady() && seconds < 0.35, "{seconds}");
        let (noisy, _, seconds) = simulate(FREE, |n| n as f64 * 1e-6 * rng.random_range(0.2..1.8));
        assert!(
            !noisy.is_steady() && (0.8..0.9).contains(&seconds),
            "{seconds}"
        );
        let endless = Budget {
            iterations: Some(u64::MAX),
            warmup: Some(u64::MAX),
            limit: Some(2.0),
            ..FREE
        };
        assert!(simulate(endless, |n| n as f64 * 1e-6).2 < 2.0);
    }

    #[test]
    fn slow_operations_get_a_floor_on_their_samples() {
        let (estimate, ..) = simulate(FREE, |operations| operations as f64 * 3.0);
        assert_eq!((estimate.iterations, FREE.singles(3.0)), (5, 5));
    }

    #[test]
    fn the_interval_covers_the_true_mean() {
        // Each process has a mean of 1: (correlation of neighbouring batches, its size, chance of a stall, slow swing).
        for (correlation, noise, stalls, swing) in [
            (0.0, 0.05, 0.0, 0.0),
            (0.7, 0.03, 0.0, 0.0),
            (0.9, 0.01, 0.0, 0.0),
            (0.9, 0.1, 0.0, 0.0),
            (0.0, 0.02, 0.02, 0.0),
            (0.0, 0.02, 0.0, 0.03),
            (0.8, 0.03, 0.02, 0.03),
        ] {
            let mut rng = StdRng::seed_from_u64(2);
            let mut covers = || {
                let (mut state, mut phase) = (
                    rng.random_range(-1.7..1.7),
                    rng.random_range(0.0..std::f64::consts::TAU),
                );
                let (estimate, ..) = simulate(FREE, |operations| {
                    state = correlation * state
                        + (1.0_f64 - correlation * correlation).sqrt()
                            * rng.random_range(-1.73..1.73);
                    phase += std::f64::consts::TAU / 150.0;
                    // A Pareto tail of index 2 and mean 1, whose variance is infinite.
                    let stall = if rng.random_bool(stalls) {
                        0.5 / rng.random::<f64>().sqrt()
                    } else {
                        0.0
                    };
                    operations as f64
                        * 1e-6
                        * (1.0 + noise * state + stall - stalls + swing * phase.sin())
                });
                estimate
                    .interval()
                    .is_some_and(|[low, high]| (low..=high).contains(&1e-6))
            };
            let covered = (0..1000).filter(|_| covers()).count();
            println!("{correlation} {noise} {stalls} {swing}: {covered} of 1000");
            assert!(
                covered >= 900,
                "{correlation} {noise} {stalls} {swing}: {covered} of 1000"
            );
        }
    }
}
