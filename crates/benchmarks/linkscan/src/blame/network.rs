//! Switches and the cables between them: the places that slow flows have in common.

use super::explain::{Candidate, Crosser, explain};
use super::judge::{Flow, Judge};
use super::{Finding, naming};
use crate::figures::{Metric, median};
use crate::network::Network;
use itertools::Itertools;
use std::collections::{BTreeMap, HashSet};

/// The gain in log-likelihood that a fault must bring. Two slow flows that nothing else crossed
/// give 13.8. A switch fails more rarely than a cable.
const CABLE_PRICE: f64 = 10.0;
const SWITCH_PRICE: f64 = 13.0;
/// A known cable or switch is at fault only if this share of its flows are slow.
const NEARLY_ALL: f64 = 0.75;

/// Which of a cable's directions are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ways {
    Both,
    /// The one that leaves from this end.
    From(usize),
}

/// Where a fault may be. Of places that explain the same flows, the earlier kind is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Cable(usize, Ways),
    Switch(usize),
    /// Some cable of a trunk.
    Trunk(usize, Ways),
    /// Some switch of a bank.
    Bank(usize),
}

impl Place {
    /// The same place without a direction.
    fn whole(self) -> Self {
        match self {
            Self::Cable(link, _) => Self::Cable(link, Ways::Both),
            Self::Trunk(trunk, _) => Self::Trunk(trunk, Ways::Both),
            other => other,
        }
    }
}

/// The places that a flow may cross, each with the chance that it does.
type Places = BTreeMap<Place, f64>;

/// A flow's cables and switches, by the routing tables.
fn known_places(network: &Network, from: usize, to: usize) -> Places {
    let mut places = Places::new();
    for lane in network.lanes(from, to) {
        let link = lane.number / 2;
        places.insert(Place::Cable(link, Ways::Both), 1.0);
        places.insert(Place::Cable(link, Ways::From(lane.number % 2)), 1.0);
        for switch in network.fabric.links()[link].ends {
            places.insert(Place::Switch(switch), 1.0);
        }
    }
    for &switch in &network.sites[network.site_of[from]].switches {
        places.insert(Place::Switch(switch), 1.0);
    }
    places
}

/// A flow's trunks and banks, whatever the routing.
fn likely_places(network: &Network, from: usize, to: usize) -> Places {
    let banks = &network.banks;
    let mut places = Places::new();
    let site = network.site_of[from];
    // Where nothing is known of a site's inside, or there is no other, its switch explains nothing.
    if network.sites.len() > 1 && banks.hidden_trunk[site].is_none() {
        places.insert(Place::Bank(banks.of_site[site]), 1.0);
    }
    for crossing in network.trunks(from, to) {
        let trunk = &banks.trunks[crossing.trunk];
        if trunk.is_hidden() {
            continue;
        }
        let reached = trunk.ends[1 - crossing.from_end];
        *places.entry(Place::Bank(reached)).or_default() += crossing.share;
        for ways in [Ways::Both, Ways::From(crossing.from_end)] {
            places.insert(Place::Trunk(crossing.trunk, ways), crossing.share);
        }
    }
    places
}

pub struct Found<'a> {
    pub findings: Vec<Finding>,
    /// The slow flows that no finding explains.
    pub unexplained: Vec<&'a Flow>,
    /// Whether a finding is some one of several switches.
    pub names_a_bank: bool,
    /// The trunks that more flows might convict or clear, each with its gain in log-likelihood.
    pub undecided: Vec<(usize, f64)>,
}

/// Names what explains the slow ones among these flows. Where routing tables leave some
/// unexplained, they may be out of date, so those get a second try without them.
pub fn blame<'a>(judge: &Judge, flows: Vec<&'a Flow>) -> Found<'a> {
    let (unexplained, fine): (Vec<&Flow>, Vec<&Flow>) =
        flows.into_iter().partition(|flow| flow.is_slow);
    let mut found = Found {
        findings: Vec::new(),
        unexplained,
        names_a_bank: false,
        undecided: Vec::new(),
    };
    if judge.network.tables.is_some() && judge.network.sites.len() > 1 {
        Search::new(judge, known_places, &found.unexplained, &fine).add_to(&mut found);
    }
    Search::new(judge, likely_places, &found.unexplained, &fine).add_to(&mut found);
    found
}

/// The places on the paths of some slow flows.
struct Search<'a, 'b> {
    judge: &'b Judge<'b>,
    slow: Vec<&'a Flow>,
    /// These two go in step.
    places: Vec<Place>,
    candidates: Vec<Candidate>,
}

impl<'a, 'b> Search<'a, 'b> {
    fn new(
        judge: &'b Judge,
        places_of: fn(&Network, usize, usize) -> Places,
        slow: &[&'a Flow],
        fine: &[&Flow],
    ) -> Self {
        // A round trip crosses both paths, and a latency counts once for its pair.
        let is_latency = judge.norms.metric == Metric::Latency;
        let crossed = |flow: &Flow| {
            if !is_latency {
                return places_of(judge.network, flow.from, flow.to);
            }
            let mut places = Places::new();
            if flow.way == 0 {
                places.extend(places_of(judge.network, flow.from, flow.to));
                places.extend(places_of(judge.network, flow.to, flow.from));
                places.retain(|&place, _| place == place.whole());
            }
            places
        };

        let mut crossers: BTreeMap<Place, Vec<Crosser>> = BTreeMap::new();
        for (number, flow) in slow.iter().enumerate() {
            for (place, share) in crossed(flow) {
                let flow = number;
                crossers
                    .entry(place)
                    .or_default()
                    .push(Crosser { flow, share });
            }
        }
        let places: Vec<Place> = crossers.keys().copied().collect();
        let mut levels = Vec::new();
        let mut candidates = Vec::new();
        for (place, crossers) in crossers {
            let scores = crossers.iter().map(|crosser| slow[crosser.flow].score);
            levels.push(median(scores).unwrap_or(0.0));
            candidates.push(candidate(judge.network, place, crossers));
        }
        for flow in fine.iter().take_while(|_| !places.is_empty()) {
            for (place, share) in crossed(flow) {
                if let Ok(number) = places.binary_search(&place)
                    && judge.rules_out(flow, levels[number])
                {
                    candidates[number].fine += share;
                }
            }
        }

        let is_possible = |(place, candidate): &(Place, Candidate)| {
            let slow = candidate.slow.len() as f64;
            let is_one_part = match *place {
                Place::Cable(..) | Place::Switch(_) => true,
                Place::Bank(bank) => judge.network.banks.banks[bank].height == 0,
                Place::Trunk(..) => false,
            };
            !is_one_part || slow >= NEARLY_ALL * (slow + candidate.fine)
        };
        let (places, candidates) = places
            .into_iter()
            .zip(candidates)
            .filter(is_possible)
            .unzip();
        Self {
            judge,
            slow: slow.to_vec(),
            places,
            candidates,
        }
    }

    /// Adds a finding for each fault, and takes the flows that cross one out of the unexplained.
    fn add_to(&self, found: &mut Found<'a>) {
        let explanation = explain(&self.candidates, self.slow.len());
        let mut faults = vec![0; self.slow.len()];
        for &number in &explanation.taken {
            for crosser in &self.candidates[number].slow {
                faults[crosser.flow] += 1;
            }
        }
        for (&place, gain) in self.places.iter().zip(explanation.gains) {
            if let Place::Trunk(trunk, _) = place
                && gain < 2.0 * CABLE_PRICE
            {
                found.undecided.push((trunk, gain));
            }
        }
        let numbers = explanation.taken.into_iter().sorted();
        for (_, directions) in &numbers.chunk_by(|&number| self.places[number].whole()) {
            let directions: Vec<usize> = directions.collect();
            found.findings.push(self.finding(&directions, &faults));
            found.names_a_bank |= self.candidates[directions[0]].is_broad;
        }
        let mut explained = HashSet::new();
        for (flow, &count) in self.slow.iter().zip(&faults) {
            if count > 0 {
                explained.insert([flow.from, flow.to]);
                if self.judge.norms.metric == Metric::Latency {
                    explained.insert([flow.to, flow.from]);
                }
            }
        }
        found
            .unexplained
            .retain(|flow| !explained.contains(&[flow.from, flow.to]));
    }

    /// `directions` are the chosen candidates of one part. `faults` counts each flow's.
    fn finding(&self, directions: &[usize], faults: &[usize]) -> Finding {
        let network = self.judge.network;
        let mut place = self.places[directions[0]];
        if directions.len() > 1 {
            place = place.whole();
        }
        let chosen = directions.iter().map(|&number| &self.candidates[number]);
        let fine: f64 = chosen.clone().map(|candidate| candidate.fine).sum();
        let crossers = chosen.flat_map(|candidate| &candidate.slow);
        let crossers: Vec<usize> = crossers.map(|crosser| crosser.flow).unique().collect();

        // Its witnesses are flows that cross no other fault, where there are such.
        let fewest = crossers.iter().map(|&flow| faults[flow]).min();
        let own = crossers
            .iter()
            .filter(|&&flow| Some(faults[flow]) == fewest);
        let own: Vec<&Flow> = own.map(|&flow| self.slow[flow]).collect();
        let mut finding = Finding::new(self.judge, naming::place(network, place), &own);
        finding.opening = naming::opening(network, place, own.len(), own.len() as f64 + fine);
        finding.closing = naming::closing(network, place, own[0]);
        finding.sites = naming::sites_behind(network, place);
        finding.or = (self.look_alikes(&crossers, fine).into_iter())
            .map(|other| naming::place(network, other))
            .filter(|other| *other != finding.part)
            .unique()
            .collect();
        finding
    }

    /// The places that the same slow flows cross, and that no more fine ones do.
    fn look_alikes(&self, flows: &[usize], fine: f64) -> Vec<Place> {
        let mut alike = Vec::new();
        for (&place, candidate) in self.places.iter().zip(&self.candidates) {
            let own = candidate.slow.iter().map(|crosser| crosser.flow);
            if candidate.fine <= fine + 1e-6 && own.eq(flows.iter().copied().sorted()) {
                alike.push(place);
            }
        }
        alike
    }
}

fn candidate(network: &Network, place: Place, slow: Vec<Crosser>) -> Candidate {
    let price = match place {
        Place::Cable(..) | Place::Trunk(..) => CABLE_PRICE,
        Place::Switch(_) | Place::Bank(_) => SWITCH_PRICE,
    };
    Candidate {
        slow,
        fine: 0.0,
        price,
        is_broad: matches!(place, Place::Bank(bank) if network.banks.banks[bank].height > 0),
    }
}
