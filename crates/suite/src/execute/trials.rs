//! Small MPI jobs that only start, send a few bytes and end. They show which node or adapter a job
//! cannot work with.

use super::Execution;
use super::narrowing::narrow;
use crate::agent::Order;
use crate::fleet;
use crate::plan::Step;
use base::rails::Choice;
use itertools::Itertools;
use std::collections::HashSet;

/// A trial job may take so long, and a second more for so many nodes.
const TRIAL_SECONDS: u64 = 15;
pub const NODES_A_SECOND: usize = 10;
/// With more nodes than this, one trial of them all comes first, since it is usually enough.
const FEW_NODES: usize = 16;

/// Which adapters a trial job on some nodes is kept to, if any.
pub type Steer<'a> = &'a (dyn Fn(&[usize]) -> Option<Choice> + Sync);

impl Execution<'_> {
    /// Whether a step's program starts and ends on these nodes.
    pub(super) fn trial(&self, step: &Step, nodes: &[usize], choice: Option<Choice>) -> bool {
        let task = step.trial_task(nodes, choice);
        let order = Order {
            token: self.fleet.token(),
            environment: fleet::environment(step.forwarded()),
            processes: vec![task.processes[0].process.clone()],
            files: task.files,
            timeout: TRIAL_SECONDS + (nodes.len() / NODES_A_SECOND) as u64,
            ..Order::default()
        };
        let reply = self.fleet.send(task.node, &order, &|_| false);
        let works = reply.is_ok_and(|reply| reply.ended[0].code == Some(0));
        if !works {
            self.sweep(&nodes[1..], &order.token);
        }
        works
    }

    /// Those of some doubtful nodes with which no trial job works. `good` has nodes that are known
    /// to work. The answer is `None` if no job works at all.
    pub(super) fn sift(
        &self,
        step: &Step,
        doubtful: &[usize],
        good: &[usize],
        steer: Steer,
    ) -> Option<Vec<usize>> {
        let try_all = |groups: &[Vec<usize>]| {
            let try_one = |index: usize| self.trial(step, &groups[index], steer(&groups[index]));
            self.fleet.each(groups.len(), try_one)
        };
        // What fails everywhere is not worth a job for each node.
        let count = doubtful.len();
        if good.is_empty() && count > 2 * FEW_NODES {
            let pair = |number: usize| doubtful[number * count / FEW_NODES..][..2].to_vec();
            if !try_all(&(0..FEW_NODES).map(pair).collect_vec()).contains(&true) {
                return None;
            }
        }

        let mut doubtful = doubtful.to_vec();
        let mut good = good.to_vec();
        narrow(&mut doubtful, &mut good, try_all);

        // Each node is tried with both its neighbours in a ring. Two nodes are tried alone.
        let count = doubtful.len();
        let mut groups = Vec::new();
        for (index, &node) in doubtful.iter().enumerate() {
            groups.push(match count {
                2 => vec![node],
                _ => vec![node, doubtful[(index + 1) % count]],
            });
        }
        let working = groups.iter().zip(try_all(&groups));
        let working = working.filter(|(_, works)| *works);
        let cleared = working.flat_map(|(group, _)| group);
        let good: Vec<usize> = cleared.chain(&good).copied().unique().collect();
        if good.is_empty() || self.fleet.is_stopping() {
            return None;
        }
        let is_good: HashSet<&usize> = good.iter().collect();
        let mut bad = doubtful;
        bad.retain(|node| !is_good.contains(node));

        // A good node between two bad ones has yet to meet a good one.
        if bad.len() > 1 {
            let partners = bad.iter().zip(good.iter().cycle());
            let groups: Vec<Vec<usize>> = partners.map(|(&node, &good)| vec![good, node]).collect();
            let mut works = try_all(&groups).into_iter();
            bad.retain(|_| works.next() == Some(false));
        }
        Some(bad)
    }

    /// Finds the few adapters, or else loses the few nodes, with which no trial job works.
    pub(super) fn try_nodes(&self, step: &Step, nodes: &[usize]) {
        if nodes.len() < 2 {
            return;
        }
        // An MPI that picks its own adapter would make a dead one look like a dead node.
        if step.rails().need_steering() {
            let known = self.fleet.silent_adapters().len();
            self.try_each_rail(step, nodes);
            let has_found = self.fleet.silent_adapters().len() > known || self.has_lost(nodes);
            if has_found || step.is_steered() {
                return;
            }
        }
        if nodes.len() > FEW_NODES && self.trial(step, nodes, None) {
            return;
        }
        for node in self.sift(step, nodes, &[], &|_| None).unwrap_or_default() {
            self.lose_to_trials(node);
        }
    }

    pub(super) fn lose_to_trials(&self, node: usize) {
        let reason = "an MPI job does not get through with it, and does without it";
        self.fleet.lose(node, reason.to_owned());
    }
}
