//! A node's hardware and software: what `shakedown node info` prints, and what decides a skip.

use hardware::{Sysfs, fold_cpus, machine, text};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use sysinfo::System;

/// The programs that benchmarks and modes start.
const TOOLS: [&str; 6] = [
    "fio",
    "ib_write_bw",
    "numactl",
    "python3",
    "srun",
    "torchrun",
];

/// One node. It is stored in result folders, so every field has a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeInfo {
    /// Its own name for itself.
    pub hostname: String,
    /// Shakedown's version and commit there.
    pub shakedown: String,
    /// What compiled it.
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
    /// The cores among those.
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
    pub gpu_status: Vec<hardware::GpuStatus>,
    /// InfiniBand and RoCE adapters.
    pub rdma_adapters: Vec<Device>,
    /// Network interfaces that have hardware.
    pub interfaces: Vec<Device>,
    /// Block devices that have hardware.
    pub disks: Vec<Device>,
    /// The types of the mounted file systems that are on a disk or a server.
    pub file_systems: BTreeSet<String>,
    /// Where each of the tools that were found is.
    pub tools: BTreeMap<String, PathBuf>,
    /// `mpirun`, or what `MPIRUN` names.
    pub mpirun: Option<Mpirun>,
}

/// A device, with what sysfs says of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Device {
    /// Its name or PCI address.
    pub name: String,
    /// The attributes that could be read.
    #[serde(flatten)]
    pub attributes: BTreeMap<String, String>,
}

/// An MPI's launcher.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mpirun {
    /// Where it is.
    pub path: PathBuf,
    /// What `--version` starts with.
    pub version: String,
}

impl Mpirun {
    fn find() -> Option<Self> {
        let path = which::which(std::env::var_os("MPIRUN").unwrap_or("mpirun".into())).ok()?;
        let output = std::process::Command::new(&path)
            .arg("--version")
            .output()
            .ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let version =
            Vec::from_iter(text.lines().take(2).flat_map(str::split_whitespace)).join(" ");
        Some(Self { path, version })
    }

    /// Whether it takes Open MPI's flags, and not Hydra's.
    pub fn is_open_mpi(&self) -> bool {
        ["Open MPI", "OpenRTE", "Spectrum"]
            .iter()
            .any(|name| self.version.contains(name))
    }
}

/// What tells one build of Shakedown from another.
pub fn build() -> String {
    format!("{} ({})", record::VERSION, record::COMMIT)
}

/// The readable ones of some files under a folder, by their last names.
fn attributes(folder: &std::path::Path, files: &[&str]) -> BTreeMap<String, String> {
    let read = |file: &&str| {
        Some((
            file.rsplit('/').next()?.to_owned(),
            text(&folder.join(file))?,
        ))
    };
    files.iter().filter_map(read).collect()
}

fn cache(folder: &std::path::Path) -> Option<String> {
    let [level, kind, size] = ["level", "type", "size"].map(|file| text(&folder.join(file)));
    Some(format!("L{} {} {}", level?, kind?.to_lowercase(), size?))
}

/// The type in a line of `/proc/mounts`, unless it is the kernel's own.
fn file_system(line: &str) -> Option<String> {
    let [source, _, kind, ..] = Vec::from_iter(line.split(' '))[..] else {
        return None;
    };
    (source.contains('/') || ["gpfs", "beegfs", "wekafs", "zfs"].contains(&kind))
        .then(|| kind.to_owned())
}

impl NodeInfo {
    /// This node.
    pub fn here() -> Self {
        // A driver that is there and broken is no reason to skip: the benchmarks fail on it.
        let no_gpu = if let Err(gpu::Error::Unavailable(why)) = gpu::Gpus::find() {
            Some(why)
        } else {
            None
        };
        Self {
            mpirun: Mpirun::find(),
            no_gpu,
            gpu_status: hardware::Telemetry::open().read(),
            ..Self::hardware()
        }
    }

    /// All that can be learned without starting a program or a driver.
    pub(crate) fn hardware() -> Self {
        let sysfs = Sysfs::here();
        let device = |name: String, folder: PathBuf, files: &[&str]| Device {
            name,
            attributes: attributes(&folder, files),
        };
        let devices = |folder: &str, files: &[&str]| {
            let real = sysfs
                .list(folder)
                .into_iter()
                .filter(|(_, path)| path.join("device").exists());
            Vec::from_iter(real.map(|(name, path)| device(name, path, files)))
        };
        let pci = [
            "vendor",
            "device",
            "numa_node",
            "current_link_speed",
            "current_link_width",
        ];
        let port = [
            "board_id",
            "fw_ver",
            "ports/1/state",
            "ports/1/rate",
            "ports/1/link_layer",
            "device/numa_node",
            "device/current_link_width",
        ];
        let adapter = |name: String| {
            device(
                name.clone(),
                sysfs.path("class/infiniband").join(name),
                &port,
            )
        };
        let chosen =
            |choices: String| Some(choices.split_once('[')?.1.split_once(']')?.0.to_owned());
        Self {
            hostname: machine::host_name(),
            shakedown: build(),
            os: System::long_os_version().unwrap_or_default(),
            kernel: System::kernel_version().unwrap_or_default(),
            system: attributes(
                &sysfs.path("class/dmi/id"),
                &["sys_vendor", "product_name", "bios_version"],
            ),
            cpu: machine::cpu_model(),
            cores: System::physical_core_count().unwrap_or(0),
            allowed_cpus: fold_cpus(&hardware::allowed_cpus()),
            allowed_cores: sysfs.one_of_each_core(&hardware::allowed_cpus()).len(),
            compiler: record::COMPILER.to_owned(),
            caches: sysfs
                .list("devices/system/cpu/cpu0/cache")
                .iter()
                .filter_map(|(_, path)| cache(path))
                .collect(),
            file_systems: text("/proc/mounts".as_ref())
                .unwrap_or_default()
                .lines()
                .filter_map(file_system)
                .collect(),
            governor: text(&sysfs.path("devices/system/cpu/cpu0/cpufreq/scaling_governor")),
            huge_pages: text(&sysfs.path("kernel/mm/transparent_hugepage/enabled"))
                .and_then(chosen),
            memory_bytes: machine::total_memory(),
            numa_nodes: sysfs
                .numa_nodes()
                .iter()
                .map(|node| (node.id, fold_cpus(&node.cpus)))
                .collect(),
            gpus: sysfs
                .gpus()
                .into_iter()
                .map(|gpu| device(gpu.bus_id, gpu.path, &pci))
                .collect(),
            rdma_adapters: sysfs
                .adapters()
                .into_iter()
                .map(|found| adapter(found.name))
                .collect(),
            interfaces: devices("class/net", &["operstate", "speed", "mtu"]),
            disks: devices("block", &["device/model", "size", "queue/rotational"]),
            tools: TOOLS
                .iter()
                .filter_map(|&name| Some((name.to_owned(), which::which(name).ok()?)))
                .collect(),
            ..Self::default()
        }
    }

    /// What nodes have in common when their figures should agree. A lost GPU or memory module does not change it.
    pub fn kind(&self) -> String {
        let gpu = self
            .gpus
            .first()
            .and_then(|gpu| gpu.attributes.get("device"));
        gpu.map_or(self.cpu.clone(), |gpu| format!("{}, GPU {gpu}", self.cpu))
    }

    /// The reason for a skip, if this tool is missing.
    pub fn lacks_tool(&self, tool: &str) -> Option<String> {
        (!self.tools.contains_key(tool)).then(|| format!("{tool} is not installed"))
    }
}
