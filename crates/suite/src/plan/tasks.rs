//! The processes of one job.

use super::{Groups, Round, SilentAdapters, Step, Style};
use crate::config::Processes;
use base::hosts::Host;
use base::rails::Choice;
use declare::Teamwork;
use itertools::Itertools;
use launch::steering::ADAPTER_VARIABLE;
use launch::task::TOKEN_VARIABLE;
use launch::{MpiJob, MpiStart, Process, StepUse, Word};
use record::superbench::PairLabel;
use regex_lite::{Captures, Regex};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

const MEETING_PORTS: Range<usize> = 29600..29700;
/// A process's first or only record. Under torchrun the others follow as `1.json` and so on.
pub(super) const RECORD: &str = "0.json";

/// Processes that one node starts at once.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    /// The node's number.
    pub node: usize,
    /// The processes.
    pub processes: Vec<PlannedProcess>,
    /// The files that they read, by name.
    pub files: BTreeMap<String, String>,
}

/// A process of a task.
#[derive(Clone, Debug, PartialEq)]
pub struct PlannedProcess {
    /// Its command.
    pub process: Process,
    /// The ranks of the mode whose records it writes.
    pub ranks: Range<usize>,
}

/// Fills in a prefix or a variable's value as Python's `format` would. Other braces stay.
pub fn fill(text: &str, rank: usize, ranks: usize) -> String {
    static FIELDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\{\{|\}\}|\{proc_rank\}|\{proc_num\}").expect("the pattern is valid")
    });
    let value = |found: &Captures| match &found[0] {
        "{proc_rank}" => rank.to_string(),
        "{proc_num}" => ranks.to_string(),
        doubled => doubled[..1].to_owned(),
    };
    FIELDS.replace_all(text, value).into_owned()
}

impl Step<'_> {
    /// The names of the caller's variables that its processes get.
    pub fn forwarded(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for (name, value) in self.config.environment.iter().chain(&self.mode.environment) {
            if value.is_none() {
                names.push(name.as_str());
            }
        }
        names.extend(self.site.inherited.iter().map(String::as_str));
        names
    }

    /// The job steps that its MPI jobs take under Slurm: one for the ranks, and one for the agent
    /// that starts them.
    pub fn slurm_steps(&self) -> usize {
        if self.skip.is_some() || self.style != Style::Mpi || self.rounds() == 0 {
            return 0;
        }
        let round = self.round(0);
        let task = self.launcher_task(&round.jobs[0], round.processes.len(), None, false);
        match task.processes[0].process.step {
            StepUse::StartsAnother => 2 * self.rounds() * round.jobs.len(),
            StepUse::Stays | StepUse::Ignores => 0,
        }
    }

    /// Whether the scheduler, and not the plan, orders the nodes of such a job.
    pub fn is_ordered_by_scheduler(&self, round: &Round, nodes: usize) -> bool {
        let start = &self.site.mpi_start;
        start.orders_nodes(nodes, round.processes.len())
    }

    /// The tasks of a round's job, on these of its nodes.
    pub fn tasks(
        &self,
        round: &Round,
        job: usize,
        nodes: &[usize],
        silent: &SilentAdapters,
    ) -> Vec<Task> {
        let mut tasks = match self.style {
            Style::Local => vec![self.local_task(round, nodes[0], &[])],
            Style::Pairs => self.pair_tasks(round, job, nodes[0], nodes[1]),
            Style::Mpi => vec![self.mpi_task(round, job, nodes, silent)],
            Style::Torch => (0..nodes.len())
                .map(|index| self.torch_task(job, nodes, index))
                .collect(),
        };
        for task in &mut tasks {
            self.watch_command(nodes, task);
        }
        tasks
    }

    /// Tells one of our own benchmarks where to write its record.
    fn add_output(&self, process: &mut Process, flag: &str, name: &str) {
        if self.benchmark.command.is_none() {
            process.output(flag, name);
        }
    }

    fn hosts_of(&self, nodes: &[usize]) -> Vec<&Host> {
        nodes.iter().map(|&node| &self.site.hosts[node]).collect()
    }

    /// A process that has the config's variables, and no words yet.
    fn new_process(&self, rank: usize) -> Process {
        let mut variables = self.config.environment.clone();
        variables.extend(self.mode.environment.clone());
        let mut process = Process::default();
        for (name, value) in variables {
            if let Some(value) = value {
                process
                    .environment
                    .insert(name, fill(&value, rank, self.processes));
            }
        }
        process
    }

    fn local_task(&self, round: &Round, node: usize, more_arguments: &[&str]) -> Task {
        let mut files = BTreeMap::new();
        let mut command = Process::default();
        self.add_command(node, &mut command, &mut files);
        command.args(more_arguments.iter().copied());
        self.add_output(&mut command, "--json=", RECORD);

        let mut processes = Vec::new();
        for rank in round.processes.clone() {
            let mut process = self.new_process(rank);
            process.words = command.words.clone();
            if self.benchmark.known.node().is_none()
                && matches!(self.site.mpi_start, MpiStart::Srun(_))
            {
                process.step = StepUse::Ignores;
            }
            process.prefix = fill(&self.mode.prefix, rank, self.processes);
            process
                .environment
                .insert("PROC_NUM".to_owned(), self.processes.to_string());
            process
                .environment
                .insert("PROC_RANK".to_owned(), rank.to_string());
            if self.is_by_adapter() {
                let rail = &self.site.rails.all[rank];
                let name = match rail.adapters.get(node) {
                    Some(Some(adapter)) => &adapter.name,
                    _ => &rail.name,
                };
                process
                    .environment
                    .insert(ADAPTER_VARIABLE.to_owned(), name.clone());
            }
            processes.push(PlannedProcess {
                process,
                ranks: rank..rank + 1,
            });
        }
        Task {
            node,
            processes,
            files,
        }
    }

    fn pair_tasks(&self, round: &Round, job: usize, server: usize, client: usize) -> Vec<Task> {
        let hosts = PairLabel::join_hosts(self.host(server), self.host(client));
        let label = format!(
            "--label={}",
            PairLabel {
                round: round.turn,
                job,
                hosts: &hosts
            }
        );
        let pair = format!("--pair={job}");
        let address = format!("--server={}", self.site.hosts[server].address);
        vec![
            self.local_task(round, server, &[&pair]),
            self.local_task(round, client, &[&pair, &address, &label]),
        ]
    }

    /// A task whose one process has the launcher's words, and as yet no program. With a choice,
    /// its ranks are dealt to those adapters.
    fn launcher_task(
        &self,
        nodes: &[usize],
        ranks_per_node: usize,
        choice: Option<Choice>,
        is_trial: bool,
    ) -> Task {
        let program = self.benchmark.known.program();
        let is_by_gpu = program.is_some() && self.mode.processes == Processes::Gpus;
        let binds_itself = choice.is_some() || is_by_gpu || self.is_command_by_device();
        let is_by_core =
            self.is_command_by_core() || program.is_some_and(|program| !program.threaded);
        let mut forwarded = self.forwarded();
        forwarded.push(TOKEN_VARIABLE);
        let mpi_job = MpiJob {
            hosts: self.hosts_of(nodes),
            ranks_per_node,
            binds_to_cores: !binds_itself && is_by_core,
            is_node_by_node: matches!(self.groups, Groups::Batches(1) | Groups::Alone(_)),
            is_trial,
            mca: &self.mode.mca,
            forwarded,
        };
        let mut process = self.new_process(0);
        let host_file = mpi_job.start(&self.site.mpi_start, &mut process);
        if binds_itself {
            process.words.push(Word::Program("shakedown".to_owned()));
            process.arg("bind");
            if let Some(choice) = choice {
                process.arg(format!("--adapters={choice}"));
            }
            process.arg("--");
        }
        if !self.mode.prefix.is_empty() {
            process.words.push(Word::Program("shakedown".to_owned()));
            process.arg("prefix");
            process.arg(format!("--ranks={ranks_per_node}"));
            process.arg(format!("--text={}", self.mode.prefix));
            process.arg("--");
        }
        Task {
            node: nodes[0],
            processes: vec![PlannedProcess {
                process,
                ranks: 0..1,
            }],
            files: BTreeMap::from([(launch::HOST_FILE.to_owned(), host_file)]),
        }
    }

    fn mpi_task(
        &self,
        round: &Round,
        job: usize,
        nodes: &[usize],
        silent: &SilentAdapters,
    ) -> Task {
        let mut choice = None;
        if self.is_steered() || (self.is_command_by_device() && self.is_by_adapter()) {
            let wanted = nodes.iter().map(|&node| (node, round.processes.clone()));
            choice = Some(self.site.rails.choice(&wanted.collect_vec(), silent));
        }
        let mut task = self.launcher_task(nodes, round.processes.len(), choice, false);
        task.processes[0].ranks = round.processes.start..round.processes.start + 1;
        let process = &mut task.processes[0].process;
        self.add_command(nodes[0], process, &mut task.files);
        self.add_meeting(job, nodes, process);
        self.add_output(process, "--json=", RECORD);
        task
    }

    /// A job in which the step's MPI program only starts on these nodes, sends its arguments to
    /// them all, and ends. With a choice it has one rank on each, so that all must use the network.
    pub fn trial_task(&self, nodes: &[usize], choice: Option<Choice>) -> Task {
        // Flux would queue trials that together want more cores than a node has.
        let is_queued = matches!(self.site.mpi_start, MpiStart::Flux);
        let ranks_per_node = if choice.is_some() || is_queued {
            1
        } else {
            self.processes
        };
        let mut task = self.launcher_task(nodes, ranks_per_node, choice, true);
        if let Some(program) = self.benchmark.known.program() {
            let process = &mut task.processes[0].process;
            process.words.push(Word::Program(program.file.to_owned()));
            process.arg("--version");
        }
        task
    }

    fn torch_task(&self, job: usize, nodes: &[usize], index: usize) -> Task {
        let mut process = self.new_process(0);
        let mut files = BTreeMap::new();
        launch::torchrun::start(&self.hosts_of(nodes), index, self.processes, &mut process);
        self.add_command(nodes[index], &mut process, &mut files);
        self.add_meeting(job, nodes, &mut process);
        self.add_output(&mut process, "--json-by-rank=", "");
        Task {
            node: nodes[index],
            processes: vec![PlannedProcess {
                process,
                ranks: 0..self.processes,
            }],
            files,
        }
    }

    /// Tells processes that measure together without MPI how to find each other.
    fn add_meeting(&self, job: usize, nodes: &[usize], process: &mut Process) {
        if self
            .benchmark
            .known
            .node()
            .is_none_or(|node| node.teamwork != Teamwork::Joint)
        {
            return;
        }
        let host = if nodes.len() == 1 {
            "localhost"
        } else {
            &self.site.hosts[nodes[0]].address
        };
        let port = MEETING_PORTS.start + job % MEETING_PORTS.len();
        process.arg(format!("--meet={host}:{port}"));
        process.arg(format!("--nodes={}", nodes.len()));
        process.arg(format!("--per-node={}", self.processes));
    }
}
