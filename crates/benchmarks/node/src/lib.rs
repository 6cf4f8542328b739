//! The benchmarks without MPI that SuperBench's configs name, with its parameters and metric names.
//!
//! Each run is a process of its own, and fills in a record whose cases are those metric names.

mod cpus;
mod disk;
mod flags;
pub mod fuzzing;
mod gpus;
pub mod info;
mod memory;
mod models;
mod rdma;
mod run;
mod tcp;
mod tool;

pub use flags::Flags;
pub use gpus::SOURCE as KERNELS_SOURCE;
pub use models::MODELS;
pub use run::run_quietly;

use anyhow::{Result, bail};
use base::stats::{self, Pick};
use declare::Declaration;
use run::Run;

/// Every node benchmark.
pub const BENCHMARKS: &[Benchmark] = &[
    memory::BANDWIDTH_AND_LATENCY,
    memory::STREAM,
    cpus::CPU_GEMM,
    cpus::CPU_BURN,
    tcp::CONNECTIVITY,
    disk::BENCHMARK,
    rdma::LOOPBACK,
    rdma::TRAFFIC,
    gpus::KERNEL_LAUNCH,
    gpus::GEMM_FLOPS,
    gpus::CUBLASLT_GEMM,
    gpus::HIPBLASLT_GEMM,
    gpus::CUBLAS_FUNCTION,
    gpus::MEM_BW,
    gpus::GPU_STREAM,
    gpus::NVBANDWIDTH,
    gpus::GPU_COPY_BW,
    gpus::NCCL_BW,
    gpus::NCCL_BW.named("rccl-bw"),
    // SuperBench's own configs use this name, with nccl-bw's parameters.
    gpus::NCCL_BW.named("nccl-lat"),
    gpus::DIST_INFERENCE,
    gpus::GPU_BURN,
    models::MODEL_BENCHMARKS,
    models::MATMUL,
    models::SHARDING_MATMUL,
    models::OVERLAP,
    models::ORT_INFERENCE,
    models::TENSORRT_INFERENCE,
];

/// The percentiles that SuperBench reports.
const PERCENTILES: [f64; 5] = [50.0, 90.0, 95.0, 99.0, 99.9];

/// A node benchmark.
#[derive(Debug)]
pub struct Benchmark {
    /// Its name, parameters, figures and needs.
    pub declaration: Declaration,
    run: fn(&mut Run) -> Result<()>,
}

impl Benchmark {
    const fn named(mut self, name: &'static str) -> Self {
        self.declaration.name = name;
        self
    }
}

/// This process's entry in a variable such as `IB_DEVICES=0,2,4,6`.
fn entry_for_rank<T: std::str::FromStr>(variable: &str, rank: usize) -> Result<Option<T>> {
    let Ok(list) = std::env::var(variable) else {
        return Ok(None);
    };
    let text = list.split(',').nth(rank);
    if let Some(text) = text
        && let Ok(entry) = text.trim().parse()
    {
        return Ok(Some(entry));
    }
    bail!("{variable}={list} has no entry for process {rank}")
}

/// The NUMA node that this process is told to run on, by `NUMA_NODES` or else by the parameter
/// `numa`.
fn chosen_numa_node(run: &Run) -> Result<Option<usize>> {
    let by_variable = entry_for_rank("NUMA_NODES", run.rank)?;
    Ok(by_variable.or(run.settings.get("numa")))
}

/// The CPUs of a NUMA node.
fn cpus_of(node: usize) -> Result<Vec<usize>> {
    for found in hardware::Sysfs::here().numa_nodes() {
        if found.id == node && !found.cpus.is_empty() {
            return Ok(found.cpus);
        }
    }
    bail!("there is no NUMA node {node} with CPUs")
}

/// The least, the greatest and the mean of some values, each after SuperBench's word for it.
fn min_max_avg(values: &[f64]) -> [(&'static str, f64); 3] {
    let sorted = stats::sorted(values.iter().copied());
    [
        ("min", sorted[0]),
        ("max", sorted[sorted.len() - 1]),
        ("avg", stats::mean(values)),
    ]
}

/// The values that are nearest to [`PERCENTILES`].
fn percentiles(values: impl IntoIterator<Item = f64>) -> [f64; 5] {
    let sorted = stats::sorted(values);
    PERCENTILES.map(|percent| stats::percentile(&sorted, percent / 100.0, Pick::Nearest))
}

/// The kind of one of the [`PERCENTILES`] of a figure. Only the median is steady enough to judge
/// by.
fn percentile_of(kind: declare::Figure, percent: f64) -> declare::Figure {
    if percent == 50.0 {
        kind
    } else {
        kind.with_role(record::Role::Tail)
    }
}
