//! The nodes' adapters, and the one that `shakedown bind` has kept this rank to.

use crate::{IS_SIMULATED, Job, Result, simulated};
use base::rails::{Adapter, Choice, Family};
use hardware::Sysfs;
use launch::steering::{ADAPTER_VARIABLE, CHOICE_VARIABLE};

/// The name of this rank's adapter, if it is kept to one.
pub fn own_name() -> Option<String> {
    if IS_SIMULATED {
        return simulated::host_and_adapter().1;
    }
    std::env::var(ADAPTER_VARIABLE).ok()
}

/// That adapter.
pub fn own() -> Option<Adapter> {
    let name = own_name()?;
    if IS_SIMULATED {
        return Some(Adapter {
            name,
            family: Family::InfiniBand,
            model: String::new(),
            bus_id: None,
            interface: None,
            guid: None,
            is_up: true,
            gbits_per_s: 0.0,
        });
    }
    let mut all = Sysfs::here().network_adapters().into_iter();
    all.find(|adapter| adapter.name == name)
}

fn choice() -> std::result::Result<Choice, String> {
    let list = std::env::var(CHOICE_VARIABLE).unwrap_or("all".to_owned());
    list.parse()
        .map_err(|error| format!("{CHOICE_VARIABLE}: {error}"))
}

/// Whether the job's adapters were chosen by their names.
pub fn are_named() -> bool {
    choice().is_ok_and(|choice| !choice.names.is_empty())
}

/// The adapters that were chosen for the job on this rank's node, or else its interconnect's.
fn of_node(job: &Job) -> std::result::Result<Vec<Adapter>, String> {
    if IS_SIMULATED {
        return Ok(own().into_iter().collect());
    }
    if job.local_place().local_rank > 0 {
        return Ok(Vec::new());
    }
    let names = hardware::machine::names();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    Ok(choice()?.among(&Sysfs::here().network_adapters(), &names))
}

/// Gives rank 0 each node's adapters, those that are down too. Other ranks get none. Collective.
pub fn gather(job: &mut Job) -> Result<Vec<Vec<Adapter>>> {
    let own = job.agree(of_node(job))?;
    let mut by_node = Vec::new();
    job.collect(&own, |root, by_rank| {
        by_node = vec![Vec::new(); root.layout().nodes()];
        for (rank, adapters) in by_rank.into_iter().enumerate() {
            let of_node: &mut Vec<Adapter> = &mut by_node[root.layout().node_of(rank)];
            for adapter in adapters {
                if !of_node.contains(&adapter) {
                    of_node.push(adapter);
                }
            }
        }
    });
    Ok(by_node)
}
