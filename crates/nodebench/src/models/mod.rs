//! Model benchmarks: training and inference through PyTorch, by the worker `worker.py`.

use crate::parameter::{Kind, choice, count, positive, switch, text};
use crate::{
    Benchmark, Body, NodeInfo, PERCENTILES, Parameter, Quantity, Run, Settings,
    mean_and_percentiles,
};
use anyhow::{Context, Result, bail, ensure};
use record::Better::{Higher, Lower};
use serde::Deserialize;
use std::process::Command;

const WORKER: &str = include_str!("worker.py");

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

pub const MODEL_BENCHMARKS: Benchmark = Benchmark {
    name: "model-benchmarks",
    about: "training and inference through PyTorch; also NAME_models",
    parameters: &[
        count("num_warmup", "64", "untimed steps"),
        Parameter::new(
            "num_steps",
            Kind::Integer(-1, 1 << 40),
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
    ],
    body: Body {
        lacks,
        ..Body::new(seconds, run)
    },
};

fn lacks(settings: &Settings, node: &NodeInfo) -> Option<String> {
    // PyTorch may drive a GPU that this build cannot, such as AMD's without the hip feature.
    let no_gpu = crate::gpus::lacks(settings, node)
        .filter(|_| node.gpus.is_empty() && !settings.get::<bool>("no_gpu"));
    no_gpu.or(node.lacks_tool("python3"))
}

fn seconds(settings: &Settings) -> f64 {
    let cases: usize = ["precision", "model_action"]
        .iter()
        .map(|name| settings.get::<Vec<String>>(name).len())
        .product();
    10.0 + 0.1
        * cases as f64
        * (settings.get::<f64>("num_warmup") + settings.get::<f64>("num_steps"))
}

/// What the worker writes.
#[derive(Deserialize)]
struct Report {
    versions: record::Fields,
    cases: Vec<Case>,
    failure: Option<String>,
}

#[derive(Deserialize)]
struct Case {
    precision: String,
    action: String,
    skipped: Option<String>,
    /// Each step's milliseconds. In training they are the slowest rank's, and only rank 0 has them.
    times: Vec<f64>,
}

fn run(run: &mut Run) -> Result<()> {
    let model = run
        .flags
        .model
        .as_deref()
        .context("give the model, as --model NAME")?;
    let has_end =
        run.settings.get::<i64>("num_steps") > 0 || run.settings.get::<u64>("duration") > 0;
    ensure!(has_end, "one of num_steps and duration must be above 0");
    let folder = tempfile::tempdir()?;
    let [worker, output] = ["worker.py", "report.json"].map(|name| folder.path().join(name));
    std::fs::write(&worker, WORKER)?;
    let settings = record::json!(run.settings.all()).to_string();
    let status = Command::new("python3")
        .arg(&worker)
        .args([model, &settings])
        .arg(&output)
        .status()
        .context("cannot start python3")?;
    let Ok(text) = std::fs::read(&output) else {
        bail!("the worker ended with {status}; a kill is often for want of memory")
    };
    let Report {
        versions,
        cases,
        failure,
    } = serde_json::from_slice(&text)?;
    run.record
        .details
        .extend(record::fields! {"model": model, "versions": versions});

    let batch: f64 = run.settings.get("batch_size");
    for Case {
        precision,
        action,
        skipped,
        mut times,
    } in cases
    {
        let stem = format!(
            "{}_{action}",
            precision.replace("bfloat", "bf").replace("float", "fp")
        );
        if let Some(reason) = skipped {
            run.skip(&stem, &reason);
        } else if !times.is_empty() {
            let (mean, percentiles) = mean_and_percentiles(&mut times);
            let (time, rate) = (
                Quantity("time", "ms", Lower),
                Quantity("rate", "samples/s", Higher),
            );
            let figure = if action == "train" {
                Run::job_figure
            } else {
                Run::figure
            };
            figure(run, format!("{stem}_step_time"), mean, time);
            figure(run, format!("{stem}_throughput"), 1e3 * batch / mean, rate);
            let rates = mean_and_percentiles(&mut Vec::from_iter(
                times.iter().map(|time| 1e3 * batch / time),
            ))
            .1;
            for (index, percent) in PERCENTILES
                .iter()
                .enumerate()
                .filter(|_| action == "inference")
            {
                run.figure(
                    format!("{stem}_step_time_{percent}"),
                    percentiles[index],
                    time,
                );
                run.figure(format!("{stem}_throughput_{percent}"), rates[index], rate);
            }
        }
    }
    failure.map_or(Ok(()), |failure| bail!("{failure}"))
}
