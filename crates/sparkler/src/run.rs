//! The iterations and their steps.

use crate::engine::{self, Checked, Content, Engine, Side};
use crate::flags::Flags;
use crate::problem::ClosedForm;
use crate::report::{self, Account};
use crate::{Problem, Step, select};
use harness::{Common, Job, Program, Result, Shared, deadline};
use mpi::traits::*;
use std::time::Instant;

/// Slower than the portable kernel on one core. The default deadline allows for a product at this rate.
const LEAST_OPERATIONS_PER_SECOND: f64 = 1e10;

/// Runs the program.
pub fn main() -> std::process::ExitCode {
    let about = "The rate of a 0/1 matrix product, on CPUs or on tensor cores";
    let ignores = &[Shared::Placement, Shared::Sizes, Shared::Pacing];
    harness::main(
        Program {
            name: "sparkler",
            about,
            min_ranks: 1,
            threaded: true,
            has_watchdog: false,
            ignores,
        },
        run,
    )
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    let problem = flags.sizes.problem(job.size(), common.iterations);
    let slowest_product = (problem.product_operations() / LEAST_OPERATIONS_PER_SECOND) as u64;
    deadline::set(
        common
            .deadline
            .unwrap_or(deadline::DEFAULT_SECONDS.saturating_add(slowest_product)),
    );
    let mut selected = select::engine(job, common, flags, &problem)?;
    if !job.decide(|root| Ok(root.record.passed()))? {
        return Ok(());
    }
    job.report(|root| report::header(root, &problem, &selected));
    let mut account = Account::new(job.seat().host.clone(), &selected);
    let engine = selected.engine.as_mut();

    for iteration in 1..=problem.iterations {
        for number in 1..=problem.steps() {
            let fault = step(
                job,
                &problem,
                engine,
                [iteration, number as u64],
                &mut account,
            )
            .err();
            account.fault =
                fault.map(|cause| format!("iteration {iteration}, step {number}: {cause}"));
            // A wrong product voids the run, which might have hours to go.
            if job.first(account.fault.as_ref().map(drop)).is_some() {
                job.collect(&account, |root, accounts| report::faults(root, &accounts));
                return Ok(());
            }
        }
    }
    account.total_seconds = job.started().elapsed().as_secs_f64();
    account.expected_hash = problem.expected_hash(job.rank());
    job.collect(&account, |root, accounts| {
        report::result(root, &problem, &accounts)
    });

    if flags.dense {
        let seconds = engine::time_dense(engine, 3, 16);
        job.check("dense", seconds.as_ref().err().cloned());
        job.collect(&seconds.ok(), |root, seconds| {
            report::dense(root, &problem, seconds)
        });
    }
    Ok(())
}

/// One step of one iteration. Every rank meets every barrier, whatever fails.
fn step(
    job: &mut Job,
    problem: &Problem,
    engine: &mut dyn Engine,
    [iteration, number]: [u64; 2],
    account: &mut Account,
) -> engine::Result<()> {
    let shown = iteration.is_power_of_two()
        || iteration.is_multiple_of(256)
        || iteration == problem.iterations;
    let show = |job: &mut Job, text: &str| {
        job.report(|root| {
            if shown {
                root.print(text)
            }
        })
    };
    let (elapsed, steps) = (job.started().elapsed().as_secs_f64(), problem.steps());
    show(
        job,
        &format!(
            "Iteration {iteration} of {}, step {number} of {steps}, elapsed sec {elapsed:.3}: setup...",
            problem.iterations
        ),
    );
    let work = problem.step(job.rank(), number as usize);
    let ready = work.iter().try_for_each(|work| {
        if [iteration, number] == [1, 1] {
            engine.generate(Side::Left, Content::Strides(work.first[0]))?;
        }
        engine.generate(Side::Right, Content::Strides(work.first[1]))?;
        engine.poison()
    });

    show(job, " GEMM...");
    job.world().barrier();
    let start = Instant::now();
    let product = ready.and_then(|()| work.iter().try_for_each(|_| engine.multiply()));
    let own_seconds = start.elapsed().as_secs_f64();
    job.world().barrier();
    account.gemm_seconds += start.elapsed().as_secs_f64();

    show(job, " check...");
    let checked = product.and_then(|()| work.map(|work| verify(engine, &work)).transpose());
    show(job, "\n");
    if let Some(hash) = checked? {
        account.hash = account.hash.wrapping_add(hash);
        account.own_seconds += own_seconds;
        account.products += 1;
    }
    Ok(())
}

/// The step's part of the hash, if every entry is right.
fn verify(engine: &mut dyn Engine, work: &Step) -> engine::Result<u64> {
    let Checked {
        hash,
        wrong,
        first_wrong,
    } = engine.check(work)?;
    let Some([row, column]) = first_wrong else {
        return Ok(hash);
    };
    let expected = ClosedForm::new(engine.size()[1])
        .row(work.first[0] + row, work.first[1] + column)
        .next();
    let (found, expected) = (engine.row(row)?[column], expected.unwrap_or_default());
    Err(format!(
        "C[{row}][{column}] is {found}, not {expected}; wrong entries: {wrong}"
    ))
}
