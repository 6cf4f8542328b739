//! A search for a narrow equal cut in any graph: many starting points, each improved by `refine`.
//!
//! METIS and its kin balance only approximately, and take no account of switches being free to fall
//! on either side.

use super::graph::Graph;
use super::refine::{Score, refine};
use itertools::Itertools;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// The number of starts is this over the graph's size, within the two limits below.
const EFFORT: usize = 3_000_000;
const FEWEST_STARTS: usize = 4;
const MOST_STARTS: usize = 200;
/// Coarsening stops at about this many vertices.
const COARSEST: usize = 24;
/// The most edges of one vertex that [`across_an_edge`] measures distances from.
const EDGES_SAMPLED: usize = 6;

/// Balanced assignments of every vertex, with those that keep neighbours together first.
pub fn candidates(graph: &Graph, hosts_by_locality: &[usize]) -> Vec<Vec<bool>> {
    let mut weakest_first = hosts_by_locality.to_vec();
    weakest_first.sort_by_key(|&host| graph.weight_at(host));
    let mut candidates = vec![
        split(graph, hosts_by_locality),
        split(graph, &weakest_first),
    ];
    if let Some(sides) = best_of_random_starts(graph, hosts_by_locality) {
        candidates.push(sides);
    }
    candidates
}

/// The narrowest balanced cut that any start leads to. Each start is a cut of the switches alone.
fn best_of_random_starts(graph: &Graph, hosts_by_locality: &[usize]) -> Option<Vec<bool>> {
    let groups = hosts_with_their_switches(graph);
    let switches = graph.contract(&groups);
    let mut rng = StdRng::seed_from_u64(0);
    let starts = (EFFORT / graph.size()).clamp(FEWEST_STARTS, MOST_STARTS);
    let mut best = None;
    let mut least_capacity = i64::MAX;
    for start in 0..starts {
        let switch_sides = match start % 3 {
            0 => across_an_edge(&switches, &mut rng),
            // With few switches, the best cut may leave them far from balanced and cut hosts' links
            // instead.
            1 if switches.vertices() <= COARSEST => {
                (0..switches.vertices()).map(|_| rng.random()).collect()
            }
            _ => multilevel(&switches, &mut rng),
        };
        let mut sides: Vec<bool> = groups.iter().map(|&group| switch_sides[group]).collect();
        balance_hosts(graph, &mut sides, hosts_by_locality);
        let Score {
            imbalance,
            capacity,
        } = refine(graph, &mut sides);
        if imbalance == 0 && capacity < least_capacity {
            least_capacity = capacity;
            best = Some(sides);
        }
    }
    best
}

/// Puts vertices on side `true` in this order, until it has half the load.
fn split(graph: &Graph, order: &[usize]) -> Vec<bool> {
    let mut sides = vec![false; graph.vertices()];
    let mut wanted = graph.total_load() / 2;
    for &vertex in order {
        sides[vertex] = wanted > 0;
        wanted -= graph.loads[vertex];
    }
    sides
}

/// Leaves the switches where they are, and moves the hosts that cost least until the sides are
/// equal.
fn balance_hosts(graph: &Graph, sides: &mut [bool], hosts: &[usize]) {
    let mut order = hosts.to_vec();
    order.sort_by_cached_key(|&host| pull(graph, sides, host));
    // An odd host goes to the side that has more now.
    let on_false_now = hosts.iter().filter(|&&host| !sides[host]).count();
    let on_false = on_false_now.clamp(hosts.len() / 2, hosts.len().div_ceil(2));
    for (place, &host) in order.iter().enumerate() {
        sides[host] = place >= on_false;
    }
}

/// The weight of a vertex's edges to side `true`, less that of its edges to side `false`.
fn pull(graph: &Graph, sides: &[bool], vertex: usize) -> i64 {
    let mut pull = 0;
    for edge in &graph.edges[vertex] {
        pull += if sides[edge.to] {
            edge.weight
        } else {
            -edge.weight
        };
    }
    pull
}

/// Each vertex's group, where `leader` gives the vertex that leads it. Groups are numbered in the
/// order met. Detached switches may join any group, and join that of vertex 0.
fn number_groups(graph: &Graph, leader: impl Fn(usize) -> usize) -> Vec<usize> {
    let mut group_led_by = vec![None; graph.vertices()];
    let mut count = 0;
    let mut groups = Vec::with_capacity(graph.vertices());
    for vertex in 0..graph.vertices() {
        let is_detached = graph.loads[vertex] == 0 && graph.edges[vertex].is_empty();
        let leader = if is_detached {
            leader(0)
        } else {
            leader(vertex)
        };
        if let Some(group) = group_led_by[leader] {
            groups.push(group);
        } else {
            group_led_by[leader] = Some(count);
            groups.push(count);
            count += 1;
        }
    }
    groups
}

/// Groups each host that has one switch with that switch.
fn hosts_with_their_switches(graph: &Graph) -> Vec<usize> {
    number_groups(graph, |vertex| match graph.edges[vertex][..] {
        [only] if graph.loads[vertex] > 0 && graph.loads[only.to] == 0 => only.to,
        _ => vertex,
    })
}

/// Parts the vertices by which end of a random edge they are nearer to. On a torus or hypercube
/// that is a flat cut.
fn across_an_edge(graph: &Graph, rng: &mut StdRng) -> Vec<bool> {
    let mut order: Vec<usize> = (0..graph.vertices()).collect();
    let near = *order.choose(rng).expect("a graph has a vertex");
    let from_near = graph.steps_from(near);
    // Further edges break ties, which makes the steps in the cut of a torus with odd sides.
    let from_far_ends: Vec<Vec<i64>> = graph.edges[near]
        .sample(rng, EDGES_SAMPLED)
        .map(|edge| graph.steps_from(edge.to))
        .collect();
    order.sort_by_cached_key(|&vertex| {
        let difference = |from_far: &Vec<i64>| from_near[vertex] - from_far[vertex];
        from_far_ends.iter().map(difference).collect_vec()
    });
    let mut sides = split(graph, &order);
    refine(graph, &mut sides);
    sides
}

/// Merges strongly joined vertices in pairs, cuts that smaller graph, and refines the cut on this
/// one.
fn multilevel(graph: &Graph, rng: &mut StdRng) -> Vec<bool> {
    let mut order: Vec<usize> = (0..graph.vertices()).collect();
    order.shuffle(rng);
    let groups = pair_up(graph, &order, rng);
    let coarse = graph.contract(&groups);
    let has_hardly_shrunk = coarse.vertices() * 10 > graph.vertices() * 9;
    let mut sides = if graph.vertices() <= COARSEST || has_hardly_shrunk {
        split(graph, &order)
    } else {
        let coarse_sides = multilevel(&coarse, rng);
        groups.iter().map(|&group| coarse_sides[group]).collect()
    };
    refine(graph, &mut sides);
    sides
}

/// Groups each vertex, in this order, with the free neighbour that it has the heaviest edge to.
fn pair_up(graph: &Graph, order: &[usize], rng: &mut StdRng) -> Vec<usize> {
    // Heavier groups would leave the coarsest graph with no balanced cut.
    let most_load = 2 * graph.total_load() / COARSEST as i64;
    let mut leaders = vec![None; graph.vertices()];
    for &vertex in order {
        if leaders[vertex].is_some() {
            continue;
        }
        let mut free = graph.edges[vertex].clone();
        free.retain(|edge| {
            leaders[edge.to].is_none() && graph.loads[vertex] + graph.loads[edge.to] <= most_load
        });
        // The shuffle breaks ties between equal weights at random.
        free.shuffle(rng);
        leaders[vertex] = Some(vertex);
        if let Some(heaviest) = free.iter().max_by_key(|edge| edge.weight) {
            leaders[heaviest.to] = Some(vertex);
        }
    }
    number_groups(graph, |vertex| leaders[vertex].unwrap_or(vertex))
}
