//! The least cut between two given sets of hosts, by Dinic's maximum flow.
//!
//! petgraph's version takes time in proportion to the whole graph for each path, and a large fabric has a path a host.

use super::graph::Graph;
use std::collections::VecDeque;

const SOURCE: usize = 0;
const SINK: usize = 1;
const UNREACHED: u32 = u32::MAX;

/// Arcs come in pairs: `arc ^ 1` runs the other way.
struct Network {
    arcs_from: Vec<Vec<usize>>,
    heads: Vec<usize>,
    room: Vec<i64>,
}

/// The least capacity that parts the hosts on side `false` from those on side `true`, and every vertex's side.
pub fn least_cut(graph: &Graph, hosts: &[bool], spare: Option<usize>) -> (i64, Vec<bool>) {
    // All the hosts of a side are one vertex.
    let place = |vertex: usize| {
        hosts
            .get(vertex)
            .map_or_else(|| 2 + vertex - hosts.len(), |&side| usize::from(side))
    };
    let arcs_from = vec![Vec::new(); 2 + graph.vertices() - hosts.len()];
    let mut network = Network {
        arcs_from,
        heads: Vec::new(),
        room: Vec::new(),
    };
    for (a, b, weight) in graph
        .each_edge()
        .filter(|&(a, b, _)| Some(a) != spare && Some(b) != spare)
    {
        for (tail, head) in [(a, b), (b, a)] {
            network.arcs_from[place(tail)].push(network.heads.len());
            network.heads.push(place(head));
            network.room.push(weight);
        }
    }
    let mut capacity = 0;
    loop {
        let levels = network.levels();
        if levels[SINK] == UNREACHED {
            let mut sides: Vec<bool> = (0..graph.vertices())
                .map(|v| levels[place(v)] == UNREACHED)
                .collect();
            graph.settle_dead_ends(&mut sides);
            return (capacity, sides);
        }
        capacity += network.saturate(&levels);
    }
}

impl Network {
    fn levels(&self) -> Vec<u32> {
        let (mut levels, mut queue) = (
            vec![UNREACHED; self.arcs_from.len()],
            VecDeque::from([SOURCE]),
        );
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
        let (mut tried, mut path, mut added) = (vec![0; levels.len()], Vec::<usize>::new(), 0);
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
