//! gpu-burn: every GPU multiplies for a set time, and every bit of every result is checked.

use super::bench::{Bench, Expected, POISON};
use super::precisions::{FP16_WITH_FP32_RESULT, FP32, FP64};
use super::product::{Product, Recipe};
use crate::{Benchmark, Run};
use anyhow::{Result, bail, ensure};
use declare::parameter::{Kind, positive, switch};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter, Settings};
use gpu::{Memory, Shape, Stopwatch, Units};
use itertools::Itertools;
use record::{Part, Subject, Suspect};
use std::time::Instant;

/// Results take turns over this share of a GPU's free memory, so that the memory is tried too.
const MEMORY_SHARE: f64 = 0.9;
const MOST_RESULTS: usize = 1024;
/// The products that are queued on a GPU between two looks at its checks.
const TURN: usize = 4;

const RATE: Figure = Figure::new("rate", "GFLOPS", record::Better::Higher);

pub const GPU_BURN: Benchmark = Benchmark {
    declaration: Declaration {
        name: "gpu-burn",
        about: "a soak of every GPU with checked products",
        figures: &[RATE],
        needs: Needs::hardware(super::lacks),
        seconds: |settings| settings.get::<f64>("time") + 5.0,
        form: Form::Node(Node {
            ranks_are_gpus: true,
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    positive("time", "10", "seconds"),
    switch("doubles", "use fp64"),
    switch(
        "tensor_core",
        "use tensor cores, with fp16 inputs unless doubles is set",
    ),
    Parameter::new(
        "size",
        Kind::Integer(8, 65536),
        "8192",
        "the matrices' side",
    ),
];

fn run(run: &mut Run) -> Result<()> {
    let faults = match soak(run) {
        Ok(faults) => faults,
        Err(error) => {
            if super::reason_to_skip(&error).is_none() {
                run.fact("abort", 1);
            }
            return Err(error);
        }
    };
    run.fact("abort", 0);
    run.fact("time", run.settings.get("time"));
    for (index, fault) in faults.iter().enumerate() {
        let passed = if fault.is_none() { 1 } else { 0 };
        run.fact(&format!("gpu_{index}_pass"), passed);
    }
    if faults.iter().any(Option::is_some) {
        bail!("{}", faults.iter().flatten().join("; "));
    }
    Ok(())
}

fn recipe(settings: &Settings) -> Recipe {
    let side = settings.get("size");
    let uses_tensor_cores = settings.get("tensor_core");
    let precision = if settings.get("doubles") {
        FP64
    } else if uses_tensor_cores {
        FP16_WITH_FP32_RESULT
    } else {
        FP32
    };
    let shape = Shape {
        m: side,
        n: side,
        k: side,
    };
    Recipe {
        units: if uses_tensor_cores {
            Units::Any
        } else {
            Units::Plain
        },
        is_exact: true,
        ..Recipe::new(shape, precision)
    }
}

/// One GPU's part in the soak.
struct Burner<'a> {
    bench: &'a Bench,
    expected: Expected,
    product: Product<'a>,
    results: Vec<Memory>,
    /// One for each product of a turn, so that the checks between them are not timed.
    stopwatches: Vec<Stopwatch>,
    /// The device's time for all the products so far.
    busy_seconds: f64,
    /// Its first wrong result.
    fault: Option<String>,
}

impl<'a> Burner<'a> {
    fn new(bench: &'a Bench, recipe: Recipe) -> Result<Self> {
        let product = Product::new(bench, recipe)?;
        let [free_bytes, _total] = bench.gpu.memory()?;
        let fitting = (MEMORY_SHARE * free_bytes as f64) as usize / recipe.bytes()?.result;
        let mut results = Vec::new();
        for _ in 0..fitting.clamp(1, MOST_RESULTS) {
            results.push(product.result()?);
        }
        let expected = product.expected(1)?;
        // The library loads its kernel at the first product, which must not make one GPU look slow.
        product.queue(&mut results[0])?;
        product.check(&results[0], &expected)?;
        bench.gpu.synchronize()?;
        let stopwatches: gpu::Result<_> = (0..TURN).map(|_| bench.gpu.stopwatch()).collect();
        Ok(Self {
            bench,
            stopwatches: stopwatches?,
            expected,
            product,
            results,
            busy_seconds: 0.0,
            fault: None,
        })
    }

    /// Queues a turn's products and their checks, after `done` products.
    fn queue_turn(&mut self, done: usize) -> Result<()> {
        for (number, stopwatch) in (done..).zip(&self.stopwatches) {
            let place = number % self.results.len();
            let result = &mut self.results[place];
            result.fill(POISON)?;
            stopwatch.start()?;
            self.product.queue(result)?;
            stopwatch.stop()?;
            self.product.check(result, &self.expected)?;
        }
        Ok(())
    }

    fn wait_for_turn(&mut self) -> Result<()> {
        for stopwatch in &self.stopwatches {
            self.busy_seconds += stopwatch.reading()?;
        }
        let verdict = self.bench.verdict()?;
        if self.fault.is_none() {
            self.fault = verdict;
        }
        Ok(())
    }
}

/// Records each GPU's rate, and returns its first wrong result, if it had one.
fn soak(run: &mut Run) -> Result<Vec<Option<String>>> {
    let benches = run.open_all_gpus()?;
    let recipe = recipe(run.settings);
    let seconds: f64 = run.settings.get("time");
    let mut burners = Vec::new();
    for bench in &benches {
        burners.push(Burner::new(bench, recipe)?);
    }

    let start = Instant::now();
    let mut done = 0;
    while start.elapsed().as_secs_f64() < seconds {
        for burner in &mut burners {
            burner.queue_turn(done)?;
        }
        for burner in &mut burners {
            burner.wait_for_turn()?;
        }
        done += TURN;
    }

    let mut suspects = Vec::new();
    for (index, burner) in burners.iter().enumerate() {
        let seconds = burner.busy_seconds;
        ensure!(
            seconds > 0.0,
            "the GPU's clock shows no time: give a larger size"
        );
        let rate = recipe.operations() * done as f64 / seconds / 1e9;
        let figure = run.figure(&format!("gpu_{index}_flops"), rate, RATE);
        // With one GPU, a prefix may have hidden the others, and the process then stands for it.
        if benches.len() > 1 {
            figure
                .set_subject(Subject::Gpu(burner.bench.number()))
                .set_family("gpu_flops");
        }
        if let Some(fault) = &burner.fault {
            let gpu = Part::Gpu {
                host: run.record.job.hosts[0].clone(),
                index: burner.bench.number(),
            };
            suspects.push(Suspect::new(gpu, fault.clone()));
        }
    }
    if !suspects.is_empty() {
        run.name_suspects(&suspects);
    }
    Ok(burners.into_iter().map(|burner| burner.fault).collect())
}
