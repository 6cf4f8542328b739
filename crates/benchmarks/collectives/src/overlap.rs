//! How much of a non-blocking operation goes on while the rank computes.

use crate::call::Call;
use harness::timing::Estimate;
use harness::{Budget, Clock, IS_SIMULATED, Team};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use serde::{Deserialize, Serialize};
use std::hint::black_box;
use std::time::Instant;

/// The steps of work whose time gives the rank's speed.
const TRIAL_STEPS: usize = 100_000;
/// The three loops that take turns.
const ALONE: usize = 0;
const WORK: usize = 1;
const BOTH: usize = 2;

/// One rank's mean times, in seconds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Overlap {
    /// A start and its wait.
    pub alone: f64,
    /// The work, which is about as long.
    pub work: f64,
    /// A start, the work and the wait.
    pub both: f64,
}

impl Overlap {
    /// The share of the operation's time that the work hid, as OSU counts it.
    pub fn percent(&self) -> f64 {
        let exposed = (self.both - self.work) / self.alone;
        (100.0 * (1.0 - exposed)).clamp(0.0, 100.0)
    }
}

/// Arithmetic that makes no MPI call. It is a fixed amount, and not a wait for the clock, so that a
/// progress thread that takes the core does not pass for overlap.
fn work(steps: usize) {
    if IS_SIMULATED {
        return harness::simulate_work(steps);
    }
    let mut value = black_box(1.0_f64);
    for _ in 0..steps {
        value = value * 0.5 + 1.0;
    }
    black_box(value);
}

/// The steps of work that take this long on this rank.
fn steps_in(seconds: f64) -> usize {
    let mut least = f64::INFINITY;
    for _ in 0..5 {
        let start = Instant::now();
        work(TRIAL_STEPS);
        least = least.min(start.elapsed().as_secs_f64().max(1e-9));
    }
    (TRIAL_STEPS as f64 * seconds / least).ceil() as usize
}

/// Times the operation, the work and both in turn. `seconds_each` is about the operation's time.
pub fn measure(
    call: &mut Call,
    comm: &SimpleCommunicator,
    budget: Budget,
    seconds_each: f64,
) -> Overlap {
    let team = Team::new(comm.duplicate());
    let steps = steps_in(team.slowest(&[seconds_each])[0]);
    let batches = team.interleave(budget, Clock::Own, 3, |lane, count| match lane {
        ALONE => call.repeat(comm, count),
        WORK => {
            for _ in 0..count {
                work(steps);
            }
        }
        _ => call.repeat_around(comm, count, || work(steps)),
    });
    let mean = |lane: usize| Estimate::of(&batches[lane]).seconds;
    Overlap {
        alone: mean(ALONE),
        work: mean(WORK),
        both: mean(BOTH),
    }
}
