//! The errors that NVIDIA's driver has written in the kernel's log.

use super::reader::{Reader, Source};
use record::health::{Component, Key, Kind};
use std::process::{Command, Stdio};

/// The address and the number in a line such as `NVRM: Xid (PCI:0000:9b:00): 119, pid=…`. The
/// address has no function, and a GPU instance may follow it.
fn parse(line: &str) -> Option<(&str, u32)> {
    let (_time, rest) = line.split_once("NVRM: Xid (")?;
    let (place, rest) = rest.split_once("): ")?;
    let address = place.trim_start_matches("PCI:").split([' ', '.']).next()?;
    let number = rest.split(',').next()?.trim().parse().ok()?;
    Some((address, number))
}

fn read(reader: &mut Reader, bus_ids: &[String]) {
    let output = match Command::new("dmesg").stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => output,
        Ok(_) => return reader.skip("Xids", "dmesg needs root"),
        Err(_) => return reader.skip("Xids", "dmesg is not installed"),
    };
    let log = String::from_utf8_lossy(&output.stdout);
    let xids: Vec<(&str, u32)> = log.lines().filter_map(parse).collect();
    let is_at = |bus_id: &str, address: &str| bus_id.split('.').next() == Some(address);

    let mut elsewhere = Vec::new();
    for (address, number) in &xids {
        // A GPU that has fallen off the bus may be gone from sysfs too.
        if !bus_ids.iter().any(|bus_id| is_at(bus_id, address)) {
            elsewhere.push((format!("{number} at {address}"), Some(1)));
        }
    }
    reader.set_counters(Key::Xids, elsewhere);
    for bus_id in bus_ids {
        let own = xids.iter().filter(|(address, _)| is_at(bus_id, address));
        let counts = own.map(|(_, number)| (number.to_string(), Some(1)));
        let mut gpu = Reader::new(Component::new(Kind::Gpu, bus_id));
        gpu.set_counters(Key::Xids, counts.collect());
        reader.others.push(gpu);
    }
}

/// The Xids of the GPUs at these PCI addresses.
pub fn source(bus_ids: Vec<String>) -> Source {
    let log = Component::new(Kind::System, "kernel's log");
    Source::new(log, move |reader| read(reader, &bus_ids))
}
