//! `shakedown watch` and `shakedown enter`, which stand around a program of the site's own.

use anyhow::Result;
use command::{Brief, Directory};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct WatchFlags {
    /// What the driver says of the job
    #[arg(long)]
    brief: PathBuf,
    /// Write the record to this file
    #[arg(long)]
    json: PathBuf,
    /// The launcher and its arguments
    #[arg(last = true, required = true)]
    words: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct EnterFlags {
    /// Where to run
    #[arg(long)]
    directory: PathBuf,
    /// Fail if the node has no such directory
    #[arg(long)]
    required: bool,
    /// The program, and then each of its arguments
    #[arg(long = "word", required = true)]
    words: Vec<String>,
}

pub fn watch(flags: &WatchFlags) -> Result<ExitCode> {
    let brief: Brief = serde_json::from_slice(&std::fs::read(&flags.brief)?)?;
    let (status, record) = command::watch(&brief, &flags.words)?;
    if let Some(record) = record {
        record::Destination::new(&flags.json)?.write(&record)?;
    }
    Ok(ExitCode::from(status))
}

pub fn enter(flags: EnterFlags) -> Result<ExitCode> {
    let directory = Directory {
        path: flags.directory,
        is_required: flags.required,
    };
    command::enter(&directory, &flags.words)?;
    Ok(ExitCode::FAILURE)
}
