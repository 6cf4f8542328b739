//! Every pair of nodes once, in rounds of disjoint pairs: the circle method.

/// The number of rounds: one fewer than the nodes, or as many when that is odd.
pub fn count(nodes: usize) -> usize {
    if nodes < 2 { 0 } else { nodes.next_multiple_of(2) - 1 }
}

/// The pairs of one round, in SuperBench's order. Node 0 stays, and the others turn about it.
pub fn pairs(nodes: usize, round: usize) -> impl Iterator<Item = [usize; 2]> {
    let turning = count(nodes);
    let at = move |seat: usize| if seat == 0 { 0 } else { 1 + (seat - 1 + round) % turning };
    (0..turning.div_ceil(2)).map(move |seat| [at(seat), at(turning - seat)]).filter(move |pair| !pair.contains(&nodes))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    #[test]
    fn every_pair_meets_once_and_no_node_twice_in_a_round() {
        for nodes in 0..40 {
            let mut met = HashSet::new();
            for round in 0..super::count(nodes) {
                let mut busy = HashSet::new();
                for [a, b] in super::pairs(nodes, round) {
                    assert!(busy.insert(a) && busy.insert(b) && a.max(b) < nodes && met.insert([a.min(b), a.max(b)]));
                }
            }
            assert_eq!(met.len(), nodes * nodes.saturating_sub(1) / 2);
        }
    }
}
