//! The sysfs and procfs of a healthy pretend node, in which tests plant faults.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

const RDMA_COUNTERS: [&str; 11] = [
    "counters/symbol_error",
    "counters/link_error_recovery",
    "counters/link_downed",
    "counters/port_rcv_errors",
    "counters/port_rcv_remote_physical_errors",
    "counters/port_xmit_discards",
    "counters/local_link_integrity_errors",
    "counters/excessive_buffer_overrun_errors",
    "counters/port_xmit_wait",
    "hw_counters/local_ack_timeout_err",
    "hw_counters/packet_seq_err",
];

/// A node's files, under `sys`, `proc` and `bin`.
pub struct Node {
    root: PathBuf,
}

/// The vendor of a node's GPUs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    /// Its GPUs are read through the stand-in's NVML.
    Nvidia,
    /// Its GPUs are read through sysfs.
    Amd,
}

impl Node {
    /// Writes a node in this folder. GPU `n` is at `0000:na:00.0`, as the stand-in has it, and
    /// adapter `mlx5_n` at `0000:nc:00.0`. Each is behind a switch, whose upstream port is at
    /// `0000:n1:00.0` or `0000:n5:00.0`. The last adapter is unused.
    pub fn new(root: &Path, vendor: Vendor, gpus: usize, adapters: usize, cpus: usize) -> Self {
        let node = Self {
            root: root.to_owned(),
        };
        for number in 0..gpus {
            node.add_gpu(number, vendor);
        }
        for number in 0..adapters {
            node.add_adapter(number, number + 1 < adapters);
        }
        node.add_processors(cpus);
        node.add_memory();
        node.add_interface_and_disk();
        node.set("class/dmi/id/bios_version", "2.1");
        let clock = "devices/system/clocksource/clocksource0/current_clocksource";
        node.set(clock, "tsc");
        node.set("../proc/cmdline", "root=UUID=1 ip=10.0.0.1 iommu=pt quiet");
        node.set("../proc/loadavg", "0.10 0.20 0.30 1/500 999");
        node.set(
            "../proc/mounts",
            "/dev/a / ext4 ro 0 0\nnas:/u /usr nfs ro 0 0",
        );
        node.set("../proc/1/comm", "init");
        node.set("../kernel.log", "[0.0] Linux version 6.1");
        let log = node.path("../kernel.log");
        node.set("../bin/dmesg", &format!("#!/bin/sh\nexec cat {log:?}"));
        fs::set_permissions(node.path("../bin/dmesg"), fs::Permissions::from_mode(0o755)).unwrap();
        node
    }

    /// A path in its sysfs.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join("sys").join(name)
    }

    /// Writes a line in a file of its sysfs.
    pub fn set(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), format!("{text}\n")).unwrap();
    }

    /// Removes a file, a link or a folder.
    pub fn remove(&self, name: &str) {
        let path = self.path(name);
        fs::remove_file(&path)
            .or_else(|_| fs::remove_dir_all(&path))
            .unwrap();
    }

    /// Makes a command see this node.
    pub fn show_to(&self, command: &mut Command) {
        let path = std::env::var("PATH").unwrap();
        command
            .env("SHAKEDOWN_SYSFS", self.root.join("sys"))
            .env("SHAKEDOWN_PROCFS", self.root.join("proc"))
            .env("PATH", format!("{}/bin:{path}", self.root.display()));
    }

    fn link(&self, name: &str, target: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        symlink(self.path(target), self.path(name)).unwrap();
    }

    /// Adds PCI devices, each below the one before, and gives the folder of the last.
    fn add_chain(&self, addresses: &[String]) -> String {
        let mut folder = "devices/pci0000:00".to_owned();
        for address in addresses {
            folder += &format!("/0000:{address}");
            for limit in ["current", "max"] {
                self.set(&format!("{folder}/{limit}_link_speed"), "32.0 GT/s PCIe");
                self.set(&format!("{folder}/{limit}_link_width"), "16");
            }
            for (file, total) in [
                ("correctable", "COR"),
                ("nonfatal", "NONFATAL"),
                ("fatal", "FATAL"),
            ] {
                let text = format!("Undefined 0\nTOTAL_ERR_{total} 0");
                self.set(&format!("{folder}/aer_dev_{file}"), &text);
            }
            self.link(&format!("bus/pci/devices/0000:{address}"), &folder);
        }
        folder
    }

    /// Adds a root port, a switch's two ports and a device, whose buses end in these digits.
    fn add_behind_switch(&self, number: usize, digits: [char; 4]) -> String {
        self.add_chain(&digits.map(|digit| format!("{number:x}{digit}:00.0")))
    }

    fn add_gpu(&self, number: usize, vendor: Vendor) {
        let folder = self.add_behind_switch(number, ['0', '1', '2', 'a']);
        let set = |file: &str, text: &str| self.set(&format!("{folder}/{file}"), text);
        set("class", "0x030200");
        if vendor == Vendor::Nvidia {
            set("vendor", "0x10de");
            set("device", "0x2331");
            return;
        }
        set("vendor", "0x1002");
        set("device", "0x74a1");
        set("serial_number", &format!("69200{number}"));
        set("vbios_version", "113-M3000100-102");
        set("ras/umc_err_count", "ue: 0\nce: 0\nde: 0");
        set("ras/gfx_err_count", "ue: 0\nce: 0");
        set("ras/gpu_vram_bad_pages", "");
        set("pcie_replay_count", "0");
        set("xgmi_error", "0");
        set("mem_info_vram_used", "300000000");
        set("hwmon/hwmon3/power1_cap", "750000000");
    }

    fn add_adapter(&self, number: usize, is_used: bool) {
        let device = self.add_behind_switch(number, ['4', '5', '6', 'c']);
        self.set(&format!("{device}/driver/module/version"), "24.10");
        let folder = format!("class/infiniband/mlx5_{number}");
        self.link(&format!("{folder}/device"), &device);
        let set = |file: &str, text: &str| self.set(&format!("{folder}/{file}"), text);
        set("board_id", "MT_838");
        set("fw_ver", "28.41.1000");
        set("ports/1/link_layer", "InfiniBand");
        if is_used {
            set("ports/1/state", "4: ACTIVE");
            set("ports/1/phys_state", "5: LinkUp");
            set("ports/1/rate", "400 Gb/sec (4X NDR)");
        } else {
            set("ports/1/state", "1: DOWN");
            set("ports/1/phys_state", "3: Disabled");
            set("ports/1/rate", "10 Gb/sec (4X SDR)");
        }
        for counter in RDMA_COUNTERS {
            set(&format!("ports/1/{counter}"), "0");
        }
    }

    fn add_processors(&self, cpus: usize) {
        for cpu in 0..cpus {
            let folder = format!("devices/system/cpu/cpu{cpu}");
            let set = |file: &str, text: &str| self.set(&format!("{folder}/{file}"), text);
            set("online", "1");
            let socket = 2 * cpu / cpus;
            set("topology/physical_package_id", &socket.to_string());
            set("cpufreq/scaling_governor", "performance");
            set("microcode/version", "0x2b000590");
            set("thermal_throttle/core_throttle_count", "0");
            set("thermal_throttle/package_throttle_count", "0");
        }
    }

    fn add_memory(&self) {
        for socket in 0..2 {
            let size = format!("Node {socket} MemTotal:       805306368 kB\nNode 0 MemFree: 1 kB");
            self.set(&format!("devices/system/node/node{socket}/meminfo"), &size);
            let controller = format!("devices/system/edac/mc/mc{socket}");
            let set = |file: &str, text: &str| self.set(&format!("{controller}/{file}"), text);
            set("ce_count", "0");
            set("ue_count", "0");
            for module in 0..12 {
                let label = format!("CPU{socket}_DIMM_{module}");
                set(&format!("dimm{module}/dimm_label"), &label);
                set(&format!("dimm{module}/dimm_ce_count"), "0");
                set(&format!("dimm{module}/dimm_ue_count"), "0");
            }
        }
    }

    fn add_interface_and_disk(&self) {
        let device = self.add_chain(&["f0:00.0".to_owned(), "f1:00.0".to_owned()]);
        self.link("class/net/eth0/device", &device);
        let set = |file: &str, text: &str| self.set(&format!("class/net/eth0/{file}"), text);
        set("operstate", "up");
        set("speed", "25000");
        set("mtu", "9000");
        set("carrier_changes", "0");
        set("statistics/rx_errors", "0");
        set("statistics/tx_errors", "0");

        let device = self.add_chain(&["f2:00.0".to_owned(), "f3:00.0".to_owned()]);
        self.set(&format!("{device}/nvme/nvme0/model"), "PM1743");
        self.link("block/nvme0n1/device", &format!("{device}/nvme/nvme0"));
    }
}
