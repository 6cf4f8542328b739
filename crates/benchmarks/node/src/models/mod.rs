//! Model benchmarks: training and inference through PyTorch, by the worker `worker.py`.

pub mod onnx;
mod products;
mod python;

pub use onnx::{ORT_INFERENCE, TENSORRT_INFERENCE};
pub use products::{MATMUL, OVERLAP, SHARDING_MATMUL};

use crate::{Benchmark, PERCENTILES, Run, percentile_of, percentiles};
use anyhow::{Result, bail, ensure};
use declare::parameter::{Kind, choice, count, positive, switch, text};
use declare::{Declaration, Figure, Form, Models, Needs, Node, Parameter, Settings};
use record::Better::{Higher, Lower};
use record::{NodeInfo, Role};
use serde::Deserialize;

/// What `models` may hold.
pub const MODELS: &[&str] = &[
    "alexnet",
    "densenet121",
    "densenet169",
    "densenet201",
    "densenet161",
    "googlenet",
    "inception_v3",
    "mnasnet0_5",
    "mnasnet0_75",
    "mnasnet1_0",
    "mnasnet1_3",
    "mobilenet_v2",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
    "resnext50_32x4d",
    "resnext101_32x8d",
    "wide_resnet50_2",
    "wide_resnet101_2",
    "shufflenet_v2_x0_5",
    "shufflenet_v2_x1_0",
    "shufflenet_v2_x1_5",
    "shufflenet_v2_x2_0",
    "squeezenet1_0",
    "squeezenet1_1",
    "vgg11",
    "vgg11_bn",
    "vgg13",
    "vgg13_bn",
    "vgg16",
    "vgg16_bn",
    "vgg19_bn",
    "vgg19",
    "bert-base",
    "bert-large",
    "gpt2-small",
    "gpt2-medium",
    "gpt2-large",
    "gpt2-xl",
    "lstm",
];

const PRECISIONS: &[&str] = &[
    "float32",
    "float16",
    "bfloat16",
    "float64",
    "fp8_hybrid",
    "fp8_e4m3",
    "fp8_e5m2",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
];

/// SuperBench's other models.
const FOREIGN_MODELS: &[&str] = &[
    "llama2-7b",
    "llama2-13b",
    "llama2-70b",
    "mixtral-8x7b",
    "mixtral-8x22b",
    "megatron-gpt",
    "megatron-deepseek-v2",
    "megatron-deepseek-v2-lite",
];

const STEP_TIME: Figure = Figure::new("time", "ms", Lower);
const THROUGHPUT: Figure = Figure::new("rate", "samples/s", Higher);

pub const MODEL_BENCHMARKS: Benchmark = Benchmark {
    declaration: Declaration {
        name: "model-benchmarks",
        about: "training and inference through PyTorch; also NAME_models",
        figures: &[
            STEP_TIME,
            THROUGHPUT,
            STEP_TIME.with_role(Role::Tail),
            THROUGHPUT.with_role(Role::Tail),
        ],
        needs: Needs::hardware(lacks),
        seconds,
        form: Form::Node(Node {
            ranks_are_gpus: true,
            models: Some(Models {
                key_suffix: "_models",
                framework: "pytorch",
                implemented: MODELS,
                foreign: FOREIGN_MODELS,
            }),
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    count("num_warmup", "64", "untimed steps"),
    Parameter::new(
        "num_steps",
        Kind::Integer(i64::MIN, 1 << 40),
        "2048",
        "timed steps; below 1, as many as duration allows",
    ),
    count(
        "duration",
        "0",
        "the most seconds for each precision and action; 0 for no limit",
    ),
    positive(
        "sample_count",
        "1024",
        "samples in each process's synthetic data",
    ),
    positive("batch_size", "32", "samples in a step, for each process"),
    count("num_workers", "8", "processes that load data"),
    choice("precision", PRECISIONS, "float32 float16", "the precisions").list(),
    choice(
        "model_action",
        &["train", "inference"],
        "train",
        "what to time",
    )
    .list(),
    switch("no_gpu", "run on the CPU"),
    switch("pin_memory", "load data into pinned memory"),
    switch("force_fp32", "forbid TF32"),
    switch(
        "exclude_copy_time",
        "leave the copy to the GPU out of a step",
    ),
    count("log_n_steps", "0", "log the step time this often"),
    positive("seq_len", "512", "tokens in a sample"),
    positive(
        "image_size",
        "",
        "pixels along an image's side; by default 224, and 299 for inception_v3",
    ),
    positive(
        "num_classes",
        "",
        "outputs; by default 1000 for images and 100 for the rest",
    ),
    positive("input_size", "256", "lstm: features of a token"),
    positive("hidden_size", "", "the width; by default the model's own"),
    positive("num_layers", "8", "lstm: layers"),
    switch("bidirectional", "lstm: read both ways"),
    positive("num_hidden_layers", "", "bert and gpt2: layers"),
    positive("num_attention_heads", "", "bert and gpt2: heads"),
    positive("intermediate_size", "", "bert: the feed-forward width"),
    text("model_type", "", "models names it").ignored(),
    switch("enable_determinism", "runs are not compared bit for bit").ignored(),
    count(
        "deterministic_seed",
        "42",
        "runs are not compared bit for bit",
    )
    .ignored(),
    count(
        "check_frequency",
        "100",
        "runs are not compared bit for bit",
    )
    .ignored(),
    text(
        "distributed_impl",
        "",
        "the mode torch.distributed gives DDP",
    )
    .ignored(),
    text(
        "distributed_backend",
        "",
        "GPUs use NCCL or RCCL, and CPUs gloo",
    )
    .ignored(),
];

fn lacks(settings: &Settings, node: &NodeInfo) -> Option<String> {
    // PyTorch may drive a GPU that this build cannot, such as AMD's without the hip feature.
    let wants_gpu = !settings.get::<bool>("no_gpu");
    if wants_gpu
        && node.gpus.is_empty()
        && let Some(reason) = crate::gpus::lacks(settings, node)
    {
        return Some(reason);
    }
    node.lacks_tool("python3")
}

fn seconds(settings: &Settings) -> f64 {
    let precisions: Vec<String> = settings.get("precision");
    let actions: Vec<String> = settings.get("model_action");
    let cases = precisions.len() * actions.len();
    let timed_seconds = match settings.get::<f64>("num_steps") {
        steps if steps > 0.0 => 0.1 * steps,
        _ => settings.get("duration"),
    };
    10.0 + cases as f64 * (0.1 * settings.get::<f64>("num_warmup") + timed_seconds)
}

/// One action in one precision.
#[derive(Deserialize)]
struct Case {
    precision: String,
    action: String,
    /// The reason that it did not run, if it did not.
    skipped: Option<String>,
    /// Each step's milliseconds. In training they are the slowest rank's, and only rank 0 has them.
    times: Vec<f64>,
}

fn run(run: &mut Run) -> Result<()> {
    let Some(model) = &run.flags.model else {
        bail!("give the model, as --model NAME");
    };
    let has_end =
        run.settings.get::<i64>("num_steps") > 0 || run.settings.get::<u64>("duration") > 0;
    ensure!(has_end, "one of num_steps and duration must be above 0");

    let report = python::run::<Case>("worker.py", model, &run.settings.all())?;
    run.record.set_detail("model", model);
    for case in &report.cases {
        publish(run, case);
    }
    report.conclude(run)
}

fn publish(run: &mut Run, case: &Case) {
    let precision = case
        .precision
        .replace("bfloat", "bf")
        .replace("float", "fp");
    let stem = format!("{precision}_{}", case.action);
    if let Some(reason) = &case.skipped {
        run.skip(&stem, reason);
        return;
    }
    if case.times.is_empty() {
        return;
    }
    let step_time = format!("{stem}_step_time");
    let throughput = format!("{stem}_throughput");
    let batch: f64 = run.settings.get("batch_size");
    let samples_per_second = |milliseconds: f64| 1e3 * batch / milliseconds;
    let mean = base::stats::mean(&case.times);
    if case.action == "train" {
        run.job_figure(&step_time, mean, STEP_TIME);
        run.job_figure(&throughput, samples_per_second(mean), THROUGHPUT);
        return;
    }

    run.figure(&step_time, mean, STEP_TIME);
    run.figure(&throughput, samples_per_second(mean), THROUGHPUT);
    let times = percentiles(case.times.iter().copied());
    let rates = percentiles(case.times.iter().copied().map(samples_per_second));
    for (percent, time, rate) in itertools::izip!(PERCENTILES, times, rates) {
        let time_kind = percentile_of(STEP_TIME, percent);
        run.figure(&format!("{step_time}_{percent}"), time, time_kind);
        let rate_kind = percentile_of(THROUGHPUT, percent);
        run.figure(&format!("{throughput}_{percent}"), rate, rate_kind);
    }
}
