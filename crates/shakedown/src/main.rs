//! The driver's command line. It does not link MPI.

mod benchmark;
mod bind;
mod check;
mod contract;
mod doctor;
mod drain;
mod history;
mod node;
mod own_program;
mod prefix;
mod report;
mod result;
mod run;
mod site;

use clap::{CommandFactory, Parser};
use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

/// The exit status when a command is refused or cannot go on. A benchmark that fails gives 1.
const ERROR_STATUS: u8 = 2;

/// Tells a cluster's owner how fast it is, whether that is what was promised, and which part is at
/// fault
#[derive(Parser)]
#[command(name = "shakedown", version)]
enum Command {
    /// Run a suite: a built-in one, or a SuperBench config
    Run(Box<run::Flags>),
    /// Try the launcher, the MPI and each node, and say what to change before a run
    Doctor(doctor::Flags),
    /// List the benchmarks and their parameters, or run one here
    #[command(subcommand)]
    Benchmark(benchmark::Command),
    /// Check this node's health in under a second, with no MPI and no root
    Check(check::Flags),
    /// Describe this node
    #[command(subcommand)]
    Node(node::Command),
    /// Diagnose or summarise results, or make a baseline of them
    #[command(subcommand)]
    Result(result::Command),
    /// Write a report on a folder of results: score, acceptance, plots and disclosure
    Report(report::Flags),
    /// Print a first contract, from a run's figures
    Contract(contract::Flags),
    /// Print or run the scheduler's commands that take a run's suspect nodes out of service
    Drain(drain::Flags),
    /// After a repair, run a run's benchmarks again on some nodes, and judge them by its fleet
    Retest(run::retest::Flags),
    /// Show each figure over many runs, and the run in which a change began
    History(history::Flags),
    /// Print a shell's script that completes these commands
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Run a rank next to its own GPU, NUMA node and network adapter
    Bind(bind::Flags),
    /// Serve one order of `shakedown run` on this node
    #[command(hide = true)]
    Agent,
    /// Start an agent for each order that a Slurm step brings to this node
    #[command(hide = true)]
    Relay,
    /// Run a rank behind a config's prefix
    #[command(hide = true)]
    Prefix(prefix::Flags),
    /// Run a command's launcher, and make a record of its output
    #[command(hide = true)]
    Watch(own_program::WatchFlags),
    /// Run a rank of a command in its directory
    #[command(hide = true)]
    Enter(own_program::EnterFlags),
}

/// Writes to stdout. A reader that has gone away is no failure.
fn print(text: impl std::fmt::Display) {
    let _ = write!(std::io::stdout(), "{text}");
}

fn warn(warning: impl std::fmt::Display) {
    eprintln!("shakedown: warning: {warning}");
}

fn exit_status(has_failed: bool) -> ExitCode {
    if has_failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

/// The command line, with SuperBench's two-letter flags of `result` in their long form.
fn arguments() -> Vec<OsString> {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|word| word == "result") {
        return arguments.into_iter().map(result::spell_out).collect();
    }
    arguments
}

fn print_completions(shell: clap_complete::Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "shakedown", &mut script);
    print(String::from_utf8_lossy(&script));
}

fn dispatch(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(flags) => run::run(*flags),
        Command::Benchmark(command) => benchmark::run(&command),
        Command::Check(flags) => check::run(&flags),
        Command::Node(command) => node::run(&command),
        Command::Result(command) => result::run(&command),
        Command::Report(flags) => report::run(flags),
        Command::Contract(flags) => contract::run(&flags),
        Command::Drain(flags) => drain::run(&flags),
        Command::Retest(flags) => run::retest::run(flags),
        Command::History(flags) => history::run(&flags),
        Command::Completions { shell } => {
            print_completions(shell);
            Ok(ExitCode::SUCCESS)
        }
        Command::Bind(flags) => bind::run(&flags),
        Command::Doctor(flags) => doctor::run(&flags),
        Command::Prefix(flags) => prefix::run(&flags),
        Command::Watch(flags) => own_program::watch(&flags),
        Command::Enter(flags) => own_program::enter(flags),
        Command::Relay => {
            suite::agent::relay::serve()?;
            Ok(ExitCode::SUCCESS)
        }
        Command::Agent => {
            suite::agent::serve()?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

fn main() -> ExitCode {
    match dispatch(Command::parse_from(arguments())) {
        Ok(status) => status,
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "shakedown: {error:#}");
            ExitCode::from(ERROR_STATUS)
        }
    }
}
