//! cublas-function: the time of calls to classic cuBLAS, with SuperBench's data and layouts.

pub mod config;

use super::bench::Bench;
use super::number::encode;
use super::unavailable;
use crate::{Benchmark, Run};
use anyhow::{Result, ensure};
use declare::parameter::{count, positive, switch, text};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter, Settings};
use gpu::{Call, Cublas, Element, Memory, Shape};
use half::f16;
use itertools::Itertools;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::time::Instant;

/// The inputs repeat after so many numbers. They are primes, so that no two tiles are alike.
const A_PERIOD: usize = 4093;
const B_PERIOD: usize = 4099;
/// The entries of a result that are held against the host's.
const CHECKED_ENTRIES: usize = 512;

const TIME: Figure = Figure::new("time", "us", record::Better::Lower);

pub const CUBLAS_FUNCTION: Benchmark = Benchmark {
    declaration: Declaration {
        name: "cublas-function",
        about: "the time of cuBLAS's functions at the shapes of common models",
        figures: &[TIME],
        needs: Needs::hardware(super::lacks),
        seconds: |settings| {
            5.0 + 2e-3 * settings.get::<f64>("num_steps") * settings.get::<f64>("num_in_step")
        },
        form: Form::Node(Node {
            ranks_are_gpus: true,
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    text(
        "config_json_str",
        "",
        "the calls, each as JSON; by default SuperBench's 19",
    )
    .list(),
    count("num_warmup", "8000", "untimed calls"),
    positive("num_steps", "100", "timed steps"),
    positive("num_in_step", "1000", "calls in a step"),
    switch("random_data", "time random data, and not constants"),
    count("random_seed", "33931", "chooses that data"),
    switch(
        "correctness",
        "also give the check, which is always made, as metrics",
    ),
    text("eps", "", "the check's data is exact").ignored(),
];

/// A call's matrices on a GPU.
struct Matrices<'a> {
    bench: &'a Bench,
    call: Call,
    a: Memory,
    b: Memory,
    c: Memory,
}

impl<'a> Matrices<'a> {
    fn new(bench: &'a Bench, call: Call) -> Result<Self> {
        let [a_bytes, b_bytes, c_bytes] = call.bytes();
        let [free_bytes, _total] = bench.gpu.memory()?;
        if a_bytes + b_bytes + c_bytes > free_bytes {
            return Err(unavailable("the matrices do not fit the GPU"));
        }
        Ok(Self {
            bench,
            call,
            a: bench.gpu.allocate(a_bytes)?,
            b: bench.gpu.allocate(b_bytes)?,
            c: bench.gpu.allocate(c_bytes)?,
        })
    }

    /// Repeats these numbers over A and B, and clears C.
    fn fill(&mut self, a: &[f64], b: &[f64]) -> Result<()> {
        for (memory, values) in [(&mut self.a, a), (&mut self.b, b)] {
            let pattern = encode(self.call.element, values.iter().copied());
            self.bench.tile(memory, 0..memory.bytes(), &pattern)?;
        }
        Ok(self.c.fill(0)?)
    }

    fn fill_as_superbench(&mut self, settings: &Settings, rng: &mut StdRng) -> Result<()> {
        if settings.get("random_data") || settings.get("correctness") {
            let mut fractions = |count| (0..count).map(|_| rng.random()).collect_vec();
            return self.fill(&fractions(A_PERIOD), &fractions(B_PERIOD));
        }
        if self.call.element == Element::F32 && self.call.parts() == 1 {
            // It sets each byte of a float, and not the float, to 2 or 3.
            let bytewise = |byte| f64::from(f32::from_ne_bytes([byte; 4]));
            return self.fill(&[bytewise(2)], &[bytewise(3)]);
        }
        self.fill(&[2.0], &[3.0])
    }

    /// Makes so many calls, and waits for them.
    fn repeat(&mut self, cublas: &Cublas, calls: usize) -> Result<()> {
        for _ in 0..calls {
            cublas.queue(&self.call, &self.a, &self.b, &mut self.c)?;
        }
        Ok(self.bench.gpu.synchronize()?)
    }

    /// The mean microseconds of a call, by the host's clock.
    fn time(&mut self, cublas: &Cublas, settings: &Settings) -> Result<f64> {
        let steps: usize = settings.get("num_steps");
        let calls: usize = settings.get("num_in_step");
        self.repeat(cublas, settings.get("num_warmup"))?;
        let start = Instant::now();
        for _ in 0..steps {
            self.repeat(cublas, calls)?;
        }
        Ok(1e6 * start.elapsed().as_secs_f64() / (steps as f64 * calls as f64))
    }

    /// Makes one call on whole numbers that are so small that no sum is rounded, and checks a random
    /// sample of its entries.
    fn check(&mut self, cublas: &Cublas, rng: &mut StdRng) -> Result<()> {
        let mut whole = |count| {
            (0..count)
                .map(|_| f64::from(rng.random_range(-1..=1)))
                .collect_vec()
        };
        let a = whole(A_PERIOD);
        let b = whole(B_PERIOD);
        self.fill(&a, &b)?;
        self.repeat(cublas, 1)?;

        let Shape { m, n, .. } = self.call.shape;
        for _ in 0..CHECKED_ENTRIES {
            let entry = rng.random_range(0..m * n * self.call.batch);
            let right = right_entry(&self.call, &a, &b, entry);
            for (part, right) in right.into_iter().take(self.call.parts()).enumerate() {
                let found = self.number(entry * self.call.parts() + part)?;
                ensure!(
                    found == right,
                    "wrong result on GPU {} ({}): entry {entry} is {found}, not {right}",
                    self.bench.gpu.index(),
                    self.bench.gpu.properties().bus_id
                );
            }
        }
        Ok(())
    }

    /// One of C's numbers.
    fn number(&self, index: usize) -> Result<f64> {
        let offset = index * self.call.element.bytes();
        if self.call.element == Element::F16 {
            let mut bits = [0_u16];
            self.c.read(offset, &mut bits)?;
            return Ok(f16::from_bits(bits[0]).into());
        }
        let mut value = [0_f32];
        self.c.read(offset, &mut value)?;
        Ok(value[0].into())
    }
}

/// The real and the imaginary part of one entry of C, where A and B repeat these numbers.
fn right_entry(call: &Call, a: &[f64], b: &[f64], entry: usize) -> [f64; 2] {
    let Shape { m, n, k } = call.shape;
    let row = entry % m;
    let column = entry / m % n;
    let product = entry / (m * n);
    let complex = |numbers: &[f64], place: usize| match call.parts() {
        1 => [numbers[place % numbers.len()], 0.0],
        _ => [2 * place, 2 * place + 1].map(|at| numbers[at % numbers.len()]),
    };
    let mut sum = [0.0; 2];
    for term in 0..k {
        let in_a = if call.transposes_a {
            row * k + term
        } else {
            term * m + row
        };
        let in_b = if call.transposes_b {
            term * n + column
        } else {
            column * k + term
        };
        let x = complex(a, product * m * k + in_a);
        let y = complex(b, product * k * n + in_b);
        sum[0] += x[0] * y[0] - x[1] * y[1];
        sum[1] += x[0] * y[1] + x[1] * y[0];
    }
    sum
}

fn run(run: &mut Run) -> Result<()> {
    let settings = run.settings;
    let texts: Vec<String> = settings.get("config_json_str");
    let calls: Vec<config::Named> = if texts.is_empty() {
        config::defaults()
            .iter()
            .map(config::from_json)
            .try_collect()?
    } else {
        texts.iter().map(|text| config::parse(text)).try_collect()?
    };
    let bench = run.open_gpu()?;
    let cublas = Cublas::new(&bench.gpu)?;
    let mut rng = StdRng::seed_from_u64(settings.get("random_seed"));
    for config::Named { name, call } in calls {
        run.unless_unavailable(&name, |run| {
            let mut matrices = Matrices::new(&bench, call)?;
            matrices.fill_as_superbench(settings, &mut rng)?;
            let microseconds = matrices.time(&cublas, settings)?;
            let checked = matrices.check(&cublas, &mut rng);
            if settings.get("correctness") {
                let passed = if checked.is_ok() { 1 } else { 0 };
                run.fact(&format!("{name}_correctness"), passed);
                if checked.is_ok() {
                    run.fact(&format!("{name}_error_rate"), 0);
                }
            }
            checked?;
            run.figure(&format!("{name}_time"), microseconds, TIME);
            Ok(())
        })?;
    }
    Ok(())
}
