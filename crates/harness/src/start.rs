//! A program's life: MPI's start and end, the command line, panics and the exit status.

use crate::census::{Census, Report};
use crate::simulated::{self, IS_SIMULATED};
use crate::{Common, Job, Refusal, Result, Root, Shared, deadline, wire};
use clap::{Args, FromArgMatches};
use declare::{Declaration, Figure};
use hardware::machine;
use launch::{Environment, LargerJob};
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::ffi::OsString;
use std::process::ExitCode;
use std::time::{Duration, Instant};

const CHECK_FAILED: u8 = 1;
const REFUSED: u8 = 2;
/// What a Rust program that panics exits with.
const PANICKED: i32 = 101;

/// What the harness needs to know about a program that has no [`Declaration`].
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// Its name, in messages and in the record.
    pub name: &'static str,
    /// What it measures, for `--help`.
    pub about: &'static str,
    /// The smallest job that it can run in.
    pub min_ranks: usize,
    /// Whether its ranks run threads, and so are meant to have several cores each.
    pub threaded: bool,
    /// Whether a second thread waits for a deadline.
    pub has_watchdog: bool,
    /// The common flags that mean nothing to it. Giving one draws a warning.
    pub ignores: &'static [Shared],
}

impl Program {
    /// A benchmark of communication between single-threaded ranks.
    pub const fn network(name: &'static str, about: &'static str) -> Self {
        Self {
            name,
            about,
            min_ranks: 2,
            threaded: false,
            has_watchdog: false,
            ignores: &[],
        }
    }
}

/// Runs a declared benchmark on every rank, and returns the exit status that all ranks share.
/// `F` holds its own flags.
pub fn start<F: Args>(
    declaration: &Declaration,
    run: impl FnOnce(&mut Job, &Common, &F) -> Result<()>,
) -> ExitCode {
    let form = declaration
        .program()
        .expect("the declaration is an MPI program's");
    let program = Program {
        name: declaration.name,
        about: declaration.about,
        min_ranks: declaration.needs.ranks,
        threaded: form.threaded,
        has_watchdog: form.has_watchdog,
        ignores: form.ignores,
    };
    run_program(program, declaration.figures, |job, common, own| {
        run(job, common, own)?;
        job.report(|root| {
            for figure in &root.record.results {
                debug_assert!(
                    declaration.has_case(&figure.case),
                    "{figure:?} is not declared"
                );
            }
        });
        Ok(())
    })
}

/// The same for a program that has no declaration, and that a config therefore cannot name.
pub fn main<F: Args>(
    program: Program,
    run: impl FnOnce(&mut Job, &Common, &F) -> Result<()>,
) -> ExitCode {
    run_program(program, &[], run)
}

fn run_program<F: Args>(
    program: Program,
    figures: &'static [Figure],
    run: impl FnOnce(&mut Job, &Common, &F) -> Result<()>,
) -> ExitCode {
    let environment = Environment::capture();
    // Asking for threads makes some MPIs take locks in every call, so only those who need them ask.
    let level = if program.threaded || program.has_watchdog {
        Threading::Funneled
    } else {
        Threading::Single
    };
    if !IS_SIMULATED {
        deadline::watch(program.name);
    }
    let (universe, _) = mpi::initialize_with_threading(level).expect("MPI starts once");
    let world = universe.world();
    end_job_on_panic(program.name, world.rank());
    if world.size() == 1
        && let Some(larger) = environment.larger_job()
    {
        return refuse_another_mpis_launcher(program.name, &larger);
    }

    deadline::begin(world.rank());
    let arguments: Vec<OsString> = wire::broadcast(&world, 0, Some(std::env::args_os().collect()));
    let (common, own) = match parse::<F>(program, &arguments) {
        Ok(flags) => flags,
        Err(error) => {
            if world.rank() == 0 {
                let _ = error.print();
            }
            return ExitCode::from(if error.use_stderr() { REFUSED } else { 0 });
        }
    };

    let measure = || {
        let mut job = open(program, universe.world(), &environment, &common, &arguments)?;
        if let Some(root) = job.root() {
            root.declare(figures);
            if let Some(record) = &common.json {
                deadline::report_beside(record);
            }
            if IS_SIMULATED {
                root.warn(simulated::CAUTION.to_owned());
                root.record.add_caution(simulated::CAUTION);
            }
        }
        run(&mut job, &common, &own)?;
        job.decide(Root::finish)
    };
    match measure() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(CHECK_FAILED),
        Err(Refusal(message)) => {
            if world.rank() == 0 {
                eprintln!("{}: {message}", program.name);
            }
            ExitCode::from(REFUSED)
        }
    }
}

fn refuse_another_mpis_launcher(program: &str, job: &LargerJob) -> ExitCode {
    if job.rank == 0 {
        eprintln!(
            "{program}: the launcher started {} processes ({}), but MPI sees a world of 1: they \
             belong to different MPIs; use the launcher of the MPI that this was built with, or \
             give srun the right --mpi",
            job.size, job.variable
        );
    } else {
        // A launcher ends the job at the first failure, which must not come before the message.
        std::thread::sleep(Duration::from_secs(1));
    }
    ExitCode::from(REFUSED)
}

/// Ends the whole job with this status, from any thread, while others may be stuck inside MPI.
pub fn abort(status: i32) -> ! {
    // MPI need not serve a second thread. If it does not, the launcher sees this rank exit.
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_secs(5));
        signal_hook::low_level::exit(status)
    });
    SimpleCommunicator::world().abort(status)
}

/// Unwinding would reach `MPI_Finalize`, where this rank would wait for the others for ever.
fn end_job_on_panic(program: &'static str, rank: i32) {
    std::panic::set_hook(Box::new(move |panic| {
        use std::io::Write;
        let _ = writeln!(
            std::io::stderr(),
            "{program}: rank {rank} on {} {panic}",
            machine::host_name()
        );
        SimpleCommunicator::world().abort(PANICKED)
    }));
}

fn parse<F: Args>(
    program: Program,
    arguments: &[OsString],
) -> std::result::Result<(Common, F), clap::Error> {
    let command = Common::augment_args(F::augment_args(clap::Command::new(program.name)));
    let command = command
        .version(env!("CARGO_PKG_VERSION"))
        .about(program.about)
        .long_about(None);
    let matches = command
        .args_override_self(true)
        .try_get_matches_from(arguments)?;
    Ok((
        FromArgMatches::from_arg_matches(&matches)?,
        F::from_arg_matches(&matches)?,
    ))
}

/// What this rank tells rank 0 about itself.
fn own_report(world: &SimpleCommunicator, environment: &Environment) -> Report {
    if IS_SIMULATED {
        return simulated::report(world);
    }
    let mut report = Report {
        host: machine::host_name(),
        host_source: "hostname".to_owned(),
        machine: machine::identity(),
        cpus: hardware::allowed_cpus(),
        adapter: crate::adapters::own_name(),
        available_bytes: machine::available_memory(),
        slurm_address: None,
        transport: crate::transport::probe(world),
        cpu_quota: machine::cpu_quota(),
    };
    let mut variables = vec!["SHAKEDOWN_HOST"];
    if environment.by_srun(world.rank() as usize, world.size() as usize) {
        variables.push(launch::slurm::NODE_NAME);
        report.slurm_address = launch::slurm::address(environment);
    }
    for variable in variables {
        if let Some(host) = environment.get(variable) {
            report.host = host.to_owned();
            report.host_source = variable.to_owned();
            break;
        }
    }
    report
}

fn open(
    program: Program,
    world: SimpleCommunicator,
    environment: &Environment,
    flags: &Common,
    arguments: &[OsString],
) -> Result<Job> {
    deadline::set(flags.deadline.unwrap_or(deadline::DEFAULT_SECONDS));
    world.barrier();
    let started = Instant::now();
    let census = wire::gather(&world, &own_report(&world, environment)).map(Census::new);
    let place = wire::scatter(&world, census.as_ref().map(Census::local_places));
    let command = arguments
        .iter()
        .map(|argument| argument.display().to_string())
        .collect();
    let root = match census {
        Some(census) => Root::open(program, flags, command, environment, census).map(Some),
        None => Ok(None),
    };
    wire::rest(&world);
    match wire::first(&world, root.as_ref().err().cloned()) {
        Some(refusal) => Err(refusal),
        None => Ok(Job::new(world, place, root?, started)),
    }
}
