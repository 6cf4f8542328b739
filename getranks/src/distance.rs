//! Distances between hosts, in hops: the number of switches on a shortest path.

use crate::Fabric;
use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

const UNREACHED: u32 = u32::MAX;

/// Two hosts, the lower first, and the hops between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// The switches on a shortest path.
    pub hops: u32,
    /// The hosts' numbers in the fabric.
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
    // A breadth-first search counts the links on the way to each vertex.
    let mut links_to = vec![UNREACHED; fabric.names().len()];
    links_to[host] = 0;
    let mut queue = VecDeque::from([host]);
    while let Some(vertex) = queue.pop_front() {
        for next in fabric.neighbors(vertex) {
            if links_to[next] == UNREACHED {
                links_to[next] = links_to[vertex] + 1;
                // Only switches forward.
                if !fabric.is_host(next) {
                    queue.push_back(next);
                }
            }
        }
    }
    let hops = links_to[..fabric.hosts()].iter().map(|&links| match links {
        0 | UNREACHED => None,
        _ => Some(links - 1),
    });
    hops.collect()
}

/// The host that is nearest to a vertex.
#[derive(Clone, Copy)]
struct Owner {
    host: usize,
    /// The switches on the way from the host, with the vertex itself if it is one.
    switches: u32,
}

/// The two hosts with the shortest path, if any two have one.
pub fn nearest(fabric: &Fabric) -> Option<Span> {
    // A region grows from every host at once. The nearest pair's regions touch.
    let mut owners = vec![None; fabric.names().len()];
    let mut queue = VecDeque::new();
    for (host, slot) in owners[..fabric.hosts()].iter_mut().enumerate() {
        let owner = Owner { host, switches: 0 };
        *slot = Some(owner);
        queue.push_back((host, owner));
    }
    let mut best: Option<Span> = None;
    while let Some((vertex, owner)) = queue.pop_front() {
        for next in fabric.neighbors(vertex) {
            match owners[next] {
                None => {
                    let further = Owner {
                        host: owner.host,
                        switches: owner.switches + 1,
                    };
                    owners[next] = Some(further);
                    queue.push_back((next, further));
                }
                Some(other) if other.host != owner.host => {
                    let span = Span::new(owner.host, other.host, owner.switches + other.switches);
                    if best.is_none_or(|best| span < best) {
                        best = Some(span);
                    }
                }
                Some(_) => {}
            }
        }
    }
    best
}

/// The two hosts with the longest shortest path, among those that have one.
pub fn farthest(fabric: &Fabric) -> Option<Span> {
    if is_one_tree(fabric) {
        return farthest_in_tree(fabric);
    }
    // Hosts on the same switches are of one kind, and equally far from everything. So it is enough
    // to search from the first of each kind, and to keep a second for the distance within the kind.
    let mut hosts_of_kind: HashMap<Vec<usize>, usize> = HashMap::new();
    let mut firsts = Vec::new();
    let mut kept = Vec::new();
    for host in 0..fabric.hosts() {
        let kind = fabric.neighbors(host).collect();
        let count = hosts_of_kind.entry(kind).or_default();
        *count += 1;
        if *count == 1 {
            firsts.push(host);
        }
        if *count <= 2 {
            kept.push(host);
        }
    }
    if kept.len() < fabric.hosts() {
        let mut span = farthest(&fabric.subset(&kept))?;
        span.hosts = span.hosts.map(|number| kept[number]);
        return Some(span);
    }
    firsts
        .into_iter()
        .filter_map(|host| farthest_from(fabric, host))
        .min_by_key(|span| (Reverse(span.hops), span.hosts))
}

/// In a tree, the host farthest from any host is an end of a longest path.
fn farthest_in_tree(fabric: &Fabric) -> Option<Span> {
    let first = farthest_from(fabric, 0)?;
    let [_, end] = first.hosts;
    match farthest_from(fabric, end) {
        Some(second) if second.hops > first.hops => Some(second),
        _ => Some(first),
    }
}

/// The span from a host to the one that is farthest from it. Of several, that is the lowest.
fn farthest_from(fabric: &Fabric, host: usize) -> Option<Span> {
    let mut best: Option<Span> = None;
    for (other, hops) in hops_from(fabric, host).into_iter().enumerate() {
        if let Some(hops) = hops
            && best.is_none_or(|best| hops > best.hops)
        {
            best = Some(Span::new(host, other, hops));
        }
    }
    best
}

fn is_one_tree(fabric: &Fabric) -> bool {
    let vertices = fabric.names().len();
    let degree = |vertex| fabric.neighbors(vertex).count();
    let hosts_are_leaves = (0..fabric.hosts()).all(|host| degree(host) == 1);
    let edges = (0..vertices).map(degree).sum::<usize>() / 2;
    hosts_are_leaves && edges == vertices - 1 && is_connected(fabric)
}

/// Whether cables join all the vertices into one piece.
fn is_connected(fabric: &Fabric) -> bool {
    let mut seen = vec![false; fabric.names().len()];
    let mut stack = vec![0];
    while let Some(vertex) = stack.pop() {
        if !seen[vertex] {
            seen[vertex] = true;
            stack.extend(fabric.neighbors(vertex));
        }
    }
    !seen.contains(&false)
}

/// Two hosts with no path between them, if there are any.
pub fn unconnected(fabric: &Fabric) -> Option<[usize; 2]> {
    // The first host settles it, unless it reaches the others through several adapters.
    let has_several_adapters = fabric.neighbors(0).count() > 1;
    let hosts_to_try = if has_several_adapters {
        fabric.hosts()
    } else {
        1
    };
    for host in 0..hosts_to_try {
        for (other, hops) in hops_from(fabric, host).into_iter().enumerate() {
            if other != host && hops.is_none() {
                return Some([host, other]);
            }
        }
    }
    None
}
