//! What a node's files and drivers say of its parts at one moment. `analysis::health` judges it.

use crate::{NodeInfo, Part};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// One reading of a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// The node's clock, in seconds since 1970.
    pub time: f64,
    /// Its parts.
    pub components: Vec<Component>,
    /// The parts of which something could not be read, by what that was and why.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unchecked: BTreeMap<String, BTreeSet<String>>,
}

/// A kind of part.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Something that a node has once, such as its processors or its kernel.
    #[default]
    System,
    /// A NUMA node.
    NumaNode,
    /// A memory controller, with its modules.
    MemoryController,
    /// A GPU, named by its PCI address.
    Gpu,
    /// An RDMA adapter.
    Adapter,
    /// A port of one, named like `mlx5_3/1`.
    Port,
    /// A network interface that has hardware.
    Interface,
    /// A disk.
    Disk,
    /// A mounted file system, named by its mount point.
    FileSystem,
}

/// What a reading is of. The table in `analysis::health` gives each one's source and meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Key {
    // Numbers.
    PcieCapacity,
    GbitsPerSecond,
    MemoryGib,
    Sockets,
    Cores,
    Threads,
    ClockOffsetSeconds,
    BusyCpus,
    OtherUsersProcesses,
    UsedPercent,
    GpuMemoryUsedMib,
    PowerLimitWatts,
    ActiveNvlinks,
    ClockEventReasons,
    RepairsPending,
    RepairsFailed,
    // Texts.
    Stuck,
    Unusable,
    PortState,
    PhysicalState,
    LinkLayer,
    Mtu,
    Governors,
    ClockSource,
    Kernel,
    CommandLine,
    Bios,
    Microcode,
    Driver,
    Firmware,
    EccMode,
    // Counters.
    PcieErrors,
    PcieReplays,
    RdmaErrors,
    RdmaDiscards,
    RdmaRetries,
    EthernetErrors,
    CorrectedErrors,
    UncorrectedErrors,
    Throttling,
    NvlinkErrors,
    XgmiErrors,
    Xids,
}

/// Counts by name. Those that are zero are left out.
pub type Counters = BTreeMap<String, u64>;

/// One part, and what was read of it. A reading that could not be had is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Component {
    /// Its kind.
    pub kind: Kind,
    /// The name that its like has in other nodes.
    pub name: String,
    /// Its product's code. Only parts of one model are compared.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model: String,
    /// What finds this very part: a PCI address, or a serial number.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub label: String,
    /// A GPU's number on its node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
    /// Whether a port or an interface is up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_active: Option<bool>,
    /// The PCIe links from it up to the processor.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    /// Its readings that are numbers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub numbers: BTreeMap<Key, f64>,
    /// Its readings that are texts.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub texts: BTreeMap<Key, String>,
    /// Its counters.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<Key, Counters>,
}

/// A PCIe link. Speeds are in GT/s, and each maximum is the lesser of the two ends'.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    /// The address of its lower end.
    pub address: String,
    /// The lanes in use.
    pub width: u32,
    /// The lanes that it could use.
    pub max_width: u32,
    /// Its speed.
    pub speed: f64,
    /// The speed that it could have. It is `None` where the upper end is hidden, as in a virtual
    /// machine.
    pub max_speed: Option<f64>,
    /// Whether it is a GPU's that had no load, and so may have been slowed to save power.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_be_idle: bool,
}

impl Kind {
    /// Its name in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::NumaNode => "NUMA node",
            Self::MemoryController => "memory controller",
            Self::Gpu => "GPU",
            Self::Adapter => "adapter",
            Self::Port => "port",
            Self::Interface => "interface",
            Self::Disk => "disk",
            Self::FileSystem => "file system",
        }
    }
}

impl Component {
    /// A part of which nothing has been read yet.
    pub fn new(kind: Kind, name: &str) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            ..Self::default()
        }
    }

    /// The part that takes the blame for it.
    pub fn part(&self, host: &str) -> Part {
        let host = host.to_owned();
        match (self.kind, self.index) {
            (Kind::Gpu, Some(index)) => Part::Gpu { host, index },
            (Kind::Adapter | Kind::Port | Kind::Interface, _) => {
                let name = self.name.split('/').next().unwrap_or_default().to_owned();
                Part::Adapter { host, name }
            }
            _ => Part::Host { host },
        }
    }

    /// How a sentence names it, such as `mlx5_3 (0000:9b:00.0)`.
    pub fn title(&self) -> String {
        let name = match self.kind {
            Kind::System => format!("the {}", self.name),
            Kind::Adapter | Kind::Interface => self.name.clone(),
            Kind::Port => self.name.replace('/', " port "),
            kind => format!("{} {}", kind.noun(), self.name),
        };
        if self.label.is_empty() {
            return name;
        }
        format!("{name} ({})", self.label)
    }

    /// Adds what another source read of the same part.
    pub fn merge(&mut self, other: Self) {
        if !other.label.is_empty() {
            self.label = other.label;
        }
        self.numbers.extend(other.numbers);
        self.texts.extend(other.texts);
        self.counters.extend(other.counters);
    }
}

impl Health {
    /// The part of this kind and name.
    pub fn find(&self, kind: Kind, name: &str) -> Option<&Component> {
        let mut all = self.components.iter();
        all.find(|component| component.kind == kind && component.name == name)
    }

    /// Adds a part, or merges it with the one of its kind and name.
    pub fn add(&mut self, new: Component) {
        let mut all = self.components.iter_mut();
        match all.find(|known| known.kind == new.kind && known.name == new.name) {
            Some(known) => known.merge(new),
            None => self.components.push(new),
        }
    }

    /// Notes how far the node's clock is from another, by which it was read between these times.
    /// The time on the way is given to the node, so a slow connection is never taken for an offset.
    pub fn set_clock_offset(&mut self, asked: f64, answered: f64) {
        let offset = self.time - self.time.max(asked).min(answered);
        let mut clock = Component::new(Kind::System, "clock");
        let tenths = (10.0 * offset).round() / 10.0;
        clock.numbers.insert(Key::ClockOffsetSeconds, tenths);
        self.add(clock);
    }
}

/// This machine's clock, in seconds since 1970.
pub fn clock() -> f64 {
    jiff::Timestamp::now().as_duration().as_secs_f64()
}

impl NodeInfo {
    /// The facts of its description that are compared as readings are.
    pub fn facts(&self) -> Component {
        let mut node = Component::new(Kind::System, "node");
        if self.memory_bytes > 0 {
            let gib = self.memory_bytes as f64 / f64::from(1 << 30);
            node.numbers.insert(Key::MemoryGib, gib);
        }
        if self.cores > 0 {
            node.numbers.insert(Key::Cores, self.cores as f64);
        }
        if !self.kernel.is_empty() {
            node.texts.insert(Key::Kernel, self.kernel.clone());
        }
        if let Some(version) = self.system.get("bios_version") {
            node.texts.insert(Key::Bios, version.clone());
        }
        node
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_on_the_way_is_no_offset() {
        for (time, offset) in [(100.0, 0.0), (125.0, 0.0), (140.0, 10.0), (93.0, -7.0)] {
            let mut health = Health {
                time,
                ..Health::default()
            };
            health.set_clock_offset(100.0, 130.0);
            let clock = &health.components[0];
            assert_eq!(clock.numbers[&Key::ClockOffsetSeconds], offset);
        }
    }
}
