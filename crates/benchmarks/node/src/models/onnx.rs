//! ort-inference and tensorrt-inference, on models that the worker `exported.py` writes as ONNX.

use super::python::{self, NamedCase};
use super::{MODELS, STEP_TIME, lacks};
use crate::tool::Tool;
use crate::{Benchmark, PERCENTILES, Run, percentile_of, percentiles};
use anyhow::{Context, Result};
use declare::parameter::{Kind, choice, count, positive, switch};
use declare::{Declaration, Form, Needs, Node, Parameter, Settings};
use record::{Fields, NodeInfo, Role, json};
use regex_lite::Regex;
use std::process::Command;

const RANDOM_WEIGHTS: &str = "its models have trained weights, and these random ones";

pub const ORT_INFERENCE: Benchmark = Benchmark {
    declaration: Declaration {
        name: "ort-inference",
        about: "inference through ONNX Runtime",
        figures: &[STEP_TIME, STEP_TIME.with_role(Role::Tail)],
        needs: Needs::hardware(lacks),
        seconds: |settings| 20.0 * settings.get::<Vec<String>>("pytorch_models").len() as f64,
        form: Form::Node(Node {
            ranks_are_gpus: true,
            ..Node::new(ORT_PARAMETERS)
        }),
    },
    run: run_onnx_runtime,
};

const ORT_PARAMETERS: &[Parameter] = &[
    choice(
        "pytorch_models",
        MODELS,
        "resnet50 resnet101 resnet152 densenet169 densenet201 vgg11 vgg13 vgg16 vgg19",
        "the models",
    )
    .list(),
    choice(
        "precision",
        &["float32", "float16", "int8"],
        "float16",
        "the precision",
    ),
    Parameter::new(
        "graph_opt_level",
        Kind::Integer(0, 3),
        "3",
        "how far ONNX Runtime rewrites a model",
    ),
    positive("batch_size", "32", "samples in a step"),
    count("num_warmup", "64", "untimed steps"),
    positive("num_steps", "256", "timed steps"),
    positive("image_size", "224", "pixels along an image's side"),
    positive("seq_length", "512", "tokens in a sample"),
    switch("no_gpu", "run on the CPU"),
];

pub const TENSORRT_INFERENCE: Benchmark = Benchmark {
    declaration: Declaration {
        name: "tensorrt-inference",
        about: "inference through TensorRT's trtexec, if it is installed",
        needs: Needs::hardware(lacks_trtexec),
        seconds: |settings| 120.0 * settings.get::<Vec<String>>("pytorch_models").len() as f64,
        form: Form::Node(Node {
            ranks_are_gpus: true,
            ..Node::new(TENSORRT_PARAMETERS)
        }),
        ..ORT_INFERENCE.declaration
    },
    run: run_tensorrt,
};

const TENSORRT_PARAMETERS: &[Parameter] = &[
    choice("pytorch_models", MODELS, "resnet50", "the models").list(),
    choice(
        "precision",
        &["int8", "fp16", "fp32"],
        "int8",
        "the precision",
    ),
    positive("batch_size", "32", "samples in a step"),
    positive("iterations", "2048", "the fewest timed steps"),
    positive("image_size", "224", "pixels along an image's side"),
    positive("seq_length", "512", "tokens in a sample"),
];

fn lacks_trtexec(settings: &Settings, node: &NodeInfo) -> Option<String> {
    crate::gpus::lacks(settings, node)
        .or_else(|| node.lacks_tool("trtexec"))
        .or_else(|| node.lacks_tool("python3"))
}

/// The worker's settings: the benchmark's own, and else the defaults of the model benchmarks.
fn settings_of_models(run: &Run) -> Result<Fields> {
    let mut all = Settings::read(super::PARAMETERS, &[])?.all();
    all.extend(run.settings.all());
    all.insert("seq_len".to_owned(), all["seq_length"].clone());
    all.insert("sample_count".to_owned(), json!(2));
    Ok(all)
}

fn run_onnx_runtime(run: &mut Run) -> Result<()> {
    let report = python::run::<NamedCase>("exported.py", "time", &settings_of_models(run)?)?;
    let precision = run
        .settings
        .get::<String>("precision")
        .replace("float", "fp");
    let cases = report.measured(run);
    if !cases.is_empty() {
        run.differs_from_superbench(RANDOM_WEIGHTS);
    }
    for case in cases {
        let name = format!("{precision}_{}_time", case.name);
        run.figure(&name, base::stats::mean(&case.times), STEP_TIME);
        let times = percentiles(case.times.iter().copied());
        for (percent, time) in PERCENTILES.into_iter().zip(times) {
            run.figure(
                &format!("{name}_{percent}"),
                time,
                percentile_of(STEP_TIME, percent),
            );
        }
    }
    report.conclude(run)
}

fn run_tensorrt(run: &mut Run) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut settings = settings_of_models(run)?;
    settings.insert("folder".to_owned(), json!(folder.path().to_string_lossy()));
    let report = python::run::<NamedCase>("exported.py", "write", &settings)?;
    let cases = report.measured(run);
    if !cases.is_empty() {
        run.differs_from_superbench(RANDOM_WEIGHTS);
    }
    for NamedCase { name, .. } in cases {
        let file = folder.path().join(format!("{name}.onnx"));
        let mut command = Command::new("trtexec");
        command.arg(format!("--onnx={}", file.display()));
        command.arg(format!(
            "--iterations={}",
            run.settings.get::<u64>("iterations")
        ));
        command.args(["--memPoolSize=workspace:8192", "--percentile=99"]);
        let precision: String = run.settings.get("precision");
        if precision != "fp32" {
            command.arg(format!("--{precision}"));
        }
        // A process that sees every GPU takes the one of its own number.
        if gpu::Gpus::find()?.count() > 1 {
            command.arg(format!("--device={}", run.rank));
        }
        let output = Tool::start(&mut command)?.finish(None)?;
        for (side, title) in [("host", "Latency"), ("gpu", "GPU Compute Time")] {
            let [mean, tail] = mean_and_tail(&output, title)?;
            run.figure(&format!("{name}_{side}_time_mean"), mean, STEP_TIME);
            run.figure(
                &format!("{name}_{side}_time_99"),
                tail,
                STEP_TIME.with_role(Role::Tail),
            );
        }
    }
    report.conclude(run)
}

/// The mean and the 99th percentile, in ms, on one line of trtexec's summary.
pub fn mean_and_tail(output: &str, title: &str) -> Result<[f64; 2]> {
    let pattern =
        format!(r"\[I\] {title}: .*mean = ([\d.]{{1,20}}) ms.*\(99%\) = ([\d.]{{1,20}}) ms");
    let found = Regex::new(&pattern)?.captures(output);
    let found = found.with_context(|| format!("trtexec printed no line for {title}"))?;
    Ok([found[1].parse()?, found[2].parse()?])
}
