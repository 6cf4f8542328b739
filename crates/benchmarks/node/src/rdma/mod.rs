//! RDMA adapters, through perftest.

mod loopback;
pub mod perftest;
mod traffic;

pub use loopback::LOOPBACK;
pub use traffic::TRAFFIC;

use anyhow::{Result, bail};
use declare::Settings;
use hardware::Adapter;
use record::NodeInfo;

fn lacks(_: &Settings, node: &NodeInfo) -> Option<String> {
    if node.rdma_adapters.is_empty() {
        return Some("no RDMA adapter".to_owned());
    }
    if node.lacks_tool("ib_write_bw").is_some() {
        return Some("perftest is not installed".to_owned());
    }
    None
}

/// The adapters by number. As in SuperBench, Ethernet ports have no number beside InfiniBand's.
fn numbered_adapters() -> Vec<Adapter> {
    let mut numbered = hardware::Sysfs::here().adapters();
    if numbered.iter().any(|adapter| adapter.is_infiniband) {
        numbered.retain(|adapter| adapter.is_infiniband);
    }
    numbered
}

/// The adapter that `proc_num: adapters` gave this process.
fn own_adapter() -> Option<String> {
    std::env::var(launch::steering::ADAPTER_VARIABLE).ok()
}

/// An adapter as a part of a network.
fn on_network(name: &str) -> Option<base::rails::Adapter> {
    let mut all = hardware::Sysfs::here().network_adapters().into_iter();
    all.find(|adapter| adapter.name == name)
}

/// The adapter with this name or number.
fn adapter(wanted: &str) -> Result<Adapter> {
    let all = hardware::Sysfs::here().adapters();
    let numbered = numbered_adapters();
    if let Ok(number) = wanted.parse::<usize>()
        && let Some(adapter) = numbered.get(number)
    {
        return Ok(adapter.clone());
    }
    if let Some(adapter) = all.iter().find(|adapter| adapter.name == wanted) {
        return Ok(adapter.clone());
    }
    let count = numbered.len();
    bail!("there is no RDMA adapter {wanted}: the node has {count}")
}
