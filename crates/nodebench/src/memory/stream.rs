//! cpu-stream: McCalpin's four loops, with his count of bytes.

use super::crew::{Crew, beyond_caches};
use super::{MEGABYTES_PER_S, kernels};
use crate::parameter::{Kind, choice, positive};
use crate::{Benchmark, Body, Parameter, Quantity, Run, least_greatest_mean};
use anyhow::{Result, ensure};
use hardware::Sysfs;
use std::hint::black_box;
use std::time::Instant;

/// With this factor a round of the four loops leaves `a` as it was, so any number of rounds stays finite.
const SCALE: f64 = std::f64::consts::SQRT_2 - 1.0;

type Loop = fn([&mut [f64]; 3]);

/// Each loop's name, and the arrays that it counts.
const LOOPS: [(&str, f64, Loop); 4] = [
    ("copy", 2.0, |[a, _, c]| {
        kernels::scale(c, a, black_box(1.0))
    }),
    ("scale", 2.0, |[_, b, c]| kernels::scale(b, c, SCALE)),
    ("add", 3.0, |[a, b, c]| {
        kernels::triad(c, a, b, black_box(1.0))
    }),
    ("triad", 3.0, |[a, b, c]| kernels::triad(a, b, c, SCALE)),
];

pub const STREAM: Benchmark = Benchmark {
    name: "cpu-stream",
    about: "memory bandwidth by STREAM's copy, scale, add and triad",
    parameters: &[
        Parameter::new(
            "cores",
            Kind::Integer(0, 8191),
            "",
            "the CPUs to run on; by default one of each core",
        )
        .list(),
        Parameter::new(
            "numa_mem_nodes",
            Kind::Integer(0, 1023),
            "",
            "the NUMA nodes that hold the arrays; by default each thread's own",
        )
        .list(),
        positive(
            "size",
            "400000000",
            "the least bytes in each array; it is at least four times the caches",
        ),
        Parameter::new(
            "num_loops",
            Kind::Integer(1, 1_000_000),
            "20",
            "timed rounds",
        ),
        choice(
            "cpu_arch",
            &["other", "zen3", "zen4", "neo2"],
            "other",
            "the vectors are chosen at run time",
        )
        .ignored(),
    ],
    body: Body::new(|settings| settings.get::<f64>("duration").max(4.0), run),
};

fn run(run: &mut Run) -> Result<()> {
    let mut cpus: Vec<usize> = run.settings.get("cores");
    if cpus.is_empty() {
        cpus = Sysfs::here().one_of_each_core(&hardware::allowed_cpus());
    }
    ensure!(!cpus.is_empty(), "no CPU is allowed");
    let (memory, bytes): (Vec<usize>, _) = (
        run.settings.get("numa_mem_nodes"),
        beyond_caches(&cpus, run.settings.get("size")),
    );
    let mut expected = [1.0, 2.0, 0.5];
    let crew = Crew::new(&cpus, &memory, bytes, expected, false)?;

    let (rounds, duration, start): (usize, f64, _) = (
        run.settings.get("num_loops"),
        run.settings.get("duration"),
        Instant::now(),
    );
    let mut times: [Vec<f64>; 4] = Default::default();
    // The first round is not counted.
    while times[0].len() <= rounds || start.elapsed().as_secs_f64() < duration {
        LOOPS
            .iter()
            .zip(&mut times)
            .for_each(|((_, _, work), times)| times.push(crew.time(work)));
        let (b, c) = (SCALE * expected[0], expected[0] + SCALE * expected[0]);
        expected = [b + SCALE * c, b, c];
    }
    crew.verify(expected)?;

    run.fact("threads", cpus.len());
    run.record
        .details
        .insert("array_bytes".to_owned(), crew.array_bytes.into());
    for ((name, arrays, _), times) in LOOPS.iter().zip(times) {
        let spread = least_greatest_mean(&times[1..]);
        run.figure(
            format!("{name}_throughput"),
            arrays * crew.array_bytes as f64 / spread[0] / 1e6,
            MEGABYTES_PER_S,
        );
        for (statistic, seconds) in ["min", "max", "avg"].into_iter().zip(spread) {
            run.figure(
                format!("{name}_time_{statistic}"),
                seconds,
                Quantity("time", "s", record::Better::Lower),
            );
        }
    }
    Ok(())
}
