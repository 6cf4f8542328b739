//! `shakedown drain`.

use crate::{exit_status, print};
use analysis::{Results, peers};
use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use launch::draining::{self, Draining};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

/// A controller that does not answer is given so long.
const COMMAND_SECONDS: &str = "60";

#[derive(clap::Args)]
pub struct Flags {
    /// A run's folder, or any folder of records
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Run the commands
    #[arg(long)]
    apply: bool,
    /// With --apply, refuse to drain more than this share of the run's nodes. One is always allowed
    #[arg(long, value_name = "SHARE", default_value = "10%", value_parser = base::text::share)]
    max_share: f64,
    /// Whose commands [default: the scheduler that the run was under, else slurm]
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(Draining::names()))]
    scheduler: Option<String>,
    #[command(flatten)]
    tolerance: crate::report::Tolerance,
}

/// Prints a line that a shell would skip.
pub fn comment(text: impl std::fmt::Display) {
    print(format_args!(
        "# {}\n",
        text.to_string().replace(char::is_control, " ")
    ));
}

/// Prints a scheduler's command for a node, and runs it if it `applies`. Says whether all went well.
pub fn offer(node: &str, words: Option<Vec<String>>, applies: bool) -> bool {
    let Some(words) = words else {
        comment(format_args!(
            "a scheduler would not read {} as one host, so it has no command",
            base::quoted(node)
        ));
        return false;
    };
    print(format_args!("{}\n", draining::display(&words)));
    if !applies {
        return true;
    }
    let mut command = Command::new("timeout");
    let status = command
        .arg(COMMAND_SECONDS)
        .args(&words)
        .stdin(Stdio::null())
        .status();
    let has_worked = status.is_ok_and(|status| status.success());
    if !has_worked {
        eprintln!("shakedown: {} failed for {node}", words[0]);
    }
    has_worked
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let results = Results::read(&flags.folder)?;
    let verdict =
        peers::diagnose_folder(&flags.folder, &results, flags.tolerance.of(&flags.folder))?;
    let nodes = base::hostlist::sorted(&verdict.nodes_to_exclude);
    let most = ((flags.max_share * results.nodes.len() as f64 + 1e-9) as usize).max(1);
    ensure!(
        !flags.apply || nodes.len() <= most,
        "{} of {} nodes are suspects, and --max-share allows {most}; none was drained",
        nodes.len(),
        results.nodes.len()
    );
    if verdict.suspects.is_empty() {
        comment(verdict.conclusion());
    }
    for findings in verdict.by_part() {
        let node = findings[0].node_to_exclude();
        if !node.is_some_and(|node| verdict.nodes_to_exclude.contains(node)) {
            comment(format_args!(
                "{} is a suspect, and no node to drain",
                findings[0].title()
            ));
        }
    }
    let scheduler = match &flags.scheduler {
        Some(name) => Draining::of(Some(name)),
        None => report::draining(&flags.folder),
    };
    let mut is_done = true;
    for node in nodes {
        let mut suspects = verdict.suspects.iter();
        let first = suspects
            .find(|one| one.node_to_exclude() == Some(node))
            .expect("it is a suspect's");
        let reason = format!("{}: {}", first.title(), first.full_evidence());
        is_done &= offer(node, scheduler.drain(node, &reason), flags.apply);
    }
    Ok(exit_status(!is_done))
}
