//! Hydra, the mpiexec of MPICH and of the MPIs that are built on it.

use crate::loss::{Loss, word_after};
use crate::{HOST_FILE, Launcher, MpiJob, Process};

pub const LAUNCHER: Launcher = Launcher {
    name: "mpiexec (PMI)",
    // srun sets PMI_SIZE too.
    mark: Some("MPI_LOCALNRANKS"),
    rank: "PMI_RANK",
    size: Some("PMI_SIZE"),
    local_rank: Some("MPI_LOCALRANKID"),
    local_size: Some("MPI_LOCALNRANKS"),
    own_settings: &["MPIR_CVAR_CH3_"],
};

pub const SLURM_PLUGIN: &str = "pmi2";

pub const HELPER: &str = "hydra_pmi_proxy";

/// Hydra gives a signal's number and an exit status alike, and only its last line tells them apart.
pub fn loss(log: &str) -> Option<Loss> {
    let host = word_after(log, "RUNNING AT")?;
    let signal = word_after(log, "(signal")?.trim_end_matches(')');
    if word_after(log, "EXIT CODE:")?.parse::<u8>().ok()? % 128 != signal.parse::<u8>().ok()? {
        return None;
    }
    Some(Loss::of_rank(host, signal))
}

/// Adds mpiexec's words to a process, and returns the text of its host file.
///
/// Hydra passes the whole environment on by itself.
pub fn start(job: &MpiJob, mpiexec: &str, process: &mut Process) -> String {
    process.args([mpiexec, "-wdir", "/", "-f"]);
    process.input("", HOST_FILE);
    process.args(["-n", &job.ranks().to_string()]);
    process.args(["-bind-to", if job.binds_to_cores { "core" } else { "none" }]);
    host_file(job)
}

pub fn host_file(job: &MpiJob) -> String {
    let line = |address| format!("{address}:{}\n", job.ranks_per_node);
    job.addresses().into_iter().map(line).collect()
}
