//! A run's last lines: its figures, what did not pass, and the verdict.

use super::{Flags, Measured, how_to_resume};
use crate::print;
use crate::site::INTERRUPTED;
use analysis::Results;
use analysis::results::Trouble;
use anyhow::Result;
use base::hostlist;
use itertools::Itertools;
use record::folder::Status;
use record::superbench::SUMMARY_FILE;
use std::process::ExitCode;

const MAX_WARNINGS: usize = 20;

fn warning_lines(results: &Results) -> Vec<String> {
    let remarks = results.remarks();
    let mut lines = Vec::new();
    for (text, benchmarks) in remarks.iter().take(MAX_WARNINGS) {
        lines.push(format!("# {}: {text}", benchmarks.iter().join(", ")));
    }
    if remarks.len() > MAX_WARNINGS {
        lines.push(format!(
            "# and {} more warnings, in jobs.jsonl",
            remarks.len() - MAX_WARNINGS
        ));
    }
    lines
}

fn trouble_line(results: &Results, benchmark: &str, trouble: &Trouble) -> String {
    let nodes = hostlist::brief(&trouble.nodes);
    let reason = &trouble.reason;
    match trouble.status {
        Status::Lost => format!("FAILED {benchmark} on {nodes}: node lost: {reason}"),
        Status::Failed => format!("FAILED {benchmark} on {nodes}: {reason}"),
        _ if trouble.nodes.len() == results.nodes.len() => format!("SKIPPED {benchmark}: {reason}"),
        _ => format!("SKIPPED {benchmark} on {nodes}: {reason}"),
    }
}

pub fn print_figures(results: &Results) {
    let mut lines = report::terminal::figures(results);
    lines.push(String::new());
    lines.extend(warning_lines(results));
    for trouble in results.skips.iter().chain(&results.failures) {
        if let Some(benchmark) = &trouble.benchmark {
            lines.push(trouble_line(results, benchmark, trouble));
        }
    }
    print(format_args!("{}\n", lines.join("\n")));
}

/// Prints the closing lines and writes the report. Of runs that were interrupted, only a soak has one.
pub fn conclude(flags: &Flags, run: &Measured) -> Result<ExitCode> {
    let path = run.folder.path();
    let results = &run.results;
    print_figures(results);
    print(format_args!(
        "All figures are in {}\n",
        path.join(SUMMARY_FILE).display()
    ));
    if run.was_interrupted {
        print(format_args!("Interrupted; {}\n", how_to_resume(path)));
        if results.soak.is_none() {
            return Ok(ExitCode::from(INTERRUPTED));
        }
    }

    let options = report::Options {
        prometheus: flags.judging.prometheus.clone(),
        ..crate::report::options(flags.strictness.tolerance)
    };
    let written = report::write(path, results, &options)?;
    let verdict = &written.verdict;
    print(format_args!(
        "The report is {}\n\n{verdict}",
        path.join("report.html").display()
    ));
    for line in &written.closing {
        print(format_args!("{line}\n"));
    }
    if run.was_interrupted {
        return Ok(ExitCode::from(INTERRUPTED));
    }
    // A benchmark that names a suspect exits with status 1, and so does its run. So does a soak.
    let has_sagged = results.soak.is_some() && !verdict.suspects.is_empty();
    let has_trouble = !results.failures.is_empty() || !results.suspects.is_empty() || has_sagged;
    let is_unclean = flags.strictness.strict && !verdict.is_clean();
    Ok(crate::exit_status(
        has_trouble || is_unclean || !written.is_good,
    ))
}
