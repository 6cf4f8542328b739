//! What to run, where, and into which folder: from the flags, the scheduler, or a folder that is
//! resumed.

use super::Flags;
use anyhow::{Context, Result, anyhow};
use base::hosts::{self, Host};
use launch::Environment;
use record::folder::{self, ConfigSource, OUTPUTS, Request};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The hosts that the flags name, if they name any.
fn named_hosts(flags: &Flags) -> Result<Option<Vec<Host>>> {
    if let Some(list) = &flags.host_list {
        return Ok(Some(hosts::from_list(list).context("--host-list")?));
    }
    if let Some(path) = &flags.host_file {
        return Ok(Some(hosts::from_file(path)?));
    }
    Ok(None)
}

/// The nodes of the scheduler's job, or else this machine.
fn default_hosts(environment: &Environment) -> Result<Vec<Host>> {
    if let Some(hosts) = launch::slurm::allocation(environment)? {
        return Ok(hosts);
    }
    match environment.host_file() {
        Some(path) => Ok(hosts::from_file(&path)?),
        None => Ok(vec![Host::local(hardware::machine::host_name())]),
    }
}

fn read_topology(path: &Path) -> Result<String> {
    let text = base::text::read(path)?;
    // Only the text reaches the nodes, so it must stand alone.
    getranks::topology::parse(&text).map_err(|error| error.in_file(path))?;
    Ok(text)
}

/// A rank may know its node by another name than the list's, so a missing host is no refusal.
fn warn_of_hosts_outside(topology: &Path, hosts: &[Host]) {
    let inputs = getranks::Inputs {
        topology: Some(topology.to_owned()),
        ..Default::default()
    };
    if let Err(error) = getranks::Site::imagine(Some(&hosts::names(hosts)), 1, &inputs) {
        crate::warn(format_args!(
            "{error}; the MPI benchmarks will fail unless the nodes' own names are in it"
        ));
    }
}

/// The request, and the folder for its results.
pub fn gather(flags: &Flags, environment: &Environment) -> Result<(Request, PathBuf)> {
    let name = flags.config_file.as_deref().unwrap_or("quick".as_ref());
    let config = suite::config::read_source(name, flags.config_override.clone())?;
    let named = named_hosts(flags)?;
    let topology = flags.topology.as_deref().map(read_topology).transpose()?;
    if flags.resume {
        return resumed(flags, &config, named, topology);
    }

    let mut hosts = match named {
        Some(hosts) => hosts,
        None => default_hosts(environment)?,
    };
    if let Some(path) = &flags.topology {
        warn_of_hosts_outside(path, &hosts);
    }
    for host in &mut hosts {
        if host.user.is_none() {
            host.user = flags.host_username.clone();
        }
        if host.key.is_none() {
            host.key = flags.private_key.clone();
        }
    }
    let path = flags.output_dir.clone().unwrap_or_else(folder::fresh_path);
    let mut request = Request::new(config, hosts, topology);
    request.adapters = flags.adapters.as_ref().map(ToString::to_string);
    Ok((request, path))
}

fn latest_run() -> Option<PathBuf> {
    let paths = Path::new(OUTPUTS)
        .read_dir()
        .ok()?
        .flatten()
        .map(|entry| entry.path());
    paths.filter(|path| folder::holds_run(path)).max()
}

fn resumed(
    flags: &Flags,
    config: &ConfigSource,
    hosts: Option<Vec<Host>>,
    topology: Option<String>,
) -> Result<(Request, PathBuf)> {
    let path = flags.output_dir.clone().or_else(latest_run);
    let path = path.context("there is no run to resume: give its --output-dir")?;
    let request = Request::read(&path)?;
    let names = |hosts: &[Host]| -> BTreeSet<String> { hosts::names(hosts).into_iter().collect() };
    let refuse = |what: &str| {
        Err(anyhow!(
            "the run in {} did not have the same {what}; leave that flag out, or start a new run",
            path.display()
        ))
    };
    if flags.config_file.is_some() && config.text != request.config.text {
        return refuse("config");
    }
    if !config.overrides.is_empty() && config.overrides != request.config.overrides {
        return refuse("overrides");
    }
    if hosts.is_some_and(|hosts| names(&hosts) != names(&request.hosts)) {
        return refuse("hosts");
    }
    if topology.is_some() && topology != request.topology {
        return refuse("topology");
    }
    let adapters = flags.adapters.as_ref().map(ToString::to_string);
    if adapters.is_some() && adapters != request.adapters {
        return refuse("adapters");
    }
    Ok((request, path))
}
