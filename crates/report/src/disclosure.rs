//! What a stranger needs in order to repeat a run. Nodes that agree stand together.

use analysis::Results;
use anyhow::Result;
use base::hostlist;
use indexmap::IndexMap;
use itertools::Itertools;
use record::{Device, GpuStatus, NodeInfo};
use std::collections::BTreeMap;
use std::path::Path;

const NONE: &str = "none";
/// A line gives so many of an item's values.
const VALUES_IN_A_LINE: usize = 8;

/// What the tester states, because it cannot be detected.
pub type Statement = BTreeMap<String, String>;

/// One item, such as the kernel's version.
pub struct Item {
    pub label: String,
    /// The commonest is first.
    pub values: Vec<ItemValue>,
}

/// One of an item's values.
pub struct ItemValue {
    pub text: String,
    /// The nodes that have it. A fact of the whole run has none.
    pub nodes: Vec<String>,
}

/// Reads the given file, or else the folder's `disclosure.toml` if it has one.
pub fn read_statement(folder: &Path, given: Option<&Path>) -> Result<Statement> {
    let own = folder.join("disclosure.toml");
    let path = match given {
        Some(path) => path,
        None if own.exists() => &own,
        None => return Ok(Statement::new()),
    };
    let table: toml::Table =
        base::text::toml(&base::text::read(path)?).map_err(|error| error.in_file(path))?;
    let mut statement = Statement::new();
    for (key, value) in table {
        match value {
            toml::Value::String(text) => statement.insert(key, text),
            other => statement.insert(key, other.to_string()),
        };
    }
    Ok(statement)
}

/// A list such as `8 × a; b`.
fn counted(items: impl Iterator<Item = String>) -> String {
    let list = analysis::facts::counted(items);
    if list.is_empty() {
        NONE.to_owned()
    } else {
        list
    }
}

fn devices(all: &[Device], keys: &[&str]) -> String {
    let describe = |device: &Device| {
        let attribute = |&key: &&str| {
            Some(format!(
                "{} {}",
                key.replace('_', " "),
                device.attributes.get(key)?
            ))
        };
        keys.iter().filter_map(attribute).join(", ")
    };
    counted(all.iter().map(describe))
}

fn disk(disk: &Device) -> String {
    let sectors: f64 = disk
        .attributes
        .get("size")
        .and_then(|size| size.parse().ok())
        .unwrap_or(0.0);
    let model = disk
        .attributes
        .get("model")
        .map_or("a disk", String::as_str);
    format!("{model} of {:.0} GB", sectors * 512.0 / 1e9)
}

fn or_unknown(fact: Option<&String>) -> String {
    match fact {
        Some(fact) if !fact.is_empty() => fact.clone(),
        _ => "not known".to_owned(),
    }
}

fn facts(node: &NodeInfo) -> Vec<(&'static str, String)> {
    let gpus =
        |fact: fn(&GpuStatus) -> Option<String>| counted(node.gpu_status.iter().filter_map(fact));
    let cores = format!(
        "{}, in {} NUMA nodes; CPUs {} were allowed",
        node.cores,
        node.numa_nodes.len(),
        node.allowed_cpus
    );
    vec![
        ("Vendor", or_unknown(node.system.get("sys_vendor"))),
        ("Model", or_unknown(node.system.get("product_name"))),
        ("Firmware", or_unknown(node.system.get("bios_version"))),
        ("CPU", node.cpu.clone()),
        ("Cores", cores),
        ("Caches", or_unknown(Some(&node.caches.join(", ")))),
        ("CPU governor", or_unknown(node.governor.as_ref())),
        ("Memory", format!("{} GiB", node.memory_bytes >> 30)),
        (
            "Transparent huge pages",
            or_unknown(node.huge_pages.as_ref()),
        ),
        ("Accelerators", gpus(|gpu| gpu.name.clone())),
        // A GPU's link slows down when it is idle, so only its width says anything.
        (
            "Accelerators on PCI",
            devices(&node.gpus, &["vendor", "device", "current_link_width"]),
        ),
        ("Accelerator driver", gpus(|gpu| gpu.driver.clone())),
        ("Accelerator firmware", gpus(|gpu| gpu.vbios.clone())),
        (
            "RDMA adapters",
            devices(
                &node.rdma_adapters,
                &[
                    "board_id",
                    "link_layer",
                    "rate",
                    "state",
                    "current_link_width",
                ],
            ),
        ),
        ("RDMA firmware", devices(&node.rdma_adapters, &["fw_ver"])),
        (
            "Network interfaces",
            devices(&node.interfaces, &["operstate", "speed", "mtu"]),
        ),
        ("Disks", counted(node.disks.iter().map(disk))),
        ("File systems", counted(node.file_systems.iter().cloned())),
        ("Operating system", node.os.clone()),
        ("Kernel", node.kernel.clone()),
        ("Compiler", node.compiler.clone()),
    ]
}

/// For each label, the nodes that have each value.
#[derive(Default)]
struct Items(IndexMap<String, BTreeMap<String, Vec<String>>>);

impl Items {
    fn nodes_with(&mut self, label: &str, value: &str) -> &mut Vec<String> {
        self.0
            .entry(label.to_owned())
            .or_default()
            .entry(value.to_owned())
            .or_default()
    }

    /// Adds a fact of the whole run, unless it is blank.
    fn add(&mut self, label: &str, value: &str) {
        if !value.trim().is_empty() {
            self.nodes_with(label, value);
        }
    }
}

pub fn items(results: &Results, statement: &Statement) -> Vec<Item> {
    let mut items = Items::default();
    for (key, value) in statement {
        items.add(&key.replace('_', " "), value);
    }
    items.add(
        "Nodes",
        &format!(
            "{}: {}",
            results.nodes.len(),
            hostlist::brief(results.nodes.iter().sorted())
        ),
    );
    for (node, info) in &results.infos {
        for (label, value) in facts(info) {
            // What a node lacks is said once, and not for each of its details.
            if value != NONE || ["Accelerators", "RDMA adapters"].contains(&label) {
                items.nodes_with(label, &value).push(node.clone());
            }
        }
    }
    for setup in &results.setups {
        if results.infos.is_empty() {
            items.add("CPU", &setup.cpu);
        }
        items.add("Shakedown", &setup.build);
        items.add("MPI", &setup.mpi);
        items.add("Topology", &setup.topology);
        for setting in &setup.tuning {
            items.add("Settings", setting);
        }
    }
    for setup in &results.setups {
        items.add(&format!("Command of {}", setup.benchmark), &setup.command);
        for storage in &setup.storage {
            items.add(&format!("Tested by {}", setup.benchmark), storage);
        }
    }

    let mut all = Vec::new();
    for (label, values) in items.0 {
        let mut values: Vec<ItemValue> = values
            .into_iter()
            .map(|(text, nodes)| ItemValue { text, nodes })
            .collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.nodes.len()));
        all.push(Item { label, values });
    }
    all
}

impl Item {
    /// Its values in one line.
    pub fn text(&self) -> String {
        let describe = |value: &ItemValue| {
            if self.values.len() > 1 && !value.nodes.is_empty() {
                format!("{} on {}", value.text, hostlist::brief(&value.nodes))
            } else {
                value.text.clone()
            }
        };
        self.values
            .iter()
            .take(VALUES_IN_A_LINE)
            .map(describe)
            .join("; ")
    }
}
