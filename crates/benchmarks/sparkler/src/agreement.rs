//! Small collectives, by which all ranks decide alike.

use harness::{Job, Team};
use mpi::topology::SimpleCommunicator;

/// Whether a condition holds on any rank.
pub fn on_any_rank(job: &Job, holds_here: bool) -> bool {
    let vote = if holds_here { Some(()) } else { None };
    job.first(vote).is_some()
}

/// The greatest of the ranks' times.
pub fn slowest(seconds: f64) -> f64 {
    Team::new(SimpleCommunicator::world()).slowest(&[seconds])[0]
}
