//! The benchmarks that SuperBench configs name, with its parameters and metric names.
//!
//! [`BENCHMARKS`] is the one table behind `benchmark list`, the checks of parameters, and the skips. Each run is a
//! process of its own, and fills in a record whose cases are SuperBench's metric names.

mod disk;
pub mod info;
mod memory;
pub mod parameter;
mod planned;
mod rdma;
mod tcp;
mod tool;

use anyhow::{Context as _, Result};
use hardware::machine;
pub use info::NodeInfo;
pub use parameter::{Parameter, Settings};
pub use planned::MODELS;
use record::{Better, Fields, Measurement, Record, Skipped, json};

/// Every benchmark.
pub const BENCHMARKS: [Benchmark; 18] = [
    memory::BANDWIDTH_AND_LATENCY,
    memory::STREAM,
    tcp::CONNECTIVITY,
    disk::BENCHMARK,
    rdma::LOOPBACK,
    rdma::TRAFFIC,
    planned::KERNEL_LAUNCH,
    planned::GEMM_FLOPS,
    planned::CUBLASLT_GEMM,
    planned::HIPBLASLT_GEMM,
    planned::MEM_BW,
    planned::GPU_COPY_BW,
    planned::NCCL_BW,
    Benchmark { name: "rccl-bw", ..planned::NCCL_BW },
    // SuperBench's own configs use this name, with nccl-bw's parameters.
    Benchmark { name: "nccl-lat", ..planned::NCCL_BW },
    planned::DIST_INFERENCE,
    planned::GPU_BURN,
    planned::MODEL_BENCHMARKS,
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
    /// `None` for one that is not implemented.
    pub body: Option<Body>,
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
    run: fn(&mut Run) -> Result<()>,
}

/// What a run is told beyond its parameters.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Flags {
    /// Let disk-benchmark's write tests destroy the data on block devices that are unused and hold no file system
    #[arg(long)]
    pub allow_raw_writes: bool,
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

/// One run of a benchmark.
struct Run<'a> {
    settings: &'a Settings,
    flags: &'a Flags,
    /// This process's number on its node, and how many the mode has.
    rank: usize,
    ranks: usize,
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

    /// A number of the summary that says how the run was set up, and is neither good nor bad.
    fn fact(&mut self, name: &str, value: usize) {
        println!("{name} {value}");
        self.record.details.entry("facts").or_insert(json!({}))[name] = json!(value);
    }

    fn skip(&mut self, case: &str, reason: &str) {
        println!("# {case}: skipped: {reason}");
        self.record.skipped.push(Skipped { case: case.to_owned(), reason: reason.to_owned() });
    }
}

fn number_in(variables: &[&str]) -> Result<Option<usize>> {
    let set = variables.iter().find_map(|name| Some((name, std::env::var(name).ok()?)));
    set.map(|(name, text)| text.parse().with_context(|| format!("{name}={text} is not a count"))).transpose()
}

/// This process's entry in a variable such as `IB_DEVICES=0,2,4,6`.
fn entry_for_rank(variable: &str, rank: usize) -> Result<Option<usize>> {
    let Ok(list) = std::env::var(variable) else { return Ok(None) };
    let entry = list.split(',').nth(rank).and_then(|entry| entry.trim().parse().ok());
    entry.with_context(|| format!("{variable}={list} has no number for process {rank}")).map(Some)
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
            binding: vec![hardware::fold_cpus(&hardware::allowed_cpus())],
            ..record::Job::starting(std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect())
        };
        let rank = number_in(&["PROC_RANK", "LOCAL_RANK"])?.unwrap_or(0);
        let ranks = number_in(&["PROC_NUM", "LOCAL_WORLD_SIZE"])?.unwrap_or(1).max(1);
        let mut run = Run { settings, flags, rank, ranks, record: Record::new(self.name, job) };
        run.record.details.insert("parameters".to_owned(), json!(settings.all()));
        match self.body.as_ref().map(|body| (body, (body.lacks)(settings, &NodeInfo::hardware()))) {
            None => run.skip(self.name, "not implemented"),
            Some((_, Some(reason))) => run.skip(self.name, &reason),
            Some((body, None)) => {
                let failure = (body.run)(&mut run).err().map(|error| format!("{error:#}"));
                run.record.check("run", failure);
            }
        }
        Ok(run.record)
    }
}

fn least_greatest_mean(values: &[f64]) -> [f64; 3] {
    let each = || values.iter().copied();
    [each().fold(f64::INFINITY, f64::min), each().fold(0.0, f64::max), each().sum::<f64>() / values.len() as f64]
}

/// The CPUs of a NUMA node.
fn cpus_of(node: usize) -> Result<Vec<usize>> {
    let found =
        hardware::Sysfs::here().numa_nodes().into_iter().find(|found| found.id == node && !found.cpus.is_empty());
    found.map(|found| found.cpus).with_context(|| format!("there is no NUMA node {node} with CPUs"))
}
