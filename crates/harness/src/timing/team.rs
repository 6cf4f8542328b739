//! The timing loops.

use super::clocks::{CommonClock, Reading};
use super::pace::{self, Pacer};
use super::{Batch, Budget, Estimate, Timing, percentiles};
use base::stats::{self, Pick};
use itertools::Itertools;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::time::Instant;

/// A rank that waits for an agreed moment yields its core until it is this near, and then spins.
const SPIN_SECONDS: f64 = 20e-6;

/// Whose time a batch takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Each rank's own, from a common barrier to the end of its loop. For latencies.
    Own,
    /// The first rank's, from before any rank starts until after the last has ended. For rates:
    /// ranks that run one after another, or that start late, cannot make it look shorter.
    Window,
}

/// The ranks that take part in a case.
pub struct Team {
    comm: SimpleCommunicator,
}

/// One rank's stay in one operation.
struct Span {
    entry: Instant,
    exit: Instant,
}

/// The lane that runs in this turn of a round. Each lane takes each place in turn, and the order
/// reverses, so that none always follows another.
fn lane_in_turn(round: usize, turn: usize, lanes: usize) -> usize {
    let place = if round.is_multiple_of(2) {
        turn
    } else {
        lanes - 1 - turn
    };
    (round / 2 + place) % lanes
}

impl Team {
    /// The ranks of a communicator, which the team uses only between batches.
    pub fn new(comm: SimpleCommunicator) -> Self {
        Self { comm }
    }

    /// Times an operation: its mean over batches, then its spread. The first rank has the result.
    pub fn measure(&self, budget: Budget, clock: Clock, mut operation: impl FnMut()) -> Timing {
        let batches = self.interleave(budget, clock, 1, |_, count| {
            for _ in 0..count {
                operation();
            }
        });
        let mean = Estimate::of(&batches[0]);
        let own = self.singles(self.affordable_singles(budget, mean.seconds), operation);
        let singles = match clock {
            Clock::Own => percentiles(&own),
            Clock::Window => percentiles(&self.slowest(&own)),
        };
        Timing { mean, singles }
    }

    /// Times several lanes in turn, so that all meet the same noise. `run(lane, count)` is the
    /// timed loop. Returns this rank's batches for each lane.
    pub fn interleave(
        &self,
        budget: Budget,
        clock: Clock,
        lanes: usize,
        mut run: impl FnMut(usize, u64),
    ) -> Vec<Vec<Batch>> {
        let began = Instant::now();
        let mut pacer = Pacer::new(budget, lanes, self.overhead(clock));
        let mut batches = vec![Vec::new(); lanes];
        // The time since the case began follows the lanes' times, so that one allreduce agrees on
        // all.
        let mut times = vec![0.0; lanes + 1];
        let mut round_number = 0;
        while let Some(round) = pacer.next_round() {
            let operations = round.operations;
            for turn in 0..lanes {
                let lane = lane_in_turn(round_number, turn, lanes);
                let seconds = self.time_batch(clock, || run(lane, operations));
                times[lane] = seconds;
                if !round.is_warmup {
                    batches[lane].push(Batch {
                        operations,
                        seconds,
                    });
                }
            }
            times[lanes] = began.elapsed().as_secs_f64();
            let agreed = self.slowest(&times);
            pacer.record(operations, &agreed[..lanes], agreed[lanes]);
            round_number += 1;
        }
        batches
    }

    /// The time of an empty batch: the best of three, on the slowest rank.
    fn overhead(&self, clock: Clock) -> f64 {
        let mut least = f64::INFINITY;
        for _ in 0..3 {
            least = least.min(self.time_batch(clock, || {}));
        }
        self.greatest(least)
    }

    fn time_batch(&self, clock: Clock, run: impl FnOnce()) -> f64 {
        self.comm.barrier();
        let start = Instant::now();
        if clock == Clock::Window {
            self.comm.process_at_rank(0).broadcast_into(&mut 0_i32);
        }
        run();
        if clock == Clock::Window {
            self.comm.barrier();
        }
        start.elapsed().as_secs_f64().max(1e-9)
    }

    /// The number of single operations that the budget allows, the same on every rank.
    pub fn affordable_singles(&self, budget: Budget, seconds_each: f64) -> u64 {
        pace::singles(&budget, self.greatest(seconds_each))
    }

    /// This rank's time for each of `count` operations, run back to back with one reading of the
    /// clock between.
    pub fn singles(&self, count: u64, mut operation: impl FnMut()) -> Vec<f64> {
        let mut stamps = vec![Instant::now(); count as usize + 1];
        self.comm.barrier();
        // The first operation takes up the ranks' skew in leaving the barrier, and is not counted.
        for stamp in &mut stamps {
            operation();
            crate::deadline::progress();
            *stamp = Instant::now();
        }
        stamps
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).as_secs_f64())
            .collect()
    }

    /// Times lone operations from the first rank's entry to the last rank's return. Also gives the
    /// most that the ranks' clocks can disagree, in seconds.
    pub fn completion(
        &self,
        budget: Budget,
        seconds_each: f64,
        mut operation: impl FnMut(),
    ) -> (Timing, f64) {
        let epoch = Instant::now();
        let before = Reading::take(&self.comm, epoch);
        let notice = self.notice_seconds();
        let count = self.affordable_singles(budget, seconds_each + notice);
        let mut spans = Vec::with_capacity(count as usize + 1);
        for _ in 0..=count {
            // Ranks leave a barrier at different times, so they start at an agreed moment instead.
            let start = self.greatest(before.now()) + notice;
            if crate::IS_SIMULATED {
                // Each reading of a simulated clock is an event, and a simulated sleep is exact.
                let seconds = (start - before.now()).max(0.0);
                std::thread::sleep(std::time::Duration::from_secs_f64(seconds));
            }
            while before.now() < start - SPIN_SECONDS {
                std::thread::yield_now();
            }
            while before.now() < start {}
            let entry = Instant::now();
            operation();
            let exit = Instant::now();
            spans.push(Span { entry, exit });
        }
        let after = Reading::take(&self.comm, epoch);
        let clock = CommonClock { before, after };

        // The first operation is a warm-up.
        let times = self.first_entry_to_last_exit(&spans[1..], &clock);
        let batches: Vec<Batch> = times
            .iter()
            .map(|&seconds| Batch {
                operations: 1,
                seconds,
            })
            .collect();
        let timing = Timing {
            mean: Estimate::of(&batches),
            singles: percentiles(&times),
        };
        (timing, self.greatest(clock.error()))
    }

    /// How far ahead a moment must be for every rank to hear of it in time: three usual allreduces.
    fn notice_seconds(&self) -> f64 {
        let allreduces = self.singles(9, || {
            self.greatest(0.0);
        });
        let usual = stats::median(allreduces, Pick::Upper).unwrap_or(0.0);
        3.0 * self.greatest(usual) + 1e-6
    }

    /// The seconds of each operation over all ranks, from this rank's span in each.
    fn first_entry_to_last_exit(&self, spans: &[Span], clock: &CommonClock) -> Vec<f64> {
        let mut own = Vec::new();
        for span in spans {
            // The entry is negated, so that the maximum finds the earliest.
            own.push(-clock.seconds(span.entry));
            own.push(clock.seconds(span.exit));
            own.push((span.exit - span.entry).as_secs_f64());
        }
        let maxima = self.slowest(&own);
        let mut times = Vec::new();
        for (&negated_entry, &last_exit, &longest_stay) in maxima.iter().tuples() {
            let first_entry = -negated_entry;
            // No error of the clocks can make it shorter than one rank's own time.
            times.push((last_exit - first_entry).max(longest_stay).max(1e-9));
        }
        times
    }

    /// The greatest of the ranks' values.
    fn greatest(&self, own: f64) -> f64 {
        self.slowest(&[own])[0]
    }

    /// For each position, the greatest of the ranks' values.
    pub fn slowest(&self, own: &[f64]) -> Vec<f64> {
        let mut greatest = vec![0.0; own.len()];
        self.comm
            .all_reduce_into(own, &mut greatest[..], SystemOperation::max());
        crate::deadline::progress();
        greatest
    }
}
