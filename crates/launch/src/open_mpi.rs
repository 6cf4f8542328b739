//! Open MPI's mpirun.

use crate::loss::{Loss, word_after};
use crate::{HOST_FILE, Launcher, MpiJob, Mpirun, Process};
use std::collections::BTreeSet;

pub const LAUNCHER: Launcher = Launcher {
    name: "mpirun (Open MPI)",
    mark: Some("OMPI_COMM_WORLD_SIZE"),
    rank: "OMPI_COMM_WORLD_RANK",
    size: Some("OMPI_COMM_WORLD_SIZE"),
    local_rank: Some("OMPI_COMM_WORLD_LOCAL_RANK"),
    local_size: Some("OMPI_COMM_WORLD_LOCAL_SIZE"),
    own_settings: &[
        "rmaps",
        "hwloc",
        "yield_when_idle",
        "oversubscribe",
        "pmix",
        "shmem_RUNTIME",
        "_plm",
        "_num_",
        "oob_tcp_keepalive",
    ],
};

pub const SLURM_PLUGIN: &str = "pmix";
pub const HELPERS: [&str; 2] = ["orted", "prted"];
/// What `mpirun` is, in versions 4 and 5. On its own node it starts the ranks itself.
pub const FRONT_ENDS: [&str; 2] = ["orterun", "prte"];
/// A helper that is cut off from mpirun ends itself and its ranks after 50 s, and not 6 minutes.
pub const KEEPALIVE: [(&str, &str); 3] = [
    ("oob_tcp_keepalive_time", "20"),
    ("oob_tcp_keepalive_intvl", "5"),
    ("oob_tcp_keepalive_probes", "6"),
];
const BINDING_SETTING: &str = "hwloc_base_binding_policy";

pub fn recognises(mpirun: &Mpirun) -> bool {
    ["Open MPI", "OpenRTE", "Spectrum"]
        .iter()
        .any(|name| mpirun.version.contains(name))
}

pub fn loss(log: &str) -> Option<Loss> {
    if let Some((_, rest)) = log.split_once("noticed that process rank") {
        let signal = word_after(rest, "signal")?;
        return Some(Loss::of_rank(word_after(rest, "on node")?, signal));
    }
    let (_, rest) = log.split_once("Remote daemon:")?;
    Some(Loss {
        host: word_after(rest, "on node")?.to_owned(),
        what: "mpirun lost its helper there".to_owned(),
    })
}

/// The variable that has the effect of `--mca NAME`.
pub fn variable_for(setting: &str) -> String {
    format!("OMPI_MCA_{setting}")
}

/// Adds mpirun's words to a process, and returns the text of its host file.
pub fn start(job: &MpiJob, mpirun: &str, process: &mut Process) -> String {
    let mut exported: BTreeSet<String> = process.environment.keys().cloned().collect();
    exported.extend(job.forwarded.iter().map(|&name| name.to_owned()));

    process.args([mpirun, "--allow-run-as-root", "--wdir", "/", "--hostfile"]);
    process.input("", HOST_FILE);
    process.args(["-n", &job.ranks().to_string()]);
    process.args(["--map-by", &format!("ppr:{}:node", job.ranks_per_node)]);
    // mpirun refuses a second binding beside the user's own.
    let user_binds =
        job.mca.contains_key(BINDING_SETTING) || exported.contains(&variable_for(BINDING_SETTING));
    if !user_binds {
        let binding = if job.binds_to_cores {
            "core:overload-allowed"
        } else {
            "none"
        };
        process.args(["--bind-to", binding]);
    }
    for (name, value) in job.mca {
        process.args(["--mca", name, value]);
    }
    for name in &exported {
        // mpirun passes its own variables on by itself.
        if !name.starts_with("OMPI_") {
            process.args(["-x", name]);
        }
    }

    let line = |address| format!("{address} slots={}\n", job.ranks_per_node);
    job.addresses().into_iter().map(line).collect()
}
