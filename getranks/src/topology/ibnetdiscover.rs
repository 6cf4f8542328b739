//! The output of `ibnetdiscover`: an InfiniBand fabric's true graph, with link rates.

use super::{Topology, head, pattern};
use crate::error::quoted;
use crate::{Builder, Error, Rates, Result, Vertex};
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

/// One end's account of a cable. Both ends give one.
struct Port<'a> {
    line: usize,
    ends: [(&'a str, &'a str); 2],
    rate: Option<u64>,
}

/// The payload rate in Mbit/s of a link such as `4xEDR`, after line coding.
fn rate(comment: &str) -> Option<u64> {
    let link = pattern!(r"\b(\d{1,2})x([a-z]DR(?:10)?)\b").captures(comment.rsplit('"').next()?)?;
    let lane = match link[2].to_uppercase().as_str() {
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
    Some(link[1].parse::<u64>().ok()? * lane).filter(|&rate| rate > 0)
}

/// An adapter's host, which is the first word of its description, or the kind of thing that it is instead.
fn host(description: &str) -> std::result::Result<&str, &'static str> {
    let name = description.split_whitespace().next().unwrap_or_default();
    if pattern!(r"Aggregation Node").is_match(description) {
        Err("aggregation nodes")
    } else if name.is_empty()
        || pattern!(r"^(MT\d+ |HCA-\d+$)|Mellanox Technologies|^QLogic Infiniband")
            .is_match(description)
    {
        Err("unnamed adapters")
    } else if pattern!(r"^(localhost|ubuntu|debian|\(none\))(\.|$)").is_match(name) {
        Err("adapters with a default name")
    } else {
        Ok(name)
    }
}

fn parse(text: &str) -> Result<(Vec<Device<'_>>, Vec<Port<'_>>)> {
    let (mut devices, mut ports) = (Vec::<Device>::new(), Vec::new());
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        let is_port = line.starts_with('[') && !devices.is_empty();
        if !is_port && !pattern!(r"^(Switch|Ca|Rt)\s").is_match(line) {
            // Identifiers, comments, and the errors that ibnetdiscover prints among them.
            continue;
        }
        let shape = match is_port {
            true => pattern!(r#"^\[(\d+)\][^"]*"([^"]+)"\[(\d+)\](.*)"#),
            false => pattern!(r#"^(\w+)\s+\d+\s+"([^"]+)"()\s*#\s*"([^"]*)""#),
        };
        let Some(found) = shape.captures(line) else {
            return Err(Error::new(format!(
                "{} is not a whole ibnetdiscover line",
                quoted(line)
            ))
            .at(number));
        };
        let [first, id, port, rest] =
            [1, 2, 3, 4].map(|at| found.get(at).map_or("", |text| text.as_str()));
        match devices.last().filter(|_| is_port) {
            Some(own) => ports.push(Port {
                line: number,
                ends: [(own.id, first), (id, port)],
                rate: rate(rest),
            }),
            None => devices.push(Device {
                is_switch: !first.eq_ignore_ascii_case("Ca"),
                id,
                description: rest,
            }),
        }
    }
    Ok((devices, ports))
}

pub fn read(text: &str) -> Result<Topology> {
    let (devices, ports) = parse(text)?;
    let mut descriptions: HashMap<&str, usize> = HashMap::new();
    devices
        .iter()
        .for_each(|device| *descriptions.entry(device.description).or_default() += 1);

    // Hosts go in the order of their names, since the file's order is that of discovery.
    let mut builder = Builder::default();
    let mut hosts: Vec<&str> = devices
        .iter()
        .filter(|d| !d.is_switch)
        .filter_map(|d| host(d.description).ok())
        .collect();
    hosts.sort_by_key(|&host| {
        (
            host.trim_end_matches(|c: char| c.is_ascii_digit()),
            host.len(),
            host,
        )
    });
    hosts
        .into_iter()
        .try_for_each(|host| builder.host(host).map(drop))?;

    let (mut vertices, mut left_out) = (
        HashMap::<&str, Option<Vertex>>::new(),
        BTreeMap::<&str, usize>::new(),
    );
    for &Device {
        is_switch,
        id,
        description,
    } in &devices
    {
        let vertex = match host(description) {
            _ if is_switch && descriptions[description] == 1 => Some(builder.switch(description)?),
            _ if is_switch => Some(builder.switch(id)?),
            Ok(name) => Some(builder.host(name)?),
            Err(kind) => {
                *left_out.entry(kind).or_default() += 1;
                None
            }
        };
        vertices.insert(id, vertex);
    }
    let mut laid = HashSet::new();
    for Port {
        line,
        ends: [near, far],
        rate,
    } in ports
    {
        let Some(&other) = vertices.get(far.0) else {
            let cause = format!(
                "{} is cabled here but never described; the file may be cut short",
                quoted(far.0)
            );
            return Err(Error::new(cause).at(line));
        };
        if let (Some(a), Some(b), true) = (
            vertices[near.0],
            other,
            laid.insert((near.min(far), near.max(far))),
        ) {
            builder.link(a, b, rate).map_err(|error| error.at(line))?;
        }
    }

    let mut topology = Topology::new("ibnetdiscover", builder, Rates::Megabits)?;
    if !left_out.is_empty() {
        let counts: Vec<String> = left_out
            .iter()
            .map(|(kind, count)| format!("{count} {kind}"))
            .collect();
        topology.warnings.push(format!(
            "{} are not taken as hosts; a host's adapters need its name in their node description",
            counts.join(", ")
        ));
    }
    topology.facts = vec![(
        "adapters",
        devices.iter().filter(|device| !device.is_switch).count(),
    )];
    topology.facts.extend(left_out);
    Ok(topology)
}
