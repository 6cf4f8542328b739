//! The benchmarks' placements: derived from the topology, or chosen by hand and held to each benchmark's rule.

mod bisection;
mod pair;
mod splits;
mod star;

use crate::cut::{self, Narrowest};
use crate::placement::Placement;
use crate::topology::{self, SlurmAddress, Topology};
use crate::{Fabric, Layout, Result, distance};
pub use bisection::Bisection;
pub use pair::{Pair, PairCase};
pub use splits::Splits;
pub use star::{Star, StarUse};
use std::cell::OnceCell;
use std::path::{Path, PathBuf};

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

    /// Reads the files for an imagined job of `ppn` ranks on each of `hosts`, or on all the topology's hosts.
    pub fn imagine(hosts: Option<&[String]>, ppn: usize, inputs: &Inputs) -> Result<Self> {
        let (placement, topology) = Self::read(inputs, hosts)?;
        let hosts = hosts.unwrap_or(topology.fabric.host_names());
        if hosts.len().saturating_mul(ppn) > 20_000_000 {
            crate::error::refuse!(
                "{} hosts of {ppn} ranks are past the limit of 20000000 ranks",
                hosts.len()
            );
        }
        let layout = Layout::new(
            hosts
                .iter()
                .flat_map(|host| std::iter::repeat_n(host.as_str(), ppn)),
        );
        Self::new(layout, placement, topology)
    }

    fn read(inputs: &Inputs, hosts: Option<&[String]>) -> Result<(Placement, Topology)> {
        let placement = inputs
            .placement
            .as_deref()
            .map(Placement::read)
            .transpose()?
            .unwrap_or_default();
        let topology = match (
            inputs.topology.clone().or_else(|| placement.topology()),
            hosts,
        ) {
            (Some(file), _) => topology::read(&file, hosts)?,
            (None, Some(hosts)) => {
                topology::from_slurm(&inputs.slurm)?.unwrap_or_else(|| Topology::none(hosts))
            }
            (None, None) => {
                crate::error::refuse!(
                    "give --topology, --hosts, or a placement file that names a topology"
                )
            }
        };
        Ok((placement, topology))
    }

    fn new(layout: Layout, placement: Placement, mut topology: Topology) -> Result<Self> {
        if topology.fabric.host_names() != layout.hosts() {
            let in_file = |error: crate::Error| {
                topology
                    .file
                    .iter()
                    .fold(error, |error, file| error.in_file(file))
            };
            topology.fabric = topology.fabric.for_job(layout.hosts()).map_err(in_file)?;
        }
        if let Some([a, b]) =
            distance::unconnected(&topology.fabric).map(|pair| pair.map(|n| &layout.hosts()[n]))
        {
            topology.warnings.push(format!(
                "the topology has no path between {a} and {b}, so the farthest pair and the cut may be wrong; \
                 add the switches that join them"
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
        Some(self.placement.path.as_path()).filter(|path| !path.as_os_str().is_empty())
    }

    fn narrowest(&self) -> &Narrowest {
        self.narrowest.get_or_init(|| cut::narrowest(self.fabric()))
    }

    fn fabric(&self) -> &Fabric {
        &self.topology.fabric
    }
}
