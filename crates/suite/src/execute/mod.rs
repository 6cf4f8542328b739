//! Carries out a plan on a fleet, and keeps each job's results as soon as it ends.

mod cycles;
mod dispatch;
mod inquest;
mod job;
mod narrowing;
mod outcome;
mod placement;
mod rails;
mod retry;
mod stragglers;
mod trials;

use crate::config::Sampling;
use crate::fleet::Fleet;
use crate::plan::{Round, Step};
use crate::progress::Progress;
use anyhow::Result;
use base::hostlist;
use base::hosts::Host;
use itertools::Itertools;
use outcome::Job;
pub use rails::trial_steps;
use record::folder::{Aliases, Entry, Folder, JobKey, Outcome, Status};
use std::collections::HashSet;
use stragglers::Pace;

/// A run.
pub struct Execution<'a> {
    /// The nodes.
    pub hosts: &'a [Host],
    /// The way to them.
    pub fleet: &'a Fleet,
    /// The folder for the results.
    pub folder: &'a Folder,
    /// The monitor, if it runs.
    pub monitor: Option<Sampling>,
    /// The seconds for a process whose benchmark has no `timeout`.
    pub timeout: u64,
}

/// The line that tells of a job's worst failure, if it had one.
fn failure_line(outcomes: &[Outcome]) -> Option<String> {
    let worst = outcomes.iter().max_by_key(|outcome| outcome.status)?;
    if !worst.status.is_failure() {
        return None;
    }
    let alike = outcomes
        .iter()
        .filter(|other| other.status == worst.status && other.reason == worst.reason);
    let nodes = hostlist::brief(alike.map(|other| &other.node).unique());
    Some(format!("  failed on {nodes}: {}", worst.reason))
}

impl Execution<'_> {
    /// Runs the jobs that are not done, until the fleet is told to stop, and says whether there were
    /// any. An error is one of writing the folder.
    pub fn run(&self, steps: &[Step]) -> Result<bool> {
        let mut has_run_any = false;
        let aliases = self.aliases();
        let seconds = steps
            .iter()
            .map(|step| step.round_seconds(self.fleet.bound) * step.rounds() as f64);
        let mut progress = Progress::new(seconds.sum());
        for (number, step) in steps.iter().enumerate() {
            if self.fleet.is_stopping() {
                break;
            }
            progress.start_step(number + 1, steps.len(), &step.name);
            let ran = match &step.skip {
                Some(reason) => self.skip_step(number, step, reason).map(|()| false),
                None => self.run_rounds(number, step, 0..step.rounds(), &aliases, &mut progress),
            };
            // What is finished goes in the summary even when the step stopped at an error.
            let summarised = self.folder.summarise(self.hosts, &self.fleet.infos);
            has_run_any |= ran?;
            summarised?;
        }
        Ok(has_run_any)
    }

    fn aliases(&self) -> Aliases {
        Aliases::new(
            self.hosts
                .iter()
                .zip(self.fleet.infos.iter().map(Option::as_ref)),
        )
    }

    fn skip_step(&self, number: usize, step: &Step, reason: &str) -> Result<()> {
        let skipped = |host: &Host| Outcome {
            node: host.name.clone(),
            status: Status::Skipped,
            reason: reason.to_owned(),
            ..Outcome::default()
        };
        let entry = Entry {
            key: JobKey {
                step: number,
                round: 0,
                job: 0,
            },
            benchmark: step.name.clone(),
            outcomes: self.hosts.iter().map(skipped).collect(),
            records: Vec::new(),
        };
        let mut journal = self.folder.journal();
        if journal.entry(entry.key)?.as_ref() != Some(&entry) {
            journal.append(&entry)?;
        }
        Ok(())
    }

    fn run_rounds(
        &self,
        number: usize,
        step: &Step,
        rounds: std::ops::Range<usize>,
        aliases: &Aliases,
        progress: &mut Progress,
    ) -> Result<bool> {
        let mut has_run_any = false;
        let seconds = step.round_seconds(self.fleet.bound);
        for index in rounds.clone() {
            if self.fleet.is_stopping() {
                break;
            }
            self.fleet.renew_steps();
            let round: Round = step.round(index);
            progress.start_round(index + 1 - rounds.start, rounds.len(), round.jobs.len());
            let pace = Pace::new(round.jobs.len());
            let results = self.fleet.each(round.jobs.len(), |job_number| {
                let key = JobKey {
                    step: number,
                    round: index,
                    job: job_number,
                };
                let job = Job {
                    step,
                    round: &round,
                    number: job_number,
                    aliases,
                    pace: &pace,
                    progress,
                };
                let ran = self.run_unless_done(key, &job);
                if ran.is_err() {
                    self.fleet.stop();
                }
                progress.job_done();
                ran
            });
            let ran: Vec<bool> = results.into_iter().try_collect()?;
            progress.round_done(seconds, ran.contains(&true));
            has_run_any |= ran.contains(&true);
        }
        Ok(has_run_any)
    }

    /// Says whether any of the job's processes ran.
    fn run_unless_done(&self, key: JobKey, job: &Job) -> Result<bool> {
        if self.fleet.is_stopping() || self.is_done(key, job.nodes())? {
            return Ok(false);
        }
        let mut entry = Entry {
            key,
            benchmark: job.step.name.clone(),
            ..Entry::default()
        };
        let is_clean = self.run_job(job, &mut entry)?;
        // A job that an interruption cut short is not done, and has not failed.
        if !is_clean && self.fleet.is_stopping() {
            return Ok(false);
        }
        if let Some(line) = failure_line(&entry.outcomes) {
            job.progress.say(&line);
        }
        self.folder.journal().append(&entry)?;
        Ok(entry
            .outcomes
            .iter()
            .any(|outcome| outcome.status != Status::Skipped))
    }

    /// A job is done once it has run, unless it lost a node that is back. A failure is a result.
    fn is_done(&self, key: JobKey, nodes: &[usize]) -> Result<bool> {
        let Some(entry) = self.folder.journal().entry(key)? else {
            return Ok(false);
        };
        let lost = entry
            .outcomes
            .iter()
            .filter(|outcome| outcome.status == Status::Lost);
        let lost: HashSet<&String> = lost.map(|outcome| &outcome.node).collect();
        let is_back = |&node: &usize| {
            lost.contains(&self.hosts[node].name) && self.fleet.lost(node).is_none()
        };
        Ok(!nodes.iter().any(is_back))
    }
}
