//! What each rank reports at start-up, and what rank 0 concludes from all the reports.

use getranks::{Layout, hostlist};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The most hardware threads that one core is taken to have.
const THREADS_PER_CORE: usize = 4;
/// A sum such as 1/3 + 1/3 + 1/3 gets this much more, so that it cannot round to less than 1.
const ROUNDING: f64 = 1e-9;

/// One rank's account of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub host: String,
    pub host_source: String,
    /// Equal for ranks that share a kernel, and so its cores and memory.
    pub machine: String,
    pub cpus: Vec<usize>,
    /// The adapter that it is kept to.
    pub adapter: Option<String>,
    pub available_bytes: u64,
    pub slurm_address: Option<launch::slurm::Address>,
    pub transport: crate::transport::Evidence,
    /// The CPUs' worth of time that its control group allows, if that is less than it has CPUs.
    pub cpu_quota: Option<usize>,
}

/// A rank's place on its machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalPlace {
    /// The name of its node.
    pub host: String,
    /// Its number among the ranks of its node.
    pub local_rank: usize,
    /// Its share of the CPUs that it may run on, which other ranks may have too. At least 1.
    pub threads: usize,
}

/// The ranks that share a kernel.
#[derive(Debug)]
pub struct Machine {
    pub ranks: Vec<usize>,
    pub available_bytes: u64,
}

/// Every rank's report, and the nodes and machines that they make up.
pub struct Census {
    pub layout: Layout,
    pub machines: Vec<Machine>,
    pub reports: Vec<Report>,
}

impl Census {
    pub fn new(reports: Vec<Report>) -> Self {
        let mut machines: BTreeMap<&str, Machine> = BTreeMap::new();
        for (rank, report) in reports.iter().enumerate() {
            let machine = machines.entry(&report.machine).or_insert(Machine {
                ranks: Vec::new(),
                available_bytes: 0,
            });
            machine.ranks.push(rank);
            machine.available_bytes = machine.available_bytes.max(report.available_bytes);
        }
        let mut machines = machines.into_values().collect_vec();
        machines.sort_by_key(|machine| machine.ranks[0]);
        let mut layout = Layout::new(reports.iter().map(|report| report.host.as_str()));
        layout.set_adapters(
            reports
                .iter()
                .map(|report| report.adapter.clone())
                .collect(),
        );
        Self {
            layout,
            machines,
            reports,
        }
    }

    /// The number of ranks on a rank's node, which share its container.
    fn ranks_beside(&self, rank: usize) -> usize {
        self.layout.ranks_on(self.layout.node_of(rank)).len()
    }

    /// The CPUs that each rank gets when each CPU is divided among the ranks that may use it.
    fn shares(&self) -> Vec<f64> {
        let mut shares = vec![0.0; self.reports.len()];
        for machine in &self.machines {
            let ranks_on_cpu = machine
                .ranks
                .iter()
                .flat_map(|&rank| &self.reports[rank].cpus)
                .counts();
            for &rank in &machine.ranks {
                let cpus = &self.reports[rank].cpus;
                let share: f64 = cpus.iter().map(|cpu| 1.0 / ranks_on_cpu[cpu] as f64).sum();
                let by_quota = match self.reports[rank].cpu_quota {
                    Some(quota) => quota as f64 / self.ranks_beside(rank) as f64,
                    None => f64::INFINITY,
                };
                shares[rank] = share.min(by_quota) + ROUNDING;
            }
        }
        shares
    }

    /// Each rank's place on its machine.
    pub fn local_places(&self) -> Vec<LocalPlace> {
        let mut places = Vec::new();
        for (rank, share) in self.shares().into_iter().enumerate() {
            let ranks_of_node = self.layout.ranks_on(self.layout.node_of(rank));
            places.push(LocalPlace {
                host: self.layout.host_of(rank).to_owned(),
                local_rank: ranks_of_node.partition_point(|&other| other < rank),
                threads: (share as usize).max(1),
            });
        }
        places
    }

    /// What makes these ranks' figures doubtful. Ranks that run threads are meant to have several
    /// CPUs.
    pub fn warnings(&self, threaded: bool) -> Vec<String> {
        let mut crowded = Vec::new();
        let mut unbound = Vec::new();
        for (rank, share) in self.shares().into_iter().enumerate() {
            let cpus = self.reports[rank].cpus.len();
            if share < 1.0 {
                crowded.push(rank);
            } else if cpus > THREADS_PER_CORE || cpus as f64 > share {
                // It may run on more than one core, or on another rank's.
                unbound.push(rank);
            }
        }

        let mut warnings = Vec::new();
        if !crowded.is_empty() {
            warnings.push(format!(
                "more ranks than cores on {}: the figures measure the scheduler; give each rank a \
                 core",
                self.host_list(&crowded)
            ));
        }
        if threaded {
            return warnings;
        }
        if !unbound.is_empty() {
            warnings.push(format!(
                "ranks on {} are not bound to a core: the figures may measure the scheduler; use \
                 mpirun --bind-to core or srun --cpu-bind=cores",
                self.host_list(&unbound)
            ));
        }
        if let Some(machine) = self.machine_of_several_nodes() {
            warnings.push(format!(
                "nodes {} are one machine: traffic between them crosses no physical network",
                self.host_list(&machine.ranks)
            ));
        }
        warnings
    }

    /// The first machine whose ranks give more than one node's name, as containers do.
    fn machine_of_several_nodes(&self) -> Option<&Machine> {
        self.machines.iter().find(|machine| {
            let mut nodes = machine.ranks.iter().map(|&rank| self.layout.node_of(rank));
            !nodes.all_equal()
        })
    }

    /// The nodes of these ranks, as a short list for a message.
    fn host_list(&self, ranks: &[usize]) -> String {
        hostlist::brief(self.layout.hosts_of(ranks.iter().copied()))
    }

    /// The CPUs of each rank on the first node, as lists such as `0-3,8`.
    pub fn binding(&self) -> Vec<String> {
        self.layout
            .ranks_on(0)
            .iter()
            .map(|&rank| hardware::fold_cpus(&self.reports[rank].cpus))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The census of ranks that each have a host, a machine and some CPUs.
    fn census(ranks: &[(&str, &str, std::ops::Range<usize>)]) -> Census {
        let report = |(host, machine, cpus): &(&str, &str, std::ops::Range<usize>)| Report {
            host: host.to_string(),
            machine: machine.to_string(),
            cpus: cpus.clone().collect(),
            ..Report::default()
        };
        Census::new(ranks.iter().map(report).collect())
    }

    #[test]
    fn ranks_divide_the_cpus_that_they_share() {
        let census = census(&[
            ("a", "A", 0..9),
            ("b", "B", 0..4),
            ("a", "A", 0..9),
            ("b", "B", 4..6),
            ("a", "A", 0..9),
        ]);
        let local_places: Vec<_> = census
            .local_places()
            .iter()
            .map(|place| (place.local_rank, place.threads))
            .collect();
        assert_eq!(local_places, [(0, 3), (0, 4), (1, 3), (1, 2), (2, 3)]);
        assert_eq!(census.binding(), ["0-8"; 3]);
    }

    #[test]
    fn ranks_divide_a_containers_quota() {
        let mut census = census(&[("a", "A", 0..32), ("a", "A", 32..64)]);
        for (quota, threads, warnings) in [(8, 4, 0), (1, 1, 1)] {
            for report in &mut census.reports {
                report.cpu_quota = Some(quota);
            }
            assert_eq!(census.local_places()[1].threads, threads);
            assert_eq!(census.warnings(true).len(), warnings);
        }
    }

    #[test]
    fn crowded_unbound_and_imagined_nodes_draw_warnings() {
        let bound = census(&[("a", "A", 0..2), ("a", "A", 2..4)]);
        assert!(bound.warnings(false).is_empty());
        for (ranks, warning) in [
            (
                [("a", "A", 0..1), ("a", "A", 0..1)],
                "more ranks than cores on a",
            ),
            (
                [("a", "A", 0..2), ("a", "A", 0..2)],
                "ranks on a are not bound",
            ),
            (
                [("a", "A", 0..1), ("b", "B", 0..64)],
                "ranks on b are not bound",
            ),
            (
                [("a", "A", 0..1), ("b", "A", 1..2)],
                "nodes a,b are one machine",
            ),
        ] {
            let found = census(&ranks).warnings(false);
            assert_eq!(found.len(), 1, "{found:?}");
            assert!(found[0].starts_with(warning), "{found:?}");
        }
        let threaded = census(&[("a", "A", 0..8), ("a", "A", 0..8)]);
        assert!(threaded.warnings(true).is_empty());
    }
}
