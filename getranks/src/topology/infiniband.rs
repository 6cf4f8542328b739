//! An InfiniBand fabric's true graph, from the devices and cables that any of its dumps lists.

use super::{Topology, pattern};
use crate::{Builder, Error, Plug, Rates, Result, Vertex};
use base::{quoted, refuse};
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap, HashSet};

/// A switch or adapter.
pub struct Device<'a> {
    pub is_switch: bool,
    /// `S-` or `H-`, and its GUID.
    pub id: String,
    pub description: &'a str,
}

/// A numbered port of a device.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Port<'a> {
    pub device: String,
    pub number: &'a str,
}

/// One end's account of a cable. Both ends give one.
pub struct Cable<'a> {
    pub line: usize,
    pub near: Port<'a>,
    pub far: Port<'a>,
    /// What this line calls the far device.
    pub far_description: &'a str,
    pub rate: Option<u64>,
    /// The address of the near port, if it is an adapter's.
    pub lid: Option<u16>,
}

/// The id that `ibnetdiscover` gives the device of a GUID such as `0x0002c9`.
pub fn id(is_switch: bool, guid: &str) -> String {
    let kind = if is_switch { 'S' } else { 'H' };
    format!("{kind}-{}", guid[2..].to_lowercase())
}

/// The payload rate in Mbit/s of a link such as `4xEDR`, after line coding.
pub fn rate(lanes: &str, generation: &str) -> Option<u64> {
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

/// A device's id is a letter, a dash and its GUID.
fn plug(port: &Port, lids: &HashMap<&Port, u16>) -> Option<Plug> {
    let (_kind, guid) = port.device.split_once('-')?;
    Some(Plug {
        guid: u64::from_str_radix(guid, 16).ok()?,
        port: port.number.parse().ok()?,
        lid: lids.get(port).copied(),
    })
}

/// What an adapter belongs to.
enum Owner<'a> {
    Host(&'a str),
    /// It is left out of the fabric, and counted under this heading.
    NoHost(&'static str),
}

fn is_aggregation_node(description: &str) -> bool {
    pattern!(r"^((Mellanox|NVIDIA)( Technologies)? )?Aggregation Node").is_match(description)
}

/// A host's name is the first word of its adapter's description.
fn owner(description: &str) -> Owner<'_> {
    let name = description.split_whitespace().next().unwrap_or_default();
    let factory_text = pattern!(
        r"^MT\d+ +(ConnectX|InfiniHost|BlueField|Mellanox|\S+ +Mellanox)|^HCA-\d+$|^(Mellanox|NVIDIA) (Technologies|Aggregation)|^(ConnectX|BlueField)\S*( |$)|^QLogic Infiniband"
    );
    if is_aggregation_node(description) {
        Owner::NoHost("aggregation nodes")
    } else if name.is_empty() || factory_text.is_match(description) {
        Owner::NoHost("unnamed adapters")
    } else if pattern!(r"^(localhost|ubuntu|debian|\(none\))(\.|$)").is_match(name) {
        Owner::NoHost("adapters with a default name")
    } else {
        Owner::Host(name)
    }
}

/// The fabric of a dump's devices and cables.
pub fn topology<'a>(
    source: &'static str,
    mut devices: Vec<Device<'a>>,
    cables: &[Cable<'a>],
) -> Result<Topology> {
    add_aggregation_nodes(&mut devices, cables);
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
                &device.id
            };
            Some(builder.switch(name)?)
        } else {
            match owner(device.description) {
                Owner::Host(name) => {
                    // The word after the host's name is the adapter's, as in `n5 mlx5_3`.
                    let word = device.description.split_whitespace().nth(1);
                    adapter_names.extend(word.map(|word| (&*device.id, word)));
                    Some(builder.host(name)?)
                }
                Owner::NoHost(heading) => {
                    *left_out.entry(heading).or_default() += 1;
                    None
                }
            }
        };
        vertices.insert(&*device.id, vertex);
    }
    add_cables(&mut builder, cables, &vertices, &adapter_names)?;

    let mut topology = Topology::new(source, builder, Rates::Megabits)?;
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

/// A switch's own adapter for SHARP may be cabled and not described, and is no sign of a cut file.
fn add_aggregation_nodes<'a>(devices: &mut Vec<Device<'a>>, cables: &[Cable<'a>]) {
    let mut ids: HashSet<String> = devices.iter().map(|device| device.id.clone()).collect();
    for cable in cables {
        if is_aggregation_node(cable.far_description) && ids.insert(cable.far.device.clone()) {
            devices.push(Device {
                is_switch: false,
                id: cable.far.device.clone(),
                description: cable.far_description,
            });
        }
    }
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
    if hosts.is_empty()
        && let Some(adapter) = devices.iter().find(|device| !device.is_switch)
    {
        refuse!(
            "the adapters have no host names, only descriptions such as {}; on each node, start \
             rdma-ndd or write \"HOST ADAPTER\" to /sys/class/infiniband/ADAPTER/node_desc, and \
             then dump the fabric again",
            quoted(adapter.description)
        );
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
    let lids: HashMap<&Port, u16> = cables
        .iter()
        .filter_map(|cable| Some((&cable.near, cable.lid?)))
        .collect();
    let mut laid = HashSet::new();
    for Cable {
        line,
        near,
        far,
        rate,
        ..
    } in cables
    {
        if !vertices.contains_key(&*far.device) {
            let cause = format!(
                "{} is cabled here but never described; the file may be cut short",
                quoted(&far.device)
            );
            return Err(Error::new(cause).at(*line));
        }
        let is_new = laid.insert([near.min(far), near.max(far)]);
        if is_new
            && let Some(a) = vertices[&*near.device]
            && let Some(b) = vertices[&*far.device]
        {
            let plugs = plug(near, &lids).zip(plug(far, &lids));
            builder
                .plugged_link(a, b, *rate, plugs.map(Into::into))
                .map_err(|error| error.at(*line))?;
            if a != b
                && let Some(name) = adapter_names
                    .get(&*near.device)
                    .or(adapter_names.get(&*far.device))
            {
                builder.name_adapter(name);
            }
        }
    }
    Ok(())
}
