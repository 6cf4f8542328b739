//! GPUs and RDMA adapters, and how near they are to one another.

use crate::{Sysfs, text};
use std::path::{Path, PathBuf};

const NVIDIA: &str = "0x10de";
const AMD: &str = "0x1002";
/// Display controllers, and the class of AMD's Instinct MI300.
const GPU_CLASSES: [&str; 2] = ["0x03", "0x1200"];

/// A device on the PCI tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PciDevice {
    /// Such as `0000:07:00.0`.
    pub bus_id: String,
    /// Its NUMA node, where the firmware tells.
    pub numa_node: Option<usize>,
    /// Its folder, whose ancestors are the bridges above it.
    pub path: PathBuf,
}

impl PciDevice {
    fn at(link: &Path) -> Option<Self> {
        let path = link.canonicalize().ok()?;
        let numa_node = text(&path.join("numa_node")).and_then(|node| node.parse().ok());
        Some(Self {
            bus_id: path.file_name()?.to_string_lossy().into_owned(),
            numa_node,
            path,
        })
    }

    /// Greater for nearer devices: the bridges that they share, and then whether they share a NUMA node.
    pub fn nearness(&self, other: &Self) -> (usize, bool) {
        (
            self.path
                .iter()
                .zip(&other.path)
                .take_while(|(a, b)| a == b)
                .count(),
            self.numa_node == other.numa_node,
        )
    }

    /// Whether it is AMD's.
    pub fn is_amd(&self) -> bool {
        text(&self.path.join("vendor")).is_some_and(|vendor| vendor == AMD)
    }
}

/// An InfiniBand or RoCE adapter, as its first port shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Adapter {
    /// Such as `mlx5_0`.
    pub name: String,
    /// Its place; `None` for one in software.
    pub device: Option<PciDevice>,
    /// Whether the port is up.
    pub active: bool,
    /// Whether it is InfiniBand, and not Ethernet.
    pub is_infiniband: bool,
    /// The port's rate.
    pub gbits_per_s: f64,
}

impl Sysfs {
    /// The device at a PCI address.
    pub fn pci_device(&self, bus_id: &str) -> Option<PciDevice> {
        PciDevice::at(&self.0.join("bus/pci/devices").join(bus_id))
    }

    /// NVIDIA's GPUs in PCI order or, with none of those, AMD's in the order of ROCm's numbers.
    pub fn gpus(&self) -> Vec<PciDevice> {
        let of_vendor = |vendor: &str| {
            let is_gpu = |path: &Path| {
                text(&path.join("vendor")).is_some_and(|found| found == vendor)
                    && text(&path.join("class")).is_some_and(|class| {
                        GPU_CLASSES.iter().any(|start| class.starts_with(start))
                    })
            };
            Vec::from_iter(
                self.list("bus/pci/devices")
                    .iter()
                    .filter(|(_, path)| is_gpu(path))
                    .filter_map(|(_, path)| PciDevice::at(path)),
            )
        };
        [of_vendor(NVIDIA), self.rocm_agents(), of_vendor(AMD)]
            .into_iter()
            .find(|gpus| !gpus.is_empty())
            .unwrap_or_default()
    }

    /// The GPUs among the kernel driver's agents.
    fn rocm_agents(&self) -> Vec<PciDevice> {
        let agent = |(name, path): (String, PathBuf)| {
            let properties = text(&path.join("properties"))?;
            let number = |key: &str| {
                properties
                    .lines()
                    .find_map(|line| line.strip_prefix(key)?.trim().parse::<u32>().ok())
            };
            let (place, domain) = (
                number("location_id ").filter(|_| number("simd_count ") > Some(0))?,
                number("domain ")?,
            );
            let bus_id = format!("{domain:04x}:{:02x}:{:02x}.0", place >> 8, place >> 3 & 31);
            Some((name.parse::<u32>().ok()?, self.pci_device(&bus_id)?))
        };
        let agents = self
            .list("class/kfd/kfd/topology/nodes")
            .into_iter()
            .filter_map(agent);
        std::collections::BTreeMap::from_iter(agents)
            .into_values()
            .collect()
    }

    /// The adapters, in the natural order of their names.
    pub fn adapters(&self) -> Vec<Adapter> {
        let adapter = |(name, path): (String, PathBuf)| Adapter {
            name,
            device: PciDevice::at(&path.join("device")),
            active: text(&path.join("ports/1/state")).is_some_and(|state| state.contains("ACTIVE")),
            is_infiniband: text(&path.join("ports/1/link_layer"))
                .is_some_and(|layer| layer == "InfiniBand"),
            gbits_per_s: text(&path.join("ports/1/rate"))
                .and_then(|rate| rate.split(' ').next()?.parse().ok())
                .unwrap_or(0.0),
        };
        let mut adapters = Vec::from_iter(self.list("class/infiniband").into_iter().map(adapter));
        adapters.sort_by_key(|adapter| {
            (
                adapter
                    .name
                    .trim_end_matches(|c: char| c.is_ascii_digit())
                    .to_owned(),
                adapter.name.len(),
            )
        });
        adapters
    }
}
