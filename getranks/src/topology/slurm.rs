//! Slurm's kinds of topology, which `topology.conf` and `topology.yaml` both spell.

use super::{Topology, shapes};
use crate::{Builder, Error, Rates, Result};
use base::refuse;
use itertools::Itertools;
use std::collections::HashMap;

/// A switch, block or ring as it was declared.
#[derive(Default)]
pub struct Entry {
    pub line: usize,
    pub name: String,
    /// This and `switches` are host lists, not yet expanded.
    pub nodes: Option<String>,
    pub switches: Option<String>,
    pub link_speed: Option<u64>,
}

/// A host list, unless it is empty. scontrol prints `(null)` for that.
pub fn list(text: &str) -> Option<String> {
    match text.trim() {
        "" | "(null)" => None,
        list => Some(list.to_owned()),
    }
}

/// Runs `read` on each entry and its index, and gives a refusal that entry's line.
fn read_each<'a>(
    entries: &'a [Entry],
    mut read: impl FnMut(usize, &'a Entry) -> Result<()>,
) -> Result<()> {
    for (index, entry) in entries.iter().enumerate() {
        read(index, entry).map_err(|error| error.at(entry.line))?;
    }
    Ok(())
}

/// Each entry's index by its name. A name that is declared twice is refused.
fn index_by_name<'a>(entries: &'a [Entry], kind: &str) -> Result<HashMap<&'a str, usize>> {
    let mut indices = HashMap::new();
    read_each(entries, |index, entry| {
        if let Some(first) = indices.insert(entry.name.as_str(), index) {
            let line = entries[first].line;
            refuse!("{kind} {} was already declared on line {line}", entry.name);
        }
        Ok(())
    })?;
    Ok(indices)
}

/// The names in a list, if there is one, without repeats.
fn distinct(builder: &mut Builder, list: &Option<String>) -> Result<Vec<String>> {
    match list {
        Some(list) => Ok(builder.expand(list)?.into_iter().unique().collect()),
        None => Ok(Vec::new()),
    }
}

/// Switches with their children. There may be no root, several parents to a switch, or a host under
/// two leaves.
pub fn tree(source: &'static str, switches: &[Entry]) -> Result<Topology> {
    let indices = index_by_name(switches, "switch")?;
    let mut builder = Builder::default();
    let mut vertices = Vec::new();
    for entry in switches {
        vertices.push(builder.switch(&entry.name)?);
    }
    let mut children = vec![Vec::new(); switches.len()];
    read_each(switches, |index, entry| {
        for name in distinct(&mut builder, &entry.switches)? {
            let Some(&child) = indices.get(name.as_str()) else {
                refuse!("switch {name} is never declared")
            };
            builder.link(vertices[index], vertices[child], entry.link_speed)?;
            children[index].push(child);
        }
        if entry.switches.is_none() {
            for host in distinct(&mut builder, &entry.nodes)? {
                builder.attach(&host, vertices[index], entry.link_speed)?;
            }
        }
        Ok(())
    })?;
    read_each(switches, |_, entry| {
        check_repeated_nodes(&mut builder, entry)
    })?;
    if let Some(index) = own_ancestor(&children) {
        let Entry { name, line, .. } = &switches[index];
        return Err(Error::new(format!("switch {name} is its own ancestor")).at(*line));
    }
    Topology::new(source, builder, Rates::Relative)
}

/// `scontrol show topology` repeats on an upper switch the nodes of the leaves below it. Any other
/// node on such a switch is refused.
fn check_repeated_nodes(builder: &mut Builder, switch: &Entry) -> Result<()> {
    if switch.switches.is_none() {
        return Ok(());
    }
    for host in distinct(builder, &switch.nodes)? {
        if builder.find_host(&host).is_none() {
            refuse!(
                "switch {} has both switches and nodes, and {host} is under no leaf",
                switch.name
            );
        }
    }
    Ok(())
}

/// A switch that is below itself, if a depth-first search finds one.
fn own_ancestor(children: &[Vec<usize>]) -> Option<usize> {
    let mut next_child = vec![0; children.len()];
    let mut on_path = vec![false; children.len()];
    for root in 0..children.len() {
        let mut path = vec![root];
        while let Some(&switch) = path.last() {
            on_path[switch] = true;
            match children[switch].get(next_child[switch]) {
                Some(&child) if on_path[child] => return Some(child),
                Some(&child) => {
                    next_child[switch] += 1;
                    path.push(child);
                }
                None => {
                    on_path[switch] = false;
                    path.pop();
                }
            }
        }
    }
    None
}

/// Base blocks, of which consecutive ones make up each larger size. With no sizes, each level
/// doubles.
pub fn blocks(source: &'static str, blocks: &[Entry], sizes: &[u64]) -> Result<Topology> {
    index_by_name(blocks, "block")?;
    let spans = spans(blocks.len(), sizes)?;
    let mut builder = Builder::default();
    read_each(blocks, |index, block| {
        let mut lower = builder.switch(&block.name)?;
        for host in distinct(&mut builder, &block.nodes)? {
            builder.attach(&host, lower, None)?;
        }
        for &span in &spans {
            let first = index / span * span;
            let last = (first + span).min(blocks.len()) - 1;
            let name = format!("{} to {}", blocks[first].name, blocks[last].name);
            let upper = builder.switch(&name)?;
            builder.link(lower, upper, None)?;
            // Only a group's first block adds the link above the group.
            if first != index {
                break;
            }
            lower = upper;
        }
        Ok(())
    })?;
    let mut topology = Topology::new(source, builder, Rates::Unknown)?;
    topology.facts.push(("blocks", blocks.len()));
    topology.warn_of_groups("blocks");
    Ok(topology)
}

/// For each level above the base blocks, how many of them one group spans. The top spans them all.
fn spans(blocks: usize, sizes: &[u64]) -> Result<Vec<usize>> {
    for (&smaller, &larger) in sizes.iter().tuple_windows() {
        let is_multiple = smaller > 0 && larger > smaller && larger % smaller == 0;
        if !is_multiple || !(larger / smaller).is_power_of_two() {
            refuse!(
                "each block size must be a power of two times the one before, and these are \
                 {sizes:?}"
            );
        }
    }
    let mut spans: Vec<usize> = match sizes {
        [] => (1..usize::BITS).map(|level| 1 << level).collect(),
        [base, larger @ ..] => larger.iter().map(|size| (size / base) as usize).collect(),
    };
    spans.retain(|&span| span < blocks);
    if blocks > 1 {
        spans.push(blocks);
    }
    Ok(spans)
}

/// Rings of nodes, each node with a router of its own.
pub fn rings(source: &'static str, rings: &[Entry]) -> Result<Topology> {
    index_by_name(rings, "ring")?;
    let mut builder = Builder::default();
    read_each(rings, |_, ring| {
        let hosts = distinct(&mut builder, &ring.nodes)?;
        let routers = shapes::torus(&mut builder, &ring.name, &[hosts.len()], true, None)?;
        for (host, router) in hosts.iter().zip(routers) {
            builder.attach(host, router, None)?;
        }
        Ok(())
    })?;
    let mut topology = Topology::new(source, builder, Rates::Unknown)?;
    topology.facts.push(("rings", rings.len()));
    Ok(topology)
}
