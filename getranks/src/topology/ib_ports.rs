//! The output of `ibnetdiscover -p`, which has a line for each port.

use super::infiniband::{self, Cable, Device, Port};
use super::{Topology, head, pattern};
use crate::{Error, Result};
use base::quoted;
use indexmap::IndexMap;

pub fn recognises(text: &str) -> bool {
    pattern!(r"^(CA|SW)\s+\d+\s+\d+\s+0x").is_match(&head(text))
}

/// Reads a line such as `CA 11 1 0xb1 4x EDR - SW 1 1 0xa1 ( 'n1 HCA-1' - 'leaf' )`.
fn parse_line(line: &str, number: usize) -> Option<(Device<'_>, Cable<'_>)> {
    let shape = pattern!(
        r"^(\w+)\s+(\d+)\s+(\d+)\s+(0x\w+)\s+(\S+)x\s+(\S+)\s+-\s+(\w+)\s+\d+\s+(\d+)\s+(0x\w+)\s+\(\s*'(.*)' - '(.*)'\s*\)$"
    );
    let [
        kind,
        lid,
        port,
        guid,
        lanes,
        generation,
        far_kind,
        far_port,
        far_guid,
        description,
        far_description,
    ] = shape.captures(line)?.extract().1;
    let is_switch = |kind: &str| !kind.eq_ignore_ascii_case("CA");
    let device = Device {
        is_switch: is_switch(kind),
        id: infiniband::id(is_switch(kind), guid),
        description,
    };
    let cable = Cable {
        line: number,
        near: Port {
            device: device.id.clone(),
            number: port,
        },
        far: Port {
            device: infiniband::id(is_switch(far_kind), far_guid),
            number: far_port,
        },
        far_description,
        rate: infiniband::rate(lanes, generation),
        lid: if device.is_switch {
            None
        } else {
            lid.parse().ok()
        },
    };
    Some((device, cable))
}

pub fn read(text: &str) -> Result<Topology> {
    let without_cable = pattern!(r"^\w+\s+\d+\s+\d+\s+0x\w+\s+\S+\s+\S+\s+'.*'$");
    let mut devices = IndexMap::new();
    let mut cables = Vec::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        // Other lines hold the errors that ibnetdiscover prints.
        if !pattern!(r"^(CA|SW|RT)\b").is_match(line) || without_cable.is_match(line) {
            continue;
        }
        let Some((device, cable)) = parse_line(line, number) else {
            let cause = format!("{} is not a whole line of ibnetdiscover -p", quoted(line));
            return Err(Error::new(cause).at(number));
        };
        devices.insert(device.id.clone(), device);
        cables.push(cable);
    }
    infiniband::topology("ibnetdiscover", devices.into_values().collect(), &cables)
}
