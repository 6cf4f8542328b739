//! The cores' arithmetic: its rate, and whether it stays right under a long load.

mod burn;
mod gemm;
mod kernels;
mod patterns;
mod product;
mod worker;

pub use burn::CPU_BURN;
pub use gemm::CPU_GEMM;

use crate::Run;
use anyhow::{Context, Result};
use declare::parameter::Kind;
use declare::{Figure, Parameter};
use dense::Blas;
use hardware::{Sysfs, machine};

const RATE: Figure = Figure::new("rate", "GFLOPS", record::Better::Higher);

const CORES: Parameter = Parameter::new(
    "cores",
    Kind::Integer(0, 8191),
    "",
    "the CPUs to run on; by default one of each core",
)
.list();

fn chosen_cpus(run: &Run) -> Vec<usize> {
    let mut cpus: Vec<usize> = run.settings.get("cores");
    if cpus.is_empty() {
        cpus = Sysfs::here().one_of_each_core(&hardware::allowed_cpus());
        cpus.truncate(machine::cpu_quota().unwrap_or(cpus.len()));
    }
    cpus
}

fn find_blas(run: &mut Run) -> Result<Blas> {
    let blas = Blas::find()?;
    run.record.set_method(blas.name());
    if let Some(warning) = blas.warning() {
        run.warn(warning);
    }
    Ok(blas)
}

/// Runs `work` on a thread of each CPU, with the item of the same place.
fn on_each_cpu<I: Send, T: Send>(
    cpus: &[usize],
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let work = &work;
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (&cpu, item) in cpus.iter().zip(items) {
            threads.push(scope.spawn(move || {
                hardware::bind_cpus(&[cpu]).with_context(|| format!("cannot run on CPU {cpu}"))?;
                work(item)
            }));
        }
        let outcomes = threads.into_iter().map(|thread| thread.join());
        outcomes
            .map(|outcome| outcome.expect("no thread panics"))
            .collect()
    })
}
