//! A fat tree with routes, fair sharing of links, noise and planted faults. It is for the sizes,
//! routings and noise that SimGrid cannot do.

// The tests and the example each use a part of it.
#![allow(dead_code)]

mod describe;
pub mod rails;
pub mod trial;

use linkscan::{Bench, Figures, Pair, Scan};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

pub const GBYTES_PER_S: f64 = 25.0;
const CABLE_US: f64 = 0.3;
/// A round takes a pair's default time, a margin for its last message and its checks, and rank 0's
/// order and answer for each pair's two ranks.
const ROUND_SECONDS: f64 = 0.05 + 0.003;
const PAIR_SECONDS: f64 = 20e-6;

/// With one pod there are no cores.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub pods: usize,
    /// In each pod.
    pub leaves: usize,
    pub spines: usize,
    /// On each leaf.
    pub hosts: usize,
    /// From each spine to cores.
    pub core_links: usize,
}

impl Shape {
    pub fn two_levels(leaves: usize, hosts: usize, spines: usize) -> Self {
        Self {
            pods: 1,
            leaves,
            spines,
            hosts,
            core_links: 0,
        }
    }

    pub fn all_hosts(&self) -> usize {
        self.pods * self.leaves * self.hosts
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Routing {
    /// By the destination's number, as a subnet manager's fat-tree engine does.
    Static,
    /// By destination, and at random for each switch.
    Scattered,
    /// By both hosts, as ECMP does.
    Hashed,
    /// Each flow is spread over all paths, by what they can carry.
    Adaptive,
}

/// Leaves, spines and cores are each numbered through the whole machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Device {
    Host(usize),
    Leaf(usize),
    Spine(usize),
    Core(usize),
}

impl std::fmt::Display for Device {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Host(number) => write!(out, "n{number}"),
            Self::Leaf(number) => write!(out, "l{number}"),
            Self::Spine(number) => write!(out, "s{number}"),
            Self::Core(number) => write!(out, "c{number}"),
        }
    }
}

/// What flows share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Channel {
    /// One direction of a cable.
    Cable(Device, Device),
    /// All of a leaf's or a pod's uplinks in one direction, under adaptive routing.
    AboveLeaf {
        leaf: usize,
        is_up: bool,
    },
    AbovePod {
        pod: usize,
        is_up: bool,
    },
}

pub struct Machine {
    pub shape: Shape,
    pub routing: Routing,
    /// The routing that `dump_fts` shows.
    pub tables_say: Routing,
    /// The cables that `ibnetdiscover` shows at a quarter of the rate, with their lower ends first.
    pub narrow: Vec<(Device, Device)>,
    /// By the host's number in the job: its place in the machine.
    pub job: Vec<usize>,
    /// By the host's place: what `ibnetdiscover` calls it, where that is not its name.
    pub descriptions: HashMap<usize, String>,
    /// What a direction of a cable carries, where that is not 1.
    pub slow: HashMap<(Device, Device), f64>,
    /// By the host's place.
    pub extra_us: HashMap<usize, f64>,
    /// The standard deviation of each figure.
    pub noise: f64,
    /// The chance that other work cuts a figure by up to 70%.
    pub disturbance: f64,
    pub rng: StdRng,
    /// What the rounds would have taken, and what modelling them took.
    pub seconds: f64,
    pub modelling: Duration,
}

fn scatter(key: impl Hash) -> usize {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish() as usize
}

impl Machine {
    pub fn new(shape: Shape, routing: Routing, seed: u64) -> Self {
        Self {
            shape,
            routing,
            tables_say: routing,
            narrow: Vec::new(),
            job: (0..shape.all_hosts()).collect(),
            descriptions: HashMap::new(),
            slow: HashMap::new(),
            extra_us: HashMap::new(),
            noise: 0.03,
            disturbance: 0.0,
            rng: StdRng::seed_from_u64(seed),
            seconds: 0.0,
            modelling: Duration::ZERO,
        }
    }

    /// The switches that a device has cables up to.
    pub fn above(&self, device: Device) -> Vec<Device> {
        let shape = self.shape;
        match device {
            Device::Host(host) => vec![Device::Leaf(host / shape.hosts)],
            Device::Leaf(leaf) => {
                let first = leaf / shape.leaves * shape.spines;
                (first..first + shape.spines).map(Device::Spine).collect()
            }
            Device::Spine(spine) => {
                let first = spine % shape.spines * shape.core_links;
                (first..first + shape.core_links)
                    .map(Device::Core)
                    .collect()
            }
            Device::Core(_) => Vec::new(),
        }
    }

    /// Every cable, with its lower end first.
    pub fn cables(&self) -> Vec<(Device, Device)> {
        let shape = self.shape;
        let hosts = (0..shape.all_hosts()).map(Device::Host);
        let leaves = (0..shape.pods * shape.leaves).map(Device::Leaf);
        let spines = (0..shape.pods * shape.spines).map(Device::Spine);
        let mut cables = Vec::new();
        for lower in hosts.chain(leaves).chain(spines) {
            cables.extend(self.above(lower).into_iter().map(|upper| (lower, upper)));
        }
        cables
    }

    pub fn slow_cable(&mut self, a: Device, b: Device, factor: f64) {
        self.slow.insert((a, b), factor);
        self.slow.insert((b, a), factor);
    }

    /// Slows every cable of a host or switch.
    pub fn slow_device(&mut self, device: Device, factor: f64) {
        for (a, b) in self.cables() {
            if a == device || b == device {
                self.slow_cable(a, b, factor);
            }
        }
    }

    /// The next device on the way from one host to another.
    fn next(&self, routing: Routing, here: Device, from: usize, to: usize) -> Device {
        let shape = self.shape;
        let leaf = to / shape.hosts;
        let pod = leaf / shape.leaves;
        let choose = |by_number: usize, choices: usize| match routing {
            Routing::Static | Routing::Adaptive => by_number % choices,
            Routing::Scattered => scatter((here, to)) % choices,
            Routing::Hashed => scatter((here, from, to)) % choices,
        };
        match here {
            Device::Host(host) => Device::Leaf(host / shape.hosts),
            Device::Leaf(own) if own == leaf => Device::Host(to),
            Device::Leaf(own) => {
                Device::Spine(own / shape.leaves * shape.spines + choose(to, shape.spines))
            }
            Device::Spine(own) if own / shape.spines == pod => Device::Leaf(leaf),
            Device::Spine(own) => {
                let link = choose(to / shape.spines, shape.core_links);
                Device::Core(own % shape.spines * shape.core_links + link)
            }
            Device::Core(own) => Device::Spine(pod * shape.spines + own / shape.core_links),
        }
    }

    fn channels(&self, from: usize, to: usize) -> Vec<Channel> {
        let mut channels = Vec::new();
        let mut here = Device::Host(from);
        while here != Device::Host(to) {
            let next = self.next(self.routing, here, from, to);
            let is_up = here < next;
            channels.push(match (self.routing, here.min(next)) {
                (Routing::Adaptive, Device::Leaf(leaf)) => Channel::AboveLeaf { leaf, is_up },
                (Routing::Adaptive, Device::Spine(spine)) => {
                    let pod = spine / self.shape.spines;
                    Channel::AbovePod { pod, is_up }
                }
                _ => Channel::Cable(here, next),
            });
            here = next;
        }
        channels
    }

    fn capacity(&self, channel: Channel) -> f64 {
        let uplinks = |lower: Device, is_up: bool| -> f64 {
            let cable = |upper| match is_up {
                true => self.capacity(Channel::Cable(lower, upper)),
                false => self.capacity(Channel::Cable(upper, lower)),
            };
            self.above(lower).into_iter().map(cable).sum()
        };
        match channel {
            Channel::Cable(from, to) => self.slow.get(&(from, to)).copied().unwrap_or(1.0),
            Channel::AboveLeaf { leaf, is_up } => uplinks(Device::Leaf(leaf), is_up),
            Channel::AbovePod { pod, is_up } => {
                let spines = pod * self.shape.spines..(pod + 1) * self.shape.spines;
                spines
                    .map(|spine| uplinks(Device::Spine(spine), is_up))
                    .sum()
            }
        }
    }

    /// Each flow's max-min fair rate: all rise together, and each stops when a channel of its fills.
    fn share(&self, flows: &[Vec<Channel>]) -> Vec<f64> {
        let mut spare: HashMap<Channel, f64> = HashMap::new();
        for &channel in flows.iter().flatten() {
            spare
                .entry(channel)
                .or_insert_with(|| self.capacity(channel));
        }
        let mut rates = vec![0.0; flows.len()];
        let mut rising: Vec<usize> = (0..flows.len()).collect();
        while !rising.is_empty() {
            let mut users: HashMap<Channel, f64> = HashMap::new();
            for &channel in rising.iter().flat_map(|&flow| &flows[flow]) {
                *users.entry(channel).or_default() += 1.0;
            }
            let steps = users.iter().map(|(channel, users)| spare[channel] / users);
            let step = steps.fold(f64::INFINITY, f64::min);
            for (channel, users) in users {
                *spare.get_mut(&channel).unwrap() -= step * users;
            }
            for &flow in &rising {
                rates[flow] += step;
            }
            rising.retain(|&flow| flows[flow].iter().all(|channel| spare[channel] > 1e-9));
        }
        rates
    }

    /// A factor for one figure, where less is worse.
    fn luck(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.rng.random::<f64>()).ln()).sqrt();
        let normal = radius * (std::f64::consts::TAU * self.rng.random::<f64>()).cos();
        let mut factor = (self.noise * normal).exp();
        if self.rng.random_bool(self.disturbance) {
            factor *= self.rng.random_range(0.3..1.0);
        }
        factor
    }

    /// All pairs send one way, and then all the other.
    fn round(&mut self, pairs: &[Pair]) -> Vec<Figures> {
        let start = Instant::now();
        let mut hosts = pairs.concat();
        hosts.sort_unstable();
        hosts.dedup();
        assert_eq!(hosts.len(), 2 * pairs.len(), "a host has two partners");

        let places: Vec<Pair> = pairs
            .iter()
            .map(|pair| pair.map(|host| self.job[host]))
            .collect();
        let flows: [Vec<Vec<Channel>>; 2] = [0, 1].map(|way| {
            let channels = |pair: &Pair| self.channels(pair[way], pair[1 - way]);
            places.iter().map(channels).collect()
        });
        let rates = [self.share(&flows[0]), self.share(&flows[1])];
        let mut figures = Vec::new();
        for (number, pair) in places.iter().enumerate() {
            let extra_us: f64 = pair.iter().filter_map(|host| self.extra_us.get(host)).sum();
            figures.push(Figures {
                latency_us: (CABLE_US * flows[0][number].len() as f64 + extra_us) / self.luck(),
                gbytes_per_s: [0, 1].map(|way| GBYTES_PER_S * rates[way][number] * self.luck()),
                is_corrupt: false,
            });
        }
        self.seconds += ROUND_SECONDS + PAIR_SECONDS * pairs.len() as f64;
        self.modelling += start.elapsed();
        figures
    }
}

impl Bench for Machine {
    fn measure(&mut self, pairs: &[Pair], _: &Scan) -> Vec<Figures> {
        self.round(pairs)
    }
}
