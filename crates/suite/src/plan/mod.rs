//! The plan: which commands run on which nodes, and in what order. It is a pure function of the
//! config and the site.
//!
//! A [`Step`] is one benchmark in one mode. Its [`Round`]s run one after another, and a round's
//! jobs run together. A job is a group of nodes, some of which get a [`Task`]: processes that one
//! agent starts at once.

mod arguments;
mod commands;
mod groups;
mod print;
mod rails;
mod recheck;
mod tasks;

use crate::config::{Benchmark, Config, Launch, Mode, Pattern, Processes, Variant};
use base::Result;
use base::hosts::{self, Host};
use catalog::Known;
use declare::Teamwork;
pub use groups::{Group, Groups};
use launch::MpiStart;
pub use rails::{Rails, SilentAdapters};
use record::NodeInfo;
use std::ops::{Range, RangeInclusive};
pub use tasks::{PlannedProcess, Task, fill};

/// What a plan needs to know beyond the config.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The nodes.
    pub hosts: Vec<Host>,
    /// The cores of the node that has fewest.
    pub cores: usize,
    /// The GPUs that most nodes have.
    pub gpus: usize,
    /// The nodes' adapters.
    pub rails: Rails,
    /// What starts MPI jobs.
    pub mpi_start: MpiStart,
    /// The names of the caller's variables that every process gets.
    pub inherited: Vec<String>,
    /// The text of `--topology`.
    pub topology: Option<String>,
    /// Whether benchmarks may write to block devices.
    pub allow_raw_writes: bool,
    /// In a run with a duration, the seconds for each MPI program that is given none.
    pub interval: Option<u64>,
}

/// How a step's processes are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Each process is on its own.
    Local,
    /// An MPI job, launched from its first node.
    Mpi,
    /// A torchrun on each node.
    Torch,
    /// Servers on one node, and their clients on another.
    Pairs,
}

/// One benchmark, with one model, in one mode.
#[derive(Debug)]
pub struct Step<'a> {
    /// What starts its metrics' names.
    pub name: String,
    /// Its part of the config.
    pub benchmark: &'a Benchmark,
    /// Why it runs nowhere, if it does not.
    pub skip: Option<String>,
    /// How its processes are arranged.
    pub style: Style,
    /// The number of its first record on a node. The count goes on through a benchmark's modes.
    pub first_rank: usize,
    /// The records on a node from all the modes.
    pub ranks: usize,
    /// The number of runs, from the parameter `run_count`.
    pub runs: usize,
    /// Which nodes work together.
    pub groups: Groups,
    config: &'a Config,
    site: &'a Site,
    mode: &'a Mode,
    model: Option<&'static str>,
    processes: usize,
}

/// Jobs that run together.
#[derive(Debug)]
pub struct Round {
    /// Which of the `run_count` runs it is part of.
    pub run: usize,
    /// Its number among the rounds of the step's groups.
    pub turn: usize,
    /// The processes of each node that run in it.
    pub processes: Range<usize>,
    /// The jobs.
    pub jobs: Vec<Group>,
}

/// The steps, in order.
pub fn plan<'a>(config: &'a Config, site: &'a Site) -> Result<Vec<Step<'a>>> {
    let mut steps = Vec::new();
    for benchmark in &config.benchmarks {
        for variant in &benchmark.variants {
            steps.extend(steps_of(config, site, benchmark, variant)?);
        }
    }
    Ok(steps)
}

/// A step for each of a benchmark's modes.
fn steps_of<'a>(
    config: &'a Config,
    site: &'a Site,
    benchmark: &'a Benchmark,
    variant: &Variant,
) -> Result<Vec<Step<'a>>> {
    let mut steps = Vec::new();
    let mut records = 0;
    for mode in &benchmark.modes {
        let style = style(benchmark.known, mode);
        let processes = match mode.processes {
            Processes::Count(count) => count,
            Processes::Cores => site.cores.max(1),
            Processes::Gpus => site.gpus.max(1),
            Processes::Adapters if site.rails.need_steering() => site.rails.all.len(),
            Processes::Adapters => 1,
        };
        let step = steps.push_mut(Step {
            name: variant.name.clone(),
            benchmark,
            skip: None,
            style,
            first_rank: records,
            ranks: 0,
            runs: benchmark.settings.get("run_count"),
            groups: groups(benchmark, mode, style, site)?,
            config,
            site,
            mode,
            model: variant.model,
            processes,
        });
        // An MPI job writes one record, however many ranks it has.
        records += if style == Style::Mpi {
            step.rounds_per_turn()
        } else if style == Style::Torch && benchmark.command.is_some() {
            1
        } else {
            processes
        };
    }
    for step in &mut steps {
        step.ranks = records;
        step.skip = if variant.is_implemented {
            step.too_few_nodes().or(step.misfit())
        } else {
            Some(why_not_run(config, benchmark).to_owned())
        };
    }
    Ok(steps)
}

/// The reason to skip a benchmark that is not implemented. SuperBench's own configs have entries that
/// it never runs, and those are no loss.
fn why_not_run(config: &Config, benchmark: &Benchmark) -> &'static str {
    let enables_others = config.benchmarks.iter().any(|other| other.enable.is_some());
    if benchmark.enable.is_none() && enables_others {
        "it has no `enable`, so SuperBench skips it too"
    } else {
        "not implemented"
    }
}

fn style(known: Known, mode: &Mode) -> Style {
    match (mode.launch, known.node().map(|node| node.teamwork)) {
        (_, Some(Teamwork::Pairs)) => Style::Pairs,
        (Launch::Local, _) => Style::Local,
        // Such a benchmark sends no messages, so its ranks are plain processes.
        (Launch::Mpi, Some(Teamwork::Alone)) => Style::Local,
        (Launch::Mpi, _) => Style::Mpi,
        (Launch::Torch, _) => Style::Torch,
    }
}

fn groups(benchmark: &Benchmark, mode: &Mode, style: Style, site: &Site) -> Result<Groups> {
    match style {
        Style::Local => Ok(Groups::Batches(1)),
        Style::Pairs => groups_from_parameters(benchmark, site),
        Style::Mpi | Style::Torch => groups_from_pattern(benchmark, mode, site),
    }
}

/// A benchmark of pairs has parameters of its own that choose them.
fn groups_from_parameters(benchmark: &Benchmark, site: &Site) -> Result<Groups> {
    if let Some(text) = benchmark.files.get("config") {
        return Groups::parse(text, site.hosts.len())
            .map_err(|error| benchmark.place.error(format!("its config: {error}")));
    }
    let settings = &benchmark.settings;
    match settings.get::<String>("pattern").as_str() {
        "one-to-one" => Ok(Groups::PairWise),
        "one-to-many" => Ok(Groups::OneToMany),
        "many-to-one" => Ok(Groups::ManyToOne),
        _ => {
            let links = settings.get("min_dist")..=settings.get("max_dist");
            groups_by_distance(benchmark, benchmark.files.get("ibnetdiscover"), links, site)
        }
    }
}

fn groups_from_pattern(benchmark: &Benchmark, mode: &Mode, site: &Site) -> Result<Groups> {
    match &mode.pattern {
        None | Some(Pattern::AllNodes) => Ok(Groups::All),
        Some(Pattern::PairWise) => Ok(Groups::PairWise),
        Some(Pattern::Batches(size)) => Ok(Groups::Batches(*size)),
        Some(Pattern::ByDistance {
            links, topology, ..
        }) => groups_by_distance(benchmark, topology.as_ref(), links.clone(), site),
    }
}

/// Pairs by their distance in the benchmark's own topology, or else in the site's.
fn groups_by_distance(
    benchmark: &Benchmark,
    own_topology: Option<&String>,
    links: RangeInclusive<u32>,
    site: &Site,
) -> Result<Groups> {
    let place = &benchmark.place;
    let Some(text) = own_topology.or(site.topology.as_ref()) else {
        return Err(place.error("topo-aware needs ibnetdiscover or --topology"));
    };
    let fabric = getranks::topology::parse(text)
        .and_then(|topology| topology.fabric.for_job(&hosts::names(&site.hosts)))
        .map_err(|error| place.error(format!("its topology: {error}")))?;
    Ok(Groups::by_distance(&fabric, links))
}

impl Step<'_> {
    /// The site's rails.
    pub fn rails(&self) -> &Rails {
        &self.site.rails
    }

    /// Whether each of its processes has an adapter of its own.
    fn is_by_adapter(&self) -> bool {
        self.mode.processes == Processes::Adapters && self.site.rails.need_steering()
    }

    /// Whether it is one of our MPI programs, with each rank kept to an adapter.
    pub fn is_steered(&self) -> bool {
        self.is_by_adapter() && self.style == Style::Mpi && self.benchmark.known.program().is_some()
    }

    fn is_rail_by_rail(&self) -> bool {
        self.is_steered() && self.site.rails.are_apart
    }

    /// Why the nodes' adapters or GPUs do not suit it, if they do not.
    pub fn misfit(&self) -> Option<String> {
        let fewest = self.mode.fewest_processes;
        if self.processes < fewest {
            let what = match self.mode.processes {
                Processes::Count(_) => "processes",
                Processes::Cores => "cores",
                Processes::Adapters => "adapters",
                Processes::Gpus => "GPUs",
            };
            return Some(format!("needs {fewest} {what} in a node"));
        }
        if self.is_rail_by_rail() && !self.benchmark.known.program()?.scans_rails {
            return Some("ranks on one rail do not reach those on another".to_owned());
        }
        None
    }

    /// The rounds that a node's processes need: one if they run together, and else one each.
    fn rounds_per_turn(&self) -> usize {
        if (self.style == Style::Local && !self.mode.parallel) || self.is_rail_by_rail() {
            self.processes
        } else {
            1
        }
    }

    /// The number of rounds that its groups have. Each is a turn.
    pub fn turns(&self) -> usize {
        self.groups.rounds(self.site.hosts.len())
    }

    /// Whether its figures' names need the number of their run.
    pub fn has_several_runs(&self) -> bool {
        self.runs > 1 || self.site.interval.is_some()
    }

    /// The number of rounds.
    pub fn rounds(&self) -> usize {
        self.runs * self.turns() * self.rounds_per_turn()
    }

    /// The round of this index. The process changes fastest, then the turn, and then the run.
    pub fn round(&self, index: usize) -> Round {
        let process = index % self.rounds_per_turn();
        let turns_before = index / self.rounds_per_turn();
        let turn = turns_before % self.turns();
        let run = turns_before / self.turns();
        let processes = if self.rounds_per_turn() > 1 {
            process..process + 1
        } else {
            0..self.processes
        };
        Round {
            run,
            turn,
            processes,
            jobs: self.groups.round(self.site.hosts.len(), turn),
        }
    }

    /// Why a job on so many nodes cannot run, if it cannot.
    pub fn too_small(&self, nodes: usize) -> Option<String> {
        let needs = self.benchmark.known.needs();
        let fewest_nodes = match self.groups {
            Groups::All | Groups::Alone(_) => needs.nodes,
            Groups::Batches(size) => needs.nodes.max(size),
            _ => needs.nodes.max(2),
        };
        if nodes < fewest_nodes {
            return Some(format!("needs {fewest_nodes} nodes"));
        }
        if nodes * self.processes < needs.ranks {
            return Some(format!("needs {} ranks; raise proc_num", needs.ranks));
        }
        None
    }

    fn too_few_nodes(&self) -> Option<String> {
        let too_small = self.too_small(self.site.hosts.len());
        if too_small.is_none() && self.turns() == 0 {
            return Some("the pattern has no pairs".to_owned());
        }
        too_small
    }

    /// Why a node cannot take part, if it cannot.
    pub fn lacks(&self, node: &NodeInfo) -> Option<String> {
        let lacks = self.benchmark.known.needs().lacks;
        if let Some(reason) = lacks(&self.benchmark.settings, node) {
            return Some(reason);
        }
        match (self.style, &self.site.mpi_start) {
            (Style::Mpi, MpiStart::Missing) => Some("mpirun was not found".to_owned()),
            (Style::Torch, _) => node.lacks_tool(launch::torchrun::PROGRAM),
            _ => None,
        }
    }

    /// About how long one job takes.
    pub fn seconds(&self) -> f64 {
        match self.benchmark.known.declaration {
            Some(declaration) => (declaration.seconds)(&self.benchmark.settings),
            None => 0.0,
        }
    }

    /// About how long one of its rounds takes, if so many jobs may run at once.
    pub fn round_seconds(&self, most_jobs: usize) -> f64 {
        if self.skip.is_some() {
            return 0.0;
        }
        let waves = self.round(0).jobs.len().div_ceil(most_jobs);
        self.seconds() * waves as f64
    }

    /// Whether it would choose among three nodes or more to measure between, with nothing to go by.
    pub fn lacks_topology(&self) -> bool {
        let Some(declaration) = self.benchmark.known.declaration else {
            return false;
        };
        let files = &self.benchmark.files;
        let is_told = self.site.topology.is_some()
            || files.contains_key("topology")
            || files.contains_key("placement");
        let is_of_network = self.benchmark.known.program().is_some() && declaration.needs.ranks > 1;
        let is_large = matches!(self.groups, Groups::All) && self.site.hosts.len() > 2;
        self.skip.is_none() && is_of_network && is_large && !is_told
    }

    /// The name of a node.
    pub fn host(&self, node: usize) -> &str {
        &self.site.hosts[node].name
    }
}
