//! PALS, the mpiexec of Cray systems that have no Slurm.

use crate::{HOST_FILE, Launcher, MpiJob, Mpirun, Process, pbs};

pub const LAUNCHER: Launcher = Launcher {
    name: "mpiexec (PALS)",
    mark: Some("PALS_RANKID"),
    rank: "PALS_RANKID",
    size: None,
    local_rank: Some("PALS_LOCAL_RANKID"),
    local_size: Some("PALS_LOCAL_SIZE"),
    own_settings: &[],
};

/// Its daemons start ranks only for the job that has their node.
pub const NEEDS: &[&str] = &[pbs::SCHEDULER.job_id, "PALS_PMI"];

pub fn recognises(mpirun: &Mpirun) -> bool {
    ["mpiexec version", "mpirun version"]
        .iter()
        .any(|start| mpirun.version.starts_with(start))
}

/// Adds mpiexec's words to a process, and returns the text of its host file.
///
/// PALS passes the whole environment on by itself.
pub fn start(job: &MpiJob, mpiexec: &str, process: &mut Process) -> String {
    // A copy of a program in PALS's own folder would not find the files that belong beside it.
    process.args([mpiexec, "--no-transfer", "--wdir", "/", "--hostfile"]);
    process.input("", HOST_FILE);
    process.args(["-n", &job.ranks().to_string()]);
    process.args(["--ppn", &job.ranks_per_node.to_string()]);
    process.args([
        "--cpu-bind",
        if job.binds_to_cores { "core" } else { "none" },
    ]);

    let lines = job.hosts.iter().map(|host| format!("{}\n", host.address));
    lines.collect()
}
