//! HPE Cray EX names, such as `x3006c0s13b1n0`. They give cabinet and chassis; the user states the
//! dragonfly groups.

use super::{Topology, pattern};
use crate::{Builder, Rates, Result};
use base::refuse;
use serde::Deserialize;
use std::collections::HashMap;
use std::num::NonZero;

/// How a row's cabinets form groups. A cabinet's number is its row, then two digits for its place
/// in the row.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Groups {
    cabinets_per_group: NonZero<u32>,
    /// The place of a row's first cabinet: sites count from 0 or from 1.
    first_cabinet: Option<u32>,
}

/// Where a host stands, by its name.
struct Location {
    cabinet: u32,
    chassis: u32,
}

fn locate(host: &str) -> Option<Location> {
    let name = pattern!(r"^x(\d{1,6})c(\d{1,3})s\d+b\d+n\d+(?:[.h].*)?$").captures(host)?;
    Some(Location {
        cabinet: name[1].parse().ok()?,
        chassis: name[2].parse().ok()?,
    })
}

pub fn recognises(host: &str) -> bool {
    locate(host).is_some()
}

impl Groups {
    /// The name of a cabinet's group, which is after the group's first cabinet.
    fn name_for(&self, cabinet: u32) -> Result<String> {
        let size = self.cabinets_per_group.get();
        let first = match self.first_cabinet {
            Some(first) => first,
            None if size == 1 => 0,
            None => refuse!(
                "say where a row's groups start: `first_cabinet = 1` if its first cabinet is \
                 x3001, 0 if x3000"
            ),
        };
        let Some(place) = (cabinet % 100).checked_sub(first) else {
            refuse!("cabinet x{cabinet} comes before `first_cabinet`");
        };
        Ok(format!("group x{}", cabinet - place % size))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Chassis,
    Cabinet,
    Group,
    Root,
}

/// The assumed switches above a host, from the bottom.
fn switches_above(host: &str, groups: Option<&Groups>) -> Result<Vec<(Level, String)>> {
    let Some(Location { cabinet, chassis }) = locate(host) else {
        refuse!("{host} is not a Cray EX name such as x3006c0s13b1n0");
    };
    let mut switches = vec![
        (Level::Chassis, format!("x{cabinet}c{chassis}")),
        (Level::Cabinet, format!("x{cabinet}")),
    ];
    if let Some(groups) = groups {
        switches.push((Level::Group, groups.name_for(cabinet)?));
    }
    switches.push((Level::Root, "root".to_owned()));
    Ok(switches)
}

/// A hierarchy of chassis, cabinets and groups.
pub fn topology(hosts: &[String], groups: Option<&Groups>) -> Result<Topology> {
    let mut builder = Builder::default();
    let mut levels = HashMap::new();
    for host in hosts {
        let switches = switches_above(host, groups)?;
        let mut lower = builder.host(host)?;
        for (level, name) in switches {
            let upper = builder.switch(&name)?;
            builder.link(lower, upper, None)?;
            // A switch that was met before already has its links upward.
            if levels.contains_key(&upper) {
                break;
            }
            levels.insert(upper, level);
            lower = upper;
        }
    }
    let count = |wanted| levels.values().filter(|&&level| level == wanted).count();
    let mut topology = Topology::new("cray-ex", builder, Rates::Unknown)?;
    topology.warn_of_groups("chassis and cabinets");
    topology.facts.push(("chassis", count(Level::Chassis)));
    topology.facts.push(("cabinets", count(Level::Cabinet)));
    if groups.is_some() {
        topology.facts.push(("groups", count(Level::Group)));
    } else {
        topology.warnings.push(
            "Cray EX names do not give the dragonfly groups, so each cabinet is taken as one; \
             state them under [cray_ex] in a TOML topology"
                .to_owned(),
        );
    }
    Ok(topology)
}
