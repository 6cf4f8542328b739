//! How many operations to run next, and when to stop.
//!
//! Every rank of a team feeds a [`Pacer`] the same agreed times, so all decide alike without
//! another message.

use super::{Batch, Budget, Estimate};

/// A batch is at least this long, so that reading the clock is lost in it.
const BATCH_SECONDS: f64 = 2e-3;
/// A batch is also this many times as long as the synchronisation that is timed with it.
const BATCH_OVERHEADS: f64 = 500.0;
/// Batches are short enough that this many rounds fit a case's time.
const LEAST_ROUNDS: usize = 16;
/// A batch has at most this many times the operations of the one before.
const MOST_GROWTH: f64 = 8.0;
/// No case ends with fewer batches, even when its time is up, unless it has a fixed count below
/// that.
const FLOOR_BATCHES: usize = 5;
/// No case ends early with fewer: a shorter run too often meets none of the rare stalls that belong
/// in the mean.
const STEADY_BATCHES: usize = 150;
/// Independent noise leaves 0.71 of an interval's width after twice the batches, and 0.5 after four
/// times. One that keeps more than this of both follows the machine's drift, and has stopped
/// narrowing. Widths are noisy, so one comparison alone would often end a case that still gains.
const NARROWING: f64 = 0.8;
/// A warm-up with no fixed count lasts at least this long, if the case has the time.
const WARMUP_SECONDS: f64 = 20e-3;
/// The share of a case's time after which the warm-up must end.
const WARMUP_SHARE: f64 = 0.1;
/// The share after which the batches for the mean must end.
const MEAN_SHARE: f64 = 0.85;
/// The share after which the single operations for the percentiles must end.
const SINGLES_SHARE: f64 = 0.95;
/// Single operations are timed for about this long, within these counts.
const SINGLES_SECONDS: f64 = 30e-3;
const FEWEST_SINGLES: u64 = 5;
const MOST_SINGLES: u64 = 100_000;

/// The limit on a phase that does or does not have a fixed count.
fn deadline(budget: &Budget, fixed_count: Option<u64>, share: f64) -> f64 {
    match (fixed_count, budget.limit) {
        (None, _) => budget.seconds() * share,
        (Some(_), Some(limit)) => limit * MEAN_SHARE,
        (Some(_), None) => f64::INFINITY,
    }
}

/// How many single operations to time, of which each takes these seconds.
pub fn singles(budget: &Budget, seconds_each: f64) -> u64 {
    // A hundred samples give a 99th percentile, and are worth most of the time that is left.
    let wanted = (SINGLES_SECONDS / seconds_each).max(100.0);
    let affordable = budget.seconds() * (SINGLES_SHARE - MEAN_SHARE) / seconds_each;
    let mut count = affordable.min(wanted) as u64;
    if let Some(iterations) = budget.iterations {
        count = count.min(iterations);
    }
    count.clamp(FEWEST_SINGLES, MOST_SINGLES)
}

/// One batch in each lane.
pub struct Round {
    /// The operations in each of its batches.
    pub operations: u64,
    /// Whether its times are thrown away.
    pub is_warmup: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Warmup,
    Timed,
    Finished,
}

/// Runs one or more lanes of a case in rounds. A lane is one of the loops that take turns in a
/// case, such as the same collective on each of several communicators.
pub struct Pacer {
    budget: Budget,
    /// How long a batch should take.
    target_seconds: f64,
    /// The operations in a batch.
    batch_size: u64,
    phase: Phase,
    /// The operations so far in this phase.
    done: u64,
    /// The seconds from the start of the case to the end of its warm-up.
    warmup_seconds: f64,
    /// The number of rounds at which it next asks whether the figures are steady.
    next_look: usize,
    /// The timed batches of each lane.
    lanes: Vec<Vec<Batch>>,
}

impl Pacer {
    /// A pacer for batches whose time includes `overhead` seconds of synchronisation.
    pub fn new(budget: Budget, lanes: usize, overhead: f64) -> Self {
        let wanted_seconds = BATCH_SECONDS.max(BATCH_OVERHEADS * overhead);
        let affordable_seconds = budget.seconds() / (LEAST_ROUNDS * lanes) as f64;
        Self {
            budget,
            target_seconds: wanted_seconds.min(affordable_seconds),
            batch_size: 1,
            phase: match budget.warmup {
                Some(0) => Phase::Timed,
                _ => Phase::Warmup,
            },
            done: 0,
            warmup_seconds: 0.0,
            next_look: STEADY_BATCHES,
            lanes: vec![Vec::new(); lanes],
        }
    }

    /// The next round, or `None` when the case is over.
    pub fn next_round(&self) -> Option<Round> {
        let fixed_count = match self.phase {
            Phase::Warmup => self.budget.warmup,
            Phase::Timed => self.budget.iterations,
            Phase::Finished => return None,
        };
        let operations = match fixed_count {
            None => self.batch_size,
            Some(total) => {
                // What is left is cut into equal batches, so that the last is no sliver.
                let left = total - self.done;
                let batches = (left / self.batch_size).max(1);
                left.div_ceil(batches)
            }
        };
        Some(Round {
            operations,
            is_warmup: self.phase == Phase::Warmup,
        })
    }

    /// Takes in each lane's time for the round, and the time since the case began.
    pub fn record(&mut self, operations: u64, seconds: &[f64], elapsed: f64) {
        self.done += operations;
        let longest = seconds.iter().copied().fold(1e-9, f64::max);
        let fitting_size = (operations as f64 * self.target_seconds / longest)
            .clamp(1.0, operations as f64 * MOST_GROWTH) as u64;
        let was_too_short = fitting_size >= 2 * operations;

        if self.phase == Phase::Warmup {
            self.batch_size = fitting_size;
            if self.warmup_is_over(was_too_short, elapsed) {
                self.phase = Phase::Timed;
                self.done = 0;
                self.warmup_seconds = elapsed;
            }
            return;
        }

        // Sizes only grow from here on, and only while batches are far too short: a size that
        // followed every change of speed would weigh fast spells above slow ones.
        if was_too_short {
            self.batch_size = self.batch_size.max(fitting_size);
        }
        for (lane, &seconds) in self.lanes.iter_mut().zip(seconds) {
            lane.push(Batch {
                operations,
                seconds,
            });
        }
        if self.case_is_over(elapsed) {
            self.phase = Phase::Finished;
        }
    }

    fn warmup_is_over(&self, batch_was_too_short: bool, elapsed: f64) -> bool {
        let is_late = elapsed >= deadline(&self.budget, self.budget.warmup, WARMUP_SHARE);
        if let Some(total) = self.budget.warmup {
            return is_late || self.done >= total;
        }
        // The first exchange may set up a connection, and so says nothing of the rest.
        if self.done < 2 {
            return false;
        }
        is_late || (!batch_was_too_short && elapsed >= WARMUP_SECONDS)
    }

    fn case_is_over(&mut self, elapsed: f64) -> bool {
        let rounds = self.lanes[0].len();
        let timed_seconds = elapsed - self.warmup_seconds;
        // A fixed warm-up with no limit of the user's is not the timed phase's concern.
        let spent = if self.budget.limit.is_none() && self.budget.warmup.is_some() {
            timed_seconds
        } else {
            elapsed
        };
        let after_next_round = spent + timed_seconds / rounds as f64;
        let limit = deadline(&self.budget, self.budget.iterations, MEAN_SHARE);
        if rounds >= FLOOR_BATCHES && after_next_round >= limit {
            return true;
        }
        if let Some(total) = self.budget.iterations {
            return self.done >= total;
        }
        // Each look is a chance to stop on a lucky streak, so the looks are few.
        if rounds < self.next_look {
            return false;
        }
        self.next_look *= 2;
        if self.lanes.iter().all(|lane| Estimate::of(lane).is_steady()) {
            return true;
        }
        // A user who gives a time wants it spent. Lanes are compared with each other, and drift
        // cancels between them, so more rounds still pay there.
        match &self.lanes[..] {
            [lane] if self.budget.limit.is_none() => has_stopped_narrowing(lane),
            _ => false,
        }
    }
}

/// Whether the first quarter of these batches, and the first half, gave about as narrow an interval
/// as all do.
fn has_stopped_narrowing(batches: &[Batch]) -> bool {
    let count = batches.len();
    let spread_of_first = |count: usize| Estimate::of(&batches[..count]).spread;
    match (
        spread_of_first(count / 4),
        spread_of_first(count / 2),
        spread_of_first(count),
    ) {
        (Some(quarter), Some(half), Some(all)) => all > NARROWING * quarter.max(half),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};
    use std::f64::consts::TAU;

    const FREE: Budget = Budget {
        iterations: None,
        warmup: None,
        limit: None,
        default_seconds: 1.0,
    };

    struct Simulated {
        estimate: Estimate,
        /// The operations of the warm-up.
        warmup: u64,
        /// The time of the whole case.
        seconds: f64,
    }

    /// Runs a case whose batches take `time(operations)`.
    fn simulate(budget: Budget, mut time: impl FnMut(u64) -> f64) -> Simulated {
        let mut pacer = Pacer::new(budget, 1, 0.0);
        let mut elapsed = 0.0;
        let mut warmup = 0;
        while let Some(round) = pacer.next_round() {
            let seconds = time(round.operations);
            elapsed += seconds;
            if round.is_warmup {
                warmup += round.operations;
            }
            pacer.record(round.operations, &[seconds], elapsed);
        }
        Simulated {
            estimate: Estimate::of(&pacer.lanes[0]),
            warmup,
            seconds: elapsed,
        }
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
            let case = simulate(budget, |operations| operations as f64 * 1e-6);
            assert_eq!(case.estimate.iterations, iterations);
            assert_eq!(case.warmup, warmup);
            assert!((case.estimate.seconds - 1e-6).abs() < 1e-15);
        }
    }

    #[test]
    fn a_quiet_case_ends_early_and_a_noisy_one_on_time() {
        let mut rng = StdRng::seed_from_u64(1);
        let quiet = simulate(FREE, |n| n as f64 * 1e-6 * rng.random_range(0.99..1.01));
        assert!(quiet.estimate.is_steady());
        assert!(quiet.seconds < 0.35, "{}", quiet.seconds);
        let one_second = Budget {
            limit: Some(1.0),
            ..FREE
        };
        let noisy = simulate(one_second, |n| n as f64 * 1e-6 * rng.random_range(0.2..1.8));
        assert!(!noisy.estimate.is_steady());
        assert!((0.8..0.9).contains(&noisy.seconds), "{}", noisy.seconds);
        let endless = Budget {
            iterations: Some(u64::MAX),
            warmup: Some(u64::MAX),
            limit: Some(2.0),
            ..FREE
        };
        assert!(simulate(endless, |n| n as f64 * 1e-6).seconds < 2.0);
    }

    #[test]
    fn a_drifting_case_ends_when_its_interval_stops_narrowing() {
        let mut speed = 1e-6;
        let drifting = simulate(FREE, |operations| {
            speed *= 1.001;
            operations as f64 * speed
        });
        assert!(!drifting.estimate.is_steady());
        assert_eq!(drifting.estimate.batches, STEADY_BATCHES);
    }

    #[test]
    fn independent_noise_seldom_ends_a_case_early() {
        let mut rng = StdRng::seed_from_u64(3);
        let mut early = 0;
        for _ in 0..1000 {
            let case = simulate(FREE, |n| n as f64 * 1e-6 * rng.random_range(0.5..1.5));
            if case.seconds < 0.8 {
                early += 1;
            }
        }
        println!("{early} of 1000");
        assert!(early < 250, "{early} of 1000");
    }

    #[test]
    fn slow_operations_get_a_floor_on_their_samples() {
        let case = simulate(FREE, |operations| operations as f64 * 3.0);
        assert_eq!(case.estimate.iterations, 5);
        assert_eq!(singles(&FREE, 3.0), 5);
    }

    /// A machine whose operations take 1 µs in the mean.
    #[derive(Debug)]
    struct Machine {
        /// The correlation of the noise in neighbouring batches.
        correlation: f64,
        /// The standard deviation of that noise, as a share of the mean.
        noise: f64,
        /// The chance of a stall in a batch.
        stalls: f64,
        /// The amplitude of a slow swing, as a share of the mean.
        swing: f64,
    }

    impl Machine {
        /// Runs one case, and says whether its interval holds the true mean.
        fn interval_covers_mean(&self, rng: &mut StdRng) -> bool {
            let mut state = rng.random_range(-1.7..1.7);
            let mut phase = rng.random_range(0.0..TAU);
            let fresh_share = (1.0 - self.correlation * self.correlation).sqrt();
            let case = simulate(FREE, |operations| {
                state = self.correlation * state + fresh_share * rng.random_range(-1.73..1.73);
                phase += TAU / 150.0;
                // A stall has a Pareto tail of index 2 and mean 1, whose variance is infinite.
                let stall = if rng.random_bool(self.stalls) {
                    0.5 / rng.random::<f64>().sqrt()
                } else {
                    0.0
                };
                let slowdown =
                    1.0 + self.noise * state + stall - self.stalls + self.swing * phase.sin();
                operations as f64 * 1e-6 * slowdown
            });
            let interval = case.estimate.interval();
            interval.is_some_and(|[low, high]| (low..=high).contains(&1e-6))
        }
    }

    #[test]
    fn the_interval_covers_the_true_mean() {
        for (correlation, noise, stalls, swing) in [
            (0.0, 0.05, 0.0, 0.0),
            (0.7, 0.03, 0.0, 0.0),
            (0.9, 0.01, 0.0, 0.0),
            (0.9, 0.1, 0.0, 0.0),
            (0.0, 0.02, 0.02, 0.0),
            (0.0, 0.02, 0.0, 0.03),
            (0.8, 0.03, 0.02, 0.03),
        ] {
            let machine = Machine {
                correlation,
                noise,
                stalls,
                swing,
            };
            let mut rng = StdRng::seed_from_u64(2);
            let mut covered = 0;
            for _ in 0..1000 {
                if machine.interval_covers_mean(&mut rng) {
                    covered += 1;
                }
            }
            println!("{correlation} {noise} {stalls} {swing}: {covered} of 1000");
            assert!(covered >= 900, "{machine:?}: {covered} of 1000");
        }
    }
}
