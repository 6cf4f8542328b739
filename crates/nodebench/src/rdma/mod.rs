//! RDMA adapters, through perftest.

mod loopback;
mod perftest;
mod traffic;

pub use loopback::LOOPBACK;
pub use traffic::TRAFFIC;

use crate::{NodeInfo, Settings};
use anyhow::Context;
use hardware::Adapter;

fn lacks(_: &Settings, node: &NodeInfo) -> Option<String> {
    let none = node
        .rdma_adapters
        .is_empty()
        .then(|| "no RDMA adapter".to_owned());
    none.or_else(|| {
        node.lacks_tool("ib_write_bw")
            .map(|_| "perftest is not installed".to_owned())
    })
}

/// The adapter with this name or number. As in SuperBench, Ethernet ports have no number beside InfiniBand's.
fn adapter(wanted: &str) -> anyhow::Result<Adapter> {
    let all = hardware::Sysfs::here().adapters();
    let counts =
        |adapter: &&Adapter| adapter.is_infiniband || !all.iter().any(|other| other.is_infiniband);
    let numbered = wanted
        .parse()
        .ok()
        .and_then(|index| all.iter().filter(counts).nth(index));
    let found = numbered
        .or(all.iter().find(|adapter| adapter.name == wanted))
        .cloned();
    found.with_context(|| {
        format!(
            "there is no RDMA adapter {wanted}: the node has {}",
            all.iter().filter(counts).count()
        )
    })
}
