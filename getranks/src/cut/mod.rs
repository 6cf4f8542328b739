//! The narrowest cut that parts a fabric's hosts into equal halves.
//!
//! A cut puts every vertex on one of two sides, and its capacity is the sum of the rates of the links between them.
//! Switches may fall on either side. With an odd number of hosts, one sits out and its links do not count.

mod flow;
mod graph;
mod refine;
mod search;
mod tree;

use crate::Fabric;
use graph::Graph;

/// Trying every split is allowed this many visits to links.
const EXHAUSTIVE_BUDGET: f64 = 8e6;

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
    /// The cut. Its first half holds the lowest host.
    pub cut: Cut,
    /// Whether it is proven that none is narrower. Otherwise it is the result of a search.
    pub exact: bool,
}

impl Cut {
    fn new(fabric: &Fabric, sides: &[bool], spare: Option<usize>) -> Self {
        let half = |side| {
            (0..fabric.hosts())
                .filter(|&host| sides[host] == side && Some(host) != spare)
                .collect()
        };
        let crosses =
            |[a, b]: [usize; 2]| sides[a] != sides[b] && Some(a) != spare && Some(b) != spare;
        let links: Vec<usize> = (0..fabric.links().len())
            .filter(|&link| crosses(fabric.links()[link].ends))
            .collect();
        let capacity = links.iter().map(|&link| fabric.links()[link].rate).sum();
        Self {
            halves: [half(false), half(true)],
            spare,
            links,
            capacity,
        }
    }
}

/// The least cut between the hosts of `half` and all others but `spare`.
pub fn between(fabric: &Fabric, half: &[usize], spare: Option<usize>) -> Cut {
    let mut sides = vec![true; fabric.hosts()];
    half.iter().for_each(|&host| sides[host] = false);
    Cut::new(
        fabric,
        &flow::least_cut(&Graph::new(fabric), &sides, spare).1,
        spare,
    )
}

/// The narrowest equal cut: exact on trees and on small graphs, and the best of a search on others.
pub fn narrowest(fabric: &Fabric) -> Narrowest {
    let graph = Graph::new(fabric);
    let hosts = fabric.hosts();
    // A host with one link can stay with its switch at no cost, so an odd one out does not change a tree's cut.
    let tree_applies =
        hosts.is_multiple_of(2) || (0..hosts).all(|host| graph.edges[host].len() <= 1);
    let (mut cut, exact) = if let Some(sides) = tree_applies.then(|| tree::bisect(&graph)).flatten()
    {
        (
            Cut::new(fabric, &sides, spare_host(&graph, &sides[..hosts], &sides)),
            true,
        )
    } else if splits(hosts) * graph.size() as f64 <= EXHAUSTIVE_BUDGET {
        (exhaustive(fabric, &graph), true)
    } else {
        (searched(fabric), false)
    };
    cut.halves.sort();
    Narrowest { cut, exact }
}

/// The search alone, whatever the graph. It gives the same answer every time.
pub fn searched(fabric: &Fabric) -> Cut {
    let graph = Graph::new(fabric);
    let cuts = search::candidates(&graph, &fabric.hosts_by_locality())
        .into_iter()
        .map(|sides| {
            let hosts = &sides[..fabric.hosts()];
            let spare = spare_host(&graph, hosts, &sides);
            Cut::new(fabric, &flow::least_cut(&graph, hosts, spare).1, spare)
        });
    cuts.min_by_key(|cut| cut.capacity)
        .expect("the search always has a candidate")
}

/// With an odd number of hosts, the one of the larger side whose absence narrows the cut most.
fn spare_host(graph: &Graph, hosts: &[bool], sides: &[bool]) -> Option<usize> {
    let larger = 2 * hosts.iter().filter(|&&side| side).count() > hosts.len();
    let candidates = (0..hosts.len()).filter(|&host| hosts.len() % 2 == 1 && hosts[host] == larger);
    candidates.max_by_key(|&host| graph.crossing(host, sides))
}

/// The number of ways to choose equal halves, and the odd one out.
fn splits(hosts: usize) -> f64 {
    let half = hosts / 2;
    let choices: f64 = (1..=half)
        .map(|index| (half + index) as f64 / index as f64)
        .product();
    choices / 2.0 * if hosts % 2 == 1 { hosts as f64 } else { 1.0 }
}

fn exhaustive(fabric: &Fabric, graph: &Graph) -> Cut {
    let (order, half) = (fabric.hosts_by_locality(), fabric.hosts() / 2);
    let spares: Vec<_> = if order.len() % 2 == 1 {
        order.iter().rev().copied().map(Some).collect()
    } else {
        vec![None]
    };
    let tried = spares.into_iter().flat_map(|spare| {
        let playing: Vec<usize> = order
            .iter()
            .copied()
            .filter(|&host| Some(host) != spare)
            .collect();
        // Masks rise, so that of equal cuts the one that keeps neighbours together comes first.
        let masks = (0..1_u64 << (2 * half).saturating_sub(1))
            .filter(move |mask| mask.count_ones() as usize == half);
        masks.map(move |mask| {
            let mut sides = vec![false; fabric.hosts()];
            playing
                .iter()
                .enumerate()
                .for_each(|(bit, &host)| sides[host] = mask >> bit & 1 == 1);
            (flow::least_cut(graph, &sides, spare), spare)
        })
    });
    let ((_, sides), spare) = tried
        .min_by_key(|((capacity, _), _)| *capacity)
        .expect("there is a split");
    Cut::new(fabric, &sides, spare)
}
