//! dist-inference: the step time of a model whose layers are two products and an allreduce.

use super::bench::{POISON, Repeated};
use super::product::{Product, Recipe};
use super::team::Team;
use super::{MILLISECONDS, body};
use crate::parameter::{choice, count, positive, switch, text};
use crate::{Benchmark, Body, PERCENTILES, Parameter, Run};
use anyhow::Result;
use gpu::Element::{Bf16, F16, F32, F64};
use gpu::{Operation, Shape};

const fn fixed(name: &'static str) -> Parameter {
    text(
        name,
        "",
        "a layer is always two plain products and an allreduce, without PyTorch",
    )
    .ignored()
}

pub const DIST_INFERENCE: Benchmark = Benchmark {
    name: "dist-inference",
    about: "the step time of layers of two products and an allreduce",
    parameters: &[
        positive("batch_size", "64", "samples"),
        positive("input_size", "1024", "a layer's width outside"),
        positive("hidden_size", "1024", "and inside"),
        positive("num_layers", "1", "layers"),
        choice(
            "precision",
            &["float16", "bfloat16", "float32", "float64"],
            "float16",
            "the elements' type",
        ),
        count("num_warmup", "50", "untimed steps"),
        positive("num_steps", "10000", "timed steps"),
        switch("use_cuda_graph", "launch each step as a graph"),
        switch("tune_gemm", "take the fastest of the library's suggestions"),
        fixed("alpha"),
        fixed("beta"),
        fixed("use_pytorch"),
        fixed("computation_kernel"),
        fixed("communication_kernel"),
        fixed("activation_kernel"),
        fixed("distributed_impl"),
        fixed("distributed_backend"),
    ],
    body: Body {
        is_joint: true,
        ..body(|_| 15.0, run)
    },
};

fn run(run: &mut Run) -> Result<()> {
    let (team, settings) = (Team::join(run, 1)?, run.settings);
    let [n, outer, inner, layers, warmup, steps]: [usize; 6] = [
        "batch_size",
        "input_size",
        "hidden_size",
        "num_layers",
        "num_warmup",
        "num_steps",
    ]
    .map(|name| settings.get(name));
    let types = match settings.get::<String>("precision").as_str() {
        "float16" => [F16, F32, F16],
        "bfloat16" => [Bf16, F32, Bf16],
        "float32" => [F32; 3],
        _ => [F64; 3],
    };
    // Each product has inputs of its own, as in SuperBench every layer has the same, so no value grows out of range.
    let bench = &team.benches[0];
    let mut up = Product::new(
        bench,
        Recipe::new(
            Shape {
                m: inner,
                n,
                k: outer,
            },
            types,
        ),
    )?;
    let mut down = Product::new(
        bench,
        Recipe::new(
            Shape {
                m: outer,
                n,
                k: inner,
            },
            types,
        ),
    )?;
    let (mut hidden, mut output) = (up.result()?, down.result()?);
    if settings.get("tune_gemm") {
        up.tune(&mut hidden, 5, 20)
            .and_then(|()| down.tune(&mut output, 5, 20))?;
    }
    let step = |hidden: &mut _, output: &mut _| {
        (0..layers).try_for_each(|_| {
            up.queue(hidden).and_then(|()| down.queue(output))?;
            team.comm.run(
                Operation::AllReduce,
                types[2],
                outer * n,
                [(None, &mut *output)],
            )
        })
    };
    // A graph cannot capture the making of connections.
    step(&mut hidden, &mut output)
        .and_then(|()| hidden.fill(POISON))
        .and_then(|()| output.fill(POISON))?;
    let mut timed = Repeated::new(&team.benches, settings.get("use_cuda_graph"), || {
        step(&mut hidden, &mut output)
    })?;
    let mut times = (0..warmup + steps)
        .map(|_| Ok(1e3 * bench.time(|| timed.queue())?))
        .collect::<Result<Vec<_>>>()?
        .split_off(warmup);
    drop(timed);
    up.check(&hidden, &up.expected(1)?)
        .and_then(|()| down.check(&output, &down.expected(team.ranks)?))?;
    team.require_right()?;

    let (mean, percentiles) = crate::mean_and_percentiles(&mut times);
    let own: [f64; 6] = std::array::from_fn(|index| {
        index
            .checked_sub(1)
            .map_or(mean, |index| percentiles[index])
    });
    let all = team.gather(|_| own)?;
    let names = ["step_times".to_owned()]
        .into_iter()
        .chain(PERCENTILES.map(|percent| format!("step_times_{percent}")));
    for (index, name) in names.enumerate() {
        run.job_figure(
            name,
            all.iter().map(|rank| rank[index]).fold(0.0, f64::max),
            MILLISECONDS,
        );
    }
    Ok(())
}
