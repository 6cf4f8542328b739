//! PyTorch's torchrun.

use crate::{Environment, Launcher, LocalRank, Process};
use base::Result;
use base::hosts::Host;

pub(crate) const LAUNCHER: Launcher = Launcher {
    name: "torchrun",
    mark: None,
    rank: "RANK",
    // Containers often set WORLD_SIZE for other reasons, so it says nothing of an MPI job.
    size: None,
    local_rank: Some("LOCAL_RANK"),
    local_size: Some("LOCAL_WORLD_SIZE"),
    own_settings: &[],
};

/// The name of the program.
pub const PROGRAM: &str = "torchrun";
const PORT: u16 = 29500;

/// Adds the words of the torchrun that runs on `hosts[node]`.
pub fn start(hosts: &[&Host], node: usize, ranks_per_node: usize, process: &mut Process) {
    process.args([PROGRAM, "--no-python"]);
    process.arg(format!("--nproc-per-node={ranks_per_node}"));
    if hosts.len() == 1 {
        process.arg("--standalone");
        return;
    }
    process.arg(format!("--nnodes={}", hosts.len()));
    process.arg(format!("--node-rank={node}"));
    process.arg(format!("--master-addr={}", hosts[0].address));
    process.arg(format!("--master-port={PORT}"));
}

/// This process's place on its node, if torchrun started it.
pub fn local_rank(environment: &Environment) -> Result<Option<LocalRank>> {
    environment.local_rank_by(&LAUNCHER)
}
