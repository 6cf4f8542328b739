//! The halves and quarters for collectives.

use super::Site;
use crate::placement::{Member, distinct_ranks};
use crate::{Rank, Result, cut};
use base::refuse;
use itertools::{Itertools, chain};

/// The job in two parts and in four. Sizes differ by at most one rank, and a part may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Splits {
    /// The ranks of each half.
    pub halves: [Vec<Rank>; 2],
    /// The ranks of each quarter: the first two make up the first half.
    pub quarters: [Vec<Rank>; 4],
    /// Whether the placement file chose the halves.
    pub by_hand: bool,
}

impl Site {
    /// Parts that are each as compact as the topology allows, or that follow the placement file's
    /// half.
    pub fn splits(&self) -> Result<Splits> {
        let choice = &self.placement.choices.collectives.half;
        let chosen = self
            .placement
            .apply(choice, &self.layout, |members| self.chosen_halves(members))?;
        let by_hand = chosen.is_some();
        let halves = match chosen {
            Some(halves) => halves,
            None => self.halve(&(0..self.layout.size()).collect_vec()),
        };
        let [first, second] = self.halve(&halves[0]);
        let [third, fourth] = self.halve(&halves[1]);
        Ok(Splits {
            halves,
            quarters: [first, second, third, fourth],
            by_hand,
        })
    }

    /// Holds the placement file's half to the rules, and gives it with the other half.
    fn chosen_halves(&self, members: &[Member]) -> Result<[Vec<Rank>; 2]> {
        let size = self.layout.size();
        let mut half = distinct_ranks(members, &self.layout)?;
        if half.len().abs_diff(size - half.len()) > 1 {
            refuse!(
                "the halves must be equal: this names {} of the job's {size} ranks, not {}",
                half.len(),
                size / 2
            );
        }
        half.sort_unstable();
        let rest = (0..size)
            .filter(|rank| half.binary_search(rank).is_err())
            .collect();
        Ok([half, rest])
    }

    /// Lines the ranks up along their nodes' narrowest cut, and parts them in the middle.
    fn halve(&self, ranks: &[Rank]) -> [Vec<Rank>; 2] {
        let layout = &self.layout;
        let nodes = ranks
            .iter()
            .map(|&rank| layout.node_of(rank))
            .sorted_unstable()
            .dedup()
            .collect_vec();
        let mut place_of_node = vec![0; layout.nodes()];
        for (place, node) in self.along_cut(nodes).into_iter().enumerate() {
            place_of_node[node] = place;
        }
        let mut first = ranks.to_vec();
        first.sort_by_key(|&rank| place_of_node[layout.node_of(rank)]);
        let mut second = first.split_off(ranks.len().div_ceil(2));
        first.sort_unstable();
        second.sort_unstable();
        [first, second]
    }

    /// Puts nodes that are in rising order into that of their narrowest cut: one half, then the
    /// node that sits out, then the other half.
    fn along_cut(&self, nodes: Vec<usize>) -> Vec<usize> {
        if nodes.len() <= 2 {
            return nodes;
        }
        let cut = if nodes.len() == self.layout.nodes() {
            self.narrowest().cut.clone()
        } else {
            cut::narrowest(&self.fabric().subset(&nodes)).cut
        };
        let [first, second] = cut.halves;
        chain!(first, cut.spare, second)
            .map(|index| nodes[index])
            .collect()
    }
}
