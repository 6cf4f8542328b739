//! What to run, where, and into which folder: from the flags, the scheduler, or a folder that is
//! resumed.

use super::Flags;
use anyhow::{Context, Result, anyhow};
use base::hosts::{self, Host};
use launch::Environment;
use record::folder::{self, ConfigSource, OUTPUTS, Request};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// What `--directory` is short for.
const DIRECTORY_KEY: &str = "superbench.benchmarks.filesystem.parameters.directory";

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
    let mut overrides = flags.config_override.clone();
    if let Some(directory) = &flags.directory {
        overrides.push(format!("{DIRECTORY_KEY}={}", record::json!(directory)));
    }
    let config = suite::config::read_source(name, overrides)?;
    let named = flags.nodes.named()?;
    let topology = match &flags.topology {
        Some(path) => Some(getranks::topology::portable_text(path)?),
        None => None,
    };
    if flags.resume {
        return resumed(flags, &config, named, topology);
    }

    let hosts = flags.nodes.complete(named, environment)?;
    if let Some(path) = &flags.topology {
        warn_of_hosts_outside(path, &hosts);
    }
    let path = flags.output_dir.clone().unwrap_or_else(folder::fresh_path);
    let mut request = Request::new(config, hosts, topology);
    request.adapters = flags.adapters.as_ref().map(ToString::to_string);
    request.tolerance = Some(flags.strictness.tolerance);
    request.scheduler = environment.scheduler().map(str::to_owned);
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
