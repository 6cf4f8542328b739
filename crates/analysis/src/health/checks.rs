//! Every check of a node's health. `hardware::health` reads the sources.

use super::particular::{self, Judge};
use record::health::{Key, Kind};

/// One check.
pub struct Check {
    /// Its name.
    pub name: &'static str,
    /// The file or call that it reads.
    pub source: &'static str,
    /// What is unhealthy.
    pub rule: Rule,
    /// How much a finding counts.
    pub weight: Weight,
    /// What usually mends it.
    pub remedy: &'static str,
}

/// What makes a reading unhealthy.
#[derive(Clone, Copy)]
pub enum Rule {
    /// A function says so, from the node alone. The text is its rule in words.
    Itself(Judge, &'static str),
    /// A text is unlike that of most peers.
    Same(Key),
    /// A number, in this unit, is more than 1% below the peers' median.
    AtLeast(Key, &'static str),
    /// There are fewer such parts than peers have.
    AsMany(Kind),
    /// Fewer such parts are up than peers have.
    AsManyActive(Kind),
    /// A part is missing that most peers have under that name.
    SameNames(Kind),
    /// A counter has grown.
    NoGrowth(Key),
    /// A counter is not zero.
    Never(Key),
}

/// How much a finding counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weight {
    /// It makes a suspect.
    Fault,
    /// It makes a suspect, unless most nodes have it, since then its cause is in none of them.
    Shared,
    /// It makes a suspect, unless a large group has just the same, and may have been built so.
    Design,
    /// It is a fault only on a node that should be idle.
    Leftover,
}

const RESET_GPU: &str = "reset the GPU, and replace it if this comes back";
const ALIGN: &str = "install what its peers have";

/// The checks, in the order of their findings.
pub const CHECKS: &[Check] = &[
    Check {
        name: "stuck",
        source: "every source",
        rule: Rule::Itself(particular::stuck, "no answer within the time limit"),
        weight: Weight::Fault,
        remedy: "look for the cause in dmesg, and reboot the node",
    },
    Check {
        name: "GPU lost",
        source: "any call of NVML",
        rule: Rule::Itself(particular::lost_gpu, "lost, or the driver does not start"),
        weight: Weight::Fault,
        remedy: "reboot the node, and reseat the GPU if this comes back",
    },
    Check {
        name: "PCIe link",
        source: "{current,max}_link_{speed,width} of the device and its bridges",
        rule: Rule::Itself(particular::pcie_links, "below what both ends can do"),
        weight: Weight::Fault,
        remedy: "reseat the card and its riser",
    },
    Check {
        name: "PCIe capacity",
        source: "max_link_{speed,width} of the device and its bridges",
        rule: Rule::AtLeast(Key::PcieCapacity, " GT/s over all lanes"),
        weight: Weight::Design,
        remedy: "compare the slot and its BIOS settings with a peer's",
    },
    Check {
        name: "PCIe errors",
        source: "aer_dev_{correctable,nonfatal,fatal} of the device and its bridges",
        rule: Rule::NoGrowth(Key::PcieErrors),
        weight: Weight::Fault,
        remedy: "reseat the card and its riser",
    },
    Check {
        name: "PCIe replays",
        source: "NVML, or amdgpu's pcie_replay_count",
        rule: Rule::NoGrowth(Key::PcieReplays),
        weight: Weight::Fault,
        remedy: "reseat the GPU and its riser",
    },
    Check {
        name: "adapters",
        source: "class/infiniband",
        rule: Rule::AsMany(Kind::Adapter),
        weight: Weight::Design,
        remedy: "look for it in lspci and dmesg, and reseat it",
    },
    Check {
        name: "subnet manager",
        source: "ports/N/state",
        rule: Rule::Itself(particular::unmanaged_port, "INIT or ARMED"),
        weight: Weight::Fault,
        remedy: "start the subnet manager, or read its log",
    },
    Check {
        name: "active ports",
        source: "ports/N/{state,phys_state}",
        rule: Rule::AsManyActive(Kind::Port),
        weight: Weight::Fault,
        remedy: "check the cable and the switch's port",
    },
    Check {
        name: "link layer",
        source: "ports/N/link_layer",
        rule: Rule::Same(Key::LinkLayer),
        weight: Weight::Fault,
        remedy: "set the port's mode as on its peers",
    },
    Check {
        name: "rate",
        source: "ports/N/rate, and class/net/IF/speed",
        rule: Rule::AtLeast(Key::GbitsPerSecond, " Gb/s"),
        weight: Weight::Fault,
        remedy: "reseat or replace the cable",
    },
    Check {
        name: "RDMA errors",
        source: "ports/N/counters: symbol_error, link_downed and five more",
        rule: Rule::NoGrowth(Key::RdmaErrors),
        weight: Weight::Fault,
        remedy: "clean, reseat or replace the cable",
    },
    Check {
        name: "RDMA discards",
        source: "ports/N/counters/port_xmit_discards",
        rule: Rule::NoGrowth(Key::RdmaDiscards),
        weight: Weight::Shared,
        remedy: "check the cable, and the switch for congestion",
    },
    Check {
        name: "RDMA retries",
        source: "ports/N/hw_counters: timeouts and sequence errors",
        rule: Rule::NoGrowth(Key::RdmaRetries),
        weight: Weight::Shared,
        remedy: "look for loss on the path: its cables, and RoCE's flow control",
    },
    Check {
        name: "active interfaces",
        source: "class/net/IF/operstate",
        rule: Rule::AsManyActive(Kind::Interface),
        weight: Weight::Fault,
        remedy: "check the cable and the interface's settings",
    },
    Check {
        name: "MTU",
        source: "class/net/IF/mtu",
        rule: Rule::Same(Key::Mtu),
        weight: Weight::Fault,
        remedy: "set it as on its peers",
    },
    Check {
        name: "Ethernet errors",
        source: "class/net/IF/{carrier_changes,statistics/*_errors}",
        rule: Rule::NoGrowth(Key::EthernetErrors),
        weight: Weight::Shared,
        remedy: "clean, reseat or replace the cable",
    },
    Check {
        name: "uncorrected errors",
        source: "EDAC's ue_count, NVML, or amdgpu's ras/*_err_count",
        rule: Rule::Never(Key::UncorrectedErrors),
        weight: Weight::Fault,
        remedy: "replace the memory module, or reset the GPU",
    },
    Check {
        name: "corrected errors",
        source: "EDAC's ce_count, or amdgpu's ras/*_err_count",
        rule: Rule::NoGrowth(Key::CorrectedErrors),
        weight: Weight::Fault,
        remedy: "reseat the part, and replace it if they go on",
    },
    Check {
        name: "memory",
        source: "MemTotal, of the node and of each NUMA node",
        rule: Rule::AtLeast(Key::MemoryGib, " GiB"),
        weight: Weight::Design,
        remedy: "look for a module that the BIOS has turned off",
    },
    Check {
        name: "NUMA nodes",
        source: "devices/system/node",
        rule: Rule::AsMany(Kind::NumaNode),
        weight: Weight::Design,
        remedy: "compare the BIOS settings with a peer's",
    },
    Check {
        name: "sockets",
        source: "cpuN/topology/physical_package_id",
        rule: Rule::AtLeast(Key::Sockets, ""),
        weight: Weight::Design,
        remedy: "read the BMC's event log",
    },
    Check {
        name: "cores",
        source: "/proc/cpuinfo",
        rule: Rule::AtLeast(Key::Cores, ""),
        weight: Weight::Design,
        remedy: "look for CPUs that are offline, or turned off in the BIOS",
    },
    Check {
        name: "threads",
        source: "cpuN/online",
        rule: Rule::AtLeast(Key::Threads, ""),
        weight: Weight::Design,
        remedy: "look for CPUs that are offline, and compare the SMT setting",
    },
    Check {
        name: "GPUs",
        source: "bus/pci/devices",
        rule: Rule::AsMany(Kind::Gpu),
        weight: Weight::Design,
        remedy: "power the node off and on, and reseat the GPU if it stays away",
    },
    Check {
        name: "disks",
        source: "block",
        rule: Rule::AsMany(Kind::Disk),
        weight: Weight::Design,
        remedy: "look for it in dmesg, and reseat or replace it",
    },
    Check {
        name: "governor",
        source: "every CPU's cpufreq/scaling_governor",
        rule: Rule::Same(Key::Governors),
        weight: Weight::Fault,
        remedy: "set it with cpupower frequency-set",
    },
    Check {
        name: "thermal throttling",
        source: "cpuN/thermal_throttle/*_count, which only Intel has",
        rule: Rule::NoGrowth(Key::Throttling),
        weight: Weight::Shared,
        remedy: "check the fans, the heat sink and the inlet's temperature",
    },
    Check {
        name: "clock source",
        source: "clocksource0/current_clocksource",
        rule: Rule::Same(Key::ClockSource),
        weight: Weight::Fault,
        remedy: "find in dmesg why the kernel left the TSC, and reboot",
    },
    Check {
        name: "kernel",
        source: "uname",
        rule: Rule::Same(Key::Kernel),
        weight: Weight::Fault,
        remedy: ALIGN,
    },
    Check {
        name: "command line",
        source: "/proc/cmdline, without the values that name the node",
        rule: Rule::Same(Key::CommandLine),
        weight: Weight::Fault,
        remedy: "boot it as its peers are booted",
    },
    Check {
        name: "BIOS",
        source: "class/dmi/id/bios_version",
        rule: Rule::Same(Key::Bios),
        weight: Weight::Fault,
        remedy: ALIGN,
    },
    Check {
        name: "microcode",
        source: "cpuN/microcode/version",
        rule: Rule::Same(Key::Microcode),
        weight: Weight::Fault,
        remedy: ALIGN,
    },
    Check {
        name: "driver",
        source: "NVML, or driver/module/version",
        rule: Rule::Same(Key::Driver),
        weight: Weight::Fault,
        remedy: ALIGN,
    },
    Check {
        name: "firmware",
        source: "an adapter's fw_ver, and a GPU's VBIOS",
        rule: Rule::Same(Key::Firmware),
        weight: Weight::Fault,
        remedy: ALIGN,
    },
    Check {
        name: "clock",
        source: "the launching node's clock, in a run",
        rule: Rule::Itself(particular::clock, "more than 5 s off"),
        weight: Weight::Shared,
        remedy: "check chrony or NTP",
    },
    Check {
        name: "pending repair",
        source: "NVML's remapped rows or retired pages, or amdgpu's ras/gpu_vram_bad_pages",
        rule: Rule::Itself(particular::pending_repair, "bad memory is still in use"),
        weight: Weight::Fault,
        remedy: "reset the GPU",
    },
    Check {
        name: "failed repair",
        source: "NVML's remapped rows, or amdgpu's ras/gpu_vram_bad_pages",
        rule: Rule::Itself(particular::failed_repair, "bad memory cannot be retired"),
        weight: Weight::Fault,
        remedy: "replace the GPU",
    },
    Check {
        name: "ECC mode",
        source: "NVML",
        rule: Rule::Same(Key::EccMode),
        weight: Weight::Fault,
        remedy: "set it with nvidia-smi -e, and reset the GPU",
    },
    Check {
        name: "clock events",
        source: "NVML",
        rule: Rule::Itself(particular::clock_events, "0x8, 0x20, 0x40 or 0x80"),
        weight: Weight::Fault,
        remedy: "check the GPU's cooling and the power supplies",
    },
    Check {
        name: "power limit",
        source: "NVML, or amdgpu's power1_cap",
        rule: Rule::AtLeast(Key::PowerLimitWatts, " W"),
        weight: Weight::Fault,
        remedy: "set it as on its peers, and check the power supplies",
    },
    Check {
        name: "active NVLinks",
        source: "NVML",
        rule: Rule::AtLeast(Key::ActiveNvlinks, ""),
        weight: Weight::Fault,
        remedy: "check the fabric manager, and reset the GPUs",
    },
    Check {
        name: "NVLink errors",
        source: "NVML",
        rule: Rule::NoGrowth(Key::NvlinkErrors),
        weight: Weight::Fault,
        remedy: RESET_GPU,
    },
    Check {
        name: "XGMI errors",
        source: "amdgpu's xgmi_error, which a reading clears",
        rule: Rule::Never(Key::XgmiErrors),
        weight: Weight::Fault,
        remedy: RESET_GPU,
    },
    Check {
        name: "Xid",
        source: "NVRM: Xid, in dmesg",
        rule: Rule::Itself(particular::xids, "one of the hardware's"),
        weight: Weight::Fault,
        remedy: "reboot the node, and replace the GPU if this comes back",
    },
    Check {
        name: "missing file system",
        source: "/proc/mounts",
        rule: Rule::SameNames(Kind::FileSystem),
        weight: Weight::Design,
        remedy: "mount it",
    },
    Check {
        name: "file system",
        source: "statvfs",
        rule: Rule::Itself(particular::file_system, "an error, or 99% full"),
        weight: Weight::Shared,
        remedy: "free space on it, or mount it again",
    },
    Check {
        name: "load",
        source: "/proc/loadavg",
        rule: Rule::Itself(particular::load, "two or more CPUs are busy"),
        weight: Weight::Leftover,
        remedy: "end what is running",
    },
    Check {
        name: "other users",
        source: "/proc",
        rule: Rule::Itself(particular::other_users, "they have processes"),
        weight: Weight::Leftover,
        remedy: "end them",
    },
    Check {
        name: "GPU memory in use",
        source: "NVML, or amdgpu's mem_info_vram_used",
        rule: Rule::Itself(particular::gpu_memory, "more than 1 GiB"),
        weight: Weight::Leftover,
        remedy: "end the process that holds it",
    },
];

impl Rule {
    /// What is unhealthy, in words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Itself(_, words) => words,
            Self::Same(_) => "unlike most peers'",
            Self::AtLeast(..) => "more than 1% below peers'",
            Self::AsMany(_) | Self::AsManyActive(_) => "fewer than peers have",
            Self::SameNames(_) => "most peers have it",
            Self::NoGrowth(_) => "growth",
            Self::Never(_) => "any",
        }
    }
}
