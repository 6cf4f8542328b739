//! `shakedown report`.

use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// A run's folder, or any folder of records. The report is written there
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Another run, to score against and to compare with
    #[arg(long, value_name = "DIR")]
    reference: Option<PathBuf>,
    /// The contract's limits, as TOML
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,
    /// What cannot be detected, such as the sponsor, as TOML [default: DIR/disclosure.toml if present]
    #[arg(long, value_name = "FILE")]
    disclosure: Option<PathBuf>,
    /// The least shortfall from its peers that makes a part a suspect, as 5% or 0.05
    #[arg(long, value_name = "SHARE", default_value = "5%", value_parser = getranks::text::share)]
    tolerance: f64,
}

pub fn run(
    Flags {
        folder,
        reference,
        accept,
        disclosure,
        tolerance,
    }: Flags,
) -> Result<ExitCode> {
    let written = report::write(
        &folder,
        &report::Options {
            reference,
            accept,
            disclosure,
            tolerance,
        },
    )?;
    written
        .headlines
        .iter()
        .for_each(|line| crate::print(format_args!("{line}\n")));
    crate::print(format_args!(
        "The report is {}\n",
        folder.join("report.html").display()
    ));
    Ok(ExitCode::from(u8::from(!written.is_good)))
}
