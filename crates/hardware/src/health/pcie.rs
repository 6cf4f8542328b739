//! A device's PCIe links and error counts, from it up to the processor.

use super::reader::{Reader, Source, leading_number};
use crate::{Sysfs, text};
use record::health::{Component, Key, Kind, Link};
use std::path::{Path, PathBuf};

const LINK: &str = "PCIe link";
const ERRORS: &str = "PCIe errors";

fn address(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().display().to_string()
}

/// Whether a folder's name is like `0000:9b:00.0`.
fn is_pci_device(folder: &Path) -> bool {
    let name = address(folder);
    let fields: Vec<&str> = name.split([':', '.']).collect();
    let is_number = |field: &&str| u32::from_str_radix(field, 16).is_ok();
    fields.len() == 4 && name.contains('.') && fields.iter().all(is_number)
}

/// The PCI device that a link in sysfs leads to, or that what it leads to hangs from.
pub fn device_above(link: &Path) -> Option<PathBuf> {
    let path = link.canonicalize().ok()?;
    let device = path.ancestors().find(|folder| is_pci_device(folder))?;
    Some(device.to_owned())
}

/// Devices without a link give 0, 63 or 255.
fn width(text: &str) -> Option<u32> {
    text.parse().ok().filter(|lanes| (1..=32).contains(lanes))
}

fn link(reader: &mut Reader, lower: &Path, upper: Option<&Path>) -> Option<Link> {
    let mut link = Link {
        address: address(lower),
        width: reader.file(LINK, &lower.join("current_link_width"), width)?,
        max_width: reader.file(LINK, &lower.join("max_link_width"), width)?,
        speed: reader.file(LINK, &lower.join("current_link_speed"), leading_number)?,
        ..Link::default()
    };
    let own_speed = reader.file(LINK, &lower.join("max_link_speed"), leading_number)?;
    match upper {
        Some(upper) if upper.join("max_link_speed").exists() => {
            let lanes = reader.file(LINK, &upper.join("max_link_width"), width)?;
            let speed = reader.file(LINK, &upper.join("max_link_speed"), leading_number)?;
            link.max_width = link.max_width.min(lanes);
            link.max_speed = Some(own_speed.min(speed));
        }
        _ if link.speed >= own_speed => link.max_speed = Some(own_speed),
        _ => reader.skip("PCIe speed", "the slot's limit is hidden"),
    }
    Some(link)
}

/// What the narrowest link could carry, in GT/s over all its lanes.
fn capacity(links: &[Link]) -> Option<f64> {
    let mut least = f64::INFINITY;
    for link in links {
        let speed = match link.max_speed {
            Some(speed) => speed,
            None if link.may_be_idle => return None,
            None => link.speed,
        };
        least = least.min(speed * f64::from(link.max_width));
    }
    Some(least)
}

/// The number on the last line of an AER file, such as `TOTAL_ERR_COR 3`.
fn total_errors(text: &str) -> Option<u64> {
    let line = text.lines().find(|line| line.starts_with("TOTAL_ERR_"))?;
    line.split_whitespace().nth(1)?.parse().ok()
}

fn read_errors(reader: &mut Reader, chain: &[&Path]) {
    let mut counts = Vec::new();
    for folder in chain {
        for kind in ["correctable", "nonfatal", "fatal"] {
            let file = folder.join(format!("aer_dev_{kind}"));
            if file.exists() {
                let name = format!("{kind} at {}", address(folder));
                counts.push((name, reader.file(ERRORS, &file, total_errors)));
            }
        }
    }
    if counts.is_empty() {
        reader.skip(ERRORS, "there are no aer_dev files");
    } else {
        reader.set_counters(Key::PcieErrors, counts);
    }
}

/// Reads the device in this folder. So many of its links, from the bottom, may be idle.
pub fn read(reader: &mut Reader, device: &Path, idle_links: usize) {
    let chain: Vec<&Path> = device
        .ancestors()
        .take_while(|folder| is_pci_device(folder))
        .collect();
    // A link joins a device, or a switch's upstream port, to the port above. Between a switch's own
    // ports there is none.
    let mut links = Vec::new();
    for (number, ends) in chain.chunks(2).enumerate() {
        if let Some(mut link) = link(reader, ends[0], ends.get(1).copied()) {
            link.may_be_idle = number < idle_links;
            links.push(link);
        }
    }
    if !links.is_empty()
        && links.len() == chain.len().div_ceil(2)
        && let Some(capacity) = capacity(&links)
    {
        reader.set_number(Key::PcieCapacity, capacity);
    }
    reader.component.links = links;
    read_errors(reader, &chain);
}

/// The same for a device that has a name of its own, and so is labelled by its address.
pub fn read_named(reader: &mut Reader, device: &Path) {
    reader.component.label = address(device);
    read(reader, device, 0);
}

/// The PCI device of a disk. With NVMe's multipath, the disk's `device` is a subsystem, which has
/// links to its controllers.
fn controller(disk: &Path) -> Option<PathBuf> {
    let device = disk.join("device");
    if let Some(found) = device_above(&device) {
        return Some(found);
    }
    let mut entries = device.read_dir().ok()?.flatten();
    entries.find_map(|entry| device_above(&entry.path()))
}

pub fn disks(sysfs: &Sysfs) -> Vec<Source> {
    let mut sources = Vec::new();
    for (name, folder) in sysfs.list("block") {
        let is_set = |file: &str| text(&folder.join(file)).as_deref() == Some("1");
        if !folder.join("device").exists() || is_set("removable") || is_set("hidden") {
            continue;
        }
        let component = Component::new(Kind::Disk, &name);
        sources.push(Source::new(component, move |reader| {
            reader.component.model = text(&folder.join("device/model")).unwrap_or_default();
            if let Some(device) = controller(&folder) {
                read_named(reader, &device);
            }
        }));
    }
    sources
}
