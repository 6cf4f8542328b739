//! The topology that srun tells each task, so that a Slurm job needs no file.

use super::Topology;
use crate::{Builder, Error, Rates, Result};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// A node's place in Slurm's topology.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlurmAddress {
    /// The node's name in the job.
    pub host: String,
    /// `SLURM_TOPOLOGY_ADDR`, such as `spine[1-2].leaf1.n2`.
    pub address: String,
    /// `SLURM_TOPOLOGY_ADDR_PATTERN`, such as `switch.switch.node`.
    pub pattern: String,
}

impl SlurmAddress {
    /// The host lists of switches above the node, from the top. Slurm leaves a level empty where it has none.
    fn levels(&self) -> Vec<&str> {
        let above = self
            .address
            .strip_suffix(&format!(".{}", self.host))
            .or(self.address.rsplit_once('.').map(|parts| parts.0));
        // Slurm does not escape the dots in a switch's name, and then the levels cannot be told apart.
        let above =
            above.filter(|above| above.split('.').count() == self.pattern.split('.').count() - 1);
        let levels = above.into_iter().flat_map(|above| above.split('.'));
        // A ring's address ends in the node's position.
        let names = levels.map(|level| {
            if self.pattern.contains(':') {
                level.split(':').next().unwrap_or(level)
            } else {
                level
            }
        });
        names.filter(|level| !level.is_empty()).collect()
    }
}

/// The topology in the addresses; `None` unless every node has a switch or block.
pub fn from_slurm(addresses: &[SlurmAddress]) -> Result<Option<Topology>> {
    if addresses.is_empty() || addresses.iter().any(|address| address.levels().is_empty()) {
        return Ok(None);
    }
    let groups = addresses
        .iter()
        .any(|address| !address.pattern.starts_with("switch"));
    let (mut builder, mut linked) = (Builder::default(), HashSet::new());
    let mut add = |address: &SlurmAddress| -> Result<()> {
        let mut lower = vec![builder.host(&address.host)?];
        for level in address
            .levels()
            .into_iter()
            .rev()
            .chain(groups.then_some("root"))
        {
            let upper = builder
                .expand(level)?
                .iter()
                .map(|name| builder.switch(name))
                .collect::<Result<Vec<_>>>()?;
            for (&a, &b) in lower.iter().flat_map(|a| upper.iter().map(move |b| (a, b))) {
                if linked.insert((a, b)) {
                    builder.link(a, b, None)?;
                }
            }
            lower = upper;
        }
        Ok(())
    };
    for address in addresses {
        add(address).map_err(|error| {
            Error::new(format!("SLURM_TOPOLOGY_ADDR on {}: {error}", address.host))
        })?;
    }
    let topology = Topology::new("slurm", builder, Rates::Unknown)?;
    Ok(Some(if groups {
        topology.of_groups("blocks or rings")
    } else {
        topology
    }))
}
