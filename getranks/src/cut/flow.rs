//! The least cut between two given sets of hosts, by Dinic's maximum flow.
//!
//! petgraph's version takes time in proportion to the whole graph for each path, and a large fabric
//! has a path a host.

use super::graph::{Graph, Pair};
use std::collections::VecDeque;

const SOURCE: usize = 0;
const SINK: usize = 1;
const FIRST_SWITCH: usize = 2;
const UNREACHED: u32 = u32::MAX;

/// Arcs come in pairs: `arc ^ 1` runs the other way.
struct Network {
    arcs_from: Vec<Vec<usize>>,
    /// The vertex that each arc leads to.
    heads: Vec<usize>,
    /// The flow that each arc can still take.
    room: Vec<i64>,
}

pub struct LeastCut {
    /// The capacity is in the unit of the graph's weights.
    pub capacity: i64,
    /// The side of every vertex of the graph.
    pub sides: Vec<bool>,
}

/// The least cut that parts the hosts on side `false` from those on side `true`.
pub fn least_cut(graph: &Graph, host_sides: &[bool], spare: Option<usize>) -> LeastCut {
    // In the network, all the hosts of a side are one vertex.
    let hosts = host_sides.len();
    let place = |vertex: usize| match host_sides.get(vertex) {
        Some(false) => SOURCE,
        Some(true) => SINK,
        None => FIRST_SWITCH + vertex - hosts,
    };
    let mut network = Network {
        arcs_from: vec![Vec::new(); FIRST_SWITCH + graph.vertices() - hosts],
        heads: Vec::new(),
        room: Vec::new(),
    };
    for Pair { a, b, weight } in graph.pairs() {
        if Some(a) != spare && Some(b) != spare {
            network.add_arc(place(a), place(b), weight);
            network.add_arc(place(b), place(a), weight);
        }
    }
    let mut capacity = 0;
    loop {
        let levels = network.levels();
        if levels[SINK] == UNREACHED {
            let mut sides: Vec<bool> = (0..graph.vertices())
                .map(|vertex| levels[place(vertex)] == UNREACHED)
                .collect();
            graph.settle_dead_ends(&mut sides);
            return LeastCut { capacity, sides };
        }
        capacity += network.saturate(&levels);
    }
}

impl Network {
    fn add_arc(&mut self, tail: usize, head: usize, room: i64) {
        self.arcs_from[tail].push(self.heads.len());
        self.heads.push(head);
        self.room.push(room);
    }

    /// Each vertex's distance from the source, along arcs that have room.
    fn levels(&self) -> Vec<u32> {
        let mut levels = vec![UNREACHED; self.arcs_from.len()];
        let mut queue = VecDeque::from([SOURCE]);
        levels[SOURCE] = 0;
        while let Some(vertex) = queue.pop_front() {
            for &arc in &self.arcs_from[vertex] {
                if self.room[arc] > 0 && levels[self.heads[arc]] == UNREACHED {
                    levels[self.heads[arc]] = levels[vertex] + 1;
                    queue.push_back(self.heads[arc]);
                }
            }
        }
        levels
    }

    /// Fills every shortest path, and returns the flow added.
    fn saturate(&mut self, levels: &[u32]) -> i64 {
        // For each vertex, this counts the arcs from it that are known to lead nowhere.
        let mut tried = vec![0; levels.len()];
        let mut path: Vec<usize> = Vec::new();
        let mut added = 0;
        loop {
            let vertex = path.last().map_or(SOURCE, |&arc| self.heads[arc]);
            if vertex == SINK {
                let flow = path.iter().map(|&arc| self.room[arc]).min().unwrap_or(0);
                for arc in path.drain(..) {
                    self.room[arc] -= flow;
                    self.room[arc ^ 1] += flow;
                }
                added += flow;
            } else if let Some(&arc) = self.arcs_from[vertex].get(tried[vertex]) {
                if self.room[arc] > 0 && levels[self.heads[arc]] == levels[vertex] + 1 {
                    path.push(arc);
                } else {
                    tried[vertex] += 1;
                }
            } else if let Some(dead_end) = path.pop() {
                tried[self.heads[dead_end ^ 1]] += 1;
            } else {
                return added;
            }
        }
    }
}
