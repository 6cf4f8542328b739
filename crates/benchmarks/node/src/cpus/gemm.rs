//! cpu-gemm: DGEMM and SGEMM on every core at once.

use super::product::{MOST_SIDE, Product};
use super::{CORES, RATE, chosen_cpus, find_blas, on_each_cpu};
use crate::{Benchmark, Run};
use anyhow::{Result, bail, ensure};
use declare::parameter::{Kind, positive};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter};
use dense::{Blas, Real};
use itertools::Itertools;
use record::{Part, Role, Subject, Suspect};
use std::time::{Duration, Instant};

/// The node's rate stands for its cores' in a score.
const CORE_RATE: Figure = RATE.with_role(Role::Check);

pub const CPU_GEMM: Benchmark = Benchmark {
    declaration: Declaration {
        name: "cpu-gemm",
        about: "DGEMM and SGEMM on every core at once, by node and by core",
        figures: &[RATE, CORE_RATE],
        needs: Needs::NOTHING,
        seconds: |settings| 2.0 * settings.get::<f64>("duration") + 1.0,
        form: Form::Node(Node {
            cases: &[
                "fp64_flops",
                "fp32_flops",
                "fp64_core*_flops",
                "fp32_core*_flops",
            ],
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    positive("duration", "5", "seconds for each precision"),
    Parameter::new(
        "size",
        Kind::Integer(8, MOST_SIDE as i64),
        "1536",
        "the side of each core's matrices",
    ),
    CORES,
];

fn run(run: &mut Run) -> Result<()> {
    let blas = find_blas(run)?;
    let cpus = chosen_cpus(run);
    let needed = (cpus.len() * Product::<f64>::bytes(run.settings.get("size"))) as u64;
    ensure!(
        needed < hardware::machine::available_memory(),
        "the matrices take {} MiB, which is more than is available; lower size",
        needed >> 20
    );
    let by_precision = [
        ("fp64", measure::<f64>(run, &blas, &cpus)?),
        ("fp32", measure::<f32>(run, &blas, &cpus)?),
    ];
    for (precision, rates) in &by_precision {
        run.figure(&format!("{precision}_flops"), rates.iter().sum(), RATE);
    }
    for (precision, rates) in by_precision {
        for (&cpu, rate) in cpus.iter().zip(rates) {
            run.figure(&format!("{precision}_core_{cpu}_flops"), rate, CORE_RATE)
                .set_subject(Subject::Core(cpu))
                .set_family(&format!("{precision}_core_flops"));
        }
    }
    Ok(())
}

/// Each core's GFLOPS, while all are at work.
fn measure<T: Real>(run: &mut Run, blas: &Blas, cpus: &[usize]) -> Result<Vec<f64>> {
    let side = run.settings.get("size");
    let products = on_each_cpu(cpus, cpus, |_| Ok(Product::<T>::new(side)?))?;
    let duration = Duration::from_secs(run.settings.get("duration"));
    let start = Instant::now();
    let rates = on_each_cpu(cpus, products, |mut product| {
        // The first product is not timed, since the BLAS then sets up its buffers.
        let mut times = vec![product.run(blas)];
        while times.len() < 2 || start.elapsed() < duration {
            times.push(product.run(blas));
        }
        let times: Option<Vec<f64>> = times.into_iter().collect();
        Ok(times.map(|times| product.flops() / base::stats::mean(&times[1..]) / 1e9))
    })?;

    let wrong = cpus.iter().zip(&rates).filter(|(_, rate)| rate.is_none());
    let wrong: Vec<usize> = wrong.map(|(&cpu, _)| cpu).collect();
    if wrong.is_empty() {
        return Ok(rates.into_iter().flatten().collect());
    }
    // A fault of every core is rather the library's, or the node's.
    if wrong.len() < cpus.len() {
        let suspect = |&cpu: &usize| {
            let host = hardware::machine::host_name();
            Suspect::new(Part::Core { host, cpu }, "a product was wrong".to_owned())
        };
        run.name_suspects(&wrong.iter().map(suspect).collect_vec());
    }
    bail!("a product was wrong on CPU {}", hardware::fold_cpus(&wrong))
}
