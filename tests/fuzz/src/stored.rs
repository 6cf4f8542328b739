//! A run's files, and the terms that it is judged by. What is accepted must give a report.

use analysis::Results;
use std::fs;
use std::path::Path;
use tempfile::TempDir;

const RUN: &str = "tests/formats/accepted/run";

fn report(folder: &Path) -> bool {
    let options = report::Options {
        reference: None,
        accept: None,
        times: None,
        disclosure: None,
        tolerance: 0.05,
        prometheus: Some(folder.join("run.prom")),
        about: |_| None,
    };
    let Ok(results) = Results::read(folder) else {
        return false;
    };
    report::write(folder, &results, &options).is_ok()
}

/// Some files of the stored run, and one of this name and text.
fn folder_with(stored: &[&str], name: &str, text: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in stored {
        let from = crate::in_repository(RUN).join(file);
        fs::copy(
            from,
            folder.path().join(Path::new(file).file_name().unwrap()),
        )
        .unwrap();
    }
    fs::write(folder.path().join(name), text).unwrap();
    folder
}

const RECORDS: [&str; 2] = [
    "nodes/n1/bisection-window/run0-rank0.json",
    "accepted-contract.toml",
];

pub fn record(text: &str) -> bool {
    record::parse(text).is_ok() && report(folder_with(&RECORDS, "other.json", text).path())
}

pub fn contract(text: &str) -> bool {
    report(folder_with(&RECORDS, report::kept::CONTRACT, text).path())
}

pub fn times(text: &str) -> bool {
    report(folder_with(&RECORDS, report::kept::TIMES, text).path())
}
