//! The output of `ibnetdiscover`.

use super::infiniband::{self, Cable, Device, Port};
use super::{Topology, head, pattern};
use crate::{Error, Result};
use base::quoted;

pub fn recognises(text: &str) -> bool {
    pattern!(r#"^(vendid=|(Switch|Ca)\s+\d+\s+")"#).is_match(&head(text))
}

/// Reads the address from the comment of an adapter's port, such as `# lid 5 lmc 0 "leaf0" lid 2`.
fn own_lid(comment: &str) -> Option<u16> {
    let found = pattern!(r"^[^#]*#\s*lid (\d+) lmc").captures(comment)?;
    found[1].parse().ok()
}

fn rate(comment: &str) -> Option<u64> {
    // The far end's description, which is in quotes, might look like a rate.
    let after_quotes = comment.rsplit('"').next()?;
    let link = pattern!(r"\b(\d{1,2})x([a-z]DR(?:10)?)\b").captures(after_quotes)?;
    infiniband::rate(&link[1], &link[2])
}

/// Reads a line such as `Ca 1 "H-1" # "n1 HCA-1"`.
fn parse_device(line: &str) -> Option<Device<'_>> {
    let shape = pattern!(r#"^(\w+)\s+\d+\s+"([^"]+)"\s*#\s*"([^"]*)""#);
    let (_, [kind, id, description]) = shape.captures(line)?.extract();
    Some(Device {
        is_switch: !kind.eq_ignore_ascii_case("Ca"),
        id: id.to_owned(),
        description,
    })
}

/// Reads a line such as `[2] "S-2"[2] # "right" lid 2 4xEDR`, which stands under `device`.
fn parse_cable<'a>(line: &'a str, line_number: usize, device: &Device<'a>) -> Option<Cable<'a>> {
    let shape = pattern!(r#"^\[(\d+)\][^"]*"([^"]+)"\[(\d+)\](.*)"#);
    let (_, [near_port, far_device, far_port, comment]) = shape.captures(line)?.extract();
    Some(Cable {
        line: line_number,
        near: Port {
            device: device.id.clone(),
            number: near_port,
        },
        far: Port {
            device: far_device.to_owned(),
            number: far_port,
        },
        far_description: comment.split('"').nth(1).unwrap_or_default(),
        rate: rate(comment),
        lid: own_lid(comment),
    })
}

fn parse(text: &str) -> Result<(Vec<Device<'_>>, Vec<Cable<'_>>)> {
    let mut devices = Vec::new();
    let mut cables = Vec::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        let damaged = || {
            let cause = format!("{} is not a whole ibnetdiscover line", quoted(line));
            Error::new(cause).at(number)
        };
        // Other lines hold identifiers, comments, and the errors that ibnetdiscover prints.
        if line.starts_with('[')
            && let Some(device) = devices.last()
        {
            cables.push(parse_cable(line, number, device).ok_or_else(damaged)?);
        } else if pattern!(r"^(Switch|Ca|Rt)\s").is_match(line) {
            devices.push(parse_device(line).ok_or_else(damaged)?);
        }
    }
    Ok((devices, cables))
}

pub fn read(text: &str) -> Result<Topology> {
    let (devices, cables) = parse(text)?;
    infiniband::topology("ibnetdiscover", devices, &cables)
}
