//! The ordinary scan on one rail, with its suspects in the names of adapters.

use super::{RailBench, RailDiagnosis, RailRequest, RailScan};
use crate::figures::{Figures, Pair};
use crate::matrix::Map;
use crate::{Bench, Declared, Request, Scan};
use getranks::Fabric;
use record::{Part, Suspect};
use std::collections::{HashMap, HashSet};

/// A bench on which host number `i` is `endpoints[i]`.
struct OnRail<'a> {
    bench: &'a mut dyn RailBench,
    endpoints: &'a [usize],
    so_far: &'a [Suspect],
}

impl Bench for OnRail<'_> {
    fn measure(&mut self, pairs: &[Pair], _: &Scan) -> Vec<Figures> {
        let of_endpoints = |pair: &Pair| pair.map(|host| self.endpoints[host]);
        let pairs: Vec<Pair> = pairs.iter().map(of_endpoints).collect();
        self.bench.measure(&pairs, self.so_far)
    }
}

/// The topology as these endpoints see it, if it has the cables of them all.
fn fabric_of(request: &RailRequest, endpoints: &[usize]) -> Option<Fabric> {
    let mut nodes = Vec::new();
    let mut cables = Vec::new();
    for &endpoint in endpoints {
        nodes.push(request.endpoints[endpoint].node);
        cables.push(request.endpoints[endpoint].cable?);
    }
    Some(request.topology?.fabric.rail(&nodes, &cables))
}

/// Scans one rail, and adds what it shows to the diagnosis and the map.
pub fn scan(
    request: &RailRequest,
    rail: usize,
    endpoints: &[usize],
    bench: &mut dyn RailBench,
    map: &mut Map,
    diagnosis: &mut RailDiagnosis,
) {
    let node_of = |host: usize| request.endpoints[endpoints[host]].node;
    let hosts: Vec<String> = (0..endpoints.len())
        .map(|host| request.hosts[node_of(host)].clone())
        .collect();
    let fabric = fabric_of(request, endpoints);
    let tables;
    let mut declared = None;
    let mut has_own_switch_names = false;
    if let (Some(fabric), Some(topology)) = (&fabric, request.topology) {
        tables = (topology.routes)(fabric);
        declared = Some(Declared {
            fabric,
            detail: topology.detail,
            tables: tables.as_ref(),
        });
        has_own_switch_names = !topology.is_of_each_rail;
    }

    bench.start_counting(endpoints);
    let of_rail = Request {
        hosts: &hosts,
        declared,
        tolerance: request.tolerance,
        most_rounds: request.most_rounds,
        all_pairs: request.all_pairs,
    };
    let mut on_rail = OnRail {
        bench,
        endpoints,
        so_far: &diagnosis.suspects,
    };
    let found = crate::scan(of_rail, &mut on_rail);
    let mut unproven = HashSet::new();
    for (&endpoint, doubt) in endpoints.iter().zip(bench.doubts(endpoints)) {
        if let Some(doubt) = doubt {
            unproven.insert(request.part(endpoint));
            diagnosis.unproven.push((endpoint, doubt));
        }
    }

    let names = Names {
        rail: &request.rails[rail].name,
        has_own_switch_names,
        adapters: (hosts.iter().zip(endpoints))
            .map(|(host, &endpoint)| (host.as_str(), request.part(endpoint)))
            .collect(),
    };
    // Traffic that most adapters did not carry says nothing of the rail's switches either.
    if 2 * unproven.len() <= endpoints.len() {
        let suspects = found.suspects.into_iter().map(|one| names.on_rail(one));
        diagnosis
            .suspects
            .extend(suspects.filter(|one| !unproven.contains(&one.part)));
    }
    for (pair, figures) in found.scan.pairs() {
        map.add(pair.map(node_of), figures);
    }
    if let Some(pair) = found.scan.corrupt_pair() {
        diagnosis.corrupt_pair = Some(pair.map(|host| endpoints[host]));
    }
    diagnosis.scans.push(RailScan {
        rail,
        groups: found.scan.groups().cloned(),
        peers: found.peers,
        coverage: found.coverage,
        rounds: found.scan.rounds(),
        check_rounds: found.scan.check_rounds(),
        margin: found.margin,
        is_of_all_pairs: of_rail.is_of_all_pairs(),
        has_topology: declared.is_some(),
        unsettled_pairs: found.unsettled_pairs,
        hosts: hosts.clone(),
    });
}

/// What a rail's parts are called in the whole machine.
struct Names<'a> {
    rail: &'a str,
    /// Otherwise every rail has switches of the same names.
    has_own_switch_names: bool,
    /// By host.
    adapters: HashMap<&'a str, Part>,
}

impl Names<'_> {
    fn on_rail(&self, mut suspect: Suspect) -> Suspect {
        let rail = self.rail;
        match &mut suspect.part {
            Part::Host { host } => {
                suspect.part = self.adapters[host.as_str()].clone();
                return suspect;
            }
            Part::Pair { from, to, .. } => {
                for end in [from, to] {
                    *end = self.adapters[end.as_str()].name();
                }
                return suspect;
            }
            Part::Switch { name } if !self.has_own_switch_names => {
                *name = format!("{rail}/{name}");
            }
            Part::Link { from, to, .. } if !self.has_own_switch_names => {
                *from = format!("{rail}/{from}");
                *to = format!("{rail}/{to}");
            }
            _ => {}
        }
        suspect.evidence += &format!(" on rail {rail}");
        suspect
    }
}
