//! From slow pairs to the fewest parts that explain them.

mod corruption;
mod explain;
pub mod hosts;
mod judge;
pub mod naming;
mod network;
mod rates;

pub use corruption::corrupt_parts;
pub use judge::Judge;
pub use rates::underrated_cables;

use crate::figures::{Metric, Pair, median};
use crate::network::Network;
use crate::scan::Scan;
use itertools::Itertools;
use judge::Flow;
use record::{Fault, Part, Suspect};
use std::collections::BTreeSet;

const MOST_PAIR_SUSPECTS: usize = 50;
/// The measurements that a suspect gets at the end.
const WITNESSES: usize = 7;

/// A slow flow that bears a finding out.
#[derive(Clone, Copy)]
pub struct Witness {
    pub pair: Pair,
    pub way: usize,
    /// The score of its peers.
    pub usual: f64,
}

/// A part that seems to be at fault.
pub struct Finding {
    pub part: Part,
    pub fault: Fault,
    /// The parts that no measurement tells from it.
    pub or: Vec<Part>,
    pub metric: Metric,
    pub margin: f64,
    /// Its score over that of its peers.
    pub standing: f64,
    pub witnesses: Vec<Witness>,
    /// What the evidence says before how slow it is, and after.
    pub opening: String,
    pub closing: String,
    /// The sites whose total it lowers.
    pub sites: Vec<usize>,
}

impl Finding {
    /// A finding that rests on these flows, of which there is at least one.
    fn new(judge: &Judge, part: Part, slow: &[&Flow]) -> Self {
        let spread = slow.iter().step_by(slow.len().div_ceil(WITNESSES));
        let witnesses = spread.cycle().take(WITNESSES).map(|flow| Witness {
            pair: flow.pair,
            way: flow.way,
            usual: flow.usual,
        });
        Self {
            part,
            fault: Fault::InPart,
            or: Vec::new(),
            metric: judge.norms.metric,
            margin: judge.norms.margin,
            standing: median(slow.iter().map(|flow| flow.score / flow.usual)).unwrap_or(1.0),
            witnesses: witnesses.collect(),
            opening: String::new(),
            closing: String::new(),
            sites: Vec::new(),
        }
    }

    pub fn suspect(&self) -> Suspect {
        let how_slow = match self.metric {
            Metric::Bandwidth => format!("at {:.0}% of peer bandwidth", 100.0 * self.standing),
            Metric::Latency => format!("at {:.1} times peer latency", 1.0 / self.standing),
        };
        let evidence = format!("{}{how_slow}{}", self.opening, self.closing);
        let mut suspect = Suspect::new(self.part.clone(), evidence).with_fault(self.fault);
        suspect.or = self.or.iter().map(Part::to_string).collect();
        suspect
    }
}

/// What the evidence shows.
pub struct Blame {
    pub findings: Vec<Finding>,
    /// By host.
    pub is_blamed: Vec<bool>,
    /// The lanes of the slow flows that no host explains.
    slow_lanes: BTreeSet<usize>,
    /// Whether some of those flows are unexplained, or are put down to a whole bank.
    is_vague: bool,
    /// Trunks, each with its gain in log-likelihood.
    undecided: Vec<(usize, f64)>,
}

impl Blame {
    pub fn new(scan: &Scan) -> Self {
        let mut blame = Self {
            findings: Vec::new(),
            is_blamed: vec![false; scan.network.hosts()],
            slow_lanes: BTreeSet::new(),
            is_vague: false,
            undecided: Vec::new(),
        };
        for metric in Metric::BOTH {
            blame.add(&Judge::new(scan, metric));
        }
        blame
    }

    fn add(&mut self, judge: &Judge) {
        let mut host_findings = hosts::blame(judge, &mut self.is_blamed);
        let mut flows: Vec<&Flow> = judge.flows.iter().collect();
        flows.retain(|flow| !self.is_blamed[flow.from] && !self.is_blamed[flow.to]);
        // The flows of a slow leaf's hosts say nothing of the lanes that they cross.
        let is_in_doubt = hosts::in_doubt(judge);
        for flow in &flows {
            if !flow.is_slow || is_in_doubt[flow.from] || is_in_doubt[flow.to] {
                continue;
            }
            let lanes = judge.network.lanes(flow.from, flow.to);
            self.slow_lanes.extend(lanes.iter().map(|lane| lane.number));
        }

        let mut found = network::blame(judge, flows);
        // A host that is alone on a slow switch is no fault of its own.
        host_findings.retain(|host| {
            let is_its_switch = |other: &Finding| host.or.contains(&other.part);
            !found.findings.iter().any(is_its_switch)
        });
        self.findings.extend(host_findings);
        self.findings.extend(found.findings);
        self.undecided.extend(found.undecided);
        self.is_vague |= found.names_a_bank || !found.unexplained.is_empty();
        if judge.norms.metric == Metric::Bandwidth {
            let erratic = hosts::erratic(judge, &mut found.unexplained, &mut self.is_blamed);
            self.findings.extend(erratic);
            self.findings.extend(stray_pairs(judge, &found.unexplained));
        }
    }

    /// The lanes that deserve more flows, after so many passes of that kind. At first they are all
    /// that slow flows crossed. Later a trunk must look worse with each pass.
    pub fn lanes_to_revisit(&self, network: &Network, passes: usize) -> Vec<usize> {
        if passes == 0 || (passes == 1 && self.is_vague) {
            return self.slow_lanes.iter().copied().collect();
        }
        let mut lanes = Vec::new();
        for &(trunk, gain) in &self.undecided {
            if network.tables.is_none() && gain > passes as f64 / 2.0 {
                lanes.extend([2 * trunk, 2 * trunk + 1]);
            }
        }
        lanes
    }

    /// By site: whether a finding accounts for a low total.
    pub fn explained_sites(&self, network: &Network) -> Vec<bool> {
        let mut is_explained = vec![false; network.sites.len()];
        for finding in &self.findings {
            for &site in &finding.sites {
                is_explained[site] = true;
            }
        }
        is_explained
    }
}

/// The slowest of the pairs that nothing explains.
fn stray_pairs(judge: &Judge, unexplained: &[&Flow]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let by_pair = unexplained
        .iter()
        .copied()
        .into_group_map_by(|flow| flow.pair);
    for (pair, flows) in by_pair.into_iter().sorted_by_key(|(pair, _)| *pair) {
        let [a, b] = pair.map(|host| judge.network.name(host));
        let mut finding = Finding::new(judge, Part::pair(a, b), &flows);
        finding.fault = Fault::Unexplained;
        if flows.len() == 1 {
            finding.closing = ", one way".to_owned();
        }
        findings.push(finding);
    }
    if findings.len() > MOST_PAIR_SUSPECTS {
        let all = findings.len();
        findings.sort_by(|a, b| a.standing.total_cmp(&b.standing));
        findings.truncate(MOST_PAIR_SUSPECTS);
        for finding in &mut findings {
            finding.closing += &format!("; it is one of {all} such pairs");
        }
    }
    findings
}
