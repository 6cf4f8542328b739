//! Times one operation on every communicator, and checks its results.

use crate::call::Call;
use crate::operation::{Kind, Operation};
use crate::overlap::{self, Overlap};
use harness::timing::{Estimate, percentiles};
use harness::{Budget, Clock, Job, Result, Team, Timing};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use serde::{Deserialize, Serialize};

/// One rank's times for one operation in one lane.
#[derive(Serialize, Deserialize)]
pub struct Timings {
    pub latency: Timing,
    /// Only a broadcast among several ranks has this.
    pub completion: Option<Completion>,
    /// Only a non-blocking operation among several ranks has this.
    pub overlap: Option<Overlap>,
}

/// The time until the last rank has a broadcast's data.
#[derive(Serialize, Deserialize)]
pub struct Completion {
    pub timing: Timing,
    /// The most that the ranks' clocks can disagree, in seconds.
    pub clock_error: f64,
}

/// One operation's times, with an element for each lane.
pub struct Measured {
    /// This rank's timings.
    pub own: Vec<Timings>,
    /// The slowest rank's seconds in each round.
    pub rounds: Vec<Vec<f64>>,
}

/// The place of a lane's buffers among the calls. The world and its copy share theirs, so that they
/// differ in nothing but the communicator.
fn call_of_lane(lane: usize) -> usize {
    lane.saturating_sub(1)
}

/// `comms` has this rank's communicator in each lane. Collective.
pub fn in_all_lanes(
    job: &mut Job,
    team: &Team,
    comms: &[SimpleCommunicator],
    operation: Operation,
    budget: Budget,
) -> Result<Measured> {
    let mut calls = Vec::new();
    for (lane, comm) in comms.iter().enumerate() {
        if call_of_lane(lane) == calls.len() {
            calls.push(Call::new(job, operation, comm)?);
        }
    }
    let batches_of_lane = team.interleave(budget, Clock::Own, comms.len(), |lane, count| {
        calls[call_of_lane(lane)].repeat(&comms[lane], count);
    });
    let mut rounds = Vec::new();
    for batches in &batches_of_lane {
        let seconds: Vec<f64> = batches.iter().map(|batch| batch.seconds).collect();
        rounds.push(team.slowest(&seconds));
    }

    let lane_budget = budget.share(comms.len());
    let mut own = Vec::new();
    for (lane, comm) in comms.iter().enumerate() {
        let call = &mut calls[call_of_lane(lane)];
        let mean = Estimate::of(&batches_of_lane[lane]);
        let wrong_after_batches = call.verify(comm);
        call.prepare(comm);

        let count = team.affordable_singles(lane_budget, mean.seconds);
        let singles = team.singles(count, || call.repeat(comm, 1));
        let completion = if operation.kind == Kind::Broadcast && comm.size() > 1 {
            Some(time_completion(call, comm, lane_budget, mean.seconds))
        } else {
            None
        };
        let overlap = if operation.is_nonblocking && comm.size() > 1 {
            Some(overlap::measure(call, comm, lane_budget, mean.seconds))
        } else {
            None
        };
        let latency = Timing {
            mean,
            singles: percentiles(&singles),
        };
        own.push(Timings {
            latency,
            completion,
            overlap,
        });
        if operation.bytes > 0 {
            job.check("payload", wrong_after_batches.or_else(|| call.verify(comm)));
        }
    }
    Ok(Measured { own, rounds })
}

fn time_completion(
    call: &mut Call,
    comm: &SimpleCommunicator,
    budget: Budget,
    seconds_each: f64,
) -> Completion {
    let team = Team::new(comm.duplicate());
    let (timing, clock_error) = team.completion(budget, seconds_each, || call.repeat(comm, 1));
    Completion {
        timing,
        clock_error,
    }
}
