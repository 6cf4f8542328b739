//! The one model of an interconnect: hosts and switches, joined by links. Only switches forward.

use crate::names::Directory;
use crate::{Result, hostlist};
use base::refuse;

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

/// Where one end of a cable is plugged in, as InfiniBand's tools name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plug {
    /// The GUID of the switch or adapter.
    pub guid: u64,
    /// The number of the port.
    pub port: u8,
    /// The address of an adapter's port. A switch's ports have none of their own.
    pub lid: Option<u16>,
}

/// A graph whose first [`hosts`](Self::hosts) vertices are hosts, and the rest switches.
#[derive(Clone, Debug)]
pub struct Fabric {
    names: Vec<String>,
    hosts: usize,
    links: Vec<Link>,
    /// By link, or empty if the source does not give them all.
    plugs: Vec<[Plug; 2]>,
    /// By link: the name of the host's adapter that it is in. It may be empty.
    adapters: Vec<Option<Box<str>>>,
    rates: Rates,
    neighbors: Vec<Vec<u32>>,
}

impl Fabric {
    pub(crate) fn new(names: Vec<String>, hosts: usize, links: Vec<Link>, rates: Rates) -> Self {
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
            plugs: Vec::new(),
            adapters: Vec::new(),
            rates,
            neighbors,
        }
    }

    pub(crate) fn with_plugs(self, plugs: Vec<[Plug; 2]>) -> Self {
        Self { plugs, ..self }
    }

    pub(crate) fn with_adapters(self, adapters: Vec<Option<Box<str>>>) -> Self {
        Self { adapters, ..self }
    }

    /// The name of the host's adapter that one of the [`links`](Self::links) is in, if the source says.
    pub fn adapter(&self, link: usize) -> Option<&str> {
        self.adapters.get(link)?.as_deref()
    }

    /// Where one of the [`links`](Self::links) is plugged in at each of its ends, if the source says.
    pub fn plugs(&self, link: usize) -> Option<[Plug; 2]> {
        self.plugs.get(link).copied()
    }

    /// These hosts on one switch: what is assumed where nothing is known.
    pub fn flat(hosts: &[String]) -> Self {
        let switch = hosts.len();
        let uplink = |host| Link {
            ends: [host, switch],
            rate: 1,
        };
        let links = (0..hosts.len()).map(uplink).collect();
        let mut names = hosts.to_vec();
        names.push("switch".to_owned());
        Self::new(names, hosts.len(), links, Rates::Unknown)
    }

    pub(crate) fn is_host(&self, vertex: usize) -> bool {
        vertex < self.hosts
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

    /// The fabric as a job sees it: all the switches, and only these hosts, in this order and under
    /// these names.
    pub fn for_job(&self, hosts: &[String]) -> Result<Self> {
        let directory = Directory::new(self.host_names());
        let mut new_numbers = vec![None; self.hosts];
        let mut missing = Vec::new();
        for (number, host) in hosts.iter().enumerate() {
            let Some(found) = directory.find(host)? else {
                missing.push(host);
                continue;
            };
            if let Some(other) = new_numbers[found] {
                refuse!(
                    "the job's hosts {} and {host} both match {}",
                    hosts[other],
                    self.names[found]
                );
            }
            new_numbers[found] = Some(number);
        }
        if !missing.is_empty() {
            let missing = hostlist::brief(missing);
            let known = hostlist::brief(self.host_names());
            refuse!("the job runs on {missing}, which the topology lacks; it has {known}");
        }
        Ok(self.renumbered(&new_numbers, hosts.to_vec(), |_| true))
    }

    /// The fabric with only these hosts, in this order.
    pub(crate) fn subset(&self, hosts: &[usize]) -> Self {
        self.subset_of_links(hosts, |_| true)
    }

    /// The same with only some of their links.
    pub(crate) fn subset_of_links(&self, hosts: &[usize], is_kept: impl Fn(usize) -> bool) -> Self {
        let mut new_numbers = vec![None; self.hosts];
        let mut names = Vec::new();
        for (number, &host) in hosts.iter().enumerate() {
            new_numbers[host] = Some(number);
            names.push(self.names[host].clone());
        }
        self.renumbered(&new_numbers, names, is_kept)
    }

    /// The fabric with its hosts under new numbers and names. A host with no new number is left
    /// out, and so are its links.
    fn renumbered(
        &self,
        new_numbers: &[Option<usize>],
        host_names: Vec<String>,
        is_kept: impl Fn(usize) -> bool,
    ) -> Self {
        let hosts = host_names.len();
        let renumber = |vertex: usize| {
            if self.is_host(vertex) {
                new_numbers[vertex]
            } else {
                Some(vertex - self.hosts + hosts)
            }
        };
        let mut links = Vec::new();
        let mut plugs = Vec::new();
        let mut adapters = Vec::new();
        for (number, link) in self.links.iter().enumerate() {
            if let [Some(a), Some(b)] = link.ends.map(renumber)
                && is_kept(number)
            {
                links.push(Link {
                    ends: [a, b],
                    rate: link.rate,
                });
                plugs.extend(self.plugs(number));
                adapters.extend(self.adapters.get(number).cloned());
            }
        }
        let mut names = host_names;
        names.extend_from_slice(&self.names[self.hosts..]);
        Self::new(names, hosts, links, self.rates)
            .with_plugs(plugs)
            .with_adapters(adapters)
    }

    /// The hosts in an order that keeps those of a switch, and of a subtree, together.
    pub fn hosts_by_locality(&self) -> Vec<usize> {
        let mut seen = vec![false; self.names.len()];
        let mut order = Vec::with_capacity(self.hosts);
        // This is a depth-first search. Vertices are stacked in reverse to come off in order.
        let mut stack: Vec<usize> = (0..self.hosts).rev().collect();
        while let Some(vertex) = stack.pop() {
            if seen[vertex] {
                continue;
            }
            seen[vertex] = true;
            if self.is_host(vertex) {
                order.push(vertex);
                // A host that was reached from one switch does not lead on to its other switches.
                if self.neighbors(vertex).any(|next| seen[next]) {
                    continue;
                }
            }
            stack.extend(self.neighbors(vertex).rev().filter(|&next| !seen[next]));
        }
        order
    }
}
