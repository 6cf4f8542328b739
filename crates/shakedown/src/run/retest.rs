//! `shakedown retest`: an earlier run's config on repaired nodes, beside a few of its good ones.

use super::{closing, measure};
use crate::drain::{comment, offer};
use crate::site::INTERRUPTED;
use crate::{exit_status, print};
use analysis::Results;
use analysis::peers::{self, Answer};
use analysis::retest::{Diagnosed, Retest};
use anyhow::{Context, Result, ensure};
use base::hosts::{self, Host};
use clap::{Args, FromArgMatches};
use itertools::Itertools;
use launch::Environment;
use record::folder::{self, HEALTH_BASELINE, Request};
use std::path::PathBuf;
use std::process::ExitCode;

/// With three, the good nodes outvote one that is bad.
const FEWEST_GOOD_NODES: usize = 3;

#[derive(clap::Args)]
pub struct Flags {
    /// The folder of the run that found the fault
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The repaired nodes, such as n3,n[7-8]
    #[arg(value_name = "HOSTS")]
    hosts: String,
    /// The good nodes to run beside them [default: the run's most typical, within the allocation if
    /// there is one]
    #[arg(long, value_name = "LIST")]
    beside: Option<String>,
    /// Run the scheduler's commands that put the cleared nodes back in service
    #[arg(long)]
    apply: bool,
    /// A new or empty folder for the results [default: outputs/DATE_TIME]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// For a soak: how long to repeat it [default: as long as it was]
    #[arg(long, value_name = "TIME", value_parser = super::soak::duration)]
    duration: Option<u64>,
    /// Where the programs are copied on the nodes, if one lacks them
    #[arg(long, value_name = "DIR", default_value = "/tmp")]
    copy_to: PathBuf,
    /// The time for each process of a benchmark that has no timeout of its own
    #[arg(long, value_name = "SECONDS")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    #[command(flatten)]
    tolerance: crate::report::Tolerance,
}

/// The hosts of a list, each reached as it was in the earlier run.
fn as_before(list: &str, earlier: &Request) -> Result<Vec<Host>> {
    let mut hosts = hosts::from_list(list)?;
    for host in &mut hosts {
        match earlier.hosts.iter().find(|known| known.name == host.name) {
            Some(known) => *host = known.clone(),
            None => crate::warn(format_args!(
                "{} was not in that run, whose nodes are {}",
                host.name,
                base::hostlist::brief(hosts::names(&earlier.hosts))
            )),
        }
    }
    Ok(hosts)
}

/// For each node's kind, more good nodes than there are nodes in question.
fn good_hosts(before: &Diagnosed, nodes: &[String], earlier: &Request) -> Result<Vec<Host>> {
    let allocation =
        crate::site::allocation(&Environment::capture())?.map(|hosts| hosts::names(&hosts));
    let is_free = |node: &&str| {
        !nodes.iter().any(|other| other == node)
            && allocation
                .as_ref()
                .is_none_or(|names| names.iter().any(|name| name == node))
    };
    let count = FEWEST_GOOD_NODES.max(nodes.len() + 1);
    let mut chosen = Vec::new();
    for node in nodes
        .iter()
        .unique_by(|node| before.results.kinds.get(*node))
    {
        chosen.extend(
            before
                .good_nodes(node)
                .into_iter()
                .filter(is_free)
                .take(count),
        );
    }
    let hosts = earlier
        .hosts
        .iter()
        .filter(|host| chosen.contains(&&*host.name));
    Ok(hosts.cloned().collect())
}

/// The flags of the run that it is.
fn run_flags(flags: &Flags, before: &Results) -> Result<super::Flags> {
    let command = super::Flags::augment_args(clap::Command::new("run"));
    let mut own = super::Flags::from_arg_matches(&command.try_get_matches_from(["run"])?)?;
    own.strictness.tolerance = flags.tolerance.of(&flags.folder);
    own.nodes.copy_to = flags.copy_to.clone();
    own.timeout = flags.timeout.unwrap_or(own.timeout);
    own.duration = flags
        .duration
        .or(before.soak.as_ref().map(|soak| soak.asked_seconds));
    let baseline = flags.folder.join(HEALTH_BASELINE);
    if baseline.exists() {
        own.baseline = Some(baseline);
    }
    Ok(own)
}

/// Prints each node's verdict, and returns those that are cleared.
fn judge<'a>(retest: &Retest<'a>) -> Vec<&'a String> {
    let mut cleared = Vec::new();
    for node in retest.nodes {
        let clearance = retest.judge(node);
        let word = match clearance.answer {
            Answer::Good => "CLEARED",
            Answer::Bad => "NOT CLEARED",
            Answer::CannotTell => "CANNOT TELL",
        };
        let line = format!(
            "{word} {node}: {}",
            clearance.reasons.iter().take(3).join("; ")
        );
        print(format_args!("{}\n", line.replace(char::is_control, " ")));
        if clearance.answer == Answer::Good {
            cleared.push(node);
        }
    }
    cleared
}

pub fn run(flags: Flags) -> Result<ExitCode> {
    let earlier = Request::read(&flags.folder)?;
    let tolerance = flags.tolerance.of(&flags.folder);
    let results = Results::read(&flags.folder)?;
    let verdict = peers::diagnose_folder(&flags.folder, &results, tolerance)?;
    let before = Diagnosed {
        results: &results,
        verdict: &verdict,
    };
    let mut hosts = as_before(&flags.hosts, &earlier).context("HOSTS")?;
    let nodes = hosts::names(&hosts);
    let mut good = match &flags.beside {
        Some(list) => as_before(list, &earlier).context("--beside")?,
        None => good_hosts(&before, &nodes, &earlier)?,
    };
    good.retain(|host| !nodes.contains(&host.name));
    ensure!(
        good.len() >= 2,
        "a retest needs two good nodes beside them, to tell which is at fault; name some with --beside"
    );
    eprintln!(
        "Retesting {} beside {}",
        base::hostlist::brief(&nodes),
        base::hostlist::brief(hosts::names(&good))
    );
    // The order of the earlier run keeps each pair the same way round.
    hosts.append(&mut good);
    hosts.sort_by_key(|host| {
        earlier
            .hosts
            .iter()
            .position(|known| known.name == host.name)
    });

    let request = Request {
        adapters: earlier.adapters,
        scheduler: earlier.scheduler,
        tolerance: Some(tolerance),
        ..Request::new(earlier.config, hosts, earlier.topology)
    };
    let path = flags.output_dir.clone().unwrap_or_else(folder::fresh_path);
    let run = measure(&run_flags(&flags, &results)?, &request, &path)?.expect("it is no dry run");
    if run.was_interrupted {
        return Ok(ExitCode::from(INTERRUPTED));
    }
    closing::print_figures(&run.results);
    let written = report::write(&path, &run.results, &crate::report::options(tolerance))?;
    print(format_args!(
        "The report is {}\n\n",
        path.join("report.html").display()
    ));
    for spot in &run.results.blind_spots {
        comment(&spot.text);
    }
    let cleared = judge(&Retest {
        before,
        after: Diagnosed {
            results: &run.results,
            verdict: &written.verdict,
        },
        nodes: &nodes,
        tolerance,
    });
    let scheduler = report::draining(&flags.folder);
    let mut is_done = cleared.len() == nodes.len();
    for node in cleared {
        is_done &= offer(node, scheduler.resume(node), flags.apply) || !flags.apply;
    }
    Ok(exit_status(!is_done))
}
