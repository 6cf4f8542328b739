//! cpu-stream: McCalpin's four loops, with his count of bytes.

use super::threads::{BoundThreads, Pages, beyond_caches};
use super::{MEGABYTES_PER_S, kernels};
use crate::{Benchmark, Run, min_max_avg};
use anyhow::{Result, ensure};
use declare::parameter::{Kind, choice, positive};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter};
use hardware::Sysfs;
use record::Role;
use std::hint::black_box;
use std::time::Instant;

/// With this factor a round of the four loops leaves `a` as it was, so any number of rounds stays
/// finite.
const SCALE: f64 = std::f64::consts::SQRT_2 - 1.0;

/// One of STREAM's loops over the arrays `a`, `b` and `c`.
struct Loop {
    name: &'static str,
    /// The number of arrays that it counts as moved.
    arrays: f64,
    work: fn([&mut [f64]; 3]),
}

/// `black_box` hides a factor of 1 from the compiler, which would make the copy a `memcpy`.
const LOOPS: [Loop; 4] = [
    Loop {
        name: "copy",
        arrays: 2.0,
        work: |[a, _, c]| kernels::scale(c, a, black_box(1.0)),
    },
    Loop {
        name: "scale",
        arrays: 2.0,
        work: |[_, b, c]| kernels::scale(b, c, SCALE),
    },
    Loop {
        name: "add",
        arrays: 3.0,
        work: |[a, b, c]| kernels::triad(c, a, b, black_box(1.0)),
    },
    Loop {
        name: "triad",
        arrays: 3.0,
        work: |[a, b, c]| kernels::triad(a, b, c, SCALE),
    },
];

const LOOP_TIME: Figure = Figure::new("time", "s", record::Better::Lower).with_role(Role::Tail);

pub const STREAM: Benchmark = Benchmark {
    declaration: Declaration {
        name: "cpu-stream",
        about: "memory bandwidth by STREAM's copy, scale, add and triad",
        figures: &[MEGABYTES_PER_S, LOOP_TIME],
        needs: Needs::NOTHING,
        seconds: |settings| settings.get::<f64>("duration").max(4.0),
        form: Form::Node(Node {
            cases: &[
                "copy_throughput",
                "copy_time_*",
                "scale_throughput",
                "scale_time_*",
                "add_throughput",
                "add_time_*",
                "triad_throughput",
                "triad_time_*",
            ],
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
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
    Parameter::new(
        "duration",
        Kind::Integer(0, 1_000_000),
        "0",
        "the fewest seconds to go on for",
    ),
    choice(
        "cpu_arch",
        &["other", "zen3", "zen4", "neo2"],
        "other",
        "the vectors are chosen at run time",
    )
    .ignored(),
];

fn run(run: &mut Run) -> Result<()> {
    let mut cpus: Vec<usize> = run.settings.get("cores");
    if cpus.is_empty() {
        cpus = Sysfs::here().one_of_each_core(&hardware::allowed_cpus());
    }
    ensure!(!cpus.is_empty(), "no CPU is allowed");
    let numa_nodes: Vec<usize> = run.settings.get("numa_mem_nodes");
    let pages = Pages {
        numa_nodes: &numa_nodes,
        huge: false,
    };
    let bytes = beyond_caches(&cpus, run.settings.get("size"));
    let mut expected = [1.0, 2.0, 0.5];
    let threads = BoundThreads::new(&cpus, pages, bytes, expected)?;

    let timed_rounds: usize = run.settings.get("num_loops");
    let duration: f64 = run.settings.get("duration");
    let mut times_of_loop = vec![Vec::new(); LOOPS.len()];
    let mut rounds = 0;
    let start = Instant::now();
    // The first round is not counted.
    while rounds <= timed_rounds || start.elapsed().as_secs_f64() < duration {
        for (each, times) in LOOPS.iter().zip(&mut times_of_loop) {
            times.push(threads.time(each.work));
        }
        expected = after_round(expected);
        rounds += 1;
    }
    threads.verify(expected)?;

    run.fact("threads", cpus.len());
    run.record.set_detail("array_bytes", threads.array_bytes);
    for (each, times) in LOOPS.iter().zip(times_of_loop) {
        each.publish(run, threads.array_bytes, &times[1..]);
    }
    Ok(())
}

/// What the arrays hold after one more round of the four loops.
fn after_round([a, _, _]: [f64; 3]) -> [f64; 3] {
    let b = SCALE * a;
    let c = a + b;
    [b + SCALE * c, b, c]
}

impl Loop {
    /// Records its rate, which as in STREAM is that of its fastest round, and its times.
    fn publish(&self, run: &mut Run, array_bytes: usize, times: &[f64]) {
        let name = self.name;
        let fastest = times.iter().copied().fold(f64::INFINITY, f64::min);
        let rate = self.arrays * array_bytes as f64 / fastest / 1e6;
        run.figure(&format!("{name}_throughput"), rate, MEGABYTES_PER_S);
        for (statistic, seconds) in min_max_avg(times) {
            run.figure(&format!("{name}_time_{statistic}"), seconds, LOOP_TIME);
        }
    }
}
