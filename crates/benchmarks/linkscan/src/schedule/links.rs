//! The rounds that cross the cables between switches.

use super::{Pool, Round};
use crate::Pair;
use crate::figures::ordered;
use crate::network::{Lane, Network};
use getranks::forwarding::Tables;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use std::collections::HashSet;

/// The flows that cross a known cable. Each has other cables before and after it, which tells them
/// apart.
const FLOWS_PER_KNOWN_CABLE: f64 = 3.0;
/// The chance that an unknown route never takes a given cable of its trunk.
const MISSED: f64 = 0.001;
/// The routes that are kept for each known cable.
const CARRIERS: usize = 12;
/// Tries to place one more pair on a lane, before it waits for the next round.
const TRIES: usize = 6;
/// The most trunks between a trunk and a site that it serves.
const LONGEST_WALK: usize = 8;

/// The flows that it takes to cross each of so many cables.
pub fn flows_to_cover(cables: usize) -> f64 {
    if cables == 1 {
        FLOWS_PER_KNOWN_CABLE
    } else {
        MISSED.ln() / (1.0 - 1.0 / cables as f64).ln()
    }
}

/// A route that is known to take some lane.
#[derive(Clone, Copy)]
struct Carrier {
    site: usize,
    destination: usize,
}

/// Makes rounds until each lane has had the flows that it needs.
pub struct LinkPlan<'a> {
    network: &'a Network<'a>,
    pool: Pool,
    rng: &'a mut StdRng,
    /// By lane: the flows that are still to cross it.
    needs: Vec<f64>,
    /// By lane, where routes are known.
    carriers: Vec<Vec<Carrier>>,
    /// A pair that has met would take the same route again.
    met: HashSet<Pair>,
}

impl<'a> LinkPlan<'a> {
    pub fn new(
        network: &'a Network,
        pool: Pool,
        needs: Vec<f64>,
        met: HashSet<Pair>,
        rng: &'a mut StdRng,
    ) -> Self {
        let carriers = match network.tables {
            Some(tables) => carriers(network, tables, &pool, rng),
            None => Vec::new(),
        };
        Self {
            network,
            pool,
            rng,
            needs,
            carriers,
            met,
        }
    }

    /// The rounds, of which there are fewer than `most` if the needs are met or cannot be.
    pub fn rounds(mut self, most: usize) -> Vec<Vec<Pair>> {
        let mut rounds = Vec::new();
        while rounds.len() < most {
            let mut round = Round::new(self.network);
            for number in self.needy_lanes() {
                let mut failures = 0;
                while self.needs[number] > 0.0
                    && failures < TRIES
                    && round.has_room(Lane { number, share: 0.5 })
                {
                    if !self.try_to_cross(number, &mut round) {
                        failures += 1;
                    }
                }
            }
            if round.pairs.is_empty() {
                break;
            }
            rounds.push(round.pairs);
        }
        rounds
    }

    /// The neediest are first. Those are a tree's upper trunks, whose pairs cross lower ones too.
    fn needy_lanes(&mut self) -> Vec<usize> {
        let mut lanes: Vec<usize> = (0..self.needs.len()).collect();
        lanes.retain(|&lane| self.needs[lane] > 0.0);
        lanes.shuffle(self.rng);
        lanes.sort_by(|&a, &b| self.needs[b].total_cmp(&self.needs[a]));
        lanes
    }

    fn try_to_cross(&mut self, lane: usize, round: &mut Round) -> bool {
        let pair = match self.network.tables {
            Some(_) => self.pair_for_cable(lane, round),
            None => self.pair_for_trunk(lane / 2, round),
        };
        let Some(pair) = pair else {
            return false;
        };
        if self.met.contains(&ordered(pair)) {
            return false;
        }
        let lanes = self.network.pair_lanes(pair);
        if !lanes.iter().any(|taken| taken.number == lane) || !round.try_add(pair, &lanes) {
            return false;
        }
        for taken in lanes {
            self.needs[taken.number] -= taken.share;
        }
        self.met.insert(ordered(pair));
        true
    }

    fn pair_for_cable(&mut self, lane: usize, round: &Round) -> Option<Pair> {
        let &Carrier { site, destination } = self.carriers[lane].choose(self.rng)?;
        if round.is_busy(destination) {
            return None;
        }
        let source = self
            .pool
            .deal(site, self.rng, |host| !round.is_busy(host))?;
        Some([source, destination])
    }

    fn pair_for_trunk(&mut self, trunk: usize, round: &Round) -> Option<Pair> {
        let first_site = self.site_behind(trunk, 0, round)?;
        let second_site = self.site_behind(trunk, 1, round)?;
        let is_free = |host| !round.is_busy(host);
        let first = self.pool.deal(first_site, self.rng, is_free)?;
        let is_other = |host| is_free(host) && host != first;
        let second = self.pool.deal(second_site, self.rng, is_other)?;
        Some([first, second])
    }

    /// Walks from one end of a trunk to a site, downwards where it can, along trunks that have room.
    fn site_behind(&mut self, trunk: usize, end: usize, round: &Round) -> Option<usize> {
        let banks = &self.network.banks;
        if banks.trunks[trunk].is_hidden() {
            return banks
                .hidden_trunk
                .iter()
                .position(|&own| own == Some(trunk));
        }
        let mut came_by = trunk;
        let mut here = banks.trunks[trunk].ends[end];
        for _ in 0..LONGEST_WALK {
            let bank = &banks.banks[here];
            if let Some(&site) = bank.sites.choose(self.rng) {
                return Some(site);
            }
            let mut onward = bank.trunks.clone();
            onward.retain(|&next| {
                let number = 2 * next;
                next != came_by && round.has_room(Lane { number, share: 1.0 })
            });
            prefer(&mut onward, |next| {
                banks.banks[banks.trunks[next].other_end(here)].height < bank.height
            });
            // Two needy trunks serve each other, but not always, or they would meet no third.
            if self.rng.random_bool(0.5) {
                prefer(&mut onward, |next| self.needs[2 * next] > 0.0);
            }
            came_by = *onward.choose(self.rng)?;
            here = banks.trunks[came_by].other_end(here);
        }
        None
    }
}

/// Keeps only the better choices, if there are any.
fn prefer(choices: &mut Vec<usize>, is_better: impl Fn(usize) -> bool) {
    if choices.iter().any(|&choice| is_better(choice)) {
        choices.retain(|&choice| is_better(choice));
    }
}

/// For each lane, a fair sample of the routes that take it.
fn carriers(
    network: &Network,
    tables: &Tables,
    pool: &Pool,
    rng: &mut StdRng,
) -> Vec<Vec<Carrier>> {
    let mut samples = vec![Vec::new(); network.lane_count()];
    let mut seen = vec![0_usize; network.lane_count()];
    let sites = 0..network.sites.len();
    let destinations: Vec<usize> = sites
        .clone()
        .flat_map(|site| pool.hosts(site))
        .copied()
        .collect();
    for site in sites {
        let Some(&source) = pool.hosts(site).first() else {
            continue;
        };
        for &destination in &destinations {
            for hop in tables.route(source, destination) {
                let lane = 2 * hop.link + hop.from_end;
                let carrier = Carrier { site, destination };
                seen[lane] += 1;
                if samples[lane].len() < CARRIERS {
                    samples[lane].push(carrier);
                } else if let Some(slot) = samples[lane].get_mut(rng.random_range(0..seen[lane])) {
                    *slot = carrier;
                }
            }
        }
    }
    samples
}
