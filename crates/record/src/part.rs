//! The parts of a machine that figures and suspects are about.

use base::hostlist;
use serde::{Deserialize, Serialize};

/// A part of a machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Part {
    /// Three or more nodes that measured together. `hosts` is a short list for people to read.
    Job { hosts: String },
    /// One node.
    Host { host: String },
    /// One of several processes on a node.
    Rank { host: String, rank: usize },
    /// A core, by the number of its first CPU.
    Core { host: String, cpu: usize },
    /// A node's memory, by its NUMA node where the kernel says which.
    Memory {
        host: String,
        numa_node: Option<usize>,
    },
    /// A GPU, by its number on the node.
    Gpu { host: String, index: usize },
    /// A network adapter, such as `mlx5_3`.
    Adapter { host: String, name: String },
    /// The path between two nodes. With a `rank`, it is the path between their ranks of that
    /// number.
    Pair {
        from: String,
        to: String,
        rank: Option<usize>,
    },
    /// A switch.
    Switch { name: String },
    /// The cables between two switches, or with `ports` the one between those.
    Link {
        from: String,
        to: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ports: Option<[u8; 2]>,
    },
    /// A part of a kind that is known only by name.
    Other { kind: String, name: String },
}

impl Part {
    /// One node.
    pub fn host(host: &str) -> Self {
        Self::Host {
            host: host.to_owned(),
        }
    }

    /// The path between two nodes.
    pub fn pair(from: &str, to: &str) -> Self {
        Self::Pair {
            from: from.to_owned(),
            to: to.to_owned(),
            rank: None,
        }
    }

    /// The same adapter of every node, and the switches that join them.
    pub fn rail(name: &str) -> Self {
        Self::Other {
            kind: "rail".to_owned(),
            name: name.to_owned(),
        }
    }

    /// What the nodes of one job are together: a host, a pair, or a larger job.
    pub fn of_job(hosts: &[impl AsRef<str>]) -> Self {
        match hosts {
            [host] => Self::host(host.as_ref()),
            [from, to] => Self::pair(from.as_ref(), to.as_ref()),
            _ => Self::Job {
                hosts: hostlist::brief(hosts),
            },
        }
    }

    /// The word for its kind, such as `host` or `gpu`.
    pub fn kind(&self) -> &str {
        match self {
            Self::Job { .. } => "job",
            Self::Host { .. } => "host",
            Self::Rank { .. } => "rank",
            Self::Core { .. } => "core",
            Self::Memory { .. } => "memory",
            Self::Gpu { .. } => "gpu",
            Self::Adapter { .. } => "adapter",
            Self::Pair { .. } | Self::Link { .. } => "link",
            Self::Switch { .. } => "switch",
            Self::Other { kind, .. } => kind,
        }
    }

    /// Its name, such as `n3`, `n3:5`, `n1 n5` or `leaf1--spine2`.
    pub fn name(&self) -> String {
        let whole = match self {
            Self::Job { hosts } => hosts.clone(),
            Self::Pair { from, to, .. } => format!("{from} {to}"),
            Self::Link { from, to, .. } => format!("{from}--{to}"),
            Self::Switch { name } | Self::Other { name, .. } => name.clone(),
            _ => self.node().unwrap_or_default().to_owned(),
        };
        match self.slot() {
            Some(slot) => format!("{whole}:{slot}"),
            None => whole,
        }
    }

    /// The node that it is in, if it is in one.
    pub fn node(&self) -> Option<&str> {
        match self {
            Self::Host { host }
            | Self::Rank { host, .. }
            | Self::Core { host, .. }
            | Self::Memory { host, .. }
            | Self::Gpu { host, .. }
            | Self::Adapter { host, .. } => Some(host),
            _ => None,
        }
    }

    /// The node that it is in, or the two that it lies between.
    pub fn nodes(&self) -> Vec<&str> {
        match self {
            Self::Pair { from, to, .. } => vec![from, to],
            _ => self.node().into_iter().collect(),
        }
    }

    /// What tells it from its like in the same node: a number, or an adapter's name.
    pub fn slot(&self) -> Option<String> {
        match self {
            Self::Rank { rank: number, .. }
            | Self::Core { cpu: number, .. }
            | Self::Gpu { index: number, .. }
            | Self::Pair {
                rank: Some(number), ..
            } => Some(number.to_string()),
            Self::Adapter { name, .. } => Some(name.clone()),
            Self::Memory { numa_node, .. } => numa_node.map(|number| format!("numa{number}")),
            _ => None,
        }
    }

    /// The same part with other names for its nodes.
    pub fn renamed(&self, new_name: impl Fn(&str) -> String) -> Self {
        let mut part = self.clone();
        match &mut part {
            Self::Host { host }
            | Self::Rank { host, .. }
            | Self::Core { host, .. }
            | Self::Memory { host, .. }
            | Self::Gpu { host, .. }
            | Self::Adapter { host, .. } => *host = new_name(host),
            Self::Pair { from, to, .. } => {
                *from = new_name(from);
                *to = new_name(to);
            }
            _ => {}
        }
        part
    }
}

impl std::fmt::Display for Part {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {}", self.kind(), self.name())
    }
}
