//! A search for a narrow equal cut in any graph: many starting points, each improved by `refine`.
//!
//! METIS and its kin balance only approximately, and take no account of switches being free to fall on either side.

use super::graph::Graph;
use super::refine::refine;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// The number of starts is this over the graph's size, within `STARTS`.
const EFFORT: usize = 3_000_000;
const STARTS: std::ops::RangeInclusive<usize> = 4..=200;
/// Coarsening stops at about this many vertices.
const COARSEST: usize = 24;

/// Balanced assignments of every vertex, with those that keep neighbours together first.
pub fn candidates(graph: &Graph, hosts_by_locality: &[usize]) -> Vec<Vec<bool>> {
    let by_locality = split(graph, hosts_by_locality.iter().copied());
    let mut weakest_first = hosts_by_locality.to_vec();
    weakest_first.sort_by_key(|&host| {
        graph.edges[host]
            .iter()
            .map(|edge| edge.weight)
            .sum::<i64>()
    });
    let by_weakness = split(graph, weakest_first);

    let groups = hosts_with_their_switches(graph);
    let switches = graph.contract(&groups);
    let mut rng = StdRng::seed_from_u64(0);
    let starts = (EFFORT / graph.size()).clamp(*STARTS.start(), *STARTS.end());
    let found = (0..starts).map(|start| {
        let coarse = match start % 3 {
            0 => across_an_edge(&switches, &mut rng),
            // With few switches, the best cut may leave them far from balanced and cut hosts' links instead.
            1 if switches.vertices() <= COARSEST => {
                (0..switches.vertices()).map(|_| rng.random()).collect()
            }
            _ => multilevel(&switches, &mut rng),
        };
        let mut sides: Vec<bool> = groups.iter().map(|&group| coarse[group]).collect();
        balance_hosts(graph, &mut sides, hosts_by_locality);
        (refine(graph, &mut sides, tolerance(graph)), sides)
    });
    let best = found
        .filter(|((imbalance, _), _)| *imbalance == 0)
        .min_by_key(|(score, _)| *score);
    [by_locality, by_weakness]
        .into_iter()
        .chain(best.map(|(_, sides)| sides))
        .collect()
}

/// The difference in load that a graph's largest vertex can force.
fn tolerance(graph: &Graph) -> i64 {
    let (total, largest): (i64, i64) = (
        graph.loads.iter().sum(),
        *graph.loads.iter().max().unwrap_or(&1),
    );
    (largest - 1).max(total % 2)
}

/// Puts vertices on side `true` in this order, until it has half the load.
fn split(graph: &Graph, order: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let (mut sides, mut wanted) = (
        vec![false; graph.vertices()],
        graph.loads.iter().sum::<i64>() / 2,
    );
    for vertex in order {
        sides[vertex] = wanted > 0;
        wanted -= graph.loads[vertex];
    }
    sides
}

/// Leaves the switches where they are, and moves the hosts that cost least until the sides are equal.
fn balance_hosts(graph: &Graph, sides: &mut [bool], hosts: &[usize]) {
    let pull = |host: usize| {
        graph.edges[host]
            .iter()
            .map(|e| if sides[e.to] { e.weight } else { -e.weight })
            .sum::<i64>()
    };
    let mut order = hosts.to_vec();
    order.sort_by_cached_key(|&host| pull(host));
    let on_false = hosts
        .iter()
        .filter(|&&host| !sides[host])
        .count()
        .clamp(hosts.len() / 2, hosts.len().div_ceil(2));
    order
        .iter()
        .enumerate()
        .for_each(|(place, &host)| sides[host] = place >= on_false);
}

/// Numbers groups in the order met, where each vertex names its group's leader. Detached switches join any group.
fn numbered(graph: &Graph, leader: impl Fn(usize) -> usize) -> Vec<usize> {
    let (mut numbers, mut count) = (vec![None; graph.vertices()], 0);
    let number = |vertex: usize| {
        let idle = graph.loads[vertex] == 0 && graph.edges[vertex].is_empty();
        *numbers[leader(if idle { 0 } else { vertex })].get_or_insert_with(|| {
            count += 1;
            count - 1
        })
    };
    (0..graph.vertices()).map(number).collect()
}

/// Groups each host that has one switch with that switch.
fn hosts_with_their_switches(graph: &Graph) -> Vec<usize> {
    numbered(graph, |vertex| match graph.edges[vertex][..] {
        [only] if graph.loads[vertex] > 0 && graph.loads[only.to] == 0 => only.to,
        _ => vertex,
    })
}

/// Parts the vertices by which end of a random edge they are nearer to. On a torus or hypercube that is a flat cut.
fn across_an_edge(graph: &Graph, rng: &mut StdRng) -> Vec<bool> {
    let mut order: Vec<usize> = (0..graph.vertices()).collect();
    let near = *order.choose(rng).expect("a graph has a vertex");
    let from_near = graph.steps_from(near);
    // Further edges break ties, which makes the steps in the cut of a torus with odd sides.
    let others: Vec<Vec<i64>> = graph.edges[near]
        .sample(rng, 6)
        .map(|edge| graph.steps_from(edge.to))
        .collect();
    order.sort_by_cached_key(|&v| {
        others
            .iter()
            .map(|from_far| from_near[v] - from_far[v])
            .collect::<Vec<_>>()
    });
    let mut sides = split(graph, order);
    refine(graph, &mut sides, tolerance(graph));
    sides
}

/// Merges strongly joined vertices in pairs, cuts that smaller graph, and refines the cut on this one.
fn multilevel(graph: &Graph, rng: &mut StdRng) -> Vec<bool> {
    let mut order: Vec<usize> = (0..graph.vertices()).collect();
    order.shuffle(rng);
    let most_load = 2 * graph.loads.iter().sum::<i64>() / COARSEST as i64;
    let mut leaders = vec![None; graph.vertices()];
    for &vertex in &order {
        if leaders[vertex].is_none() {
            let mut free = graph.edges[vertex].clone();
            free.retain(|edge| {
                leaders[edge.to].is_none()
                    && graph.loads[vertex] + graph.loads[edge.to] <= most_load
            });
            free.shuffle(rng);
            let mate = free
                .iter()
                .max_by_key(|edge| edge.weight)
                .map_or(vertex, |edge| edge.to);
            (leaders[vertex], leaders[mate]) = (Some(vertex), Some(vertex));
        }
    }
    let groups = numbered(graph, |vertex| leaders[vertex].unwrap_or(vertex));
    let coarse = graph.contract(&groups);
    let mut sides = if graph.vertices() <= COARSEST || coarse.vertices() * 10 > graph.vertices() * 9
    {
        split(graph, order)
    } else {
        let coarse_sides = multilevel(&coarse, rng);
        groups.iter().map(|&group| coarse_sides[group]).collect()
    };
    refine(graph, &mut sides, tolerance(graph));
    sides
}
