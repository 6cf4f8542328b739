//! Finds out a node's hardware and software.

use crate::gpus::load::Load;
use hardware::health::{DRIVER_PATIENCE, Errand, mark_stuck};
use hardware::{Sysfs, fold_cpus, machine, text};
use itertools::Itertools;
use launch::Mpirun;
use record::health::{Component, Health, Kind};
use record::{Device, GpuStatus, NodeInfo};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;
use sysinfo::System;

/// The programs that benchmarks and modes start.
const TOOLS: [&str; 8] = [
    "fio",
    "ib_write_bw",
    "numactl",
    "nvbandwidth",
    "python3",
    "srun",
    "torchrun",
    "trtexec",
];

// These files of sysfs describe each kind of device.
const SYSTEM_FILES: &[&str] = &["sys_vendor", "product_name", "bios_version"];
const GPU_FILES: &[&str] = &[
    "vendor",
    "device",
    "numa_node",
    "current_link_speed",
    "current_link_width",
];
const ADAPTER_FILES: &[&str] = &[
    "board_id",
    "fw_ver",
    "ports/1/state",
    "ports/1/rate",
    "ports/1/link_layer",
    "device/numa_node",
    "device/current_link_width",
];
const INTERFACE_FILES: &[&str] = &["operstate", "speed", "mtu"];
const DISK_FILES: &[&str] = &["device/model", "size", "queue/rotational"];

/// These file systems are real, though their source is no path.
const NAMED_FILE_SYSTEMS: [&str; 4] = ["gpfs", "beegfs", "wekafs", "zfs"];

/// The readable ones of some files under a folder, by their last names.
fn attributes(folder: &Path, files: &[&str]) -> BTreeMap<String, String> {
    let mut attributes = BTreeMap::new();
    for file in files {
        if let Some(value) = text(&folder.join(file)) {
            let last_name = file.rsplit('/').next().unwrap_or(file);
            attributes.insert(last_name.to_owned(), value);
        }
    }
    attributes
}

fn device(name: String, folder: &Path, files: &[&str]) -> Device {
    Device {
        name,
        attributes: attributes(folder, files),
    }
}

fn gpu_device(sysfs: &Sysfs, gpu: hardware::PciDevice) -> Device {
    let slot = sysfs.slot_of(&gpu);
    let mut device = device(gpu.bus_id, &gpu.path, GPU_FILES);
    if let Some(slot) = slot {
        device.attributes.insert("slot".to_owned(), slot);
    }
    device
}

/// The entries of a folder that have hardware behind them.
fn real_devices(sysfs: &Sysfs, folder: &str, files: &[&str]) -> Vec<Device> {
    sysfs
        .list(folder)
        .into_iter()
        .filter(|(_, path)| path.join("device").exists())
        .map(|(name, path)| device(name, &path, files))
        .collect()
}

fn rdma_adapters(sysfs: &Sysfs) -> Vec<Device> {
    let mut devices = Vec::new();
    for adapter in sysfs.adapters() {
        let folder = sysfs.path("class/infiniband").join(&adapter.name);
        devices.push(device(adapter.name, &folder, ADAPTER_FILES));
    }
    devices
}

/// A cache's description, such as `L2 unified 1024K`.
fn cache(folder: &Path) -> Option<String> {
    let level = text(&folder.join("level"))?;
    let kind = text(&folder.join("type"))?.to_lowercase();
    let size = text(&folder.join("size"))?;
    Some(format!("L{level} {kind} {size}"))
}

/// The types of the mounted file systems, without the kernel's own.
fn file_systems() -> BTreeSet<String> {
    let mounts = text(Path::new("/proc/mounts")).unwrap_or_default();
    let mut kinds = BTreeSet::new();
    for line in mounts.lines() {
        let Some((source, _mount_point, kind)) = line.split(' ').next_tuple() else {
            continue;
        };
        if source.contains('/') || NAMED_FILE_SYSTEMS.contains(&kind) {
            kinds.insert(kind.to_owned());
        }
    }
    kinds
}

/// The word in brackets in a list such as `always [madvise] never`.
fn huge_page_policy(sysfs: &Sysfs) -> Option<String> {
    let choices = text(&sysfs.path("kernel/mm/transparent_hugepage/enabled"))?;
    let (_before, rest) = choices.split_once('[')?;
    let (chosen, _after) = rest.split_once(']')?;
    Some(chosen.to_owned())
}

/// The path of each of the [`TOOLS`] that is installed.
fn tools() -> BTreeMap<String, PathBuf> {
    let mut tools = BTreeMap::new();
    for name in TOOLS {
        if let Ok(path) = which::which(name) {
            tools.insert(name.to_owned(), path);
        }
    }
    tools
}

/// How much of a node is described.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// What its health is judged by.
    Health,
    /// That, and what benchmarks need.
    Whole,
}

/// Why no GPU can be used, if none can, and the state of each.
fn ask_gpu_drivers() -> (Option<String>, Vec<GpuStatus>) {
    // A driver that is there and broken is no reason to skip: the benchmarks fail on it.
    let no_gpu = match gpu::Gpus::find() {
        Err(gpu::Error::Unavailable(why)) => Some(why),
        Ok(_) | Err(gpu::Error::Failed(_)) => None,
    };
    (no_gpu, hardware::Telemetry::open().read())
}

fn note_stuck(health: &mut Health, part: &str, what: &str, limit: Duration) {
    let mut component = Component::new(Kind::System, part);
    mark_stuck(&mut component, what, limit);
    health.add(component);
}

/// This node. Whatever does not answer within `limit` is left behind on its thread, and noted as
/// stuck. With `load_gpus`, the GPUs are copied to while their links are read.
pub fn here(extent: Extent, limit: Duration, load_gpus: bool) -> NodeInfo {
    let driver_limit = limit * DRIVER_PATIENCE;
    let mut load = None;
    if load_gpus {
        load = Errand::start(Load::start).within(driver_limit);
    }
    let description = Errand::start(hardware_only);
    let loaded_gpus = load.iter().flat_map(|load| load.bus_ids.clone());
    let mut health = hardware::health::read(limit, loaded_gpus.collect());
    let mut is_driver_stuck = load_gpus && load.is_none();
    drop(load);

    let mut info = description.within(limit).unwrap_or_else(|| {
        note_stuck(&mut health, "node", "a file that describes it", limit);
        without_files()
    });
    if extent == Extent::Whole {
        let mpirun = Errand::start(Mpirun::find);
        if !is_driver_stuck {
            match Errand::start(ask_gpu_drivers).within(driver_limit) {
                Some(answer) => (info.no_gpu, info.gpu_status) = answer,
                None => is_driver_stuck = true,
            }
        }
        match mpirun.within(driver_limit) {
            Some(mpirun) => info.mpirun = mpirun,
            None => note_stuck(&mut health, "MPI launcher", "it", driver_limit),
        }
    }
    if is_driver_stuck {
        note_stuck(&mut health, "GPU driver", "it", driver_limit);
        info.no_gpu = Some("the GPU driver is stuck".to_owned());
    }
    info.health = Some(health);
    info
}

/// What no device or mount can hold up.
fn without_files() -> NodeInfo {
    let allowed_cpus = hardware::allowed_cpus();
    NodeInfo {
        hostname: machine::host_name(),
        machine: machine::identity().trim().to_owned(),
        shakedown: record::build(),
        compiler: record::COMPILER.to_owned(),
        kernel: System::kernel_version().unwrap_or_default(),
        cpu: machine::cpu_model(),
        memory_bytes: machine::total_memory(),
        allowed_cpus: fold_cpus(&allowed_cpus),
        allowed_cores: allowed_cpus.len(),
        ..NodeInfo::default()
    }
}

/// All that can be learned without starting a program or a driver.
pub(crate) fn hardware_only() -> NodeInfo {
    let sysfs = Sysfs::here();
    let cores = sysfs.one_of_each_core(&hardware::allowed_cpus()).len();
    NodeInfo {
        os: System::long_os_version().unwrap_or_default(),
        system: attributes(&sysfs.path("class/dmi/id"), SYSTEM_FILES),
        cores: System::physical_core_count().unwrap_or(0),
        allowed_cores: cores.min(machine::cpu_quota().unwrap_or(cores)),
        caches: sysfs
            .list("devices/system/cpu/cpu0/cache")
            .iter()
            .filter_map(|(_, path)| cache(path))
            .collect(),
        file_systems: file_systems(),
        governor: text(&sysfs.path("devices/system/cpu/cpu0/cpufreq/scaling_governor")),
        huge_pages: huge_page_policy(&sysfs),
        numa_nodes: sysfs
            .numa_nodes()
            .iter()
            .map(|node| (node.id, fold_cpus(&node.cpus)))
            .collect(),
        gpus: sysfs
            .gpus()
            .into_iter()
            .map(|gpu| gpu_device(&sysfs, gpu))
            .collect(),
        rdma_adapters: rdma_adapters(&sysfs),
        network_adapters: sysfs.network_adapters(),
        interfaces: real_devices(&sysfs, "class/net", INTERFACE_FILES),
        disks: real_devices(&sysfs, "block", DISK_FILES),
        tools: tools(),
        ..without_files()
    }
}
