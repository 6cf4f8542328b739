//! The weighted graph that the cut algorithms work on.

use crate::Fabric;
use std::collections::VecDeque;

/// The distance to a vertex with no path. It leaves room to add to it and to subtract it.
const UNREACHED: i64 = i64::MAX / 2;

/// An edge, as one of its ends sees it.
#[derive(Clone, Copy)]
pub struct Edge {
    pub to: usize,
    pub weight: i64,
}

/// An edge, with both of its ends.
pub struct Pair {
    pub a: usize,
    pub b: usize,
    pub weight: i64,
}

/// A switch that was detached, and the vertex that it hung from.
struct DeadEnd {
    switch: usize,
    anchor: usize,
}

/// Parallel cables are one edge. A vertex's load is the number of hosts that it stands for.
pub struct Graph {
    pub edges: Vec<Vec<Edge>>,
    pub loads: Vec<i64>,
    /// The outermost come first.
    dead_ends: Vec<DeadEnd>,
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Sorts a vertex's edges, and makes one of those that lead to the same vertex.
fn merge_parallel(edges: &mut Vec<Edge>) {
    edges.sort_unstable_by_key(|edge| edge.to);
    // `dedup_by` drops `next` when the closure returns true.
    edges.dedup_by(|next, kept| {
        let is_parallel = next.to == kept.to;
        if is_parallel {
            kept.weight += next.weight;
        }
        is_parallel
    });
}

impl Graph {
    /// The fabric's vertices under their own numbers, with rates in their greatest common unit.
    pub fn new(fabric: &Fabric) -> Self {
        let mut unit = 0;
        for link in fabric.links() {
            unit = gcd(link.rate, unit);
        }
        let mut loads = vec![0; fabric.names().len()];
        loads[..fabric.hosts()].fill(1);
        let pairs = fabric.links().iter().map(|link| Pair {
            a: link.ends[0],
            b: link.ends[1],
            weight: (link.rate / unit) as i64,
        });
        let mut graph = Self::from_pairs(loads, pairs);
        graph.drop_dead_ends();
        graph
    }

    fn from_pairs(loads: Vec<i64>, pairs: impl Iterator<Item = Pair>) -> Self {
        let mut edges = vec![Vec::new(); loads.len()];
        for Pair { a, b, weight } in pairs {
            if a != b {
                edges[a].push(Edge { to: b, weight });
                edges[b].push(Edge { to: a, weight });
            }
        }
        for list in &mut edges {
            merge_parallel(list);
        }
        Self {
            edges,
            loads,
            dead_ends: Vec::new(),
        }
    }

    /// Detaches switches that lead to no host. A job on part of a machine leaves many.
    fn drop_dead_ends(&mut self) {
        let mut degrees: Vec<usize> = self.edges.iter().map(Vec::len).collect();
        let mut dead: Vec<usize> = (0..self.vertices())
            .filter(|&vertex| self.loads[vertex] == 0 && degrees[vertex] == 1)
            .collect();
        while let Some(switch) = dead.pop() {
            degrees[switch] = 0;
            let edges = std::mem::take(&mut self.edges[switch]);
            let Some(last_edge) = edges.iter().find(|edge| degrees[edge.to] > 0) else {
                continue;
            };
            let anchor = last_edge.to;
            self.dead_ends.push(DeadEnd { switch, anchor });
            degrees[anchor] -= 1;
            if self.loads[anchor] == 0 && degrees[anchor] == 1 {
                dead.push(anchor);
            }
        }
        let alive: Vec<bool> = self.edges.iter().map(|list| !list.is_empty()).collect();
        for list in &mut self.edges {
            list.retain(|edge| alive[edge.to]);
        }
    }

    /// Puts each detached switch on the side of the vertex that it hung from, so that its links are
    /// not cut.
    pub fn settle_dead_ends(&self, sides: &mut [bool]) {
        for dead_end in self.dead_ends.iter().rev() {
            sides[dead_end.switch] = sides[dead_end.anchor];
        }
    }

    /// The graph in which each vertex `v` has become part of `groups[v]`.
    pub fn contract(&self, groups: &[usize]) -> Self {
        let count = groups.iter().max().map_or(0, |last| last + 1);
        let mut loads = vec![0; count];
        for (&group, load) in groups.iter().zip(&self.loads) {
            loads[group] += load;
        }
        let pairs = self.pairs().map(|Pair { a, b, weight }| Pair {
            a: groups[a],
            b: groups[b],
            weight,
        });
        Self::from_pairs(loads, pairs)
    }

    /// Every edge once, from its lower end.
    pub fn pairs(&self) -> impl Iterator<Item = Pair> {
        self.edges.iter().enumerate().flat_map(|(a, list)| {
            let upward = list.iter().filter(move |edge| a < edge.to);
            upward.map(move |edge| Pair {
                a,
                b: edge.to,
                weight: edge.weight,
            })
        })
    }

    pub fn vertices(&self) -> usize {
        self.loads.len()
    }

    /// Vertices and edges together: a measure of the cost of one pass.
    pub fn size(&self) -> usize {
        self.vertices() + self.edges.iter().map(Vec::len).sum::<usize>() / 2
    }

    /// The number of hosts in the whole graph.
    pub fn total_load(&self) -> i64 {
        self.loads.iter().sum()
    }

    pub fn largest_load(&self) -> i64 {
        self.loads.iter().copied().max().unwrap_or(0)
    }

    /// The weight of all of a vertex's edges.
    pub fn weight_at(&self, vertex: usize) -> i64 {
        self.edges[vertex].iter().map(|edge| edge.weight).sum()
    }

    /// The weight of a vertex's edges to the other side.
    pub fn crossing(&self, vertex: usize, sides: &[bool]) -> i64 {
        self.edges[vertex]
            .iter()
            .filter(|edge| sides[edge.to] != sides[vertex])
            .map(|edge| edge.weight)
            .sum()
    }

    /// The number of edges from `start` to each vertex, or [`UNREACHED`].
    pub fn steps_from(&self, start: usize) -> Vec<i64> {
        let mut steps = vec![UNREACHED; self.vertices()];
        let mut queue = VecDeque::from([start]);
        steps[start] = 0;
        while let Some(vertex) = queue.pop_front() {
            for edge in &self.edges[vertex] {
                if steps[edge.to] > steps[vertex] + 1 {
                    steps[edge.to] = steps[vertex] + 1;
                    queue.push_back(edge.to);
                }
            }
        }
        steps
    }
}
