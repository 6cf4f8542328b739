//! matmul, sharding-matmul and computation-communication-overlap, through the worker `products.py`.

use super::python::{self, NamedCase};
use super::{STEP_TIME, lacks};
use crate::{Benchmark, Run};
use anyhow::Result;
use base::stats::mean;
use declare::parameter::{choice, count, positive, switch, text};
use declare::{Declaration, Form, Needs, Node, Parameter};

const NO_GPU: Parameter = switch("no_gpu", "run on the CPU");
const IMPLEMENTATION: Parameter = text(
    "distributed_impl",
    "",
    "the mode torch.distributed joins the processes",
)
.ignored();
const BACK_END: Parameter = text(
    "distributed_backend",
    "",
    "GPUs use NCCL or RCCL, and CPUs gloo",
)
.ignored();

const fn matmul_parameters(default_modes: &'static str) -> [Parameter; 9] {
    [
        positive("n", "12288", "rows of the product"),
        positive("k", "12288", "terms in each entry"),
        positive("m", "16000", "its columns"),
        choice(
            "mode",
            &["nosharding", "allreduce", "allgather"],
            default_modes,
            "how the processes share the product",
        )
        .list(),
        count("num_warmup", "10", "untimed products"),
        positive("num_steps", "500", "timed products"),
        NO_GPU,
        IMPLEMENTATION,
        BACK_END,
    ]
}

pub const MATMUL: Benchmark = Benchmark {
    declaration: Declaration {
        name: "matmul",
        about: "PyTorch's time for a large fp32 product",
        figures: &[STEP_TIME],
        needs: Needs::hardware(lacks),
        seconds: |settings| 10.0 + 0.2 * settings.get::<f64>("num_steps"),
        form: Form::Node(Node {
            ranks_are_gpus: true,
            // SuperBench gives one figure for a node, which is its slowest process's.
            names_devices: true,
            ..Node::new(&matmul_parameters("nosharding"))
        }),
    },
    run: run_matmul,
};

pub const SHARDING_MATMUL: Benchmark = Benchmark {
    declaration: Declaration {
        name: "sharding-matmul",
        about: "the same product shared among GPUs, with an allreduce or an allgather",
        form: Form::Node(Node {
            ranks_are_gpus: true,
            names_devices: true,
            ..Node::new(&matmul_parameters("allreduce allgather"))
        }),
        ..MATMUL.declaration
    },
    run: run_matmul,
};

pub const OVERLAP: Benchmark = Benchmark {
    declaration: Declaration {
        name: "computation-communication-overlap",
        about: "PyTorch's time for small kernels beside allreduces",
        seconds: |settings| 10.0 + 0.4 * settings.get::<f64>("num_steps"),
        form: Form::Node(Node {
            ranks_are_gpus: true,
            ..Node::new(OVERLAP_PARAMETERS)
        }),
        ..MATMUL.declaration
    },
    run: run_overlap,
};

const OVERLAP_PARAMETERS: &[Parameter] = &[
    positive("m", "640", "rows of a kernel's first matrix"),
    positive("k", "1024", "its columns"),
    positive("n", "1880", "columns of matmul's second"),
    positive("p", "5000", "rows of the allreduce's matrix"),
    positive("q", "1400", "its columns"),
    positive("ratio", "30", "kernels beside each allreduce"),
    choice("kernel", &["mul", "matmul"], "mul matmul", "the kernels").list(),
    count("num_warmup", "64", "untimed steps"),
    positive("num_steps", "2048", "timed steps, each of 100 allreduces"),
    NO_GPU,
    IMPLEMENTATION,
    BACK_END,
];

fn run_matmul(run: &mut Run) -> Result<()> {
    let report = python::run::<NamedCase>("products.py", "matmul", &run.settings.all())?;
    for case in report.measured(run) {
        let name = format!("{}_time", case.name);
        if case.name == "nosharding" {
            run.figure(&name, mean(&case.times), STEP_TIME);
        } else if !case.times.is_empty() {
            // Only the first process has a shared product's time.
            run.job_figure(&name, mean(&case.times), STEP_TIME);
        }
    }
    report.conclude(run)
}

fn run_overlap(run: &mut Run) -> Result<()> {
    let report = python::run::<NamedCase>("products.py", "overlap", &run.settings.all())?;
    for case in report.measured(run) {
        run.figure(&format!("{}_time", case.name), mean(&case.times), STEP_TIME);
    }
    report.conclude(run)
}
