//! A reference node and its neighbours, for mmps and aggregate.

use super::Site;
use crate::error::refuse;
use crate::placement::{Member, distinct_ranks};
use crate::{Rank, Result, distance};

/// Which benchmark's section of the placement file applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StarUse {
    /// `[mmps]`
    Mmps,
    /// `[aggregate]`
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
        (0..deepest)
            .flat_map(|depth| {
                nodes
                    .iter()
                    .filter_map(move |ranks| ranks.get(depth).copied())
            })
            .collect()
    }

    /// mmps's pairs of (reference rank, partner): `xnbors` distinct partners for each of `ppn` ranks.
    pub fn fan_out(&self, ppn: usize, xnbors: usize) -> Vec<[Rank; 2]> {
        let each = self
            .reference
            .iter()
            .take(ppn)
            .flat_map(|&rank| std::iter::repeat_n(rank, xnbors));
        each.zip(self.pool(xnbors).into_iter().cycle())
            .map(Into::into)
            .collect()
    }

    /// aggregate's pairs of (reference rank, partner): `partners` distinct ranks, dealt to the reference's ranks.
    pub fn spread(&self, partners: usize) -> Vec<[Rank; 2]> {
        self.reference
            .iter()
            .copied()
            .cycle()
            .zip(self.pool(partners))
            .take(partners)
            .map(Into::into)
            .collect()
    }
}

impl Site {
    /// The benchmark's reference node and its neighbours. The job must have two ranks.
    pub fn star(&self, benchmark: StarUse) -> Result<Star> {
        let (layout, all) = (&self.layout, &self.placement.choices);
        let choices = if benchmark == StarUse::Mmps {
            &all.mmps
        } else {
            &all.aggregate
        };
        let one_node = layout.nodes() == 1;
        let reference =
            self.placement
                .apply(&choices.reference, layout, |members| match members[..] {
                    [Member::Node(_)] if one_node => Ok(None),
                    [_] if !one_node => Ok(Some(
                        layout
                            .ranks_on(layout.node_of(members[0].ranks(layout)[0]))
                            .to_vec(),
                    )),
                    _ if !one_node => refuse!(
                        "the reference is one node, and this names {}",
                        members.len()
                    ),
                    _ => match distinct_ranks(&members, layout)? {
                        ranks if ranks.len() == layout.size() => {
                            refuse!("the reference leaves no rank to be its neighbour")
                        }
                        ranks => Ok(Some(ranks)),
                    },
                })?;
        let reference = reference.flatten();
        let neighbors = self
            .placement
            .apply(&choices.neighbors, layout, |members| {
                let ranks = distinct_ranks(&members, layout)?;
                let taken = self.with_their_nodes(&ranks);
                if let Some(&rank) = reference.iter().flatten().find(|&&rank| taken[rank]) {
                    refuse!(
                        "neighbours must be on other nodes than the reference, which is {}",
                        layout.host_of(rank)
                    );
                }
                let Some(free) = taken.iter().position(|taken| !taken) else {
                    refuse!("the neighbours leave no node to be the reference");
                };
                let free = layout
                    .ranks_on(layout.node_of(free))
                    .iter()
                    .copied()
                    .filter(|&rank| !taken[rank]);
                let by_node = ranks
                    .chunk_by(|&a, &b| layout.node_of(a) == layout.node_of(b))
                    .map(<[Rank]>::to_vec);
                Ok((by_node.collect::<Vec<_>>(), free.collect::<Vec<_>>()))
            })?;

        let (reference_by_hand, neighbors_by_hand) = (reference.is_some(), neighbors.is_some());
        let (neighbors, free) = neighbors.unzip();
        let derived = match reference.or(free) {
            Some(ranks) => self.star_of(ranks),
            None => self.star_at(0),
        };
        Ok(Star {
            neighbors: neighbors.unwrap_or(derived.neighbors),
            reference_by_hand,
            neighbors_by_hand,
            ..derived
        })
    }

    /// A node and its nearest neighbours, whatever the placement file says.
    pub fn star_at(&self, node: usize) -> Star {
        let ranks = self.layout.ranks_on(node);
        self.star_of(
            ranks[..if self.layout.nodes() == 1 {
                ranks.len().div_ceil(2)
            } else {
                ranks.len()
            }]
                .to_vec(),
        )
    }

    fn star_of(&self, reference: Vec<Rank>) -> Star {
        let (layout, fabric) = (&self.layout, self.fabric());
        let node = layout.node_of(reference[0]);
        let hops = distance::hops_from(fabric, node);
        // Equally near nodes are taken from the next one on, so that `--every-node` does not lean on the first few.
        let mut others: Vec<usize> = (node + 1..layout.nodes()).chain(0..node).collect();
        others.sort_by_key(|&other| hops[other].unwrap_or(u32::MAX));
        let mut neighbors: Vec<Vec<Rank>> = others
            .into_iter()
            .map(|other| layout.ranks_on(other).to_vec())
            .collect();
        if layout.nodes() == 1 {
            neighbors.push(
                (0..layout.size())
                    .filter(|rank| !reference.contains(rank))
                    .collect(),
            );
        }
        let switch = fabric
            .neighbors(node)
            .find(|&vertex| vertex >= fabric.hosts());
        let switch_population = switch.map_or(1, |s| {
            fabric.neighbors(s).filter(|&v| v < fabric.hosts()).count()
        });
        Star {
            reference,
            neighbors,
            switch_population,
            reference_by_hand: false,
            neighbors_by_hand: false,
        }
    }

    /// Marks these ranks and, in a job on several nodes, the others on their nodes.
    pub(super) fn with_their_nodes(&self, ranks: &[Rank]) -> Vec<bool> {
        let layout = &self.layout;
        let unit = |rank| {
            if layout.nodes() == 1 {
                rank
            } else {
                layout.node_of(rank)
            }
        };
        let mut marked = vec![false; layout.size()];
        ranks.iter().for_each(|&rank| marked[unit(rank)] = true);
        (0..layout.size()).map(|rank| marked[unit(rank)]).collect()
    }
}
