//! Runs one of the Python workers, and reads its report.

use crate::Run;
use anyhow::{Context, Result, bail};
use record::Fields;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::process::Command;

/// The workers, which import each other.
const FILES: [(&str, &str); 3] = [
    ("worker.py", include_str!("worker.py")),
    ("products.py", include_str!("products.py")),
    ("exported.py", include_str!("exported.py")),
];

/// What a worker writes.
#[derive(Deserialize)]
pub struct Report<C> {
    versions: Fields,
    pub cases: Vec<C>,
    failure: Option<String>,
}

/// A case that has only a name.
#[derive(Deserialize)]
pub struct NamedCase {
    pub name: String,
    /// The reason that it did not run, if it did not.
    pub skipped: Option<String>,
    /// The milliseconds of each step.
    pub times: Vec<f64>,
}

/// Runs a worker on a subject, such as a model, with these parameters.
pub fn run<C: DeserializeOwned>(
    worker: &str,
    subject: &str,
    settings: &Fields,
) -> Result<Report<C>> {
    let folder = tempfile::tempdir()?;
    for (name, text) in FILES {
        std::fs::write(folder.path().join(name), text)?;
    }
    let output = folder.path().join("report.json");
    let status = Command::new("python3")
        .arg(folder.path().join(worker))
        .arg(subject)
        .arg(record::json!(settings).to_string())
        .arg(&output)
        .status()
        .context("cannot start python3")?;
    let Ok(text) = std::fs::read(&output) else {
        bail!("the worker ended with {status}; a kill is often for want of memory")
    };
    Ok(serde_json::from_slice(&text)?)
}

impl<C> Report<C> {
    /// Records the versions, and fails if the worker did.
    pub fn conclude(self, run: &mut Run) -> Result<()> {
        run.record.set_detail("versions", &self.versions);
        match self.failure {
            Some(failure) => bail!("{failure}"),
            None => Ok(()),
        }
    }
}

impl Report<NamedCase> {
    /// Records the cases that were skipped, and returns the others.
    pub fn measured(&self, run: &mut Run) -> Vec<&NamedCase> {
        let mut measured = Vec::new();
        for case in &self.cases {
            match &case.skipped {
                Some(reason) => run.skip(&case.name, reason),
                None => measured.push(case),
            }
        }
        measured
    }
}
