//! An MPI job that one node ended or held up is run again without that node.

use super::Execution;
use super::dispatch::Attempt;
use super::outcome::Job;
use crate::plan::Groups;
use anyhow::Result;
use base::hostlist;
use launch::Loss;
use launch::task::PROGRESS_FILE;
use record::Record;
use record::folder::Outcome;

const MOST_ATTEMPTS: usize = 4;
/// The status of a program that refuses its input.
const REFUSED: i32 = 2;

/// A node on which a rank died. It sits out only this job.
struct Crash {
    node: usize,
    reason: String,
}

/// Whether an MPI job ended in a way that it cannot explain by itself.
fn is_unexplained(attempt: &Attempt) -> bool {
    let Some(ended) = attempt.launcher() else {
        return false;
    };
    let mut records = ended.outputs.values();
    let record = records.find_map(|text| serde_json::from_str::<Record>(text).ok());
    ended.code.is_some_and(|code| code != 0 && code != REFUSED)
        && record.is_none_or(|record| record.passed())
}

impl Execution<'_> {
    /// The node that the launcher blames for the job's end.
    fn crash(&self, job: &Job, attempt: &Attempt) -> Option<Crash> {
        if attempt.nodes.len() < 2 || !is_unexplained(attempt) {
            return None;
        }
        let loss = Loss::in_log(&attempt.launcher()?.log)?;
        let name = job.aliases.resolve(&loss.host);
        // A launcher may leave out the domain.
        let is_named = |&&node: &&usize| {
            let own = job.step.host(node);
            own == name || own.split('.').next() == Some(name)
        };
        Some(Crash {
            node: *attempt.nodes.iter().find(is_named)?,
            reason: loss.what,
        })
    }

    /// Runs an MPI job until it has lost no node or cannot go on. Those that it left behind get
    /// their outcomes, and so do all if there is no attempt to return.
    pub(super) fn attempt_mpi(
        &self,
        job: &Job,
        mut nodes: Vec<usize>,
        outcomes: &mut Vec<Outcome>,
    ) -> Result<Option<Attempt>> {
        let mut first_crash: Option<Crash> = None;
        let mut number = 0;
        let last = loop {
            number += 1;
            // With one job in the round, no other order is out.
            if number > 1 && job.round.jobs.len() == 1 {
                self.fleet.renew_steps();
            }
            if job.step.is_ordered_by_scheduler(job.round, nodes.len()) {
                self.fleet.put_schedulers_first(&mut nodes);
            }
            let silent_before = self.fleet.silent_adapters().len();
            let attempt = self.attempt(job, &nodes);
            let has_lost_an_adapter = || self.fleet.silent_adapters().len() > silent_before;
            if attempt.is_clean() || self.fleet.is_stopping() {
                break Some(attempt);
            }
            let mut crashed = None;
            if !self.has_lost(&nodes) && !has_lost_an_adapter() {
                match (self.crash(job, &attempt), first_crash.take()) {
                    // Ranks that die on one node after another are not the nodes' fault.
                    (Some(_), Some(first)) => {
                        outcomes.push(job.excused(first.node, "its job failed without it too"));
                        break Some(attempt);
                    }
                    (Some(crash), None) => {
                        crashed = Some(crash.node);
                        first_crash = Some(crash);
                    }
                    (None, earlier) => {
                        first_crash = earlier;
                        self.try_after_failure(job, &attempt);
                    }
                }
            }
            let (gone, left): (Vec<usize>, Vec<usize>) = nodes.iter().partition(|&&node| {
                self.fleet.lost(node).is_some()
                    || crashed == Some(node)
                    || self.rail_excuse(job, node).is_some()
            });
            if gone.is_empty() && !has_lost_an_adapter() {
                break Some(attempt);
            }

            if let Some(ended) = attempt.launcher() {
                let file = job.file(nodes[0], 0, &format!("attempt{number}.log"));
                self.folder.write(&file, &ended.log)?;
            }
            nodes = left;
            let goes_on = number < MOST_ATTEMPTS
                && (gone.is_empty() || matches!(job.step.groups, Groups::All))
                && job.step.too_small(nodes.len()).is_none();
            let sequel = if goes_on {
                "; the job was run again without it"
            } else {
                ""
            };
            for &node in &gone {
                if let Some(reason) = self.fleet.lost(node) {
                    outcomes.push(job.lost(node, &format!("{reason}{sequel}")));
                } else if let Some(reason) = self.rail_excuse(job, node) {
                    outcomes.push(job.excused(node, &reason));
                }
            }
            if let Some(crash) = first_crash.as_mut().filter(|_| crashed.is_some()) {
                crash.reason += sequel;
            }
            if !goes_on {
                let excuse = |&node: &usize| job.excused(node, "another node of its job was lost");
                outcomes.extend(nodes.iter().map(excuse));
                break None;
            }
            let gone = if gone.is_empty() {
                "a dead adapter".to_owned()
            } else {
                hostlist::brief(gone.iter().map(|&node| job.step.host(node)))
            };
            job.progress
                .say(&format!("  running it again without {gone}"));
        };
        if let Some(crash) = first_crash {
            outcomes.push(job.crashed(crash.node, &crash.reason));
        }
        Ok(last)
    }

    /// A job that failed before it started, or in silence, may have a node that it cannot work with.
    fn try_after_failure(&self, job: &Job, attempt: &Attempt) {
        let has_started = |attempt: &Attempt| {
            let ended = attempt.launcher();
            ended.is_some_and(|ended| ended.outputs.contains_key(PROGRESS_FILE))
        };
        let Some(program) = job.step.benchmark.known.program() else {
            return;
        };
        if is_unexplained(attempt) && !(program.threaded && has_started(attempt)) {
            self.try_nodes(job.step, &attempt.nodes);
        }
    }
}
