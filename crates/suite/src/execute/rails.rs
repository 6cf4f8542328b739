//! Finds the adapters that carry nothing, and keeps jobs off them. One rank on such an adapter would
//! hang its whole job, so each rail is tried before any benchmark runs.

use super::Execution;
use super::narrowing::batches;
use super::outcome::Job;
use crate::plan::{Rails, Step, Style};
use base::rails::IS_DOWN;
use itertools::Itertools;
use record::folder::RAIL_TRIALS;
use record::{Part, Suspect};

/// The most nodes of one trial job, so that a dead adapter puts only so many in doubt.
const BATCH_NODES: usize = 64;
/// Under Slurm each trial job takes a step, so a rail has only so many.
const MOST_BATCHES_UNDER_SLURM: usize = 2;
/// The most nodes that are tried from one rail to the others.
const CROSSING_NODES: usize = 8;
const CROSSING_TRIES: usize = 2;
const IS_SILENT: &str = "its link is up, and no MPI job gets through it";

/// The most Slurm steps that it takes to try a plan's rails, if they are healthy.
pub fn trial_steps(steps: &[Step]) -> usize {
    match steps.iter().find(|step| step.is_steered()) {
        Some(step) => step.rails().all.len() * (MOST_BATCHES_UNDER_SLURM + CROSSING_TRIES),
        None => 0,
    }
}

impl Execution<'_> {
    /// Tries the rails, if a step keeps its ranks to them, and returns them as they turned out.
    pub fn try_rails(&self, steps: &[Step]) -> Option<Rails> {
        let runs_on_rails = |step: &&Step| step.skip.is_none() && step.is_steered();
        let step = steps.iter().find(runs_on_rails)?;
        let mut nodes: Vec<usize> = (0..self.hosts.len()).collect();
        nodes.retain(|&node| self.fleet.lost(node).is_none());
        if nodes.len() < 2 {
            return None;
        }
        let mut rails = step.rails().clone();
        eprintln!("Trying {} rails", rails.all.len());
        let failed = self.try_each_rail(step, &nodes);
        if failed.len() == rails.all.len() {
            eprintln!(
                "shakedown: warning: no MPI job works when it is kept to a rail, so the MPI will pick its adapters"
            );
            return Some(Rails::default());
        }
        nodes.retain(|&node| self.fleet.lost(node).is_none());
        let working = (0..rails.all.len()).filter(|rail| !failed.contains(rail));
        rails.are_apart = !self.are_joined(step, &nodes, &working.collect_vec());
        for &rail in failed.iter().rev() {
            rails.unusable.push(rails.all.remove(rail).name);
        }
        if !rails.unusable.is_empty() {
            let few = &nodes[..nodes.len().min(CROSSING_NODES)];
            rails.stop_other_jobs = !self.trial(step, few, None);
        }
        Some(rails)
    }

    /// Notes the silent adapters of these nodes, and loses a node that has no other. Returns the
    /// rails on which no job works.
    pub(super) fn try_each_rail(&self, step: &Step, nodes: &[usize]) -> Vec<usize> {
        let rails = step.rails();
        let known = self.fleet.silent_adapters();
        let steer = |rail: usize, nodes: &[usize]| {
            let wanted = nodes.iter().map(|&node| (node, rail..rail + 1));
            Some(rails.choice(&wanted.collect_vec(), &known))
        };
        let mut by_rail = Vec::new();
        for rail in 0..rails.all.len() {
            let mut live = nodes.to_vec();
            live.retain(|&node| rails.is_live(node, rail, &known));
            by_rail.push(live);
        }
        let mut jobs = Vec::new();
        for (rail, live) in by_rail
            .iter()
            .enumerate()
            .filter(|(_, live)| live.len() > 1)
        {
            let mut count = live.len().div_ceil(BATCH_NODES);
            if self.fleet.has_few_steps() {
                count = count.min(MOST_BATCHES_UNDER_SLURM);
            }
            jobs.extend(batches(live, count).into_iter().map(|batch| (rail, batch)));
        }
        let works = self.fleet.each(jobs.len(), |index| {
            let (rail, batch) = jobs[index];
            self.trial(step, batch, steer(rail, batch))
        });

        let bad_by_rail = self.fleet.each(rails.all.len(), |rail| {
            let mut good = Vec::new();
            let mut doubtful = Vec::new();
            for (&(own, batch), &works) in jobs.iter().zip(&works) {
                match works {
                    true if own == rail => good.extend(batch),
                    false if own == rail => doubtful.extend(batch),
                    _ => {}
                }
            }
            let steer = |nodes: &[usize]| steer(rail, nodes);
            match doubtful.len() {
                0 => Some(Vec::new()),
                // Nothing tells which of two nodes is at fault, so they are only tried again.
                2 => self.trial(step, &doubtful, steer(&doubtful)).then(Vec::new),
                _ => self.sift(step, &doubtful, &good, &steer),
            }
        });
        if self.fleet.is_stopping() {
            return Vec::new();
        }
        self.note_silent(step, &bad_by_rail);
        bad_by_rail.iter().positions(Option::is_none).collect()
    }

    /// `bad_by_rail` has the nodes that failed on each rail, unless all did.
    fn note_silent(&self, step: &Step, bad_by_rail: &[Option<Vec<usize>>]) {
        let rails = step.rails();
        let known = self.fleet.silent_adapters();
        let mut failures = Vec::new();
        for (rail, nodes) in bad_by_rail.iter().enumerate() {
            failures.extend(nodes.iter().flatten().map(|&node| (node, rail)));
        }
        for (node, failed) in failures.into_iter().into_group_map() {
            let works = |rail: usize| {
                bad_by_rail[rail].is_some()
                    && !failed.contains(&rail)
                    && rails.is_live(node, rail, &known)
            };
            if !(0..rails.all.len()).any(works) {
                self.lose_to_trials(node);
                continue;
            }
            let adapters = failed
                .iter()
                .flat_map(|&rail| &rails.all[rail].adapters[node]);
            let names: Vec<&String> = adapters.map(|adapter| &adapter.name).collect();
            for &name in &names {
                let others = names.iter().filter(|&&other| other != name).join(" or ");
                let evidence = if others.is_empty() {
                    format!("{IS_SILENT}; check its address, its cable and the switch's port")
                } else {
                    format!("{IS_SILENT}, nor through {others}; their cables may be swapped")
                };
                self.fleet.silence(node, name, evidence);
            }
        }
    }

    /// Whether ranks reach those on other rails. A node with a dead adapter is tried too, since it
    /// may route such traffic through that one.
    fn are_joined(&self, step: &Step, nodes: &[usize], working: &[usize]) -> bool {
        let rails = step.rails();
        let silent = self.fleet.silent_adapters();
        let is_live = |node: usize, rail: usize| rails.is_live(node, rail, &silent);
        let lacks_one = |node: &usize| working.iter().any(|&rail| !is_live(*node, rail));
        let lacking = nodes.iter().copied().filter(lacks_one);
        let mut jobs = Vec::new();
        for node in nodes
            .first()
            .copied()
            .into_iter()
            .chain(lacking)
            .unique()
            .take(CROSSING_NODES)
        {
            let Some(&own) = working.iter().find(|&&rail| is_live(node, rail)) else {
                continue;
            };
            for &rail in working.iter().filter(|&&rail| rail != own) {
                let is_partner = |&&other: &&usize| other != node && is_live(other, rail);
                if let Some(&partner) = nodes.iter().find(is_partner) {
                    jobs.push([(node, own..own + 1), (partner, rail..rail + 1)]);
                }
            }
        }
        let works = self.fleet.each(jobs.len(), |index| {
            let [(node, _), (partner, _)] = jobs[index];
            let choice = rails.choice(&jobs[index], &silent);
            (0..CROSSING_TRIES).any(|_| self.trial(step, &[node, partner], Some(choice.clone())))
        });
        let Some(failed) = works.iter().position(|works| !works) else {
            return true;
        };
        let [from, to] = jobs[failed]
            .clone()
            .map(|(node, own)| format!("{}:{}", step.host(node), rails.all[own.start].name));
        eprintln!(
            "shakedown: warning: {from} does not reach {to}, so each rail gets jobs of its own"
        );
        false
    }

    /// The adapters of a node that are down or silent.
    fn dead_adapters(&self, step: &Step, node: usize) -> Vec<Suspect> {
        let silent = self.fleet.silent_adapters();
        let mut suspects = Vec::new();
        for adapter in step.rails().adapters_of(node) {
            let evidence = match silent.get(&(node, adapter.name.clone())) {
                Some(evidence) => evidence.clone(),
                None if adapter.is_up => continue,
                None => IS_DOWN.to_owned(),
            };
            let part = Part::Adapter {
                host: step.host(node).to_owned(),
                name: adapter.name.clone(),
            };
            suspects.push(Suspect::new(part, evidence));
        }
        suspects
    }

    /// What is known to be dead among the adapters and rails of an MPI job between nodes.
    pub(super) fn rail_suspects(&self, job: &Job) -> Vec<Suspect> {
        let rails = job.step.rails();
        if job.step.style != Style::Mpi || job.nodes().len() < 2 || !rails.need_steering() {
            return Vec::new();
        }
        let mut suspects = Vec::new();
        for name in &rails.unusable {
            let evidence = "no MPI job gets through on it, and jobs do on the other rails; if it \
                            is not for MPI, name those with --adapters";
            suspects.push(Suspect::new(Part::rail(name), evidence.to_owned()));
        }
        for &node in job.nodes() {
            suspects.extend(self.dead_adapters(job.step, node));
        }
        for suspect in &mut suspects {
            suspect.benchmark = Some(RAIL_TRIALS.to_owned());
        }
        suspects
    }

    /// Why a node's adapters keep it out of a job, if they do.
    pub(super) fn rail_excuse(&self, job: &Job, node: usize) -> Option<String> {
        let step = job.step;
        let rails = step.rails();
        if step.style != Style::Mpi || job.nodes().len() < 2 || !rails.need_steering() {
            return None;
        }
        if !step.is_steered() {
            if rails.stop_other_jobs {
                return Some(format!("the MPI picks the dead rail {}", rails.unusable[0]));
            }
            let dead = self.dead_adapters(step, node);
            let name = dead.first()?.part.name();
            return Some(format!("the MPI might pick the dead adapter {name}"));
        }
        let silent = self.fleet.silent_adapters();
        let mut own = job.round.processes.clone();
        if own.any(|rail| rails.is_live(node, rail, &silent)) {
            return None;
        }
        Some("it has no live adapter on the job's rails".to_owned())
    }
}
