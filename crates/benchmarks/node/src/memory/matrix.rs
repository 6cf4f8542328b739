//! cpu-memory-bw-latency: bandwidth and latency between NUMA nodes, and the whole machine's
//! bandwidth.

use super::threads::{BoundThreads, Pages, beyond_caches};
use super::{MEGABYTES_PER_S, kernels};
use crate::{Benchmark, Run};
use anyhow::{Context, Result, ensure};
use declare::parameter::{Kind, choice, positive, switch};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter, Settings};
use hardware::Sysfs;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// The words between the links of a chain: two cache lines, since CPUs fetch lines in pairs.
const STRIDE: usize = 16;

const LOAD_LATENCY: Figure = Figure::new("latency", "ns", record::Better::Lower);

pub const BANDWIDTH_AND_LATENCY: Benchmark = Benchmark {
    declaration: Declaration {
        name: "cpu-memory-bw-latency",
        about: "memory bandwidth and latency between NUMA nodes",
        figures: &[MEGABYTES_PER_S, LOAD_LATENCY],
        needs: Needs::NOTHING,
        seconds: |settings| {
            0.04 * settings.get::<f64>("num_loops")
                * settings.get::<Vec<String>>("tests").len() as f64
        },
        form: Form::Node(Node::new(PARAMETERS)),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    choice(
        "tests",
        &["bandwidth_matrix", "latency_matrix", "max_bandwidth"],
        "bandwidth_matrix",
        "what to measure",
    )
    .list(),
    positive(
        "size",
        "268435456",
        "the least bytes in each array; it is at least four times the caches",
    ),
    Parameter::new(
        "num_warm_up",
        Kind::Integer(0, 1_000_000),
        "20",
        "untimed passes before a bandwidth",
    ),
    Parameter::new(
        "num_loops",
        Kind::Integer(1, 1_000_000),
        "100",
        "timed passes for a bandwidth",
    ),
    switch("check_data", "data is always checked").ignored(),
];

/// How often a bandwidth's loop goes over its arrays.
#[derive(Clone, Copy)]
struct Passes {
    warmup: usize,
    timed: usize,
}

impl Passes {
    fn new(settings: &Settings) -> Self {
        Self {
            warmup: settings.get("num_warm_up"),
            timed: settings.get("num_loops"),
        }
    }

    /// The MB/s over all the timed passes of a loop that moves so many arrays between the CPUs and
    /// memory.
    fn rate<const N: usize>(
        self,
        threads: &BoundThreads<N>,
        arrays_moved: usize,
        pass: impl Fn(&mut [&mut [f64]; N]) + Sync,
    ) -> f64 {
        let time = |count: usize| {
            threads.time(|mut arrays| {
                for _ in 0..count {
                    pass(black_box(&mut arrays));
                }
            })
        };
        time(self.warmup);
        let seconds = time(self.timed);
        (arrays_moved * threads.array_bytes) as f64 * self.timed as f64 / seconds / 1e6
    }

    /// The MB/s of reading the first array, which holds ones.
    fn rate_of_reads<const N: usize>(self, threads: &BoundThreads<N>) -> Result<f64> {
        let is_wrong = AtomicBool::new(false);
        let rate = self.rate(threads, 1, |arrays| {
            let expected = 1_f64.to_bits().wrapping_mul(arrays[0].len() as u64);
            if kernels::read(arrays[0]) != expected {
                is_wrong.store(true, Ordering::Relaxed);
            }
        });
        ensure!(
            !is_wrong.into_inner(),
            "wrong data: an array's sum changed between passes"
        );
        Ok(rate)
    }
}

/// The CPUs of one NUMA node, and the memory of the same one or another.
struct Cell<'a> {
    /// The start of its figure's name.
    name: String,
    cpus: &'a [usize],
    pages: Pages<'a>,
}

fn run(run: &mut Run) -> Result<()> {
    let allowed = hardware::allowed_cpus();
    for test in run.settings.get::<Vec<String>>("tests") {
        match test.as_str() {
            "bandwidth_matrix" => matrix(run, &test, &allowed, bandwidth)?,
            "latency_matrix" => matrix(run, &test, &allowed, latency)?,
            _ => max_bandwidth(run, &allowed)?,
        }
    }
    Ok(())
}

/// Measures from the allowed CPUs of each NUMA node to the memory of each.
fn matrix(
    run: &mut Run,
    test: &str,
    allowed: &[usize],
    measure: fn(&mut Run, Cell) -> Result<()>,
) -> Result<()> {
    let sysfs = Sysfs::here();
    let memories = sysfs.nodes_with_memory();
    if memories.is_empty() {
        run.skip(test, "the kernel shows no NUMA nodes");
    }
    let binds = memories.len() > 1 && hardware::may_bind_memory();
    for mut node in sysfs.numa_nodes() {
        node.cpus.retain(|cpu| allowed.contains(cpu));
        if node.cpus.is_empty() {
            continue;
        }
        for &memory in &memories {
            let name = format!("mem_{test}_numa_{}_{memory}", node.id);
            // Left to itself, the kernel gives a thread the memory of its own node.
            let numa_nodes: &[usize] = if binds { &[memory] } else { &[] };
            if !binds && memories.len() > 1 && memory != node.id {
                let reason = "binding memory is not allowed; give the container CAP_SYS_NICE";
                run.skip(&name, reason);
                continue;
            }
            let cell = Cell {
                name,
                cpus: &node.cpus,
                pages: Pages {
                    numa_nodes,
                    huge: true,
                },
            };
            measure(run, cell)?;
        }
    }
    Ok(())
}

fn bandwidth(run: &mut Run, cell: Cell) -> Result<()> {
    let bytes = beyond_caches(cell.cpus, run.settings.get("size"));
    let threads = BoundThreads::new(cell.cpus, cell.pages, bytes, [1.0])?;
    let rate = Passes::new(run.settings).rate_of_reads(&threads)?;
    run.figure(&format!("{}_bw", cell.name), rate, MEGABYTES_PER_S);
    Ok(())
}

fn latency(run: &mut Run, cell: Cell) -> Result<()> {
    // The chain touches half of the lines.
    let bytes = 2 * beyond_caches(cell.cpus, run.settings.get("size"));
    // The first CPU takes the most interrupts.
    let last_cpu = cell.cpus[cell.cpus.len() - 1];
    let thread = BoundThreads::new(&[last_cpu], cell.pages, bytes, [0.0])?;
    let walks = thread.on_each(|[array]| {
        let words: &mut [usize] = bytemuck::cast_slice_mut(array);
        make_chain(words);
        walk_chain(words)
    });
    let nanoseconds =
        walks[0].context("wrong data: the chain of loads did not return to its start")?;
    run.figure(&format!("{}_lat", cell.name), nanoseconds, LOAD_LATENCY);
    Ok(())
}

/// Makes each link hold the index of the next, in a random order.
fn make_chain(words: &mut [usize]) {
    let links = words.len() / STRIDE;
    for link in 0..links {
        words[link * STRIDE] = link * STRIDE;
    }
    // Sattolo's shuffle makes one cycle through all the links.
    let mut rng = StdRng::seed_from_u64(0);
    for link in (1..links).rev() {
        let other = rng.random_range(0..link);
        words.swap(link * STRIDE, other * STRIDE);
    }
}

/// The nanoseconds for each load in one walk round the chain, or `None` if the chain is broken.
fn walk_chain(words: &[usize]) -> Option<f64> {
    let links = words.len() / STRIDE;
    let mut index = 0;
    let start = Instant::now();
    for _ in 0..links {
        index = *words.get(index)?;
    }
    if index != 0 {
        return None;
    }
    Some(start.elapsed().as_secs_f64() * 1e9 / links as f64)
}

/// Measures the whole machine with several mixes of reads and writes. Each store but the triad's
/// changes a value that was read, so the count of arrays is what the memory really moves.
fn max_bandwidth(run: &mut Run, cpus: &[usize]) -> Result<()> {
    const A: f64 = 1.0;
    const B: f64 = 2.0;
    const FIRST_OUT: f64 = 0.5;
    const SCALE: f64 = 3.0;
    let passes = Passes::new(run.settings);
    let pages = Pages {
        numa_nodes: &[],
        huge: true,
    };
    let bytes = beyond_caches(cpus, run.settings.get("size"));
    let threads = BoundThreads::new(cpus, pages, bytes, [A, B, FIRST_OUT])?;

    let all_reads = passes.rate_of_reads(&threads)?;
    let three_to_one = passes.rate(&threads, 4, |[a, b, out]| {
        kernels::add_two_arrays(out, a, b)
    });
    let two_to_one = passes.rate(&threads, 3, |[a, _, out]| kernels::add_array(out, a));
    let one_to_one = passes.rate(&threads, 2, |[_, _, out]| kernels::add_one(out));
    let added_in_a_pass = (A + B) + A + 1.0;
    let added = added_in_a_pass * (passes.warmup + passes.timed) as f64;
    threads.verify([A, B, FIRST_OUT + added])?;

    let triad = passes.rate(&threads, 3, |[a, b, out]| {
        kernels::streaming_triad(out, a, b, SCALE)
    });
    threads.verify([A, B, A + SCALE * B])?;

    for (mix, rate) in [
        ("all_reads", all_reads),
        ("3_1_reads-writes", three_to_one),
        ("2_1_reads-writes", two_to_one),
        ("1_1_reads-writes", one_to_one),
        ("stream-triad_like", triad),
    ] {
        let name = format!("mem_max_bandwidth_{mix}_bw");
        run.figure(&name, rate, MEGABYTES_PER_S);
    }
    Ok(())
}
