//! One attempt at a job: sends its tasks to their nodes, and ends what is left of them.

use super::Execution;
use super::inquest::{Watch, Watched};
use super::outcome::Job;
use crate::agent::{Ended, Order, Reply};
use crate::fleet::{self, Pulse};
use crate::plan::{Style, Task};
use launch::StepUse;
use std::sync::OnceLock;

/// An order that was sent, and what came of it.
pub struct Exchange {
    pub node: usize,
    token: String,
    /// The error says why there was no reply.
    pub reply: Result<Reply, String>,
}

impl Exchange {
    fn is_clean(&self) -> bool {
        match &self.reply {
            Ok(reply) => reply.ended.iter().all(|ended| ended.code == Some(0)),
            Err(_) => false,
        }
    }

    /// Gives the processes that the driver ended its reason for that.
    fn give_up(&mut self, reason: &str) {
        for ended in self.reply.iter_mut().flat_map(|reply| &mut reply.ended) {
            if ended.code.is_none() {
                ended.stuck = Some(reason.to_owned());
            }
        }
    }
}

/// What came of an attempt.
pub struct Attempt {
    pub nodes: Vec<usize>,
    pub tasks: Vec<Task>,
    /// The tasks' come first, and then the monitor's.
    pub exchanges: Vec<Exchange>,
    /// Whether trial jobs ran beside it.
    pub was_disturbed: bool,
}

impl Attempt {
    /// Whether every process exited with status 0.
    pub fn is_clean(&self) -> bool {
        self.exchanges[..self.tasks.len()]
            .iter()
            .all(Exchange::is_clean)
    }

    /// What came of its first process, which for an MPI job is the launcher.
    pub fn launcher(&self) -> Option<&Ended> {
        self.exchanges[0].reply.as_ref().ok()?.ended.first()
    }
}

impl Execution<'_> {
    pub(super) fn attempt(&self, job: &Job, nodes: &[usize]) -> Attempt {
        let silent = self.fleet.silent_adapters();
        let tasks = job.step.tasks(job.round, job.number, nodes, &silent);
        let (mut exchanges, watched) = self.dispatch(job, &tasks, nodes);
        if let Some(reason) = &watched.given_up {
            exchanges[0].give_up(reason);
        }
        let attempt = Attempt {
            nodes: nodes.to_vec(),
            tasks,
            exchanges,
            was_disturbed: watched.was_disturbed,
        };
        if !attempt.is_clean() {
            self.clean_up(job, &attempt);
        }
        attempt
    }

    /// Sends one order, and hangs up when the job is over or this part of it is stuck.
    fn send(&self, job: &Job, node: usize, order: Order, watch: &Watch) -> Exchange {
        let is_mpi = job.step.style == Style::Mpi;
        // A benchmark that has a timeout of its own is given that time.
        let is_paced = job.step.benchmark.timeout.is_none() && job.nodes().len() == 1;
        let overdue = OnceLock::new();
        let is_cancelled = |pulse: Pulse| {
            if is_mpi && !order.stays {
                *watch.pulse.lock().expect("no thread panics with the pulse") = pulse;
            }
            if is_paced && let Some(reason) = job.pace.overdue(pulse.waited) {
                let _ = overdue.set(reason);
            }
            watch.is_over() || overdue.get().is_some()
        };
        let mut processes = order.processes.iter();
        let reply = if processes.any(|process| process.step == StepUse::StartsAnother) {
            self.fleet.send_apart(node, &order, &is_cancelled)
        } else {
            self.fleet.send(node, &order, &is_cancelled)
        };
        // The other tasks would wait in vain for one that is gone or frozen.
        let is_gone = match &reply {
            Ok(reply) => reply.ended.iter().any(|ended| ended.stuck.is_some()),
            Err(_) => !order.stays,
        };
        if is_gone {
            watch.end();
        }
        let mut exchange = Exchange {
            node,
            token: order.token,
            reply,
        };
        if let Some(reason) = overdue.get() {
            exchange.give_up(reason);
        }
        exchange
    }

    /// Sends the tasks at once. Meanwhile it watches an MPI job, and monitors its other nodes.
    fn dispatch(&self, job: &Job, tasks: &[Task], nodes: &[usize]) -> (Vec<Exchange>, Watched) {
        let step = job.step;
        let is_mpi = step.style == Style::Mpi;
        let environment = fleet::environment(step.forwarded());
        let new_order = || Order {
            token: self.fleet.token(),
            environment: environment.clone(),
            timeout: step.benchmark.timeout.unwrap_or(self.timeout),
            monitor: self.monitor,
            ..Order::default()
        };
        let watch = &Watch::default();

        std::thread::scope(|scope| {
            let mut working = Vec::new();
            let mut watching = None;
            for task in tasks {
                let processes = task.processes.iter();
                let order = Order {
                    processes: processes.map(|planned| planned.process.clone()).collect(),
                    files: task.files.clone(),
                    ends_if_frozen: !is_mpi,
                    ..new_order()
                };
                if is_mpi {
                    let token = order.token.clone();
                    watching = Some(scope.spawn(move || self.watch(step, nodes, &token, watch)));
                }
                working.push(scope.spawn(|| self.send(job, task.node, order, watch)));
            }
            let mut monitoring = Vec::new();
            if self.monitor.is_some() && is_mpi {
                for node in nodes[1..].iter().take(self.fleet.bound) {
                    let order = Order {
                        stays: true,
                        ..new_order()
                    };
                    monitoring.push(scope.spawn(|| self.send(job, *node, order, watch)));
                }
            }

            let mut exchanges = Vec::new();
            for thread in working {
                exchanges.push(thread.join().expect("sending does not panic"));
            }
            watch.end();
            for thread in monitoring {
                exchanges.push(thread.join().expect("sending does not panic"));
            }
            let watched = watching.map(|thread| thread.join().expect("watching does not panic"));
            (exchanges, watched.unwrap_or_default())
        })
    }

    /// An agent sweeps its own node. This reaches what a killed agent left, and the ranks elsewhere.
    fn clean_up(&self, job: &Job, attempt: &Attempt) {
        let mut sweeps = Vec::new();
        for exchange in &attempt.exchanges {
            if exchange.reply.is_err() {
                sweeps.push((exchange.node, &exchange.token));
            }
        }
        if job.step.style == Style::Mpi {
            for &node in &attempt.nodes[1..] {
                sweeps.push((node, &attempt.exchanges[0].token));
            }
        }
        self.fleet.each(sweeps.len(), |index| {
            let (node, token) = sweeps[index];
            self.fleet.sweep(node, token);
        });
    }

    pub(super) fn sweep(&self, nodes: &[usize], token: &str) {
        self.fleet
            .each(nodes.len(), |index| self.fleet.sweep(nodes[index], token));
    }
}
