//! HPE Cray EX names, such as `x3006c0s13b1n0`. They give cabinet and chassis; the user states the dragonfly groups.

use super::{Topology, pattern};
use crate::error::refuse;
use crate::{Builder, Rates, Result};
use serde::Deserialize;
use std::collections::HashSet;
use std::num::NonZero;

/// How a row's cabinets form groups. A cabinet's number is its row, then two digits for its place in the row.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Groups {
    cabinets_per_group: NonZero<u32>,
    /// The place of a row's first cabinet: sites count from 0 or from 1.
    first_cabinet: Option<u32>,
}

fn cabinet_and_chassis(host: &str) -> Option<(u32, u32)> {
    let name = pattern!(r"^x(\d{1,6})c(\d{1,3})s\d+b\d+n\d+(?:[.h].*)?$").captures(host)?;
    Some((name[1].parse().ok()?, name[2].parse().ok()?))
}

pub fn recognises(host: &str) -> bool {
    cabinet_and_chassis(host).is_some()
}

impl Groups {
    fn name_for(&self, cabinet: u32) -> Result<String> {
        let size = self.cabinets_per_group.get();
        let Some(first) = self.first_cabinet.or((size == 1).then_some(0)) else {
            refuse!(
                "say where a row's groups start: `first_cabinet = 1` if its first cabinet is x3001, 0 if x3000"
            );
        };
        let Some(place) = (cabinet % 100).checked_sub(first) else {
            refuse!("cabinet x{cabinet} comes before `first_cabinet`");
        };
        Ok(format!("group x{}", cabinet - place % size))
    }
}

/// A hierarchy of chassis, cabinets and groups.
pub fn topology(hosts: &[String], groups: Option<&Groups>) -> Result<Topology> {
    let (mut builder, mut levels) = (Builder::default(), [const { Vec::new() }; 3]);
    let mut known = HashSet::new();
    for host in hosts {
        let Some((cabinet, chassis)) = cabinet_and_chassis(host) else {
            refuse!("{host} is not a Cray EX name such as x3006c0s13b1n0");
        };
        let group = groups.map(|groups| groups.name_for(cabinet)).transpose()?;
        let mut lower = builder.host(host)?;
        let path = [
            Some(format!("x{cabinet}c{chassis}")),
            Some(format!("x{cabinet}")),
            group,
            Some("root".to_owned()),
        ];
        for (level, name) in path
            .iter()
            .enumerate()
            .filter_map(|(level, name)| Some((level, name.as_ref()?)))
        {
            let upper = builder.switch(name)?;
            builder.link(lower, upper, None)?;
            if !known.insert(upper) {
                break;
            }
            levels
                .get_mut(level)
                .into_iter()
                .for_each(|level| level.push(upper));
            lower = upper;
        }
    }
    let mut topology =
        Topology::new("cray-ex", builder, Rates::Unknown)?.of_groups("chassis and cabinets");
    topology.facts = ["chassis", "cabinets", "groups"]
        .into_iter()
        .zip(levels.map(|level| level.len()))
        .collect();
    if groups.is_none() {
        topology.facts.pop();
        topology.warnings.push(
            "Cray EX names do not give the dragonfly groups, so each cabinet is taken as one; state them under \
             [cray_ex] in a TOML topology"
                .to_owned(),
        );
    }
    Ok(topology)
}
