//! RDMA adapters, through perftest.

mod loopback;
mod perftest;
mod traffic;

pub use loopback::LOOPBACK;
pub use traffic::TRAFFIC;

use crate::{NodeInfo, Settings};

fn lacks(_: &Settings, node: &NodeInfo) -> Option<String> {
    let none = node.rdma_adapters.is_empty().then(|| "no RDMA adapter".to_owned());
    none.or_else(|| node.lacks_tool("ib_write_bw").map(|_| "perftest is not installed".to_owned()))
}

/// The name of the adapter with this number.
fn adapter(index: usize) -> anyhow::Result<String> {
    let all = hardware::Sysfs::here().adapters();
    anyhow::ensure!(index < all.len(), "there is no RDMA adapter number {index}: the node has {}", all.len());
    Ok(all[index].name.clone())
}
