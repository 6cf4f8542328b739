//! `shakedown check`.

mod state;

use crate::node::Reading;
use crate::{exit_status, print};
use analysis::health::{self, Baseline, CHECKS, Finding, Judgement, Weight};
use anyhow::{Context, Result};
use base::hostlist;
use hardware::health::Errand;
use nodebench::info::Extent;
use record::{NodeInfo, json};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// The baseline and the state may be on a mount that hangs.
const FILE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Flags {
    /// What good nodes read: the file of `result generate-baseline`, or a good node's sys_info.json
    #[arg(short, long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the findings and the readings here too
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Where the counters are kept between checks [default: in $TMPDIR/shakedown-check-UID]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// No job should be running, so load, other users and GPU memory in use are faults
    #[arg(long)]
    idle: bool,
    /// Print each check's source, rule and remedy, and check nothing
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    reading: Reading,
}

fn list_checks() {
    for check in CHECKS {
        print(format_args!(
            "{}\n  source: {}\n  unhealthy: {}\n  remedy: {}\n",
            check.name,
            check.source,
            check.rule.describe(),
            check.remedy
        ));
    }
}

/// Works on a file, unless that takes too long.
fn bounded<T: Send + 'static>(
    what: &str,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let result = Errand::start(work).within(FILE_TIMEOUT);
    result.with_context(|| format!("{what} gave no answer in {} s", FILE_TIMEOUT.as_secs()))?
}

fn judge(flags: &Flags, host: &str, node: &NodeInfo, baseline: Option<&Baseline>) -> Judgement {
    let path = flags.state.clone();
    let now = node.clone();
    let earlier = bounded("the state file", move || match path {
        Some(path) => state::exchange(&path, &now),
        None => state::exchange(&state::default_path(&now.hostname)?, &now),
    });
    let norm = baseline.and_then(|baseline| baseline.norm_of(node));
    let mut judgement = health::judge(host, node, earlier.iter().flatten().next(), norm);
    if let Err(error) = earlier {
        judgement.skip(&format!("counters, now and next time ({error:#})"));
    }
    if baseline.is_some() && norm.is_none() {
        judgement.skip(&format!("against the baseline (it has no {})", node.kind()));
    }
    if !flags.idle {
        let is_leftover = |finding: &mut Finding| finding.check.weight == Weight::Leftover;
        let leftovers = judgement.findings.extract_if(.., is_leftover);
        judgement.notes.extend(leftovers);
    }
    judgement
}

fn unchecked_lines(judgement: &Judgement) -> Vec<String> {
    let mut lines = Vec::new();
    for (what, parts) in &judgement.unchecked {
        if parts.is_empty() {
            lines.push(what.clone());
        } else {
            lines.push(format!("{what} of {}", hostlist::brief(parts)));
        }
    }
    lines
}

/// The findings come first, so that a script can take the first line for a node's reason.
fn print_judgement(host: &str, judgement: &Judgement) {
    for finding in &judgement.findings {
        print(format_args!("{}\n", finding.suspect().line()));
    }
    for warning in &judgement.warnings {
        print(format_args!("# warning: {}\n", warning.reading));
    }
    for note in &judgement.notes {
        print(format_args!("# {}\n", note.reading));
    }
    for line in unchecked_lines(judgement) {
        print(format_args!("# not checked: {line}\n"));
    }
    if judgement.findings.is_empty() {
        let passed = judgement.passed;
        let rest = if judgement.unchecked.is_empty() {
            ""
        } else {
            "; the rest could not be checked"
        };
        print(format_args!(
            "{host} is healthy in {passed} readings{rest}\n"
        ));
    }
}

fn to_json(host: &str, node: &NodeInfo, judgement: &Judgement) -> serde_json::Value {
    let describe = |findings: &[Finding]| -> Vec<serde_json::Value> {
        let one = |finding: &Finding| {
            json!({
                "check": finding.check.name,
                "kind": finding.part.kind(),
                "name": finding.part.name(),
                "evidence": finding.reading,
                "remedy": finding.check.remedy,
            })
        };
        findings.iter().map(one).collect()
    };
    json!({
        "node": host,
        "healthy": judgement.findings.is_empty(),
        "passed": judgement.passed,
        "findings": describe(&judgement.findings),
        "warnings": describe(&judgement.warnings),
        "notes": describe(&judgement.notes),
        "not_checked": unchecked_lines(judgement),
        "readings": node.health,
    })
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    if flags.list {
        list_checks();
        return Ok(ExitCode::SUCCESS);
    }
    let mut baseline = None;
    if let Some(path) = flags.baseline.clone() {
        let name = path.display().to_string();
        baseline = Some(bounded(&name, move || Baseline::read(&path))?);
    }
    // A check uses up the growth of the counters, so it is refused before that.
    if let Some(path) = &flags.json {
        record::Destination::new(path)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }

    let node = flags.reading.take(Extent::Health)?;
    let host = std::env::var("SHAKEDOWN_HOST")
        .or_else(|_| std::env::var("SLURMD_NODENAME"))
        .unwrap_or_else(|_| node.hostname.clone());
    let judgement = judge(flags, &host, &node, baseline.as_ref());
    print_judgement(&host, &judgement);
    if let Some(path) = &flags.json {
        let text = serde_json::to_string_pretty(&to_json(&host, &node, &judgement))?;
        record::replace(path, text + "\n")?;
    }
    Ok(exit_status(!judgement.findings.is_empty()))
}
