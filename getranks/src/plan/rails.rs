//! Pairs of ranks that have adapters of their own.

use super::Site;
use crate::Rank;
use std::collections::HashMap;

impl Site {
    /// Moves each partner to a rank of its node that has the same adapter as the pair's first, so
    /// that traffic stays on its rail and no adapter serves two. Ranks that the placement file
    /// names stay as they are.
    pub fn along_rails(&self, pairs: &[[Rank; 2]]) -> Vec<[Rank; 2]> {
        let layout = &self.layout;
        if self.placement.names_ranks() {
            return pairs.to_vec();
        }
        let mut uses: HashMap<Rank, usize> = HashMap::new();
        let mut moved = Vec::new();
        for &[first, partner] in pairs {
            let adapter = layout.adapter_of(first);
            let node = layout.node_of(partner);
            if adapter.is_none() || node == layout.node_of(first) {
                return pairs.to_vec();
            }
            let ranks = layout.ranks_on(node).iter().copied();
            let least_used_on_rail = |&rank: &Rank| {
                let uses = uses.get(&rank).copied().unwrap_or(0);
                (uses, layout.adapter_of(rank) != adapter, rank != partner)
            };
            let chosen = ranks.min_by_key(least_used_on_rail).unwrap_or(partner);
            *uses.entry(chosen).or_default() += 1;
            moved.push([first, chosen]);
        }
        moved
    }
}
