//! The weighted graph that the cut algorithms work on.

use crate::Fabric;

#[derive(Clone, Copy)]
pub struct Edge {
    pub to: usize,
    pub weight: i64,
}

/// Parallel cables are one edge. A vertex's load is the number of hosts that it stands for.
pub struct Graph {
    pub edges: Vec<Vec<Edge>>,
    pub loads: Vec<i64>,
    /// Detached switches, each with the vertex that it hung from, outermost first.
    dead_ends: Vec<(usize, usize)>,
}

impl Graph {
    /// The fabric's vertices under their own numbers, with rates in their greatest common unit.
    pub fn new(fabric: &Fabric) -> Self {
        fn gcd(a: u64, b: u64) -> u64 {
            if b == 0 { a } else { gcd(b, a % b) }
        }
        let unit = fabric
            .links()
            .iter()
            .fold(0, |unit, link| gcd(link.rate, unit));
        let loads = (0..fabric.names().len())
            .map(|vertex| i64::from(vertex < fabric.hosts()))
            .collect();
        let edges = fabric
            .links()
            .iter()
            .map(|link| (link.ends[0], link.ends[1], (link.rate / unit) as i64));
        let mut graph = Self::from_edges(loads, edges);
        graph.drop_dead_ends();
        graph
    }

    fn from_edges(loads: Vec<i64>, undirected: impl Iterator<Item = (usize, usize, i64)>) -> Self {
        let mut edges = vec![Vec::new(); loads.len()];
        for (a, b, weight) in undirected.filter(|(a, b, _)| a != b) {
            edges[a].push(Edge { to: b, weight });
            edges[b].push(Edge { to: a, weight });
        }
        for list in &mut edges {
            list.sort_unstable_by_key(|edge| edge.to);
            list.dedup_by(|next, kept| {
                kept.weight += if next.to == kept.to { next.weight } else { 0 };
                next.to == kept.to
            });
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
        let mut dead: Vec<usize> = (0..degrees.len())
            .filter(|&v| self.loads[v] == 0 && degrees[v] == 1)
            .collect();
        while let Some(vertex) = dead.pop() {
            degrees[vertex] = 0;
            if let Some(&Edge { to, .. }) = std::mem::take(&mut self.edges[vertex])
                .iter()
                .find(|e| degrees[e.to] > 0)
            {
                self.dead_ends.push((vertex, to));
                degrees[to] -= 1;
                dead.extend((self.loads[to] == 0 && degrees[to] == 1).then_some(to));
            }
        }
        let alive: Vec<bool> = self.edges.iter().map(|list| !list.is_empty()).collect();
        self.edges
            .iter_mut()
            .for_each(|list| list.retain(|edge| alive[edge.to]));
    }

    /// Puts each detached switch on the side of the vertex that it hung from, so that its links are not cut.
    pub fn settle_dead_ends(&self, sides: &mut [bool]) {
        self.dead_ends
            .iter()
            .rev()
            .for_each(|&(switch, anchor)| sides[switch] = sides[anchor]);
    }

    /// The graph in which each vertex `v` has become part of `groups[v]`.
    pub fn contract(&self, groups: &[usize]) -> Self {
        let mut loads = vec![0; groups.iter().max().map_or(0, |last| last + 1)];
        groups
            .iter()
            .zip(&self.loads)
            .for_each(|(&group, load)| loads[group] += load);
        Self::from_edges(
            loads,
            self.each_edge()
                .map(|(a, b, weight)| (groups[a], groups[b], weight)),
        )
    }

    pub fn each_edge(&self) -> impl Iterator<Item = (usize, usize, i64)> {
        let lists = self.edges.iter().enumerate();
        lists.flat_map(|(a, list)| {
            list.iter()
                .filter(move |edge| a < edge.to)
                .map(move |e| (a, e.to, e.weight))
        })
    }

    pub fn vertices(&self) -> usize {
        self.loads.len()
    }

    /// Vertices and edges together: a measure of the cost of one pass.
    pub fn size(&self) -> usize {
        self.vertices() + self.edges.iter().map(Vec::len).sum::<usize>() / 2
    }

    /// The weight of a vertex's edges to the other side.
    pub fn crossing(&self, vertex: usize, sides: &[bool]) -> i64 {
        self.edges[vertex]
            .iter()
            .filter(|edge| sides[edge.to] != sides[vertex])
            .map(|edge| edge.weight)
            .sum()
    }

    /// The number of edges from `start` to each vertex, or `i64::MAX / 2`.
    pub fn steps_from(&self, start: usize) -> Vec<i64> {
        let (mut steps, mut queue) = (
            vec![i64::MAX / 2; self.vertices()],
            std::collections::VecDeque::from([start]),
        );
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
