//! `shakedown contract`.

use analysis::{Results, accept, peers};
use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Flags {
    /// A run's folder, or any folder of records
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// How far beyond the worst healthy place each limit lies
    #[arg(long, value_name = "SHARE", default_value = "5%", value_parser = base::text::share)]
    slack: f64,
    #[command(flatten)]
    tolerance: crate::report::Tolerance,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let results = Results::read(&flags.folder)?;
    let verdict =
        peers::diagnose_folder(&flags.folder, &results, flags.tolerance.of(&flags.folder))?;
    if let Some(failure) = results.failures.first() {
        crate::warn(format_args!(
            "the run had a failure, so its figures may mislead: {failure}"
        ));
    }
    crate::print(accept::draft(&results, &verdict, flags.slack)?);
    Ok(ExitCode::SUCCESS)
}
