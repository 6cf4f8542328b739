//! Finds the node that holds up an MPI job, or that ended it.
//!
//! An agent runs only on a job's first node, so that the others are undisturbed. When the job falls
//! quiet, each of them is asked how its ranks are. If that shows nothing, small trial jobs show
//! which node cannot start ranks or reach its neighbours.

use super::Execution;
use super::trials::NODES_A_SECOND;
use crate::agent::Presence;
use crate::fleet::Pulse;
use crate::plan::Step;
use itertools::Itertools;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// A job is looked into when it has been quiet for so long, and again each time that has doubled.
const QUIET_SECONDS: u64 = 20;
/// A job's ranks may take so long to start, and a second more for each [`NODES_A_SECOND`].
const START_SECONDS: u64 = 70;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// What the thread that waits for an MPI job shares with the one that watches it.
#[derive(Default)]
pub struct Watch {
    pub pulse: Mutex<Pulse>,
    /// Whether the job has ended, or is to be ended.
    pub is_over: AtomicBool,
}

/// What came of watching a job.
#[derive(Default)]
pub struct Watched {
    /// Why it was ended, if no node is to blame for that.
    pub given_up: Option<String>,
    /// Whether trial jobs ran beside it.
    pub was_disturbed: bool,
}

impl Watch {
    fn pulse(&self) -> Pulse {
        *self.pulse.lock().expect("no thread panics with the pulse")
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    pub fn end(&self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}

impl Execution<'_> {
    /// Watches an MPI job until it is over, and ends it when a node or an adapter is lost.
    pub(super) fn watch(
        &self,
        step: &Step,
        nodes: &[usize],
        token: &str,
        watch: &Watch,
    ) -> Watched {
        let mut watched = Watched::default();
        // Only our own programs say when they have started.
        let program = step.benchmark.known.program();
        let start_limit = START_SECONDS + (nodes.len() / NODES_A_SECOND) as u64;
        let mut next_look = QUIET_SECONDS;
        let silent_before = self.fleet.silent_adapters().len();
        while !watch.is_over() {
            std::thread::sleep(POLL_INTERVAL);
            let beat = watch.pulse().beat;
            if beat.quiet_seconds < QUIET_SECONDS {
                next_look = QUIET_SECONDS;
            }
            let is_late =
                program.is_some() && !beat.has_started && beat.quiet_seconds > start_limit;
            if beat.quiet_seconds < next_look && !is_late {
                continue;
            }
            next_look = 2 * beat.quiet_seconds;

            let presences = self.roll_call(step, nodes, token);
            let is_still_quiet = || watch.pulse().beat.quiet_seconds >= beat.quiet_seconds;
            if !self.has_lost(nodes) && !watch.is_over() && is_still_quiet() {
                if is_late {
                    self.lose_absent(nodes, &presences, start_limit);
                    watched.given_up = Some(format!("its ranks did not start in {start_limit} s"));
                    watch.end();
                } else if program.is_some_and(|program| !beat.has_started || !program.threaded) {
                    // A program with threads computes for long without a word, and is left to that.
                    watched.was_disturbed |= beat.has_started;
                    self.try_nodes(step, nodes);
                }
            }
            if self.has_lost(nodes) || self.fleet.silent_adapters().len() > silent_before {
                watch.end();
            }
        }
        watched
    }

    pub(super) fn has_lost(&self, nodes: &[usize]) -> bool {
        nodes.iter().any(|&node| self.fleet.lost(node).is_some())
    }

    /// Asks each node about a job's processes. It loses those that do not answer, and a few whose
    /// processes are held.
    fn roll_call(&self, step: &Step, nodes: &[usize], token: &str) -> Vec<Presence> {
        let ask = |index| self.fleet.inspect(nodes[index], token).unwrap_or_default();
        let mut presences = self.fleet.each(nodes.len(), ask);
        // A site's own program may wait for storage too. Its timeout bounds that.
        let known = step.benchmark.known;
        if known.is_command()
            || known
                .program()
                .is_some_and(|program| program.waits_for_storage)
        {
            for presence in presences.iter_mut().filter(|one| !one.is_frozen) {
                presence.held = None;
            }
        }
        let held = presences.iter().filter(|one| one.held.is_some()).count();
        // What holds the ranks of most nodes, such as a file server, is no one node's fault.
        if nodes.len() == 1 || 2 * held <= nodes.len() {
            for (&node, presence) in nodes.iter().zip(&presences) {
                if let Some(reason) = &presence.held {
                    self.fleet.lose(node, reason.clone());
                }
            }
        }
        presences
    }

    /// Loses the few nodes on which fewer ranks have reached `MPI_Init` than on the others.
    fn lose_absent(&self, nodes: &[usize], presences: &[Presence], seconds: u64) {
        let most = presences.iter().map(|one| one.ranks).max().unwrap_or(0);
        let absent = presences.iter().positions(|one| one.ranks < most);
        let absent: Vec<usize> = absent.collect();
        if 2 * absent.len() <= nodes.len() {
            for index in absent {
                let reason = format!("its ranks did not reach MPI_Init in {seconds} s");
                self.fleet.lose(nodes[index], reason);
            }
        }
    }
}
