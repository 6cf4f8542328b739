//! Threads that are each bound to a CPU, and each have arrays of their own.

use anyhow::{Context, Result, bail, ensure};
use hardware::{Sysfs, machine};
use itertools::Itertools;
use memmap2::{Advice, MmapMut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

/// Arrays are whole numbers of this many elements, which suits any vector.
const ELEMENTS: usize = 512;
/// Arrays start this many elements apart within a page, so that their stores do not seem to alias
/// the others' loads.
const SKEW: usize = 136;
const ELEMENT_BYTES: usize = size_of::<f64>();

/// Where arrays live.
#[derive(Clone, Copy)]
pub struct Pages<'a> {
    /// The NUMA nodes that hold them. With none, each thread's arrays are near it.
    pub numa_nodes: &'a [usize],
    /// Whether to ask for transparent huge pages.
    pub huge: bool,
}

/// One thread's `N` arrays.
struct Arrays<const N: usize> {
    memory: MmapMut,
    /// The elements in each.
    length: usize,
}

impl<const N: usize> Arrays<N> {
    /// Binds the calling thread to a CPU, and gives it arrays of which number `i` holds
    /// `values[i]`.
    fn on_cpu(cpu: usize, pages: Pages, length: usize, values: [f64; N]) -> Result<Self> {
        hardware::bind_cpus(&[cpu]).with_context(|| format!("cannot run on CPU {cpu}"))?;
        let nodes = pages.numa_nodes;
        if !nodes.is_empty() {
            hardware::bind_memory(nodes)
                .with_context(|| format!("cannot use the memory of NUMA nodes {nodes:?}"))?;
        }
        let memory = MmapMut::map_anon(ELEMENT_BYTES * N * (length + SKEW))?;
        if pages.huge {
            // A kernel without them refuses, and `node info` shows that.
            let _ = memory.advise(Advice::HugePage);
        }
        let mut arrays = Self { memory, length };
        for (array, value) in arrays.slices().into_iter().zip(values) {
            array.fill(value);
        }
        Ok(arrays)
    }

    fn slices(&mut self) -> [&mut [f64]; N] {
        let elements: &mut [f64] = bytemuck::cast_slice_mut(&mut self.memory);
        let parts = elements.chunks_exact_mut(self.length + SKEW);
        parts
            .map(|part| &mut part[..self.length])
            .collect_array()
            .expect("there are N parts")
    }
}

/// A thread on each of some CPUs. Each has its own share of `N` arrays.
pub struct BoundThreads<const N: usize> {
    pool: rayon::ThreadPool,
    /// Only its own thread locks each of these, so no thread ever waits.
    arrays: Vec<Mutex<Arrays<N>>>,
    /// The bytes of one array, over all threads.
    pub array_bytes: usize,
}

/// STREAM's rule for an array that caches cannot hold: four times their size.
pub fn beyond_caches(cpus: &[usize], least_bytes: usize) -> usize {
    least_bytes.max(4 * Sysfs::here().last_level_cache_bytes(cpus))
}

impl<const N: usize> BoundThreads<N> {
    /// Shares out arrays of at least `bytes` each. Array `i` holds `values[i]`.
    pub fn new(cpus: &[usize], pages: Pages, bytes: usize, values: [f64; N]) -> Result<Self> {
        let length = bytes
            .div_ceil(ELEMENT_BYTES * cpus.len())
            .next_multiple_of(ELEMENTS);
        let array_bytes = ELEMENT_BYTES * length * cpus.len();
        let needed = N * array_bytes;
        let available = machine::available_memory();
        ensure!(
            needed as u64 <= available,
            "the arrays take {} MiB, and {} MiB are available",
            needed >> 20,
            available >> 20
        );
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(cpus.len())
            .build()?;
        let outcomes =
            pool.broadcast(|thread| Arrays::on_cpu(cpus[thread.index()], pages, length, values));
        let mut arrays = Vec::new();
        for outcome in outcomes {
            arrays.push(Mutex::new(outcome?));
        }
        Ok(Self {
            pool,
            arrays,
            array_bytes,
        })
    }

    /// Runs `work` on every thread, with that thread's arrays.
    pub fn on_each<T: Send>(&self, work: impl Fn([&mut [f64]; N]) -> T + Sync) -> Vec<T> {
        self.pool.broadcast(|thread| {
            let own = &self.arrays[thread.index()];
            let mut arrays = own.lock().expect("no thread has panicked");
            work(arrays.slices())
        })
    }

    /// The seconds from the first thread's start of `work` to the last one's end.
    pub fn time(&self, work: impl Fn([&mut [f64]; N]) + Sync) -> f64 {
        let awake = AtomicUsize::new(0);
        let spans = self.on_each(|arrays| {
            // The threads spin until all are awake, and so start together.
            awake.fetch_add(1, Ordering::Relaxed);
            while awake.load(Ordering::Relaxed) < self.arrays.len() {
                std::hint::spin_loop();
            }
            let start = Instant::now();
            work(arrays);
            start..Instant::now()
        });
        let first_start = spans.iter().map(|span| span.start).min();
        let last_end = spans.iter().map(|span| span.end).max();
        match (first_start, last_end) {
            (Some(start), Some(end)) => (end - start).as_secs_f64(),
            _ => 0.0,
        }
    }

    /// Fails unless every element of array `i` is `expected[i]`.
    pub fn verify(&self, expected: [f64; N]) -> Result<()> {
        let outcomes = self.on_each(|arrays| {
            for (array, right) in arrays.iter().zip(expected) {
                if let Some(found) = array.iter().find(|&&element| element != right) {
                    bail!("wrong data: an element holds {found}, and should hold {right}");
                }
            }
            Ok(())
        });
        outcomes.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_element_is_caught() {
        let cpus = hardware::allowed_cpus();
        let pages = Pages {
            numa_nodes: &[],
            huge: false,
        };
        let threads = BoundThreads::new(&cpus, pages, 100_000, [1.0, 2.0]).unwrap();
        threads.verify([1.0, 2.0]).unwrap();
        threads.on_each(|[_, b]| b[b.len() - 1] = 2.5);
        let error = threads.verify([1.0, 2.0]).unwrap_err();
        assert!(error.to_string().contains("holds 2.5"));
    }
}
