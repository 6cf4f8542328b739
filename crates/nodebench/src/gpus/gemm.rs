//! gemm-flops, cublaslt-gemm and hipblaslt-gemm: the rates of the vendor's matrix library.

use super::bench::Bench;
use super::body;
use super::product::{Product, Recipe};
use crate::parameter::{Kind, choice, count, positive, switch, text};
use crate::{Benchmark, Parameter, Quantity, Run};
use anyhow::{Result, ensure};
use gpu::Element::{Bf16, E4m3, E4m3Fnuz, E5m2, F16, F32, F64, I8, I32, Tf32};
use gpu::{Element, Error, Shape, Units, Vendor};
use record::Better::Higher;

/// gemm-flops times about this long, within these counts of products.
const SECONDS: f64 = 1.0;
const STEPS: [f64; 2] = [3.0, 1000.0];
const MOST_SHAPES: usize = 10_000;

/// gemm-flops's precisions for each vendor: the name, the types of the inputs, sums and result, and the units.
const NVIDIA: &[(&str, [Element; 3], Units)] = &[
    ("fp64", [F64; 3], Units::Plain),
    ("fp32", [F32; 3], Units::Plain),
    ("fp16", [F16; 3], Units::Plain),
    ("fp64_tc", [F64; 3], Units::Tensor),
    ("tf32_tc", [Tf32, F32, F32], Units::Tensor),
    ("fp16_tc", [F16, F32, F16], Units::Tensor),
    ("bf16_tc", [Bf16, F32, Bf16], Units::Tensor),
    ("int8_tc", [I8, I32, I32], Units::Tensor),
];
const AMD: &[(&str, [Element; 3], Units)] = &[
    ("fp64", [F64; 3], Units::Any),
    ("fp32_xdlops", [F32; 3], Units::Any),
    ("fp16_xdlops", [F16, F32, F16], Units::Any),
    ("bf16_xdlops", [Bf16, F32, Bf16], Units::Any),
    ("int8_xdlops", [I8, I32, I32], Units::Any),
];

const fn layout(name: &'static str) -> Parameter {
    text(name, "", "the product is always AᵀB, with no padding").ignored()
}
const INITIALIZATION: Parameter = text("initialization", "", "the data is always random").ignored();
const WARMUP: Parameter = count("num_warmup", "20", "untimed products");
const TIMED: Parameter = positive("num_steps", "50", "timed products");
const SHAPES: Parameter = Parameter::new(
    "shapes",
    Kind::Form(
        r"([1-9]\d{0,8}(:\d{1,9}(:[+x]?\d{1,9})?)?[, ]){2}[1-9]\d{0,8}(:\d{1,9}(:[+x]?\d{1,9})?)?",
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

pub const GEMM_FLOPS: Benchmark = Benchmark {
    name: "gemm-flops",
    about: "a GPU's matrix rate in each precision",
    parameters: &[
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
    ],
    body: body(|_| 40.0, flops),
};

pub const CUBLASLT_GEMM: Benchmark = Benchmark {
    name: "cublaslt-gemm",
    about: "cuBLASLt's rate at chosen shapes",
    parameters: &[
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
    ],
    body: body(|_| 10.0, |run| shapes(run, Vendor::Nvidia)),
};

pub const HIPBLASLT_GEMM: Benchmark = Benchmark {
    name: "hipblaslt-gemm",
    about: "hipBLASLt's rate at chosen shapes",
    parameters: &[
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
    ],
    body: body(|_| 10.0, |run| shapes(run, Vendor::Amd)),
};

/// The operations a second of a product whose result is right. With no count of `steps`, it runs for a set time.
fn rate(
    bench: &Bench,
    recipe: Recipe,
    tuning: Option<[usize; 2]>,
    warmup: usize,
    steps: Option<usize>,
) -> Result<f64> {
    let mut product = Product::new(bench, recipe)?;
    let mut result = product.result()?;
    tuning
        .map(|[warmup, steps]| product.tune(&mut result, warmup, steps))
        .transpose()?;
    let fitting = |seconds: f64| (SECONDS / seconds).clamp(STEPS[0], STEPS[1]) as usize;
    let steps = steps.map_or_else(|| product.time(&mut result, 1, 1).map(fitting), Ok)?;
    let seconds = product.time(&mut result, warmup, steps)?;
    product.check(&result, &product.expected(1)?)?;
    bench
        .require_right()
        .map(|()| recipe.operations() / seconds)
}

fn flops(run: &mut Run) -> Result<()> {
    let (bench, settings) = (run.open_gpu()?, run.settings);
    let (known, mut wanted) = (
        bench.gpu.vendor().pick(NVIDIA, AMD),
        settings.get::<Vec<String>>("precision"),
    );
    if wanted.is_empty() {
        wanted.extend(known.iter().map(|(name, ..)| (*name).to_owned()));
    }
    let shape = Shape {
        m: settings.get("m"),
        n: settings.get("n"),
        k: settings.get("k"),
    };
    for name in wanted {
        run.unless_unavailable(&name, |run| {
            let found = known.iter().find(|(known, ..)| *known == name);
            let &(_, types, units) = found.ok_or(Error::Unavailable(
                "this vendor's library has no such product".to_owned(),
            ))?;
            let rate = rate(
                &bench,
                Recipe {
                    units,
                    ..Recipe::new(shape, types)
                },
                Some([1, 2]),
                settings.get("num_warmup"),
                None,
            )?;
            if bench.gpu.vendor() == Vendor::Amd && [F64, I8].contains(&types[0]) {
                run.record.warnings.push(format!(
                    "{name} is hipBLASLt's rate, which may be far below the GPU's peak"
                ));
            }
            let (ending, unit) = if types[0] == I8 {
                ("iops", "GIOPS")
            } else {
                ("flops", "GFLOPS")
            };
            run.figure(
                format!("{name}_{ending}"),
                rate / 1e9,
                Quantity("rate", unit, Higher),
            );
            Ok(())
        })?;
    }
    Ok(())
}

/// The numbers of `first[:last[:factor]]`, where the factor is 2 by default and may be `+step`.
fn range(text: &str) -> Vec<usize> {
    let parts = Vec::from_iter(text.split(':'));
    let number = |index: usize| {
        parts.get(index).and_then(|part| {
            part.trim_start_matches(['+', 'x', 'X'])
                .parse::<usize>()
                .ok()
        })
    };
    let (first, step) = (number(0).unwrap_or(0), number(2).unwrap_or(2));
    let next = |&value: &usize| {
        let next = if text.contains('+') {
            value + step
        } else {
            value * step
        };
        (next > value && next <= number(1)?).then_some(next)
    };
    std::iter::successors(Some(first), next)
        .take(MOST_SHAPES + 1)
        .collect()
}

fn types(name: &str, bench: &Bench) -> Result<[Element; 3], Error> {
    let lacking = |what: &str| Err(Error::Unavailable(what.to_owned()));
    Ok(match (name, bench.gpu.properties().capability) {
        ("fp64", _) => [F64; 3],
        ("fp32", _) => [bench.gpu.vendor().pick(Tf32, F32), F32, F32],
        ("fp16", _) => [F16, F32, F16],
        ("bf16", _) => [Bf16, F32, Bf16],
        ("int8", _) => [I8, I32, I32],
        ("fp8", [9, 4]) => [E4m3Fnuz, F32, F16],
        ("fp8", capability) if capability < [9, 4] || [10, 11].contains(&capability[0]) => {
            return lacking("this GPU has no fp8");
        }
        ("fp8" | "fp8e4m3", _) => [E4m3, F32, F16],
        ("fp8e5m2", _) => [E5m2, F32, F16],
        _ => return lacking("not implemented"),
    })
}

fn shapes(run: &mut Run, vendor: Vendor) -> Result<()> {
    let (bench, settings) = (run.open_gpu()?, run.settings);
    if bench.gpu.vendor() != vendor {
        return Err(Error::Unavailable(format!(
            "needs {}",
            vendor.pick("an NVIDIA GPU", "an AMD GPU")
        ))
        .into());
    }
    let (mut all, batches) = (Vec::new(), range(&settings.get::<String>("batch")));
    for text in settings.get::<Vec<String>>("shapes") {
        let sizes = Vec::from_iter(text.split([',', ' ']).map(range));
        ensure!(
            all.len() + sizes.iter().map(Vec::len).product::<usize>() <= MOST_SHAPES,
            "there are more than {MOST_SHAPES} shapes"
        );
        for (&m, &n) in sizes[0]
            .iter()
            .flat_map(|m| sizes[1].iter().map(move |n| (m, n)))
        {
            all.extend(sizes[2].iter().map(|&k| Shape { m, n, k }));
        }
    }
    let tunes = vendor == Vendor::Nvidia && settings.get("enable_autotune");
    let tuning = tunes.then(|| {
        [
            settings.get("num_warmup_autotune"),
            settings.get("num_steps_autotune"),
        ]
    });
    for name in settings.get::<Vec<String>>("in_types") {
        for (&batch, &shape) in batches
            .iter()
            .flat_map(|batch| all.iter().map(move |shape| (batch, shape)))
        {
            let case = format!(
                "{name}_{}_{}_{}_{}_flops",
                vendor.pick(batch, batch.max(1)),
                shape.m,
                shape.n,
                shape.k
            );
            run.unless_unavailable(&case, |run| {
                let recipe = Recipe {
                    batch: batch.max(1),
                    ..Recipe::new(shape, types(&name, &bench)?)
                };
                let rate = rate(
                    &bench,
                    recipe,
                    tuning,
                    settings.get("num_warmup"),
                    Some(settings.get("num_steps")),
                )?;
                run.figure(
                    case.clone(),
                    rate / 1e12,
                    Quantity("rate", "TFLOPS", Higher),
                );
                Ok(())
            })?;
        }
    }
    Ok(())
}

#[cfg(test)]
#[test]
fn ranges_are_superbenchs() {
    let expected: [&[usize]; 6] = [&[0], &[0], &[2, 4, 8], &[2, 6], &[2, 5, 8], &[9]];
    assert_eq!(
        ["0", "0:8", "2:9", "2:9:x3", "2:9:+3", "9:2:1"].map(range),
        expected
    );
}
