//! Cores and their caches.

use crate::{Sysfs, parse_cpus, text};
use std::collections::{HashMap, HashSet};
use std::path::Path;

struct Cache {
    /// The list of the CPUs that share it, which tells it from other caches of its level.
    shared_by: String,
    bytes: usize,
}

impl Cache {
    fn read(folder: &Path) -> Option<Self> {
        let size = text(&folder.join("size"))?;
        let kibibytes: usize = size.strip_suffix('K')?.parse().ok()?;
        Some(Self {
            shared_by: text(&folder.join("shared_cpu_list"))?,
            bytes: kibibytes << 10,
        })
    }
}

impl Sysfs {
    /// Of these CPUs, the first on each core.
    pub fn one_of_each_core(&self, cpus: &[usize]) -> Vec<usize> {
        let mut cores_seen = HashSet::new();
        let mut chosen = Vec::new();
        for &cpu in cpus {
            let file = format!("devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
            let is_first_of_core = match text(&self.path(&file)) {
                Some(siblings) => cores_seen.insert(siblings),
                None => true,
            };
            if is_first_of_core {
                chosen.push(cpu);
            }
        }
        chosen
    }

    /// The size of the first CPU's cache for data at a level, if the kernel gives it.
    pub fn data_cache_bytes(&self, level: u8) -> Option<usize> {
        for (_, folder) in self.list("devices/system/cpu/cpu0/cache") {
            if text(&folder.join("level")) == Some(level.to_string())
                && text(&folder.join("type")).is_some_and(|kind| kind != "Instruction")
            {
                return Some(Cache::read(&folder)?.bytes);
            }
        }
        None
    }

    /// The size of all the last-level caches that these CPUs use.
    pub fn last_level_cache_bytes(&self, cpus: &[usize]) -> usize {
        let mut distinct = HashMap::new();
        for cpu in cpus {
            let folders = self.list(&format!("devices/system/cpu/cpu{cpu}/cache"));
            let caches = folders.iter().filter_map(|(_, path)| Cache::read(path));
            if let Some(largest) = caches.max_by_key(|cache| cache.bytes) {
                distinct.insert(largest.shared_by, largest.bytes);
            }
        }
        distinct.values().sum()
    }

    /// The hottest sensor of the CPUs, in °C.
    pub fn cpu_temperature(&self) -> Option<f64> {
        let mut readings = Vec::new();
        for (_, folder) in self.list("class/hwmon") {
            let driver = text(&folder.join("name")).unwrap_or_default();
            if !["coretemp", "k10temp", "zenpower", "cpu_thermal"].contains(&&*driver) {
                continue;
            }
            for (name, file) in crate::entries(&folder) {
                if name.starts_with("temp") && name.ends_with("_input") {
                    readings.extend(text(&file).and_then(|text| text.parse::<i32>().ok()));
                }
            }
        }
        Some(f64::from(readings.into_iter().max()?) / 1e3)
    }

    /// The NUMA nodes that have memory.
    pub fn nodes_with_memory(&self) -> Vec<usize> {
        let list = text(&self.path("devices/system/node/has_memory")).unwrap_or_default();
        parse_cpus(&list).unwrap_or_default()
    }
}
