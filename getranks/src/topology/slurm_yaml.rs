//! Slurm's `topology.yaml`. Of its topologies, the one that is asked for is read. Otherwise it is the
//! cluster's default, or else the first, among those that are not flat.

use super::slurm::{self, Entry};
use super::{Topology, head, pattern, shapes};
use crate::{Builder, Error, Rates, Result, text};
use base::refuse;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::Spanned;

const SOURCE: &str = "topology.yaml";

const CHOICE: &str = "# Shakedown reads the topology ";

/// The last line with which a text asks for one of its topologies. It travels with the text.
pub fn choice(name: &str) -> String {
    format!("{CHOICE}{}\n", name.escape_debug())
}

pub fn recognises(text: &str) -> bool {
    pattern!(r#"^[-\[\s{]*"?topology"?\s*:\s"#).is_match(&head(text))
}

/// One of the file's topologies.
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

/// A switch, block or ring.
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

/// A box of cells in a torus, and the nodes that fill it.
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
        nodes: group.nodes.as_deref().and_then(slurm::list),
        switches: group.children.as_deref().and_then(slurm::list),
        link_speed: None,
    };
    groups.iter().map(entry).collect()
}

pub fn read(text: &str) -> Result<Topology> {
    let all = parse(text)?;
    let names: Vec<&str> = all.iter().map(|named| &*named.topology.value).collect();
    let wired = all.iter().filter(|named| named.flat.is_none());
    let default = wired.clone().find(|named| named.cluster_default);
    let asked = text
        .lines()
        .last()
        .and_then(|line| line.strip_prefix(CHOICE));
    let chosen = match asked {
        Some(name) => &all[base::yaml::position("topology", name, &names).map_err(Error::new)?],
        None => match default.or(wired.clone().next()).or(all.first()) {
            Some(named) => named,
            None => refuse!("the file has no topology"),
        },
    };
    let mut topology = build(chosen).map_err(|error| error.at(line(&chosen.topology)))?;
    topology.facts.push(("topologies", all.len()));
    if asked.is_none() && default.is_none() && wired.count() > 1 {
        topology.warnings.push(format!(
            "the topology {} is the first of several; choose one with FILE:NAME",
            base::quoted(&chosen.topology.value)
        ));
    }
    Ok(topology)
}

fn parse(text: &str) -> Result<Vec<Named>> {
    if text.len() > text::MAX_DOCUMENT_BYTES {
        return Err(text::too_large(text::MAX_DOCUMENT_BYTES));
    }
    // Keys may be in any letter case, and serde knows them only in lower case.
    let key = pattern!(r#"(?:^[- \t]*|[{,][ \t]*)"?\w+"?[ \t]*:(?:[ \t]|$)"#);
    let text = key.replace_all(text, |found: &regex_lite::Captures| found[0].to_lowercase());
    serde_saphyr::from_str(&text).map_err(|error| {
        let refusal = Error::new(error.without_snippet().to_string());
        match error.location() {
            Some(place) => refusal.at(place.line() as usize),
            None => refusal,
        }
    })
}

fn build(named: &Named) -> Result<Topology> {
    let Named {
        tree,
        block,
        ring,
        torus3d,
        flat,
        ..
    } = named;
    match (tree, block, ring, torus3d, flat) {
        (Some(tree), None, None, None, None) => slurm::tree(SOURCE, &entries(&tree.switches)),
        (None, Some(block), None, None, None) => {
            slurm::blocks(SOURCE, &entries(&block.blocks), &block.block_sizes)
        }
        (None, None, Some(ring), None, None) => slurm::rings(SOURCE, &entries(&ring.rings)),
        (None, None, None, Some(torus3d), None) => toruses(&torus3d.toruses),
        (None, None, None, None, Some(_)) => {
            refuse!("the topology is flat and names no hosts; run without it")
        }
        _ => refuse!("a topology has exactly one of tree, block, ring, torus3d and flat"),
    }
}

fn toruses(toruses: &[Torus]) -> Result<Topology> {
    let mut builder = Builder::default();
    for torus in toruses {
        add_torus(&mut builder, torus).map_err(|error| error.at(line(&torus.name)))?;
    }
    let mut topology = Topology::new(SOURCE, builder, Rates::Unknown)?;
    topology.facts.push(("toruses", toruses.len()));
    Ok(topology)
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
        let Some(list) = region.nodes.as_deref().and_then(slurm::list) else {
            continue;
        };
        let hosts = builder.expand(&list)?;
        let anchor = region.anchor.array();
        let size = region.dims.array();
        let sticks_out = (0..3).any(|axis| anchor[axis] + size[axis] > dims[axis]);
        if sticks_out || hosts.len() > size.iter().product() {
            refuse!(
                "{} nodes at {anchor:?} do not fit {size:?} cells within the torus of {dims:?}",
                hosts.len()
            );
        }
        // Among both the region's cells and the torus's routers, x varies fastest.
        for (cell, host) in hosts.iter().enumerate() {
            let x = anchor[0] + cell % size[0];
            let y = anchor[1] + cell / size[0] % size[1];
            let z = anchor[2] + cell / size[0] / size[1];
            let router = routers[x + dims[0] * (y + dims[1] * z)];
            builder.attach(host, router, None)?;
        }
    }
    Ok(())
}
