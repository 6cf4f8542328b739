//! Assembling a [`Fabric`] from named hosts and switches, within limits on its size.

use crate::hostlist::{self, MAX_NAMES, MAX_TOTAL_BYTES};
use crate::{Fabric, Link, Plug, Rates, Result};
use base::refuse;
use indexmap::IndexSet;
use itertools::Itertools;

const MAX_LINKS: usize = 2_000_000;
/// Rates are summed over all links, and doubled, in 64 bits.
const MAX_RATE: u64 = u32::MAX as u64;

/// A host or switch in a [`Builder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vertex {
    /// A host. Hosts are numbered in the order of their first mention.
    Host(u32),
    /// A switch. Switches are numbered in the same way, apart from the hosts.
    Switch(u32),
}

/// A link as its source gave it, which may be without a rate.
struct Cable {
    ends: [Vertex; 2],
    rate: Option<u64>,
    plugs: Option<[Plug; 2]>,
}

/// Assembles a [`Fabric`], and refuses one that grows past the limits.
#[derive(Default)]
pub struct Builder {
    hosts: IndexSet<String>,
    switches: IndexSet<String>,
    cables: Vec<Cable>,
    /// By cable, up to the last that is in a named adapter.
    adapters: Vec<Option<Box<str>>>,
    /// The names that the topology's host lists have expanded to so far.
    expanded_names: usize,
    expanded_bytes: usize,
}

/// The number of a name, which is added if new. `kind` says what the names are of.
fn number_of(name: &str, names: &mut IndexSet<String>, kind: &str) -> Result<u32> {
    if let Some(number) = names.get_index_of(name) {
        return Ok(number as u32);
    }
    if names.len() == MAX_NAMES {
        refuse!("the topology has more than the limit of {MAX_NAMES} {kind}");
    }
    names.insert(name.to_owned());
    Ok(names.len() as u32 - 1)
}

impl Builder {
    /// The host of that name, which is added if new.
    pub fn host(&mut self, name: &str) -> Result<Vertex> {
        number_of(name, &mut self.hosts, "hosts").map(Vertex::Host)
    }

    /// The switch of that name, which is added if new.
    pub fn switch(&mut self, name: &str) -> Result<Vertex> {
        number_of(name, &mut self.switches, "switches").map(Vertex::Switch)
    }

    /// Adds a cable. One from a vertex to itself carries nothing, and is dropped.
    pub fn link(&mut self, a: Vertex, b: Vertex, rate: Option<u64>) -> Result<()> {
        self.plugged_link(a, b, rate, None)
    }

    /// The same for a source that may give the ports.
    pub(crate) fn plugged_link(
        &mut self,
        a: Vertex,
        b: Vertex,
        rate: Option<u64>,
        plugs: Option<[Plug; 2]>,
    ) -> Result<()> {
        if self.cables.len() == MAX_LINKS {
            refuse!("the topology has more than the limit of {MAX_LINKS} links");
        }
        if rate.is_some_and(|rate| !(1..=MAX_RATE).contains(&rate)) {
            refuse!("a link's rate is out of range");
        }
        if a != b {
            self.cables.push(Cable {
                ends: [a, b],
                rate,
                plugs,
            });
        }
        Ok(())
    }

    /// Names the host's adapter that the last cable is in.
    pub(crate) fn name_adapter(&mut self, name: &str) {
        self.adapters.resize(self.cables.len(), None);
        if let Some(last) = self.adapters.last_mut() {
            *last = Some(name.into());
        }
    }

    /// Cables a host to a switch.
    pub fn attach(&mut self, host: &str, switch: Vertex, rate: Option<u64>) -> Result<()> {
        let host = self.host(host)?;
        self.link(host, switch, rate)
    }

    /// Expands a host list, within one allowance for the whole topology.
    pub(crate) fn expand(&mut self, list: &str) -> Result<Vec<String>> {
        let names = hostlist::expand(list)?;
        self.expanded_names += names.len();
        self.expanded_bytes += names.iter().map(String::len).sum::<usize>();
        if self.expanded_names > MAX_LINKS || self.expanded_bytes > MAX_TOTAL_BYTES {
            refuse!(
                "the topology's host lists expand past the limit of {MAX_LINKS} names or {} MiB \
                 in all",
                MAX_TOTAL_BYTES >> 20
            );
        }
        Ok(names)
    }

    pub(crate) fn find_host(&self, name: &str) -> Option<Vertex> {
        let number = self.hosts.get_index_of(name)?;
        Some(Vertex::Host(number as u32))
    }

    /// Whether some links have a rate and others none, in which case no rate is used.
    pub(crate) fn rates_are_partial(&self) -> bool {
        self.cables.iter().any(|cable| cable.rate.is_some())
            && self.cables.iter().any(|cable| cable.rate.is_none())
    }

    /// What the links' rates mean, when their source says that they mean `stated`.
    fn usable_rates(&self, stated: Rates) -> Rates {
        if self.cables.is_empty() || self.cables.iter().any(|cable| cable.rate.is_none()) {
            return Rates::Unknown;
        }
        // Weights that are all the same say nothing.
        if stated == Rates::Relative && self.cables.iter().map(|cable| cable.rate).all_equal() {
            return Rates::Unknown;
        }
        stated
    }

    /// The fabric. `rates` holds if every link was given a rate.
    pub fn finish(self, rates: Rates) -> Result<Fabric> {
        if self.hosts.is_empty() {
            refuse!("the topology has no hosts");
        }
        let rates = self.usable_rates(rates);
        let hosts = self.hosts.len();
        let number = |vertex| match vertex {
            Vertex::Host(number) => number as usize,
            Vertex::Switch(number) => hosts + number as usize,
        };
        let link = |cable: Cable| Link {
            ends: cable.ends.map(number),
            rate: match cable.rate {
                Some(rate) if rates != Rates::Unknown => rate,
                _ => 1,
            },
        };
        let plugs: Option<Vec<_>> = self.cables.iter().map(|cable| cable.plugs).collect();
        let links = self.cables.into_iter().map(link).collect();
        let names = self.hosts.into_iter().chain(self.switches).collect();
        Ok(Fabric::new(names, hosts, links, rates)
            .with_plugs(plugs.unwrap_or_default())
            .with_adapters(self.adapters))
    }
}
