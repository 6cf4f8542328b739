//! An MPI job, and the choice of what starts it.

use crate::{Process, hydra, open_mpi, slurm};
use base::hosts::Host;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The name of the input file that lists a job's nodes.
pub const HOST_FILE: &str = "hosts";

/// An MPI's own launcher.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mpirun {
    /// Its path.
    pub path: PathBuf,
    /// The start of what its `--version` prints.
    pub version: String,
}

impl Mpirun {
    /// Finds `mpirun`, or what `MPIRUN` names, on this machine.
    pub fn find() -> Option<Self> {
        let path = which::which(std::env::var_os("MPIRUN").unwrap_or("mpirun".into())).ok()?;
        let output = std::process::Command::new(&path)
            .arg("--version")
            .output()
            .ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let words: Vec<&str> = text
            .lines()
            .take(2)
            .flat_map(str::split_whitespace)
            .collect();
        Some(Self {
            path,
            version: words.join(" "),
        })
    }

    /// The plugin through which srun starts this MPI's ranks.
    pub(crate) fn slurm_plugin(&self) -> &'static str {
        if open_mpi::recognises(self) {
            open_mpi::SLURM_PLUGIN
        } else {
            hydra::SLURM_PLUGIN
        }
    }
}

/// What starts MPI jobs at a site.
#[derive(Clone, Debug, Default)]
pub enum MpiStart {
    /// srun, with the plugin for the site's MPI if that is known.
    Srun(Option<String>),
    /// The MPI's own launcher.
    Mpirun(Mpirun),
    /// Nothing was found. A plan shows Open MPI's command.
    #[default]
    Missing,
}

/// The ranks of one job.
pub struct MpiJob<'a> {
    /// Its nodes. The launcher runs on the first, and so does rank 0.
    pub hosts: Vec<&'a Host>,
    /// The number of ranks on each.
    pub ranks_per_node: usize,
    /// Whether each rank is bound to a core.
    pub binds_to_cores: bool,
    /// Open MPI's settings.
    pub mca: &'a BTreeMap<String, String>,
    /// The variables that every rank must get, beside the process's own.
    pub forwarded: Vec<&'a str>,
}

impl MpiJob<'_> {
    /// Adds the launcher's words to a process, and returns the text of its [`HOST_FILE`].
    pub fn start(&self, start: &MpiStart, process: &mut Process) -> String {
        match start {
            MpiStart::Srun(plugin) => slurm::start(self, plugin.as_deref(), process),
            MpiStart::Missing => open_mpi::start(self, "mpirun", process),
            MpiStart::Mpirun(mpirun) => {
                let path = mpirun.path.to_string_lossy();
                if open_mpi::recognises(mpirun) {
                    open_mpi::start(self, &path, process)
                } else {
                    hydra::start(self, &path, process)
                }
            }
        }
    }

    pub(crate) fn ranks(&self) -> usize {
        self.hosts.len() * self.ranks_per_node
    }

    /// What mpirun calls the nodes. A job on one node needs no ssh.
    pub(crate) fn addresses(&self) -> Vec<&str> {
        if self.hosts.len() == 1 {
            return vec!["localhost"];
        }
        self.hosts
            .iter()
            .map(|host| host.address.as_str())
            .collect()
    }
}
