//! A reference node and its neighbours, for mmps and aggregate.

use super::Site;
use crate::placement::{Member, distinct_ranks};
use crate::{Rank, Result, distance};
use base::refuse;
use itertools::Itertools;
use std::iter::{repeat_n, zip};

/// Which benchmark's section of the placement file applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StarUse {
    /// The section `[mmps]` applies.
    Mmps,
    /// The section `[aggregate]` applies.
    Aggregate,
}

/// The ranks whose traffic is measured, and the ranks that may be their partners.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Star {
    /// The reference node's ranks; in a job on one node, one group of its ranks.
    pub reference: Vec<Rank>,
    /// The ranks of each other node, nearest first.
    pub neighbors: Vec<Vec<Rank>>,
    /// The number of the job's nodes on the reference's switch.
    pub switch_population: usize,
    /// Whether the placement file chose the reference.
    pub reference_by_hand: bool,
    /// Whether it chose the neighbours.
    pub neighbors_by_hand: bool,
}

impl Star {
    /// The number of ranks that can be partners.
    pub fn partner_ranks(&self) -> usize {
        self.neighbors.iter().map(Vec::len).sum()
    }

    /// At least `count` ranks if there are so many, taken in turn from the nearest `count` nodes.
    fn pool(&self, count: usize) -> Vec<Rank> {
        let nodes = &self.neighbors[..count.min(self.neighbors.len())];
        let deepest = nodes.iter().map(Vec::len).max().unwrap_or(0);
        let mut pool = Vec::new();
        for depth in 0..deepest {
            for ranks in nodes {
                if let Some(&rank) = ranks.get(depth) {
                    pool.push(rank);
                }
            }
        }
        pool
    }

    /// mmps's pairs of (reference rank, partner): `xnbors` distinct partners for each of `ppn`
    /// ranks.
    pub fn fan_out(&self, ppn: usize, xnbors: usize) -> Vec<[Rank; 2]> {
        let senders = self.reference.iter().take(ppn);
        let senders = senders.flat_map(|&rank| repeat_n(rank, xnbors));
        let partners = self.pool(xnbors).into_iter().cycle();
        zip(senders, partners).map(|(a, b)| [a, b]).collect()
    }

    /// aggregate's pairs of (reference rank, partner): `partners` distinct ranks, dealt to the
    /// reference's ranks.
    pub fn spread(&self, partners: usize) -> Vec<[Rank; 2]> {
        let senders = self.reference.iter().copied().cycle();
        let partners = self.pool(partners).into_iter().take(partners);
        zip(senders, partners).map(|(a, b)| [a, b]).collect()
    }
}

/// The neighbours that a placement file names.
struct ChosenNeighbors {
    /// Their ranks in the file's order, with consecutive ranks of one node together.
    by_node: Vec<Vec<Rank>>,
    /// The ranks that they leave on the first node that has any left. These are the reference,
    /// unless the file names one.
    default_reference: Vec<Rank>,
}

impl Site {
    /// The benchmark's reference node and its neighbours. The job must have two ranks.
    pub fn star(&self, benchmark: StarUse) -> Result<Star> {
        let layout = &self.layout;
        let placement = &self.placement;
        let choices = match benchmark {
            StarUse::Mmps => &placement.choices.mmps,
            StarUse::Aggregate => &placement.choices.aggregate,
        };
        let reference = placement
            .apply(&choices.reference, layout, |members| {
                self.chosen_reference(members)
            })?
            .flatten();
        let neighbors = placement.apply(&choices.neighbors, layout, |members| {
            self.chosen_neighbors(members, reference.as_deref().unwrap_or_default())
        })?;

        let mut star = match (&reference, &neighbors) {
            (Some(ranks), _) => self.star_of(ranks, layout.nodes()),
            (None, Some(neighbors)) => self.star_of(&neighbors.default_reference, layout.nodes()),
            (None, None) => self.star_at(0),
        };
        star.reference_by_hand = reference.is_some();
        if let Some(neighbors) = neighbors {
            star.neighbors = neighbors.by_node;
            star.neighbors_by_hand = true;
        }
        Ok(star)
    }

    /// Holds the placement file's reference to the rules, and gives its ranks. Naming the only node
    /// of a job chooses nothing, which is `None`.
    fn chosen_reference(&self, members: &[Member]) -> Result<Option<Vec<Rank>>> {
        let layout = &self.layout;
        if layout.nodes() != 1 {
            let [member] = members else {
                refuse!(
                    "the reference is one node, and this names {}",
                    members.len()
                )
            };
            let node = layout.node_of(member.first_rank(layout));
            return Ok(Some(layout.ranks_on(node).to_vec()));
        }
        if let [Member::Node(_)] = members {
            return Ok(None);
        }
        let ranks = distinct_ranks(members, layout)?;
        if ranks.len() == layout.size() {
            refuse!("the reference leaves no rank to be its neighbour");
        }
        Ok(Some(ranks))
    }

    /// Holds the placement file's neighbours to the rules. `reference` is empty if the file names
    /// none.
    fn chosen_neighbors(&self, members: &[Member], reference: &[Rank]) -> Result<ChosenNeighbors> {
        let layout = &self.layout;
        let ranks = distinct_ranks(members, layout)?;
        let taken = self.with_their_nodes(&ranks);
        if let Some(&rank) = reference.iter().find(|&&rank| taken[rank]) {
            refuse!(
                "neighbours must be on other nodes than the reference, which is {}",
                layout.host_of(rank)
            );
        }
        let Some(first_free) = (0..layout.size()).find(|&rank| !taken[rank]) else {
            refuse!("the neighbours leave no node to be the reference");
        };
        let mut default_reference = layout.ranks_on(layout.node_of(first_free)).to_vec();
        default_reference.retain(|&rank| !taken[rank]);
        let by_node = ranks
            .chunk_by(|&a, &b| layout.node_of(a) == layout.node_of(b))
            .map(|ranks| ranks.to_vec())
            .collect();
        Ok(ChosenNeighbors {
            by_node,
            default_reference,
        })
    }

    /// A node and its nearest neighbours, whatever the placement file says.
    pub fn star_at(&self, node: usize) -> Star {
        self.small_star_at(node, self.layout.nodes())
    }

    /// The same with at most so many neighbours.
    pub fn small_star_at(&self, node: usize, most_neighbors: usize) -> Star {
        let ranks = self.layout.ranks_on(node);
        if self.layout.nodes() == 1 {
            self.star_of(&ranks[..ranks.len().div_ceil(2)], most_neighbors)
        } else {
            self.star_of(ranks, most_neighbors)
        }
    }

    fn star_of(&self, reference: &[Rank], most_neighbors: usize) -> Star {
        let layout = &self.layout;
        let node = layout.node_of(reference[0]);
        let neighbors = if layout.nodes() == 1 {
            let rest = (0..layout.size()).filter(|rank| !reference.contains(rank));
            vec![rest.collect()]
        } else {
            let others = self.nearest_others(node, most_neighbors).into_iter();
            others
                .map(|other| layout.ranks_on(other).to_vec())
                .collect()
        };
        Star {
            reference: reference.to_vec(),
            neighbors,
            switch_population: self.switch_population(node),
            reference_by_hand: false,
            neighbors_by_hand: false,
        }
    }

    fn nearest_others(&self, node: usize, most: usize) -> Vec<usize> {
        let hops = distance::hops_from(self.fabric(), node);
        // Equally near nodes are taken from the next one on, so that `--every-node` does not lean
        // on the first few.
        let others = (node + 1..self.layout.nodes()).chain(0..node);
        others
            .enumerate()
            .k_smallest_by_key(most, |&(place, other)| {
                (hops[other].unwrap_or(u32::MAX), place)
            })
            .map(|(_, other)| other)
            .collect()
    }

    /// The number of the job's nodes on a node's first switch, with the node itself.
    fn switch_population(&self, node: usize) -> usize {
        let fabric = self.fabric();
        let Some(switch) = fabric
            .neighbors(node)
            .find(|&vertex| !fabric.is_host(vertex))
        else {
            return 1;
        };
        fabric
            .neighbors(switch)
            .filter(|&vertex| fabric.is_host(vertex))
            .count()
    }
}
