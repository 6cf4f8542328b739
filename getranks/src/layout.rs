//! Which rank runs on which node.

use std::collections::HashMap;

/// A rank of `MPI_COMM_WORLD`.
pub type Rank = usize;

/// A job's nodes and ranks. Nodes are numbered in the order of their first ranks.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    hosts: Vec<String>,
    ranks: Vec<Vec<Rank>>,
    nodes: Vec<usize>,
}

impl Layout {
    /// The layout in which each rank, from 0, runs on the host named.
    pub fn new<'a>(host_of_rank: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut layout, mut known) = (Self::default(), HashMap::new());
        for (rank, host) in host_of_rank.into_iter().enumerate() {
            let node = *known.entry(host).or_insert_with(|| {
                layout.hosts.push(host.to_owned());
                layout.ranks.push(Vec::new());
                layout.hosts.len() - 1
            });
            layout.ranks[node].push(rank);
            layout.nodes.push(node);
        }
        layout
    }

    /// The nodes' names.
    pub fn hosts(&self) -> &[String] {
        &self.hosts
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.hosts.len()
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    /// The ranks of a node, in order.
    pub fn ranks_on(&self, node: usize) -> &[Rank] {
        &self.ranks[node]
    }

    /// The node of a rank.
    pub fn node_of(&self, rank: Rank) -> usize {
        self.nodes[rank]
    }

    /// The name of a rank's node.
    pub fn host_of(&self, rank: Rank) -> &str {
        &self.hosts[self.nodes[rank]]
    }

    /// The names of the nodes that these ranks run on, each once, in the order met.
    pub fn hosts_of(&self, ranks: impl IntoIterator<Item = Rank>) -> Vec<String> {
        let mut seen = vec![false; self.nodes()];
        let fresh = ranks
            .into_iter()
            .filter(|&rank| !std::mem::replace(&mut seen[self.nodes[rank]], true));
        fresh.map(|rank| self.host_of(rank).to_owned()).collect()
    }
}
