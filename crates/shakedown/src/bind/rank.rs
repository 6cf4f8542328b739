//! A rank's place among those of its node, as its launcher gives it.

use super::variable;
use anyhow::{Context, Result, bail};

/// The variables for the local rank and the number of local ranks: torchrun, Open MPI, MPICH, PALS and Slurm.
const LAUNCHERS: [[&str; 2]; 5] = [
    ["LOCAL_RANK", "LOCAL_WORLD_SIZE"],
    ["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
    ["MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"],
    ["SLURM_LOCALID", "SLURM_NTASKS_PER_NODE"],
];

#[derive(Clone, Copy)]
pub struct LocalRank {
    rank: usize,
    size: Option<usize>,
}

impl LocalRank {
    /// With no launcher, the only rank.
    pub fn find() -> Result<Self> {
        let Some([rank, size]) = LAUNCHERS
            .into_iter()
            .find(|[rank, _]| variable(rank).is_some())
        else {
            return Ok(Self {
                rank: 0,
                size: Some(1),
            });
        };
        let number = |name: &str| {
            variable(name).map(|text| {
                text.parse::<u32>()
                    .with_context(|| format!("{name}={text} is not a count"))
            })
        };
        let step = (rank == "SLURM_LOCALID")
            .then(tasks_of_slurm_step)
            .flatten();
        let size = step.map(Ok).or_else(|| number(size)).transpose()?;
        Ok(Self {
            rank: number(rank).transpose()?.unwrap_or(0) as usize,
            size: size.map(|size| size as usize),
        })
    }

    /// Which of so many GPUs, or other places, is this rank's. With more ranks than places, consecutive ranks share.
    pub fn slot(self, places: usize) -> Result<usize> {
        match self.size {
            Some(size) if size > places && self.rank < size => Ok(self.rank * places / size),
            _ if self.rank < places => Ok(self.rank),
            _ => bail!(
                "local rank {} must share one of {places} places, but the launcher does not say among how many ranks",
                self.rank
            ),
        }
    }
}

/// This node's entry in a list such as `4(x2),3`.
fn tasks_of_slurm_step() -> Option<u32> {
    let mut before: usize = variable("SLURM_NODEID")?.parse().ok()?;
    for item in variable("SLURM_STEP_TASKS_PER_NODE")?.split(',') {
        let (tasks, nodes) = item
            .trim_end_matches(')')
            .split_once("(x")
            .unwrap_or((item, "1"));
        match before.checked_sub(nodes.parse().ok()?) {
            Some(left) => before = left,
            None => return tasks.parse().ok(),
        }
    }
    None
}
