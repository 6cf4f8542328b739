//! What each rank reports at start-up, and what rank 0 concludes from all the reports.

use getranks::{Layout, hostlist};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// One rank's account of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub host: String,
    pub host_source: String,
    /// Equal for ranks that share a kernel, and so its cores and memory.
    pub machine: String,
    pub cpus: Vec<usize>,
    pub available_bytes: u64,
    pub slurm_address: Option<[String; 2]>,
}

/// A rank's place on its machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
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
        let mut machines = Vec::from_iter(machines.into_values());
        machines.sort_by_key(|machine| machine.ranks[0]);
        Self {
            layout: Layout::new(reports.iter().map(|report| report.host.as_str())),
            machines,
            reports,
        }
    }

    /// For each rank, the CPUs' worth that it gets when each CPU is divided among the ranks that may use it.
    fn shares(&self) -> Vec<f64> {
        let mut shares = vec![0.0; self.reports.len()];
        for machine in &self.machines {
            let mut users: BTreeMap<usize, f64> = BTreeMap::new();
            let cpus = machine
                .ranks
                .iter()
                .flat_map(|&rank| &self.reports[rank].cpus);
            cpus.for_each(|&cpu| *users.entry(cpu).or_default() += 1.0);
            for &rank in &machine.ranks {
                shares[rank] = self.reports[rank]
                    .cpus
                    .iter()
                    .map(|cpu| 1.0 / users[cpu])
                    .sum::<f64>()
                    + 1e-9;
            }
        }
        shares
    }

    pub fn seats(&self) -> Vec<Seat> {
        let seat = |(rank, share): (usize, f64)| Seat {
            host: self.layout.host_of(rank).to_owned(),
            local_rank: self
                .layout
                .ranks_on(self.layout.node_of(rank))
                .partition_point(|&other| other < rank),
            threads: (share as usize).max(1),
        };
        self.shares().into_iter().enumerate().map(seat).collect()
    }

    /// What makes these ranks' figures doubtful. Ranks that run threads are meant to have several CPUs.
    pub fn warnings(&self, threaded: bool) -> Vec<String> {
        let hosts = |ranks: Vec<usize>| {
            Some(hostlist::brief(self.layout.hosts_of(ranks))).filter(|list| !list.is_empty())
        };
        let those = |test: &dyn Fn(usize) -> bool| {
            hosts((0..self.reports.len()).filter(|&rank| test(rank)).collect())
        };
        let shares = self.shares();
        let crowded = those(&|rank| shares[rank] < 1.0).map(|hosts| {
            format!("more ranks than cores on {hosts}: the figures measure the scheduler; give each rank a core")
        });
        // A core has at most a few hardware threads. A rank that may roam further, or onto another's, is not bound.
        let roams = |rank: usize| {
            self.reports[rank].cpus.len() > 4 || self.reports[rank].cpus.len() as f64 > shares[rank]
        };
        let unbound = those(&|rank| !threaded && shares[rank] >= 1.0 && roams(rank)).map(|hosts| {
            format!(
                "ranks on {hosts} are not bound to a core: the figures may measure the scheduler; \
                 use mpirun --bind-to core or srun --cpu-bind=cores"
            )
        });
        let nodes = |machine: &Machine| {
            BTreeSet::from_iter(machine.ranks.iter().map(|&rank| self.layout.node_of(rank)))
        };
        let shared = self
            .machines
            .iter()
            .find(|machine| !threaded && nodes(machine).len() > 1);
        let imagined = shared
            .and_then(|machine| hosts(machine.ranks.clone()))
            .map(|hosts| format!("nodes {hosts} are one machine: traffic between them crosses no physical network"));
        [crowded, unbound, imagined].into_iter().flatten().collect()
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
        let seats: Vec<_> = census
            .seats()
            .iter()
            .map(|seat| (seat.local_rank, seat.threads))
            .collect();
        assert_eq!(seats, [(0, 3), (0, 4), (1, 3), (1, 2), (2, 3)]);
        assert_eq!(census.binding(), ["0-8"; 3]);
    }

    #[test]
    fn crowded_unbound_and_imagined_nodes_draw_warnings() {
        for (ranks, warning) in [
            ([("a", "A", 0..2), ("a", "A", 2..4)], ""),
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
            assert!(
                found.len() == usize::from(!warning.is_empty())
                    && found.concat().starts_with(warning),
                "{found:?}"
            );
        }
        assert!(
            census(&[("a", "A", 0..8), ("a", "A", 0..8)])
                .warnings(true)
                .is_empty()
        );
    }
}
