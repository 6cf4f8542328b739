//! The node table of a Cray XC, from `xtprocadmin`.
//!
//! In `c3-1c2s5n0` (cabinet 3 of row 1, chassis 2, slot 5), a slot's four nodes share a router. A chassis's routers
//! are all linked, as are the same slots across the six chassis of a cabinet pair, which is a group.

use super::{Topology, head, pattern, shapes};
use crate::error::quoted;
use crate::{Builder, Error, Rates, Result, Vertex, text};
use std::collections::BTreeMap;

const SLOTS: usize = 16;
const CHASSIS: usize = 3;

pub fn recognises(text: &str) -> bool {
    pattern!(r"^(NID\s+\(HEX\)\s+NODENAME|\d+\s+0x[0-9a-f]+\s+c\d+-\d+c)").is_match(&head(text))
}

pub fn read(text: &str) -> Result<Topology> {
    let (mut builder, mut groups, mut service) = (Builder::default(), BTreeMap::new(), 0);
    let header = |line: &str| pattern!(r"^(NID|Connected)\b").is_match(line);
    for (number, line) in text::lines(text).filter(|(_, line)| !header(line)) {
        let row = pattern!(
            r"^(\d{1,9})\s+0x[0-9a-f]+\s+c(\d{1,4})-(\d{1,4})c([0-2])s(1[0-5]|\d)n[0-3]\s+(\w+)"
        );
        let Some(row) = row.captures(line) else {
            return Err(Error::new(format!(
                "expected a row like `0 0x0 c0-0c0s0n0 compute`, found {}",
                quoted(line)
            ))
            .at(number));
        };
        let [nid, cabinet, cabinet_row, chassis, slot] =
            [1, 2, 3, 4, 5].map(|at| row[at].parse().unwrap_or(0_usize));
        let routers: &Vec<Vertex> = match groups.entry((cabinet_row, cabinet / 2)) {
            std::collections::btree_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::btree_map::Entry::Vacant(new) => {
                new.insert(group(&mut builder, cabinet_row, cabinet / 2)?)
            }
        };
        if row[6].eq_ignore_ascii_case("compute") {
            builder.attach(
                &format!("nid{nid:05}"),
                routers[(cabinet % 2 * CHASSIS + chassis) * SLOTS + slot],
                None,
            )?;
        } else {
            service += 1;
        }
    }
    shapes::global_links(
        &mut builder,
        &groups.values().map(Vec::as_slice).collect::<Vec<_>>(),
        1,
        None,
    )?;
    let mut topology = Topology::new("xtprocadmin", builder, Rates::Unknown)?;
    topology.facts = vec![("groups", groups.len()), ("service nodes", service)];
    topology.warnings.extend((groups.len() > 1).then(|| {
        "xtprocadmin does not list the cables between groups, so one is assumed between every two".to_owned()
    }));
    Ok(topology)
}

/// The routers of one cabinet pair, by chassis and slot.
fn group(builder: &mut Builder, row: usize, pair: usize) -> Result<Vec<Vertex>> {
    let name = |index: usize| {
        let (chassis, slot) = (index / SLOTS, index % SLOTS);
        format!(
            "c{}-{row}c{}s{slot}",
            2 * pair + chassis / CHASSIS,
            chassis % CHASSIS
        )
    };
    let routers = (0..2 * CHASSIS * SLOTS)
        .map(|index| builder.switch(&name(index)))
        .collect::<Result<Vec<_>>>()?;
    routers
        .chunks(SLOTS)
        .try_for_each(|chassis| shapes::all_to_all(builder, chassis, None))?;
    for slot in 0..SLOTS {
        shapes::all_to_all(
            builder,
            &routers
                .iter()
                .copied()
                .skip(slot)
                .step_by(SLOTS)
                .collect::<Vec<_>>(),
            None,
        )?;
    }
    Ok(routers)
}
