//! A node's NUMA nodes, GPUs and network adapters, from sysfs, and the binding of a thread among
//! them.

#[allow(unsafe_code)]
mod binding;
mod cpu;
pub mod health;
pub mod machine;
pub mod mounts;
mod network;
#[allow(unsafe_code)]
pub mod open_files;
mod pci;
mod telemetry;

use base::hostlist;
pub use binding::{
    allowed_cpus, bind_cpus, bind_memory, may_bind_memory, numa_node_of, physical_address,
    prefer_memory,
};
use itertools::Itertools;
pub use network::Meter;
pub use pci::{Adapter, PciDevice};
use std::path::{Path, PathBuf};
pub use telemetry::Telemetry;

/// A sysfs tree. Whatever cannot be read from it is taken to be absent.
#[derive(Clone, Debug)]
pub struct Sysfs {
    root: PathBuf,
}

/// CPUs and the memory nearest to them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NumaNode {
    /// Its number.
    pub id: usize,
    /// Its CPUs; none for a node of memory alone.
    pub cpus: Vec<usize>,
}

impl NumaNode {
    /// Reads a folder whose name is like `node0`.
    fn read(name: &str, folder: &Path) -> Option<Self> {
        Some(Self {
            id: number_after("node", name)?,
            cpus: parse_cpus(&text(&folder.join("cpulist"))?)?,
        })
    }
}

impl Sysfs {
    /// This machine's, or the tree that `SHAKEDOWN_SYSFS` names.
    pub fn here() -> Self {
        let root = std::env::var_os("SHAKEDOWN_SYSFS").unwrap_or("/sys".into());
        Self { root: root.into() }
    }

    /// A path in the tree.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// The NUMA nodes, in order.
    pub fn numa_nodes(&self) -> Vec<NumaNode> {
        self.list("devices/system/node")
            .iter()
            .filter_map(|(name, folder)| NumaNode::read(name, folder))
            .sorted_by_key(|node| node.id)
            .collect()
    }

    /// The names and paths of a folder's entries, by name.
    pub fn list(&self, folder: &str) -> Vec<(String, PathBuf)> {
        entries(&self.path(folder))
    }
}

/// The names and paths of a folder's entries, by name.
fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let Ok(entries) = folder.read_dir() else {
        return Vec::new();
    };
    let mut listed = Vec::new();
    for entry in entries.filter_map(Result::ok) {
        let name = entry.file_name().to_string_lossy().into_owned();
        listed.push((name, entry.path()));
    }
    listed.sort();
    listed
}

/// The number in a name such as `cpu12`.
fn number_after(stem: &str, name: &str) -> Option<usize> {
    name.strip_prefix(stem)?.parse().ok()
}

/// A one-line file's text.
pub fn text(path: &Path) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim().to_owned())
}

/// Reads a list such as `0-3,8`.
pub fn parse_cpus(list: &str) -> Option<Vec<usize>> {
    if list.is_empty() {
        return Some(Vec::new());
    }
    let numbers = hostlist::expand(&format!("[{list}]")).ok()?;
    numbers.iter().map(|cpu| cpu.parse().ok()).collect()
}

/// Writes such a list.
pub fn fold_cpus(cpus: &[usize]) -> String {
    hostlist::fold(cpus.iter().map(usize::to_string))
        .trim_matches(['[', ']'])
        .to_owned()
}
