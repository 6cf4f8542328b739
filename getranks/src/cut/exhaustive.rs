//! The exact narrowest equal cut of a small graph, by trying every split of its hosts.

use super::Cut;
use super::flow::{self, LeastCut};
use super::graph::Graph;
use crate::Fabric;

/// Trying every split is allowed this many visits to links.
const BUDGET: f64 = 8e6;

pub fn is_affordable(graph: &Graph, hosts: usize) -> bool {
    count_splits(hosts) * graph.size() as f64 <= BUDGET
}

/// The number of ways to choose equal halves, and the odd one out.
fn count_splits(hosts: usize) -> f64 {
    let half = hosts / 2;
    let ways_to_choose_a_half: f64 = (1..=half)
        .map(|index| (half + index) as f64 / index as f64)
        .product();
    let ways_to_choose_the_spare = if hosts % 2 == 1 { hosts as f64 } else { 1.0 };
    // Either half of a split may be the chosen one.
    ways_to_choose_a_half / 2.0 * ways_to_choose_the_spare
}

pub fn narrowest(fabric: &Fabric, graph: &Graph) -> Cut {
    let order = fabric.hosts_by_locality();
    if order.len().is_multiple_of(2) {
        let least = best_split(graph, &order, None);
        return Cut::new(fabric, &least.sides, None);
    }
    let (spare, least) = order
        .iter()
        .rev()
        .map(|&spare| (spare, best_split(graph, &order, Some(spare))))
        .min_by_key(|(_, least)| least.capacity)
        .expect("there is a host");
    Cut::new(fabric, &least.sides, Some(spare))
}

/// The narrowest of the equal splits of all hosts but `spare`.
fn best_split(graph: &Graph, hosts_by_locality: &[usize], spare: Option<usize>) -> LeastCut {
    let mut hosts = hosts_by_locality.to_vec();
    hosts.retain(|&host| Some(host) != spare);
    // Each bit of a mask is a host's side. The last host stays put, so that no split comes twice.
    let free_hosts = hosts.len().saturating_sub(1);
    let cut_of = |mask: u64| {
        let mut host_sides = vec![false; hosts_by_locality.len()];
        for (bit, &host) in hosts.iter().enumerate() {
            host_sides[host] = (mask >> bit) & 1 == 1;
        }
        flow::least_cut(graph, &host_sides, spare)
    };
    // Masks rise, so that of equal cuts the one that keeps neighbours together comes first.
    (0..1_u64 << free_hosts)
        .filter(|mask| mask.count_ones() as usize == hosts.len() / 2)
        .map(cut_of)
        .min_by_key(|least| least.capacity)
        .expect("there is a split")
}
