//! Clears most of a large fleet with few trial jobs, before the rest are tried pair by pair.

/// So few nodes are not worth narrowing.
const FEW_NODES: usize = 64;
const FIRST_BATCHES: usize = 16;
/// Each pass has batches of a quarter of the size before, down to this many nodes.
const LEAST_BATCH: usize = 4;

/// Some nodes in so many batches of like size.
pub fn batches(nodes: &[usize], count: usize) -> Vec<&[usize]> {
    let edge = |batch: usize| batch * nodes.len() / count;
    (0..count)
        .map(|batch| &nodes[edge(batch)..edge(batch + 1)])
        .collect()
}

/// Moves the nodes of each batch that works to `good`. `try_all` says which of some jobs work.
pub fn narrow(
    doubtful: &mut Vec<usize>,
    good: &mut Vec<usize>,
    try_all: impl Fn(&[Vec<usize>]) -> Vec<bool>,
) {
    let mut size = doubtful.len() / FIRST_BATCHES;
    while doubtful.len() > FEW_NODES && size >= LEAST_BATCH {
        let jobs = batches(doubtful, (doubtful.len() / size).max(1));
        let jobs: Vec<Vec<usize>> = jobs.into_iter().map(<[usize]>::to_vec).collect();
        doubtful.clear();
        for (job, works) in jobs.iter().zip(try_all(&jobs)) {
            if works {
                good.extend(job);
            } else {
                doubtful.extend(job);
            }
        }
        size /= 4;
    }
}

#[cfg(test)]
#[test]
fn a_few_bad_nodes_of_10000_stay_in_doubt_after_few_trials() {
    let bad = [0, 4321, 4322, 9999];
    let trials = std::cell::Cell::new(0);
    let mut doubtful = (0..10_000).collect();
    let mut good = Vec::new();
    narrow(&mut doubtful, &mut good, |jobs| {
        trials.set(trials.get() + jobs.len());
        let works = |job: &Vec<usize>| !job.iter().any(|node| bad.contains(node));
        jobs.iter().map(works).collect()
    });
    assert!(bad.iter().all(|node| doubtful.contains(node)));
    assert_eq!(doubtful.len() + good.len(), 10_000);
    assert!(doubtful.len() <= FEW_NODES && trials.get() < 60);
}
