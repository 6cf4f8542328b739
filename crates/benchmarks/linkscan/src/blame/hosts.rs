//! Hosts, which are judged by their best pairs in each direction. One fine flow clears a cable.

use super::Finding;
use super::judge::{Flow, Judge};
use super::naming;
use crate::figures::{Metric, Pair, median, ordered};
use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use record::Part;
use std::collections::HashSet;

/// The able partners that a host in doubt gets. Latency is disturbed more, and needs them all.
const PARTNERS: usize = 4;
const LEAST_SLOW_PARTNERS: usize = 2;
/// The share of a site's hosts that makes it the switch's fault.
const MOST_HOSTS: f64 = 0.75;
const LEAST_HOSTS_FOR_A_SWITCH: usize = 3;
/// A host that is fine with some partners is still blamed when it is slow with so many.
const ERRATIC_PARTNERS: usize = 3;
const ERRATIC_SHARE: f64 = 0.6;

/// A host's flows in one direction.
#[derive(Clone, Default)]
struct Side<'a> {
    flows: Vec<&'a Flow>,
    best: f64,
}

#[derive(Clone, Default)]
struct Host<'a> {
    sent: Side<'a>,
    received: Side<'a>,
}

fn by_host<'a>(judge: &'a Judge) -> Vec<Host<'a>> {
    let mut hosts = vec![Host::default(); judge.network.hosts()];
    for flow in &judge.flows {
        let sender = &mut hosts[flow.from].sent;
        sender.flows.push(flow);
        sender.best = sender.best.max(flow.score);
        let receiver = &mut hosts[flow.to].received;
        receiver.flows.push(flow);
        receiver.best = receiver.best.max(flow.score);
    }
    hosts
}

/// Whether a host has a fine flow each way, in the fastest class that it was measured in.
fn is_proven(judge: &Judge, host: &Host) -> bool {
    [&host.sent, &host.received].iter().all(|side| {
        let is_fast = |flow: &&Flow| !judge.would_show(flow, side.best);
        side.flows.iter().any(|flow| flow.is_clear) && side.flows.iter().all(is_fast)
    })
}

/// By host: whether it has flows, and none that proves it.
pub fn in_doubt(judge: &Judge) -> Vec<bool> {
    let is_in_doubt = |host: &Host| !host.sent.flows.is_empty() && !is_proven(judge, host);
    by_host(judge).iter().map(is_in_doubt).collect()
}

/// Pairs that give each unproven host enough proven partners, the nearest that it has not met.
pub fn more_partners(judge: &Judge, rng: &mut StdRng) -> Vec<Pair> {
    let network = judge.network;
    let hosts = by_host(judge);
    let is_able: Vec<bool> = hosts.iter().map(|host| is_proven(judge, host)).collect();
    let mut pairs = Vec::new();
    for (host, own) in hosts.iter().enumerate() {
        if is_able[host] {
            continue;
        }
        let site = network.site_of[host];
        let mut mates = network.sites[site].hosts.clone();
        let place = mates.iter().position(|&mate| mate == host).unwrap_or(0);
        mates = (mates.iter().enumerate())
            .sorted_by_key(|(other, _)| other.abs_diff(place))
            .map(|(_, &mate)| mate)
            .filter(|&mate| is_able[mate])
            .take(PARTNERS)
            .collect();
        let met: HashSet<usize> = own.sent.flows.iter().map(|flow| flow.to).collect();
        let mut new: Vec<usize> = mates
            .into_iter()
            .filter(|mate| !met.contains(mate))
            .collect();

        let mut sites: Vec<usize> = (0..network.sites.len()).collect();
        sites.shuffle(rng);
        sites.sort_by_key(|&other| network.hops(site, other).unwrap_or(u16::MAX));
        let strangers = sites
            .into_iter()
            .filter(|&other| other != site)
            .flat_map(|other| {
                let mut able = network.sites[other].hosts.clone();
                able.retain(|other| is_able[*other] && !met.contains(other));
                able.shuffle(rng);
                able
            });
        let partners = met.iter().filter(|&&other| is_able[other]).count() + new.len();
        new.extend(strangers.take(PARTNERS.saturating_sub(partners)));
        pairs.extend(new.into_iter().map(|other| ordered([host, other])));
    }
    pairs
}

/// The case against one direction of a host.
struct Case<'a> {
    slow: Vec<&'a Flow>,
    /// The flows that could have shown the fault.
    tried: usize,
    level: f64,
}

/// `partner_best` is the best that a flow's other end has done in its role. A flow says nothing of
/// this host unless that would have been enough.
fn case<'a>(
    judge: &Judge,
    side: &Side<'a>,
    partner_best: impl Fn(&Flow) -> f64,
) -> Option<Case<'a>> {
    let mut flows = side.flows.clone();
    flows.retain(|flow| !judge.would_show(flow, partner_best(flow)));
    let slow: Vec<&Flow> = flows.iter().copied().filter(|flow| flow.is_slow).collect();
    let least = match judge.norms.metric {
        Metric::Bandwidth => LEAST_SLOW_PARTNERS,
        Metric::Latency => PARTNERS,
    };
    if slow.len() < least {
        return None;
    }
    let level = median(slow.iter().map(|flow| flow.score))?;
    if side.flows.iter().any(|flow| judge.rules_out(flow, level)) {
        return None;
    }
    flows.retain(|flow| flow.is_slow || judge.would_show(flow, level));
    if 2 * slow.len() < flows.len() {
        return None;
    }
    Some(Case {
        slow,
        tried: flows.len(),
        level,
    })
}

struct Cases<'a> {
    host: usize,
    sending: Option<Case<'a>>,
    receiving: Option<Case<'a>>,
}

impl<'a> Cases<'a> {
    fn each(&self) -> impl Iterator<Item = &Case<'a>> {
        self.sending.iter().chain(&self.receiving)
    }

    fn worse(&self) -> Option<&Case<'a>> {
        self.each().min_by(|a, b| a.level.total_cmp(&b.level))
    }
}

/// Names the slow hosts, and marks them. Those that a slow switch explains are left to it.
pub fn blame(judge: &Judge, is_blamed: &mut [bool]) -> Vec<Finding> {
    let network = judge.network;
    let hosts = by_host(judge);
    let mut findings = Vec::new();
    for site in &network.sites {
        let mut all = Vec::new();
        for &host in site.hosts.iter().filter(|&&host| !is_blamed[host]) {
            let own = &hosts[host];
            all.push(Cases {
                host,
                sending: case(judge, &own.sent, |flow| hosts[flow.to].received.best),
                receiving: case(judge, &own.received, |flow| hosts[flow.from].sent.best),
            });
        }
        let levels: Vec<f64> = all
            .iter()
            .filter_map(|one| Some(one.worse()?.level))
            .collect();
        let is_whole_site =
            network.sites.len() > 1 && levels.len() as f64 >= MOST_HOSTS * site.hosts.len() as f64;
        let mut ceiling = f64::INFINITY;
        if is_whole_site && levels.len() >= LEAST_HOSTS_FOR_A_SWITCH {
            ceiling = median(levels).unwrap_or(0.0) * (1.0 - judge.norms.margin);
        }
        for cases in all {
            let Some(case) = cases.worse().filter(|case| case.level < ceiling) else {
                continue;
            };
            is_blamed[cases.host] = true;
            let mut finding = Finding::new(judge, Part::host(network.name(cases.host)), &case.slow);
            finding.opening = format!("{} of {} pairs ", case.slow.len(), case.tried);
            if cases.receiving.is_none() {
                finding.closing += ", only when it sends";
            } else if cases.sending.is_none() {
                finding.closing += ", only when it receives";
            }
            finding.closing += &naming::host_port(network, cases.host);
            if is_whole_site && ceiling.is_infinite() {
                let switches = site.switches.iter();
                finding.or = switches
                    .map(|&switch| naming::switch(network, switch))
                    .collect();
            }
            findings.push(finding);
        }
    }
    findings
}

/// Names the hosts that are slow with most partners though not with all, and takes their flows out
/// of `unexplained`. Flows that are slow only towards a host are more likely a fault of its route.
pub fn erratic(
    judge: &Judge,
    unexplained: &mut Vec<&Flow>,
    is_blamed: &mut [bool],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    loop {
        let mut partners = vec![0; judge.network.hosts()];
        for flow in judge.flows.iter().filter(|flow| !is_blamed[flow.to]) {
            partners[flow.from] += 1;
        }
        let slow_partners = unexplained.iter().counts_by(|flow| flow.from);
        let share = |host: usize| slow_partners[&host] as f64 / f64::from(partners[host]);
        let worst = (slow_partners.keys().copied().sorted())
            .filter(|host| slow_partners[host] >= ERRATIC_PARTNERS)
            .max_by(|&a, &b| share(a).total_cmp(&share(b)));
        let Some(host) = worst.filter(|&host| share(host) >= ERRATIC_SHARE) else {
            return findings;
        };
        let mut slow = unexplained.clone();
        slow.retain(|flow| flow.from == host);
        let mut finding = Finding::new(judge, Part::host(judge.network.name(host)), &slow);
        finding.opening = format!("{} of {} pairs ", slow.len(), partners[host]);
        finding.closing = naming::host_port(judge.network, host);
        findings.push(finding);
        is_blamed[host] = true;
        unexplained.retain(|flow| !flow.pair.contains(&host));
    }
}
