//! What the rails show together.

use super::{RailDiagnosis, RailRequest, RailScan};
use crate::figures::median;
use itertools::Itertools;
use record::{Fault, Part, Suspect};
use std::collections::{HashMap, HashSet};

/// A rail's median is its own where fewer than one in so many adapters is slow.
const FEW_NODES: usize = 8;

/// What a rail's best class of pairs gets.
fn bandwidth(scan: &RailScan) -> f64 {
    let rates = scan.peers.iter().map(|peers| peers.gbytes_per_s);
    rates.fold(0.0, f64::max)
}

/// Names a rail that is slow throughout, which its own scan takes for the usual.
pub fn compare_rails(request: &RailRequest, diagnosis: &mut RailDiagnosis) {
    let stated = |scan: &RailScan| request.rails[scan.rail].gbits_per_s;
    let is_proven = |scan: &&RailScan| {
        let mut unproven = diagnosis.unproven.iter();
        !unproven.any(|&(endpoint, _)| request.endpoints[endpoint].rail == scan.rail)
    };
    let blamed: HashSet<&Part> = diagnosis.suspects.iter().map(|one| &one.part).collect();
    let mut suspects = Vec::new();
    for scan in diagnosis.scans.iter().filter(is_proven) {
        let like = diagnosis.scans.iter().filter(is_proven);
        let like = like.filter(|other| stated(other) == stated(scan));
        let standing = bandwidth(scan) / median(like.map(bandwidth)).unwrap_or(0.0);
        // On few nodes, one slow adapter is in half of a rail's pairs, and lowers its median.
        let slow_adapters = (0..request.endpoints.len())
            .filter(|&one| request.endpoints[one].rail == scan.rail)
            .filter(|&one| blamed.contains(&request.part(one)))
            .count();
        if standing < 1.0 - scan.margin && FEW_NODES * slow_adapters < scan.hosts.len() {
            let evidence = format!(
                "its pairs are at {:.0}% of the other rails' bandwidth",
                100.0 * standing
            );
            suspects.push(Suspect::new(
                Part::rail(&request.rails[scan.rail].name),
                evidence,
            ));
        }
    }
    diagnosis.suspects.extend(suspects);
}

/// Names each part once, and a host in place of its adapters where all of several are slow.
pub fn merge(request: &RailRequest, suspects: &mut Vec<Suspect>) {
    let adapters = request
        .endpoints
        .iter()
        .counts_by(|one| request.hosts[one.node].as_str());
    let mut slow: HashMap<String, usize> = HashMap::new();
    let all = std::mem::take(suspects).into_iter();
    let all: Vec<Suspect> = all.unique_by(|one| (one.fault, one.part.clone())).collect();
    for suspect in &all {
        if let (Part::Adapter { host, .. }, Fault::InPart) = (&suspect.part, suspect.fault) {
            *slow.entry(host.clone()).or_default() += 1;
        }
    }
    let mut named = HashSet::new();
    for suspect in all {
        match &suspect.part {
            Part::Adapter { host, name }
                if adapters[host.as_str()] > 1 && slow.get(host) == adapters.get(host.as_str()) =>
            {
                if named.insert(host.clone()) {
                    let evidence = format!(
                        "all its {} adapters, such as {name}: {}",
                        slow[host], suspect.evidence
                    );
                    suspects.push(Suspect::new(Part::host(host), evidence));
                }
            }
            _ => suspects.push(suspect),
        }
    }
}
