//! A rail-optimised machine: a unit of nodes has a leaf for each rail, under common spines. Each
//! adapter is a host of the fat tree.

use super::trial::{Counts, Given};
use super::{Device, Machine, Routing, Shape};
use getranks::forwarding::Tables;
use getranks::{Fabric, topology};
use linkscan::rails::{
    Endpoint, RailBench, RailDiagnosis, RailName, RailRequest, RailTopology, scan_rails,
};
use linkscan::{Detail, Figures, Pair};
use rand::RngExt;
use rand::seq::SliceRandom;
use record::{Fault, Suspect};
use std::collections::{BTreeSet, HashSet};

/// The time in an adapter and its host, beside which two more switches add 30%.
const HOST_US: f64 = 0.7;

#[derive(Clone, Copy, Debug)]
pub struct RailShape {
    pub units: usize,
    /// In each unit.
    pub nodes: usize,
    pub rails: usize,
    pub spines: usize,
}

pub struct RailMachine {
    pub shape: RailShape,
    /// Its job is of the endpoints, node by node.
    pub tree: Machine,
    pub endpoints: Vec<Endpoint>,
    /// The endpoints whose counters show no traffic.
    pub uncounted: HashSet<usize>,
}

fn adapter(rail: usize) -> String {
    format!("mlx5_{rail}")
}

impl RailMachine {
    pub fn new(shape: RailShape, routing: Routing, seed: u64) -> Self {
        let leaves = Shape::two_levels(shape.units * shape.rails, shape.nodes, shape.spines);
        let mut tree = Machine::new(leaves, routing, seed);
        tree.extra_us = tree.job.iter().map(|&place| (place, HOST_US)).collect();
        tree.job.clear();
        let mut endpoints = Vec::new();
        for node in 0..shape.units * shape.nodes {
            for rail in 0..shape.rails {
                let leaf = node / shape.nodes * shape.rails + rail;
                tree.job.push(leaf * shape.nodes + node % shape.nodes);
                endpoints.push(Endpoint {
                    node,
                    rail,
                    adapter: adapter(rail),
                    cable: None,
                });
            }
        }
        Self {
            shape,
            tree,
            endpoints,
            uncounted: HashSet::new(),
        }
    }

    pub fn endpoint(&self, node: usize, rail: usize) -> usize {
        let is_it = |one: &Endpoint| one.node == node && one.rail == rail;
        self.endpoints.iter().position(is_it).unwrap()
    }

    pub fn slow(&mut self, node: usize, rail: usize, factor: f64) {
        let host = Device::Host(self.tree.job[self.endpoint(node, rail)]);
        self.tree.slow_cable(host, self.tree.above(host)[0], factor);
    }

    pub fn swap(&mut self, node: usize, first: usize, second: usize) {
        let [first, second] = [first, second].map(|rail| self.endpoint(node, rail));
        self.tree.job.swap(first, second);
    }

    /// Takes an adapter's rank out of the job.
    pub fn leave_out(&mut self, node: usize, rail: usize) {
        let endpoint = self.endpoint(node, rail);
        self.endpoints.remove(endpoint);
        self.tree.job.remove(endpoint);
    }

    /// The topology, with each endpoint's cable noted in the endpoint.
    fn fabric(&mut self, hosts: &[String], given: Given) -> Fabric {
        let RailShape { units, nodes, .. } = self.shape;
        let text = if given == Given::Outline {
            Machine::new(Shape::two_levels(units, nodes, 1), Routing::Static, 0).topology_conf()
        } else {
            for (one, &place) in self.endpoints.iter().zip(&self.tree.job) {
                let description = format!("n{} {}", one.node, one.adapter);
                self.tree.descriptions.insert(place, description);
            }
            for place in 0..self.tree.shape.all_hosts() {
                let description = self.tree.descriptions.entry(place);
                description.or_insert("spare mlx5_0".to_owned());
            }
            self.tree.ibnetdiscover()
        };
        let whole = topology::parse(&text).unwrap().fabric;
        let fabric = whole.for_job(hosts).unwrap();
        let cables = fabric.cables_of_hosts();
        for endpoint in &mut self.endpoints {
            let is_own = |&&cable: &&usize| {
                given == Given::Outline || fabric.adapter(cable) == Some(&endpoint.adapter)
            };
            endpoint.cable = cables[endpoint.node].iter().find(is_own).copied();
        }
        fabric
    }

    pub fn scan(&mut self, given: Given) -> RailDiagnosis {
        let nodes = 0..self.shape.units * self.shape.nodes;
        let hosts: Vec<String> = nodes.map(|node| format!("n{node}")).collect();
        let rail = |rail| RailName {
            name: adapter(rail),
            gbits_per_s: 200.0,
        };
        let rails: Vec<RailName> = (0..self.shape.rails).map(rail).collect();
        let fabric = (given != Given::Nothing).then(|| self.fabric(&hosts, given));
        let dump = (given == Given::Routes).then(|| self.tree.dump_fts());
        let routes = |fabric: &Fabric| Some(Tables::parse(dump.as_ref()?, fabric).unwrap());
        let endpoints = self.endpoints.clone();
        let request = RailRequest {
            hosts: &hosts,
            rails: &rails,
            endpoints: &endpoints,
            topology: fabric.as_ref().map(|fabric| RailTopology {
                fabric,
                detail: match given {
                    Given::Outline => Detail::Outline,
                    _ => Detail::Cables,
                },
                is_of_each_rail: given == Given::Outline,
                routes: &routes,
            }),
            can_cross: true,
            tolerance: 0.15,
            most_rounds: None,
            all_pairs: false,
        };
        self.tree.seconds = 0.0;
        scan_rails(request, self)
    }
}

impl RailBench for RailMachine {
    fn measure(&mut self, pairs: &[Pair], _: &[Suspect]) -> Vec<Figures> {
        self.tree.round(pairs)
    }

    fn latencies_us(&mut self, pairs: &[Pair]) -> Vec<f64> {
        let figures = self.tree.round(pairs);
        figures.iter().map(|one| one.latency_us).collect()
    }

    fn start_counting(&mut self, _: &[usize]) {}

    fn doubts(&mut self, endpoints: &[usize]) -> Vec<Option<String>> {
        let doubt = |one| self.uncounted.contains(one).then(|| "none".to_owned());
        endpoints.iter().map(doubt).collect()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RailScore {
    /// Every suspect that is not miscabled counts as named here.
    pub slow: Counts,
    /// A swap counts as two.
    pub swapped: Counts,
    pub most_seconds: f64,
}

fn count(counts: &mut Counts, planted: &BTreeSet<String>, named: &BTreeSet<String>, seed: u64) {
    let right = planted.intersection(named).count();
    counts.planted += planted.len();
    counts.named += named.len();
    counts.found += right;
    counts.right += right;
    for name in planted.difference(named) {
        eprintln!("seed {seed}: missed {name}");
    }
    for name in named.difference(planted) {
        eprintln!("seed {seed}: wrong: {name}");
    }
}

/// Scans a machine for each seed. Every fifth is healthy. The others have up to 20 adapters at 25%
/// to 75%, and up to 4 swaps. Every second has 1% of its figures disturbed and an adapter missing on
/// 1% of its nodes.
pub fn trial(
    shape: RailShape,
    routing: Routing,
    given: Given,
    seeds: std::ops::Range<u64>,
) -> RailScore {
    let mut score = RailScore::default();
    for seed in seeds {
        let mut machine = RailMachine::new(shape, routing, seed);
        let mut nodes: Vec<usize> = (0..shape.units * shape.nodes).collect();
        let mut rails: Vec<usize> = (0..shape.rails).collect();
        nodes.shuffle(&mut machine.tree.rng);
        if seed % 2 == 1 {
            machine.tree.disturbance = 0.01;
            for node in nodes.split_off(nodes.len() - nodes.len().div_ceil(100)) {
                machine.leave_out(node, node % shape.rails);
            }
        }
        let mut slow = BTreeSet::new();
        let mut swapped = BTreeSet::new();
        if seed % 5 != 4 {
            let swaps = machine.tree.rng.random_range(1..=4);
            let faults = swaps + machine.tree.rng.random_range(1..=20);
            for (number, &node) in nodes[..faults].iter().enumerate() {
                rails.shuffle(&mut machine.tree.rng);
                if number < swaps {
                    machine.swap(node, rails[0], rails[1]);
                    let title = |&rail: &usize| format!("miscabled n{node}:{}", adapter(rail));
                    swapped.extend(rails[..2].iter().map(title));
                } else {
                    let factor = machine.tree.rng.random_range(0.25..1.0_f64).min(0.75);
                    machine.slow(node, rails[0], factor);
                    slow.insert(format!("adapter n{node}:{}", adapter(rails[0])));
                }
            }
        }
        let suspects = machine.scan(given).suspects;
        let titles = |is_miscabled: bool| -> BTreeSet<String> {
            let is_wanted = |one: &&Suspect| (one.fault == Fault::Miscabled) == is_miscabled;
            suspects
                .iter()
                .filter(is_wanted)
                .map(Suspect::title)
                .collect()
        };
        count(&mut score.slow, &slow, &titles(false), seed);
        count(&mut score.swapped, &swapped, &titles(true), seed);
        score.most_seconds = score.most_seconds.max(machine.tree.seconds);
    }
    score
}
