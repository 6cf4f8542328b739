//! A scan of a machine whose nodes have several adapters. Each rail is scanned as a machine of its
//! own, with the others quiet, and then a sample of pairs crosses between rails.

mod across;
mod one_rail;
mod swaps;
mod verdict;

use crate::figures::{Figures, Pair};
use crate::{Coverage, Detail, Groups, Peers};
use getranks::Fabric;
use getranks::forwarding::Tables;
use record::{PairMap, Part, Suspect};

/// An adapter that has a rank. The pairs of a scan of rails are of these.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// Its node's number in the job.
    pub node: usize,
    /// Its rail's number.
    pub rail: usize,
    /// What its node calls it.
    pub adapter: String,
    /// Its cable among the links of the topology, if that has it.
    pub cable: Option<usize>,
}

/// What is known of a rail beforehand.
#[derive(Clone, Debug)]
pub struct RailName {
    /// What most nodes call its adapter.
    pub name: String,
    /// The rate that they state. Only rails of one rate are compared.
    pub gbits_per_s: f64,
}

/// What measures pairs of endpoints: MPI, NCCL, or a model.
pub trait RailBench {
    /// Measures disjoint pairs at once, and gives their figures in order. `so_far` is what has been
    /// found, in case this round never ends.
    fn measure(&mut self, pairs: &[Pair], so_far: &[Suspect]) -> Vec<Figures>;
    /// The same for latency alone, which takes little time.
    fn latencies_us(&mut self, pairs: &[Pair]) -> Vec<f64>;
    /// Makes these endpoints note their adapters' byte counters.
    fn start_counting(&mut self, endpoints: &[usize]);
    /// For each of them, why the counters do not show the traffic since then, if they do not.
    fn doubts(&mut self, endpoints: &[usize]) -> Vec<Option<String>>;
}

/// A topology whose hosts are the job's nodes.
#[derive(Clone, Copy)]
pub struct RailTopology<'a> {
    /// The hosts, switches and links.
    pub fabric: &'a Fabric,
    /// Whether its links are single cables.
    pub detail: Detail,
    /// Whether it gives a host one link, which then stands for a like link on every rail.
    pub is_of_each_rail: bool,
    /// Reads the routes of one rail's fabric, if they are known.
    pub routes: &'a dyn Fn(&Fabric) -> Option<Tables>,
}

/// What a scan of rails is to do.
#[derive(Clone, Copy)]
pub struct RailRequest<'a> {
    /// The job's nodes.
    pub hosts: &'a [String],
    /// Its rails.
    pub rails: &'a [RailName],
    /// Its adapters, in the order of the nodes. A node has at most one on a rail.
    pub endpoints: &'a [Endpoint],
    /// The topology, if one is known.
    pub topology: Option<RailTopology<'a>>,
    /// Whether an endpoint can be measured with one of another rail.
    pub can_cross: bool,
    /// As in a [`Request`](crate::Request).
    pub tolerance: f64,
    /// Likewise, for each rail.
    pub most_rounds: Option<usize>,
    /// Likewise.
    pub all_pairs: bool,
}

impl RailRequest<'_> {
    /// An endpoint as a part of the machine.
    pub fn part(&self, endpoint: usize) -> Part {
        let endpoint = &self.endpoints[endpoint];
        Part::Adapter {
            host: self.hosts[endpoint.node].clone(),
            name: endpoint.adapter.clone(),
        }
    }

    /// By rail and node: the endpoint there.
    fn grid(&self) -> Vec<Vec<Option<usize>>> {
        let mut grid = vec![vec![None; self.hosts.len()]; self.rails.len()];
        for (number, endpoint) in self.endpoints.iter().enumerate() {
            grid[endpoint.rail][endpoint.node] = Some(number);
        }
        grid
    }

    /// The nodes in an order that keeps those of a switch together.
    fn nodes_in_a_row(&self) -> Vec<usize> {
        if let Some(topology) = self.topology {
            return topology.fabric.hosts_by_locality();
        }
        let mut row: Vec<usize> = (0..self.hosts.len()).collect();
        row.sort_by_cached_key(|&node| base::hostlist::natural_order(&self.hosts[node]));
        row
    }
}

/// What the scan of one rail shows.
pub struct RailScan {
    /// The rail's number.
    pub rail: usize,
    /// Its nodes.
    pub hosts: Vec<String>,
    /// The groups that they form.
    pub groups: Option<Groups>,
    /// The median figures, nearest pairs first.
    pub peers: Vec<Peers>,
    /// What was crossed.
    pub coverage: Coverage,
    /// The rounds of the scan itself, and those that checked what it showed.
    pub rounds: usize,
    /// See `rounds`.
    pub check_rounds: usize,
    /// How far below its peers a pair had to be.
    pub margin: f64,
    /// Whether all its pairs met.
    pub is_of_all_pairs: bool,
    /// Whether the topology had its cables.
    pub has_topology: bool,
    /// The slow pairs that there was no time to measure again.
    pub unsettled_pairs: usize,
}

/// What a scan of rails shows.
#[derive(Default)]
pub struct RailDiagnosis {
    /// The rails that had two endpoints or more.
    pub scans: Vec<RailScan>,
    /// The medians of the pairs between rails.
    pub across: Option<Peers>,
    /// Why there are none, if that is worth saying.
    pub not_across: Option<String>,
    /// The parts at fault.
    pub suspects: Vec<Suspect>,
    /// The endpoints that get no verdict, because their traffic may have gone another way.
    pub unproven: Vec<(usize, String)>,
    /// Two endpoints between which wrong data arrived.
    pub corrupt_pair: Option<Pair>,
    /// For each two nodes, the figures of their worst rail.
    pub map: Option<PairMap>,
}

/// Scans the rails in turn, and then across them.
pub fn scan_rails(request: RailRequest, bench: &mut dyn RailBench) -> RailDiagnosis {
    let mut diagnosis = RailDiagnosis::default();
    let mut grid = request.grid();
    // A cable on another rail's switch would spoil the scan of its own.
    for (endpoint, suspect) in swaps::find(&request, &grid, bench) {
        let endpoint = &request.endpoints[endpoint];
        grid[endpoint.rail][endpoint.node] = None;
        diagnosis.suspects.push(suspect);
    }

    let mut map = crate::matrix::Map::new(&request.nodes_in_a_row(), request.hosts);
    for (rail, by_node) in grid.iter().enumerate() {
        let endpoints: Vec<usize> = by_node.iter().flatten().copied().collect();
        if endpoints.len() > 1 {
            one_rail::scan(&request, rail, &endpoints, bench, &mut map, &mut diagnosis);
        }
    }
    diagnosis.map = Some(map.finish());
    verdict::compare_rails(&request, &mut diagnosis);
    if request.can_cross {
        across::sample(&request, &grid, bench, &mut diagnosis);
    }
    verdict::merge(&request, &mut diagnosis.suspects);
    diagnosis
}
