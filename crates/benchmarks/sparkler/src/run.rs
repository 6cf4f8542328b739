//! The iterations and their steps.

use crate::agreement::on_any_rank;
use crate::declaration::{DECLARATION, Flags, Sizes};
use crate::engine::{self, Content, Engine, Position, Side};
use crate::problem::ClosedForm;
use crate::report::{self, Account};
use crate::{Problem, Step, select};
use harness::{Common, Job, Result, deadline};
use mpi::traits::*;
use std::time::Instant;

/// This is slower than the portable kernel on one core. The default deadline allows for a product
/// at this rate.
const LEAST_OPERATIONS_PER_SECOND: f64 = 1e10;
/// `--dense` times this many products, and checks this many rows of the last.
const DENSE_REPEATS: u32 = 3;
const DENSE_ROWS_CHECKED: usize = 16;

/// Runs the program.
pub fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

impl Sizes {
    /// The problem on this many ranks. `iterations` applies when `--num_iterations` was not given.
    pub fn problem(&self, ranks: usize, iterations: Option<u64>) -> Problem {
        Problem {
            vectors: self.vectors as usize,
            fields: self.fields as usize,
            iterations: self.num_iterations.or(iterations).unwrap_or(1),
            ranks,
        }
    }
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    let problem = flags.sizes.problem(job.size(), common.iterations);
    let slowest_product = (problem.product_operations() / LEAST_OPERATIONS_PER_SECOND) as u64;
    let default_deadline = deadline::DEFAULT_SECONDS.saturating_add(slowest_product);
    deadline::set(common.deadline.unwrap_or(default_deadline));
    let mut selected = select::engine(job, common, flags, &problem)?;
    let kernel_is_right = job.decide(|root| Ok(root.record.passed()))?;
    if !kernel_is_right {
        return Ok(());
    }
    if let Some(root) = job.root() {
        report::header(root, &problem, &selected);
    }
    let mut account = Account::new(job.local_place().host.clone(), &selected);
    let engine = selected.engine.as_mut();

    for iteration in 1..=problem.iterations {
        for step in 1..=problem.steps() {
            if let Err(cause) = run_step(job, &problem, engine, iteration, step, &mut account) {
                account.fault = Some(format!("iteration {iteration}, step {step}: {cause}"));
            }
            // A wrong product voids the run, which might have hours to go.
            if on_any_rank(job, account.fault.is_some()) {
                job.collect(&account, |root, accounts| report::faults(root, &accounts));
                return Ok(());
            }
        }
    }
    account.total_seconds = job.started().elapsed().as_secs_f64();
    account.expected_hash = problem.expected_hash(job.rank());
    job.collect(&account, |root, accounts| {
        report::result(root, &problem, &selected.method, &accounts);
    });

    if flags.dense {
        let outcome = engine::time_dense(engine, DENSE_REPEATS, DENSE_ROWS_CHECKED);
        job.check("dense", outcome.clone().err());
        job.collect(&outcome.ok(), |root, seconds| {
            report::dense(root, &problem, &selected.method, &seconds);
        });
    }
    Ok(())
}

/// One step of one iteration, both counted from 1. Every rank meets every barrier, whatever fails.
fn run_step(
    job: &mut Job,
    problem: &Problem,
    engine: &mut dyn Engine,
    iteration: u64,
    step: usize,
    account: &mut Account,
) -> engine::Result<()> {
    // The original prints its progress in these iterations only.
    let is_shown = iteration.is_power_of_two()
        || iteration.is_multiple_of(256)
        || iteration == problem.iterations;
    let show = |job: &mut Job, text: &str| {
        if is_shown && let Some(root) = job.root() {
            root.print(text);
        }
    };
    let progress = format!(
        "Iteration {iteration} of {}, step {step} of {}, elapsed sec {:.3}: setup...",
        problem.iterations,
        problem.steps(),
        job.started().elapsed().as_secs_f64()
    );
    show(job, &progress);
    let work = problem.step(job.rank(), step);
    let mut outcome = Ok(());
    if let Some(work) = &work {
        let is_first = iteration == 1 && step == 1;
        outcome = set_up(engine, work, is_first);
    }

    show(job, " GEMM...");
    job.world().barrier();
    let start = Instant::now();
    if work.is_some() && outcome.is_ok() {
        outcome = engine.multiply();
    }
    let own_seconds = start.elapsed().as_secs_f64();
    job.world().barrier();
    account.gemm_seconds += start.elapsed().as_secs_f64();

    show(job, " check...");
    if let Some(work) = &work
        && outcome.is_ok()
    {
        match verify(engine, work) {
            Ok(hash) => account.add_product(hash, own_seconds),
            Err(cause) => outcome = Err(cause),
        }
    }
    show(job, "\n");
    outcome
}

/// Writes the panels for a step. The left one is the rank's own, and is the same in every step.
fn set_up(engine: &mut dyn Engine, work: &Step, is_first: bool) -> engine::Result<()> {
    if is_first {
        engine.generate(Side::Left, Content::Strides(work.left.first))?;
    }
    engine.generate(Side::Right, Content::Strides(work.right.first))?;
    engine.poison()
}

/// The step's part of the hash, if every entry is right.
fn verify(engine: &mut dyn Engine, work: &Step) -> engine::Result<u64> {
    let checked = engine.check(work)?;
    let Some(Position { row, column }) = checked.first_wrong else {
        return Ok(checked.hash);
    };
    let closed_form = ClosedForm::new(engine.size().fields);
    let expected = closed_form
        .entries_from(work, row, column)
        .next()
        .expect("the entries have no end");
    let found = engine.row(row)?[column];
    Err(format!(
        "C[{row}][{column}] is {found}, not {expected}; wrong entries: {}",
        checked.wrong
    ))
}
