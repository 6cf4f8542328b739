//! The figures of a case that the whole job ran.

use crate::declaration::{BANDWIDTH, NODE_BANDWIDTH, NODE_RATE, RATE};
use crate::pace::Done;
use harness::Root;
use record::{Subject, fields};

/// With each node's share of each case, a larger job's record would be too large to read.
const MOST_NODES: usize = 8000;
/// With less of its bytes from storage, a read was of the cache.
const LEAST_FROM_STORAGE: f64 = 0.9;

/// What a case counts.
#[derive(Clone, Copy)]
pub enum Unit {
    /// Records of so many bytes.
    Bytes(usize),
    Files,
}

/// All the work of some ranks, over the time of the slowest.
pub fn rate<'a>(ranks: impl IntoIterator<Item = &'a Done>, unit: Unit) -> f64 {
    let mut count = 0;
    let mut seconds = f64::MIN_POSITIVE;
    for done in ranks {
        count += done.count;
        seconds = seconds.max(done.seconds);
    }
    match unit {
        Unit::Bytes(bytes) => count as f64 * bytes as f64 / 1e6 / seconds,
        Unit::Files => count as f64 / seconds,
    }
}

/// Whether these ranks' reads came from a cache of their own nodes.
pub fn was_cached<'a>(ranks: impl IntoIterator<Item = &'a Done>, bytes: usize) -> bool {
    let mut wanted = 0;
    let mut from_storage = 0;
    for done in ranks {
        wanted += done.count * bytes as u64;
        from_storage += done.bytes_from_storage;
    }
    (from_storage as f64) < LEAST_FROM_STORAGE * wanted as f64
}

/// Prints and records the job's rate and each node's.
pub fn publish(root: &mut Root, case: &str, unit: Unit, by_rank: &[Done]) {
    let (of_job, of_node) = match unit {
        Unit::Bytes(_) => (BANDWIDTH, NODE_BANDWIDTH),
        Unit::Files => (RATE, NODE_RATE),
    };
    let layout = root.layout();
    let mut nodes = Vec::new();
    for (node, host) in layout.hosts().iter().enumerate() {
        let ranks = layout.ranks_on(node).iter().map(|&rank| &by_rank[rank]);
        nodes.push((host.clone(), rate(ranks, unit)));
    }
    nodes.sort_by(|a, b| a.1.total_cmp(&b.1));

    let seconds = by_rank.iter().map(|done| done.seconds).fold(0.0, f64::max);
    let mut figure = of_job.measured(case, rate(by_rank, unit));
    figure.details = fields! {"operations_per_rank": by_rank[0].count, "seconds": seconds};
    root.publish(figure, |figure| {
        let mut line = format!("{case:14} {:14.1} {}", figure.value, figure.unit);
        if let [(host, least), .., (_, most)] = &nodes[..] {
            line += &format!("   nodes {least:.1} ({host}) to {most:.1}");
        }
        line
    });
    if nodes.len() > MOST_NODES {
        root.warn(format!(
            "over {MOST_NODES} nodes, the record lacks each node's share"
        ));
        return;
    }
    for (host, value) in nodes {
        let figure = root.record.results.push_mut(of_node.measured(case, value));
        figure.set_subject(Subject::Host(host));
    }
}
