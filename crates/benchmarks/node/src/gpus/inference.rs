//! dist-inference: the step time of a model whose layers are two products and an allreduce.

use super::bench::{POISON, Repeated};
use super::product::{Product, Recipe, Repeats};
use super::team::{self, Team};
use super::{MILLISECONDS, precisions};
use crate::{Benchmark, PERCENTILES, Run, percentile_of, percentiles};
use anyhow::Result;
use base::stats;
use declare::parameter::{choice, count, positive, switch, text};
use declare::{Declaration, Form, Needs, Node, Parameter, Settings, Teamwork};
use gpu::{Element, Memory, Operation, Shape};
use record::Role;

/// `tune_gemm` tries each of the library's suggestions this often.
const TUNING: Repeats = Repeats {
    warmup: 5,
    steps: 20,
};

/// One of SuperBench's parameters for the make-up of a layer, which are accepted and ignored.
const fn fixed(name: &'static str) -> Parameter {
    text(
        name,
        "",
        "a layer is always two plain products and an allreduce, without PyTorch",
    )
    .ignored()
}

pub const DIST_INFERENCE: Benchmark = Benchmark {
    declaration: Declaration {
        name: "dist-inference",
        about: "the step time of layers of two products and an allreduce",
        figures: &[MILLISECONDS, MILLISECONDS.with_role(Role::Tail)],
        needs: Needs::hardware(super::lacks),
        seconds: |_| 15.0,
        form: Form::Node(Node {
            ranks_are_gpus: true,
            teamwork: Teamwork::Joint,
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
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
    team::DEADLINE,
];

/// One rank's layers. Each product has inputs of its own, as in SuperBench every layer has the
/// same, so no value grows out of range.
struct Model<'a> {
    team: &'a Team,
    layers: usize,
    /// The result of `down`, which the ranks then sum.
    output: Memory,
    output_element: Element,
    output_count: usize,
    /// The result of `up`.
    hidden: Memory,
    /// The product from the hidden width to the input's.
    down: Product<'a>,
    /// The product from the input's width to the hidden one.
    up: Product<'a>,
}

impl<'a> Model<'a> {
    fn new(team: &'a Team, settings: &Settings) -> Result<Self> {
        let batch = settings.get("batch_size");
        let input_width = settings.get("input_size");
        let hidden_width = settings.get("hidden_size");
        let precision = match settings.get::<String>("precision").as_str() {
            "float16" => precisions::FP16,
            "bfloat16" => precisions::BF16,
            "float32" => precisions::FP32,
            _ => precisions::FP64,
        };
        let product = |m, k| {
            let shape = Shape { m, n: batch, k };
            Product::new(&team.benches[0], Recipe::new(shape, precision))
        };
        let up = product(hidden_width, input_width)?;
        let down = product(input_width, hidden_width)?;
        Ok(Self {
            team,
            layers: settings.get("num_layers"),
            hidden: up.result()?,
            output: down.result()?,
            output_element: precision.output,
            output_count: input_width * batch,
            down,
            up,
        })
    }

    fn tune(&mut self) -> gpu::Result<()> {
        self.up.tune(&mut self.hidden, TUNING)?;
        self.down.tune(&mut self.output, TUNING)
    }

    /// The timed work.
    fn queue_step(&mut self) -> gpu::Result<()> {
        for _ in 0..self.layers {
            self.up.queue(&mut self.hidden)?;
            self.down.queue(&mut self.output)?;
            let in_place = [(None, &mut self.output)];
            self.team.comm.run(
                Operation::AllReduce,
                self.output_element,
                self.output_count,
                in_place,
            )?;
        }
        Ok(())
    }

    /// This rank's milliseconds for each timed step.
    fn time_steps(&mut self, settings: &Settings) -> Result<Vec<f64>> {
        let warmup: usize = settings.get("num_warmup");
        let steps: usize = settings.get("num_steps");
        let as_graph = settings.get("use_cuda_graph");
        // A graph cannot capture the making of connections, so one step comes first.
        self.queue_step()?;
        self.hidden.fill(POISON)?;
        self.output.fill(POISON)?;

        let benches = &self.team.benches;
        let mut timed = Repeated::new(benches, as_graph, || self.queue_step())?;
        let mut times = Vec::new();
        for _ in 0..warmup + steps {
            let seconds = benches[0].time(|| timed.queue())?;
            times.push(1e3 * seconds);
        }
        Ok(times.split_off(warmup))
    }

    /// Queues checks of the last step's results.
    fn check(&self) -> gpu::Result<()> {
        let right_hidden = self.up.expected(1)?;
        self.up.check(&self.hidden, &right_hidden)?;
        let right_output = self.down.expected(self.team.ranks)?;
        self.down.check(&self.output, &right_output)
    }
}

fn run(run: &mut Run) -> Result<()> {
    let settings = run.settings;
    let team = Team::join(run, 1)?;
    let mut model = Model::new(&team, settings)?;
    if settings.get("tune_gemm") {
        model.tune()?;
    }
    let times = model.time_steps(settings)?;
    model.check()?;
    team.require_right()?;

    // Each figure is the slowest rank's.
    let means = team.gather(&[stats::mean(&times)])?;
    let slowest_mean = means.into_iter().fold(0.0, f64::max);
    run.job_figure("step_times", slowest_mean, MILLISECONDS);
    let percentiles_of_rank = team.gather_arrays(&[percentiles(times)])?;
    for (index, percent) in PERCENTILES.into_iter().enumerate() {
        let times = percentiles_of_rank.iter().map(|of_rank| of_rank[index]);
        let slowest = times.fold(0.0, f64::max);
        let kind = percentile_of(MILLISECONDS, percent);
        run.job_figure(&format!("step_times_{percent}"), slowest, kind);
    }
    Ok(())
}
