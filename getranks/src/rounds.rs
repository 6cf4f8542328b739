//! Every pair of nodes once, in rounds of disjoint pairs: the circle method.
//!
//! The nodes stand in a line of positions, and the two ends of the line pair off inwards. Node 0
//! stays at position 0, and the others move on by one position each round. An odd number of nodes
//! is made even by one that does not exist, whose partner sits out.

/// The number of rounds: one fewer than the nodes, or as many when that is odd.
pub fn count(nodes: usize) -> usize {
    if nodes < 2 {
        0
    } else {
        nodes.next_multiple_of(2) - 1
    }
}

/// The pairs of one round, in SuperBench's order.
pub fn pairs(nodes: usize, round: usize) -> impl Iterator<Item = [usize; 2]> {
    let moving = count(nodes);
    let pair_at = move |position| {
        [
            node_at(moving, round, position),
            node_at(moving, round, moving - position),
        ]
    };
    (0..moving.div_ceil(2))
        .map(pair_at)
        .filter(move |&[a, b]| a < nodes && b < nodes)
}

/// A node's partner in one round, unless it sits out.
pub fn partner(nodes: usize, round: usize, node: usize) -> Option<usize> {
    let moving = count(nodes);
    let position = if node == 0 {
        0
    } else {
        1 + (node - 1 + moving - round) % moving
    };
    let other = node_at(moving, round, moving - position);
    if other < nodes { Some(other) } else { None }
}

/// The node at a position. `moving` is the number of nodes that move, which is that of the rounds.
fn node_at(moving: usize, round: usize, position: usize) -> usize {
    if position == 0 {
        0
    } else {
        1 + (position - 1 + round) % moving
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
                    assert!(a < nodes && b < nodes);
                    assert!(busy.insert(a), "{a} has two partners");
                    assert!(busy.insert(b), "{b} has two partners");
                    assert!(met.insert([a.min(b), a.max(b)]), "{a} and {b} meet twice");
                    assert_eq!(super::partner(nodes, round, a), Some(b));
                    assert_eq!(super::partner(nodes, round, b), Some(a));
                }
            }
            assert_eq!(met.len(), nodes * nodes.saturating_sub(1) / 2);
        }
    }
}
