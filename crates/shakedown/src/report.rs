//! `shakedown report`.

use crate::{exit_status, print};
use analysis::Results;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const USUAL_TOLERANCE: f64 = 0.05;

#[derive(clap::Args)]
pub struct Flags {
    /// A run's folder, or any folder of records. The report is written there
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Another run, to score against and to compare with
    #[arg(long, value_name = "DIR")]
    reference: Option<PathBuf>,
    #[command(flatten)]
    judging: Judging,
    /// What cannot be detected, such as the sponsor, as TOML [default: DIR/disclosure.toml if
    /// present]
    #[arg(long, value_name = "FILE")]
    disclosure: Option<PathBuf>,
    #[command(flatten)]
    tolerance: Tolerance,
}

#[derive(Default, clap::Args)]
pub struct Tolerance {
    /// The least shortfall from its peers that makes a part a suspect, as 5% or 0.05 [default: the
    /// run's, else 5%]
    #[arg(long, value_name = "SHARE", value_parser = base::text::share)]
    tolerance: Option<f64>,
}

impl Tolerance {
    /// The one to judge a folder by.
    pub fn of(&self, folder: &Path) -> f64 {
        let kept = || record::folder::Request::read(folder).ok()?.tolerance;
        self.tolerance.or_else(kept).unwrap_or(USUAL_TOLERANCE)
    }
}

/// The flags of a report that a run takes too.
#[derive(clap::Args)]
pub struct Judging {
    /// The contract, as TOML
    #[arg(long, value_name = "FILE")]
    pub accept: Option<PathBuf>,
    /// Reference times for the applications, as TOML
    #[arg(long, value_name = "FILE")]
    pub times: Option<PathBuf>,
    /// Also write the figures and suspects here, as Prometheus's text
    #[arg(long, value_name = "FILE")]
    pub prometheus: Option<PathBuf>,
}

fn about(benchmark: &str) -> Option<&'static str> {
    let known = catalog::find(record::superbench::config_key(benchmark)).ok()?;
    Some(known.declaration?.about)
}

/// The options of a report that has only what its folder keeps.
pub fn options(tolerance: f64) -> report::Options {
    report::Options {
        reference: None,
        accept: None,
        times: None,
        disclosure: None,
        prometheus: None,
        tolerance,
        about,
    }
}

pub fn run(flags: Flags) -> Result<ExitCode> {
    let results = Results::read(&flags.folder)?;
    let options = report::Options {
        reference: flags.reference,
        accept: flags.judging.accept,
        times: flags.judging.times,
        prometheus: flags.judging.prometheus,
        disclosure: flags.disclosure,
        ..options(flags.tolerance.of(&flags.folder))
    };
    let written = report::write(&flags.folder, &results, &options)?;
    for warning in &written.warnings {
        crate::warn(warning);
    }
    for line in &written.headlines {
        print(format_args!("{line}\n"));
    }
    let page = flags.folder.join("report.html");
    print(format_args!("The report is {}\n", page.display()));
    Ok(exit_status(!written.is_good))
}
