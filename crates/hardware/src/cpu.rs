//! Cores and their caches.

use crate::{Sysfs, parse_cpus, text};
use std::collections::{HashMap, HashSet};

impl Sysfs {
    /// Of these CPUs, the first on each core.
    pub fn one_of_each_core(&self, cpus: &[usize]) -> Vec<usize> {
        let mut seen = HashSet::new();
        let siblings = |cpu: usize| {
            text(&self.path(&format!(
                "devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
            )))
        };
        cpus.iter()
            .copied()
            .filter(|&cpu| siblings(cpu).is_none_or(|core| seen.insert(core)))
            .collect()
    }

    /// The size of all the last-level caches that these CPUs use.
    pub fn last_level_cache_bytes(&self, cpus: &[usize]) -> usize {
        let largest = |cpu: &usize| {
            let caches = self
                .list(&format!("devices/system/cpu/cpu{cpu}/cache"))
                .into_iter()
                .filter_map(|(_, path)| {
                    let kibibytes: usize =
                        text(&path.join("size"))?.strip_suffix('K')?.parse().ok()?;
                    Some((text(&path.join("shared_cpu_list"))?, kibibytes << 10))
                });
            caches.max_by_key(|&(_, bytes)| bytes)
        };
        HashMap::<_, _>::from_iter(cpus.iter().filter_map(largest))
            .values()
            .sum()
    }

    /// The NUMA nodes that have memory.
    pub fn nodes_with_memory(&self) -> Vec<usize> {
        text(&self.path("devices/system/node/has_memory"))
            .and_then(|list| parse_cpus(&list))
            .unwrap_or_default()
    }
}
