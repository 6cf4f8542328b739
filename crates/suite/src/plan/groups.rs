//! Which nodes work together in each round. Rounds are made when asked for, since all pairs of a fleet are many.

use getranks::{Error, Fabric, Result, distance, quoted};
use std::ops::RangeInclusive;

/// The nodes of one job, by their numbers. In ib-traffic the server is first.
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
    /// These rounds.
    Listed(Vec<Vec<Group>>),
}

impl Groups {
    /// The number of rounds.
    pub fn rounds(&self, nodes: usize) -> usize {
        match self {
            Self::All | Self::Batches(_) => 1,
            Self::Listed(rounds) => rounds.len(),
            _ if nodes < 2 => 0,
            Self::PairWise => getranks::rounds::count(nodes),
            Self::OneToMany | Self::ManyToOne => nodes,
        }
    }

    /// The groups of one round.
    pub fn round(&self, nodes: usize, round: usize) -> Vec<Group> {
        let others = (0..nodes).filter(|&node| node != round);
        match self {
            Self::All => vec![Vec::from_iter(0..nodes)],
            Self::Batches(size) => Vec::from_iter(0..nodes)
                .chunks(*size)
                .map(<[_]>::to_vec)
                .collect(),
            Self::PairWise => getranks::rounds::pairs(nodes, round)
                .map(Vec::from)
                .collect(),
            Self::OneToMany => others.map(|server| vec![server, round]).collect(),
            Self::ManyToOne => others.map(|client| vec![round, client]).collect(),
            Self::Listed(rounds) => rounds[round].clone(),
        }
    }

    /// For each distance in links, a round of disjoint pairs that are so far apart.
    pub fn by_distance(fabric: &Fabric, links: RangeInclusive<u32>) -> Self {
        let mut rounds =
            Vec::from_iter(links.map(|links| (links, vec![true; fabric.hosts()], Vec::new())));
        for host in 0..fabric.hosts() {
            let hops = distance::hops_from(fabric, host);
            for (links, free, pairs) in rounds.iter_mut().filter(|(_, free, _)| free[host]) {
                let partner = (host + 1..free.len())
                    .find(|&other| free[other] && hops[other].map(|n| n + 1) == Some(*links));
                if let Some(other) = partner {
                    free[other] = false;
                    pairs.push(vec![host, other]);
                }
            }
        }
        Self::Listed(
            rounds
                .into_iter()
                .map(|(.., pairs)| pairs)
                .filter(|pairs| !pairs.is_empty())
                .collect(),
        )
    }

    /// ib-traffic's `config`: a round on each line, as `0,1;2,3`.
    pub fn parse(text: &str, nodes: usize) -> Result<Self> {
        let pair = |text: &str| {
            let ends = Vec::from_iter(
                text.split(',')
                    .map(|end| end.trim().parse().ok().filter(|&node| node < nodes)),
            );
            match ends[..] {
                [Some(server), Some(client)] if server != client => Ok(vec![server, client]),
                _ => Err(Error::new(format!(
                    "expected two different numbers below {nodes}, found {}",
                    quoted(text)
                ))),
            }
        };
        let round = |(number, line): (usize, &str)| {
            line.split_terminator(';')
                .map(pair)
                .collect::<Result<_>>()
                .map_err(|error| error.at(number))
        };
        getranks::text::lines(text)
            .map(round)
            .collect::<Result<_>>()
            .map(Self::Listed)
    }
}
