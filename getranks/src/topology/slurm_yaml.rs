//! Slurm's `topology.yaml`. Of its topologies, the cluster's default is read, or else the first.

use super::slurm::{self, Entry};
use super::{Topology, head, pattern, shapes};
use crate::error::refuse;
use crate::{Builder, Error, Rates, Result, text};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::Spanned;

const SOURCE: &str = "topology.yaml";

pub fn recognises(text: &str) -> bool {
    pattern!(r#"^[-\[\s{]*"?topology"?\s*:\s"#).is_match(&head(text))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    topology: Spanned<String>,
    #[serde(default)]
    cluster_default: bool,
    tree: Option<Tree>,
    block: Option<Blocks>,
    ring: Option<Rings>,
    torus3d: Option<Toruses>,
    flat: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tree {
    switches: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Blocks {
    #[serde(default)]
    block_sizes: Vec<u64>,
    blocks: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rings {
    rings: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    #[serde(alias = "block", alias = "ring")]
    switch: Spanned<String>,
    nodes: Option<String>,
    children: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Toruses {
    toruses: Vec<Torus>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Torus {
    name: Spanned<String>,
    dims: Xyz,
    nodes: Option<String>,
    #[serde(default)]
    regions: Vec<Region>,
    #[serde(rename = "placements")]
    _placements: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Region {
    anchor: Xyz,
    dims: Xyz,
    nodes: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Xyz {
    x: u16,
    y: u16,
    z: u16,
}

impl Xyz {
    fn array(self) -> [usize; 3] {
        [self.x, self.y, self.z].map(usize::from)
    }
}

fn line(name: &Spanned<String>) -> usize {
    name.referenced.line() as usize
}

fn entries(groups: &[Group]) -> Vec<Entry> {
    let entry = |group: &Group| Entry {
        line: line(&group.switch),
        name: group.switch.value.clone(),
        nodes: group.nodes.clone(),
        switches: group.children.clone(),
        link_speed: None,
    };
    groups.iter().map(entry).collect()
}

pub fn read(text: &str) -> Result<Topology> {
    if text.len() > text::MAX_DOCUMENT_BYTES {
        return Err(text::too_large(text::MAX_DOCUMENT_BYTES));
    }
    let lowercase = |found: &regex_lite::Captures| found[0].to_lowercase();
    let text = pattern!(r#"(?:^[- \t]*|[{,][ \t]*)"?\w+"?[ \t]*:(?:[ \t]|$)"#)
        .replace_all(text, lowercase);
    let all: Vec<Named> = serde_saphyr::from_str(&text).map_err(|error| {
        let refusal = Error::new(error.without_snippet().to_string());
        error
            .location()
            .map_or(refusal.clone(), |place| refusal.at(place.line() as usize))
    })?;
    let Some(chosen) = all
        .iter()
        .find(|named| named.cluster_default)
        .or(all.first())
    else {
        refuse!("the file has no topology");
    };
    let read = || match (
        &chosen.tree,
        &chosen.block,
        &chosen.ring,
        &chosen.torus3d,
        chosen.flat,
    ) {
        (Some(tree), None, None, None, None) => slurm::tree(SOURCE, &entries(&tree.switches)),
        (None, Some(block), None, None, None) => {
            slurm::blocks(SOURCE, &entries(&block.blocks), &block.block_sizes)
        }
        (None, None, Some(ring), None, None) => slurm::rings(SOURCE, &entries(&ring.rings)),
        (None, None, None, Some(all), None) => toruses(&all.toruses),
        (None, None, None, None, Some(_)) => {
            refuse!("the default topology is flat and names no hosts; run without it")
        }
        _ => refuse!("a topology has exactly one of tree, block, ring, torus3d and flat"),
    };
    let mut topology = read().map_err(|error| error.at(line(&chosen.topology)))?;
    topology.facts.push(("topologies", all.len()));
    Ok(topology)
}

fn toruses(toruses: &[Torus]) -> Result<Topology> {
    let mut builder = Builder::default();
    for torus in toruses {
        add_torus(&mut builder, torus).map_err(|error| error.at(line(&torus.name)))?;
    }
    Ok(Topology {
        facts: vec![("toruses", toruses.len())],
        ..Topology::new(SOURCE, builder, Rates::Unknown)?
    })
}

fn add_torus(builder: &mut Builder, torus: &Torus) -> Result<()> {
    let dims = torus.dims.array();
    let routers = shapes::torus(builder, &torus.name.value, &dims, true, None)?;
    let whole = Region {
        anchor: Xyz::default(),
        dims: torus.dims,
        nodes: torus.nodes.clone(),
    };
    for region in torus.regions.iter().chain([&whole]) {
        let Some(list) = &region.nodes else { continue };
        let (anchor, size, hosts) = (
            region.anchor.array(),
            region.dims.array(),
            builder.expand(list)?,
        );
        if (0..3).any(|axis| anchor[axis] + size[axis] > dims[axis])
            || hosts.len() > size.iter().product()
        {
            refuse!(
                "{} nodes at {anchor:?} do not fit {size:?} cells within the torus of {dims:?}",
                hosts.len()
            );
        }
        // x varies fastest.
        for (cell, host) in hosts.iter().enumerate() {
            let (x, y, z) = (
                cell % size[0],
                cell / size[0] % size[1],
                cell / size[0] / size[1],
            );
            builder.attach(
                host,
                routers[anchor[0] + x + dims[0] * (anchor[1] + y + dims[1] * (anchor[2] + z))],
                None,
            )?;
        }
    }
    Ok(())
}
