//! Under Slurm, the few steps that reach all the nodes. A node that is in none takes a step for
//! each order.

use super::shared_step::{Relay, SharedStep};
use super::{Fleet, transport};
use crate::agent::relay;
use base::hostlist;
use launch::{Transport, slurm};
use std::collections::HashMap;
use std::io::{Read, Seek, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

/// Each node of a step reads the orders of all, so a large fleet has several.
const USUAL_STEPS: usize = 16;
const LEAST_NODES: usize = 64;
/// The names of so many fit in one argument.
const MOST_NODES: usize = 2000;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Nodes that one step has reached.
#[derive(Clone)]
pub struct Group {
    pub nodes: Vec<usize>,
    pub step: Arc<SharedStep>,
}

/// Slurm's order of the nodes.
#[derive(Default)]
pub struct Places {
    by_name: HashMap<String, usize>,
    /// The number of nodes that were last asked.
    asked: usize,
}

fn nodes_in_a_step(nodes: usize) -> usize {
    nodes.div_ceil(USUAL_STEPS).clamp(LEAST_NODES, MOST_NODES)
}

/// The steps with which the driver reaches so many healthy nodes, and learns their order.
pub fn steps_to_reach(nodes: usize) -> usize {
    nodes.div_ceil(nodes_in_a_step(nodes)) + 1
}

impl Fleet {
    /// A step that runs shell text on each of these nodes.
    pub(super) fn step_on(&self, nodes: &[usize], text: &str) -> Command {
        let names = hostlist::fold(nodes.iter().map(|&node| &self.hosts[node].name));
        slurm::shell(&names, nodes.len(), text)
    }

    pub(super) fn groups(&self) -> Vec<Group> {
        self.groups
            .read()
            .expect("no thread panics with it")
            .clone()
    }

    pub(super) fn step_of(&self, node: usize) -> Option<Arc<SharedStep>> {
        let groups = self.groups.read().expect("no thread panics with it");
        let group = groups
            .iter()
            .find(|group| group.nodes.binary_search(&node).is_ok())?;
        Some(group.step.clone())
    }

    /// Ends the steps of the groups that are `unwanted`, and returns their nodes.
    pub(super) fn end_steps(&self, unwanted: impl Fn(&Group) -> bool) -> Vec<Vec<usize>> {
        let mut groups = self.groups.write().expect("no thread panics with it");
        let ending: Vec<Group> = groups.extract_if(.., |group| unwanted(group)).collect();
        drop(groups);
        let mut nodes = Vec::new();
        std::thread::scope(|scope| {
            for group in ending {
                nodes.push(group.nodes);
                scope.spawn(move || drop(group.step));
            }
        });
        nodes
    }

    /// Starts a relay on every node that has these programs, in place of any before.
    pub(super) fn start_steps(&self, programs: &[&str]) {
        if self.transport != Transport::Srun {
            return;
        }
        self.end_steps(|_| true);
        let nodes: Vec<usize> = (0..self.hosts.len()).collect();
        let groups = nodes.chunks(nodes_in_a_step(nodes.len()));
        self.connect(groups.map(<[usize]>::to_vec).collect(), programs);
    }

    /// Replaces the steps that have ended, and those with a lost node, whose unread orders would in
    /// time hold up the rest. Call it while no order is out.
    pub fn renew_steps(&self) {
        let has_lost = |group: &Group| group.nodes.iter().any(|&node| self.lost(node).is_some());
        let groups = self.end_steps(|group| group.step.has_ended() || has_lost(group));
        self.connect(groups, &[]);
    }

    /// One node that is down fails a whole step, so the step's nodes are then tried in two parts.
    fn connect(&self, mut untried: Vec<Vec<usize>>, programs: &[&str]) {
        let start = self.if_installed(programs, "", "relay");
        let script = format!("{start}; {}", relay::say_gone());
        let mut is_first_try = true;
        while !untried.is_empty() && !self.is_stopping() {
            for nodes in &mut untried {
                nodes.retain(|&node| self.lost(node).is_none());
            }
            untried.retain(|nodes| nodes.len() > 1 || (is_first_try && !nodes.is_empty()));
            let outcomes = self.each(untried.len(), |index| {
                self.try_step(&untried[index], &script)
            });
            untried.clear();
            for outcome in outcomes {
                match outcome {
                    Ok(group) => self.groups.write().expect("no thread panics").push(group),
                    Err(parts) => untried.extend(parts),
                }
            }
            is_first_try = false;
        }
    }

    /// The error has the nodes that answered and the others, or else two halves.
    fn try_step(&self, nodes: &[usize], script: &str) -> Result<Group, [Vec<usize>; 2]> {
        let Ok(step) = SharedStep::start(self.step_on(nodes, script)) else {
            return Err([Vec::new(), Vec::new()]);
        };
        let mut waited = Duration::ZERO;
        while step.answers() < nodes.len()
            && !step.has_ended()
            && !self.is_stopping()
            && waited < transport::SILENCE
        {
            std::thread::sleep(POLL_INTERVAL);
            waited += POLL_INTERVAL;
        }
        let has_answered = |&node: &usize| step.relay(&self.hosts[node].name).is_some();
        let (answered, mut silent): (Vec<_>, Vec<_>) =
            nodes.iter().copied().partition(has_answered);
        if silent.is_empty() {
            return Ok(Group {
                nodes: answered,
                step: Arc::new(step),
            });
        }
        if answered.is_empty() {
            return Err([silent.split_off(silent.len() / 2), silent]);
        }
        Err([answered, silent])
    }

    /// Whether a node's step has reached it, and found that it lacks this build.
    pub(super) fn lacks_relay(&self, node: usize) -> bool {
        let relay = self
            .step_of(node)
            .and_then(|step| step.relay(&self.hosts[node].name));
        relay == Some(Relay::Gone)
    }

    /// Puts first the node on which the scheduler will start a job's rank 0.
    pub(crate) fn put_schedulers_first(&self, nodes: &mut [usize]) {
        let mut places = self.places.lock().expect("no thread panics with it");
        let live = (0..self.hosts.len()).filter(|&node| self.lost(node).is_none());
        let live = live.count();
        // A node that has just died spoils the answer, and so does the job, which then loses it.
        if self.transport == Transport::Srun && places.by_name.is_empty() && places.asked != live {
            places.asked = live;
            places.by_name = self.ask_places().unwrap_or_default();
        }
        let place = |node: usize| match &self.transport {
            Transport::Flux(instance) => instance.rank(&self.hosts[node]),
            _ => places.by_name.get(&self.hosts[node].name).copied(),
        };
        if let Some(first) = (0..nodes.len()).min_by_key(|&index| place(nodes[index])) {
            nodes[..=first].rotate_right(1);
        }
    }

    /// Slurm orders a step's nodes by name or by topology, as its version and its settings have it.
    fn ask_places(&self) -> Option<HashMap<String, usize>> {
        let mut names = tempfile::NamedTempFile::new().ok()?;
        let mut count = 0;
        for (node, host) in self.hosts.iter().enumerate() {
            if self.lost(node).is_none() {
                writeln!(names, "{}", host.name).ok()?;
                count += 1;
            }
        }
        let mut output = tempfile::tempfile().ok()?;
        let mut command = slurm::shell(names.path().to_str()?, count, slurm::PRINT_PLACE);
        command.stdin(Stdio::null()).stderr(Stdio::null());
        let mut srun = command.stdout(output.try_clone().ok()?).spawn().ok()?;
        transport::wait(&mut srun, |waited| {
            self.is_stopping() || waited > transport::SILENCE
        });

        let mut text = String::new();
        output.rewind().ok()?;
        output.read_to_string(&mut text).ok()?;
        let mut places = HashMap::new();
        for (place, name) in text.lines().filter_map(|line| line.split_once(' ')) {
            if let Ok(place) = place.parse() {
                places.insert(name.to_owned(), place);
            }
        }
        (places.len() == count).then_some(places)
    }
}
