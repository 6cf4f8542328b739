//! One job: the nodes that can run it, and what is kept of what comes back.

use super::Execution;
use super::dispatch::{Attempt, Exchange};
use super::outcome::Job;
use crate::plan::{Groups, Style, Task};
use anyhow::Result;
use record::folder::{Entry, Outcome, Status};
use record::superbench::{Metric, Name};
use record::{Fields, Record, Suspect};
use std::collections::BTreeMap;
use std::time::Instant;

/// Adds to a record's suspects those whose parts it does not name.
fn add_suspects(record: &mut Record, more: Vec<Suspect>) {
    let mut suspects = record.suspects();
    let own = suspects.len();
    for mut suspect in more {
        if !suspects[..own].iter().any(|one| one.part == suspect.part) {
            suspect.benchmark = None;
            suspects.push(suspect);
        }
    }
    if suspects.len() > own {
        record.set_suspects(&suspects);
    }
}

impl Execution<'_> {
    /// Runs a job and fills in its entry. Says whether every process exited with status 0.
    pub(super) fn run_job(&self, job: &Job, entry: &mut Entry) -> Result<bool> {
        let is_clean = self.run_on_usable_nodes(job, entry)?;
        if let Some(first) = entry.outcomes.first_mut() {
            first.suspects.extend(self.rail_suspects(job));
        }
        Ok(is_clean)
    }

    fn run_on_usable_nodes(&self, job: &Job, entry: &mut Entry) -> Result<bool> {
        let nodes = self.usable_nodes(job, &mut entry.outcomes);
        if nodes.is_empty() {
            return Ok(true);
        }
        let started = Instant::now();
        let attempt = match job.step.style {
            Style::Mpi => self.attempt_mpi(job, nodes, &mut entry.outcomes)?,
            _ => Some(self.attempt(job, &nodes)),
        };
        let Some(attempt) = attempt else {
            return Ok(false);
        };
        if attempt.is_clean() {
            job.pace.add(started.elapsed());
        }
        for (task, exchange) in attempt.tasks.iter().zip(&attempt.exchanges) {
            self.collect(job, &attempt, task, exchange, entry)?;
        }
        for exchange in &attempt.exchanges {
            if let Ok(reply) = &exchange.reply
                && !reply.samples.is_empty()
            {
                entry
                    .outcomes
                    .push(self.keep_samples(job, exchange.node, &reply.samples)?);
            }
        }
        Ok(attempt.is_clean())
    }

    /// The nodes that the job runs on, which are none if it cannot run. The others get their
    /// outcome.
    fn usable_nodes(&self, job: &Job, outcomes: &mut Vec<Outcome>) -> Vec<usize> {
        let mut nodes = Vec::new();
        for &node in job.nodes() {
            let info = self.fleet.infos[node].as_ref();
            if let Some(reason) = self.fleet.lost(node) {
                outcomes.push(job.lost(node, reason));
            } else if let Some(reason) = info.and_then(|info| job.step.lacks(info)) {
                outcomes.push(job.skipped(node, &reason));
            } else if let Some(reason) = self.rail_excuse(job, node) {
                outcomes.push(job.excused(node, &reason));
            } else {
                nodes.push(node);
            }
        }
        // Only a job on all nodes makes do with those that are left.
        let reason = if nodes.len() < job.nodes().len() && !matches!(job.step.groups, Groups::All) {
            Some("another node of its job is left out".to_owned())
        } else {
            job.step.too_small(nodes.len())
        };
        if let Some(reason) = reason {
            for node in nodes.drain(..) {
                outcomes.push(job.excused(node, &reason));
            }
        }
        nodes
    }

    /// Saves a task's logs and records, and adds its outcome on each of the nodes that it spans.
    fn collect(
        &self,
        job: &Job,
        attempt: &Attempt,
        task: &Task,
        exchange: &Exchange,
        entry: &mut Entry,
    ) -> Result<()> {
        let nodes = match job.step.style {
            Style::Mpi => &attempt.nodes[..],
            _ => &[task.node],
        };
        let mut outcomes = Vec::new();
        if let Ok(reply) = &exchange.reply {
            for (planned, ended) in task.processes.iter().zip(&reply.ended) {
                self.folder
                    .write(&job.file(task.node, planned.ranks.start, "log"), &ended.log)?;
                for (index, rank) in planned.ranks.clone().enumerate() {
                    let text = ended.outputs.get(&format!("{index}.json"));
                    match self.keep_record(job, attempt, nodes, rank, text, entry)? {
                        Ok(record) => {
                            outcomes.extend(job.ended(nodes, rank, ended, record.as_ref()))
                        }
                        Err(reason) => {
                            outcomes.extend(nodes.iter().map(|&node| job.crashed(node, &reason)));
                        }
                    }
                }
            }
        }

        let why_lost = |node: usize| match &exchange.reply {
            Err(reason) if node == task.node => Some(self.fleet.lost(node).unwrap_or(reason)),
            _ => self.fleet.lost(node),
        };
        let has_failed = outcomes.is_empty()
            || outcomes
                .iter()
                .any(|outcome| outcome.status == Status::Failed);
        // A job that lost a node says nothing of its other nodes.
        if has_failed && nodes.iter().any(|&node| why_lost(node).is_some()) {
            outcomes.clear();
            for &node in nodes {
                outcomes.push(match why_lost(node) {
                    Some(reason) => job.lost(node, reason),
                    None => job.excused(node, "another node of its job was lost"),
                });
            }
        }
        entry.outcomes.extend(outcomes);
        Ok(())
    }

    /// Saves the text that a process wrote as its record, and returns the record if it is one. The
    /// inner error says why its figures must not count.
    fn keep_record(
        &self,
        job: &Job,
        attempt: &Attempt,
        nodes: &[usize],
        rank: usize,
        text: Option<&String>,
        entry: &mut Entry,
    ) -> Result<Result<Option<Record>, String>> {
        let Some(text) = text else {
            return Ok(Ok(None));
        };
        let kept = job.kept(nodes, rank);
        self.folder.write(&kept.file, text)?;
        let Ok(mut record) = serde_json::from_str::<Record>(text) else {
            return Ok(Ok(None));
        };
        if job.step.style == Style::Mpi
            && job.step.benchmark.known.program().is_some()
            && let Some(reason) = self.misplacement(&record, nodes, job.round.processes.len())
        {
            return Ok(Err(reason));
        }
        let as_written = record.clone();
        if attempt.was_disturbed {
            let warning = "the job was quiet for long, so short trial jobs ran beside it";
            record.warnings.push(warning.to_owned());
        }
        // A search that was kept off a dead adapter must not pass for that.
        if record.has_search_for_suspects() {
            add_suspects(&mut record, self.rail_suspects(job));
        }
        if record != as_written {
            let text = serde_json::to_string_pretty(&record)? + "\n";
            self.folder.write(&kept.file, &text)?;
        }
        entry.records.push(kept);
        Ok(Ok(Some(record)))
    }

    /// Saves a node's samples, and returns an outcome that has the worst of each reading.
    fn keep_samples(&self, job: &Job, node: usize, samples: &[Fields]) -> Result<Outcome> {
        let lines: String = samples
            .iter()
            .map(|sample| format!("{}\n", record::json!(sample)))
            .collect();
        self.folder.write(
            &job.file(node, job.round.processes.start, "monitor.jsonl"),
            &lines,
        )?;

        let mut worst = BTreeMap::new();
        for (reading, value) in samples.iter().flatten() {
            if let Some(value) = value.as_f64() {
                let kept = worst.entry(reading).or_insert(value);
                *kept = Name::monitor(reading).worse(*kept, value);
            }
        }
        let metrics = worst
            .into_iter()
            .map(|(reading, value)| Metric::fact(&Name::monitor(reading), value));
        Ok(Outcome {
            node: job.step.host(node).to_owned(),
            metrics: metrics.collect(),
            ..Outcome::default()
        })
    }
}
