//! The narrowest cut that parts a fabric's hosts into equal halves.
//!
//! A cut puts every vertex on one of two sides, and its capacity is the sum of the rates of the
//! links between them. Switches may fall on either side. With an odd number of hosts, one sits out
//! and its links do not count.
//!
//! Throughout, `sides[vertex]` is `false` for the first side and `true` for the second. Hosts are
//! the lowest vertices, so the start of `sides` is the hosts' sides.

mod exhaustive;
mod flow;
mod graph;
mod refine;
mod search;
mod tree;

use crate::Fabric;
use graph::Graph;

/// Two halves, and what joins them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    /// The hosts of each half, in order.
    pub halves: [Vec<usize>; 2],
    /// The host that sits out.
    pub spare: Option<usize>,
    /// The links that part the halves, as indices into [`Fabric::links`].
    pub links: Vec<usize>,
    /// The sum of their rates.
    pub capacity: u64,
}

/// The best cut that was found.
#[derive(Clone, Debug)]
pub struct Narrowest {
    /// The cut, with the lowest host that takes part in its first half.
    pub cut: Cut,
    /// Whether it is proven that none is narrower. Otherwise it is the result of a search.
    pub exact: bool,
}

impl Cut {
    fn new(fabric: &Fabric, sides: &[bool], spare: Option<usize>) -> Self {
        let takes_part = |vertex| Some(vertex) != spare;
        let (first, second) = (0..fabric.hosts())
            .filter(|&host| takes_part(host))
            .partition(|&host| !sides[host]);
        let mut links = Vec::new();
        let mut capacity = 0;
        for (index, link) in fabric.links().iter().enumerate() {
            let [a, b] = link.ends;
            if sides[a] != sides[b] && takes_part(a) && takes_part(b) {
                links.push(index);
                capacity += link.rate;
            }
        }
        Self {
            halves: [first, second],
            spare,
            links,
            capacity,
        }
    }
}

/// The least cut between the hosts of `half` and all others but `spare`.
pub fn between(fabric: &Fabric, half: &[usize], spare: Option<usize>) -> Cut {
    let mut host_sides = vec![true; fabric.hosts()];
    for &host in half {
        host_sides[host] = false;
    }
    let least = flow::least_cut(&Graph::new(fabric), &host_sides, spare);
    Cut::new(fabric, &least.sides, spare)
}

/// The narrowest equal cut: exact on trees and on small graphs, and the best of a search on others.
pub fn narrowest(fabric: &Fabric) -> Narrowest {
    let mut narrowest = match proven(fabric) {
        Some(cut) => Narrowest { cut, exact: true },
        None => Narrowest {
            cut: searched(fabric),
            exact: false,
        },
    };
    narrowest.cut.halves.sort();
    narrowest
}

/// The narrowest equal cut, where an exact method applies.
fn proven(fabric: &Fabric) -> Option<Cut> {
    let graph = Graph::new(fabric);
    let hosts = fabric.hosts();
    // A host with one link can stay with its switch at no cost, so an odd one out does not change a
    // tree's cut.
    let tree_applies =
        hosts.is_multiple_of(2) || (0..hosts).all(|host| graph.edges[host].len() <= 1);
    if tree_applies && let Some(sides) = tree::bisect(&graph) {
        let spare = spare_host(&graph, hosts, &sides);
        return Some(Cut::new(fabric, &sides, spare));
    }
    if exhaustive::is_affordable(&graph, hosts) {
        return Some(exhaustive::narrowest(fabric, &graph));
    }
    None
}

/// The search alone, whatever the graph. It gives the same answer every time.
pub fn searched(fabric: &Fabric) -> Cut {
    let graph = Graph::new(fabric);
    let hosts = fabric.hosts();
    // Only a candidate's hosts are kept where they are. The flow finds the switches' best sides.
    let cut_of = |sides: &Vec<bool>| {
        let spare = spare_host(&graph, hosts, sides);
        let least = flow::least_cut(&graph, &sides[..hosts], spare);
        Cut::new(fabric, &least.sides, spare)
    };
    search::candidates(&graph, &fabric.hosts_by_locality())
        .iter()
        .map(cut_of)
        .min_by_key(|cut| cut.capacity)
        .expect("the search always has a candidate")
}

/// With an odd number of hosts, the one of the larger side whose absence narrows the cut most.
fn spare_host(graph: &Graph, hosts: usize, sides: &[bool]) -> Option<usize> {
    if hosts.is_multiple_of(2) {
        return None;
    }
    let on_true = (0..hosts).filter(|&host| sides[host]).count();
    let larger_side = 2 * on_true > hosts;
    (0..hosts)
        .filter(|&host| sides[host] == larger_side)
        .max_by_key(|&host| graph.crossing(host, sides))
}
