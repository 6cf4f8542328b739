//! The groups of nodes that the figures show: nearer to each other than to the rest.

use crate::scan::{Metric, Scan, steps};
use getranks::{Builder, Fabric, Rates, hostlist};

/// Of the pairs inside groups, at least this share are near; of those between, at most this.
const INSIDE: f64 = 0.9;
const BETWEEN: f64 = 0.02;

/// Two or more groups, each of two or more nodes.
#[derive(Clone, Debug)]
pub struct Groups {
    /// Each node's group. One that is near to none, as a slow host is, has none.
    pub(crate) of_node: Vec<Option<usize>>,
    pub(crate) count: usize,
    pub(crate) metric: Metric,
}

fn ones(bits: impl Iterator<Item = u64>) -> usize {
    bits.map(|word| word.count_ones() as usize).sum()
}

impl Groups {
    /// The groups by bandwidth or else by latency, if a whole scan shows any.
    pub(crate) fn find(scan: &Scan, tolerance: f64) -> Option<Self> {
        let by = |metric| Self::by(scan, metric, tolerance);
        (scan.is_whole() && scan.nodes() >= 4)
            .then(|| by(Metric::Bandwidth).or_else(|| by(Metric::Latency)))?
    }

    fn by(scan: &Scan, metric: Metric, tolerance: f64) -> Option<Self> {
        let nodes = scan.nodes();
        let mut best = vec![0; nodes];
        scan.pairs().for_each(|pair| {
            pair.nodes
                .iter()
                .for_each(|&node| best[node] = scan.level(metric, pair).max(best[node]))
        });
        let least_near = f64::from(*best.select_nth_unstable(nodes / 2).1) + steps(1.0 - tolerance);

        let mut near = vec![vec![0_u64; nodes.div_ceil(64)]; nodes];
        let near_pairs = scan
            .pairs()
            .filter(|&pair| f64::from(scan.level(metric, pair)) >= least_near)
            .map(|pair| pair.nodes);
        for [a, b] in near_pairs.chain((0..nodes).map(|node| [node, node])) {
            near[a][b / 64] |= 1 << (b % 64);
            near[b][a / 64] |= 1 << (a % 64);
        }
        let is_near = |a: usize, b: usize| near[a][b / 64] >> (b % 64) & 1 == 1;
        // Two nodes belong together when they share most of their near nodes, so one stray figure joins no groups.
        let are_alike = |a: usize, b: usize| {
            let both = || near[a].iter().zip(&near[b]);
            2 * ones(both().map(|(x, y)| x & y)) > ones(both().map(|(x, y)| x | y))
        };
        let (mut of_node, mut count, mut inside, mut near_inside) = (vec![None; nodes], 0, 0, 0);
        for seed in 0..nodes {
            let is_free = |node: &usize| of_node[*node].is_none() && of_node[seed].is_none();
            let members = Vec::from_iter(
                (0..nodes)
                    .filter(is_free)
                    .filter(|&node| are_alike(seed, node)),
            );
            if members.len() > 1 {
                members.iter().for_each(|&node| of_node[node] = Some(count));
                count += 1;
                inside += members.len() * (members.len() - 1);
                near_inside += members
                    .iter()
                    .map(|&a| members.iter().filter(|&&b| a != b && is_near(a, b)).count())
                    .sum::<usize>();
            }
        }
        let near_between = ones(near.iter().flatten().copied()) - nodes - near_inside;
        let is_clear = near_inside as f64 >= INSIDE * inside as f64
            && near_between as f64 <= BETWEEN * (nodes * (nodes - 1) - inside) as f64
            && 2 * of_node.iter().flatten().count() > nodes;
        (count > 1 && is_clear).then_some(Self {
            of_node,
            count,
            metric,
        })
    }

    /// The nodes, group by group.
    pub fn order(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.of_node.len());
        order.sort_by_key(|&node| self.of_node[node].unwrap_or(usize::MAX));
        order
    }

    /// Each group's hosts, folded.
    pub fn host_lists(&self, hosts: &[String]) -> Vec<String> {
        let mut lists = vec![Vec::new(); self.count];
        hosts
            .iter()
            .zip(&self.of_node)
            .for_each(|(host, group)| group.iter().for_each(|&group| lists[group].push(host)));
        lists.into_iter().map(hostlist::fold).collect()
    }

    /// A switch for each group, under one more. A node with no group is put in the first.
    pub(crate) fn fabric(&self, hosts: &[String]) -> getranks::Result<Fabric> {
        let mut builder = Builder::default();
        for (host, group) in hosts.iter().zip(&self.of_node) {
            let switch = builder.switch(&format!("group{}", group.unwrap_or(0) + 1))?;
            builder.attach(host, switch, None)?;
        }
        for group in 1..=self.count {
            let ends = [
                builder.switch(&format!("group{group}"))?,
                builder.switch("top")?,
            ];
            builder.link(ends[0], ends[1], None)?;
        }
        builder.finish(Rates::Unknown)
    }

    /// The text of a `topology.conf`.
    pub fn topology_conf(groups: Option<&Self>, hosts: &[String]) -> String {
        let Some(groups) = groups else {
            return format!(
                "# The measurements show no groups.\nSwitchName=group1 Nodes={}\n",
                hostlist::fold(hosts)
            );
        };
        let lists = groups.host_lists(hosts);
        let mut text =
            "# Groups of nodes that measurements show. How they are joined is not known.\n"
                .to_owned();
        text.extend(
            lists
                .iter()
                .zip(1..)
                .map(|(list, number)| format!("SwitchName=group{number} Nodes={list}\n")),
        );
        let unplaced = hostlist::fold(
            hosts
                .iter()
                .zip(&groups.of_node)
                .filter(|(_, group)| group.is_none())
                .map(|(host, _)| host),
        );
        let mut switches = format!("group[1-{}]", lists.len());
        if !unplaced.is_empty() {
            text += &format!(
                "# These are near to no other node.\nSwitchName=unplaced Nodes={unplaced}\n"
            );
            switches += ",unplaced";
        }
        text + &format!("SwitchName=top Switches={switches}\n")
    }
}
