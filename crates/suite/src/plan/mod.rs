//! The plan: which commands run on which nodes, and in what order. It is a pure function of the config and the site.
//!
//! A [`Step`] is one benchmark in one mode. Its [`Round`]s run one after another, and a round's jobs run together. A job
//! is a group of nodes, some of which get a [`Task`]: processes that one agent starts at once.

mod commands;
mod groups;
mod print;

use crate::catalog::Known;
use crate::config::{Benchmark, Config, Launch, Mode, Pattern, Processes};
use crate::hosts::Host;
pub use commands::Task;
use getranks::{Error, Result};
pub use groups::{Group, Groups};
use nodebench::NodeInfo;
use nodebench::info::Mpirun;
use std::ops::Range;

/// What a plan needs to know beyond the config.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The nodes.
    pub hosts: Vec<Host>,
    /// The cores of the node that has fewest.
    pub cores: usize,
    /// The nodes' MPI launcher.
    pub mpirun: Option<Mpirun>,
    /// In a Slurm allocation: the flags that give srun the right MPI.
    pub srun: Option<Vec<String>>,
    /// The names of the caller's variables that every process gets.
    pub inherited: Vec<String>,
    /// The text of `--topology`.
    pub topology: Option<String>,
    /// Whether disk-benchmark may write to block devices.
    pub allow_raw_writes: bool,
}

/// How a step's processes are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Each on its own.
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
    /// `run_count`.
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
        let mut variants = Vec::new();
        for &framework in &benchmark.frameworks {
            variants.extend(benchmark.models.iter().map(|&model| {
                (
                    format!("{}/{framework}-{model}", benchmark.name),
                    framework,
                    Some(model),
                )
            }));
        }
        if variants.is_empty() {
            let ours = benchmark
                .frameworks
                .iter()
                .find(|name| ["none", "pytorch"].contains(name));
            variants.push((
                benchmark.name.clone(),
                ours.unwrap_or(&benchmark.frameworks[0]),
                None,
            ));
        }
        for (name, framework, model) in variants {
            let is_ours = benchmark.known.is_implemented()
                && ["none", "pytorch"].contains(&framework)
                && model.is_none_or(|model| nodebench::MODELS.contains(&model));
            let (first, mut first_rank) = (steps.len(), 0);
            for mode in &benchmark.modes {
                let style = style(benchmark.known, mode);
                let mut step = Step {
                    name: name.clone(),
                    benchmark,
                    skip: None,
                    style,
                    first_rank,
                    ranks: 0,
                    runs: benchmark.settings.get("run_count"),
                    groups: groups(benchmark, mode, style, site)?,
                    config,
                    site,
                    mode,
                    model,
                    processes: if let Processes::Count(count) = mode.processes {
                        count
                    } else {
                        site.cores.max(1)
                    },
                };
                step.skip = if is_ours {
                    step.too_few_nodes()
                } else {
                    Some("not implemented".to_owned())
                };
                first_rank += if style == Style::Mpi {
                    1
                } else {
                    step.processes
                };
                steps.push(step);
            }
            steps[first..]
                .iter_mut()
                .for_each(|step| step.ranks = first_rank);
        }
    }
    Ok(steps)
}

fn style(known: Known, mode: &Mode) -> Style {
    match (mode.launch, known) {
        _ if known.name() == "ib-traffic" => Style::Pairs,
        (Launch::Local, _) => Style::Local,
        // Such a benchmark sends no messages, so its ranks are plain processes.
        (Launch::Mpi, Known::Node(_)) if !known.is_joint() => Style::Local,
        (Launch::Mpi, _) => Style::Mpi,
        (Launch::Torch, _) => Style::Torch,
    }
}

fn groups(benchmark: &Benchmark, mode: &Mode, style: Style, site: &Site) -> Result<Groups> {
    let Benchmark {
        settings,
        files,
        place,
        ..
    } = benchmark;
    let about = |what: &'static str| move |error: Error| place.error(format!("{what}: {error}"));
    let by_distance = |own: Option<&String>, links| {
        let text = own
            .or(site.topology.as_ref())
            .ok_or_else(|| place.error("topo-aware needs ibnetdiscover or --topology"))?;
        let names = Vec::from_iter(site.hosts.iter().map(|host| host.name.clone()));
        let fabric =
            getranks::topology::parse(text).and_then(|topology| topology.fabric.for_job(&names));
        Ok(Groups::by_distance(
            &fabric.map_err(about("its topology"))?,
            links,
        ))
    };
    match (style, &mode.pattern) {
        (Style::Local, _) => Ok(Groups::Batches(1)),
        (Style::Pairs, _) => match (
            files.get("config"),
            settings.get::<String>("pattern").as_str(),
        ) {
            (Some(text), _) => Groups::parse(text, site.hosts.len()).map_err(about("its config")),
            (_, "one-to-one") => Ok(Groups::PairWise),
            (_, "one-to-many") => Ok(Groups::OneToMany),
            (_, "many-to-one") => Ok(Groups::ManyToOne),
            _ => by_distance(
                files.get("ibnetdiscover"),
                settings.get("min_dist")..=settings.get("max_dist"),
            ),
        },
        (_, None | Some(Pattern::AllNodes)) => Ok(Groups::All),
        (_, Some(Pattern::PairWise)) => Ok(Groups::PairWise),
        (_, Some(Pattern::Batches(size))) => Ok(Groups::Batches(*size)),
        (
            _,
            Some(Pattern::ByDistance {
                links, topology, ..
            }),
        ) => by_distance(topology.as_ref(), links.clone()),
    }
}

impl Step<'_> {
    /// The turns that a node's processes take: one, or one each.
    fn sequence(&self) -> usize {
        if self.style == Style::Local && !self.mode.parallel {
            self.processes
        } else {
            1
        }
    }

    /// The rounds of its groups.
    pub fn turns(&self) -> usize {
        self.groups.rounds(self.site.hosts.len())
    }

    /// The number of rounds.
    pub fn rounds(&self) -> usize {
        self.runs * self.turns() * self.sequence()
    }

    /// One of them.
    pub fn round(&self, index: usize) -> Round {
        let (rest, process) = (index / self.sequence(), index % self.sequence());
        let (run, turn) = (rest / self.turns(), rest % self.turns());
        let processes = if self.sequence() > 1 {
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
        let [least_nodes, least_ranks] = if let Known::Program(program) = self.benchmark.known {
            program.least
        } else {
            [1, 1]
        };
        let least_nodes = match self.groups {
            Groups::All => least_nodes,
            Groups::Batches(size) => least_nodes.max(size),
            _ => least_nodes.max(2),
        };
        let few_ranks = (nodes * self.processes < least_ranks)
            .then(|| format!("needs {least_ranks} ranks; raise proc_num"));
        (nodes < least_nodes)
            .then(|| format!("needs {least_nodes} nodes"))
            .or(few_ranks)
    }

    fn too_few_nodes(&self) -> Option<String> {
        let no_pairs = (self.turns() == 0).then(|| "the pattern has no pairs".to_owned());
        self.too_small(self.site.hosts.len()).or(no_pairs)
    }

    /// Why a node cannot take part, if it cannot.
    pub fn lacks(&self, node: &NodeInfo) -> Option<String> {
        let hardware = match self.benchmark.known {
            Known::Node(benchmark) => (benchmark.body.lacks)(&self.benchmark.settings, node),
            _ => None,
        };
        hardware.or(match self.style {
            Style::Mpi if self.site.srun.is_none() && self.site.mpirun.is_none() => {
                Some("mpirun was not found".to_owned())
            }
            Style::Torch => node.lacks_tool("torchrun"),
            _ => None,
        })
    }

    /// About how long one job takes.
    pub fn seconds(&self) -> f64 {
        match self.benchmark.known {
            Known::Node(benchmark) => (benchmark.body.seconds)(&self.benchmark.settings),
            Known::Program(program) => program.seconds,
            Known::Foreign(_) => 0.0,
        }
    }

    /// The name of a node.
    pub fn host(&self, node: usize) -> &str {
        &self.site.hosts[node].name
    }
}
