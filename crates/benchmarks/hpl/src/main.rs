//! HPL's problem, solved by code of our own: the rate of a dense LU factorisation, and the node
//! that holds it back.

mod choose;
mod grid;
mod laggard;
mod lu;
mod panel;
mod report;
mod solve;
mod swap;
mod team;

use declaration::{DECLARATION, Flags};
use dense::Blas;
use grid::Grid;
use harness::{Common, Device, Job, Result, Root, refuse};
use hpl::{declaration, input, problem};
use itertools::Itertools;
use mpi::collective::SystemOperation;
use mpi::traits::*;
use problem::Problem;
use report::{Solved, Tally};
use std::time::{Duration, Instant};
use team::Team;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

fn warn_of_unused_flags(root: &mut Root, common: &Common, flags: &Flags) {
    for (name, is_given) in [
        ("--iterations", common.iterations.is_some()),
        ("--warmup", common.budget(0.0).warmup.is_some()),
        ("cpu_arch", flags.unused.cpu_arch.is_some()),
        ("coreCount", flags.unused.core_count.is_some()),
        ("blocks", flags.unused.blocks.is_some()),
    ] {
        if is_given {
            root.warn(format!("{name} has no effect here"));
        }
    }
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    if common.device == Some(Device::Gpu) {
        refuse!("--device gpu: this runs on CPUs only");
    }
    let blas = job.agree(Blas::find().map_err(|error| error.to_string()))?;
    let (team, has_cores) = choose::team(job, flags, blas.clone())?;
    let problems = choose::problems(job, common, flags, &team)?;

    let mut is_crowded = false;
    job.collect(&has_cores, |_, all| is_crowded = all.contains(&false));
    job.collect(&(blas.name().to_owned(), team.threads()), |root, all| {
        warn_of_unused_flags(root, common, flags);
        root.warn(blas.warning().map(str::to_owned));
        let libraries = all.iter().map(|(name, _)| name).unique().join(" and ");
        let threads = all.iter().map(|(_, threads)| threads).unique().join(" or ");
        if !all.iter().all_equal() {
            root.warn("the ranks differ in their BLAS or their threads".to_owned());
        }
        root.note("Shakedown's hpl solves HPL's problem. It is not netlib's code.");
        root.note(format_args!(
            "ranks {}, threads {threads}, BLAS {libraries}",
            all.len()
        ));
        root.record.set_method(&libraries);
        root.record.set_detail("threads", team.threads());
    });

    let mut tally = Tally::default();
    for problem in problems {
        let (solved, pace) = solve(job, &team, problem)?;
        job.collect(&pace, |root, paces| {
            tally.add(root, flags, &solved);
            tally.judge(root, &paces, flags.tolerance, is_crowded);
            root.save_unfinished("later problems were not solved");
        });
    }
    job.report(|root| tally.conclude(root, flags));
    Ok(())
}

fn tell_progress(root: &Root, problem: &Problem, done: f64, seconds: f64) {
    root.tell(format_args!(
        "{:.0}% done after {seconds:.0} s, on course for {:.1} Gflop/s and {:.0} s more",
        100.0 * done,
        done * problem.flops() / seconds / 1e9,
        seconds / done - seconds
    ));
}

fn solve(job: &mut Job, team: &Team, problem: Problem) -> Result<(Solved, laggard::Pace)> {
    let Problem { n, nb, p, q, .. } = problem;
    job.report(|root| root.note(format_args!("N {n}, NB {nb}, grid {p}x{q}")));
    let grid = Grid::new(job.world(), &problem);
    let space = lu::Workspace::new(&grid, &problem);
    let mut space = job.agree(space.map_err(|error| format!("no memory for N = {n}: {error}")))?;
    space.matrix.generate(&grid, team, n);

    job.world().barrier();
    let start = Instant::now();
    let mut last_told = start;
    let pace = lu::factor(&grid, team, n, &mut space, |done| {
        harness::deadline::progress();
        if last_told.elapsed() > PROGRESS_INTERVAL {
            last_told = Instant::now();
            job.report(|root| tell_progress(root, &problem, done, start.elapsed().as_secs_f64()));
        }
    });
    let x = solve::substitute(&grid, &space.matrix, n);
    let own_seconds = start.elapsed().as_secs_f64();

    let mut seconds = 0.0;
    job.world()
        .all_reduce_into(&own_seconds, &mut seconds, SystemOperation::max());
    space.matrix.generate(&grid, team, n);
    let residual = solve::residual(job.world(), &grid, &space.matrix, n, &x);
    Ok((
        Solved {
            problem,
            seconds,
            residual,
        },
        pace,
    ))
}
