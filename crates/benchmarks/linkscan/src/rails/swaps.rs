//! Cables that are plugged into another rail's switch. Such an adapter is far from its neighbours'
//! of the same rail, and near to theirs of the other.

use super::{RailBench, RailRequest};
use crate::figures::{Pair, median};
use crate::schedule::ring_pairs;
use itertools::Itertools;
use record::{Fault, Suspect};
use std::collections::{BTreeMap, HashMap, HashSet};

/// Two more switches on a path add at least this share to its latency.
const LATENCY_STEP: f64 = 0.1;
/// An adapter's neighbours are those of the nodes at these distances along the row.
const STEPS: [isize; 4] = [1, -1, 2, -2];
/// A low latency clears an adapter, and a busy CPU can hide one for a while.
const PASSES_ON_OWN_RAIL: usize = 5;
const PASSES_ON_OTHER_RAILS: usize = 2;
/// At the end an adapter is measured on both rails in turn, and must be nearer on the other in all
/// of these turns but one.
const LAST_TURNS: usize = 8;
/// A switch is a rail's when that rail has this share of its hosts' cables, and so many.
const MOST_CABLES: f64 = 0.75;
const LEAST_CABLES: usize = 3;

/// By rail and node: the endpoint there.
type Grid = [Vec<Option<usize>>];

/// An endpoint that is on another rail than its own.
struct Stray {
    rail: usize,
    evidence: String,
}

/// The endpoints that are on another rail, each as a suspect.
pub fn find(
    request: &RailRequest,
    grid: &Grid,
    bench: &mut dyn RailBench,
) -> Vec<(usize, Suspect)> {
    if grid.len() < 2 {
        return Vec::new();
    }
    let mut strays = in_topology(request);
    if request.can_cross && request.hosts.len() > 2 {
        let mut search = Search::new(request, grid, bench);
        for (endpoint, stray) in search.run() {
            strays.entry(endpoint).or_insert(stray);
        }
    }

    let mut suspects = Vec::new();
    for (&number, stray) in &strays {
        let endpoint = &request.endpoints[number];
        let mut evidence = stray.evidence.clone();
        if let Some(sibling) = grid[stray.rail][endpoint.node]
            && strays
                .get(&sibling)
                .is_some_and(|one| one.rail == endpoint.rail)
        {
            let name = &request.endpoints[sibling].adapter;
            evidence = format!("its cable is swapped with that of {name}: {evidence}");
        }
        let suspect = Suspect::new(request.part(number), evidence);
        suspects.push((number, suspect.with_fault(Fault::Miscabled)));
    }
    suspects
}

/// Those that the topology itself puts on a switch of another rail.
fn in_topology(request: &RailRequest) -> BTreeMap<usize, Stray> {
    let mut strays = BTreeMap::new();
    let Some(topology) = request.topology.filter(|one| !one.is_of_each_rail) else {
        return strays;
    };
    let fabric = topology.fabric;
    let mut by_switch: HashMap<usize, Vec<usize>> = HashMap::new();
    for (number, endpoint) in request.endpoints.iter().enumerate() {
        if let Some(cable) = endpoint.cable {
            let switch = fabric.switch_of_cable(cable);
            by_switch.entry(switch).or_default().push(number);
        }
    }
    for (switch, endpoints) in by_switch {
        let rail_of = |&endpoint: &usize| request.endpoints[endpoint].rail;
        let least = (MOST_CABLES * endpoints.len() as f64).max(LEAST_CABLES as f64);
        let mut counts = endpoints.iter().counts_by(rail_of).into_iter();
        let Some((rail, count)) = counts.find(|&(_, count)| count as f64 >= least) else {
            continue;
        };
        for &endpoint in endpoints.iter().filter(|one| rail_of(one) != rail) {
            let evidence = format!(
                "the topology has it on {}, beside {count} cables of rail {}",
                fabric.names()[switch],
                request.rails[rail].name
            );
            strays.insert(endpoint, Stray { rail, evidence });
        }
    }
    strays
}

/// The least latency that an endpoint has had on one rail, and with whom.
#[derive(Clone, Copy)]
struct Nearest {
    latency_us: f64,
    partner: usize,
}

struct Search<'a> {
    request: &'a RailRequest<'a>,
    grid: &'a Grid,
    bench: &'a mut dyn RailBench,
    row: Vec<usize>,
    /// By node: its place in the row.
    places: Vec<usize>,
    /// By endpoint and rail.
    nearest: HashMap<(usize, usize), Nearest>,
}

impl<'a> Search<'a> {
    fn new(request: &'a RailRequest, grid: &'a Grid, bench: &'a mut dyn RailBench) -> Self {
        let row = request.nodes_in_a_row();
        let mut places = vec![0; row.len()];
        for (place, &node) in row.iter().enumerate() {
            places[node] = place;
        }
        Self {
            request,
            grid,
            bench,
            row,
            places,
            nearest: HashMap::new(),
        }
    }

    fn rail_of(&self, endpoint: usize) -> usize {
        self.request.endpoints[endpoint].rail
    }

    /// Measures pairs in as few rounds as keep them apart, and gives their latencies in order.
    fn measure(&mut self, pairs: &[Pair]) -> Vec<f64> {
        let mut latencies = vec![0.0; pairs.len()];
        let mut waiting: Vec<usize> = (0..pairs.len()).collect();
        while !waiting.is_empty() {
            // Two ranks of one node could slow each other.
            let mut busy: HashSet<usize> = HashSet::new();
            let is_free = |number: &mut usize| {
                let nodes = pairs[*number].map(|end: usize| self.request.endpoints[end].node);
                let is_free = !nodes.iter().any(|node| busy.contains(node));
                if is_free {
                    busy.extend(nodes);
                }
                is_free
            };
            let round: Vec<usize> = waiting.extract_if(.., is_free).collect();
            let chosen: Vec<Pair> = round.iter().map(|&number| pairs[number]).collect();
            for (number, latency_us) in round.into_iter().zip(self.bench.latencies_us(&chosen)) {
                latencies[number] = latency_us;
            }
        }
        for (&[a, b], &latency_us) in pairs.iter().zip(&latencies) {
            for [own, partner] in [[a, b], [b, a]] {
                let new = Nearest {
                    latency_us,
                    partner,
                };
                let known = self
                    .nearest
                    .entry((own, self.rail_of(partner)))
                    .or_insert(new);
                if latency_us < known.latency_us {
                    *known = new;
                }
            }
        }
        latencies
    }

    /// An endpoint with each of its neighbours on a rail.
    fn with_neighbors(&self, endpoint: usize, rail: usize) -> Vec<Pair> {
        let own = self.request.endpoints[endpoint].node;
        let length = self.row.len() as isize;
        let node_at =
            |step: isize| self.row[(self.places[own] as isize + step).rem_euclid(length) as usize];
        let nodes = STEPS.map(node_at).into_iter().unique();
        let partners = nodes
            .filter(|&node| node != own)
            .filter_map(|node| self.grid[rail][node]);
        partners.map(|partner| [endpoint, partner]).collect()
    }

    fn own_latency_us(&self, endpoint: usize) -> f64 {
        let nearest = self.nearest.get(&(endpoint, self.rail_of(endpoint)));
        nearest.map_or(0.0, |nearest| nearest.latency_us)
    }

    /// The endpoints of a rail that have no neighbour as near as most have.
    fn far_endpoints(&mut self, rail: usize) -> Vec<usize> {
        let in_row = self.row.iter().filter_map(|&node| self.grid[rail][node]);
        let mut endpoints: Vec<usize> = in_row.collect();
        for (step, half) in [1, 2].into_iter().cartesian_product([0, 1]) {
            self.measure(&ring_pairs(&endpoints, step, half));
        }
        let usual_us = median(endpoints.iter().map(|&one| self.own_latency_us(one)));
        let limit_us = usual_us.unwrap_or(0.0) * (1.0 + LATENCY_STEP);
        for _ in 0..PASSES_ON_OWN_RAIL {
            endpoints.retain(|&endpoint| self.own_latency_us(endpoint) > limit_us);
            let pairs = endpoints
                .iter()
                .flat_map(|&one| self.with_neighbors(one, rail));
            self.measure(&pairs.collect_vec());
        }
        endpoints.retain(|&endpoint| self.own_latency_us(endpoint) > limit_us);
        endpoints
    }

    fn run(&mut self) -> BTreeMap<usize, Stray> {
        let rails = 0..self.grid.len();
        let far = rails
            .clone()
            .flat_map(|rail| self.far_endpoints(rail))
            .collect_vec();
        let mut pairs = Vec::new();
        for (&endpoint, rail) in far.iter().cartesian_product(rails.clone()) {
            if rail != self.rail_of(endpoint) {
                pairs.extend(self.with_neighbors(endpoint, rail));
            }
        }
        for _ in 0..PASSES_ON_OTHER_RAILS {
            self.measure(&pairs);
        }

        let mut strays = BTreeMap::new();
        for endpoint in far {
            let on_rails = rails
                .clone()
                .filter_map(|rail| self.nearest.get(&(endpoint, rail)));
            let best = on_rails.min_by(|a, b| a.latency_us.total_cmp(&b.latency_us));
            if let Some(&best) = best
                && self.rail_of(best.partner) != self.rail_of(endpoint)
                && let Some(stray) = self.confirm(endpoint, best.partner)
            {
                strays.insert(endpoint, stray);
            }
        }
        strays
    }

    /// Measures an endpoint afresh with its nearest partner on its own rail, and with another.
    fn confirm(&mut self, endpoint: usize, other: usize) -> Option<Stray> {
        let own = self.nearest[&(endpoint, self.rail_of(endpoint))].partner;
        let latencies = self.measure(&[[endpoint, own], [endpoint, other]].repeat(LAST_TURNS));
        let (own_us, other_us): (Vec<f64>, Vec<f64>) = latencies.into_iter().tuples().unzip();
        let limit_us = self.own_latency_us(endpoint) / (1.0 + LATENCY_STEP);
        if other_us.iter().filter(|&&one| one > limit_us).count() > 1 {
            return None;
        }
        // An operating system may route the pair around the adapter, which then only seems near.
        self.bench.start_counting(&[endpoint]);
        self.bench.measure(&[[endpoint, other]], &[]);
        if self.bench.doubts(&[endpoint])[0].is_some() {
            return None;
        }
        let rail = self.rail_of(other);
        let evidence = format!(
            "it is {:.2} us from its neighbours on its own rail, and {:.2} us from those on rail {}",
            median(own_us)?,
            median(other_us)?,
            self.request.rails[rail].name
        );
        Some(Stray { rail, evidence })
    }
}
