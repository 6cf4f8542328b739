//! A program's life: MPI's start and end, the command line, panics and the exit status.

use crate::census::{Census, Report};
use crate::launch::Launch;
use crate::{Common, Job, Refusal, Result, Root, Shared, deadline, wire};
use clap::{Args, FromArgMatches};
use hardware::machine;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::ffi::OsString;
use std::process::ExitCode;

const CHECK_FAILED: u8 = 1;
const REFUSED: u8 = 2;
/// What a Rust program that panics exits with.
const PANICKED: i32 = 101;

/// What the harness needs to know about a program.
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

/// Runs a program on every rank, with its own flags `F`, and returns the exit status that all ranks share.
pub fn main<F: Args>(
    program: Program,
    run: impl FnOnce(&mut Job, &Common, &F) -> Result<()>,
) -> ExitCode {
    let launch = Launch::capture();
    // Asking for threads makes some MPI libraries take locks in every call, so only those who need them ask.
    let level = if program.threaded || program.has_watchdog {
        mpi::Threading::Funneled
    } else {
        mpi::Threading::Single
    };
    let (universe, _) = mpi::initialize_with_threading(level).expect("MPI starts once");
    let world = universe.world();
    end_job_on_panic(program.name, world.rank());

    if let Some((variable, size, rank)) = launch.larger_job().filter(|_| world.size() == 1) {
        if rank == 0 {
            eprintln!(
                "{}: the launcher started {size} processes ({variable}), but MPI sees a world of 1: they belong to \
                 different MPIs; use the launcher of the MPI that this was built with, or give srun the right --mpi",
                program.name
            );
        } else {
            // A launcher ends the job at the first failure, which must not come before the message.
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        return ExitCode::from(REFUSED);
    }

    deadline::watch(format!(
        "{}: rank {} on {}",
        program.name,
        world.rank(),
        machine::host_name()
    ));
    let arguments: Vec<OsString> = wire::broadcast(&world, 0, Some(std::env::args_os().collect()));
    let outcome = match parse::<F>(program, &arguments) {
        Ok((common, own)) => open(program, universe.world(), &launch, &common, &arguments)
            .and_then(|mut job| {
                run(&mut job, &common, &own)?;
                job.decide(Root::finish)
            }),
        Err(error) => {
            if world.rank() == 0 {
                let _ = error.print();
            }
            return ExitCode::from(if error.use_stderr() { REFUSED } else { 0 });
        }
    };
    ExitCode::from(match outcome {
        Ok(true) => 0,
        Ok(false) => CHECK_FAILED,
        Err(Refusal(message)) => {
            if world.rank() == 0 {
                eprintln!("{}: {message}", program.name);
            }
            REFUSED
        }
    })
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

fn open(
    program: Program,
    world: SimpleCommunicator,
    launch: &Launch,
    flags: &Common,
    arguments: &[OsString],
) -> Result<Job> {
    deadline::set(flags.deadline.unwrap_or(deadline::DEFAULT_SECONDS));
    world.barrier();
    let started = std::time::Instant::now();
    let by_srun = launch.by_srun(world.rank() as usize, world.size() as usize);
    let named = launch
        .host(by_srun)
        .map(|(host, source)| (host.to_owned(), source));
    let (host, host_source) = named.unwrap_or_else(|| (machine::host_name(), "hostname"));
    let report = Report {
        host,
        host_source: host_source.to_owned(),
        machine: machine::identity(),
        cpus: hardware::allowed_cpus(),
        available_bytes: machine::available_memory(),
        slurm_address: launch.slurm_address(by_srun),
    };
    let census = wire::gather(&world, &report).map(Census::new);
    let seat = wire::scatter(&world, census.as_ref().map(Census::seats));
    let command = arguments
        .iter()
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect();
    let root = census
        .map(|census| Root::open(program, flags, command, launch, census))
        .transpose();
    wire::rest(&world);
    match wire::first(&world, root.as_ref().err().cloned()) {
        Some(refusal) => Err(refusal),
        None => Ok(Job::new(world, seat, root?, started)),
    }
}
