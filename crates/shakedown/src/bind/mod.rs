//! `shakedown bind`: runs a rank next to its own GPU, NUMA node and network adapter.

mod adapters;
mod gpus;
mod mps;
mod plan;

use anyhow::{Context, Result};
use hardware::{NumaNode, Sysfs};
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
    /// Deal the ranks to adapters, each with the GPU and a core beside it: all, or a list such as
    /// mlx5_0,mlx5_1 in which HOST:NAME is for one host [default: $SHAKEDOWN_ADAPTERS]
    #[arg(long, value_name = "LIST")]
    adapters: Option<base::rails::Choice>,
    /// This process's number on its node, and the number of processes there, where no launcher says
    #[arg(long, hide = true, value_delimiter = ',')]
    local: Vec<usize>,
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
    let value = std::env::var(name).ok()?;
    if value.trim().is_empty() {
        return None;
    }
    Some(value.trim().to_owned())
}

fn warn(message: impl std::fmt::Display) {
    eprintln!("shakedown bind: warning: {message}");
}

/// Binds this process, and so the program that it becomes, to a NUMA node's CPUs and memory.
fn bind_to(node: &NumaNode) -> Result<()> {
    let id = node.id;
    hardware::bind_cpus(&node.cpus)
        .with_context(|| format!("cannot bind to the CPUs of NUMA node {id}"))?;
    if let Err(error) = hardware::prefer_memory(id) {
        warn(format!("memory is not bound to NUMA node {id}: {error}"));
    }
    Ok(())
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let rank = match flags.local[..] {
        [rank, size] => launch::LocalRank {
            rank,
            size: Some(size),
        },
        _ => launch::Environment::capture().local_rank()?,
    };
    let plan = plan::plan(&Sysfs::here(), rank, flags)?;
    if flags.dry_run {
        let mut lines = String::new();
        for (name, value) in &plan.variables {
            lines += &format!("{name}={value}\n");
        }
        // The ranks share one stdout, so each writes its lines at once.
        print!("{lines}");
        return Ok(ExitCode::SUCCESS);
    }
    // The daemon serves every rank, so it starts before this one is bound.
    let daemon = if flags.mps {
        Some(mps::Daemon::join()?)
    } else {
        None
    };
    if let Some(node) = &plan.numa_node {
        bind_to(node)?;
    }
    let program = &flags.command[0];
    let mut command = Command::new(program);
    for (setting, opposite) in launch::steering::OPPOSITES {
        if plan.variables.iter().any(|(name, _)| *name == setting) {
            command.env_remove(opposite);
        }
    }
    command.args(&flags.command[1..]).envs(plan.variables);
    let outcome = match daemon {
        Some(daemon) => daemon.serve(&mut command),
        // `exec` returns only if it fails.
        None => Err(command.exec()),
    };
    outcome.with_context(|| format!("cannot run {}", program.display()))
}
