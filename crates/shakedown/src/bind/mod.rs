//! `shakedown bind`: runs a rank next to its own GPU, NUMA node and network adapter.

mod mps;
mod plan;
mod rank;

use anyhow::{Context, Result};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

#[derive(clap::Args)]
pub struct Flags {
    /// Print the settings as NAME=value lines, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Run NVIDIA's MPS daemon until the node's last rank ends, for ranks that share a GPU
    #[arg(long)]
    mps: bool,
    /// The program and its arguments
    #[arg(
        value_name = "PROGRAM",
        trailing_var_arg = true,
        required_unless_present = "dry_run"
    )]
    command: Vec<OsString>,
}

/// A variable's value, unless it is unset or blank.
fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

fn warn(message: impl std::fmt::Display) {
    eprintln!("shakedown bind: warning: {message}");
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let plan = plan::plan(
        &hardware::Sysfs::here(),
        rank::LocalRank::find()?,
        flags.mps,
    )?;
    if flags.dry_run {
        print!(
            "{}",
            String::from_iter(
                plan.variables
                    .iter()
                    .map(|(name, value)| format!("{name}={value}\n"))
            )
        );
        return Ok(ExitCode::SUCCESS);
    }
    // The daemon serves every rank, so it starts before this one is bound.
    let daemon = flags.mps.then(mps::Daemon::join).transpose()?;
    if let Some(node) = &plan.numa_node {
        hardware::bind_cpus(&node.cpus)
            .with_context(|| format!("cannot bind to the CPUs of NUMA node {}", node.id))?;
        if let Err(error) = hardware::prefer_memory(node.id) {
            warn(format_args!(
                "memory is not bound to NUMA node {}: {error}",
                node.id
            ));
        }
    }
    let mut command = Command::new(&flags.command[0]);
    command.args(&flags.command[1..]).envs(plan.variables);
    let outcome = match daemon {
        Some(daemon) => daemon.serve(&mut command),
        None => Err(command.exec()),
    };
    outcome.with_context(|| format!("cannot run {}", flags.command[0].display()))
}
