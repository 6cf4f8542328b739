//! Distances by measurement, for a job on several nodes with no topology.
//!
//! This module says which pairs of nodes to time and chooses among the timings; the harness does the timing.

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
/// A small job times all pairs. A larger one sweeps from its first node, and again from the farthest that it found.
pub fn next_pairs(nodes: usize, done: &[Probe]) -> Vec<[usize; 2]> {
    let pairs = if nodes * (nodes - 1) / 2 <= 2 * SWEEP {
        (0..nodes)
            .flat_map(|a| (a + 1..nodes).map(move |b| [a, b]))
            .collect()
    } else {
        let from_first = done.iter().filter(|probe| probe.nodes[0] == 0);
        let origin = from_first
            .max_by(|a, b| a.latency.total_cmp(&b.latency))
            .map_or(0, |probe| probe.nodes[1]);
        // The next few nodes are likely to share a switch with it. The rest are spread over the job.
        let (close, spread) = (SWEEP / 4, SWEEP - SWEEP / 4);
        let others = (1..=close).map(|step| (origin + step) % nodes);
        let others = others
            .chain((1..=spread).map(|step| step * (nodes - 1) / spread))
            .filter(|&node| node != origin);
        let mut pairs: Vec<_> = others
            .map(|node| [origin.min(node), origin.max(node)])
            .collect();
        pairs.sort_unstable();
        pairs.dedup();
        pairs.retain(|pair| origin == 0 || pair[0] != 0);
        pairs
    };
    pairs
        .into_iter()
        .filter(|pair| done.iter().all(|probe| probe.nodes != *pair))
        .collect()
}

/// The nearest and the farthest of the pairs that were timed.
pub(crate) fn extremes(done: &[Probe]) -> Option<[[usize; 2]; 2]> {
    let by_latency = |a: &&Probe, b: &&Probe| a.latency.total_cmp(&b.latency);
    Some([
        done.iter().min_by(by_latency)?.nodes,
        done.iter().max_by(by_latency)?.nodes,
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probing_finds_both_ends_of_a_tree_in_bounded_time() {
        // Leaves of 4 nodes, and pods of 64.
        let latency =
            |[a, b]: [usize; 2]| 1.0 + f64::from(a / 4 != b / 4) + f64::from(a / 64 != b / 64);
        for (nodes, longest) in [(2, 1.0), (8, 2.0), (12, 2.0), (100, 3.0), (10_000, 3.0)] {
            let mut done = Vec::new();
            while let pairs @ [_, ..] = &next_pairs(nodes, &done)[..] {
                done.extend(pairs.iter().map(|&nodes| Probe {
                    nodes,
                    latency: latency(nodes),
                }));
                assert!(done.len() <= 2 * SWEEP);
            }
            assert_eq!(extremes(&done).unwrap().map(latency), [1.0, longest]);
        }
    }
}
