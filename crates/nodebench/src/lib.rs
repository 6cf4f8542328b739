//! The benchmarks that SuperBench configs name, with its parameters and metric names.
//!
//! [`BENCHMARKS`] is the one table behind `benchmark list`, the checks of parameters, and the skips. Each run is a
//! process of its own, and fills in a record whose cases are SuperBench's metric names.

mod disk;
mod gpus;
pub mod info;
mod memory;
mod models;
pub mod parameter;
mod rdma;
mod tcp;
mod tool;

use anyhow::{Context as _, Result};
pub use gpus::SOURCE as KERNELS_SOURCE;
use hardware::machine;
pub use info::NodeInfo;
pub use models::MODELS;
pub use parameter::{Parameter, Settings};
use record::{Better, Fields, Measurement, Record, Skipped, json};

/// Those that SuperBench reports.
const PERCENTILES: [f64; 5] = [50.0, 90.0, 95.0, 99.0, 99.9];

/// Every benchmark.
pub const BENCHMARKS: [Benchmark; 18] = [
    memory::BANDWIDTH_AND_LATENCY,
    memory::STREAM,
    tcp::CONNECTIVITY,
    disk::BENCHMARK,
    rdma::LOOPBACK,
    rdma::TRAFFIC,
    gpus::KERNEL_LAUNCH,
    gpus::GEMM_FLOPS,
    gpus::CUBLASLT_GEMM,
    gpus::HIPBLASLT_GEMM,
    gpus::MEM_BW,
    gpus::GPU_COPY_BW,
    gpus::NCCL_BW,
    Benchmark {
        name: "rccl-bw",
        ..gpus::NCCL_BW
    },
    // SuperBench's own configs use this name, with nccl-bw's parameters.
    Benchmark {
        name: "nccl-lat",
        ..gpus::NCCL_BW
    },
    gpus::DIST_INFERENCE,
    gpus::GPU_BURN,
    models::MODEL_BENCHMARKS,
];

/// A benchmark's name, parameters and body.
#[derive(Debug)]
pub struct Benchmark {
    /// Its name in a config.
    pub name: &'static str,
    /// What it measures.
    pub about: &'static str,
    /// Its own parameters, beside [`parameter::COMMON`].
    pub parameters: &'static [Parameter],
    /// How it runs.
    pub body: Body,
}

/// How a benchmark runs.
#[derive(Debug)]
pub struct Body {
    /// Why a node cannot run it, if it cannot.
    pub lacks: fn(&Settings, &NodeInfo) -> Option<String>,
    /// About how long one run takes.
    pub seconds: fn(&Settings) -> f64,
    /// Whether its metrics name their device, and so need no rank after them.
    pub names_devices: bool,
    /// Whether the processes of a launch measure together.
    pub is_joint: bool,
    run: fn(&mut Run) -> Result<()>,
}

impl Body {
    /// One that runs anywhere, by itself.
    const fn new(seconds: fn(&Settings) -> f64, run: fn(&mut Run) -> Result<()>) -> Self {
        Self {
            lacks: |_, _| None,
            seconds,
            names_devices: false,
            is_joint: false,
            run,
        }
    }
}

/// What a run is told beyond its parameters.
#[derive(Clone, Debug, clap::Args)]
pub struct Flags {
    /// Let disk-benchmark's write tests destroy the data on block devices that are unused and hold no file system
    #[arg(long)]
    pub allow_raw_writes: bool,
    /// For model-benchmarks: the model
    #[arg(long, value_name = "NAME", value_parser = clap::builder::PossibleValuesParser::new(MODELS), hide_possible_values = true)]
    pub model: Option<String>,
    /// For processes that measure together: where the first of them listens
    #[arg(long, value_name = "HOST:PORT", hide = true)]
    pub meet: Option<String>,
    /// And their nodes
    #[arg(long, default_value_t = 1, hide = true)]
    pub nodes: usize,
    /// And how many are on each
    #[arg(long, default_value_t = 1, hide = true)]
    pub per_node: usize,
    /// For ib-traffic: the node that serves. Without it, this process serves
    #[arg(long, value_name = "HOST", hide = true)]
    pub server: Option<String>,
    /// For ib-traffic: the pair's number in its round
    #[arg(long, value_name = "N", default_value_t = 0, hide = true)]
    pub pair: usize,
    /// For ib-traffic: what ends each metric's name
    #[arg(long, default_value = "", hide = true)]
    pub label: String,
}

impl Flags {
    /// This process's number among those that measure together, by torchrun, Open MPI, MPICH or Slurm.
    pub fn process(&self) -> Result<usize> {
        let variables = ["RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"];
        Ok(if self.meet.is_some() {
            number_in(&variables)?.unwrap_or(0)
        } else {
            0
        })
    }
}

/// One run of a benchmark.
struct Run<'a> {
    settings: &'a Settings,
    flags: &'a Flags,
    /// This process's number on its node, and how many the mode has.
    rank: usize,
    ranks: usize,
    /// Whether another process reports the figures that they measure together.
    is_silent: bool,
    record: Record,
}

/// A kind of figure: its `metric`, its unit, and which way it improves.
#[derive(Clone, Copy)]
struct Quantity(&'static str, &'static str, Better);

impl Run<'_> {
    fn figure(&mut self, name: String, value: f64, Quantity(metric, unit, better): Quantity) {
        println!("{name} {value:.6} {unit}");
        self.record.results.push(Measurement {
            case: name,
            metric: metric.to_owned(),
            unit: unit.to_owned(),
            better,
            params: Fields::new(),
            value,
            hosts: self.record.job.hosts.clone(),
            stats: None,
            details: Fields::new(),
        });
    }

    /// A figure of all the processes together, whose name therefore gets no rank.
    fn job_figure(&mut self, name: String, value: f64, quantity: Quantity) {
        if !self.is_silent {
            self.figure(name, value, quantity);
            self.record
                .results
                .last_mut()
                .expect("it was just added")
                .details
                .insert("of_job".to_owned(), json!(true));
        }
    }

    /// A number of the summary that is no measurement. It stands there even when the run fails.
    fn fact(&mut self, name: &str, value: usize) {
        println!("{name} {value}");
        self.record.details.entry("facts").or_insert(json!({}))[name] = json!(value);
    }

    fn skip(&mut self, case: &str, reason: &str) {
        println!("# {case}: skipped: {reason}");
        self.record.skipped.push(Skipped {
            case: case.to_owned(),
            reason: reason.to_owned(),
        });
    }
}

fn settings_in_environment() -> std::collections::BTreeMap<String, String> {
    let all = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.filter(|(name, _)| record::is_setting(name)).collect()
}

fn number_in(variables: &[&str]) -> Result<Option<usize>> {
    let set = variables
        .iter()
        .find_map(|name| Some((name, std::env::var(name).ok()?)));
    set.map(|(name, text)| {
        text.parse()
            .with_context(|| format!("{name}={text} is not a count"))
    })
    .transpose()
}

/// This process's entry in a variable such as `IB_DEVICES=0,2,4,6`.
fn entry_for_rank<T: std::str::FromStr>(variable: &str, rank: usize) -> Result<Option<T>> {
    let Ok(list) = std::env::var(variable) else {
        return Ok(None);
    };
    let entry = list
        .split(',')
        .nth(rank)
        .and_then(|entry| entry.trim().parse().ok());
    entry
        .with_context(|| format!("{variable}={list} has no entry for process {rank}"))
        .map(Some)
}

impl Benchmark {
    /// Runs it in this process. A failure is the record's failed check, beside the figures that came before it.
    pub fn run(&self, settings: &Settings, flags: &Flags) -> Result<Record> {
        let job = record::Job {
            ranks: 1,
            hosts: vec![machine::host_name()],
            ranks_per_host: vec![1],
            host_source: "hostname".to_owned(),
            cpu: machine::cpu_model(),
            environment: settings_in_environment(),
            binding: vec![hardware::fold_cpus(&hardware::allowed_cpus())],
            ..record::Job::starting(
                std::env::args_os()
                    .map(|word| word.to_string_lossy().into_owned())
                    .collect(),
            )
        };
        let rank = number_in(&["PROC_RANK", "LOCAL_RANK"])?.unwrap_or(0);
        let ranks = number_in(&["PROC_NUM", "LOCAL_WORLD_SIZE"])?
            .unwrap_or(1)
            .max(1);
        let mut run = Run {
            settings,
            flags,
            rank,
            ranks,
            is_silent: false,
            record: Record::new(self.name, job),
        };
        run.record
            .details
            .insert("parameters".to_owned(), json!(settings.all()));
        let outcome = match (self.body.lacks)(settings, &NodeInfo::hardware()) {
            Some(reason) => Err(gpu::Error::Unavailable(reason).into()),
            None => (self.body.run)(&mut run),
        };
        match outcome
            .as_ref()
            .err()
            .and_then(|error| error.downcast_ref())
        {
            Some(gpu::Error::Unavailable(reason)) => run.skip(self.name, reason),
            _ => run
                .record
                .check("run", outcome.err().map(|error| format!("{error:#}"))),
        }
        Ok(run.record)
    }
}

fn least_greatest_mean(values: &[f64]) -> [f64; 3] {
    let each = || values.iter().copied();
    [
        each().fold(f64::INFINITY, f64::min),
        each().fold(0.0, f64::max),
        each().sum::<f64>() / values.len() as f64,
    ]
}

/// The CPUs of a NUMA node.
fn cpus_of(node: usize) -> Result<Vec<usize>> {
    let found = hardware::Sysfs::here()
        .numa_nodes()
        .into_iter()
        .find(|found| found.id == node && !found.cpus.is_empty());
    found
        .map(|found| found.cpus)
        .with_context(|| format!("there is no NUMA node {node} with CPUs"))
}

/// The mean, and the values nearest to [`PERCENTILES`].
fn mean_and_percentiles(values: &mut [f64]) -> (f64, [f64; 5]) {
    values.sort_by(f64::total_cmp);
    let nearest = |percent: f64| {
        values[(percent / 100.0 * (values.len() - 1) as f64).round_ties_even() as usize]
    };
    (least_greatest_mean(values)[2], PERCENTILES.map(nearest))
}
