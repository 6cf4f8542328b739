//! The driver's command line. It does not link MPI.

mod benchmark;
mod bind;
mod node;
mod report;
mod result;
mod run;

use clap::{CommandFactory, Parser};
use std::io::Write;
use std::process::ExitCode;

/// Tells a cluster's owner how fast it is, whether that is what was promised, and which part is at fault
#[derive(Parser)]
#[command(name = "shakedown", version)]
enum Command {
    /// Run a suite: a built-in one, or a SuperBench config
    Run(run::Flags),
    /// List the benchmarks and their parameters, or run one here
    #[command(subcommand)]
    Benchmark(benchmark::Command),
    /// Describe this node
    #[command(subcommand)]
    Node(node::Command),
    /// Diagnose or summarise results, or make a baseline of them
    #[command(subcommand)]
    Result(result::Command),
    /// Write a report on a folder of results: score, acceptance, plots and disclosure
    Report(report::Flags),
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
}

/// Writes to stdout. A reader that has gone away is no failure.
fn print(text: impl std::fmt::Display) {
    let _ = write!(std::io::stdout(), "{text}");
}

fn main() -> ExitCode {
    let is_result = std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == "result");
    let arguments = std::env::args_os().map(|word| {
        if is_result {
            result::spell_out(word)
        } else {
            word
        }
    });
    let outcome = match Command::parse_from(arguments) {
        Command::Run(flags) => run::run(&flags),
        Command::Benchmark(command) => benchmark::run(&command),
        Command::Node(command) => node::run(&command),
        Command::Result(command) => result::run(&command),
        Command::Report(flags) => report::run(flags),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "shakedown", &mut script);
            print(String::from_utf8_lossy(&script));
            Ok(ExitCode::SUCCESS)
        }
        Command::Bind(flags) => bind::run(&flags),
        Command::Agent => suite::agent::serve().map(|()| ExitCode::SUCCESS),
    };
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "shakedown: {error:#}");
        ExitCode::from(2)
    })
}
