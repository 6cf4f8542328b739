//! Small collectives, by which all ranks decide alike.

use harness::Job;

/// Whether a condition holds on any rank.
pub fn on_any_rank(job: &Job, holds_here: bool) -> bool {
    let vote = if holds_here { Some(()) } else { None };
    job.first(vote).is_some()
}
