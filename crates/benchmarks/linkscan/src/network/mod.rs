//! The fabric as a scan needs it: which hosts are alike, and what a pair's messages may cross.

mod banks;

pub use banks::{Banks, Crossing};

use base::hostlist::natural_order;
use getranks::Fabric;
use getranks::forwarding::{Hop, Tables};
use indexmap::IndexMap;
use std::collections::VecDeque;

use crate::Pair;

const UNREACHED: u16 = u16::MAX;

/// How much a topology says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Every switch and cable.
    Cables,
    /// Which hosts are near each other. One link may stand for many cables, as in a `topology.conf`.
    Outline,
    /// Nothing.
    None,
}

/// Hosts on the same switches, whose paths are alike. In a tree, that is a leaf.
pub struct Site {
    /// In the order of their names.
    pub hosts: Vec<usize>,
    /// Vertices of the fabric.
    pub switches: Vec<usize>,
}

/// Pairs that should be equally fast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class {
    /// The switches on a shortest path, if there is one.
    pub hops: Option<u16>,
    /// The rate of the slower host's cable.
    rate: u64,
}

/// One direction of a cable or of a trunk. Flows collide when they meet in one.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    /// Twice the cable's or trunk's number, plus the end that it leaves from.
    pub number: usize,
    /// The chance that the flow takes it.
    pub share: f64,
}

pub struct Network<'a> {
    pub fabric: Fabric,
    pub detail: Detail,
    /// Whether the fabric comes from measurements, and so has names of our own.
    pub is_inferred: bool,
    pub tables: Option<&'a Tables>,
    pub sites: Vec<Site>,
    /// By host.
    pub site_of: Vec<usize>,
    /// By host: its cables, as numbers among the fabric's links.
    pub cables_of: Vec<Vec<usize>>,
    pub banks: Banks,
    /// By both sites.
    hops: Vec<Vec<u16>>,
}

impl<'a> Network<'a> {
    pub fn new(fabric: Fabric, detail: Detail, tables: Option<&'a Tables>) -> Self {
        let sites = sites(&fabric);
        let mut site_of = vec![0; fabric.hosts()];
        for (number, site) in sites.iter().enumerate() {
            for &host in &site.hosts {
                site_of[host] = number;
            }
        }
        let mut cables_of = vec![Vec::new(); fabric.hosts()];
        for (number, link) in fabric.links().iter().enumerate() {
            for end in link.ends {
                if end < fabric.hosts() {
                    cables_of[end].push(number);
                }
            }
        }

        let mut hops = Vec::new();
        let mut is_used = vec![false; fabric.names().len()];
        for site in &sites {
            hops.push(explore(&fabric, &sites, site, &mut is_used));
        }
        Self {
            banks: Banks::new(&fabric, detail, &sites, &is_used),
            fabric,
            detail,
            is_inferred: false,
            tables,
            sites,
            site_of,
            cables_of,
            hops,
        }
    }

    pub fn hosts(&self) -> usize {
        self.fabric.hosts()
    }

    /// The name of a host or switch.
    pub fn name(&self, vertex: usize) -> &str {
        &self.fabric.names()[vertex]
    }

    /// The switches on a shortest path between two sites.
    pub fn hops(&self, from: usize, to: usize) -> Option<u16> {
        match self.hops[from][to] {
            UNREACHED => None,
            hops => Some(hops),
        }
    }

    pub fn host_rate(&self, host: usize) -> u64 {
        let cables = self.cables_of[host].iter();
        let rates = cables.map(|&link| self.fabric.links()[link].rate);
        rates.max().unwrap_or(0)
    }

    pub fn class(&self, [a, b]: Pair) -> Class {
        Class {
            hops: self.hops(self.site_of[a], self.site_of[b]),
            rate: self.host_rate(a).min(self.host_rate(b)),
        }
    }

    /// The trunks that a flow from one host to another may cross.
    pub fn trunks(&self, from: usize, to: usize) -> Vec<Crossing> {
        self.banks.path(self.site_of[from], self.site_of[to])
    }

    /// The lanes of one flow: cables where routes are known, and otherwise trunks.
    pub fn lanes(&self, from: usize, to: usize) -> Vec<Lane> {
        match self.tables {
            Some(tables) => {
                let lane = |hop: Hop| Lane {
                    number: 2 * hop.link + hop.from_end,
                    share: 1.0,
                };
                tables.route(from, to).into_iter().map(lane).collect()
            }
            None => {
                let lane = |crossing: Crossing| Lane {
                    number: 2 * crossing.trunk + crossing.from_end,
                    share: crossing.share,
                };
                self.trunks(from, to).into_iter().map(lane).collect()
            }
        }
    }

    /// The lanes of both of a pair's flows.
    pub fn pair_lanes(&self, [a, b]: Pair) -> Vec<Lane> {
        let mut lanes = self.lanes(a, b);
        lanes.extend(self.lanes(b, a));
        lanes
    }

    pub fn lane_count(&self) -> usize {
        match self.tables {
            Some(_) => 2 * self.fabric.links().len(),
            None => 2 * self.banks.trunks.len(),
        }
    }

    /// The cables that a lane stands for.
    pub fn cables_in(&self, lane: usize) -> usize {
        match self.tables {
            Some(_) => 1,
            None => self.banks.trunks[lane / 2].cables,
        }
    }

    /// Puts a miscabled host where it really is.
    pub fn move_host(&mut self, host: usize, site: usize) {
        let declared = self.site_of[host];
        self.sites[declared].hosts.retain(|&other| other != host);
        self.sites[site].hosts.push(host);
        self.site_of[host] = site;
    }

    /// The switches of a site, for a message.
    pub fn site_name(&self, site: usize) -> String {
        let switches = self.sites[site].switches.iter();
        let names: Vec<&str> = switches.map(|&switch| self.name(switch)).collect();
        names.join("+")
    }
}

/// The switches that a vertex is cabled to.
fn switches_beside(fabric: &Fabric, vertex: usize) -> impl Iterator<Item = usize> {
    let hosts = fabric.hosts();
    fabric.neighbors(vertex).filter(move |&next| next >= hosts)
}

fn sites(fabric: &Fabric) -> Vec<Site> {
    let mut hosts: Vec<usize> = (0..fabric.hosts()).collect();
    hosts.sort_by_cached_key(|&host| natural_order(&fabric.names()[host]));
    let mut by_switches: IndexMap<Vec<usize>, Vec<usize>> = IndexMap::new();
    for host in hosts {
        let switches = switches_beside(fabric, host).collect();
        by_switches.entry(switches).or_default().push(host);
    }
    by_switches
        .into_iter()
        .map(|(switches, hosts)| Site { hosts, switches })
        .collect()
}

/// Gives the hops from one site to each, and marks the switches that lie on those shortest paths.
fn explore(fabric: &Fabric, sites: &[Site], start: &Site, is_used: &mut [bool]) -> Vec<u16> {
    let mut hops = vec![UNREACHED; fabric.names().len()];
    for &switch in &start.switches {
        hops[switch] = 1;
    }
    let mut queue = VecDeque::from(start.switches.clone());
    let mut visited = Vec::new();
    while let Some(switch) = queue.pop_front() {
        visited.push(switch);
        for next in switches_beside(fabric, switch) {
            if hops[next] == UNREACHED {
                hops[next] = hops[switch].saturating_add(1);
                queue.push_back(next);
            }
        }
    }

    let mut is_on_path = vec![false; hops.len()];
    let mut to_sites = Vec::new();
    for site in sites {
        let to_switches = site.switches.iter().map(|&switch| hops[switch]);
        to_sites.push(to_switches.min().unwrap_or(UNREACHED));
        for &switch in &site.switches {
            is_on_path[switch] = true;
        }
    }
    // From the farthest switches back: one is on a path if it leads on to one that is.
    for &switch in visited.iter().rev() {
        if !is_on_path[switch] {
            is_on_path[switch] = switches_beside(fabric, switch)
                .any(|next| is_on_path[next] && hops[next] > hops[switch]);
        }
        is_used[switch] |= is_on_path[switch];
    }
    to_sites
}
