//! The GPU benchmarks. Each times on the device, on random data, and checks its results outside the
//! timing.

#[allow(unsafe_code)]
mod bench;
mod burn;
mod collective;
mod copy;
mod copy_bw;
pub mod functions;
mod gemm;
mod inference;
mod launch;
pub mod load;
mod mem_bw;
mod number;
pub mod nvbandwidth;
mod precisions;
mod product;
mod shapes;
#[allow(unsafe_code)]
mod stream;
mod team;
#[allow(unsafe_code)]
mod transfer;

pub use bench::SOURCE;
pub use burn::GPU_BURN;
pub use collective::NCCL_BW;
pub use copy_bw::GPU_COPY_BW;
pub use functions::CUBLAS_FUNCTION;
pub use gemm::{CUBLASLT_GEMM, GEMM_FLOPS, HIPBLASLT_GEMM};
pub use inference::DIST_INFERENCE;
pub use launch::KERNEL_LAUNCH;
pub use mem_bw::MEM_BW;
pub use nvbandwidth::NVBANDWIDTH;
pub use stream::GPU_STREAM;

use crate::Run;
use anyhow::{Context, Result};
use bench::Bench;
use declare::{Figure, Settings};
use gpu::Gpus;
use record::{NodeInfo, json};
use std::ops::Range;

const MILLISECONDS: Figure = Figure::new("time", "ms", record::Better::Lower);

/// The reason to skip a GPU benchmark on this node, if there is one.
pub fn lacks(_: &Settings, node: &NodeInfo) -> Option<String> {
    node.lacks_gpu()
}

/// The error of something that this machine cannot do. It leads to a skip, and not to a failure.
fn unavailable(reason: impl Into<String>) -> anyhow::Error {
    gpu::Error::Unavailable(reason.into()).into()
}

/// The reason for a skip, if the error is of that kind.
pub fn reason_to_skip(error: &anyhow::Error) -> Option<&str> {
    match error.downcast_ref() {
        Some(gpu::Error::Unavailable(reason)) => Some(reason),
        _ => None,
    }
}

impl Run<'_> {
    /// Opens some of the visible GPUs, and records what they are. `choose` is told how many there
    /// are.
    fn open_gpus(&mut self, choose: impl FnOnce(usize) -> Range<usize>) -> Result<Vec<Bench>> {
        let gpus = Gpus::find()?;
        let visible = gpus.count();
        let wanted = choose(visible);
        if wanted.end > visible {
            let needed = wanted.end;
            return Err(unavailable(format!(
                "needs {needed} GPUs, and sees {visible}"
            )));
        }
        let mut benches = Vec::new();
        let mut descriptions = Vec::new();
        for index in wanted {
            let gpu = gpus.open(index)?;
            let properties = gpu.properties();
            descriptions.push(json!({
                "name": properties.name,
                "bus_id": properties.bus_id,
                "capability": properties.capability,
            }));
            benches.push(Bench::new(gpu)?);
        }
        self.record.set_detail("gpus", descriptions);
        Ok(benches)
    }

    fn open_all_gpus(&mut self) -> Result<Vec<Bench>> {
        self.open_gpus(|visible| 0..visible)
    }

    /// This process's GPU: the only one that its prefix lets it see, or else the one of its own
    /// number.
    fn open_gpu(&mut self) -> Result<Bench> {
        let rank = self.rank;
        let mut benches = self.open_gpus(|visible| match visible {
            1 => 0..1,
            _ => rank..rank + 1,
        })?;
        let bench = benches.remove(0);
        self.gpu = bench.number_on_bus();
        Ok(bench)
    }

    /// Records a case that the GPU or its library cannot do as skipped, and passes on any other
    /// failure.
    fn unless_unavailable(
        &mut self,
        case: &str,
        measure: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let outcome = measure(self);
        if let Err(error) = &outcome
            && let Some(reason) = reason_to_skip(error)
        {
            self.skip(case, reason);
            return Ok(());
        }
        outcome.context(case.to_owned())
    }
}
