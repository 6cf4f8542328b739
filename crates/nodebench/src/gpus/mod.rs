//! The GPU benchmarks. Each times on the device, on random data, and checks its results outside the timing.

#[allow(unsafe_code)]
mod bench;
mod burn;
mod collective;
mod copy;
mod gemm;
mod inference;
mod launch;
mod number;
mod product;
mod team;

pub use bench::SOURCE;
pub use burn::GPU_BURN;
pub use collective::NCCL_BW;
pub use copy::{GPU_COPY_BW, MEM_BW};
pub use gemm::{CUBLASLT_GEMM, GEMM_FLOPS, HIPBLASLT_GEMM};
pub use inference::DIST_INFERENCE;
pub use launch::KERNEL_LAUNCH;

use crate::{Body, NodeInfo, Run, Settings};
use anyhow::Result;
use bench::Bench;
use gpu::Gpus;

const GIGABYTES_PER_S: crate::Quantity =
    crate::Quantity("bandwidth", "GB/s", record::Better::Higher);
const MILLISECONDS: crate::Quantity = crate::Quantity("time", "ms", record::Better::Lower);

pub fn lacks(_: &Settings, node: &NodeInfo) -> Option<String> {
    node.no_gpu.as_ref().map(|why| format!("no GPU: {why}"))
}

const fn body(seconds: fn(&Settings) -> f64, run: fn(&mut Run) -> Result<()>) -> Body {
    Body {
        lacks,
        ..Body::new(seconds, run)
    }
}

impl Run<'_> {
    /// Opens these of the visible GPUs, and records what they are.
    fn open_gpus(
        &mut self,
        choose: impl FnOnce(usize) -> std::ops::Range<usize>,
    ) -> Result<Vec<Bench>> {
        let gpus = Gpus::find()?;
        let wanted = choose(gpus.count());
        if wanted.end > gpus.count() {
            return Err(gpu::Error::Unavailable(format!(
                "needs {} GPUs, and sees {}",
                wanted.end,
                gpus.count()
            ))
            .into());
        }
        let benches = wanted
            .map(|index| Bench::new(gpus.open(index)?))
            .collect::<gpu::Result<Vec<_>>>()?;
        let describe = |bench: &Bench| record::json!({"name": bench.gpu.properties().name, "bus_id": bench.gpu.properties().bus_id});
        self.record
            .details
            .insert("gpus".to_owned(), benches.iter().map(describe).collect());
        Ok(benches)
    }

    /// This process's GPU: the only one that its prefix lets it see, or else the one of its own number.
    fn open_gpu(&mut self) -> Result<Bench> {
        let rank = self.rank;
        Ok(self
            .open_gpus(|count| if count == 1 { 0..1 } else { rank..rank + 1 })?
            .remove(0))
    }

    /// Records a case that the GPU or its library cannot do as skipped, and passes on any other failure.
    fn unless_unavailable(
        &mut self,
        case: &str,
        measure: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let outcome = measure(self);
        match outcome
            .as_ref()
            .err()
            .and_then(|error| error.downcast_ref())
        {
            Some(gpu::Error::Unavailable(reason)) => {
                self.skip(case, reason);
                Ok(())
            }
            _ => anyhow::Context::context(outcome, case.to_owned()),
        }
    }
}
