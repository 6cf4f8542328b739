//! GPUs and RDMA adapters, and how near they are to one another.

use crate::{Sysfs, text};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// PCI's numbers for the vendors.
const NVIDIA: &str = "0x10de";
const AMD: &str = "0x1002";
/// Display controllers, and the class of AMD's Instinct MI300.
const GPU_CLASSES: [&str; 2] = ["0x03", "0x1200"];

/// A device on the PCI tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PciDevice {
    /// Its address, such as `0000:07:00.0`.
    pub bus_id: String,
    /// Its NUMA node, where the firmware tells.
    pub numa_node: Option<usize>,
    /// Its folder, whose ancestors are the bridges above it.
    pub path: PathBuf,
}

impl PciDevice {
    pub(crate) fn at(link: &Path) -> Option<Self> {
        let path = link.canonicalize().ok()?;
        let numa_node = text(&path.join("numa_node")).and_then(|node| node.parse().ok());
        Some(Self {
            bus_id: path.file_name()?.to_string_lossy().into_owned(),
            numa_node,
            path,
        })
    }

    /// Greater for nearer devices: the bridges that they share, and then whether they share a NUMA
    /// node.
    pub fn nearness(&self, other: &Self) -> (usize, bool) {
        let folders = self.path.iter().zip(&other.path);
        let shared_bridges = folders.take_while(|(own, others)| own == others).count();
        (shared_bridges, self.numa_node == other.numa_node)
    }

    /// Whether it is AMD's.
    pub fn is_amd(&self) -> bool {
        text(&self.path.join("vendor")).is_some_and(|vendor| vendor == AMD)
    }
}

/// An InfiniBand or RoCE adapter, as its first port shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Adapter {
    /// Its name, such as `mlx5_0`.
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

impl Adapter {
    fn read(name: String, folder: &Path) -> Self {
        let of_port = |file: &str| text(&folder.join("ports/1").join(file)).unwrap_or_default();
        // A rate is like `200 Gb/sec (4X HDR)`.
        let rate = of_port("rate");
        let gigabits = rate.split(' ').next().unwrap_or_default();
        Self {
            name,
            device: PciDevice::at(&folder.join("device")),
            active: of_port("state").contains("ACTIVE"),
            is_infiniband: of_port("link_layer") == "InfiniBand",
            gbits_per_s: gigabits.parse().unwrap_or(0.0),
        }
    }
}

/// Whether the PCI device in this folder is one of a vendor's GPUs.
fn is_gpu_of(vendor: &str, folder: &Path) -> bool {
    if text(&folder.join("vendor")).as_deref() != Some(vendor) {
        return false;
    }
    let class = text(&folder.join("class")).unwrap_or_default();
    GPU_CLASSES.iter().any(|start| class.starts_with(start))
}

/// The PCI address of one of ROCm's agents, if it is a GPU.
fn bus_id_of_gpu_agent(folder: &Path) -> Option<String> {
    let properties = text(&folder.join("properties"))?;
    let property = |key: &str| {
        properties
            .lines()
            .find_map(|line| line.strip_prefix(key)?.trim().parse::<u32>().ok())
    };
    // The CPUs are agents too, and have no SIMD units of this kind.
    if property("simd_count ")? == 0 {
        return None;
    }
    let domain = property("domain ")?;
    let location = property("location_id ")?;
    let bus = location >> 8;
    let device = (location >> 3) & 31;
    Some(format!("{domain:04x}:{bus:02x}:{device:02x}.0"))
}

impl Sysfs {
    /// The device at a PCI address.
    pub fn pci_device(&self, bus_id: &str) -> Option<PciDevice> {
        PciDevice::at(&self.path("bus/pci/devices").join(bus_id))
    }

    /// The firmware's name for the physical slot that holds a device, or the switch above it.
    pub fn slot_of(&self, device: &PciDevice) -> Option<String> {
        let slots = self.list("bus/pci/slots");
        for folder in device.path.ancestors() {
            // A slot's address has no function.
            let (address, _function) = folder.file_name()?.to_str()?.rsplit_once('.')?;
            for (name, slot) in &slots {
                if text(&slot.join("address")).is_some_and(|own| own == address) {
                    return Some(name.clone());
                }
            }
        }
        None
    }

    /// NVIDIA's GPUs in PCI order or, with none of those, AMD's in the order of ROCm's numbers.
    pub fn gpus(&self) -> Vec<PciDevice> {
        let nvidia = self.gpus_of(NVIDIA);
        if !nvidia.is_empty() {
            return nvidia;
        }
        let known_to_rocm = self.rocm_agents();
        if !known_to_rocm.is_empty() {
            return known_to_rocm;
        }
        self.gpus_of(AMD)
    }

    /// One vendor's GPUs, in PCI order.
    fn gpus_of(&self, vendor: &str) -> Vec<PciDevice> {
        self.list("bus/pci/devices")
            .iter()
            .filter(|(_, folder)| is_gpu_of(vendor, folder))
            .filter_map(|(_, folder)| PciDevice::at(folder))
            .collect()
    }

    /// The GPUs among the kernel driver's agents, in the order of the agents' numbers.
    fn rocm_agents(&self) -> Vec<PciDevice> {
        let mut by_number = BTreeMap::new();
        for (name, folder) in self.list("class/kfd/kfd/topology/nodes") {
            if let Ok(number) = name.parse::<u32>()
                && let Some(bus_id) = bus_id_of_gpu_agent(&folder)
                && let Some(device) = self.pci_device(&bus_id)
            {
                by_number.insert(number, device);
            }
        }
        by_number.into_values().collect()
    }

    /// The adapters, in the natural order of their names.
    pub fn adapters(&self) -> Vec<Adapter> {
        let mut folders = self.list("class/infiniband");
        // They are in the order of the alphabet, so a stable sort by length puts mlx5_2 before
        // mlx5_10.
        folders.sort_by_key(|(name, _)| {
            let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
            (stem.to_owned(), name.len())
        });
        folders
            .into_iter()
            .map(|(name, folder)| Adapter::read(name, &folder))
            .collect()
    }
}
