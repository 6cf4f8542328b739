//! A topology in a few lines of TOML: a regular shape by its dimensions, a list of links, or Cray
//! EX groups.

use super::{Context, Topology, cray_ex, head, pattern, read_hosts, shapes};
use crate::{Builder, Rates, Result, Vertex, text};
use base::refuse;
use serde::Deserialize;
use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;
use toml::Spanned;

pub fn recognises(text: &str) -> bool {
    pattern!(r"^(\[\[?\s*[a-z_]+\s*\]\]?$|(hosts|hosts_file|link|link_gbps|host_gbps)\s*=)")
        .is_match(&head(text))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    hosts: Option<Spanned<String>>,
    hosts_file: Option<PathBuf>,
    link_gbps: Option<Gbps>,
    host_gbps: Option<Gbps>,
    torus: Option<Spanned<Torus>>,
    dragonfly: Option<Spanned<Dragonfly>>,
    fat_tree: Option<Spanned<FatTree>>,
    cray_ex: Option<Spanned<cray_ex::Groups>>,
    #[serde(default)]
    link: Vec<Spanned<Links>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Torus {
    dimensions: Vec<usize>,
    #[serde(default = "one")]
    hosts_per_switch: usize,
    wrap: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Dragonfly {
    groups: usize,
    switches_per_group: usize,
    hosts_per_switch: usize,
    #[serde(default = "one")]
    global_links: usize,
    global_gbps: Option<Gbps>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FatTree {
    hosts_per_switch: usize,
    down: Vec<usize>,
    up: Vec<usize>,
    #[serde(default = "one")]
    cables: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Links {
    from: String,
    to: String,
    /// The hosts' adapter that the cables are in.
    adapter: Option<String>,
    gbps: Option<Gbps>,
    #[serde(default = "one")]
    cables: usize,
}

fn one() -> usize {
    1
}

/// A rate that was given in Gbit/s.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Gbps {
    megabits: u64,
}

impl TryFrom<f64> for Gbps {
    type Error = &'static str;

    fn try_from(gbps: f64) -> std::result::Result<Self, Self::Error> {
        if !(0.001..=1e6).contains(&gbps) {
            return Err("a rate is from 0.001 to 1000000 Gbit/s");
        }
        let megabits = (gbps * 1e3).round() as u64;
        Ok(Self { megabits })
    }
}

pub fn read(text: &str, context: Context) -> Result<Topology> {
    let file: File = text::toml(text)?;
    let mut reader = Reader {
        file: &file,
        text,
        builder: Builder::default(),
    };
    let hosts = reader.hosts(context)?;
    let File {
        torus,
        dragonfly,
        fat_tree,
        cray_ex,
        link,
        ..
    } = &file;
    match (torus, dragonfly, fat_tree, cray_ex, link.as_slice()) {
        (Some(table), None, None, None, []) => {
            let added = reader.add_torus(table.get_ref(), &hosts);
            locate(added, text, table.span())?;
        }
        (None, Some(table), None, None, []) => {
            let added = reader.add_dragonfly(table.get_ref(), &hosts);
            locate(added, text, table.span())?;
        }
        (None, None, Some(table), None, []) => {
            let added = reader.add_fat_tree(table.get_ref(), &hosts);
            locate(added, text, table.span())?;
        }
        (None, None, None, Some(table), []) => {
            let topology = cray_ex::topology(&hosts, Some(table.get_ref()));
            return locate(topology, text, table.span());
        }
        (None, None, None, None, tables) if !tables.is_empty() => {
            for host in &hosts {
                reader.builder.host(host)?;
            }
            for table in tables {
                locate(reader.add_links(table.get_ref()), text, table.span())?;
            }
        }
        _ => refuse!(
            "give exactly one of [torus], [dragonfly], [fat_tree], [cray_ex] and a list of [[link]]"
        ),
    }
    Topology::new("toml", reader.builder, Rates::Megabits)
}

/// Gives a refusal the line at which `span` starts.
fn locate<T>(result: Result<T>, text: &str, span: Range<usize>) -> Result<T> {
    result.map_err(|error| error.at(text::line_of(text, span.start)))
}

/// A file on its way to becoming a fabric.
struct Reader<'a> {
    file: &'a File,
    text: &'a str,
    builder: Builder,
}

impl Reader<'_> {
    /// The hosts, in the order in which they fill a shape.
    fn hosts(&mut self, context: Context) -> Result<Vec<String>> {
        match (&self.file.hosts, &self.file.hosts_file, context.job) {
            (Some(list), None, _) => {
                let hosts = self.builder.expand(list.get_ref()).and_then(refuse_repeats);
                locate(hosts, self.text, list.span())
            }
            (None, Some(path), _) => read_hosts(&context.folder.join(path)),
            (None, None, Some(job)) if self.file.cray_ex.is_some() => Ok(job.to_vec()),
            _ => refuse!(
                "name the hosts in their order, with one of `hosts = \"n[1-64]\"` and `hosts_file`"
            ),
        }
    }

    /// The rate in Mbit/s of a link that may have one of its own. `link_gbps` is the default.
    fn rate(&self, own: Option<Gbps>) -> Option<u64> {
        own.or(self.file.link_gbps).map(|rate| rate.megabits)
    }

    fn add_torus(&mut self, torus: &Torus, hosts: &[String]) -> Result<()> {
        let wrap = torus.wrap.unwrap_or(true);
        let rate = self.rate(None);
        let switches = shapes::torus(&mut self.builder, "router", &torus.dimensions, wrap, rate)?;
        self.attach(hosts, &switches, torus.hosts_per_switch)
    }

    fn add_dragonfly(&mut self, dragonfly: &Dragonfly, hosts: &[String]) -> Result<()> {
        let shape = shapes::Dragonfly {
            groups: dragonfly.groups,
            switches_per_group: dragonfly.switches_per_group,
            global_links: dragonfly.global_links,
            local_rate: self.rate(None),
            global_rate: self.rate(dragonfly.global_gbps),
        };
        let switches = shapes::dragonfly(&mut self.builder, &shape)?;
        self.attach(hosts, &switches, dragonfly.hosts_per_switch)
    }

    fn add_fat_tree(&mut self, tree: &FatTree, hosts: &[String]) -> Result<()> {
        let rate = self.rate(None);
        let leaves = shapes::fat_tree(&mut self.builder, &tree.down, &tree.up, tree.cables, rate)?;
        self.attach(hosts, &leaves, tree.hosts_per_switch)
    }

    /// Fills the switches with hosts, both in order.
    fn attach(&mut self, hosts: &[String], switches: &[Vertex], per_switch: usize) -> Result<()> {
        let places = shapes::count(&[switches.len(), per_switch])?;
        if hosts.len() > places {
            refuse!(
                "the shape has room for {places} hosts, and {} are named",
                hosts.len()
            );
        }
        let rate = self.rate(self.file.host_gbps);
        for (index, host) in hosts.iter().enumerate() {
            self.builder
                .attach(host, switches[index / per_switch], rate)?;
        }
        Ok(())
    }

    /// Cables each of `from` to each of `to`.
    fn add_links(&mut self, links: &Links) -> Result<()> {
        let from = self.vertices(&links.from)?;
        let to = self.vertices(&links.to)?;
        // The number of cables is held to the same limit as a shape's size.
        shapes::count(&[from.len(), to.len(), links.cables])?;
        for &a in &from {
            for &b in &to {
                let rate = match (a, b) {
                    (Vertex::Switch(_), Vertex::Switch(_)) => self.rate(links.gbps),
                    _ => self.rate(links.gbps.or(self.file.host_gbps)),
                };
                for _ in 0..links.cables {
                    self.builder.link(a, b, rate)?;
                    if let Some(name) = &links.adapter {
                        if matches!((a, b), (Vertex::Switch(_), Vertex::Switch(_))) || a == b {
                            refuse!("`adapter` is for a link between hosts and a switch");
                        }
                        self.builder.name_adapter(name);
                    }
                }
            }
        }
        Ok(())
    }

    /// The vertices in a host list. A name that is not a host's is a switch's.
    fn vertices(&mut self, list: &str) -> Result<Vec<Vertex>> {
        let mut vertices = Vec::new();
        for name in self.builder.expand(list)? {
            match self.builder.find_host(&name) {
                Some(host) => vertices.push(host),
                None => vertices.push(self.builder.switch(&name)?),
            }
        }
        Ok(vertices)
    }
}

fn refuse_repeats(hosts: Vec<String>) -> Result<Vec<String>> {
    let mut seen = HashSet::new();
    for host in &hosts {
        if !seen.insert(host) {
            refuse!("host {host} is named twice");
        }
    }
    Ok(hosts)
}
