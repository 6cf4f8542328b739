//! The timing loops.

use super::clocks::{CommonClock, Reading};
use super::pace::Pacer;
use super::{Batch, Budget, Estimate, Timing, percentiles};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::time::Instant;

/// Whose time a batch takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Each rank's own, from a common barrier to the end of its loop. For latencies.
    Own,
    /// The first rank's, from before any rank starts until after the last has ended. For rates: ranks that run
    /// one after another, or that start late, cannot make it look shorter.
    Window,
}

/// The ranks that take part in a case.
pub struct Team(SimpleCommunicator);

impl Team {
    /// The ranks of a communicator, which the team uses only between batches.
    pub fn new(comm: SimpleCommunicator) -> Self {
        Self(comm)
    }

    /// Times an operation: its mean over batches, then its spread. The first rank has the result.
    pub fn measure(&self, budget: Budget, clock: Clock, mut operation: impl FnMut()) -> Timing {
        let batches = self.interleave(budget, clock, 1, |_, count| {
            (0..count).for_each(|_| operation())
        });
        let mean = Estimate::of(&batches[0]);
        let own = self.singles(self.affordable_singles(budget, mean.seconds), operation);
        let singles = percentiles(&if clock == Clock::Window {
            self.slowest(&own)
        } else {
            own
        });
        Timing { mean, singles }
    }

    /// Times several lanes in turn, so that all meet the same noise. `run(lane, count)` is the timed loop.
    /// Returns this rank's batches for each lane.
    pub fn interleave(
        &self,
        budget: Budget,
        clock: Clock,
        lanes: usize,
        mut run: impl FnMut(usize, u64),
    ) -> Vec<Vec<Batch>> {
        let began = Instant::now();
        let overhead = (0..3)
            .map(|_| self.batch(clock, || {}))
            .fold(f64::INFINITY, f64::min);
        let mut pacer = Pacer::new(budget, lanes, self.slowest(&[overhead])[0]);
        let (mut batches, mut times) = (vec![Vec::new(); lanes], vec![0.0; lanes + 1]);
        for round in 0.. {
            let Some((operations, counts)) = pacer.next_round() else {
                break;
            };
            for turn in 0..lanes {
                // Each lane takes each place in turn, and the order reverses, so that none always follows another.
                let lane = (round / 2
                    + if round % 2 == 0 {
                        turn
                    } else {
                        lanes - 1 - turn
                    })
                    % lanes;
                times[lane] = self.batch(clock, || run(lane, operations));
                batches[lane].extend(counts.then_some(Batch {
                    operations,
                    seconds: times[lane],
                }));
            }
            times[lanes] = began.elapsed().as_secs_f64();
            let agreed = self.slowest(&times);
            pacer.record(operations, &agreed[..lanes], agreed[lanes]);
        }
        batches
    }

    fn batch(&self, clock: Clock, run: impl FnOnce()) -> f64 {
        self.0.barrier();
        let start = Instant::now();
        if clock == Clock::Window {
            self.0.process_at_rank(0).broadcast_into(&mut 0_i32);
        }
        run();
        if clock == Clock::Window {
            self.0.barrier();
        }
        start.elapsed().as_secs_f64().max(1e-9)
    }

    /// The number of single operations that the budget allows, the same on every rank.
    pub fn affordable_singles(&self, budget: Budget, seconds_each: f64) -> u64 {
        budget.singles(self.slowest(&[seconds_each])[0])
    }

    /// This rank's time for each of `count` operations, run back to back with one reading of the clock between.
    pub fn singles(&self, count: u64, mut operation: impl FnMut()) -> Vec<f64> {
        let mut stamps = vec![Instant::now(); count as usize + 1];
        self.0.barrier();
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

    /// Times lone operations from the first rank's entry to the last rank's return. Also gives the most that the
    /// ranks' clocks can disagree, in seconds.
    pub fn completion(
        &self,
        budget: Budget,
        seconds_each: f64,
        mut operation: impl FnMut(),
    ) -> (Timing, f64) {
        let epoch = Instant::now();
        let before = Reading::take(&self.0, epoch);
        let mut agreements = self.singles(9, || drop(self.slowest(&[0.0])));
        agreements.sort_by(f64::total_cmp);
        let notice = 3.0 * self.slowest(&agreements[4..5])[0] + 1e-6;
        let spans: Vec<[Instant; 2]> = (0..=self.affordable_singles(budget, seconds_each + notice))
            .map(|_| {
                // Ranks leave a barrier at different times, so they start at an agreed moment instead.
                let start = self.slowest(&[before.now()])[0] + notice;
                while before.now() < start - 20e-6 {
                    std::thread::yield_now();
                }
                while before.now() < start {}
                let entry = Instant::now();
                operation();
                [entry, Instant::now()]
            })
            .collect();
        let clock = CommonClock(before, Reading::take(&self.0, epoch));
        let marks = |&[entry, exit]: &[Instant; 2]| {
            [
                -clock.seconds(entry),
                clock.seconds(exit),
                (exit - entry).as_secs_f64(),
            ]
        };
        let extremes = self.slowest(&spans[1..].iter().flat_map(marks).collect::<Vec<_>>());
        // No error of the clocks can make it shorter than one rank's own time.
        let times: Vec<f64> = extremes
            .chunks(3)
            .map(|most| (most[0] + most[1]).max(most[2]).max(1e-9))
            .collect();
        let batches: Vec<Batch> = times
            .iter()
            .map(|&seconds| Batch {
                operations: 1,
                seconds,
            })
            .collect();
        (
            Timing {
                mean: Estimate::of(&batches),
                singles: percentiles(&times),
            },
            self.slowest(&[clock.error()])[0],
        )
    }

    /// For each position, the greatest of the ranks' values.
    pub fn slowest(&self, own: &[f64]) -> Vec<f64> {
        let mut greatest = vec![0.0; own.len()];
        self.0
            .all_reduce_into(own, &mut greatest[..], SystemOperation::max());
        crate::deadline::progress();
        greatest
    }
}
