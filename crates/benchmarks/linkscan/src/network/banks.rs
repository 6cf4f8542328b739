//! The fabric as it looks when routes are not known.
//!
//! A bank is a set of switches that stand in for one another: a leaf, the spines above some leaves,
//! or the cores. A trunk is all the cables between two banks. A fat tree's banks form a plain tree,
//! so the trunks that a pair crosses are known even where its cables are not.

use super::{Detail, Site, UNREACHED, switches_beside};
use getranks::Fabric;
use indexmap::IndexMap;
use std::collections::{BTreeMap, VecDeque};

/// No switch has more hosts than this, so a larger site hides several switches.
const MOST_HOSTS_ON_A_SWITCH: usize = 128;

#[derive(Default)]
pub struct Bank {
    /// Vertices of the fabric.
    pub switches: Vec<usize>,
    /// The links between it and the nearest switch with hosts.
    pub height: usize,
    pub sites: Vec<usize>,
    /// The trunks to other banks.
    pub trunks: Vec<usize>,
}

pub struct Trunk {
    /// The lower bank is first. They are the same for the unknown cables inside a site.
    pub ends: [usize; 2],
    /// The fabric's links that it consists of.
    pub links: Vec<usize>,
    /// The number of its cables, which is a guess unless the topology gives them.
    pub cables: usize,
}

impl Trunk {
    pub fn is_hidden(&self) -> bool {
        self.links.is_empty()
    }

    pub fn other_end(&self, bank: usize) -> usize {
        self.ends[0] + self.ends[1] - bank
    }
}

/// One trunk of a flow's path.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    pub trunk: usize,
    /// The end of the trunk that the flow leaves from, 0 or 1.
    pub from_end: usize,
    /// The chance that the flow takes it.
    pub share: f64,
}

pub struct Banks {
    pub banks: Vec<Bank>,
    pub trunks: Vec<Trunk>,
    /// By site.
    pub of_site: Vec<usize>,
    /// By site: the trunk that stands for its unknown inner cables, if it has such.
    pub hidden_trunk: Vec<Option<usize>>,
    /// By site and bank: the trunks between them.
    distances: Vec<Vec<u16>>,
}

impl Banks {
    /// `is_used` marks the switches that lie on a shortest path between two sites.
    pub fn new(fabric: &Fabric, detail: Detail, sites: &[Site], is_used: &[bool]) -> Self {
        let mut all = Self {
            banks: Vec::new(),
            trunks: Vec::new(),
            of_site: Vec::new(),
            hidden_trunk: Vec::new(),
            distances: Vec::new(),
        };
        let bank_of = all.add_banks(fabric, sites, is_used);
        for (number, site) in sites.iter().enumerate() {
            // Hosts that are cabled to no switch make a bank with none.
            let known = site.switches.first().and_then(|&switch| bank_of[switch]);
            if known.is_none() {
                all.banks.push(Bank::default());
            }
            let bank = known.unwrap_or(all.banks.len() - 1);
            all.banks[bank].sites.push(number);
            all.of_site.push(bank);
        }
        all.add_trunks(fabric, &bank_of);
        if detail != Detail::Cables {
            all.assume_cables(sites);
        }
        for (number, site) in sites.iter().enumerate() {
            let mut hidden = None;
            if detail == Detail::None || site.hosts.len() > MOST_HOSTS_ON_A_SWITCH {
                hidden = Some(all.trunks.len());
                all.trunks.push(Trunk {
                    ends: [all.of_site[number]; 2],
                    links: Vec::new(),
                    cables: site.hosts.len().div_ceil(2),
                });
            }
            all.hidden_trunk.push(hidden);
            all.distances.push(all.distances_from(all.of_site[number]));
        }
        all
    }

    /// Makes the banks from the hosts up, and gives each vertex's.
    fn add_banks(
        &mut self,
        fabric: &Fabric,
        sites: &[Site],
        is_used: &[bool],
    ) -> Vec<Option<usize>> {
        let mut bank_of = vec![None; fabric.names().len()];
        // Switches share a bank if they serve the same site, or the same bank of the level below.
        let mut sets: Vec<Vec<usize>> = sites.iter().map(|site| site.switches.clone()).collect();
        let mut height = 0;
        while !sets.is_empty() {
            let first_new = self.banks.len();
            for switches in merge_overlapping(&sets) {
                for &switch in &switches {
                    bank_of[switch] = Some(self.banks.len());
                }
                self.banks.push(Bank {
                    switches,
                    height,
                    ..Bank::default()
                });
            }
            sets.clear();
            for bank in &self.banks[first_new..] {
                let mut above = Vec::new();
                for &switch in &bank.switches {
                    let beside = switches_beside(fabric, switch);
                    above.extend(beside.filter(|&next| is_used[next] && bank_of[next].is_none()));
                }
                sets.push(above);
            }
            height += 1;
        }
        bank_of
    }

    fn add_trunks(&mut self, fabric: &Fabric, bank_of: &[Option<usize>]) {
        let mut between: IndexMap<[usize; 2], Vec<usize>> = IndexMap::new();
        for (number, link) in fabric.links().iter().enumerate() {
            if let [Some(a), Some(b)] = link.ends.map(|end| bank_of[end])
                && a != b
            {
                between
                    .entry([a.min(b), a.max(b)])
                    .or_default()
                    .push(number);
            }
        }
        for (ends, links) in between {
            for bank in ends {
                self.banks[bank].trunks.push(self.trunks.len());
            }
            let cables = links.len();
            self.trunks.push(Trunk {
                ends,
                links,
                cables,
            });
        }
    }

    /// An outline does not count its cables. A tree has no more of them than one for each host
    /// below, and a job may have only a few of a leaf's hosts.
    fn assume_cables(&mut self, sites: &[Site]) {
        let fullest = sites.iter().map(|site| site.hosts.len()).max().unwrap_or(1);
        let mut hosts_below = vec![0; self.banks.len()];
        for (number, bank) in self.banks.iter().enumerate() {
            hosts_below[number] += fullest * bank.sites.len();
            let is_above = |trunk: &Trunk| self.banks[trunk.other_end(number)].height > bank.height;
            let mut upward = bank.trunks.clone();
            upward.retain(|&trunk| is_above(&self.trunks[trunk]));
            for &trunk in &upward {
                let trunk = &mut self.trunks[trunk];
                let share = hosts_below[number].div_ceil(upward.len());
                trunk.cables = trunk.cables.max(share);
                hosts_below[trunk.other_end(number)] += share;
            }
        }
    }

    fn distances_from(&self, start: usize) -> Vec<u16> {
        let mut distances = vec![UNREACHED; self.banks.len()];
        distances[start] = 0;
        let mut queue = VecDeque::from([start]);
        while let Some(bank) = queue.pop_front() {
            for &trunk in &self.banks[bank].trunks {
                let next = self.trunks[trunk].other_end(bank);
                if distances[next] == UNREACHED {
                    distances[next] = distances[bank].saturating_add(1);
                    queue.push_back(next);
                }
            }
        }
        distances
    }

    /// The trunks on the shortest paths from one site to another. Where paths part, a flow takes
    /// each in proportion to its cables.
    pub fn path(&self, from: usize, to: usize) -> Vec<Crossing> {
        let mut path = Vec::new();
        if from == to
            && let Some(trunk) = self.hidden_trunk[from]
        {
            // It has no ends, so each of a pair's two flows counts as half in one lane.
            path.push(Crossing {
                trunk,
                from_end: 0,
                share: 0.5,
            });
        }
        let distances = &self.distances[to];
        let mut reached = BTreeMap::from([(self.of_site[from], 1.0)]);
        while !reached.is_empty() {
            for (bank, chance) in std::mem::take(&mut reached) {
                let mut onward = self.banks[bank].trunks.clone();
                onward.retain(|&trunk| {
                    distances[self.trunks[trunk].other_end(bank)] < distances[bank]
                });
                let cables: usize = onward.iter().map(|&trunk| self.trunks[trunk].cables).sum();
                for number in onward {
                    let trunk = &self.trunks[number];
                    let share = chance * trunk.cables as f64 / cables as f64;
                    path.push(Crossing {
                        trunk: number,
                        from_end: usize::from(trunk.ends[1] == bank),
                        share,
                    });
                    *reached.entry(trunk.other_end(bank)).or_insert(0.0) += share;
                }
            }
        }
        path
    }
}

/// Joins the sets that have a member in common, and drops the empty ones.
fn merge_overlapping(sets: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut sets_of: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (number, set) in sets.iter().enumerate() {
        for &member in set {
            sets_of.entry(member).or_default().push(number);
        }
    }
    let mut is_taken = vec![false; sets.len()];
    let mut merged = Vec::new();
    while let Some((&first, _)) = sets_of.first_key_value() {
        let mut members = Vec::new();
        let mut waiting = vec![first];
        while let Some(member) = waiting.pop() {
            let Some(numbers) = sets_of.remove(&member) else {
                continue;
            };
            members.push(member);
            for number in numbers {
                if !is_taken[number] {
                    is_taken[number] = true;
                    waiting.extend(&sets[number]);
                }
            }
        }
        members.sort_unstable();
        merged.push(members);
    }
    merged
}
