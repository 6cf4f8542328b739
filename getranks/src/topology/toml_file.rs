//! A topology in a few lines of TOML: a regular shape by its dimensions, a list of links, or Cray EX groups.

use super::{Context, Topology, cray_ex, head, pattern, read_hosts, shapes};
use crate::error::refuse;
use crate::{Builder, Error, Rates, Result, Vertex, text};
use serde::Deserialize;
use std::collections::HashSet;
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
        let megabits = (gbps * 1e3).round() as u64;
        (0.001..=1e6)
            .contains(&gbps)
            .then_some(Self { megabits })
            .ok_or("a rate is from 0.001 to 1000000 Gbit/s")
    }
}

pub fn read(text: &str, context: Context) -> Result<Topology> {
    let file: File = text::toml(text)?;
    let at = |span: std::ops::Range<usize>| {
        move |error: Error| error.at(text::line_of(text, span.start))
    };
    let mut builder = Builder::default();
    let hosts = match (&file.hosts, &file.hosts_file, context.job) {
        (Some(list), None, _) => builder
            .expand(list.get_ref())
            .and_then(distinct)
            .map_err(at(list.span()))?,
        (None, Some(path), _) => read_hosts(&context.folder.join(path))?,
        (None, None, Some(job)) if file.cray_ex.is_some() => job.to_vec(),
        _ => refuse!(
            "name the hosts in their order, with one of `hosts = \"n[1-64]\"` and `hosts_file`"
        ),
    };
    let rate = |own: Option<Gbps>| own.or(file.link_gbps).map(|rate| rate.megabits);
    let attach = |builder: &mut Builder, switches: Vec<Vertex>, each: usize| {
        let places = shapes::count(&[switches.len(), each])?;
        if hosts.len() > places {
            refuse!(
                "the shape has room for {places} hosts, and {} are named",
                hosts.len()
            );
        }
        let mut seats = hosts.iter().enumerate();
        seats.try_for_each(|(index, host)| {
            builder.attach(host, switches[index / each], rate(file.host_gbps))
        })
    };
    match (
        &file.torus,
        &file.dragonfly,
        &file.fat_tree,
        &file.cray_ex,
        &file.link[..],
    ) {
        (Some(table), None, None, None, []) => {
            let Torus {
                dimensions,
                hosts_per_switch,
                wrap,
            } = table.get_ref();
            let switches = shapes::torus(
                &mut builder,
                "router",
                dimensions,
                wrap.unwrap_or(true),
                rate(None),
            );
            switches
                .and_then(|switches| attach(&mut builder, switches, *hosts_per_switch))
                .map_err(at(table.span()))?;
        }
        (None, Some(table), None, None, []) => {
            let &Dragonfly {
                groups,
                switches_per_group,
                hosts_per_switch,
                global_links,
                global_gbps,
            } = table.get_ref();
            let rates = [rate(None), rate(global_gbps)];
            let switches = shapes::dragonfly(
                &mut builder,
                [groups, switches_per_group],
                global_links,
                rates,
            );
            switches
                .and_then(|switches| attach(&mut builder, switches, hosts_per_switch))
                .map_err(at(table.span()))?;
        }
        (None, None, Some(table), None, []) => {
            let FatTree {
                hosts_per_switch,
                down,
                up,
                cables,
            } = table.get_ref();
            let switches = shapes::fat_tree(&mut builder, down, up, *cables, rate(None));
            switches
                .and_then(|switches| attach(&mut builder, switches, *hosts_per_switch))
                .map_err(at(table.span()))?;
        }
        (None, None, None, Some(table), []) => {
            return cray_ex::topology(&hosts, Some(table.get_ref())).map_err(at(table.span()));
        }
        (None, None, None, None, tables @ [_, ..]) => {
            hosts
                .iter()
                .try_for_each(|host| builder.host(host).map(drop))?;
            for table in tables {
                let own = table.get_ref().gbps;
                add_links(
                    &mut builder,
                    table.get_ref(),
                    rate(own),
                    rate(own.or(file.host_gbps)),
                )
                .map_err(at(table.span()))?;
            }
        }
        _ => refuse!(
            "give exactly one of [torus], [dragonfly], [fat_tree], [cray_ex] and a list of [[link]]"
        ),
    }
    Topology::new("toml", builder, Rates::Megabits)
}

fn distinct(hosts: Vec<String>) -> Result<Vec<String>> {
    let mut seen = HashSet::new();
    match hosts.iter().find(|host| !seen.insert(*host)) {
        Some(host) => refuse!("host {host} is named twice"),
        None => Ok(hosts),
    }
}

/// Cables each of `from` to each of `to`. A name that is not a host's is a switch's.
fn add_links(
    builder: &mut Builder,
    links: &Links,
    switch_rate: Option<u64>,
    host_rate: Option<u64>,
) -> Result<()> {
    let mut ends = |list: &str| -> Result<Vec<Vertex>> {
        builder
            .expand(list)?
            .iter()
            .map(|name| {
                builder
                    .find_host(name)
                    .map_or_else(|| builder.switch(name), Ok)
            })
            .collect()
    };
    let (from, to) = (ends(&links.from)?, ends(&links.to)?);
    shapes::count(&[from.len(), to.len(), links.cables])?;
    for (&a, &b) in from.iter().flat_map(|a| to.iter().map(move |b| (a, b))) {
        let rate = if matches!((a, b), (Vertex::Switch(_), Vertex::Switch(_))) {
            switch_rate
        } else {
            host_rate
        };
        (0..links.cables).try_for_each(|_| builder.link(a, b, rate))?;
    }
    Ok(())
}
