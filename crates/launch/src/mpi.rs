//! An MPI job, and the choice of what starts it.

use crate::slurm::Srun;
use crate::{Process, flux, hydra, intel, open_mpi, pals};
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
    /// The path of what `MPIRUN` names, or else of `mpirun` or `mpiexec`.
    pub(crate) fn locate() -> Option<PathBuf> {
        match std::env::var_os("MPIRUN") {
            Some(name) => which::which(name).ok(),
            None => which::which("mpirun").or(which::which("mpiexec")).ok(),
        }
    }

    /// Finds it on this machine.
    pub fn find() -> Option<Self> {
        let path = Self::locate()?;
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

    /// The names of the caller's variables that it needs, beyond the MPI's settings.
    pub fn needs(&self) -> &'static [&'static str] {
        if pals::recognises(self) {
            pals::NEEDS
        } else {
            &[]
        }
    }

    /// Adds its words to a process, and returns the text of its host file.
    pub(crate) fn start(&self, job: &MpiJob, process: &mut Process) -> String {
        let path = self.path.to_string_lossy();
        if open_mpi::recognises(self) {
            open_mpi::start(job, &path, process)
        } else if intel::recognises(self) {
            intel::start(job, &path, process)
        } else if pals::recognises(self) {
            pals::start(job, &path, process)
        } else {
            hydra::start(job, &path, process)
        }
    }
}

/// What starts MPI jobs at a site.
#[derive(Clone, Debug, Default)]
pub enum MpiStart {
    /// srun.
    Srun(Srun),
    /// `flux run`.
    Flux,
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
    /// Whether each node has such a job of its own.
    pub is_node_by_node: bool,
    /// Whether it only shows that the nodes work, and measures nothing.
    pub is_trial: bool,
    /// Open MPI's settings.
    pub mca: &'a BTreeMap<String, String>,
    /// The variables that every rank must get, beside the process's own.
    pub forwarded: Vec<&'a str>,
}

impl MpiStart {
    /// What people call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Srun(_) => "srun",
            Self::Flux => "flux run",
            Self::Mpirun(_) | Self::Missing => "mpirun",
        }
    }

    /// Whether the scheduler orders the nodes of such a job, so that the job's first node has to be
    /// the scheduler's first.
    pub fn orders_nodes(&self, nodes: usize, ranks_per_node: usize) -> bool {
        match self {
            Self::Srun(_) => Srun::distributes_by_block(nodes, ranks_per_node),
            Self::Flux => true,
            Self::Mpirun(_) | Self::Missing => false,
        }
    }
}

impl MpiJob<'_> {
    /// Adds the launcher's words to a process, and returns the text of its [`HOST_FILE`].
    pub fn start(&self, start: &MpiStart, process: &mut Process) -> String {
        match start {
            MpiStart::Srun(srun) => srun.start(self, process),
            MpiStart::Flux => {
                flux::start(self, process);
                String::new()
            }
            MpiStart::Missing => open_mpi::start(self, "mpirun", process),
            MpiStart::Mpirun(mpirun) => mpirun.start(self, process),
        }
    }

    /// Sets a variable that neither the config nor the caller has set.
    pub(crate) fn set_unless_given(&self, process: &mut Process, name: &str, value: &str) {
        if !self.forwarded.contains(&name) && !process.environment.contains_key(name) {
            process.environment.insert(name.into(), value.into());
        }
    }

    /// Passes Open MPI's settings where there is no `--mca`.
    pub(crate) fn set_mca_as_variables(&self, process: &mut Process) {
        for (name, value) in self.mca {
            let variable = open_mpi::variable_for(name);
            process.environment.insert(variable, value.clone());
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
