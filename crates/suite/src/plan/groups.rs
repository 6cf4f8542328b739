//! Which nodes work together in each round. Rounds are made when asked for, since all pairs of a
//! fleet are many.

use getranks::{Error, Fabric, Result, distance, quoted};
use itertools::Itertools;
use std::ops::RangeInclusive;

/// The nodes of one job, by their numbers. In a benchmark of pairs the server is first.
pub type Group = Vec<usize>;

/// A way to group nodes.
#[derive(Debug)]
pub enum Groups {
    /// One job on all the nodes that can take part.
    All,
    /// One round of groups of so many. The last may be short.
    Batches(usize),
    /// Every pair once, in rounds of disjoint pairs.
    PairWise,
    /// In each round, one node is every other's client.
    OneToMany,
    /// In each round, one node is every other's server.
    ManyToOne,
    /// The rounds are given one by one.
    Listed(Vec<Vec<Group>>),
    /// In each round, these nodes have a job each.
    Alone(Vec<Vec<usize>>),
}

impl Groups {
    /// The number of rounds.
    pub fn rounds(&self, nodes: usize) -> usize {
        match self {
            Self::All | Self::Batches(_) => 1,
            Self::Listed(rounds) => rounds.len(),
            Self::Alone(rounds) => rounds.len(),
            _ if nodes < 2 => 0,
            Self::PairWise => getranks::rounds::count(nodes),
            Self::OneToMany | Self::ManyToOne => nodes,
        }
    }

    /// The groups of one round.
    pub fn round(&self, nodes: usize, round: usize) -> Vec<Group> {
        let others = (0..nodes).filter(|&node| node != round);
        match self {
            Self::All => vec![(0..nodes).collect()],
            Self::Batches(size) => {
                let all = (0..nodes).collect_vec();
                all.chunks(*size).map(|batch| batch.to_vec()).collect()
            }
            Self::PairWise => getranks::rounds::pairs(nodes, round)
                .map(Vec::from)
                .collect(),
            Self::OneToMany => others.map(|server| vec![server, round]).collect(),
            Self::ManyToOne => others.map(|client| vec![round, client]).collect(),
            Self::Listed(rounds) => rounds[round].clone(),
            Self::Alone(rounds) => rounds[round].iter().map(|&node| vec![node]).collect(),
        }
    }

    /// For each distance in links, a round of disjoint pairs that are so far apart.
    pub fn by_distance(fabric: &Fabric, links: RangeInclusive<u32>) -> Self {
        let mut rounds: Vec<Pairing> = links
            .map(|links| Pairing::new(links, fabric.hosts()))
            .collect();
        for host in 0..fabric.hosts() {
            let hops = distance::hops_from(fabric, host);
            for round in &mut rounds {
                round.find_partner(host, &hops);
            }
        }
        rounds.retain(|round| !round.pairs.is_empty());
        Self::Listed(rounds.into_iter().map(|round| round.pairs).collect())
    }

    /// Reads pairs from a file that has a round on each line, as `0,1;2,3`.
    pub fn parse(text: &str, nodes: usize) -> Result<Self> {
        let mut rounds = Vec::new();
        for (number, line) in base::text::lines(text) {
            let mut round = Vec::new();
            for pair in line.split_terminator(';') {
                round.push(parse_pair(pair, nodes).map_err(|error| error.at(number))?);
            }
            rounds.push(round);
        }
        Ok(Self::Listed(rounds))
    }
}

fn parse_pair(text: &str, nodes: usize) -> Result<Group> {
    if let Some((server, client)) = text.split_once(',')
        && let Ok(server) = server.trim().parse()
        && let Ok(client) = client.trim().parse()
        && server < nodes
        && client < nodes
        && server != client
    {
        return Ok(vec![server, client]);
    }
    Err(Error::new(format!(
        "expected two different numbers below {nodes}, found {}",
        quoted(text)
    )))
}

/// A round of pairs at one distance, as it is being made.
struct Pairing {
    links: u32,
    /// For each host, whether an earlier host has taken it as its partner.
    is_taken: Vec<bool>,
    pairs: Vec<Group>,
}

impl Pairing {
    fn new(links: u32, hosts: usize) -> Self {
        Self {
            links,
            is_taken: vec![false; hosts],
            pairs: Vec::new(),
        }
    }

    /// Pairs a free host with the first later one that is free and at this round's distance. `hops`
    /// has the switches on the way to each host, and a path has one link more than that.
    fn find_partner(&mut self, host: usize, hops: &[Option<u32>]) {
        if self.is_taken[host] {
            return;
        }
        let is_partner = |&other: &usize| {
            !self.is_taken[other] && hops[other].is_some_and(|hops| hops + 1 == self.links)
        };
        if let Some(other) = (host + 1..self.is_taken.len()).find(is_partner) {
            self.is_taken[other] = true;
            self.pairs.push(vec![host, other]);
        }
    }
}
