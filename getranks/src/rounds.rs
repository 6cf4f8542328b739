//! Every pair of nodes once, in rounds of disjoint pairs: the circle method.

/// The number of rounds: one fewer than the nodes, or as many when that is odd.
pub fn count(nodes: usize) -> usize {
    if nodes < 2 {
        0
    } else {
        nodes.next_multiple_of(2) - 1
    }
}

/// The pairs of one round, in SuperBench's order. Node 0 stays, and the others turn about it.
pub fn pairs(nodes: usize, round: usize) -> impl Iterator<Item = [usize; 2]> {
    let turning = count(nodes);
    let at = move |seat: usize| at(turning, round, seat);
    (0..turning.div_ceil(2))
        .map(move |seat| [at(seat), at(turning - seat)])
        .filter(move |pair| !pair.contains(&nodes))
}

/// A node's partner in one round, unless it sits out.
pub fn partner(nodes: usize, round: usize, node: usize) -> Option<usize> {
    let turning = count(nodes);
    let seat = if node == 0 {
        0
    } else {
        1 + (node - 1 + turning - round) % turning
    };
    Some(at(turning, round, turning - seat)).filter(|&other| other < nodes)
}

/// The node in a seat. Seats face each other from the two ends.
fn at(turning: usize, round: usize, seat: usize) -> usize {
    if seat == 0 {
        0
    } else {
        1 + (seat - 1 + round) % turning
    }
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
                    assert!(
                        busy.insert(a)
                            && busy.insert(b)
                            && a.max(b) < nodes
                            && met.insert([a.min(b), a.max(b)])
                    );
                    assert_eq!(
                        [a, b].map(|node| super::partner(nodes, round, node)),
                        [Some(b), Some(a)]
                    );
                }
            }
            assert_eq!(met.len(), nodes * nodes.saturating_sub(1) / 2);
        }
    }
}
