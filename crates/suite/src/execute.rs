//! Carries out a plan on a fleet, and keeps each job's results as soon as it ends.

use crate::agent::{Order, Reply};
use crate::config::Sampling;
use crate::fleet::{self, Fleet};
use crate::folder::{Folder, NODE_INFO, place_of};
use crate::hosts::Host;
use crate::outcome::{Entry, Kept, Metric, Naming, Outcome, Status};
use crate::plan::{Groups, Step, Style, Task};
use crate::progress::Progress;
use anyhow::Result;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

/// A run.
pub struct Execution<'a> {
    /// The nodes.
    pub hosts: &'a [Host],
    /// The way to them.
    pub fleet: &'a Fleet,
    /// Where results go.
    pub folder: &'a Folder,
    /// The monitor, if it runs.
    pub monitor: Option<Sampling>,
    /// The seconds for a process whose benchmark has no `timeout`.
    pub timeout: u64,
}

/// An order that was sent, and what came of it.
struct Exchange {
    node: usize,
    token: String,
    reply: Result<Reply, String>,
}

impl Execution<'_> {
    /// Runs the jobs that are not done, until the fleet is told to stop. An error is one of writing the folder.
    pub fn run(&self, steps: &[Step]) -> Result<()> {
        for (host, info) in self
            .hosts
            .iter()
            .zip(&self.fleet.infos)
            .filter_map(|(host, info)| Some((host, info.as_ref()?)))
        {
            self.folder.write(
                &host.name,
                "",
                NODE_INFO,
                &(serde_json::to_string_pretty(info)? + "\n"),
            )?;
        }
        let round_seconds = |step: &Step| match step.skip {
            None => step.seconds() * step.round(0).jobs.len().div_ceil(self.fleet.bound) as f64,
            Some(_) => 0.0,
        };
        let mut progress = Progress::new(
            steps
                .iter()
                .map(|step| round_seconds(step) * step.rounds() as f64)
                .sum(),
        );
        for (number, step) in steps.iter().enumerate() {
            if self.fleet.is_stopping() {
                break;
            }
            progress.start_step(number + 1, steps.len(), &step.name);
            let outcome = self.run_step(number, step, round_seconds(step), &mut progress);
            outcome.and(self.folder.summarise(self.hosts, &self.fleet.infos))?;
        }
        Ok(())
    }

    fn run_step(
        &self,
        number: usize,
        step: &Step,
        seconds: f64,
        progress: &mut Progress,
    ) -> Result<()> {
        let entry = |key, outcomes, records| Entry {
            key,
            benchmark: step.name.clone(),
            outcomes,
            records,
        };
        if let Some(reason) = &step.skip {
            let skipped = |host: &Host| Outcome {
                node: host.name.clone(),
                status: Status::Skipped,
                reason: reason.clone(),
                ..Outcome::default()
            };
            let entry = entry(
                [number, 0, 0],
                self.hosts.iter().map(skipped).collect(),
                Vec::new(),
            );
            let is_noted = self.folder.journal().entries.get(&entry.key) == Some(&entry);
            return if is_noted {
                Ok(())
            } else {
                self.folder.commit(entry)
            };
        }
        for index in (0..step.rounds()).take_while(|_| !self.fleet.is_stopping()) {
            let (round, ran) = (step.round(index), AtomicBool::new(false));
            progress.start_round(index + 1, step.rounds(), round.jobs.len());
            let run_job = |job: usize| {
                let key = [number, index, job];
                if !self.fleet.is_stopping() && !self.is_done(key, &round.jobs[job]) {
                    let mut records = Vec::new();
                    let Some(outcomes) = self.run_job(
                        &Naming {
                            step,
                            round: &round,
                            job,
                        },
                        &mut records,
                    )?
                    else {
                        return Ok(());
                    };
                    ran.fetch_or(
                        outcomes
                            .iter()
                            .any(|outcome| outcome.status != Status::Skipped),
                        Ordering::Relaxed,
                    );
                    if let Some(Outcome { status, reason, .. }) = outcomes
                        .iter()
                        .filter(|o| o.status >= Status::Failed)
                        .max_by_key(|o| o.status)
                    {
                        let alike = outcomes
                            .iter()
                            .filter(|other| other.status == *status && other.reason == *reason);
                        let nodes = getranks::hostlist::brief(
                            std::collections::BTreeSet::from_iter(alike.map(|other| &other.node)),
                        );
                        progress.say(&format!("  failed on {nodes}: {reason}"));
                    }
                    self.folder.commit(entry(key, outcomes, records))?;
                }
                progress.job_done();
                anyhow::Ok(())
            };
            let results = self.fleet.each(round.jobs.len(), |job| {
                run_job(job).inspect_err(|_| self.fleet.stop.store(true, Ordering::Relaxed))
            });
            results.into_iter().collect::<Result<()>>()?;
            progress.round_done(seconds, ran.into_inner());
        }
        Ok(())
    }

    /// A job is done once it has run, unless it lost a node that is back. A failure is a result, and stands.
    fn is_done(&self, key: [usize; 3], nodes: &[usize]) -> bool {
        self.folder
            .journal()
            .entries
            .get(&key)
            .is_some_and(|entry| {
                let lost = entry
                    .outcomes
                    .iter()
                    .filter(|outcome| outcome.status == Status::Lost);
                let lost =
                    std::collections::HashSet::<_>::from_iter(lost.map(|outcome| &outcome.node));
                !nodes.iter().any(|&node| {
                    self.fleet.lost(node).is_none() && lost.contains(&self.hosts[node].name)
                })
            })
    }

    /// `None` for a job that was interrupted.
    fn run_job(&self, naming: &Naming, records: &mut Vec<Kept>) -> Result<Option<Vec<Outcome>>> {
        let (step, group) = (naming.step, &naming.round.jobs[naming.job]);
        let (mut outcomes, mut nodes) = (Vec::new(), Vec::new());
        for &node in group {
            match (
                self.fleet.lost(node),
                self.fleet.infos[node]
                    .as_ref()
                    .and_then(|info| step.lacks(info)),
            ) {
                (Some(reason), _) => outcomes.push(naming.lost(node, reason)),
                (None, Some(reason)) => outcomes.push(naming.skipped(node, &reason)),
                (None, None) => nodes.push(node),
            }
        }
        let is_short = nodes.len() < group.len() && !matches!(step.groups, Groups::All);
        if let Some(reason) = is_short
            .then(|| "another node of its job is left out".to_owned())
            .or(step.too_small(nodes.len()))
        {
            outcomes.extend(nodes.iter().map(|&node| naming.excused(node, &reason)));
            return Ok(Some(outcomes));
        }

        let tasks = step.tasks(naming.round, naming.job, &nodes);
        let exchanges = self.dispatch(step, &tasks, &nodes);
        let is_clean = |exchange: &Exchange| {
            exchange
                .reply
                .as_ref()
                .is_ok_and(|reply| reply.ended.iter().all(|ended| ended.code == Some(0)))
        };
        let is_whole = exchanges[..tasks.len()].iter().all(is_clean);
        if !is_whole {
            // An agent sweeps its own node. This reaches ranks elsewhere, and what a killed agent left.
            let silent = exchanges
                .iter()
                .filter(|exchange| exchange.reply.is_err())
                .map(|exchange| (exchange.node, &exchange.token));
            let ranks = nodes[1..]
                .iter()
                .filter(|_| step.style == Style::Mpi)
                .map(|&node| (node, &exchanges[0].token));
            let sweeps = Vec::from_iter(silent.chain(ranks));
            self.fleet.each(sweeps.len(), |index| {
                self.fleet.sweep(sweeps[index].0, sweeps[index].1)
            });
        }
        for (task, exchange) in tasks.iter().zip(&exchanges) {
            let members = if step.style == Style::Mpi {
                &nodes[..]
            } else {
                std::slice::from_ref(&task.node)
            };
            outcomes.extend(self.collect(naming, task, members, &exchange.reply, records)?);
        }
        for Exchange { node, reply, .. } in &exchanges {
            let samples = reply.as_ref().map_or(&[][..], |reply| &reply.samples);
            self.keep_samples(naming, *node, samples, &mut outcomes)?;
        }
        Ok((is_whole || !self.fleet.is_stopping()).then_some(outcomes))
    }

    /// Sends the tasks at once, and monitors the job's other nodes meanwhile. The tasks' exchanges come first.
    fn dispatch(&self, step: &Step, tasks: &[Task], nodes: &[usize]) -> Vec<Exchange> {
        let (environment, over) = (fleet::values(step.forwarded()), AtomicBool::new(false));
        let send = |node: usize, task: Option<&Task>| {
            let order = Order {
                token: self.fleet.token(),
                environment: environment.clone(),
                files: task.map(|task| task.files.clone()).unwrap_or_default(),
                processes: task
                    .iter()
                    .flat_map(|task| &task.processes)
                    .map(|(process, _)| process.clone())
                    .collect(),
                timeout: step.benchmark.timeout.unwrap_or(self.timeout),
                monitor: self.monitor,
                stays: task.is_none(),
            };
            let reply = self
                .fleet
                .send(node, &order, &|| over.load(Ordering::Relaxed));
            over.fetch_or(reply.is_err() && task.is_some(), Ordering::Relaxed);
            Exchange {
                node,
                token: order.token,
                reply,
            }
        };
        let watched = nodes[1..]
            .iter()
            .filter(|_| self.monitor.is_some() && step.style == Style::Mpi)
            .take(self.fleet.bound);
        std::thread::scope(|scope| {
            let join = |thread: std::thread::ScopedJoinHandle<Exchange>| {
                thread.join().expect("sending does not panic")
            };
            let working = Vec::from_iter(
                tasks
                    .iter()
                    .map(|task| scope.spawn(|| send(task.node, Some(task)))),
            );
            let watching = Vec::from_iter(watched.map(|node| scope.spawn(|| send(*node, None))));
            let mut exchanges = Vec::from_iter(working.into_iter().map(join));
            over.store(true, Ordering::Relaxed);
            exchanges.extend(watching.into_iter().map(join));
            exchanges
        })
    }

    /// Saves a task's logs and records, and says what came of it on each of the nodes that it spans.
    fn collect(
        &self,
        naming: &Naming,
        task: &Task,
        members: &[usize],
        reply: &Result<Reply, String>,
        records: &mut Vec<Kept>,
    ) -> Result<Vec<Outcome>> {
        let (step, host) = (naming.step, naming.step.host(task.node));
        let save = |rank, extension: &str, text: &str| {
            self.folder.write(
                host,
                &step.name,
                &format!("{}.{extension}", naming.file_stem(rank)),
                text,
            )
        };
        let names = |&node: &usize| {
            [
                Some(step.host(node)),
                self.fleet.infos[node]
                    .as_ref()
                    .map(|info| info.hostname.as_str()),
            ]
            .map(|name| Some((name?, node)))
        };
        // Where several nodes have one host name, the run's own name for each decides.
        let by_name = HashMap::<_, _>::from_iter(
            [1, 0]
                .into_iter()
                .flat_map(|kind| members.iter().filter_map(move |node| names(node)[kind])),
        );
        let mut outcomes = Vec::new();
        for ((_, ranks), ended) in task
            .processes
            .iter()
            .zip(reply.iter().flat_map(|reply| &reply.ended))
        {
            save(ranks.start, "log", &ended.log)?;
            for (rank, index) in ranks.clone().zip(0..) {
                let text = ended.outputs.get(&format!("{index}.json"));
                text.map(|text| save(rank, "json", text)).transpose()?;
                let record = text.and_then(|text| serde_json::from_str(text).ok());
                let file = place_of(
                    host,
                    &step.name,
                    &format!("{}.json", naming.file_stem(rank)),
                );
                records.extend(record.is_some().then(|| Kept {
                    file,
                    place: naming.place(members, rank),
                }));
                outcomes.extend(naming.ended(members, rank, ended, record.as_ref(), |name| {
                    by_name.get(name).copied()
                }));
            }
        }
        // A job that lost a node says nothing of its other nodes.
        let silent = |node: usize| {
            self.fleet
                .lost(node)
                .or(reply.as_ref().err().filter(|_| node == task.node))
        };
        let has_failed = outcomes.is_empty()
            || outcomes
                .iter()
                .any(|outcome| outcome.status == Status::Failed);
        if has_failed && members.iter().any(|&node| silent(node).is_some()) {
            let outcome = |&node: &usize| {
                silent(node).map_or(
                    naming.excused(node, "another node of its job was lost"),
                    |reason| naming.lost(node, reason),
                )
            };
            return Ok(members.iter().map(outcome).collect());
        }
        Ok(outcomes)
    }

    fn keep_samples(
        &self,
        naming: &Naming,
        node: usize,
        samples: &[record::Fields],
        outcomes: &mut Vec<Outcome>,
    ) -> Result<()> {
        if samples.is_empty() {
            return Ok(());
        }
        let (host, lines) = (
            naming.step.host(node),
            samples
                .iter()
                .map(|sample| record::json!(sample).to_string() + "\n"),
        );
        let name = format!(
            "{}.monitor.jsonl",
            naming.file_stem(naming.round.processes.start)
        );
        self.folder
            .write(host, &naming.step.name, &name, &String::from_iter(lines))?;
        let mut worst = std::collections::BTreeMap::<&str, f64>::new();
        for (name, value) in samples
            .iter()
            .flatten()
            .filter_map(|(name, value)| Some((name, value.as_f64()?)))
        {
            worst
                .entry(name)
                .and_modify(|kept| *kept = crate::summary::worse(name, *kept, value))
                .or_insert(value);
        }
        let metrics = worst.into_iter().map(|(name, value)| Metric {
            name: format!("monitor/{name}"),
            value,
            sense: None,
        });
        outcomes.push(Outcome {
            node: host.to_owned(),
            metrics: metrics.collect(),
            ..Outcome::default()
        });
        Ok(())
    }
}
