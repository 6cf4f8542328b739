//! The driver's command line. It does not link MPI.

mod bind;

use clap::Parser;
use std::process::ExitCode;

/// Tells a cluster's owner how fast it is, whether that is what was promised, and which part is at fault
#[derive(Parser)]
#[command(name = "shakedown", version)]
enum Command {
    /// Run a rank next to its own GPU, NUMA node and network adapter
    Bind(bind::Flags),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Bind(flags) => bind::run(&flags),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("shakedown: {error:#}");
        ExitCode::from(2)
    })
}
