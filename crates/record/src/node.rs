//! A node's hardware and software, as `shakedown node info` prints them.

use crate::health::Health;
use launch::Mpirun;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// One node. It is stored in result folders, so every field has a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[doc(hidden)]
pub struct NodeInfo {
    /// Its own name for itself.
    pub hostname: String,
    /// The same for nodes that share a kernel, as containers do. It changes at each boot.
    pub machine: String,
    /// Shakedown's version and commit there.
    pub shakedown: String,
    /// The compiler that built it.
    pub compiler: String,
    /// The distribution.
    pub os: String,
    /// The kernel's release.
    pub kernel: String,
    /// The vendor, product and firmware version of the machine.
    pub system: BTreeMap<String, String>,
    /// The processor's name.
    pub cpu: String,
    /// Physical cores.
    pub cores: usize,
    /// The CPUs that benchmarks may run on.
    pub allowed_cpus: String,
    /// The cores among those, or what a container's quota allows if that is less.
    pub allowed_cores: usize,
    /// The first CPU's caches.
    pub caches: Vec<String>,
    /// The policy for CPU clocks.
    pub governor: Option<String>,
    /// The policy for transparent huge pages.
    pub huge_pages: Option<String>,
    /// Main memory.
    pub memory_bytes: u64,
    /// The CPUs of each NUMA node.
    pub numa_nodes: BTreeMap<usize, String>,
    /// GPUs, in the vendor's order.
    pub gpus: Vec<Device>,
    /// Why CUDA and HIP find none, if they do not.
    pub no_gpu: Option<String>,
    /// What the vendor's driver says of each GPU at this moment.
    pub gpu_status: Vec<GpuStatus>,
    /// InfiniBand and RoCE adapters.
    pub rdma_adapters: Vec<Device>,
    /// Network interfaces that have hardware.
    pub interfaces: Vec<Device>,
    /// The adapters of every family that could carry a job's messages.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub network_adapters: Vec<base::rails::Adapter>,
    /// Block devices that have hardware.
    pub disks: Vec<Device>,
    /// The types of the mounted file systems that are on a disk or a server.
    pub file_systems: BTreeSet<String>,
    /// The path of each tool that was found.
    pub tools: BTreeMap<String, PathBuf>,
    /// `mpirun`, or what `MPIRUN` names.
    pub mpirun: Option<Mpirun>,
    /// What its parts say of their health. The first releases did not read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
}

/// A device, with what sysfs says of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Device {
    /// Its name or PCI address.
    pub name: String,
    /// The attributes that could be read.
    #[serde(flatten)]
    pub attributes: BTreeMap<String, String>,
}

/// One GPU, as its driver describes it. What the driver does not report is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[doc(hidden)]
pub struct GpuStatus {
    /// The product's name.
    pub name: Option<String>,
    /// The driver's version.
    pub driver: Option<String>,
    /// The firmware's version.
    pub vbios: Option<String>,
    /// Its readings, by name.
    pub readings: BTreeMap<String, f64>,
}

impl NodeInfo {
    /// What nodes have in common when their figures should agree. A lost GPU or memory module does
    /// not change it.
    pub fn kind(&self) -> String {
        match self
            .gpus
            .first()
            .and_then(|gpu| gpu.attributes.get("device"))
        {
            Some(gpu) => format!("{}, GPU {gpu}", self.cpu),
            None => self.cpu.clone(),
        }
    }

    /// What a technician finds one of its GPUs by, such as `serial 1650003`, `slot 4` and its PCI
    /// address.
    pub fn marks_of_gpu(&self, index: usize) -> Vec<String> {
        let Some(gpu) = self.gpus.get(index) else {
            return Vec::new();
        };
        let mut marks = Vec::new();
        for part in self.health.iter().flat_map(|health| &health.components) {
            if part.name == gpu.name && !part.label.is_empty() {
                marks.push(part.label.clone());
            }
        }
        if let Some(slot) = gpu.attributes.get("slot") {
            marks.push(format!("slot {slot}"));
        }
        marks.push(gpu.name.clone());
        marks
    }

    /// The reason for a skip, if this tool is missing.
    pub fn lacks_tool(&self, tool: &str) -> Option<String> {
        if self.tools.contains_key(tool) {
            return None;
        }
        Some(format!("{tool} is not installed"))
    }

    /// The reason to skip what needs a GPU, if the node has none.
    pub fn lacks_gpu(&self) -> Option<String> {
        self.no_gpu.as_ref().map(|why| format!("no GPU: {why}"))
    }
}
