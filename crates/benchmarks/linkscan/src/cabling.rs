//! Hosts that behave unlike their declared place.

use crate::figures::{Figures, Metric, Pair, median};
use crate::scan::{Bench, Purpose, Scan};
use crate::{Groups, confirm};
use itertools::Itertools;
use record::{Fault, Part, Suspect};

/// The partners on each side that a host is measured with again.
const PARTNERS: usize = 3;
/// A search takes a round for each site.
const MOST_SEARCH_ROUNDS: usize = 320;
const MOST_HOSTS: usize = 32;

/// A host, and the site that it seems to be at.
struct Stray {
    host: usize,
    site: usize,
}

/// Names the miscabled hosts, and moves each to where it behaves.
pub fn correct(scan: &mut Scan, bench: &mut dyn Bench) -> Vec<Suspect> {
    let strays = match (&scan.groups, &scan.matrix) {
        (Some(groups), _) => outside_their_group(scan, groups),
        (None, Some(_)) => return Vec::new(),
        (None, None) => search(scan, bench),
    };
    let is_stray = |host: usize| strays.iter().any(|stray| stray.host == host);
    let mut suspects = Vec::new();
    for &Stray { host, site } in strays.iter().take(MOST_HOSTS) {
        let declared = scan.network.site_of[host];
        let [near, far] = [site, declared].map(|site| {
            let mut partners = scan.network.sites[site].hosts.clone();
            partners.retain(|&other| !is_stray(other));
            let mut figures = Vec::new();
            for &other in partners.iter().take(PARTNERS) {
                figures.extend(scan.run(bench, &[[host, other]], Purpose::Check));
            }
            figures
        });
        if is_clearly_better(&near, &far, scan.request.tolerance) {
            let evidence = format!(
                "it is declared on {}, and behaves as on {}",
                scan.network.site_name(declared),
                scan.network.site_name(site)
            );
            let suspect = Suspect::new(Part::host(scan.network.name(host)), evidence);
            suspects.push(suspect.with_fault(Fault::Miscabled));
            scan.network.move_host(host, site);
        }
    }
    suspects
}

/// Whether all of some figures beat all of the others, in bandwidth or in latency.
fn is_clearly_better(near: &[Figures], far: &[Figures], tolerance: f64) -> bool {
    let beats_in = |metric: Metric| {
        let mut both = near.iter().cartesian_product(far);
        both.all(|(near, far)| {
            metric.worse_score(far) < metric.worse_score(near) * (1.0 - tolerance)
        })
    };
    !near.is_empty() && !far.is_empty() && Metric::BOTH.into_iter().any(beats_in)
}

/// The hosts that are in another group than most of their site's.
fn outside_their_group(scan: &Scan, groups: &Groups) -> Vec<Stray> {
    let mut homes = Vec::new();
    for site in &scan.network.sites {
        let own_groups = site.hosts.iter().filter_map(|&host| groups.of_host[host]);
        let mut counts = own_groups.counts().into_iter();
        let majority = counts.find(|&(_, count)| 2 * count > site.hosts.len());
        homes.push(majority.map(|(group, _)| group));
    }
    let mut strays = Vec::new();
    for (host, &declared) in scan.network.site_of.iter().enumerate() {
        if let (Some(found), Some(expected)) = (groups.of_host[host], homes[declared])
            && found != expected
            && let Some(site) = homes.iter().position(|&home| home == Some(found))
        {
            strays.push(Stray { host, site });
        }
    }
    strays
}

/// The latency that parts the pairs inside a site from the others, if they differ enough.
fn latency_limit(scan: &Scan) -> Option<f64> {
    let is_inside = |[a, b]: Pair| scan.network.site_of[a] == scan.network.site_of[b];
    let mut near = Vec::new();
    let mut far = Vec::new();
    for sample in scan.evidence.samples() {
        if is_inside(sample.pair) {
            near.push(sample.best.latency_us);
        } else {
            far.push(sample.best.latency_us);
        }
    }
    let near_us = median(near)?;
    let far_us = median(far)?;
    if near_us > far_us * (1.0 - scan.request.tolerance) {
        return None;
    }
    Some(near_us * (far_us / near_us).cbrt())
}

/// Finds the hosts that are far from all of their site's, and tries each with every other site.
fn search(scan: &mut Scan, bench: &mut dyn Bench) -> Vec<Stray> {
    let Some(limit_us) = latency_limit(scan) else {
        return Vec::new();
    };
    let site_of = scan.network.site_of.clone();
    let mut far_mates = vec![0; site_of.len()];
    let mut has_near_mate = vec![false; site_of.len()];
    for sample in scan.evidence.samples() {
        if site_of[sample.pair[0]] == site_of[sample.pair[1]] {
            for host in sample.pair {
                far_mates[host] += 1;
                has_near_mate[host] |= sample.best.latency_us <= limit_us;
            }
        }
    }
    let mut lost: Vec<usize> = (0..site_of.len()).collect();
    lost.retain(|&host| far_mates[host] >= 2 && !has_near_mate[host]);
    lost.truncate(MOST_HOSTS);

    // Two cables are often swapped, so the sites of the lost hosts come first.
    let sites = lost.iter().map(|&host| site_of[host]);
    let sites = sites.chain(0..scan.network.sites.len()).unique();
    let most_rounds = MOST_SEARCH_ROUNDS.min(confirm::rounds_left(scan));
    let mut strays = Vec::new();
    for site in sites.take(most_rounds).collect::<Vec<_>>() {
        let mut residents = scan.network.sites[site].hosts.clone();
        residents.retain(|&host| has_near_mate[host]);
        let visitors = lost.iter().filter(|&&host| site_of[host] != site);
        let pairs: Vec<Pair> = visitors.zip(residents).map(|(&a, b)| [a, b]).collect();
        if pairs.is_empty() {
            continue;
        }
        let figures = scan.run_crowded(bench, &pairs, Purpose::Check);
        for (&[host, _], figures) in pairs.iter().zip(figures) {
            if figures.latency_us <= limit_us {
                strays.push(Stray { host, site });
                lost.retain(|&other| other != host);
            }
        }
    }
    strays
}
