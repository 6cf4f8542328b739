//! The benchmarks' placements: derived from the topology, or chosen by hand and held to each
//! benchmark's rule.

mod bisection;
mod pair;
mod rails;
mod splits;
mod star;

use crate::cut::{self, Narrowest};
use crate::placement::Placement;
use crate::topology::{self, SlurmAddress, Topology};
use crate::{Fabric, Layout, Rank, Result, distance};
use base::refuse;
pub use bisection::Bisection;
pub use pair::{Pair, PairCase};
pub use splits::Splits;
pub use star::{Star, StarUse};
use std::cell::OnceCell;
use std::path::{Path, PathBuf};

/// The most ranks of an imagined job.
const MAX_RANKS: usize = 20_000_000;

/// Where to learn about the machine. Each is optional.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The offeror's choices.
    pub placement: Option<PathBuf>,
    /// The interconnect. It overrides the placement file's.
    pub topology: Option<PathBuf>,
    /// Each node's place in Slurm's topology, which serves when no file does.
    pub slurm: Vec<SlurmAddress>,
}

/// A job on its machine.
#[derive(Debug)]
pub struct Site {
    layout: Layout,
    placement: Placement,
    topology: Topology,
    narrowest: OnceCell<Narrowest>,
}

impl Site {
    /// Reads the files for a job with this layout.
    pub fn open(layout: Layout, inputs: &Inputs) -> Result<Self> {
        let (placement, topology) = Self::read(inputs, Some(layout.hosts()))?;
        Self::new(layout, placement, topology)
    }

    /// Reads the files for an imagined job of `ppn` ranks on each of `hosts`, or on all the
    /// topology's hosts.
    pub fn imagine(hosts: Option<&[String]>, ppn: usize, inputs: &Inputs) -> Result<Self> {
        let (placement, topology) = Self::read(inputs, hosts)?;
        let hosts = hosts.unwrap_or(topology.fabric.host_names());
        if hosts.len().saturating_mul(ppn) > MAX_RANKS {
            refuse!(
                "{} hosts of {ppn} ranks are past the limit of {MAX_RANKS} ranks",
                hosts.len()
            );
        }
        let host_of_rank = hosts
            .iter()
            .flat_map(|host| std::iter::repeat_n(host.as_str(), ppn));
        let layout = Layout::new(host_of_rank);
        let mut site = Self::new(layout, placement, topology)?;
        site.deal_adapters(ppn);
        Ok(site)
    }

    /// Deals each node's ranks to the adapters that the topology names, where it has several.
    fn deal_adapters(&mut self, ppn: usize) {
        let fabric = &self.topology.fabric;
        let cables = fabric.cables_of_hosts();
        if cables.iter().any(|own| own.len() > 1) {
            let mut adapters = Vec::new();
            for own in &cables {
                for rank in 0..ppn {
                    let cable = own.get(rank % own.len().max(1));
                    adapters.push(
                        cable
                            .and_then(|&cable| fabric.adapter(cable))
                            .map(str::to_owned),
                    );
                }
            }
            self.layout.set_adapters(adapters);
        }
    }

    fn read(inputs: &Inputs, hosts: Option<&[String]>) -> Result<(Placement, Topology)> {
        let placement = match &inputs.placement {
            Some(file) => Placement::read(file)?,
            None => Placement::default(),
        };
        let topology = if let Some(file) = &inputs.topology {
            topology::read(file, hosts)?
        } else if let Some(file) = placement.topology() {
            topology::read(&file, hosts).map_err(|error| placement.with_origin(error))?
        } else if let Some(hosts) = hosts {
            topology::from_slurm(&inputs.slurm)?.unwrap_or_else(|| Topology::none(hosts))
        } else {
            refuse!("give --topology, --hosts, or a placement file that names a topology")
        };
        Ok((placement, topology))
    }

    fn new(layout: Layout, placement: Placement, mut topology: Topology) -> Result<Self> {
        if topology.fabric.host_names() != layout.hosts() {
            let in_file = |error: crate::Error| match &topology.file {
                Some(file) if placement.topology().as_ref() == Some(file) => {
                    placement.with_origin(error.in_file(file))
                }
                Some(file) => error.in_file(file),
                None => error,
            };
            topology.fabric = topology.fabric.for_job(layout.hosts()).map_err(in_file)?;
        }
        if let Some(nodes) = distance::unconnected(&topology.fabric) {
            let [a, b] = nodes.map(|node| &layout.hosts()[node]);
            topology.warnings.push(format!(
                "the topology has no path between {a} and {b}, so the farthest pair and the cut \
                 may be wrong; add the switches that join them"
            ));
        }
        Ok(Self {
            layout,
            placement,
            topology,
            narrowest: OnceCell::new(),
        })
    }

    /// The job's ranks and nodes.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The interconnect. Its fabric's hosts are the layout's nodes, under the same numbers.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The placement file that was read.
    pub fn placement_file(&self) -> Option<&Path> {
        let path = self.placement.path.as_path();
        if path.as_os_str().is_empty() {
            None
        } else {
            Some(path)
        }
    }

    /// The narrowest cut of the whole job, which is found once.
    fn narrowest(&self) -> &Narrowest {
        self.narrowest.get_or_init(|| cut::narrowest(self.fabric()))
    }

    fn fabric(&self) -> &Fabric {
        &self.topology.fabric
    }

    /// For each rank of the job, whether it is one of these or, in a job on several nodes, shares a
    /// node with one.
    fn with_their_nodes(&self, ranks: &[Rank]) -> Vec<bool> {
        let layout = &self.layout;
        let unit_of = |rank| {
            if layout.nodes() == 1 {
                rank
            } else {
                layout.node_of(rank)
            }
        };
        let mut marked = vec![false; layout.size()];
        for &rank in ranks {
            marked[unit_of(rank)] = true;
        }
        (0..layout.size())
            .map(|rank| marked[unit_of(rank)])
            .collect()
    }
}
