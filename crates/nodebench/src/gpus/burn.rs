//! gpu-burn: every GPU multiplies for a set time, and every bit of every result is checked.

use super::bench::POISON;
use super::body;
use super::product::{Product, Recipe};
use crate::parameter::{Kind, positive, switch};
use crate::{Benchmark, Parameter, Quantity, Run};
use anyhow::{Result, bail};
use gpu::Element::{F16, F32, F64};
use gpu::{Shape, Units};
use std::time::Instant;

/// Results take turns over this share of a GPU's free memory, so that the memory is tried too.
const MEMORY_SHARE: f64 = 0.9;
/// The products that are queued on a GPU between two looks at its checks.
const TURN: usize = 4;

pub const GPU_BURN: Benchmark = Benchmark {
    name: "gpu-burn",
    about: "a soak of every GPU with checked products",
    parameters: &[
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
    ],
    body: body(|settings| settings.get::<f64>("time") + 5.0, run),
};

fn run(run: &mut Run) -> Result<()> {
    let outcome = soak(run);
    if outcome
        .as_ref()
        .is_err_and(|error| matches!(error.downcast_ref(), Some(gpu::Error::Unavailable(_))))
    {
        return outcome.map(drop);
    }
    run.fact("abort", outcome.is_err().into());
    let faults = outcome?;
    run.fact("time", run.settings.get("time"));
    faults
        .iter()
        .enumerate()
        .for_each(|(index, fault)| run.fact(&format!("gpu_{index}_pass"), fault.is_none().into()));
    match Vec::from_iter(faults.into_iter().flatten()) {
        faults if faults.is_empty() => Ok(()),
        faults => bail!("{}", faults.join("; ")),
    }
}

/// Each GPU's first wrong result, if it had one.
fn soak(run: &mut Run) -> Result<Vec<Option<String>>> {
    let (benches, settings) = (run.open_gpus(|count| 0..count)?, run.settings);
    let (side, seconds, uses_tensors): (usize, f64, bool) = (
        settings.get("size"),
        settings.get("time"),
        settings.get("tensor_core"),
    );
    let types = if settings.get("doubles") {
        [F64; 3]
    } else {
        [if uses_tensors { F16 } else { F32 }, F32, F32]
    };
    let units = if uses_tensors {
        Units::Any
    } else {
        Units::Plain
    };
    let recipe = Recipe {
        units,
        is_exact: true,
        ..Recipe::new(
            Shape {
                m: side,
                n: side,
                k: side,
            },
            types,
        )
    };

    let mut work = Vec::new();
    for bench in &benches {
        let product = Product::new(bench, recipe)?;
        let room = (MEMORY_SHARE * bench.gpu.memory()?[0] as f64) as usize / recipe.bytes()?[2];
        let mut results = (0..room.clamp(1, 1024))
            .map(|_| product.result())
            .collect::<gpu::Result<Vec<_>>>()?;
        // The library loads its kernel at the first product, which must not make one GPU look slow.
        let expected = product.expected(1)?;
        product
            .queue(&mut results[0])
            .and_then(|()| product.check(&results[0], &expected))?;
        bench.gpu.synchronize()?;
        work.push((expected, product, results));
    }
    let (start, mut faults, mut busy, mut done) = (
        Instant::now(),
        vec![None; benches.len()],
        vec![0.0; benches.len()],
        0,
    );
    while start.elapsed().as_secs_f64() < seconds {
        for (bench, (expected, product, results)) in benches.iter().zip(&mut work) {
            bench.stopwatch.start()?;
            for number in done..done + TURN {
                let place = number % results.len();
                results[place].fill(POISON)?;
                product.queue(&mut results[place])?;
                product.check(&results[place], expected)?;
            }
            bench.stopwatch.stop()?;
        }
        for ((bench, fault), busy) in benches.iter().zip(&mut faults).zip(&mut busy) {
            *busy += bench.stopwatch.seconds()?;
            *fault = fault.take().or(bench.verdict()?);
        }
        done += TURN;
    }
    for (index, busy) in busy.into_iter().enumerate() {
        run.figure(
            format!("gpu_{index}_flops"),
            recipe.operations() * done as f64 / busy / 1e9,
            Quantity("rate", "GFLOPS", record::Better::Higher),
        );
    }
    Ok(faults)
}
