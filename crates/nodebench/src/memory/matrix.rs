//! cpu-memory-bw-latency: bandwidth and latency between NUMA nodes, and the whole machine's bandwidth.

use super::crew::{Crew, beyond_caches};
use super::{MEGABYTES_PER_S, kernels};
use crate::parameter::{Kind, choice, positive, switch};
use crate::{Benchmark, Body, Parameter, Quantity, Run};
use anyhow::{Result, ensure};
use hardware::Sysfs;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::hint::black_box;

/// The words between the links of a chain: two cache lines, since CPUs fetch lines in pairs.
const STRIDE: usize = 16;

pub const BANDWIDTH_AND_LATENCY: Benchmark = Benchmark {
    name: "cpu-memory-bw-latency",
    about: "memory bandwidth and latency between NUMA nodes",
    parameters: &[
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
    ],
    body: Body::new(
        |settings| {
            0.04 * settings.get::<f64>("num_loops")
                * settings.get::<Vec<String>>("tests").len() as f64
        },
        run,
    ),
};

fn run(run: &mut Run) -> Result<()> {
    let (sysfs, allowed) = (Sysfs::here(), hardware::allowed_cpus());
    for test in run.settings.get::<Vec<String>>("tests") {
        if test == "max_bandwidth" {
            mixes(run, &allowed)?;
            continue;
        }
        let memories = sysfs.nodes_with_memory();
        if memories.is_empty() {
            run.skip(&test, "the kernel shows no NUMA nodes");
        }
        for node in sysfs.numa_nodes() {
            let cpus = Vec::from_iter(node.cpus.into_iter().filter(|cpu| allowed.contains(cpu)));
            for &memory in memories.iter().filter(|_| !cpus.is_empty()) {
                let name = format!("mem_{test}_numa_{}_{memory}", node.id);
                // With one node there is no choice, and a container may forbid making one.
                let bound = if memories.len() > 1 {
                    &[memory][..]
                } else {
                    &[]
                };
                if test == "bandwidth_matrix" {
                    let rate = reads(
                        run,
                        &Crew::new(
                            &cpus,
                            bound,
                            beyond_caches(&cpus, run.settings.get("size")),
                            [1.0],
                            true,
                        )?,
                    )?;
                    run.figure(name + "_bw", rate, MEGABYTES_PER_S);
                } else {
                    // The chain touches half of the lines. The first CPU takes the most interrupts.
                    let bytes = 2 * beyond_caches(&cpus, run.settings.get("size"));
                    let nanoseconds = latency(&Crew::new(
                        &cpus[cpus.len() - 1..],
                        bound,
                        bytes,
                        [0.0],
                        true,
                    )?)?;
                    run.figure(
                        name + "_lat",
                        nanoseconds,
                        Quantity("latency", "ns", record::Better::Lower),
                    );
                }
            }
        }
    }
    Ok(())
}

fn passes(run: &Run) -> [usize; 2] {
    [
        run.settings.get("num_warm_up"),
        run.settings.get("num_loops"),
    ]
}

/// MB/s over all the timed passes of a loop that moves so many arrays between the CPUs and memory.
fn rate<const N: usize>(
    run: &Run,
    crew: &Crew<N>,
    arrays: usize,
    pass: impl Fn(&mut [&mut [f64]; N]) + Sync,
) -> f64 {
    let [_, seconds] = passes(run)
        .map(|count| crew.time(|mut own| (0..count).for_each(|_| pass(black_box(&mut own)))));
    (arrays * crew.array_bytes) as f64 * passes(run)[1] as f64 / seconds / 1e6
}

/// Reads the first array, which holds ones.
fn reads<const N: usize>(run: &Run, crew: &Crew<N>) -> Result<f64> {
    let wrong = std::sync::atomic::AtomicBool::new(false);
    let rate = rate(run, crew, 1, |arrays| {
        if kernels::read(arrays[0]) != 1_f64.to_bits().wrapping_mul(arrays[0].len() as u64) {
            wrong.store(true, std::sync::atomic::Ordering::Relaxed);
        }
    });
    ensure!(
        !wrong.into_inner(),
        "wrong data: an array's sum changed between passes"
    );
    Ok(rate)
}

/// Each store but the triad's changes a value that was read, so the count of arrays is what the memory really moves.
fn mixes(run: &mut Run, cpus: &[usize]) -> Result<()> {
    let crew = Crew::new(
        cpus,
        &[],
        beyond_caches(cpus, run.settings.get("size")),
        [1.0, 2.0, 0.5],
        true,
    )?;
    let mut rates = vec![
        ("all_reads", reads(run, &crew)?),
        (
            "3_1_reads-writes",
            rate(run, &crew, 4, |[a, b, out]| {
                kernels::add_two_arrays(out, a, b)
            }),
        ),
        (
            "2_1_reads-writes",
            rate(run, &crew, 3, |[a, _, out]| kernels::add_array(out, a)),
        ),
        (
            "1_1_reads-writes",
            rate(run, &crew, 2, |[_, _, out]| kernels::add_one(out)),
        ),
    ];
    crew.verify([
        1.0,
        2.0,
        0.5 + 5.0 * passes(run).iter().sum::<usize>() as f64,
    ])?;
    rates.push((
        "stream-triad_like",
        rate(run, &crew, 3, |[a, b, out]| {
            kernels::streaming_triad(out, a, b, 3.0)
        }),
    ));
    crew.verify([1.0, 2.0, 7.0])?;
    for (mix, rate) in rates {
        run.figure(format!("mem_max_bandwidth_{mix}_bw"), rate, MEGABYTES_PER_S);
    }
    Ok(())
}

/// The nanoseconds for each load of a chain that visits the array in a random order.
fn latency(crew: &Crew<1>) -> Result<f64> {
    let walks = crew.each(|[array]| {
        let words: &mut [usize] = bytemuck::cast_slice_mut(array);
        let (links, mut rng) = (words.len() / STRIDE, StdRng::seed_from_u64(0));
        (0..links).for_each(|link| words[link * STRIDE] = link * STRIDE);
        // Sattolo's shuffle makes one cycle through all the links.
        (1..links)
            .rev()
            .for_each(|link| words.swap(link * STRIDE, rng.random_range(0..link) * STRIDE));
        let start = std::time::Instant::now();
        let end = (0..links).try_fold(0, |at, _| words.get(at).copied());
        (end == Some(0)).then(|| start.elapsed().as_secs_f64() * 1e9 / links as f64)
    });
    walks[0].ok_or_else(|| {
        anyhow::anyhow!("wrong data: the chain of loads did not return to its start")
    })
}
