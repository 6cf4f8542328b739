//! Cables that the topology itself shows to be slow, such as 1X among 4X.

use super::naming;
use crate::network::Network;
use getranks::Rates;
use itertools::Itertools;
use record::{Part, Suspect};

/// A rate is the rule when this share of like cables have it.
const MOST: f64 = 0.75;

/// Those of some like cables that are below the rule, each with the evidence.
fn below_their_like(network: &Network, links: &[usize]) -> Vec<(usize, String)> {
    let rate = |link: usize| network.fabric.links()[link].rate;
    let mut counts = links.iter().map(|&link| rate(link)).counts().into_iter();
    let Some((usual, count)) = counts.find(|&(_, count)| count as f64 >= MOST * links.len() as f64)
    else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for &link in links.iter().filter(|&&link| rate(link) < usual) {
        let [own, others] = [rate(link), usual].map(|megabits| megabits as f64 / 1e3);
        let evidence = format!("the topology gives it {own} Gbit/s, and {count} like it {others}");
        found.push((link, evidence));
    }
    found
}

/// A host's cable is held to the others at its switch, and any other to those of its trunk.
pub fn underrated_cables(network: &Network) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    if network.fabric.rates() != Rates::Megabits {
        return suspects;
    }
    for site in &network.sites {
        // A host's several adapters may serve different networks, so only its fastest counts.
        let fastest = |&host: &usize| {
            let cables = network.cables_of[host].iter().copied();
            cables.max_by_key(|&link| network.fabric.links()[link].rate)
        };
        let links: Vec<usize> = site.hosts.iter().filter_map(fastest).collect();
        for (link, evidence) in below_their_like(network, &links) {
            let [a, b] = network.fabric.links()[link].ends;
            let host = a.min(b);
            let evidence = evidence + &naming::host_port(network, host);
            suspects.push(Suspect::new(Part::host(network.name(host)), evidence));
        }
    }
    for trunk in &network.banks.trunks {
        for (link, evidence) in below_their_like(network, &trunk.links) {
            let evidence = naming::cable_ports(network, link) + &evidence;
            suspects.push(Suspect::new(naming::cable(network, link), evidence));
        }
    }
    suspects
}
