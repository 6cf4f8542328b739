//! Times copies among GPUs and the host, and checks what arrived. mem-bw and gpu-copy-bw share it.

use super::bench::{Bench, Extent, POISON};
use super::transfer::{Address, Engine, Transfer, time_transfers, time_transfers_together};
use anyhow::{Result, ensure};
use gpu::{Element, Memory, Vendor};
use rand::{Rng, SeedableRng, rngs::StdRng};
use std::ops::Range;

/// The data repeats after this many bytes. It is a prime, so that bytes in the wrong place show.
const PERIOD: usize = 4093;
/// A copy that is this many times a cache gains little from it.
pub const CACHES_IN_A_COPY: usize = 4;

/// The cache in front of a GPU's memory, where it is large enough to hold a benchmark's usual
/// buffers. AMD's have one of 256 MiB from the MI300 on. Else it is 0.
pub fn large_cache_bytes(bench: &Bench) -> usize {
    let [major, minor] = bench.gpu.properties().capability;
    if bench.gpu.vendor() == Vendor::Amd && major == 9 && minor >= 4 {
        256 << 20
    } else {
        0
    }
}

/// The warning for a copy within this GPU that partly stays in that cache.
pub fn cache_warning(bench: &Bench, bytes: usize) -> Option<String> {
    let cache_bytes = large_cache_bytes(bench);
    if bytes >= CACHES_IN_A_COPY * cache_bytes {
        return None;
    }
    Some(format!(
        "a copy of {bytes} bytes within this GPU partly stays in its cache of {} MiB, and reads \
         above its memory's rate; give a size of {}",
        cache_bytes >> 20,
        CACHES_IN_A_COPY * cache_bytes
    ))
}

fn pattern(seed: usize) -> Vec<u8> {
    let mut bytes = vec![0; PERIOD];
    StdRng::seed_from_u64(seed as u64).fill_bytes(&mut bytes);
    bytes
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryKind {
    /// The GPU's own memory.
    Device,
    /// The host's memory, pinned.
    Pinned,
    /// The host's ordinary memory.
    Pageable,
}

/// Where one end of a copy is.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The GPU that allocates the memory, even on the host.
    bench: &'a Bench,
    pub kind: MemoryKind,
}

impl<'a> Place<'a> {
    pub fn new(bench: &'a Bench, kind: MemoryKind) -> Self {
        Self { bench, kind }
    }

    pub fn gpu_index(self) -> usize {
        self.bench.gpu.index()
    }

    /// Poisoned memory in this place.
    fn allocate(self, bytes: usize) -> Result<Allocation<'a>> {
        let bench = self.bench;
        let memory = match self.kind {
            MemoryKind::Device => bench.gpu.allocate(bytes)?,
            MemoryKind::Pinned => bench.gpu.allocate_on_host(bytes, true)?,
            MemoryKind::Pageable => bench.gpu.allocate_on_host(bytes, false)?,
        };
        let mut allocation = Allocation { bench, memory };
        allocation.poison()?;
        Ok(allocation)
    }
}

/// Memory, and the GPU that allocated it.
struct Allocation<'a> {
    bench: &'a Bench,
    memory: Memory,
}

impl Allocation<'_> {
    fn at(&self, offset: usize) -> Address<'_> {
        Address {
            memory: &self.memory,
            offset,
        }
    }

    fn poison(&mut self) -> Result<()> {
        self.memory.fill(POISON)?;
        Ok(self.bench.gpu.synchronize()?)
    }

    /// Fills a range with the pattern of a seed.
    fn write(&mut self, range: Range<usize>, seed: usize) -> Result<()> {
        let pattern = pattern(seed);
        if let Some(bytes) = self.memory.on_host()? {
            for chunk in bytes[range].chunks_mut(PERIOD) {
                chunk.copy_from_slice(&pattern[..chunk.len()]);
            }
        } else {
            self.bench.tile(&mut self.memory, range, &pattern)?;
        }
        Ok(())
    }

    /// Fails unless a range holds the pattern of a seed.
    fn verify(&mut self, range: Range<usize>, seed: usize) -> Result<()> {
        let pattern = pattern(seed);
        if let Some(bytes) = self.memory.on_host()? {
            for chunk in bytes[range].chunks(PERIOD) {
                ensure!(pattern.starts_with(chunk), "wrong data arrived on the host");
            }
            return Ok(());
        }
        let values: Vec<f64> = pattern.into_iter().map(f64::from).collect();
        let expected = self.bench.expect_exactly(Element::U8, &values)?;
        let extent = Extent::one_run(range.start, range.len());
        self.bench.check(&self.memory, extent, &expected)?;
        self.bench.require_right()
    }
}

/// A copy that one stream makes from one place to another.
pub struct Route<'a> {
    pub worker: &'a Bench,
    pub from: Place<'a>,
    pub to: Place<'a>,
}

impl Route<'_> {
    fn is_within_one_gpu(&self) -> bool {
        self.from.kind == MemoryKind::Device
            && self.to.kind == MemoryKind::Device
            && self.from.gpu_index() == self.to.gpu_index()
    }
}

/// A route's memory.
struct Ends<'a> {
    source: Allocation<'a>,
    target: Allocation<'a>,
}

/// The size of a copy, and how often it is repeated.
#[derive(Clone, Copy)]
pub struct Plan {
    pub bytes: usize,
    pub warmup: usize,
    pub loops: usize,
}

impl Plan {
    /// Has `time` run the warm-up, if there is one, and then the loops. Returns the loops' seconds.
    fn warm_up_and_time(self, mut time: impl FnMut(usize) -> Result<f64>) -> Result<f64> {
        if self.warmup > 0 {
            time(self.warmup)?;
        }
        time(self.loops)
    }

    /// The GB/s of these copies together, each of the whole size.
    pub fn rate_of_copies(self, engine: Engine, routes: &[Route]) -> Result<f64> {
        let mut ends_of_route = Vec::new();
        for (seed, route) in routes.iter().enumerate() {
            let mut source = route.from.allocate(self.bytes)?;
            let target = route.to.allocate(self.bytes)?;
            source.write(0..self.bytes, seed)?;
            ends_of_route.push(Ends { source, target });
        }
        let seconds = self.warm_up_and_time(|turns| {
            for ends in &mut ends_of_route {
                ends.target.poison()?;
            }
            let mut transfers = Vec::new();
            for (route, ends) in routes.iter().zip(&ends_of_route) {
                transfers.push(Transfer {
                    worker: route.worker,
                    engine,
                    from: ends.source.at(0),
                    to: ends.target.at(0),
                    bytes: self.bytes,
                });
            }
            Ok(time_transfers(&transfers, turns)?)
        })?;
        for (seed, ends) in ends_of_route.iter_mut().enumerate() {
            ends.target.verify(0..self.bytes, seed)?;
        }
        // Within one GPU, its memory both reads and writes each byte.
        let passes = if routes[0].is_within_one_gpu() { 2 } else { 1 };
        Ok((passes * routes.len() * self.loops) as f64 * self.bytes as f64 / seconds / 1e9)
    }

    /// The GB/s of the busiest GPU, when the first GPU of each pair writes a share of the size to
    /// the second. The pairs are in order of the first.
    pub fn rate_of_shares(self, benches: &[Bench], pairs: &[(usize, usize)]) -> Result<f64> {
        let count = benches.len();
        let share_bytes = self.bytes / count / 16 * 16;
        ensure!(
            share_bytes > 0,
            "the size is too small to share among {count} GPUs"
        );
        // As in an alltoall, each source has a share for each GPU, and each target has one from
        // each.
        let share_of = |gpu: usize| gpu * share_bytes..(gpu + 1) * share_bytes;
        let seed = |from: usize, to: usize| from * count + to;

        let mut sources = allocate_on_each(benches, count * share_bytes)?;
        let mut targets = allocate_on_each(benches, count * share_bytes)?;
        for &(from, to) in pairs {
            sources[from].write(share_of(to), seed(from, to))?;
        }
        let seconds = self.warm_up_and_time(|turns| {
            for target in &mut targets {
                target.poison()?;
            }
            let mut transfers = Vec::new();
            for &(from, to) in pairs {
                transfers.push(Transfer {
                    worker: &benches[from],
                    engine: Engine::Kernel,
                    from: sources[from].at(share_of(to).start),
                    to: targets[to].at(share_of(from).start),
                    bytes: share_bytes,
                });
            }
            Ok(time_transfers_together(&transfers, turns)?)
        })?;
        for &(from, to) in pairs {
            targets[to].verify(share_of(from), seed(from, to))?;
        }
        Ok(((count - 1) * self.loops) as f64 * share_bytes as f64 / seconds / 1e9)
    }
}

fn allocate_on_each(benches: &[Bench], bytes: usize) -> Result<Vec<Allocation<'_>>> {
    let mut allocations = Vec::new();
    for bench in benches {
        allocations.push(Place::new(bench, MemoryKind::Device).allocate(bytes)?);
    }
    Ok(allocations)
}
