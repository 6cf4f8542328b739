//! The halves and quarters for collectives.

use super::Site;
use crate::error::refuse;
use crate::placement::distinct_ranks;
use crate::{Rank, Result, cut};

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
    /// Parts that are each as compact as the topology allows, or that follow the placement file's half.
    pub fn splits(&self) -> Result<Splits> {
        let (layout, size) = (&self.layout, self.layout.size());
        let chosen = self.placement.apply(
            &self.placement.choices.collectives.half,
            layout,
            |members| {
                let mut half = distinct_ranks(&members, layout)?;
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
            },
        )?;
        let by_hand = chosen.is_some();
        let halves = chosen.unwrap_or_else(|| self.halve(&(0..size).collect::<Vec<_>>()));
        let ([a, b], [c, d]) = (self.halve(&halves[0]), self.halve(&halves[1]));
        Ok(Splits {
            halves,
            quarters: [a, b, c, d],
            by_hand,
        })
    }

    /// Lines the ranks up along their nodes' narrowest cut, and parts them in the middle.
    fn halve(&self, ranks: &[Rank]) -> [Vec<Rank>; 2] {
        let mut nodes: Vec<usize> = ranks
            .iter()
            .map(|&rank| self.layout.node_of(rank))
            .collect();
        nodes.sort_unstable();
        nodes.dedup();
        let mut places = vec![0; self.layout.nodes()];
        if nodes.len() > 2 {
            let whole = (nodes.len() == self.layout.nodes()).then(|| self.narrowest().clone());
            let cut = whole
                .unwrap_or_else(|| cut::narrowest(&self.fabric().subset(&nodes)))
                .cut;
            let line = cut.halves[0].iter().chain(&cut.spare).chain(&cut.halves[1]);
            line.enumerate()
                .for_each(|(place, &index)| places[nodes[index]] = place);
        }
        let mut line = ranks.to_vec();
        line.sort_by_key(|&rank| (places[self.layout.node_of(rank)], self.layout.node_of(rank)));
        let (first, second) = line.split_at(line.len().div_ceil(2));
        [first, second].map(|part| {
            let mut part = part.to_vec();
            part.sort_unstable();
            part
        })
    }
}
