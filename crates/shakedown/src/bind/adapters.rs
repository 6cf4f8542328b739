//! The adapters that ranks may get, and how near each is to a GPU.

use super::variable;
use anyhow::{Result, ensure};
use base::rails::{Adapter, Choice, Family};
use hardware::{PciDevice, Sysfs};
use itertools::Itertools;
use launch::steering;
use std::cmp::Reverse;

/// An adapter that is up.
pub struct Usable {
    pub adapter: Adapter,
    /// Its place on the PCI bus, unless it is in software.
    pub device: Option<PciDevice>,
}

impl Usable {
    pub fn numa_node(&self) -> Option<usize> {
        self.device.as_ref()?.numa_node
    }

    /// How near it is to a GPU, as [`PciDevice::nearness`] has it. Without a GPU, only the NUMA node
    /// counts. An adapter in software gives `None`, which is less than any other answer.
    pub fn nearness(
        &self,
        gpu: Option<&PciDevice>,
        numa_node: Option<usize>,
    ) -> Option<(usize, bool)> {
        let device = self.device.as_ref()?;
        match gpu {
            Some(gpu) => Some(gpu.nearness(device)),
            None => Some((0, device.numa_node == numa_node)),
        }
    }
}

/// This node's adapters.
pub struct NodeAdapters {
    all: Vec<Adapter>,
    pub usable: Vec<Usable>,
}

impl NodeAdapters {
    /// With no choice, only the fastest of the interconnect's are usable.
    pub fn find(sysfs: &Sysfs, choice: Option<&Choice>) -> Result<Self> {
        let all = sysfs.network_adapters();
        let host_names = hardware::machine::names();
        let host_names: Vec<&str> = host_names.iter().map(String::as_str).collect();
        let mut chosen = choice.cloned().unwrap_or_default().among(&all, &host_names);
        chosen.retain(|adapter| adapter.is_up);
        if let Some(choice) = choice {
            ensure!(
                !chosen.is_empty(),
                "--adapters {:.100}: none of those is up on {}, which has: {}",
                choice.to_string(),
                host_names[0],
                all.iter().map(|adapter| &adapter.name).join(", ")
            );
        } else {
            let rates = chosen.iter().map(|adapter| adapter.gbits_per_s);
            let fastest = rates.fold(0.0, f64::max);
            chosen.retain(|adapter| adapter.gbits_per_s == fastest);
        }
        let usable = |adapter: Adapter| Usable {
            device: adapter.bus_id.as_ref().and_then(|id| sysfs.pci_device(id)),
            adapter,
        };
        Ok(Self {
            usable: chosen.into_iter().map(usable).collect(),
            all,
        })
    }

    /// The variables for the adapter of this name. A node's only adapter needs few or none.
    pub fn variables_for(&self, name: &str, is_chosen: bool) -> Vec<(&'static str, String)> {
        let Some(adapter) = self.all.iter().find(|adapter| adapter.name == name) else {
            return steering::for_verbs(name);
        };
        match adapter.family {
            _ if is_chosen || self.usable.len() > 1 => steering::variables(adapter),
            Family::InfiniBand | Family::Roce => steering::for_verbs(name),
            _ => Vec::new(),
        }
    }
}

/// The choice that the flag or its variable makes, if either does.
pub fn choice(flag: Option<&Choice>) -> Result<Option<Choice>> {
    match (flag, variable(steering::CHOICE_VARIABLE)) {
        (Some(choice), _) => Ok(Some(choice.clone())),
        (None, Some(list)) => match list.parse() {
            Ok(choice) => Ok(Some(choice)),
            Err(error) => anyhow::bail!("{}: {error}", steering::CHOICE_VARIABLE),
        },
        (None, None) => Ok(None),
    }
}

/// Which of so many things a slot takes: the nearest, and of equally near ones the least used. The
/// ranks do not talk to each other, so each repeats the choices of the slots before its own.
pub fn deal_nearest<N: Ord>(
    things: usize,
    slot: usize,
    nearness: impl Fn(usize, usize) -> N,
) -> Option<usize> {
    let mut users = vec![0; things];
    let mut chosen = 0;
    for turn in 0..=slot {
        chosen = (0..things).min_by_key(|&thing| (Reverse(nearness(turn, thing)), users[thing]))?;
        users[chosen] += 1;
    }
    Some(chosen)
}
