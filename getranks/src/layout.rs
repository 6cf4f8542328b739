//! Which rank runs on which node.

use indexmap::IndexMap;

/// A rank of `MPI_COMM_WORLD`.
pub type Rank = usize;

/// A job's nodes and ranks. Nodes are numbered in the order of their first ranks.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    hosts: Vec<String>,
    ranks_of_node: Vec<Vec<Rank>>,
    node_of_rank: Vec<usize>,
    /// By rank, or empty.
    adapters: Vec<Option<String>>,
}

impl Layout {
    /// The layout in which each rank, from 0, runs on the host named.
    pub fn new<'a>(host_of_rank: impl IntoIterator<Item = &'a str>) -> Self {
        let mut ranks_of_host: IndexMap<&str, Vec<Rank>> = IndexMap::new();
        let mut node_of_rank = Vec::new();
        for (rank, host) in host_of_rank.into_iter().enumerate() {
            let entry = ranks_of_host.entry(host);
            node_of_rank.push(entry.index());
            entry.or_default().push(rank);
        }
        Self {
            hosts: ranks_of_host.keys().map(|&host| host.to_owned()).collect(),
            ranks_of_node: ranks_of_host.into_values().collect(),
            node_of_rank,
            adapters: Vec::new(),
        }
    }

    /// Says which adapter each rank is kept to, if any.
    pub fn set_adapters(&mut self, adapters: Vec<Option<String>>) {
        self.adapters = adapters;
    }

    /// The adapter that a rank is kept to.
    pub fn adapter_of(&self, rank: Rank) -> Option<&str> {
        self.adapters.get(rank)?.as_deref()
    }

    /// The first rank of a node that is kept to this adapter.
    pub fn rank_at(&self, node: usize, adapter: &str) -> Option<Rank> {
        let mut ranks = self.ranks_on(node).iter().copied();
        ranks.find(|&rank| self.adapter_of(rank) == Some(adapter))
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
        self.node_of_rank.len()
    }

    /// The ranks of a node, in order.
    pub fn ranks_on(&self, node: usize) -> &[Rank] {
        &self.ranks_of_node[node]
    }

    /// The node of a rank.
    pub fn node_of(&self, rank: Rank) -> usize {
        self.node_of_rank[rank]
    }

    /// The name of a rank's node.
    pub fn host_of(&self, rank: Rank) -> &str {
        &self.hosts[self.node_of(rank)]
    }

    /// The names of the nodes that these ranks run on, each once, in the order met.
    pub fn hosts_of(&self, ranks: impl IntoIterator<Item = Rank>) -> Vec<String> {
        let mut seen = vec![false; self.nodes()];
        let mut hosts = Vec::new();
        for rank in ranks {
            let node = self.node_of(rank);
            if !seen[node] {
                seen[node] = true;
                hosts.push(self.hosts[node].clone());
            }
        }
        hosts
    }
}
