//! The size of each NUMA node's memory, and each module's errors.

use super::reader::{Reader, Source, count, leading_number};
use crate::{Sysfs, entries, number_after, text};
use record::health::{Component, Key, Kind};
use std::path::Path;

const ERRORS: &str = "memory errors";

/// The GiB of a line such as `Node 0 MemTotal: 1536000 kB`.
fn total_gib(meminfo: &str) -> Option<f64> {
    let (_before, rest) = meminfo.split_once("MemTotal:")?;
    Some(leading_number(rest)? / f64::from(1 << 20))
}

/// One kind of error of a controller, `ce` or `ue`: each module's, and those of no known module.
fn errors(reader: &mut Reader, controller: &Path, kind: &str) -> Vec<(String, Option<u64>)> {
    let mut counts = Vec::new();
    let mut in_modules: u64 = 0;
    for (name, folder) in entries(controller) {
        let file = folder.join(format!("dimm_{kind}_count"));
        if (name.starts_with("dimm") || name.starts_with("rank")) && file.exists() {
            let label = text(&folder.join("dimm_label")).unwrap_or(name);
            let errors = reader.file(ERRORS, &file, count);
            in_modules = in_modules.saturating_add(errors.unwrap_or(0));
            counts.push((label, errors));
        }
    }
    let total = reader.file(ERRORS, &controller.join(format!("{kind}_count")), count);
    let rest = total.map(|total| total.saturating_sub(in_modules));
    counts.push(("an unknown module".to_owned(), rest));
    counts
}

pub fn sources(sysfs: &Sysfs) -> Vec<Source> {
    let mut sources = Vec::new();
    for (name, folder) in sysfs.list("devices/system/edac/mc") {
        if number_after("mc", &name).is_some() {
            let controller = Component::new(Kind::MemoryController, &name);
            sources.push(Source::new(controller, move |reader| {
                for (key, kind) in [(Key::CorrectedErrors, "ce"), (Key::UncorrectedErrors, "ue")] {
                    let counts = errors(reader, &folder, kind);
                    reader.set_counters(key, counts);
                }
            }));
        }
    }
    if sources.is_empty() {
        let memory = Component::new(Kind::System, "memory");
        sources.push(Source::new(memory, |reader| {
            reader.skip(ERRORS, "no EDAC driver is loaded")
        }));
    }

    for (name, folder) in sysfs.list("devices/system/node") {
        if let Some(number) = number_after("node", &name) {
            let node = Component::new(Kind::NumaNode, &number.to_string());
            sources.push(Source::new(node, move |reader| {
                let file = folder.join("meminfo");
                if let Some(gib) = reader.file("a NUMA node's size", &file, total_gib) {
                    reader.set_number(Key::MemoryGib, gib);
                }
            }));
        }
    }
    sources
}
