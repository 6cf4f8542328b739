//! The one model of an interconnect: hosts and switches, joined by links. Only switches forward.

use crate::Result;
use crate::error::refuse;
use crate::hostlist::{self, MAX_NAMES, MAX_TOTAL_BYTES};
use crate::names::Directory;
use std::collections::HashMap;

const MAX_LINKS: usize = 2_000_000;
/// Rates are summed over all links, and doubled, in 64 bits.
const MAX_RATE: u64 = u32::MAX as u64;

/// What the links' rates mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rates {
    /// Nothing is known, and each is 1.
    #[default]
    Unknown,
    /// They have no unit, and serve only as weights.
    Relative,
    /// Payload Mbit/s in each direction.
    Megabits,
}

/// One cable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// The vertices that it joins.
    pub ends: [usize; 2],
    /// Its rate, as [`Fabric::rates`] explains.
    pub rate: u64,
}

/// A graph whose first [`hosts`](Self::hosts) vertices are hosts, and the rest switches.
#[derive(Clone, Debug)]
pub struct Fabric {
    names: Vec<String>,
    hosts: usize,
    links: Vec<Link>,
    rates: Rates,
    neighbors: Vec<Vec<u32>>,
}

impl Fabric {
    fn new(names: Vec<String>, hosts: usize, links: Vec<Link>, rates: Rates) -> Self {
        let mut neighbors = vec![Vec::new(); names.len()];
        for &Link { ends: [a, b], .. } in &links {
            neighbors[a].push(b as u32);
            neighbors[b].push(a as u32);
        }
        for list in &mut neighbors {
            list.sort_unstable();
            list.dedup();
        }
        Self {
            names,
            hosts,
            links,
            rates,
            neighbors,
        }
    }

    /// These hosts on one switch: what is assumed where nothing is known.
    pub fn flat(hosts: &[String]) -> Self {
        let links = (0..hosts.len())
            .map(|host| Link {
                ends: [host, hosts.len()],
                rate: 1,
            })
            .collect();
        Self::new(
            [hosts, &["switch".to_owned()]].concat(),
            hosts.len(),
            links,
            Rates::Unknown,
        )
    }

    /// The number of hosts.
    pub fn hosts(&self) -> usize {
        self.hosts
    }

    /// The number of switches.
    pub fn switches(&self) -> usize {
        self.names.len() - self.hosts
    }

    /// The names of all vertices.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The names of the hosts.
    pub fn host_names(&self) -> &[String] {
        &self.names[..self.hosts]
    }

    /// Every cable.
    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// What the links' rates mean.
    pub fn rates(&self) -> Rates {
        self.rates
    }

    /// The vertices that one is cabled to, each once, in order.
    pub fn neighbors(&self, vertex: usize) -> impl DoubleEndedIterator<Item = usize> + use<'_> {
        self.neighbors[vertex]
            .iter()
            .map(|&neighbor| neighbor as usize)
    }

    /// The fabric as a job sees it: all the switches, and only these hosts, in this order and under these names.
    pub fn for_job(&self, hosts: &[String]) -> Result<Self> {
        let directory = Directory::new(self.host_names());
        let (mut places, mut missing) = (vec![None; self.hosts], Vec::new());
        for (place, host) in hosts.iter().enumerate() {
            match directory.find(host)? {
                None => missing.push(host),
                Some(found) => {
                    if let Some(other) = places[found].replace(place) {
                        refuse!(
                            "the job's hosts {} and {host} both match {}",
                            hosts[other],
                            self.names[found]
                        );
                    }
                }
            }
        }
        if !missing.is_empty() {
            let known = hostlist::brief(self.host_names());
            refuse!(
                "the job runs on {}, which the topology lacks; it has {known}",
                hostlist::brief(missing)
            );
        }
        Ok(self.keeping(&places, hosts.to_vec()))
    }

    /// The fabric with only these hosts, in this order.
    pub(crate) fn subset(&self, hosts: &[usize]) -> Self {
        let mut places = vec![None; self.hosts];
        hosts
            .iter()
            .enumerate()
            .for_each(|(place, &host)| places[host] = Some(place));
        self.keeping(
            &places,
            hosts.iter().map(|&host| self.names[host].clone()).collect(),
        )
    }

    fn keeping(&self, places: &[Option<usize>], mut names: Vec<String>) -> Self {
        let hosts = names.len();
        let place = |vertex: usize| {
            if vertex < self.hosts {
                places[vertex]
            } else {
                Some(vertex - self.hosts + hosts)
            }
        };
        let kept = |link: &Link| {
            Some(Link {
                ends: [place(link.ends[0])?, place(link.ends[1])?],
                ..*link
            })
        };
        names.extend_from_slice(&self.names[self.hosts..]);
        Self::new(
            names,
            hosts,
            self.links.iter().filter_map(kept).collect(),
            self.rates,
        )
    }

    /// The hosts in an order that keeps those of a switch, and of a subtree, together.
    pub fn hosts_by_locality(&self) -> Vec<usize> {
        let (mut seen, mut order) = (
            vec![false; self.names.len()],
            Vec::with_capacity(self.hosts),
        );
        let mut stack: Vec<usize> = (0..self.hosts).rev().collect();
        while let Some(vertex) = stack.pop() {
            if !std::mem::replace(&mut seen[vertex], true) {
                order.extend(Some(vertex).filter(|&vertex| vertex < self.hosts));
                // A host is entered from a switch, and leads on only when that switch is not yet explored.
                if vertex >= self.hosts || !self.neighbors(vertex).any(|next| seen[next]) {
                    stack.extend(self.neighbors(vertex).rev().filter(|&next| !seen[next]));
                }
            }
        }
        order
    }
}

/// A host or switch in a [`Builder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vertex {
    /// A host, by the order of first mention.
    Host(u32),
    /// A switch, likewise.
    Switch(u32),
}

/// Assembles a [`Fabric`], and refuses one that grows past the limits.
#[derive(Default)]
pub struct Builder {
    hosts: Vec<String>,
    switches: Vec<String>,
    known_hosts: HashMap<String, u32>,
    known_switches: HashMap<String, u32>,
    links: Vec<([Vertex; 2], Option<u64>)>,
    expanded: usize,
    expanded_bytes: usize,
}

fn intern(
    name: &str,
    names: &mut Vec<String>,
    known: &mut HashMap<String, u32>,
    kind: &str,
) -> Result<u32> {
    if let Some(&index) = known.get(name) {
        return Ok(index);
    }
    if names.len() == MAX_NAMES {
        refuse!("the topology has more than the limit of {MAX_NAMES} {kind}");
    }
    known.insert(name.to_owned(), names.len() as u32);
    names.push(name.to_owned());
    Ok(names.len() as u32 - 1)
}

impl Builder {
    /// The host of that name, which is added if new.
    pub fn host(&mut self, name: &str) -> Result<Vertex> {
        intern(name, &mut self.hosts, &mut self.known_hosts, "hosts").map(Vertex::Host)
    }

    /// The switch of that name, which is added if new.
    pub fn switch(&mut self, name: &str) -> Result<Vertex> {
        intern(
            name,
            &mut self.switches,
            &mut self.known_switches,
            "switches",
        )
        .map(Vertex::Switch)
    }

    /// Adds a cable. One from a vertex to itself carries nothing, and is dropped.
    pub fn link(&mut self, a: Vertex, b: Vertex, rate: Option<u64>) -> Result<()> {
        if self.links.len() == MAX_LINKS {
            refuse!("the topology has more than the limit of {MAX_LINKS} links");
        }
        if rate.is_some_and(|rate| !(1..=MAX_RATE).contains(&rate)) {
            refuse!("a link's rate is out of range");
        }
        self.links.extend((a != b).then_some(([a, b], rate)));
        Ok(())
    }

    /// Cables a host to a switch.
    pub fn attach(&mut self, host: &str, switch: Vertex, rate: Option<u64>) -> Result<()> {
        let host = self.host(host)?;
        self.link(host, switch, rate)
    }

    /// Expands a host list, within one allowance for the whole topology.
    pub(crate) fn expand(&mut self, list: &str) -> Result<Vec<String>> {
        let names = hostlist::expand(list)?;
        self.expanded += names.len();
        self.expanded_bytes += names.iter().map(String::len).sum::<usize>();
        if self.expanded > MAX_LINKS || self.expanded_bytes > MAX_TOTAL_BYTES {
            refuse!(
                "the topology's host lists expand past the limit of {MAX_LINKS} names or {} MiB in all",
                MAX_TOTAL_BYTES >> 20
            );
        }
        Ok(names)
    }

    pub(crate) fn find_host(&self, name: &str) -> Option<Vertex> {
        self.known_hosts.get(name).map(|&index| Vertex::Host(index))
    }

    /// Whether some links have a rate and others none, in which case no rate is used.
    pub(crate) fn rates_are_partial(&self) -> bool {
        self.links.iter().any(|(_, rate)| rate.is_some())
            && self.links.iter().any(|(_, rate)| rate.is_none())
    }

    /// The fabric. `rates` holds if every link was given a rate.
    pub fn finish(self, rates: Rates) -> Result<Fabric> {
        if self.hosts.is_empty() {
            refuse!("the topology has no hosts");
        }
        let all =
            |test: &dyn Fn(Option<u64>) -> bool| self.links.iter().all(|&(_, rate)| test(rate));
        let alike = all(&|rate| rate == self.links[0].1);
        let telling = all(&|rate| rate.is_some()) && !(rates == Rates::Relative && alike);
        let rates = if telling && !self.links.is_empty() {
            rates
        } else {
            Rates::Unknown
        };
        let hosts = self.hosts.len();
        let index = |vertex| match vertex {
            Vertex::Host(index) => index as usize,
            Vertex::Switch(index) => hosts + index as usize,
        };
        let link = |(ends, rate): ([Vertex; 2], Option<u64>)| Link {
            ends: ends.map(index),
            rate: rate.filter(|_| rates != Rates::Unknown).unwrap_or(1),
        };
        let names = self.hosts.into_iter().chain(self.switches).collect();
        Ok(Fabric::new(
            names,
            hosts,
            self.links.into_iter().map(link).collect(),
            rates,
        ))
    }
}
