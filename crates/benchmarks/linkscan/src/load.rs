//! Leaves under load. Adaptive routing steers a lone pair around a slow uplink, so that shows only
//! in what a leaf's uplinks carry together.

use crate::blame::naming;
use crate::figures::{Figures, Pair, median};
use crate::network::{Detail, Network};
use crate::scan::{Bench, Purpose, Scan};
use crate::schedule::Pool;
use base::stats::{self, Pick};
use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use record::Suspect;
use std::collections::BTreeMap;
use std::iter::zip;

pub const ROUNDS: usize = 8;
/// With fewer, a leaf cannot be told from its partners.
const LEAST_LEAVES: usize = 4;
/// A suspect lacks at least this much of what one cable carries.
const LEAST_LOSS: f64 = 0.3;
const NOISE_WIDTHS: f64 = 5.0;
/// Adaptive routing gives a leaf's flows equal shares. Where fixed routes collide, a tenth of them
/// get at least this much more than another tenth, and the total says nothing of the cables.
const UNEVEN: f64 = 1.2;
/// Where more meetings than this are uneven, routes are fixed. Flows that collide all alike above a
/// leaf would then pass for a slow uplink.
const MOST_UNEVEN: f64 = 0.25;
/// The standard deviation of a normal distribution, in median distances from its middle.
const MEDIAN_DISTANCES: f64 = 1.48;

/// Leaves under the same spines, with as many uplinks, each loaded by as many hosts.
struct Row {
    sites: Vec<usize>,
    hosts_each: usize,
    cables: usize,
}

/// The totals of the rounds so far.
pub struct Loads {
    rows: Vec<Row>,
    meetings: Vec<Meeting>,
}

/// All flows between two leaves in one round.
struct Meeting {
    sites: [usize; 2],
    /// From the first to the second, and back.
    gbytes_per_s: [f64; 2],
    is_even: bool,
}

impl Meeting {
    fn new(sites: [usize; 2], flows: &[Figures]) -> Self {
        let rates = stats::sorted(flows.iter().flat_map(|one| one.gbytes_per_s));
        let low = stats::percentile(&rates, 0.1, Pick::Lower);
        let high = stats::percentile(&rates, 0.9, Pick::Upper);
        Self {
            sites,
            gbytes_per_s: [0, 1].map(|way| flows.iter().map(|one| one.gbytes_per_s[way]).sum()),
            is_even: high < UNEVEN * low,
        }
    }
}

/// A leaf's totals, one for each meeting.
#[derive(Default)]
struct Totals {
    sent: Vec<f64>,
    received: Vec<f64>,
}

impl Totals {
    fn both_ways(&self) -> Vec<f64> {
        stats::sorted(self.sent.iter().chain(&self.received).copied())
    }
}

/// A leaf beside its peers.
struct Standing {
    site: usize,
    total: f64,
    /// In the direction in which it does better.
    better_total: f64,
    usual: f64,
    /// Whether its best meetings were as good as its peers'.
    is_cleared: bool,
    /// The least loss that is a cable's, and no noise.
    least_loss: f64,
}

fn middle(values: impl IntoIterator<Item = f64>) -> f64 {
    median(values).unwrap_or(0.0)
}

/// The only trunk of a leaf, which leads up.
fn uplinks(network: &Network, site: usize) -> Option<usize> {
    let banks = &network.banks;
    let own = banks.of_site[site];
    let bank = &banks.banks[own];
    match (&bank.trunks[..], &bank.switches[..]) {
        (&[trunk], [_]) if banks.banks[banks.trunks[trunk].other_end(own)].height > 0 => {
            Some(trunk)
        }
        _ => None,
    }
}

/// The number of hosts whose traffic fills a trunk, as far as the topology says.
fn hosts_to_fill(network: &Network, site: usize, trunk: usize) -> usize {
    if network.detail != Detail::Cables {
        return 2;
    }
    let links = &network.banks.trunks[trunk].links;
    let rates = links.iter().map(|&link| network.fabric.links()[link].rate);
    let host_rate = network.host_rate(network.sites[site].hosts[0]);
    rates.sum::<u64>().div_ceil(host_rate) as usize
}

impl Loads {
    /// Chooses the leaves that have enough healthy hosts to fill their uplinks, and enough peers.
    pub fn new(network: &Network, pool: &Pool) -> Self {
        let mut alike: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for site in 0..network.sites.len() {
            if let Some(number) = uplinks(network, site) {
                let trunk = &network.banks.trunks[number];
                let needed = hosts_to_fill(network, site, number);
                let kind = (trunk.ends[1], trunk.cables, needed);
                alike.entry(kind).or_default().push(site);
            }
        }
        let mut rows = Vec::new();
        for ((_, cables, needed), mut sites) in alike {
            let populations = sites.iter().map(|&site| pool.hosts(site).len());
            let usual = populations.sorted().nth(sites.len() / 2).unwrap_or(0);
            // Where the cables are known, a leaf can do without some of its hosts.
            let hosts_each = match network.detail {
                Detail::Cables => usual.min(needed + needed / 2),
                _ => usual,
            };
            sites.retain(|&site| pool.hosts(site).len() >= hosts_each);
            if hosts_each >= needed && sites.len() >= LEAST_LEAVES {
                rows.push(Row {
                    sites,
                    hosts_each,
                    cables,
                });
            }
        }
        Self {
            rows,
            meetings: Vec::new(),
        }
    }

    /// The number of leaves that are compared.
    pub fn leaves(&self, is_explained: &[bool]) -> usize {
        self.standings(is_explained).len()
    }

    /// Runs rounds in which each leaf sends to one other with all its hosts.
    pub fn measure(
        &mut self,
        scan: &mut Scan,
        bench: &mut dyn Bench,
        pool: &Pool,
        purpose: Purpose,
        rng: &mut StdRng,
    ) {
        for _ in 0..ROUNDS {
            let mut pairs: Vec<Pair> = Vec::new();
            let mut spans = Vec::new();
            for row in &mut self.rows {
                row.sites.shuffle(rng);
                for &sites in row.sites.as_chunks::<2>().0 {
                    let [senders, mut receivers] =
                        sites.map(|site| pool.hosts(site)[..row.hosts_each].to_vec());
                    receivers.shuffle(rng);
                    spans.push((sites, pairs.len()..pairs.len() + row.hosts_each));
                    pairs.extend(senders.into_iter().zip(receivers).map(Pair::from));
                }
            }
            if pairs.is_empty() {
                return;
            }
            let figures = scan.run_crowded(bench, &pairs, purpose);
            for (sites, span) in spans {
                self.meetings.push(Meeting::new(sites, &figures[span]));
            }
        }
    }

    /// By site: its totals with the partners that pass a test, if most of its meetings were even.
    fn totals(&self, row: &Row, is_partner: impl Fn(usize) -> bool) -> BTreeMap<usize, Totals> {
        let mut all: BTreeMap<usize, Totals> = BTreeMap::new();
        let mut uneven = Vec::new();
        for meeting in &self.meetings {
            for (way, site) in meeting.sites.into_iter().enumerate() {
                if !row.sites.contains(&site) || !is_partner(meeting.sites[1 - way]) {
                    continue;
                }
                if meeting.is_even {
                    let totals = all.entry(site).or_default();
                    totals.sent.push(meeting.gbytes_per_s[way]);
                    totals.received.push(meeting.gbytes_per_s[1 - way]);
                } else {
                    uneven.push(site);
                }
            }
        }
        let uneven = uneven.into_iter().counts();
        all.retain(|site, totals| totals.sent.len() > uneven.get(site).copied().unwrap_or(0));
        all
    }

    /// `is_explained` marks the sites whose totals some other suspect lowers.
    fn standings(&self, is_explained: &[bool]) -> Vec<Standing> {
        let mut standings = Vec::new();
        let uneven = self.meetings.iter().filter(|one| !one.is_even).count();
        if uneven as f64 > MOST_UNEVEN * self.meetings.len() as f64 {
            return standings;
        }
        for row in &self.rows {
            // A meeting is as slow as its slower leaf. So leaves are first judged by their better
            // meetings, and then by those with the partners that this has cleared.
            let mut good_totals = BTreeMap::new();
            for (site, totals) in self.totals(row, |other| !is_explained[other]) {
                let good = stats::percentile(&totals.both_ways(), 0.9, Pick::Lower);
                if !is_explained[site] {
                    good_totals.insert(site, good);
                }
            }
            let one_cable = middle(good_totals.values().copied()) / row.cables as f64;
            let least_good = one_cable * (row.cables as f64 - LEAST_LOSS);
            let is_cleared = |site| {
                good_totals
                    .get(&site)
                    .is_some_and(|&good| good > least_good)
            };
            let mut leaves = self.totals(row, is_cleared);
            leaves.retain(|&site, _| !is_explained[site]);
            if leaves.len() + 1 < LEAST_LEAVES {
                continue;
            }

            // A leaf's median has the noise of its rounds, and healthy leaves differ besides.
            let medians: Vec<f64> = leaves.values().map(|one| middle(one.both_ways())).collect();
            let usual = middle(medians.iter().copied());
            let ways = leaves
                .values()
                .flat_map(|one| zip(&one.sent, &one.received));
            let differences = ways.map(|(sent, received)| (sent - received).abs());
            let one_round = MEDIAN_DISTANCES * middle(differences) / 2.0_f64.sqrt();
            let above = medians.iter().filter(|&&total| total >= usual);
            let excess = stats::median(above.map(|total| total - usual), Pick::Lower);
            let between_leaves = MEDIAN_DISTANCES * excess.unwrap_or(0.0);
            for ((site, totals), total) in zip(leaves, medians.iter().copied()) {
                let own_noise = 1.25 * one_round / (2.0 * totals.sent.len() as f64).sqrt();
                let noise = own_noise.max(between_leaves);
                standings.push(Standing {
                    site,
                    total,
                    better_total: middle(totals.sent).max(middle(totals.received)),
                    usual,
                    is_cleared: is_cleared(site),
                    least_loss: (LEAST_LOSS * one_cable).max(NOISE_WIDTHS * noise),
                });
            }
        }
        standings
    }

    /// Whether some leaf is low enough to deserve more rounds.
    pub fn has_doubts(&self, is_explained: &[bool]) -> bool {
        let is_low = |leaf: &Standing| leaf.usual - leaf.total > leaf.least_loss / 2.0;
        self.standings(is_explained).iter().any(is_low)
    }

    /// The leaves that carry less than their peers both ways.
    pub fn suspects(&self, network: &Network, is_explained: &[bool]) -> Vec<Suspect> {
        let mut suspects = Vec::new();
        for leaf in self.standings(is_explained) {
            if !leaf.is_cleared
                && leaf.usual - leaf.total > leaf.least_loss
                && leaf.usual - leaf.better_total > leaf.least_loss / 2.0
            {
                let trunk = uplinks(network, leaf.site).expect("a row's sites are leaves");
                let evidence = format!(
                    "under load the uplinks of {} carry {:.1}% of what their peers do, and no pair \
                     is slow alone",
                    naming::bank_with_hosts(network, network.banks.of_site[leaf.site]),
                    100.0 * leaf.total / leaf.usual
                );
                suspects.push(Suspect::new(naming::trunk(network, trunk), evidence));
            }
        }
        suspects
    }
}
