//! Slurm's kinds of topology, which `topology.conf` and `topology.yaml` both spell.

use super::Topology;
use crate::error::refuse;
use crate::{Builder, Error, Rates, Result};
use std::collections::{HashMap, HashSet};

/// A switch, block or ring as it was declared.
#[derive(Default)]
pub struct Entry {
    pub line: usize,
    pub name: String,
    pub nodes: Option<String>,
    pub switches: Option<String>,
    pub link_speed: Option<u64>,
}

/// Runs `read` on each entry, and gives a refusal that entry's line.
fn each(entries: &[Entry], mut read: impl FnMut(usize, &Entry) -> Result<()>) -> Result<()> {
    entries
        .iter()
        .enumerate()
        .try_for_each(|(index, entry)| read(index, entry).map_err(|error| error.at(entry.line)))
}

fn index_by_name<'a>(entries: &'a [Entry], kind: &str) -> Result<HashMap<&'a str, usize>> {
    let mut indices = HashMap::new();
    each(entries, |index, entry| {
        match indices.insert(entries[index].name.as_str(), index) {
            Some(first) => refuse!(
                "{kind} {} was already declared on line {}",
                entry.name,
                entries[first].line
            ),
            None => Ok(()),
        }
    })?;
    Ok(indices)
}

fn distinct(builder: &mut Builder, list: &Option<String>) -> Result<Vec<String>> {
    let mut names = list
        .as_deref()
        .map_or(Ok(Vec::new()), |list| builder.expand(list))?;
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    Ok(names)
}

/// Switches with their children. There may be no root, several parents to a switch, or a host under two leaves.
pub fn tree(source: &'static str, switches: &[Entry]) -> Result<Topology> {
    let (mut builder, indices) = (Builder::default(), index_by_name(switches, "switch")?);
    let vertices = switches
        .iter()
        .map(|entry| builder.switch(&entry.name))
        .collect::<Result<Vec<_>>>()?;
    let mut children = vec![Vec::new(); switches.len()];
    each(switches, |index, entry| {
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
    // `scontrol show topology` repeats on an upper switch the nodes of the leaves below it.
    each(switches, |_, entry| {
        let repeated = if entry.switches.is_some() {
            distinct(&mut builder, &entry.nodes)?
        } else {
            Vec::new()
        };
        match repeated
            .iter()
            .find(|host| builder.find_host(host).is_none())
        {
            Some(host) => refuse!(
                "switch {} has both switches and nodes, and {host} is under no leaf",
                entry.name
            ),
            None => Ok(()),
        }
    })?;
    if let Some(Entry { name, line, .. }) = own_ancestor(&children).map(|index| &switches[index]) {
        return Err(Error::new(format!("switch {name} is its own ancestor")).at(*line));
    }
    Topology::new(source, builder, Rates::Relative)
}

fn own_ancestor(children: &[Vec<usize>]) -> Option<usize> {
    let (mut next_child, mut on_path) = (vec![0; children.len()], vec![false; children.len()]);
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

/// Base blocks, of which consecutive ones make up each larger size. With no sizes, each level doubles.
pub fn blocks(source: &'static str, blocks: &[Entry], sizes: &[u64]) -> Result<Topology> {
    index_by_name(blocks, "block")?;
    let spans: Vec<u64> = match sizes {
        [] => (1..)
            .map(|level| 1 << level)
            .take_while(|&span| span < blocks.len() as u64)
            .collect(),
        [base, larger @ ..] => {
            if sizes.windows(2).any(|p| {
                p[0] == 0 || p[1] <= p[0] || p[1] % p[0] != 0 || !(p[1] / p[0]).is_power_of_two()
            }) {
                refuse!(
                    "each block size must be a power of two times the one before, and these are {sizes:?}"
                );
            }
            larger
                .iter()
                .map(|size| size / base)
                .take_while(|&span| span < blocks.len() as u64)
                .collect()
        }
    };
    let mut builder = Builder::default();
    each(blocks, |index, block| {
        let mut lower = builder.switch(&block.name)?;
        for host in distinct(&mut builder, &block.nodes)? {
            builder.attach(&host, lower, None)?;
        }
        // Only a group's first block adds the link above the group.
        for span in spans
            .iter()
            .map(|&span| span as usize)
            .chain([blocks.len()])
            .filter(|&span| span > 1)
        {
            let (first, last) = (
                index / span * span,
                ((index / span + 1) * span).min(blocks.len()) - 1,
            );
            let upper =
                builder.switch(&format!("{} to {}", blocks[first].name, blocks[last].name))?;
            builder.link(lower, upper, None)?;
            if first != index {
                break;
            }
            lower = upper;
        }
        Ok(())
    })?;
    let topology = Topology::new(source, builder, Rates::Unknown)?;
    Ok(Topology {
        facts: vec![("blocks", blocks.len())],
        ..topology
    }
    .of_groups("blocks"))
}

/// Rings of nodes, each node with a router of its own.
pub fn rings(source: &'static str, rings: &[Entry]) -> Result<Topology> {
    index_by_name(rings, "ring")?;
    let mut builder = Builder::default();
    each(rings, |_, ring| {
        let hosts = distinct(&mut builder, &ring.nodes)?;
        let routers = super::shapes::torus(&mut builder, &ring.name, &[hosts.len()], true, None)?;
        hosts
            .iter()
            .zip(routers)
            .try_for_each(|(host, router)| builder.attach(host, router, None))
    })?;
    Ok(Topology {
        facts: vec![("rings", rings.len())],
        ..Topology::new(source, builder, Rates::Unknown)?
    })
}
