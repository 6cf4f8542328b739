//! The lines and record of a scan of rails.

use crate::probe::Messages;
use crate::report::{self, publish_case, publish_peers};
use base::stats::{Pick, median};
use harness::Root;
use linkscan::rails::{RailDiagnosis, RailRequest, RailScan};
use linkscan::{Pair, Peers};
use record::{Fault, Part, Suspect, fields};
use std::collections::BTreeMap;

pub fn introduce(root: &mut Root, request: &RailRequest, messages: Messages) {
    root.note(format_args!(
        "{} nodes, {} adapters on {} rails, {messages}",
        request.hosts.len(),
        request.endpoints.len(),
        request.rails.len()
    ));
    report::warn_of_few_nodes(root);
}

/// Names the pairs that have stalled, and saves what the finished rails have shown.
pub fn stall(root: &mut Root, names: &[String], so_far: &[Suspect], pairs: &[Pair], seconds: u64) {
    let evidence = format!("stalled for {seconds} s");
    let mut suspects = so_far.to_vec();
    for &[a, b] in pairs {
        let suspect = Suspect::new(Part::pair(&names[a], &names[b]), evidence.clone());
        suspects.push(suspect.with_fault(Fault::Unexplained));
    }
    report::publish_suspects(root, None, &suspects);
    root.save_unfinished(&evidence);
}

/// The median of the rails' figures at one distance.
fn pooled(hops: Option<u16>, all: &[&Peers]) -> Peers {
    let middle = |value: fn(&Peers) -> Option<f64>, pick| {
        median(all.iter().filter_map(|one| value(one)), pick)
    };
    Peers {
        hops,
        pairs: all.iter().map(|one| one.pairs).sum(),
        gbytes_per_s: middle(|one| Some(one.gbytes_per_s), Pick::Lower).unwrap_or(0.0),
        latency_us: middle(|one| Some(one.latency_us), Pick::Upper).unwrap_or(0.0),
        loaded_gbytes_per_s: middle(|one| one.loaded_gbytes_per_s, Pick::Lower),
    }
}

fn publish_figures(
    root: &mut Root,
    request: &RailRequest,
    diagnosis: &RailDiagnosis,
    messages: Messages,
) {
    let mut by_hops: BTreeMap<Option<u16>, Vec<&Peers>> = BTreeMap::new();
    for scan in &diagnosis.scans {
        for peers in &scan.peers {
            by_hops.entry(peers.hops).or_default().push(peers);
        }
        // As in a scan of hosts, a partial one with no topology always has a figure of all pairs.
        if !scan.has_topology
            && !scan.is_of_all_pairs
            && let [_, .., far] = &scan.peers[..]
        {
            by_hops.entry(None).or_default().push(far);
        }
    }
    for (hops, all) in by_hops {
        publish_peers(root, &pooled(hops, &all), messages);
    }
    for scan in &diagnosis.scans {
        if let Some(farthest) = scan.peers.last() {
            let peers = Peers {
                loaded_gbytes_per_s: None,
                ..farthest.clone()
            };
            publish_case(
                root,
                &format!("Rail {}", request.rails[scan.rail].name),
                &peers,
                messages,
            );
        }
    }
    if let Some(across) = &diagnosis.across {
        publish_case(root, "Across rails", across, messages);
    }
    if let Some(doubt) = &diagnosis.not_across {
        root.warn(format!(
            "pairs across rails took other adapters, and are left out: {doubt}"
        ));
    }
}

fn publish_coverage(root: &mut Root, request: &RailRequest, diagnosis: &RailDiagnosis) {
    let mut details = Vec::new();
    for scan in &diagnosis.scans {
        let name = &request.rails[scan.rail].name;
        let coverage = report::coverage_text(&scan.coverage, scan.rounds, scan.hosts.len());
        root.note(format_args!("rail {name}: {coverage}"));
        let mut detail = report::coverage_fields(&scan.coverage);
        detail.extend(fields! {"name": name, "rounds": scan.rounds});
        details.push(detail);
        if request.topology.is_some() && !scan.has_topology {
            root.warn(format!(
                "the topology lacks cables of rail {name}, which is scanned without it"
            ));
        }
    }
    let sum = |count: fn(&RailScan) -> usize| diagnosis.scans.iter().map(count).sum::<usize>();
    root.record.set_detail("rails", details);
    root.record.set_detail("rounds", sum(|scan| scan.rounds));
    root.record
        .set_detail("check_rounds", sum(|scan| scan.check_rounds));
    let margins = diagnosis.scans.iter().map(|scan| scan.margin);
    report::caution_of_noise(root, margins.fold(0.0, f64::max), request.tolerance);
}

/// Says which adapters the traffic is known to have taken. Returns what cannot be told.
fn publish_proof(
    root: &mut Root,
    request: &RailRequest,
    diagnosis: &RailDiagnosis,
) -> Option<String> {
    let scanned: usize = diagnosis.scans.iter().map(|scan| scan.coverage.hosts).sum();
    let unproven = diagnosis.unproven.len();
    let mut failure = None;
    let mut blind_spot = None;
    if scanned == 0 {
        failure = Some("no rail has ranks on two nodes".to_owned());
    } else if let Some((first, doubt)) = diagnosis.unproven.first() {
        let text = format!(
            "the traffic of {unproven} of {scanned} adapters may have gone another way: on {}, {doubt}",
            request.part(*first).name()
        );
        let names = diagnosis
            .unproven
            .iter()
            .map(|&(one, _)| request.part(one).name());
        root.record
            .set_detail("unproven_adapters", names.collect::<Vec<_>>());
        root.record.add_blind_spot(&text);
        root.record.add_caution(&text);
        if 2 * unproven > scanned {
            failure = Some(text.clone());
        }
        blind_spot = Some(text);
    } else if !harness::IS_SIMULATED {
        root.note(format_args!(
            "the byte counters of all {scanned} adapters show their traffic"
        ));
    }
    root.check("adapters", failure.clone());
    blind_spot.or(failure)
}

/// Prints and records what a scan shows.
pub fn publish(
    root: &mut Root,
    request: &RailRequest,
    diagnosis: &RailDiagnosis,
    messages: Messages,
) {
    if let Some(map) = &diagnosis.map {
        root.record.set_pair_map(map);
    }
    publish_figures(root, request, diagnosis, messages);
    publish_coverage(root, request, diagnosis);
    let untold = publish_proof(root, request, diagnosis);
    let corrupt = diagnosis
        .corrupt_pair
        .map(|pair| pair.map(|one| request.part(one).name()));
    report::publish_suspects(root, corrupt, &diagnosis.suspects);
    if let Some(why) = &untold {
        root.verdict(format_args!("Cannot tell: {why}"));
    }
    let unsettled = diagnosis
        .scans
        .iter()
        .map(|scan| scan.unsettled_pairs)
        .sum();
    report::conclude(
        root,
        unsettled,
        diagnosis.suspects.is_empty() && untold.is_none(),
    );
}
