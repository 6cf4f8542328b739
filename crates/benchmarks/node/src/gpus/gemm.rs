//! gemm-flops, cublaslt-gemm and hipblaslt-gemm: the rates of the vendor's matrix library.

use super::bench::Bench;
use super::product::{Product, Recipe, Repeats};
use super::{precisions, shapes, unavailable};
use crate::{Benchmark, Run};
use anyhow::{Result, bail};
use declare::parameter::{Kind, choice, count, positive, switch, text};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter};
use gpu::{Element, Gpu, Precision, Shape, Units, Vendor};
use itertools::iproduct;
use record::Better::Higher;

/// gemm-flops times about this long, within these counts of products.
const SECONDS: f64 = 1.0;
const FEWEST_STEPS: f64 = 3.0;
const MOST_STEPS: f64 = 1000.0;
/// gemm-flops tries each of the library's suggestions this often.
const BRIEF_TUNING: Repeats = Repeats {
    warmup: 1,
    steps: 2,
};

/// The value of `in_types` whose inputs are fp4. Its sums and result are those of fp16.
const FP4: &str = "fp4e2m1";

/// One of the values of gemm-flops's `precision`.
struct Arithmetic {
    name: &'static str,
    precision: Precision,
    units: Units,
}

impl Arithmetic {
    const fn new(name: &'static str, precision: Precision, units: Units) -> Self {
        Self {
            name,
            precision,
            units,
        }
    }
}

const NVIDIA: &[Arithmetic] = &[
    Arithmetic::new("fp64", precisions::FP64, Units::Plain),
    Arithmetic::new("fp32", precisions::FP32, Units::Plain),
    Arithmetic::new("fp16", precisions::FP16_WITH_FP16_SUMS, Units::Plain),
    Arithmetic::new("fp64_tc", precisions::FP64, Units::Tensor),
    Arithmetic::new("tf32_tc", precisions::TF32, Units::Tensor),
    Arithmetic::new("fp16_tc", precisions::FP16, Units::Tensor),
    Arithmetic::new("bf16_tc", precisions::BF16, Units::Tensor),
    Arithmetic::new("int8_tc", precisions::INT8, Units::Tensor),
];
const AMD: &[Arithmetic] = &[
    Arithmetic::new("fp64", precisions::FP64, Units::Any),
    Arithmetic::new("fp32_xdlops", precisions::FP32, Units::Any),
    Arithmetic::new("fp16_xdlops", precisions::FP16, Units::Any),
    Arithmetic::new("bf16_xdlops", precisions::BF16, Units::Any),
    Arithmetic::new("int8_xdlops", precisions::INT8, Units::Any),
];

/// One of SuperBench's parameters for the matrices' layout, which are accepted and ignored.
const fn layout(name: &'static str) -> Parameter {
    text(name, "", "the product is always AᵀB, with no padding").ignored()
}
const INITIALIZATION: Parameter = text("initialization", "", "the data is always random").ignored();
const WARMUP: Parameter = count("num_warmup", "20", "untimed products");
const TIMED: Parameter = positive("num_steps", "50", "timed products");
const SHAPES: Parameter = Parameter::new(
    "shapes",
    Kind::Form(
        concat!(
            r"([1-9]\d{0,8}(:\d{1,9}(:[+x]?\d{1,9})?)?[, ]){2}",
            r"[1-9]\d{0,8}(:\d{1,9}(:[+x]?\d{1,9})?)?"
        ),
        "m,n,k",
    ),
    "2048,2048,2048 4096,4096,4096 8192,8192,8192",
    "m,n,k; each may be a range, first:last:factor or first:last:+step",
)
.list();
const BATCH: Parameter = Parameter::new(
    "batch",
    Kind::Form(r"\d{1,9}(:\d{1,9}(:[+x]?\d{1,9})?)?", "a count or a range"),
    "0",
    "products at once; 0 is one",
);

const GFLOPS: Figure = Figure::new("rate", "GFLOPS", Higher);
const GIOPS: Figure = Figure::new("rate", "GIOPS", Higher);
const TFLOPS: Figure = Figure::new("rate", "TFLOPS", Higher);

pub const GEMM_FLOPS: Benchmark = Benchmark {
    declaration: Declaration {
        name: "gemm-flops",
        about: "a GPU's matrix rate in each precision",
        figures: &[GFLOPS, GIOPS],
        needs: Needs::hardware(super::lacks),
        seconds: |_| 40.0,
        form: Form::Node(Node {
            ranks_are_gpus: true,
            ..Node::new(GEMM_FLOPS_PARAMETERS)
        }),
    },
    run: run_precisions,
};

const GEMM_FLOPS_PARAMETERS: &[Parameter] = &[
    positive("m", "16384", "rows of the product"),
    positive("n", "16384", "its columns"),
    positive("k", "16384", "terms in each entry"),
    count("num_warmup", "5", "untimed products"),
    choice(
        "precision",
        &[
            "fp64",
            "fp32",
            "fp16",
            "fp64_tc",
            "tf32_tc",
            "bf16_tc",
            "fp16_tc",
            "int8_tc",
            "int4_tc",
            "fp32_xdlops",
            "fp16_xdlops",
            "bf16_xdlops",
            "int8_xdlops",
        ],
        "",
        "by default all that the GPU has",
    )
    .list(),
    layout("transposeA"),
    layout("transposeB"),
    layout("lda"),
    layout("ldb"),
    layout("ldc"),
    layout("ldd"),
    layout("alpha"),
    layout("beta"),
    INITIALIZATION,
];

pub const CUBLASLT_GEMM: Benchmark = Benchmark {
    declaration: Declaration {
        name: "cublaslt-gemm",
        about: "cuBLASLt's rate at chosen shapes",
        figures: &[TFLOPS],
        needs: Needs::hardware(super::lacks),
        seconds: |_| 10.0,
        form: Form::Node(Node {
            ranks_are_gpus: true,
            ..Node::new(CUBLASLT_GEMM_PARAMETERS)
        }),
    },
    run: |run| run_shapes(run, Vendor::Nvidia),
};

const CUBLASLT_GEMM_PARAMETERS: &[Parameter] = &[
    SHAPES,
    BATCH,
    choice(
        "in_types",
        &[
            "fp64", "fp32", "fp16", "bf16", "fp8e4m3", "fp8e5m2", "fp4e2m1", "int8",
        ],
        "fp8e4m3",
        "the inputs' types",
    )
    .list(),
    WARMUP,
    TIMED,
    switch(
        "enable_autotune",
        "take the fastest of the library's suggestions",
    ),
    count("num_warmup_autotune", "20", "untimed products for each"),
    positive("num_steps_autotune", "50", "timed products for each"),
    switch("enable_ncu_profiling", "put ncu in the prefix").ignored(),
    text("profiling_metrics", "", "put ncu in the prefix")
        .list()
        .ignored(),
];

pub const HIPBLASLT_GEMM: Benchmark = Benchmark {
    declaration: Declaration {
        name: "hipblaslt-gemm",
        about: "hipBLASLt's rate at chosen shapes",
        figures: &[TFLOPS],
        needs: Needs::hardware(super::lacks),
        seconds: |_| 10.0,
        form: Form::Node(Node {
            ranks_are_gpus: true,
            ..Node::new(HIPBLASLT_GEMM_PARAMETERS)
        }),
    },
    run: |run| run_shapes(run, Vendor::Amd),
};

const HIPBLASLT_GEMM_PARAMETERS: &[Parameter] = &[
    SHAPES,
    BATCH,
    choice(
        "in_types",
        &["fp32", "fp16", "bf16", "fp8"],
        "fp16",
        "the inputs' types",
    )
    .list(),
    WARMUP,
    TIMED,
    INITIALIZATION,
    layout("transA"),
    layout("transB"),
];

/// How a product is timed.
#[derive(Clone, Copy)]
struct Plan {
    /// The products for each of the library's suggestions, if the fastest is to be found first.
    tuning: Option<Repeats>,
    warmup: usize,
    /// The timed products. Without a count, as many as fit [`SECONDS`] are timed.
    steps: Option<usize>,
}

impl Plan {
    /// The operations a second of a product whose result is right.
    fn rate(self, bench: &Bench, recipe: Recipe) -> Result<f64> {
        let mut product = Product::new(bench, recipe)?;
        let mut result = product.result()?;
        if let Some(repeats) = self.tuning {
            product.tune(&mut result, repeats)?;
        }
        let steps = match self.steps {
            Some(steps) => steps,
            None => {
                let seconds = product.time(
                    &mut result,
                    Repeats {
                        warmup: 1,
                        steps: 1,
                    },
                )?;
                (SECONDS / seconds).clamp(FEWEST_STEPS, MOST_STEPS) as usize
            }
        };
        let warmup = self.warmup;
        let seconds = product.time(&mut result, Repeats { warmup, steps })?;
        product.check(&result, &product.expected(1)?)?;
        bench.require_right()?;
        Ok(recipe.operations() / seconds)
    }
}

/// Runs gemm-flops.
fn run_precisions(run: &mut Run) -> Result<()> {
    let settings = run.settings;
    let bench = run.open_gpu()?;
    run.differs_from_superbench(bench.gpu.vendor().pick(
        "it times CUTLASS's kernels, and this cuBLASLt's",
        "it times rocBLAS on ABᵀ, and this hipBLASLt on AᵀB",
    ));
    let known = bench.gpu.vendor().pick(NVIDIA, AMD);
    let mut wanted: Vec<String> = settings.get("precision");
    if wanted.is_empty() {
        wanted = known.iter().map(|known| known.name.to_owned()).collect();
    }
    let shape = Shape {
        m: settings.get("m"),
        n: settings.get("n"),
        k: settings.get("k"),
    };
    let plan = Plan {
        tuning: Some(BRIEF_TUNING),
        warmup: settings.get("num_warmup"),
        steps: None,
    };
    for name in wanted {
        run.unless_unavailable(&name, |run| {
            let Some(arithmetic) = known.iter().find(|known| known.name == name) else {
                return Err(unavailable("this vendor's library has no such product"));
            };
            let recipe = Recipe {
                units: arithmetic.units,
                ..Recipe::new(shape, arithmetic.precision)
            };
            let rate = plan.rate(&bench, recipe)?;
            publish_precision(run, bench.gpu.vendor(), arithmetic, rate);
            Ok(())
        })?;
    }
    Ok(())
}

fn publish_precision(run: &mut Run, vendor: Vendor, arithmetic: &Arithmetic, rate: f64) {
    let name = arithmetic.name;
    let input = arithmetic.precision.input;
    if vendor == Vendor::Amd && matches!(input, Element::F64 | Element::I8) {
        run.warn(format!(
            "{name} is hipBLASLt's rate, which may be far below the GPU's peak"
        ));
    }
    if input == Element::I8 {
        run.figure(&format!("{name}_iops"), rate / 1e9, GIOPS);
    } else {
        run.figure(&format!("{name}_flops"), rate / 1e9, GFLOPS);
    }
}

/// What one of the values of `in_types` means on a GPU.
fn precision_named(name: &str, gpu: &Gpu) -> Result<Precision> {
    match name {
        "fp64" => Ok(precisions::FP64),
        "fp32" => Ok(gpu.vendor().pick(precisions::TF32, precisions::FP32)),
        "fp16" | FP4 => Ok(precisions::FP16),
        "bf16" => Ok(precisions::BF16),
        "int8" => Ok(precisions::INT8),
        "fp8" => fp8_of_amd(gpu),
        "fp8e4m3" => Ok(precisions::FP8_E4M3),
        "fp8e5m2" => Ok(precisions::FP8_E5M2),
        _ => bail!("{name} is no type"),
    }
}

/// gfx94x has a form of its own. Older GPUs have none, and nor do gfx10 and gfx11.
fn fp8_of_amd(gpu: &Gpu) -> Result<Precision> {
    let capability = gpu.properties().capability;
    let [major, _minor] = capability;
    if capability == [9, 4] {
        Ok(precisions::FP8_E4M3_FNUZ)
    } else if capability < [9, 4] || major == 10 || major == 11 {
        Err(unavailable("this GPU has no fp8"))
    } else {
        Ok(precisions::FP8_E4M3)
    }
}

/// Runs cublaslt-gemm or hipblaslt-gemm, whichever is this vendor's.
fn run_shapes(run: &mut Run, vendor: Vendor) -> Result<()> {
    let settings = run.settings;
    let bench = run.open_gpu()?;
    if bench.gpu.vendor() != vendor {
        let reason = vendor.pick("needs an NVIDIA GPU", "needs an AMD GPU");
        return Err(unavailable(reason));
    }
    run.differs_from_superbench(vendor.pick(
        "its data is constant and draws less power than this random data, and its int8 and fp4 \
         results are narrower",
        "it multiplies AB on small integers, and this AᵀB on random fractions",
    ));
    let types: Vec<String> = settings.get("in_types");
    let batches = shapes::range(&settings.get::<String>("batch"));
    let shapes = shapes::expand(&settings.get::<Vec<String>>("shapes"))?;
    let mut plan = Plan {
        tuning: None,
        warmup: settings.get("num_warmup"),
        steps: Some(settings.get("num_steps")),
    };
    if vendor == Vendor::Nvidia && settings.get("enable_autotune") {
        plan.tuning = Some(Repeats {
            warmup: settings.get("num_warmup_autotune"),
            steps: settings.get("num_steps_autotune"),
        });
    }

    for (name, &batch, &shape) in iproduct!(&types, &batches, &shapes) {
        // A batch of 0 is one product. Only cublaslt-gemm's names keep the 0.
        let batch_in_name = vendor.pick(batch, batch.max(1));
        let Shape { m, n, k } = shape;
        let case = format!("{name}_{batch_in_name}_{m}_{n}_{k}_flops");
        run.unless_unavailable(&case, |run| {
            let precision = precision_named(name, &bench.gpu)?;
            let recipe = Recipe {
                batch: batch.max(1),
                is_fp4: name == FP4,
                ..Recipe::new(shape, precision)
            };
            let rate = plan.rate(&bench, recipe)?;
            run.figure(&case, rate / 1e12, TFLOPS);
            Ok(())
        })?;
    }
    Ok(())
}
