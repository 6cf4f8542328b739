//! A node's NUMA nodes, GPUs and network adapters, from sysfs, and the binding of a thread among them.

#[allow(unsafe_code)]
mod binding;
mod cpu;
pub mod machine;
mod pci;
mod telemetry;

pub use binding::{allowed_cpus, bind_cpus, bind_memory, prefer_memory};
use getranks::hostlist;
pub use pci::{Adapter, PciDevice};
use std::path::{Path, PathBuf};
pub use telemetry::{GpuStatus, Telemetry};

/// A sysfs tree. Whatever cannot be read from it is taken to be absent.
#[derive(Clone, Debug)]
pub struct Sysfs(PathBuf);

/// CPUs and the memory nearest to them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NumaNode {
    /// Its number.
    pub id: usize,
    /// Its CPUs; none for a node of memory alone.
    pub cpus: Vec<usize>,
}

impl Sysfs {
    /// This machine's, or the tree that `SHAKEDOWN_SYSFS` names.
    pub fn here() -> Self {
        Self(
            std::env::var_os("SHAKEDOWN_SYSFS")
                .unwrap_or("/sys".into())
                .into(),
        )
    }

    /// A path in the tree.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.join(relative)
    }

    /// The NUMA nodes, in order.
    pub fn numa_nodes(&self) -> Vec<NumaNode> {
        let node = |(name, path): (String, PathBuf)| {
            Some(NumaNode {
                id: name.strip_prefix("node")?.parse().ok()?,
                cpus: parse_cpus(&text(&path.join("cpulist"))?)?,
            })
        };
        let mut nodes = Vec::from_iter(
            self.list("devices/system/node")
                .into_iter()
                .filter_map(node),
        );
        nodes.sort_by_key(|node| node.id);
        nodes
    }

    /// The names and paths of a folder's entries, by name.
    pub fn list(&self, folder: &str) -> Vec<(String, PathBuf)> {
        let entries = self
            .0
            .join(folder)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let mut entries = Vec::from_iter(entries.map(|entry| {
            (
                entry.file_name().to_string_lossy().into_owned(),
                entry.path(),
            )
        }));
        entries.sort();
        entries
    }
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
    hostlist::expand(&format!("[{list}]"))
        .ok()?
        .iter()
        .map(|cpu| cpu.parse().ok())
        .collect()
}

/// Writes such a list.
pub fn fold_cpus(cpus: &[usize]) -> String {
    hostlist::fold(cpus.iter().map(usize::to_string))
        .trim_matches(['[', ']'])
        .to_owned()
}
