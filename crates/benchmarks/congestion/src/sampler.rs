//! Times every operation on every rank, and pools them.

use base::stats::{self, Pick};
use harness::timing::{Batch, Estimate};
use harness::{Budget, Timing};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use record::Percentiles;
use std::time::{Duration, Instant};

/// GPCNeT's number of rings. A test whose figure is steady may end after each set of them.
const RINGS: usize = 30;
/// A test whose time is up still runs this many batches.
const LEAST_BATCHES: usize = 3;
/// The histogram's bins are 0.5% wide, from 1 ns to 20 minutes.
const BINS_PER_E: f64 = 200.0;
const BINS: usize = 5600;

/// One test's times so far. Each batch runs on a ring of its own.
pub struct Sampler<'a> {
    /// All the ranks that measure.
    comm: &'a SimpleCommunicator,
    budget: Budget,
    most_in_batch: u64,
    started: Instant,
    /// The operations in the next batch.
    batch_size: u64,
    /// Each batch's time is the mean over the ranks.
    batches: Vec<Batch>,
    /// The histogram of this rank's single operations.
    bins: Vec<u64>,
    is_done: bool,
}

/// The bin of the histogram that holds a time.
fn bin_of(time: Duration) -> usize {
    let nanoseconds = time.as_nanos().max(1) as f64;
    let bin = (nanoseconds.ln() * BINS_PER_E).round() as usize;
    bin.min(BINS - 1)
}

/// The time in the middle of a bin.
fn seconds_of(bin: usize) -> f64 {
    (bin as f64 / BINS_PER_E).exp() / 1e9
}

impl<'a> Sampler<'a> {
    pub fn new(comm: &'a SimpleCommunicator, budget: Budget, most_in_batch: u64) -> Self {
        Self {
            comm,
            budget,
            most_in_batch,
            started: Instant::now(),
            batch_size: 1,
            batches: Vec::new(),
            bins: vec![0; BINS],
            is_done: false,
        }
    }

    /// The number of the next batch, if there is to be one. It is the same on every rank.
    pub fn next_batch(&self) -> Option<usize> {
        if self.is_done {
            None
        } else {
            Some(self.batches.len())
        }
    }

    /// Times one batch, after a warm-up that makes any new connections. Collective.
    pub fn batch(&mut self, mut operation: impl FnMut()) {
        let warmup = self.budget.warmup.unwrap_or(1 + self.batch_size / 10);
        let mut stamps = vec![Instant::now(); self.batch_size as usize + 1];
        self.comm.barrier();
        for _ in 0..warmup {
            operation();
        }
        stamps[0] = Instant::now();
        for stamp in &mut stamps[1..] {
            operation();
            *stamp = Instant::now();
        }
        self.record(&stamps);
    }

    /// Takes in the moments between a batch's operations, and plans the next batch.
    fn record(&mut self, stamps: &[Instant]) {
        for pair in stamps.windows(2) {
            self.bins[bin_of(pair[1] - pair[0])] += 1;
        }
        let own_seconds = (stamps[stamps.len() - 1] - stamps[0]).as_secs_f64();
        let own_elapsed = self.started.elapsed().as_secs_f64();
        let [seconds, elapsed] = self.mean_over_ranks([own_seconds, own_elapsed]);
        let batch = Batch {
            operations: self.batch_size,
            seconds: seconds.max(1e-9),
        };
        self.batches.push(batch);
        self.is_done = self.test_is_over(elapsed);
        self.batch_size = self.size_after(batch);
    }

    fn mean_over_ranks(&self, own: [f64; 2]) -> [f64; 2] {
        let mut sums = [0.0; 2];
        self.sum_over_ranks(&own, &mut sums);
        let mut means = sums.map(|sum| sum / f64::from(self.comm.size()));
        // Sums may differ in their last bit between ranks, which must all decide alike.
        self.comm.process_at_rank(0).broadcast_into(&mut means[..]);
        means
    }

    fn sum_over_ranks<T: Equivalence>(&self, own: &[T], sums: &mut [T]) {
        self.comm.all_reduce_into(own, sums, SystemOperation::sum());
        harness::deadline::progress();
    }

    fn operations_done(&self) -> u64 {
        self.batches.iter().map(|batch| batch.operations).sum()
    }

    fn test_is_over(&self, elapsed: f64) -> bool {
        let is_late = elapsed >= self.budget.seconds() && self.batches.len() >= LEAST_BATCHES;
        if let Some(iterations) = self.budget.iterations {
            // Only a limit of the user's cuts a fixed count short.
            let is_cut_short = is_late && self.budget.limit.is_some();
            return is_cut_short || self.operations_done() >= iterations;
        }
        let ends_set_of_rings = self.batches.len().is_multiple_of(RINGS);
        is_late || (ends_set_of_rings && Estimate::of(&self.batches).is_steady())
    }

    /// The size of batch at which one set of rings fills the time, or the fixed count.
    fn size_after(&self, last: Batch) -> u64 {
        let seconds_per_ring = self.budget.seconds() / RINGS as f64;
        let fitting = (seconds_per_ring / last.seconds * last.operations as f64) as u64;
        let mut size = fitting.min(self.most_in_batch);
        if let Some(iterations) = self.budget.iterations {
            let per_ring = iterations.div_ceil(RINGS as u64);
            let left = iterations.saturating_sub(self.operations_done());
            size = size.min(per_ring).min(left);
        }
        size.max(1)
    }

    /// Pools the times of all ranks. Collective.
    pub fn finish(self) -> Timing {
        let mut bins = vec![0; BINS];
        self.sum_over_ranks(&self.bins, &mut bins);
        let at = |share| seconds_of(stats::percentile_bin(&bins, share, Pick::Covering));
        Timing {
            mean: Estimate::of(&self.batches),
            singles: Percentiles {
                samples: bins.iter().sum(),
                min: at(0.0),
                p1: at(0.01),
                p50: at(0.5),
                p99: at(0.99),
                max: at(1.0),
            },
        }
    }
}
