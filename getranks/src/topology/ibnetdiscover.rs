//! The output of `ibnetdiscover`: an InfiniBand fabric's true graph, with link rates.

use super::{Topology, head, pattern};
use crate::{Builder, Error, Plug, Rates, Result, Vertex};
use base::quoted;
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap, HashSet};

pub fn recognises(text: &str) -> bool {
    pattern!(r#"^(vendid=|(Switch|Ca)\s+\d+\s+")"#).is_match(&head(text))
}

/// A switch or adapter.
struct Device<'a> {
    is_switch: bool,
    id: &'a str,
    description: &'a str,
}

/// A numbered port of a device.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Port<'a> {
    device: &'a str,
    number: &'a str,
}

/// One end's account of a cable. Both ends give one.
struct Cable<'a> {
    line: usize,
    near: Port<'a>,
    far: Port<'a>,
    rate: Option<u64>,
    /// The address of the near port, which only an adapter's line gives.
    lid: Option<u16>,
}

/// Reads the address from the comment of an adapter's port, such as `# lid 5 lmc 0 "leaf0" lid 2`.
fn own_lid(comment: &str) -> Option<u16> {
    let found = pattern!(r"^[^#]*#\s*lid (\d+) lmc").captures(comment)?;
    found[1].parse().ok()
}

/// A device's id is a letter, a dash and its GUID.
fn plug(port: Port, lids: &HashMap<Port, u16>) -> Option<Plug> {
    let (_kind, guid) = port.device.split_once('-')?;
    Some(Plug {
        guid: u64::from_str_radix(guid, 16).ok()?,
        port: port.number.parse().ok()?,
        lid: lids.get(&port).copied(),
    })
}

/// The payload rate in Mbit/s of a link such as `4xEDR`, after line coding.
fn rate(comment: &str) -> Option<u64> {
    // The far end's description, which is in quotes, might look like a rate.
    let after_quotes = comment.rsplit('"').next()?;
    let link = pattern!(r"\b(\d{1,2})x([a-z]DR(?:10)?)\b").captures(after_quotes)?;
    let (_, [lanes, generation]) = link.extract();
    let lane_rate = match generation.to_uppercase().as_str() {
        "SDR" => 2_000,
        "DDR" => 4_000,
        "QDR" => 8_000,
        "FDR10" => 10_000,
        "FDR" => 13_636,
        "EDR" => 25_000,
        "HDR" => 50_000,
        "NDR" => 100_000,
        "XDR" => 200_000,
        _ => return None,
    };
    match lanes.parse::<u64>() {
        Ok(lanes) if lanes > 0 => Some(lanes * lane_rate),
        _ => None,
    }
}

/// What an adapter belongs to.
enum Owner<'a> {
    Host(&'a str),
    /// It is left out of the fabric, and counted under this heading.
    NoHost(&'static str),
}

/// A host's name is the first word of its adapter's description.
fn owner(description: &str) -> Owner<'_> {
    let name = description.split_whitespace().next().unwrap_or_default();
    let factory_text = pattern!(r"^(MT\d+ |HCA-\d+$)|Mellanox Technologies|^QLogic Infiniband");
    if pattern!(r"Aggregation Node").is_match(description) {
        Owner::NoHost("aggregation nodes")
    } else if name.is_empty() || factory_text.is_match(description) {
        Owner::NoHost("unnamed adapters")
    } else if pattern!(r"^(localhost|ubuntu|debian|\(none\))(\.|$)").is_match(name) {
        Owner::NoHost("adapters with a default name")
    } else {
        Owner::Host(name)
    }
}

/// Reads a line such as `Ca 1 "H-1" # "n1 HCA-1"`.
fn parse_device(line: &str) -> Option<Device<'_>> {
    let shape = pattern!(r#"^(\w+)\s+\d+\s+"([^"]+)"\s*#\s*"([^"]*)""#);
    let (_, [kind, id, description]) = shape.captures(line)?.extract();
    Some(Device {
        is_switch: !kind.eq_ignore_ascii_case("Ca"),
        id,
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
            device: device.id,
            number: near_port,
        },
        far: Port {
            device: far_device,
            number: far_port,
        },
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
    let mut builder = Builder::default();
    add_hosts(&mut builder, &devices)?;

    let descriptions = devices.iter().counts_by(|device| device.description);
    let mut vertices = HashMap::new();
    let mut adapter_names = HashMap::new();
    let mut left_out: BTreeMap<&str, usize> = BTreeMap::new();
    for device in &devices {
        let vertex = if device.is_switch {
            // A switch goes by its description, unless another device has the same.
            let is_unique = descriptions[device.description] == 1;
            let name = if is_unique {
                device.description
            } else {
                device.id
            };
            Some(builder.switch(name)?)
        } else {
            match owner(device.description) {
                Owner::Host(name) => {
                    // The word after the host's name is the adapter's, as in `n5 mlx5_3`.
                    let word = device.description.split_whitespace().nth(1);
                    adapter_names.extend(word.map(|word| (device.id, word)));
                    Some(builder.host(name)?)
                }
                Owner::NoHost(heading) => {
                    *left_out.entry(heading).or_default() += 1;
                    None
                }
            }
        };
        vertices.insert(device.id, vertex);
    }
    add_cables(&mut builder, &cables, &vertices, &adapter_names)?;

    let mut topology = Topology::new("ibnetdiscover", builder, Rates::Megabits)?;
    if !left_out.is_empty() {
        let counts = left_out
            .iter()
            .map(|(heading, count)| format!("{count} {heading}"))
            .join(", ");
        topology.warnings.push(format!(
            "{counts} are not taken as hosts; a host's adapters need its name in their node \
             description"
        ));
    }
    let adapters = devices.iter().filter(|device| !device.is_switch).count();
    topology.facts.push(("adapters", adapters));
    topology.facts.extend(left_out);
    Ok(topology)
}

/// Adds the hosts in the order of their names, since the file's order is that of discovery.
fn add_hosts(builder: &mut Builder, devices: &[Device]) -> Result<()> {
    let mut hosts = Vec::new();
    for device in devices {
        if !device.is_switch
            && let Owner::Host(name) = owner(device.description)
        {
            hosts.push(name);
        }
    }
    // Of names with one prefix the shorter comes first, which puts n9 before n10.
    hosts.sort_by_key(|&host| {
        let prefix = host.trim_end_matches(|c: char| c.is_ascii_digit());
        (prefix, host.len(), host)
    });
    for host in hosts {
        builder.host(host)?;
    }
    Ok(())
}

/// Adds each cable once. `vertices` has every device by its id, with `None` for one left out.
fn add_cables(
    builder: &mut Builder,
    cables: &[Cable],
    vertices: &HashMap<&str, Option<Vertex>>,
    adapter_names: &HashMap<&str, &str>,
) -> Result<()> {
    let lids: HashMap<Port, u16> = cables
        .iter()
        .filter_map(|cable| Some((cable.near, cable.lid?)))
        .collect();
    let mut laid = HashSet::new();
    for &Cable {
        line,
        near,
        far,
        rate,
        ..
    } in cables
    {
        if !vertices.contains_key(far.device) {
            let cause = format!(
                "{} is cabled here but never described; the file may be cut short",
                quoted(far.device)
            );
            return Err(Error::new(cause).at(line));
        }
        let is_new = laid.insert([near.min(far), near.max(far)]);
        if is_new
            && let Some(a) = vertices[near.device]
            && let Some(b) = vertices[far.device]
        {
            let plugs = plug(near, &lids).zip(plug(far, &lids));
            builder
                .plugged_link(a, b, rate, plugs.map(Into::into))
                .map_err(|error| error.at(line))?;
            if a != b
                && let Some(name) = adapter_names
                    .get(near.device)
                    .or(adapter_names.get(far.device))
            {
                builder.name_adapter(name);
            }
        }
    }
    Ok(())
}
