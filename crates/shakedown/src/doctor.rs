//! `shakedown doctor`: reaches each node, and starts one short MPI job on them all, as a run would.

use crate::site::{self, INTERRUPTED};
use anyhow::Result;
use base::hostlist;
use base::hosts::Host;
use itertools::Itertools;
use launch::{Environment, Transport};
use record::folder::{ConfigSource, Entry, Folder, Request, Status};
use record::{NodeInfo, Record};
use std::process::ExitCode;
use suite::config::Config;
use suite::execute::Execution;
use suite::fleet::Fleet;

const PROGRAM: &str = "pingpong";
const MAX_PARALLEL: usize = 256;
/// The driver's own bounds on a job's start end it sooner.
const JOB_SECONDS: u64 = 1800;
const MAX_GROUPS: usize = 10;
const LOG_LINES: usize = 12;

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    nodes: site::Nodes,
}

/// Prints the findings as they come, and counts those that need a change.
#[derive(Default)]
struct Findings {
    faults: usize,
}

impl Findings {
    fn fact(&self, topic: &str, text: impl std::fmt::Display) {
        crate::print(format_args!("{topic:10} {text}\n"));
    }

    fn fault(&mut self, text: impl std::fmt::Display) {
        self.faults += 1;
        self.fact("  CHANGE", text);
    }

    fn conclude(&self) -> ExitCode {
        match self.faults {
            0 => crate::print("Ready for `shakedown run`\n"),
            count => crate::print(format_args!("{count} to change\n")),
        }
        crate::exit_status(self.faults > 0)
    }
}

/// The texts that some nodes have, each with those nodes as a list. The commonest is first.
fn by_text<'a>(pairs: impl Iterator<Item = (String, &'a str)>) -> Vec<(String, String)> {
    let mut groups = Vec::from_iter(pairs.into_group_map());
    groups.sort_by_key(|(text, nodes)| (std::cmp::Reverse(nodes.len()), text.clone()));
    if groups.len() > MAX_GROUPS {
        let rest = groups.split_off(MAX_GROUPS - 1);
        let text = format!("{} (or one of {} others)", rest[0].0, rest.len() - 1);
        groups.push((
            text,
            rest.into_iter().flat_map(|(_, nodes)| nodes).collect(),
        ));
    }
    let folded = |(text, nodes)| (text, hostlist::brief(nodes));
    groups.into_iter().map(folded).collect()
}

fn check_nodes(findings: &mut Findings, hosts: &[Host], fleet: &Fleet, transport: &Transport) {
    let reached = fleet.infos.iter().flatten().count();
    let way = match transport {
        Transport::Ssh if hosts.iter().all(|host| host.is_local) => "a local shell",
        _ => transport.name(),
    };
    findings.fact(
        "nodes",
        format!("{reached} of {} answer, by {way}", hosts.len()),
    );
    let lost = hosts.iter().enumerate().filter_map(|(node, host)| {
        let reason = fleet.lost(node)?.replace(&host.address, "NODE");
        Some((reason, host.name.as_str()))
    });
    for (reason, nodes) in by_text(lost) {
        let advice = match transport {
            Transport::Ssh => "`ssh NODE true` must work with a key and no question",
            Transport::Srun => "`srun --overlap -w NODE true` must work in this job",
            Transport::Flux(_) => "`flux exec hostname` must work, as it does within `flux alloc`",
        };
        findings.fault(format!("{nodes}: {reason}; {advice}"));
    }
}

fn check_launcher(findings: &mut Findings, hosts: &[Host], fleet: &Fleet, transport: &Transport) {
    match transport {
        Transport::Srun => return findings.fact("launcher", "srun"),
        Transport::Flux(_) => return findings.fact("launcher", "flux run"),
        Transport::Ssh => {}
    }
    let describe = |info: &NodeInfo| match &info.mpirun {
        Some(mpirun) => format!("{} ({:.60})", mpirun.path.display(), mpirun.version),
        None => "none".to_owned(),
    };
    let nodes = hosts.iter().zip(&fleet.infos);
    let launchers = nodes.filter_map(|(host, info)| Some((describe(info.as_ref()?), &*host.name)));
    for (index, (launcher, nodes)) in by_text(launchers).into_iter().enumerate() {
        if index == 0 {
            findings.fact("launcher", &launcher);
        }
        if launcher == "none" {
            findings.fault(format!(
                "{nodes}: no mpirun or mpiexec; load your MPI's module, or set MPIRUN"
            ));
        } else if index > 0 {
            findings.fault(format!(
                "{nodes}: the launcher is {launcher}; every node needs the same MPI at the same path"
            ));
        }
    }
}

fn check_record(findings: &mut Findings, record: &Record) {
    let job = &record.job;
    let ranks = format!("{} ranks ran where the plan put them", job.ranks);
    findings.fact("MPI", format!("{}; {ranks}", job.mpi));
    let mut warnings = record.warnings.clone();
    for transport in record.transports() {
        let nodes = transport.hosts;
        findings.fact("transport", format!("{} on {nodes:.200}", transport.name));
        if let Some(warning) = transport.warning {
            warnings.retain(|other| *other != warning);
            findings.fault(warning);
        }
    }
    for figure in &record.results {
        let between = figure.hosts.iter().unique().join(" and ");
        let text = format!("{:.2} {} ({between})", figure.value, figure.unit);
        findings.fact(&figure.metric, text);
    }
    for warning in warnings {
        findings.fact("warning", warning);
    }
}

fn check_job(
    findings: &mut Findings,
    folder: &Folder,
    entry: &Entry,
    was_lost: &[&str],
) -> Result<()> {
    for kept in &entry.records {
        check_record(findings, &record::read(&folder.path().join(&kept.file))?);
    }
    let troubles = entry.outcomes.iter().filter(|outcome| {
        outcome.status != Status::Passed && !was_lost.contains(&outcome.node.as_str())
    });
    let troubles = troubles.map(|outcome| (outcome.reason.clone(), outcome.node.as_str()));
    for (reason, nodes) in by_text(troubles) {
        findings.fault(format!("{nodes}: the MPI job did not work: {reason}"));
    }
    if entry.records.is_empty() {
        // The folder goes when the command ends, so the launcher's own words are shown here.
        let mut logs = entry.outcomes.iter().filter_map(|outcome| {
            let file = record::folder::node_file(&outcome.node, PROGRAM, "run0-rank0.log");
            base::text::read(&folder.path().join(file)).ok()
        });
        let log = logs.next().unwrap_or_default();
        let lines = log
            .lines()
            .filter(|line| line.contains(char::is_alphabetic));
        for line in lines.take(LOG_LINES) {
            findings.fact("  |", format!("{line:.200}"));
        }
    }
    Ok(())
}

/// Two ranks on each node show whether the launcher obeys a count.
fn config(ranks_per_node: usize) -> ConfigSource {
    ConfigSource {
        name: "doctor".into(),
        text: format!(
            "superbench: {{benchmarks: {{{PROGRAM}: {{modes: [{{name: mpi, proc_num: \
             {ranks_per_node}}}], parameters: {{sizes: 0, time: 0.1}}}}}}}}"
        ),
        overrides: Vec::new(),
        directory: Default::default(),
    }
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    let environment = Environment::capture();
    let hosts = flags.nodes.complete(flags.nodes.named()?, &environment)?;
    let transport = site::transport(&hosts, &environment)?;
    let stop = site::stop_on_signals()?;
    let mut fleet = Fleet::new(hosts.clone(), transport.clone(), MAX_PARALLEL, stop)?;
    fleet.survey(&[PROGRAM], &flags.nodes.copy_to)?;
    let mut findings = Findings::default();
    check_nodes(&mut findings, &hosts, &fleet, &transport);
    check_launcher(&mut findings, &hosts, &fleet, &transport);
    if fleet.infos.iter().all(Option::is_none) && !fleet.is_stopping() {
        return Ok(findings.conclude());
    }

    let infos: Vec<Option<&NodeInfo>> = fleet.infos.iter().map(Option::as_ref).collect();
    let has_two_cores = infos.iter().flatten().all(|info| info.allowed_cores > 1);
    let ranks_per_node = if has_two_cores || hosts.len() == 1 {
        2
    } else {
        1
    };
    let request = Request::new(config(ranks_per_node), hosts.clone(), None);
    let unreached = hosts.iter().zip(&infos).filter(|(_, info)| info.is_none());
    let unreached: Vec<&str> = unreached.map(|(host, _)| host.name.as_str()).collect();
    let scratch = tempfile::tempdir()?;
    let folder = Folder::create(scratch.path(), &request)?;
    let execution = Execution {
        hosts: &hosts,
        fleet: &fleet,
        folder: &folder,
        monitor: None,
        timeout: JOB_SECONDS,
    };
    let site = site::describe(&request, &transport, &infos)?;
    execution.run(&suite::plan::plan(&Config::read(&request.config)?, &site)?)?;
    if fleet.is_stopping() {
        return Ok(ExitCode::from(INTERRUPTED));
    }
    let entries: Vec<Entry> = folder.journal().entries().try_collect()?;
    for entry in &entries {
        check_job(&mut findings, &folder, entry, &unreached)?;
    }
    Ok(findings.conclude())
}
