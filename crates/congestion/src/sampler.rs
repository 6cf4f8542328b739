//! Times every operation on every rank, and pools them.

use harness::timing::{Batch, Estimate};
use harness::{Budget, Timing};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use record::Percentiles;
use std::time::Instant;

/// GPCNeT's number of rings. A test whose figure is steady may end after each set of them.
const RINGS: usize = 30;
const LEAST_BATCHES: usize = 3;
/// The histogram's bins are 0.5% wide, from 1 ns to 20 minutes.
const BINS_PER_E: f64 = 200.0;
const BINS: usize = 5600;

pub struct Sampler<'a> {
    /// All the ranks that measure.
    comm: &'a SimpleCommunicator,
    budget: Budget,
    most_in_batch: u64,
    started: Instant,
    size: u64,
    batches: Vec<Batch>,
    bins: Vec<u64>,
    is_done: bool,
}

fn reduce<T: Equivalence + Clone>(
    comm: &SimpleCommunicator,
    own: &[T],
    operation: SystemOperation,
) -> Vec<T> {
    let mut all = own.to_vec();
    comm.all_reduce_into(own, &mut all[..], operation);
    harness::deadline::progress();
    all
}

impl<'a> Sampler<'a> {
    pub fn new(comm: &'a SimpleCommunicator, budget: Budget, most_in_batch: u64) -> Self {
        Self {
            comm,
            budget,
            most_in_batch,
            started: Instant::now(),
            size: 1,
            batches: Vec::new(),
            bins: vec![0; BINS],
            is_done: false,
        }
    }

    /// The number of the next batch, if there is to be one. It is the same on every rank.
    pub fn next(&self) -> Option<usize> {
        (!self.is_done).then_some(self.batches.len())
    }

    /// Times one batch, after a warm-up that makes any new connections.
    pub fn batch(&mut self, mut operation: impl FnMut()) {
        let mut stamps = vec![Instant::now(); self.size as usize + 1];
        self.comm.barrier();
        (0..self.budget.warmup.unwrap_or(1 + self.size / 10)).for_each(|_| operation());
        stamps[0] = Instant::now();
        for stamp in &mut stamps[1..] {
            operation();
            *stamp = Instant::now();
        }
        for time in stamps
            .windows(2)
            .map(|pair| (pair[1] - pair[0]).as_nanos().max(1) as f64)
        {
            self.bins[((time.ln() * BINS_PER_E).round() as usize).min(BINS - 1)] += 1;
        }

        let own = [
            (stamps[stamps.len() - 1] - stamps[0]).as_secs_f64(),
            self.started.elapsed().as_secs_f64(),
        ];
        let mut means = Vec::from_iter(
            reduce(self.comm, &own, SystemOperation::sum())
                .iter()
                .map(|sum| sum / f64::from(self.comm.size())),
        );
        // Sums may differ in their last bit between ranks, which must all decide alike.
        self.comm.process_at_rank(0).broadcast_into(&mut means[..]);
        let (seconds, elapsed) = (means[0].max(1e-9), means[1]);
        self.batches.push(Batch {
            operations: self.size,
            seconds,
        });

        let (limit, done) = (
            self.budget.limit.unwrap_or(self.budget.default_seconds),
            self.batches.iter().map(|batch| batch.operations).sum(),
        );
        let is_late = elapsed >= limit && self.batches.len() >= LEAST_BATCHES;
        self.is_done = match self.budget.iterations {
            Some(all) => all <= done || (is_late && self.budget.limit.is_some()),
            None => {
                is_late
                    || (self.batches.len().is_multiple_of(RINGS)
                        && Estimate::of(&self.batches).is_steady())
            }
        };
        let fitting = (limit / RINGS as f64 / seconds * self.size as f64) as u64;
        let left = self.budget.iterations.map_or(u64::MAX, |all| {
            all.div_ceil(RINGS as u64).min(all.saturating_sub(done))
        });
        self.size = fitting.min(self.most_in_batch).min(left).max(1);
    }

    pub fn finish(self) -> Timing {
        let bins = reduce(self.comm, &self.bins, SystemOperation::sum());
        let mut samples = 0;
        let totals = Vec::from_iter(bins.iter().map(|count| {
            samples += count;
            samples
        }));
        let at = |share: f64| {
            let rank = ((samples as f64 * share).ceil() as u64).max(1);
            (totals.partition_point(|&total| total < rank) as f64 / BINS_PER_E).exp() / 1e9
        };
        let [min, p1, p50, p99, max] = [0.0, 0.01, 0.5, 0.99, 1.0].map(at);
        Timing {
            mean: Estimate::of(&self.batches),
            singles: Percentiles {
                samples,
                min,
                p1,
                p50,
                p99,
                max,
            },
        }
    }
}
