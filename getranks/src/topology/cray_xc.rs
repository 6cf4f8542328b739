//! The node table of a Cray XC, from `xtprocadmin`.
//!
//! In `c3-1c2s5n0` (cabinet 3 of row 1, chassis 2, slot 5), a slot's four nodes share a router. A
//! chassis's routers are all linked, as are the same slots across the six chassis of a cabinet
//! pair, which is a group.

use super::{Topology, head, pattern, shapes};
use crate::{Builder, Error, Rates, Result, Vertex, text};
use base::quoted;
use itertools::Itertools;
use std::collections::btree_map::{BTreeMap, Entry};

const SLOTS_PER_CHASSIS: usize = 16;
const CHASSIS_PER_CABINET: usize = 3;
const CABINETS_PER_GROUP: usize = 2;

/// A row of the table.
struct Node {
    nid: usize,
    group: Group,
    /// The index of its router among its group's.
    router: usize,
    is_compute: bool,
}

/// A pair of cabinets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    row: usize,
    first_cabinet: usize,
}

pub fn recognises(text: &str) -> bool {
    pattern!(r"^(NID\s+\(HEX\)\s+NODENAME|\d+\s+0x[0-9a-f]+\s+c\d+-\d+c)").is_match(&head(text))
}

pub fn read(text: &str) -> Result<Topology> {
    let mut builder = Builder::default();
    let mut routers_of_group = BTreeMap::new();
    let mut service_nodes = 0;
    for (number, line) in text::lines(text) {
        let is_header = pattern!(r"^(NID|Connected)\b").is_match(line);
        if is_header {
            continue;
        }
        let Some(node) = parse_node(line) else {
            let found = quoted(line);
            let cause = format!("expected a row like `0 0x0 c0-0c0s0n0 compute`, found {found}");
            return Err(Error::new(cause).at(number));
        };
        if let Entry::Vacant(entry) = routers_of_group.entry(node.group) {
            entry.insert(add_routers(&mut builder, node.group)?);
        }
        if node.is_compute {
            let router = routers_of_group[&node.group][node.router];
            builder.attach(&format!("nid{:05}", node.nid), router, None)?;
        } else {
            service_nodes += 1;
        }
    }
    let groups = routers_of_group.values().map(Vec::as_slice).collect_vec();
    shapes::global_links(&mut builder, &groups, 1, None)?;
    let mut topology = Topology::new("xtprocadmin", builder, Rates::Unknown)?;
    topology.facts = vec![("groups", groups.len()), ("service nodes", service_nodes)];
    if groups.len() > 1 {
        topology.warnings.push(
            "xtprocadmin does not list the cables between groups, so one is assumed between every \
             two"
            .to_owned(),
        );
    }
    Ok(topology)
}

fn parse_node(line: &str) -> Option<Node> {
    let shape = pattern!(
        r"^(\d{1,9})\s+0x[0-9a-f]+\s+c(\d{1,4})-(\d{1,4})c([0-2])s(1[0-5]|\d)n[0-3]\s+(\w+)"
    );
    let (_, [nid, cabinet, row, chassis, slot, kind]) = shape.captures(line)?.extract();
    let number = |digits: &str| digits.parse::<usize>().ok();
    let cabinet = number(cabinet)?;
    let cabinet_in_group = cabinet % CABINETS_PER_GROUP;
    let chassis_in_group = cabinet_in_group * CHASSIS_PER_CABINET + number(chassis)?;
    Some(Node {
        nid: number(nid)?,
        group: Group {
            row: number(row)?,
            first_cabinet: cabinet - cabinet_in_group,
        },
        router: chassis_in_group * SLOTS_PER_CHASSIS + number(slot)?,
        is_compute: kind.eq_ignore_ascii_case("compute"),
    })
}

/// Adds a group's routers with the links between them, and gives them by chassis and then slot.
fn add_routers(builder: &mut Builder, Group { row, first_cabinet }: Group) -> Result<Vec<Vertex>> {
    let mut routers = Vec::new();
    for cabinet in first_cabinet..first_cabinet + CABINETS_PER_GROUP {
        for chassis in 0..CHASSIS_PER_CABINET {
            for slot in 0..SLOTS_PER_CHASSIS {
                routers.push(builder.switch(&format!("c{cabinet}-{row}c{chassis}s{slot}"))?);
            }
        }
    }
    for chassis in routers.chunks(SLOTS_PER_CHASSIS) {
        shapes::all_to_all(builder, chassis, None)?;
    }
    for slot in 0..SLOTS_PER_CHASSIS {
        let same_slot = routers
            .chunks(SLOTS_PER_CHASSIS)
            .map(|chassis| chassis[slot]);
        shapes::all_to_all(builder, &same_slot.collect_vec(), None)?;
    }
    Ok(routers)
}
