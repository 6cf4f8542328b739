//! What a node says of itself that should be the same on its peers, and from one run to the next.

use itertools::Itertools;
use record::health::Key;
use record::{Device, GpuStatus, NodeInfo};

/// Nodes with the same modules differ by what their firmware keeps.
const MEMORY_TOLERANCE: f64 = 0.01;
const MEMORY: &str = "memory_bytes";

/// One of them.
pub struct Fact {
    /// Its key in a node's description.
    pub name: &'static str,
    /// Its value, which is empty if the node has none.
    pub read: fn(&NodeInfo) -> String,
}

const fn fact(name: &'static str, read: fn(&NodeInfo) -> String) -> Fact {
    Fact { name, read }
}

/// A list such as `8 × a; b`.
pub fn counted(items: impl Iterator<Item = String>) -> String {
    let counts = items
        .filter(|item| !item.is_empty())
        .sorted()
        .dedup_with_count();
    let mut texts = counts.map(|(count, item)| match count {
        1 => item,
        _ => format!("{count} × {item}"),
    });
    texts.join("; ")
}

fn devices(all: &[Device], keys: &[&str]) -> String {
    let describe = |device: &Device| {
        keys.iter()
            .filter_map(|&key| device.attributes.get(key))
            .join(" ")
    };
    counted(all.iter().map(describe))
}

fn gpus(node: &NodeInfo, read: fn(&GpuStatus) -> &Option<String>) -> String {
    counted(node.gpu_status.iter().filter_map(|gpu| read(gpu).clone()))
}

fn system(node: &NodeInfo, key: &str) -> String {
    node.system.get(key).cloned().unwrap_or_default()
}

fn reading(node: &NodeInfo, key: Key) -> String {
    let parts = node.health.iter().flat_map(|health| &health.components);
    parts
        .filter_map(|part| part.texts.get(&key))
        .unique()
        .join("; ")
}

fn count(number: u64) -> String {
    if number == 0 {
        String::new()
    } else {
        number.to_string()
    }
}

/// Every fact.
pub const FACTS: &[Fact] = &[
    fact("system.sys_vendor", |node| system(node, "sys_vendor")),
    fact("system.product_name", |node| system(node, "product_name")),
    fact("system.bios_version", |node| system(node, "bios_version")),
    fact("cpu", |node| node.cpu.clone()),
    fact("microcode", |node| reading(node, Key::Microcode)),
    fact("cores", |node| count(node.cores as u64)),
    fact("allowed_cores", |node| count(node.allowed_cores as u64)),
    fact("allowed_cpus", |node| node.allowed_cpus.clone()),
    fact("caches", |node| node.caches.join(", ")),
    fact("governor", |node| node.governor.clone().unwrap_or_default()),
    fact("huge_pages", |node| {
        node.huge_pages.clone().unwrap_or_default()
    }),
    fact(MEMORY, |node| count(node.memory_bytes)),
    fact("numa_nodes", |node| node.numa_nodes.values().join("; ")),
    fact("gpus.device", |node| {
        devices(&node.gpus, &["vendor", "device"])
    }),
    fact("gpus.current_link_width", |node| {
        devices(&node.gpus, &["current_link_width"])
    }),
    fact("gpu_status.name", |node| gpus(node, |gpu| &gpu.name)),
    fact("gpu_status.driver", |node| gpus(node, |gpu| &gpu.driver)),
    fact("gpu_status.vbios", |node| gpus(node, |gpu| &gpu.vbios)),
    fact("rdma_adapters.board_id", |node| {
        devices(&node.rdma_adapters, &["board_id"])
    }),
    fact("rdma_adapters.fw_ver", |node| {
        devices(&node.rdma_adapters, &["fw_ver"])
    }),
    fact("rdma_adapters.rate", |node| {
        devices(&node.rdma_adapters, &["rate"])
    }),
    fact("rdma_adapters.state", |node| {
        devices(&node.rdma_adapters, &["state"])
    }),
    fact("rdma_adapters.current_link_width", |node| {
        devices(&node.rdma_adapters, &["current_link_width"])
    }),
    fact("interfaces.speed", |node| {
        devices(&node.interfaces, &["speed"])
    }),
    fact("interfaces.mtu", |node| devices(&node.interfaces, &["mtu"])),
    fact("disks", |node| devices(&node.disks, &["model", "size"])),
    fact("file_systems", |node| node.file_systems.iter().join(", ")),
    fact("os", |node| node.os.clone()),
    fact("kernel", |node| node.kernel.clone()),
    fact("kernel_command_line", |node| {
        reading(node, Key::CommandLine)
    }),
    fact("mpirun", |node| {
        node.mpirun.iter().map(|one| &one.version).join("")
    }),
    fact("compiler", |node| node.compiler.clone()),
    fact("shakedown", |node| node.shakedown.clone()),
];

impl Fact {
    /// Whether two of its values count as the same.
    pub fn agree(&self, a: &str, b: &str) -> bool {
        if self.name == MEMORY
            && let (Ok(a), Ok(b)) = (a.parse::<f64>(), b.parse::<f64>())
        {
            return (a - b).abs() <= MEMORY_TOLERANCE * a.max(b);
        }
        a == b
    }

    /// One of its values, as people read it.
    pub fn shown(&self, value: &str) -> String {
        match value.parse::<f64>() {
            Ok(bytes) if self.name == MEMORY => format!("{:.1} GiB", bytes / f64::from(1 << 30)),
            _ if value.is_empty() => "none".to_owned(),
            _ => value.to_owned(),
        }
    }

    /// The value that most of these have, or for memory the median. There is at least one.
    pub fn usual<'a>(&self, values: impl Iterator<Item = &'a str>) -> &'a str {
        let mut values: Vec<&str> = values.collect();
        values.sort_by_key(|value| (value.len(), *value));
        if self.name == MEMORY {
            return values[values.len() / 2];
        }
        let commonest = values.chunk_by(|a, b| a == b).max_by_key(|run| run.len());
        commonest.expect("there is a value")[0]
    }
}

/// The facts that a name stands for: one, or with `system` all of `system.`. The error names the
/// nearest.
pub fn named(name: &str) -> Result<Vec<&'static Fact>, String> {
    let group = |fact: &Fact| fact.name.split('.').next().unwrap_or_default();
    let mut known: Vec<&str> = FACTS.iter().map(|fact| fact.name).collect();
    known.extend(FACTS.iter().map(group));
    let name = known[base::yaml::position("fact", name, &known)?];
    Ok(FACTS
        .iter()
        .filter(|fact| fact.name == name || group(fact) == name)
        .collect())
}
