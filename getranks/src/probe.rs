//! Distances by measurement, for a job on several nodes with no topology.
//!
//! This module says which pairs of nodes to time and chooses among the timings; the harness does
//! the timing.

use itertools::Itertools;

/// The most nodes that one sweep visits, so that probing takes the same time on any machine.
const SWEEP: usize = 32;

/// The latency between two nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Probe {
    /// The nodes, the lower first.
    pub nodes: [usize; 2],
    /// Any measure that grows with distance.
    pub latency: f64,
}

/// Pairs to time next, given the timings so far; none when there are enough.
///
/// A small job times all pairs. A larger one sweeps from its first node, and again from the
/// farthest that it found.
pub fn next_pairs(nodes: usize, done: &[Probe]) -> Vec<[usize; 2]> {
    let is_small = nodes * nodes.saturating_sub(1) / 2 <= 2 * SWEEP;
    let mut pairs = if is_small {
        (0..nodes).array_combinations().collect()
    } else {
        sweep(nodes, next_origin(done))
    };
    pairs.retain(|pair| done.iter().all(|probe| probe.nodes != *pair));
    pairs
}

/// The node to sweep from: node 0 at first, and then the one that was farthest from it.
fn next_origin(done: &[Probe]) -> usize {
    let from_first = done.iter().filter(|probe| probe.nodes[0] == 0);
    match from_first.max_by(by_latency) {
        Some(farthest) => farthest.nodes[1],
        None => 0,
    }
}

/// The pairs of one sweep, in order.
fn sweep(nodes: usize, origin: usize) -> Vec<[usize; 2]> {
    // The next few nodes are likely to share a switch with it. The rest are spread over the job.
    const CLOSE: usize = SWEEP / 4;
    const SPREAD: usize = SWEEP - CLOSE;
    let close = (1..=CLOSE).map(|step| (origin + step) % nodes);
    let spread = (1..=SPREAD).map(|step| step * (nodes - 1) / SPREAD);
    close
        .chain(spread)
        // The first sweep has already timed the pair of node 0 and a later origin.
        .filter(|&node| node != origin && node != 0)
        .map(|node| [origin.min(node), origin.max(node)])
        .sorted_unstable()
        .dedup()
        .collect()
}

fn by_latency(a: &&Probe, b: &&Probe) -> std::cmp::Ordering {
    a.latency.total_cmp(&b.latency)
}

/// The nearest of the pairs that were timed.
pub(crate) fn nearest(done: &[Probe]) -> Option<[usize; 2]> {
    done.iter().min_by(by_latency).map(|probe| probe.nodes)
}

/// The farthest of the pairs that were timed.
pub(crate) fn farthest(done: &[Probe]) -> Option<[usize; 2]> {
    done.iter().max_by(by_latency).map(|probe| probe.nodes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The latency in a tree with leaves of 4 nodes, and pods of 64.
    fn latency([a, b]: [usize; 2]) -> f64 {
        if a / 4 == b / 4 {
            1.0
        } else if a / 64 == b / 64 {
            2.0
        } else {
            3.0
        }
    }

    #[test]
    fn probing_finds_both_ends_of_a_tree_in_bounded_time() {
        for (nodes, longest) in [(2, 1.0), (8, 2.0), (12, 2.0), (100, 3.0), (10_000, 3.0)] {
            let mut done = Vec::new();
            loop {
                let pairs = next_pairs(nodes, &done);
                if pairs.is_empty() {
                    break;
                }
                for pair in pairs {
                    done.push(Probe {
                        nodes: pair,
                        latency: latency(pair),
                    });
                }
                assert!(done.len() <= 64);
            }
            assert_eq!(nearest(&done).map(latency), Some(1.0));
            assert_eq!(farthest(&done).map(latency), Some(longest));
        }
    }
}
