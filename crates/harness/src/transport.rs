//! Finds out whether MPI took TCP. No MPI says so in a portable way, so the ranks send some bytes
//! and see whether their own sockets counted them.

use crate::census::Census;
use crate::wire;
use base::rails::Family;
use getranks::hostlist;
use hardware::{Sysfs, open_files};
use indexmap::IndexMap;
use launch::Environment;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use record::Record;
use serde::{Deserialize, Serialize};

/// Small messages keep to the few paths that the job's start has already opened.
const MESSAGE_BYTES: usize = 2048;
const MESSAGES: usize = 16;
const TCP: &str = "TCP";

/// What one rank saw.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    took_tcp: bool,
    /// If it took TCP, its node's RDMA adapters that are up. Otherwise, those that it has open.
    adapters: Vec<String>,
}

/// Collective.
pub fn probe(world: &SimpleCommunicator) -> Evidence {
    let before = open_files::tcp_bytes();
    world.barrier();
    for _ in 0..MESSAGES {
        wire::broadcast(world, 0, Some(" ".repeat(MESSAGE_BYTES)));
    }
    world.barrier();
    let moved = open_files::tcp_bytes().saturating_sub(before);
    if moved < (MESSAGES * MESSAGE_BYTES / 2) as u64 {
        return Evidence {
            took_tcp: false,
            adapters: open_files::rdma_devices(),
        };
    }
    let mut adapters = Sysfs::here().network_adapters();
    adapters.retain(|adapter| adapter.is_up && adapter.family != Family::Ethernet);
    Evidence {
        took_tcp: true,
        adapters: adapters.into_iter().map(|adapter| adapter.name).collect(),
    }
}

/// The name of a transport that is not TCP, by the adapters that a node's ranks have open.
fn other_name(census: &Census, adapters: &[String]) -> String {
    let is_one_machine = census.machines.len() == 1;
    if census.layout.nodes() == 1 || (is_one_machine && adapters.is_empty()) {
        "shared memory".to_owned()
    } else if adapters.is_empty() {
        "not TCP".to_owned()
    } else if is_one_machine {
        format!("shared memory or RDMA ({})", adapters.join(", "))
    } else {
        format!("RDMA ({})", adapters.join(", "))
    }
}

/// Records each node's transport, and warns of TCP where there is RDMA.
pub fn conclude(census: &Census, environment: &Environment, record: &mut Record) {
    let layout = &census.layout;
    let mut nodes_by_name: IndexMap<String, Vec<&String>> = IndexMap::new();
    let mut wasteful = Vec::new();
    let mut unused = None;
    for (node, host) in layout.hosts().iter().enumerate() {
        let ranks = layout.ranks_on(node).iter();
        let seen: Vec<&Evidence> = ranks.map(|&rank| &census.reports[rank].transport).collect();
        let name = match seen.iter().find(|evidence| evidence.took_tcp) {
            Some(evidence) => {
                if layout.nodes() > 1 && !evidence.adapters.is_empty() {
                    wasteful.push(host);
                    unused = evidence.adapters.first();
                }
                TCP.to_owned()
            }
            None => {
                let mut adapters: Vec<String> = Vec::new();
                adapters.extend(seen.iter().flat_map(|evidence| evidence.adapters.clone()));
                adapters.sort();
                adapters.dedup();
                other_name(census, &adapters)
            }
        };
        nodes_by_name.entry(name).or_default().push(host);
    }
    let mut warning = None;
    if let Some(adapter) = unused {
        let advice = match launch::steering::setting_that_forces_tcp(environment) {
            Some(setting) => format!("unset {setting}"),
            None => "check that the MPI was built with UCX or libfabric, and that `ulimit -l` is \
                     unlimited in a job"
                .to_owned(),
        };
        warning = Some(format!(
            "MPI took TCP on {}, though {adapter} has RDMA, so the figures are not the fabric's; \
             {advice}",
            hostlist::brief(wasteful)
        ));
    }
    let mut transports = Vec::new();
    for (name, nodes) in nodes_by_name {
        transports.push(record::Transport {
            warning: if name == TCP { warning.clone() } else { None },
            name,
            hosts: hostlist::fold(nodes),
        });
    }
    record.set_transports(&transports);
    record.warnings.extend(warning);
}
