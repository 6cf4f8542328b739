//! Threads that are each bound to a CPU, and each have arrays of their own.

use anyhow::{Context, Result, ensure};
use hardware::{Sysfs, machine};
use memmap2::{Advice, MmapMut};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

/// Arrays are whole numbers of this many elements, which suits any vector.
const ELEMENTS: usize = 512;
/// Arrays start this many elements apart within a page, so that their stores do not seem to alias the others' loads.
const SKEW: usize = 136;

/// One thread's arrays.
pub struct Arrays<const N: usize> {
    pages: MmapMut,
    length: usize,
}

impl<const N: usize> Arrays<N> {
    pub fn get(&mut self) -> [&mut [f64]; N] {
        let mut parts = bytemuck::cast_slice_mut::<u8, f64>(&mut self.pages)
            .chunks_exact_mut(self.length + SKEW);
        std::array::from_fn(|_| &mut parts.next().expect("there are N parts")[..self.length])
    }
}

pub struct Crew<const N: usize> {
    pool: rayon::ThreadPool,
    arrays: Vec<Mutex<Arrays<N>>>,
    /// The bytes of one array, over all threads.
    pub array_bytes: usize,
}

/// STREAM's rule for an array that caches cannot hold: four times their size.
pub fn beyond_caches(cpus: &[usize], least_bytes: usize) -> usize {
    least_bytes.max(4 * Sysfs::here().last_level_cache_bytes(cpus))
}

impl<const N: usize> Crew<N> {
    /// Shares out arrays of at least `bytes` each, in these NUMA nodes or else near each thread. Array `i` holds `fill[i]`.
    pub fn new(
        cpus: &[usize],
        memory: &[usize],
        bytes: usize,
        fill: [f64; N],
        huge_pages: bool,
    ) -> Result<Self> {
        let length = bytes.div_ceil(8 * cpus.len()).next_multiple_of(ELEMENTS);
        let (array_bytes, available) = (8 * length * cpus.len(), machine::available_memory());
        let needed = N * array_bytes;
        ensure!(
            needed as u64 <= available,
            "the arrays take {} MiB, and {} MiB are available",
            needed >> 20,
            available >> 20
        );
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(cpus.len())
            .build()?;
        let made = pool.broadcast(|thread| {
            let cpu = cpus[thread.index()];
            hardware::bind_cpus(&[cpu]).with_context(|| format!("cannot run on CPU {cpu}"))?;
            if !memory.is_empty() {
                hardware::bind_memory(memory)
                    .with_context(|| format!("cannot use the memory of NUMA nodes {memory:?}"))?;
            }
            let mut arrays = Arrays {
                pages: MmapMut::map_anon(8 * N * (length + SKEW))?,
                length,
            };
            if huge_pages {
                // A kernel without them refuses, and `node info` shows that.
                let _ = arrays.pages.advise(Advice::HugePage);
            }
            arrays
                .get()
                .into_iter()
                .zip(fill)
                .for_each(|(array, value)| array.fill(value));
            Ok(Mutex::new(arrays))
        });
        Ok(Self {
            arrays: made.into_iter().collect::<Result<_>>()?,
            pool,
            array_bytes,
        })
    }

    /// Runs `work` on every thread.
    pub fn each<T: Send>(&self, work: impl Fn([&mut [f64]; N]) -> T + Sync) -> Vec<T> {
        self.pool.broadcast(|thread| {
            work(
                self.arrays[thread.index()]
                    .lock()
                    .expect("no thread has panicked")
                    .get(),
            )
        })
    }

    /// The seconds from the first thread's start of `work` to the last one's end.
    pub fn time(&self, work: impl Fn([&mut [f64]; N]) + Sync) -> f64 {
        let awake = AtomicUsize::new(0);
        let spans = self.each(|arrays| {
            awake.fetch_add(1, Ordering::Relaxed);
            while awake.load(Ordering::Relaxed) < self.arrays.len() {
                std::hint::spin_loop();
            }
            let start = Instant::now();
            work(arrays);
            [start, Instant::now()]
        });
        let moments = || spans.iter().flatten().copied();
        moments()
            .max()
            .zip(moments().min())
            .map_or(0.0, |(last, first)| (last - first).as_secs_f64())
    }

    /// Fails unless every element of array `i` is `expected[i]`.
    pub fn verify(&self, expected: [f64; N]) -> Result<()> {
        let wrong = self.each(|arrays| {
            let mut all = arrays
                .iter()
                .zip(expected)
                .flat_map(|(array, right)| array.iter().map(move |&got| (got, right)));
            all.find(|(got, right)| got != right)
        });
        match wrong.into_iter().flatten().next() {
            Some((got, right)) => {
                anyhow::bail!("wrong data: an element holds {got}, and should hold {right}")
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn one_wrong_element_is_caught() {
        let crew =
            super::Crew::new(&hardware::allowed_cpus(), &[], 100_000, [1.0, 2.0], false).unwrap();
        crew.verify([1.0, 2.0]).unwrap();
        crew.each(|[_, b]| b[b.len() - 1] = 2.5);
        assert!(
            crew.verify([1.0, 2.0])
                .unwrap_err()
                .to_string()
                .contains("holds 2.5")
        );
    }
}
