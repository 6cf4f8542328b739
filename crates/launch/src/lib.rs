//! The ways to reach nodes and start ranks. Each has a module, which holds its command line and its
//! variables. No other crate names a launcher's flag or variable.
//!
//! The driver asks [`MpiJob`] and [`shell`] for commands. A rank asks its [`Environment`] who
//! started it, and where it stands.

pub mod builds;
pub mod draining;
mod environment;
pub mod flux;
mod hydra;
mod intel;
mod loss;
mod lsf;
mod mpi;
mod open_mpi;
mod pals;
mod pbs;
mod process;
pub mod slurm;
pub mod ssh;
pub mod steering;
pub mod task;
pub mod torchrun;

use base::hosts::Host;
pub use environment::{Environment, LargerJob, LocalRank};
pub use loss::Loss;
pub use mpi::{HOST_FILE, MpiJob, MpiStart, Mpirun};
pub use process::{Process, StepUse, Word, quote};
use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// The variables that a launcher sets in the processes that it starts.
struct Launcher {
    /// What a record calls it.
    name: &'static str,
    /// A variable that shows that it, and not an srun around it, started the process.
    mark: Option<&'static str>,
    rank: &'static str,
    size: Option<&'static str>,
    local_rank: Option<&'static str>,
    local_size: Option<&'static str>,
    /// Parts of the names of MPI settings that it makes for each job, and that are nobody's tuning.
    own_settings: &'static [&'static str],
}

/// A launcher that may run inside another comes before it.
const LAUNCHERS: [&Launcher; 7] = [
    &torchrun::LAUNCHER,
    &open_mpi::LAUNCHER,
    &lsf::LAUNCHER,
    &hydra::LAUNCHER,
    &pals::LAUNCHER,
    &flux::LAUNCHER,
    &slurm::LAUNCHER,
];

/// The variables that a batch scheduler sets in a job, and its operators' commands.
struct Scheduler {
    name: &'static str,
    drain: &'static [&'static str],
    resume: &'static [&'static str],
    job_id: &'static str,
    /// It holds the path of a file that lists the job's nodes.
    host_file: Option<&'static str>,
}

const SCHEDULERS: [&Scheduler; 4] = [
    &slurm::SCHEDULER,
    &pbs::SCHEDULER,
    &lsf::SCHEDULER,
    &flux::SCHEDULER,
];

/// Whether a launcher or a scheduler sets this variable by itself.
pub fn is_own_setting(name: &str) -> bool {
    let mut parts = LAUNCHERS.iter().flat_map(|launcher| launcher.own_settings);
    is_job_id(name) || parts.any(|part| name.contains(part))
}

/// The variables that a suite's processes get unless the user has set them.
pub fn default_settings() -> BTreeMap<String, String> {
    let setting = |(name, value): (&str, &str)| (open_mpi::variable_for(name), value.to_owned());
    open_mpi::KEEPALIVE.into_iter().map(setting).collect()
}

/// Whether a process of this name starts one job's ranks on a node, for a launcher elsewhere.
pub fn is_helper(name: &str) -> bool {
    open_mpi::HELPERS.contains(&name) || name == hydra::HELPER
}

/// Whether this variable holds a scheduler's number for the job.
pub fn is_job_id(name: &str) -> bool {
    SCHEDULERS.iter().any(|scheduler| scheduler.job_id == name)
}

/// How the driver reaches nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Transport {
    /// By ssh, or directly for this machine.
    #[default]
    Ssh,
    /// By steps of the Slurm job that the driver runs in.
    Srun,
    /// Through the brokers of the Flux instance that the driver runs in.
    Flux(flux::Instance),
}

impl Transport {
    /// The program that it uses.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ssh => "ssh",
            Self::Srun => "srun",
            Self::Flux(_) => "flux exec",
        }
    }
}

/// A command that runs shell text on a host.
pub fn shell(host: &Host, transport: &Transport, text: &str) -> Command {
    let mut command = match transport {
        Transport::Srun => return slurm::shell(&host.name, 1, text),
        Transport::Flux(instance) => instance.shell(host),
        Transport::Ssh if host.is_local => {
            let mut command = Command::new("sh");
            command.arg("-c");
            command
        }
        Transport::Ssh => ssh::shell(host),
    };
    // In a group of its own it does not get the terminal's Ctrl-C, which is the driver's to handle.
    command.arg(text).process_group(0);
    command
}
