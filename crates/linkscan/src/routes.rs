//! Which switches and links a pair's messages may cross. Routes are not known, so every shortest path is as likely.

use getranks::Fabric;
use std::collections::HashMap;

const UNREACHED: u16 = u16::MAX / 4;

/// A switch, or the cables between two. Switches are numbered from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Switch(usize),
    Link(usize, usize),
}

/// Hosts on the same switches, at the same rate. Their paths are alike.
struct Site {
    switches: Vec<usize>,
    rate: u64,
    /// For each switch: the links to it, and the number of paths that short.
    reach: Vec<(u16, f32)>,
}

/// Pairs that should be equally fast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    /// The switches on a shortest path, if there is one.
    pub hops: Option<u16>,
    rate: u64,
}

pub struct Routes<'a> {
    fabric: &'a Fabric,
    sites: Vec<Site>,
    /// By host.
    pub site_of: Vec<usize>,
    pub classes: Vec<Class>,
    /// By both sites.
    class_of: Vec<u16>,
}

impl<'a> Routes<'a> {
    pub fn new(fabric: &'a Fabric) -> Self {
        let mut rates = vec![0; fabric.names().len()];
        fabric.links().iter().for_each(|link| {
            link.ends
                .iter()
                .for_each(|&end| rates[end] = link.rate.max(rates[end]))
        });
        let mut routes = Self {
            fabric,
            sites: Vec::new(),
            site_of: Vec::new(),
            classes: Vec::new(),
            class_of: Vec::new(),
        };
        let mut known = HashMap::new();
        for (host, &rate) in rates.iter().enumerate().take(fabric.hosts()) {
            let switches = Vec::from_iter(routes.switches_beside(host));
            let site = *known
                .entry((switches.clone(), rate))
                .or_insert(routes.sites.len());
            if site == routes.sites.len() {
                routes.sites.push(Site {
                    reach: routes.reach(&switches),
                    switches,
                    rate,
                });
            }
            routes.site_of.push(site);
        }
        let mut known = HashMap::new();
        let sites = routes.sites();
        for (a, b) in (0..sites).flat_map(|a| (0..sites).map(move |b| (a, b))) {
            let hops = Some(routes.shortest([a, b]).0 - 1).filter(|&hops| hops < UNREACHED);
            let class = Class {
                hops,
                rate: routes.sites[a].rate.min(routes.sites[b].rate),
            };
            let number = *known.entry(class).or_insert(routes.classes.len());
            routes
                .classes
                .extend((number == routes.classes.len()).then_some(class));
            routes.class_of.push(number as u16);
        }
        routes
    }

    fn switches_beside(&self, vertex: usize) -> impl Iterator<Item = usize> {
        self.fabric
            .neighbors(vertex)
            .filter_map(|next| next.checked_sub(self.fabric.hosts()))
    }

    fn reach(&self, first: &[usize]) -> Vec<(u16, f32)> {
        let (mut reach, mut queue) = (
            vec![(UNREACHED, 0.0); self.fabric.switches()],
            std::collections::VecDeque::from(first.to_vec()),
        );
        first.iter().for_each(|&switch| reach[switch] = (1, 1.0));
        while let Some(switch) = queue.pop_front() {
            let (links, paths) = reach[switch];
            for next in self.switches_beside(self.fabric.hosts() + switch) {
                if reach[next].0 == UNREACHED {
                    reach[next].0 = links + 1;
                    queue.push_back(next);
                }
                reach[next].1 += if reach[next].0 == links + 1 {
                    paths
                } else {
                    0.0
                };
            }
        }
        reach
    }

    pub fn sites(&self) -> usize {
        self.sites.len()
    }

    /// The links on a shortest path between hosts of two sites, and the number of such paths.
    pub fn shortest(&self, [a, b]: [usize; 2]) -> (u16, f32) {
        let ends = || {
            self.sites[b]
                .switches
                .iter()
                .map(|&switch| self.sites[a].reach[switch])
        };
        let least = ends().map(|(links, _)| links).min().unwrap_or(UNREACHED);
        (
            least + 1,
            ends()
                .filter(|&(links, _)| links == least)
                .map(|(_, paths)| paths)
                .sum(),
        )
    }

    pub fn class(&self, [a, b]: [usize; 2]) -> usize {
        self.class_of[self.site_of[a] * self.sites.len() + self.site_of[b]].into()
    }

    /// The share of the `shortest` paths between two sites that cross a part.
    pub fn share(&self, part: Part, [a, b]: [usize; 2], (links, paths): (u16, f32)) -> f32 {
        let through = |from: usize, to: usize, between: u16| {
            let (near, far) = (self.sites[a].reach[from], self.sites[b].reach[to]);
            if near.0 + between + far.0 == links && paths > 0.0 {
                near.1 / paths * far.1
            } else {
                0.0
            }
        };
        match part {
            Part::Switch(switch) => through(switch, switch, 0),
            Part::Link(x, y) => through(x, y, 1) + through(y, x, 1),
        }
    }

    /// The parts that a pair of sites may cross.
    pub fn parts(&self, sites: [usize; 2]) -> Vec<Part> {
        let shortest = self.shortest(sites);
        let is_crossed = |part: &Part| self.share(*part, sites, shortest) > 0.0;
        let switches =
            (0..self.fabric.switches()).filter(|&switch| is_crossed(&Part::Switch(switch)));
        let links = |x: usize| {
            self.switches_beside(self.fabric.hosts() + x)
                .filter(move |&y| x < y)
                .map(move |y| Part::Link(x, y))
        };
        switches
            .flat_map(|switch| links(switch).chain([Part::Switch(switch)]))
            .filter(is_crossed)
            .collect()
    }

    /// A part's kind and name.
    pub fn name(&self, part: Part) -> (&'static str, String) {
        let name = |switch: usize| &self.fabric.names()[self.fabric.hosts() + switch];
        match part {
            Part::Switch(switch) => ("switch", name(switch).clone()),
            Part::Link(x, y) => ("link", format!("{}--{}", name(x), name(y))),
        }
    }

    /// The switches of a site.
    pub fn site_name(&self, site: usize) -> String {
        Vec::from_iter(
            self.sites[site]
                .switches
                .iter()
                .map(|&switch| self.name(Part::Switch(switch)).1),
        )
        .join("+")
    }
}
