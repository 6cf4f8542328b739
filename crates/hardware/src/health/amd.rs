//! What amdgpu's files say of a GPU.

use super::reader::{Reader, count};
use crate::{entries, text};
use record::health::Key;
use std::path::Path;

const ERRORS: &str = "GPU errors";

/// A count in a file of lines such as `ue: 0`.
fn errors(text: &str, kind: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(kind))?;
    count(rest.trim())
}

fn read_errors(reader: &mut Reader, ras: &Path) {
    let mut corrected = Vec::new();
    let mut uncorrected = Vec::new();
    for (name, file) in entries(ras) {
        if let Some(block) = name.strip_suffix("_err_count") {
            let both = |text: &str| Some((errors(text, "ce:")?, errors(text, "ue:")?));
            let (ce, ue) = reader.file(ERRORS, &file, both).unzip();
            corrected.push((block.to_owned(), ce));
            uncorrected.push((block.to_owned(), ue));
        }
    }
    if corrected.is_empty() {
        return reader.skip(ERRORS, "there are no ras files");
    }
    reader.set_counters(Key::CorrectedErrors, corrected);
    reader.set_counters(Key::UncorrectedErrors, uncorrected);
}

/// The flag that ends each bad page's line: R is retired, P is pending, and F has failed.
fn page_flags(text: &str) -> Option<Vec<char>> {
    let flag = |line: &str| {
        line.trim_end()
            .chars()
            .last()
            .filter(|c| "RPF".contains(*c))
    };
    text.lines().map(flag).collect()
}

pub fn read(reader: &mut Reader, folder: &Path) {
    let serial = text(&folder.join("serial_number")).or_else(|| text(&folder.join("unique_id")));
    if let Some(serial) = serial {
        reader.component.label = format!("serial {serial}");
    }
    reader.text("firmware", Key::Firmware, &folder.join("vbios_version"));
    if let Some(version) = text(&folder.join("driver/module/version")) {
        reader.component.texts.insert(Key::Driver, version);
    }

    read_errors(reader, &folder.join("ras"));
    let pages = folder.join("ras/gpu_vram_bad_pages");
    if let Some(flags) = reader.file("GPU memory repair", &pages, page_flags) {
        for (key, flag) in [(Key::RepairsPending, 'P'), (Key::RepairsFailed, 'F')] {
            let pages = flags.iter().filter(|other| **other == flag).count();
            reader.set_number(key, pages as f64);
        }
    }
    let replays = ["pcie_replay_count"];
    reader.counter_files("PCIe replays", Key::PcieReplays, folder, &replays);
    // Only a GPU with XGMI links has this file, and reading it clears it.
    if folder.join("xgmi_error").exists() {
        reader.counter_files("XGMI", Key::XgmiErrors, folder, &["xgmi_error"]);
    }

    let used = folder.join("mem_info_vram_used");
    if let Some(bytes) = reader.file("GPU memory in use", &used, count) {
        reader.set_number(Key::GpuMemoryUsedMib, (bytes >> 20) as f64);
    }
    if let Some((_, sensors)) = entries(&folder.join("hwmon")).first()
        && let Some(microwatts) = reader.file("power limit", &sensors.join("power1_cap"), count)
    {
        reader.set_number(Key::PowerLimitWatts, microwatts as f64 / 1e6);
    }
}
