//! `shakedown prefix`, which puts a config's `prefix` before one rank of an MPI job.

use anyhow::{Context, Result};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

#[derive(clap::Args)]
pub struct Flags {
    /// The ranks on each node
    #[arg(long)]
    ranks: usize,
    /// The shell text
    #[arg(long)]
    text: String,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let rank = launch::Environment::capture().local_rank()?.rank;
    let text = suite::plan::fill(&flags.text, rank, flags.ranks);
    // The words are the shell's arguments, so that it reads only the prefix as its own text.
    let error = Command::new("bash")
        .args(["-c", &format!("{text} \"$@\""), "prefix"])
        .args(&flags.command)
        .env("PROC_RANK", rank.to_string())
        .env("PROC_NUM", flags.ranks.to_string())
        .exec();
    Err(error).context("cannot start bash")
}
