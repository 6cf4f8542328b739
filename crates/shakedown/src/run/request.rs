//! What to run, where, and into which folder: from the flags, the allocation, or a folder that is resumed.

use super::Flags;
use anyhow::{Context, Result, anyhow, ensure};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use suite::config::Source;
use suite::folder::{OUTPUTS, Request, fresh_path};
use suite::hosts::{self, Host};

/// The nodes of the Slurm job that this runs in.
pub struct Allocation {
    hosts: Vec<Host>,
    names: HashSet<String>,
}

impl Allocation {
    pub fn find() -> Result<Option<Self>> {
        let (Ok(_), Ok(list)) = (
            std::env::var("SLURM_JOB_ID"),
            std::env::var("SLURM_JOB_NODELIST"),
        ) else {
            return Ok(None);
        };
        // A step inherits these, so each node's one task would get one GPU, or ask for the whole job's.
        if let Some(name) = ["SLURM_GPUS", "SLURM_GPUS_PER_TASK"]
            .into_iter()
            .find(|name| std::env::var_os(name).is_some())
        {
            anyhow::bail!(
                "{name} is set: ask Slurm for GPUs with --gpus-per-node or --gres, not --gpus or --gpus-per-task"
            );
        }
        let hosts = hosts::from_list(&list).context("SLURM_JOB_NODELIST")?;
        Ok(Some(Self {
            names: hosts.iter().map(|host| host.name.clone()).collect(),
            hosts,
        }))
    }

    pub fn holds(&self, hosts: &[Host]) -> bool {
        hosts.iter().all(|host| self.names.contains(&host.name))
    }
}

/// The hosts that the flags name, if they name any.
fn named_hosts(flags: &Flags) -> Result<Option<Vec<Host>>> {
    let from_list = flags
        .host_list
        .as_deref()
        .map(|list| hosts::from_list(list).context("--host-list"));
    from_list
        .or(flags
            .host_file
            .as_deref()
            .map(|path| Ok(hosts::from_file(path)?)))
        .transpose()
}

fn default_hosts(allocation: Option<&Allocation>) -> Result<Vec<Host>> {
    Ok(
        match (
            allocation,
            std::env::var_os("PBS_NODEFILE").or(std::env::var_os("LSB_DJOB_HOSTFILE")),
        ) {
            (Some(allocation), _) => allocation.hosts.clone(),
            (None, Some(file)) => hosts::from_file(file.as_ref())?,
            (None, None) => vec![Host::here()],
        },
    )
}

fn topology(path: &Path) -> Result<String> {
    let text = getranks::text::read(path)?;
    // Only the text reaches the nodes, so it must stand alone.
    getranks::topology::parse(&text).map_err(|error| error.in_file(path))?;
    Ok(text)
}

pub fn gather(flags: &Flags, allocation: Option<&Allocation>) -> Result<(Request, PathBuf)> {
    let config = Source::read(
        flags.config_file.as_deref().unwrap_or("quick".as_ref()),
        flags.config_override.clone(),
    )?;
    let (named, topology) = (
        named_hosts(flags)?,
        flags.topology.as_deref().map(topology).transpose()?,
    );
    if flags.resume {
        return resumed(flags, &config, named, topology);
    }
    let mut hosts = named.map_or_else(|| default_hosts(allocation), Ok)?;
    // A rank may know its node by another name than the list's, so this is no refusal.
    let names = Vec::from_iter(hosts.iter().map(|host| host.name.clone()));
    let inputs = getranks::Inputs {
        topology: flags.topology.clone(),
        ..Default::default()
    };
    if let Some(Err(error)) = flags
        .topology
        .as_ref()
        .map(|_| getranks::Site::imagine(Some(&names), 1, &inputs))
    {
        eprintln!(
            "shakedown: warning: {error}; the MPI benchmarks will fail unless the nodes' own names are in it"
        );
    }
    for host in &mut hosts {
        host.user = host.user.take().or(flags.host_username.clone());
        host.key = host.key.take().or(flags.private_key.clone());
    }
    Ok((
        Request::new(config, hosts, topology),
        flags.output_dir.clone().unwrap_or_else(fresh_path),
    ))
}

fn resumed(
    flags: &Flags,
    config: &Source,
    hosts: Option<Vec<Host>>,
    topology: Option<String>,
) -> Result<(Request, PathBuf)> {
    let latest = || {
        Path::new(OUTPUTS)
            .read_dir()
            .ok()?
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.join("run.json").exists())
            .max()
    };
    let path = flags
        .output_dir
        .clone()
        .or_else(latest)
        .ok_or(anyhow!("there is no run to resume: give its --output-dir"))?;
    let request = Request::read(&path)?;
    let names = |hosts: &[Host]| {
        std::collections::BTreeSet::from_iter(hosts.iter().map(|host| host.name.clone()))
    };
    for (what, is_same) in [
        (
            "config",
            flags.config_file.is_none() || config.text == request.config.text,
        ),
        (
            "overrides",
            config.overrides.is_empty() || config.overrides == request.config.overrides,
        ),
        (
            "hosts",
            hosts.is_none_or(|hosts| names(&hosts) == names(&request.hosts)),
        ),
        (
            "topology",
            topology.is_none() || topology == request.topology,
        ),
    ] {
        ensure!(
            is_same,
            "the run in {} did not have the same {what}; leave that flag out, or start a new run",
            path.display()
        );
    }
    Ok((request, path))
}
