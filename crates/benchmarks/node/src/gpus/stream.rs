//! gpu-stream: STREAM's four loops in each GPU's memory, with SuperBench's data and shapes of launch.

use super::bench::{Bench, Extent, POISON};
use super::number::encode;
use super::{copy, unavailable};
use crate::{Benchmark, Run};
use anyhow::Result;
use declare::figure::BANDWIDTH;
use declare::parameter::{Kind, count, positive, switch};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter};
use gpu::{Element, Launch, Memory};
use record::{Better, Role, Subject};
use std::ffi::CStr;

const BLOCK_THREADS: [usize; 4] = [128, 256, 512, 1024];
/// Both inputs count from 0 to one less than this, again and again.
const PERIOD: u16 = 256;

/// The rate as a share of the memory's peak. It says nothing that the rate does not.
const SHARE: Figure = Figure::new("ratio", "%", Better::Higher).with_role(Role::Fact);

pub const GPU_STREAM: Benchmark = Benchmark {
    declaration: Declaration {
        name: "gpu-stream",
        about: "the bandwidth of each GPU's memory",
        figures: &[BANDWIDTH, SHARE],
        needs: Needs::hardware(super::lacks),
        seconds: |settings| 5.0 + 0.6 * settings.get::<f64>("num_loops"),
        form: Form::Node(Node {
            ranks_are_gpus: true,
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    Parameter::new(
        "size",
        Kind::Integer(8, 1 << 40),
        "4294967296",
        "bytes in each of three arrays",
    ),
    count("num_warm_up", "20", "untimed passes"),
    positive("num_loops", "100", "timed passes"),
    switch("check_data", "data is always checked"),
];

/// One of the four loops.
struct Loop {
    name: &'static str,
    kernel: &'static CStr,
    /// The arrays that it reads or writes.
    arrays: usize,
    /// The inputs are equal, so the result is this many times either.
    factor: f64,
}

const LOOPS: [Loop; 4] = [
    Loop {
        name: "COPY",
        kernel: c"stream_copy",
        arrays: 2,
        factor: 1.0,
    },
    Loop {
        name: "SCALE",
        kernel: c"stream_scale",
        arrays: 2,
        factor: 11.0,
    },
    Loop {
        name: "ADD",
        kernel: c"stream_add",
        arrays: 3,
        factor: 2.0,
    },
    Loop {
        name: "TRIAD",
        kernel: c"stream_triad",
        arrays: 3,
        factor: 12.0,
    },
];

/// One GPU's three arrays of `count` doubles.
struct Arrays<'a> {
    bench: &'a Bench,
    count: usize,
    a: Memory,
    b: Memory,
    c: Memory,
}

impl<'a> Arrays<'a> {
    fn new(bench: &'a Bench, count: usize) -> Result<Self> {
        let bytes = count * size_of::<f64>();
        let [free_bytes, _total] = bench.gpu.memory()?;
        if 3 * bytes > free_bytes {
            return Err(unavailable(format!(
                "three arrays of {bytes} bytes do not fit; give a smaller size"
            )));
        }
        let mut a = bench.gpu.allocate(bytes)?;
        let mut b = bench.gpu.allocate(bytes)?;
        let pattern = encode(Element::F64, (0..PERIOD).map(f64::from));
        bench.tile(&mut a, 0..bytes, &pattern)?;
        bench.tile(&mut b, 0..bytes, &pattern)?;
        let c = bench.gpu.allocate(bytes)?;
        Ok(Self {
            bench,
            count,
            a,
            b,
            c,
        })
    }

    /// The bytes a second of a loop whose result is right.
    fn rate(&mut self, kind: &Loop, threads: usize, warmup: usize, passes: usize) -> Result<f64> {
        let launch = Launch {
            blocks: self.count.div_ceil(2 * threads) as u32,
            threads: threads as u32,
            shared_bytes: 0,
        };
        let kernel = self.bench.module.kernel(kind.kernel, launch)?;
        let arguments = [
            (&self.c).into(),
            (&self.a).into(),
            (&self.b).into(),
            self.count.into(),
        ];
        let queue = |passes| {
            for _ in 0..passes {
                // SAFETY: each array holds that many doubles, and dropping it waits for the kernel.
                unsafe { kernel.launch(arguments)? };
            }
            Ok(())
        };
        queue(warmup)?;
        self.c.fill(POISON)?;
        let seconds = self.bench.time(|| queue(passes))?;

        let right: Vec<f64> = (0..PERIOD).map(|x| kind.factor * f64::from(x)).collect();
        let expected = self.bench.expect_exactly(Element::F64, &right)?;
        self.bench
            .check(&self.c, Extent::one_run(0, self.count), &expected)?;
        self.bench.require_right()?;
        Ok((kind.arrays * self.c.bytes()) as f64 * passes as f64 / seconds)
    }
}

fn run(run: &mut Run) -> Result<()> {
    let benches = run.open_all_gpus()?;
    if let Some(warning) = copy::cache_warning(&benches[0], run.settings.get("size")) {
        run.warn(warning);
    }
    for (index, bench) in benches.iter().enumerate() {
        let has_peers = benches.len() > 1;
        run.unless_unavailable(&format!("gpu_{index}"), |run| {
            measure(run, bench, has_peers)
        })?;
    }
    Ok(())
}

fn measure(run: &mut Run, bench: &Bench, has_peers: bool) -> Result<()> {
    let size: usize = run.settings.get("size");
    let warmup = run.settings.get("num_warm_up");
    let passes = run.settings.get("num_loops");
    let peak = bench.gpu.peak_memory_rate()?;
    let gpu = format!("gpu_{}", bench.gpu.index());
    let number = bench.number();
    let mut arrays = Arrays::new(bench, size / size_of::<f64>())?;
    for kind in &LOOPS {
        for threads in BLOCK_THREADS {
            let rate = arrays.rate(kind, threads, warmup, passes)?;
            let stem = |gpu: &str| {
                format!(
                    "STREAM_{}_double_{gpu}_buffer_{size}_block_{threads}",
                    kind.name
                )
            };
            let figure = run.figure(&format!("{}_bw", stem(&gpu)), rate / 1e9, BANDWIDTH);
            if has_peers {
                figure
                    .set_subject(Subject::Gpu(number))
                    .set_family(&format!("{}_bw", stem("gpu")));
            }
            if let Some(peak) = peak {
                run.figure(&format!("{}_ratio", stem(&gpu)), 100.0 * rate / peak, SHARE);
            }
        }
    }
    Ok(())
}
