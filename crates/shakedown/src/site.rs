//! The nodes that a command works on, the way to them, and what starts MPI jobs there.

use anyhow::{Context, Result};
use base::hosts::{self, Host};
use base::rails::Choice;
use base::stats::{self, Pick};
use launch::slurm::{self, Srun};
use launch::{Environment, MpiStart, Transport, flux};
use record::NodeInfo;
use record::folder::Request;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use suite::plan::{Rails, Site};

/// A shell's status for a program that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub struct Nodes {
    /// The nodes: an Ansible inventory, or a launcher's host file [default: the allocation, else
    /// this machine]
    #[arg(short = 'f', long, value_name = "FILE")]
    host_file: Option<PathBuf>,
    /// The nodes, such as n1,n[3-8]
    #[arg(short = 'l', long, value_name = "LIST", conflicts_with = "host_file")]
    host_list: Option<String>,
    /// ssh's user, where the inventory names none
    #[arg(long, value_name = "USER")]
    host_username: Option<String>,
    /// ssh's private key, where the inventory names none
    #[arg(long, value_name = "FILE")]
    private_key: Option<String>,
    /// Where the programs are copied on the nodes, if one lacks them
    #[arg(long, value_name = "DIR", default_value = "/tmp")]
    pub copy_to: PathBuf,
}

impl Nodes {
    /// The hosts that the flags name, if they name any.
    pub fn named(&self) -> Result<Option<Vec<Host>>> {
        if let Some(list) = &self.host_list {
            return Ok(Some(hosts::from_list(list).context("--host-list")?));
        }
        let Some(path) = &self.host_file else {
            return Ok(None);
        };
        let file = hosts::read(path)?;
        for warning in &file.warnings {
            crate::warn(warning);
        }
        Ok(Some(file.hosts))
    }

    /// Those hosts or the default ones, with the flags' user and key.
    pub fn complete(
        &self,
        named: Option<Vec<Host>>,
        environment: &Environment,
    ) -> Result<Vec<Host>> {
        let mut hosts = match named {
            Some(hosts) => hosts,
            None => match allocation(environment)? {
                Some(hosts) => hosts,
                None => vec![Host::local(hardware::machine::host_name())],
            },
        };
        for host in &mut hosts {
            if host.user.is_none() {
                host.user = self.host_username.clone();
            }
            if host.key.is_none() {
                host.key = self.private_key.clone();
            }
        }
        Ok(hosts)
    }
}

/// The nodes of the scheduler's job, if this runs in one. Flux may run within another's job.
pub fn allocation(environment: &Environment) -> Result<Option<Vec<Host>>> {
    if let Some(instance) = flux::Instance::find(environment)? {
        return Ok(Some(instance.hosts));
    }
    if let Some(hosts) = slurm::allocation(environment)? {
        return Ok(Some(hosts));
    }
    match environment.host_file() {
        Some(path) => Ok(Some(hosts::from_file(&path)?)),
        None => Ok(None),
    }
}

/// A scheduler serves when every host is in the job that this runs in.
pub fn transport(hosts: &[Host], environment: &Environment) -> Result<Transport> {
    if let Some(instance) = flux::Instance::find(environment)?
        && hosts.iter().all(|host| instance.rank(host).is_some())
    {
        return Ok(Transport::Flux(instance));
    }
    if let Some(allocation) = slurm::allocation(environment)? {
        let allocated: HashSet<String> = allocation.into_iter().map(|host| host.name).collect();
        if hosts.iter().all(|host| allocated.contains(&host.name)) {
            return Ok(Transport::Srun);
        }
    }
    Ok(Transport::Ssh)
}

/// The site as its nodes show it. `by_node` has what each said of itself.
pub fn describe(
    request: &Request,
    transport: &Transport,
    by_node: &[Option<&NodeInfo>],
) -> Result<Site> {
    let choice: Choice = request.adapters.as_deref().unwrap_or("all").parse()?;
    let names = request.hosts.iter().map(|host| host.name.as_str());
    let infos: Vec<&NodeInfo> = by_node.iter().flatten().copied().collect();
    let with_gpus = infos.iter().filter(|info| !info.gpus.is_empty());
    let gpus = stats::median(with_gpus.map(|info| info.gpus.len() as f64), Pick::Upper);
    let mpirun = infos.iter().find_map(|info| info.mpirun.as_ref());
    let mut inherited = suite::fleet::inherited();
    let mpi_start = match (transport, mpirun) {
        (Transport::Srun, _) => MpiStart::Srun(Srun::new(&Environment::capture(), mpirun)),
        (Transport::Flux(_), _) => MpiStart::Flux,
        (Transport::Ssh, Some(mpirun)) => {
            inherited.extend(mpirun.needs().iter().map(|&name| name.to_owned()));
            MpiStart::Mpirun(mpirun.clone())
        }
        (Transport::Ssh, None) => MpiStart::Missing,
    };
    let cores = infos.iter().map(|info| info.allowed_cores).min();
    Ok(Site {
        hosts: request.hosts.clone(),
        gpus: gpus.unwrap_or(0.0) as usize,
        rails: Rails::find(names.zip(by_node.iter().copied()), &choice),
        cores: cores.unwrap_or(1),
        mpi_start,
        inherited,
        topology: request.topology.clone(),
        allow_raw_writes: false,
        interval: None,
    })
}

/// A flag that Ctrl-C, a hang-up or a request to end sets.
pub fn stop_on_signals() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        // A second signal does not wait. The agents still end their processes, since their stdin
        // closes.
        signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED.into(), stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    Ok(stop)
}
