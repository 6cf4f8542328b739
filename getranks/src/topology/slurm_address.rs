//! The topology that srun tells each task, so that a Slurm job needs no file.

use super::Topology;
use crate::{Builder, Error, Rates, Result, Vertex};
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
    /// The host lists of switches above the node, from the top. Slurm leaves a level empty where it
    /// has none.
    fn levels(&self) -> Vec<&str> {
        let Some(above) = self.above_node() else {
            return Vec::new();
        };
        // Slurm does not escape the dots in a switch's name, and then the levels cannot be told
        // apart.
        if above.split('.').count() != self.pattern.split('.').count() - 1 {
            return Vec::new();
        }
        let is_ring = self.pattern.contains(':');
        let mut levels = Vec::new();
        for mut level in above.split('.') {
            if is_ring && let Some((ring, _position)) = level.split_once(':') {
                level = ring;
            }
            if !level.is_empty() {
                levels.push(level);
            }
        }
        levels
    }

    /// The address without the node's own name, which may have dots in it.
    fn above_node(&self) -> Option<&str> {
        if let Some(above) = self.address.strip_suffix(&format!(".{}", self.host)) {
            return Some(above);
        }
        let (above, _node) = self.address.rsplit_once('.')?;
        Some(above)
    }
}

/// The topology in the addresses; `None` unless every node has a switch or block.
pub fn from_slurm(addresses: &[SlurmAddress]) -> Result<Option<Topology>> {
    if addresses.is_empty() || addresses.iter().any(|address| address.levels().is_empty()) {
        return Ok(None);
    }
    let has_groups = addresses
        .iter()
        .any(|address| !address.pattern.starts_with("switch"));
    let mut builder = Builder::default();
    let mut linked = HashSet::new();
    for address in addresses {
        let mut levels = address.levels();
        // Nothing in the addresses joins blocks or rings, so one switch is assumed above them all.
        if has_groups {
            levels.insert(0, "root");
        }
        add_node(&mut builder, &mut linked, &address.host, &levels).map_err(|error| {
            Error::new(format!("SLURM_TOPOLOGY_ADDR on {}: {error}", address.host))
        })?;
    }
    let mut topology = Topology::new("slurm", builder, Rates::Unknown)?;
    if has_groups {
        topology.warn_of_groups("blocks or rings");
    }
    Ok(Some(topology))
}

/// Adds a node and the switches above it. Each is cabled to all of the next level, unless `linked`
/// shows that an earlier node added that cable.
fn add_node(
    builder: &mut Builder,
    linked: &mut HashSet<[Vertex; 2]>,
    host: &str,
    levels: &[&str],
) -> Result<()> {
    let mut lower = vec![builder.host(host)?];
    for level in levels.iter().rev() {
        let mut upper = Vec::new();
        for name in builder.expand(level)? {
            upper.push(builder.switch(&name)?);
        }
        for &a in &lower {
            for &b in &upper {
                if linked.insert([a, b]) {
                    builder.link(a, b, None)?;
                }
            }
        }
        lower = upper;
    }
    Ok(())
}
