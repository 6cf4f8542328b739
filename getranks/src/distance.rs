//! Distances between hosts, in hops: the number of switches on a shortest path.

use crate::Fabric;
use std::cmp::Reverse;
use std::collections::HashMap;

const UNREACHED: u32 = u32::MAX;

/// Two hosts, the lower first, and the hops between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// The switches on a shortest path.
    pub hops: u32,
    /// The hosts.
    pub hosts: [usize; 2],
}

impl Span {
    fn new(a: usize, b: usize, hops: u32) -> Self {
        Self {
            hops,
            hosts: [a.min(b), a.max(b)],
        }
    }
}

/// The hops from one host to each host. `None` stands for itself and for those with no path.
pub fn hops_from(fabric: &Fabric, host: usize) -> Vec<Option<u32>> {
    let (mut links, mut queue) = (vec![UNREACHED; fabric.names().len()], vec![host]);
    links[host] = 0;
    let mut head = 0;
    while let Some(&vertex) = queue.get(head) {
        head += 1;
        for next in fabric.neighbors(vertex) {
            if links[next] == UNREACHED {
                links[next] = links[vertex] + 1;
                queue.extend((next >= fabric.hosts()).then_some(next));
            }
        }
    }
    links[..fabric.hosts()]
        .iter()
        .map(|&links| links.checked_sub(1).filter(|_| links != UNREACHED))
        .collect()
}

/// The two hosts with the shortest path, if any two have one.
pub fn nearest(fabric: &Fabric) -> Option<Span> {
    // Grow a region from every host at once. The nearest pair's regions touch.
    let mut owners: Vec<Option<(usize, u32)>> = vec![None; fabric.names().len()];
    let mut queue: std::collections::VecDeque<_> =
        (0..fabric.hosts()).map(|host| (host, host, 0)).collect();
    (0..fabric.hosts()).for_each(|host| owners[host] = Some((host, 0)));
    let mut best: Option<Span> = None;
    while let Some((vertex, host, switches)) = queue.pop_front() {
        for next in fabric.neighbors(vertex) {
            match owners[next] {
                None => {
                    owners[next] = Some((host, switches + 1));
                    queue.push_back((next, host, switches + 1));
                }
                Some((other, more)) if other != host => {
                    let span = Span::new(host, other, switches + more);
                    best = Some(best.map_or(span, |best| best.min(span)));
                }
                Some(_) => {}
            }
        }
    }
    best
}

/// The two hosts with the longest shortest path, among those that have one.
pub fn farthest(fabric: &Fabric) -> Option<Span> {
    let from = |host: usize| {
        let reached = hops_from(fabric, host)
            .into_iter()
            .zip(0..)
            .filter_map(|(hops, other)| Some((hops?, other)));
        reached
            .min_by_key(|&(hops, other)| (Reverse(hops), other))
            .map(|(hops, other)| Span::new(host, other, hops))
    };
    if is_one_tree(fabric) {
        // In a tree, the host farthest from any host is an end of a longest path.
        let first = from(0)?;
        return from(first.hosts[1])
            .filter(|second| second.hops > first.hops)
            .or(Some(first));
    }
    // Hosts on the same switches are equally far from everything: try one of each kind, against one other of its own.
    let mut seen = HashMap::new();
    let kinds = (0..fabric.hosts()).filter(|&host| {
        let count = seen
            .entry(fabric.neighbors(host).collect::<Vec<_>>())
            .or_insert(0);
        *count += 1;
        *count <= 2
    });
    let kinds: Vec<usize> = kinds.collect();
    if kinds.len() < fabric.hosts() {
        return farthest(&fabric.subset(&kinds)).map(|span| Span {
            hosts: span.hosts.map(|at| kinds[at]),
            ..span
        });
    }
    let firsts = kinds.into_iter().filter(|&host| {
        seen.remove(&fabric.neighbors(host).collect::<Vec<_>>())
            .is_some()
    });
    firsts
        .filter_map(from)
        .min_by_key(|span| (Reverse(span.hops), span.hosts))
}

fn is_one_tree(fabric: &Fabric) -> bool {
    let vertices = fabric.names().len();
    let ends: usize = (0..vertices)
        .map(|vertex| fabric.neighbors(vertex).count())
        .sum();
    let hosts_are_leaves = (0..fabric.hosts()).all(|host| fabric.neighbors(host).count() == 1);
    hosts_are_leaves
        && ends == 2 * (vertices - 1)
        && islands(fabric).iter().all(|&island| island == 0)
}

/// For each vertex, the lowest vertex that cables join it to.
fn islands(fabric: &Fabric) -> Vec<usize> {
    let mut islands = vec![usize::MAX; fabric.names().len()];
    let mut stack: Vec<(usize, usize)> = (0..islands.len())
        .rev()
        .map(|vertex| (vertex, vertex))
        .collect();
    while let Some((vertex, island)) = stack.pop() {
        if islands[vertex] == usize::MAX {
            islands[vertex] = island;
            stack.extend(fabric.neighbors(vertex).map(|next| (next, island)));
        }
    }
    islands
}

/// Two hosts with no path between them, if there are any.
pub fn unconnected(fabric: &Fabric) -> Option<[usize; 2]> {
    // The first host settles it, unless it reaches the others through several adapters.
    let several = fabric.neighbors(0).count() > 1;
    (0..if several { fabric.hosts() } else { 1 }).find_map(|host| {
        let hops = hops_from(fabric, host);
        (0..fabric.hosts())
            .find(|&other| other != host && hops[other].is_none())
            .map(|other| [host, other])
    })
}
