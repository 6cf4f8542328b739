//! Copies that GPUs make, and their time.

use super::bench::{Bench, time_all};
use gpu::{Argument, Kernel, Launch, Memory, Result};

/// The part of a GPU that makes a copy.
#[derive(Clone, Copy, serde::Deserialize)]
pub enum Engine {
    /// Our own kernel copies, on the GPU's processors.
    #[serde(rename = "sm")]
    Kernel,
    /// The copy engines do it. They take whole allocations only.
    #[serde(rename = "dma")]
    Dma,
}

impl Engine {
    /// SuperBench's word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernel => "sm",
            Self::Dma => "dma",
        }
    }
}

/// One end of a copy.
pub struct Address<'a> {
    pub memory: &'a Memory,
    /// The bytes from the start of the memory, which are a multiple of 16.
    pub offset: usize,
}

/// A copy that a GPU makes.
pub struct Transfer<'a> {
    pub worker: &'a Bench,
    pub engine: Engine,
    pub from: Address<'a>,
    pub to: Address<'a>,
    pub bytes: usize,
}

impl Transfer<'_> {
    fn assert_in_bounds(&self) {
        for end in [&self.from, &self.to] {
            assert!(end.offset.is_multiple_of(16) && end.offset + self.bytes <= end.memory.bytes());
        }
    }

    /// # Safety
    /// Both allocations must stay live, and the target be left alone, until the worker has
    /// finished.
    unsafe fn queue(&self) -> Result<()> {
        self.assert_in_bounds();
        // SAFETY: both ranges lie in their allocations, which the caller keeps live.
        unsafe {
            match self.engine {
                Engine::Kernel => self.worker.copy.launch([
                    Argument::at(self.to.memory, self.to.offset),
                    Argument::at(self.from.memory, self.from.offset),
                    self.bytes.into(),
                ]),
                Engine::Dma => self.worker.gpu.copy(self.to.memory, self.from.memory),
            }
        }
    }
}

/// The slowest worker's seconds for so many turns of these copies, all at once. A kernel's ends
/// must be in its reach.
pub fn time_transfers(transfers: &[Transfer], turns: usize) -> Result<f64> {
    let mut workers: Vec<&Bench> = transfers.iter().map(|transfer| transfer.worker).collect();
    workers.dedup_by(|a, b| std::ptr::eq(*a, *b));
    let seconds = time_all(&workers, || {
        for _ in 0..turns {
            for transfer in transfers {
                // SAFETY: the allocations are borrowed until `time_all` has waited for the workers.
                unsafe { transfer.queue()? };
            }
        }
        Ok(())
    })?;
    Ok(seconds.into_iter().fold(0.0, f64::max))
}

/// One GPU's copies of one size, which a single kernel makes at once.
struct Together<'a> {
    kernel: Kernel,
    first: &'a Transfer<'a>,
    count: usize,
    /// Each copy's target and source, as distances from the start of the first one's source.
    ends: Memory,
}

impl<'a> Together<'a> {
    fn new(transfers: &'a [Transfer]) -> Result<Self> {
        let first = &transfers[0];
        let origin = first.from.memory.address() as usize;
        let mut ends = Vec::new();
        for transfer in transfers {
            assert_eq!(transfer.bytes, first.bytes);
            transfer.assert_in_bounds();
            for end in [&transfer.to, &transfer.from] {
                let address = end.memory.address() as usize + end.offset;
                ends.push(address.wrapping_sub(origin) as u64);
            }
        }
        let gpu = &first.worker.gpu;
        let launch = Launch {
            blocks: (8 * gpu.properties().processors).next_multiple_of(transfers.len() as u32),
            threads: 256,
            shared_bytes: 0,
        };
        Ok(Self {
            kernel: first.worker.module.kernel(c"copy_several", launch)?,
            first,
            count: transfers.len(),
            ends: gpu.upload(&ends)?,
        })
    }
}

/// As [`time_transfers`], with one launch for each worker and turn. A launch for each copy would
/// take the host longer than the copies take the links. A worker's copies must be neighbours.
pub fn time_transfers_together(transfers: &[Transfer], turns: usize) -> Result<f64> {
    let mut all = Vec::new();
    for own in transfers.chunk_by(|a, b| std::ptr::eq(a.worker, b.worker)) {
        all.push(Together::new(own)?);
    }
    let workers: Vec<&Bench> = all.iter().map(|together| together.first.worker).collect();
    let seconds = time_all(&workers, || {
        for _ in 0..turns {
            for together in &all {
                let arguments = [
                    together.first.from.memory.into(),
                    (&together.ends).into(),
                    together.count.into(),
                    together.first.bytes.into(),
                ];
                // SAFETY: every range lies in its allocation, which is borrowed until `time_all` has
                // waited for the workers.
                unsafe { together.kernel.launch(arguments)? };
            }
        }
        Ok(())
    })?;
    Ok(seconds.into_iter().fold(0.0, f64::max))
}
