//! Each node by itself. In a job of all nodes the servers are the limit, and hide a slow client.

use crate::cases::{Bench, Failed};
use crate::data::{self, TRANSFER_BYTES};
use crate::declaration::{BANDWIDTH, Flags};
use crate::pace::{Done, Limit};
use crate::report::{self, Unit};
use base::hostlist;
use base::stats::{self, Pick};
use harness::{Layout, Root};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use record::{Part, Subject, Suspect};
use std::collections::BTreeMap;

const CASES: [&str; 2] = ["write alone", "read alone"];
/// A turn has this share of a case's time, and at most so many seconds.
const SHARE_OF_TIME: f64 = 0.25;
const LONGEST_TURN: f64 = 3.0;
/// A doubtful node is named if it is slow so many times more, each beside a good one.
const REPEATS: usize = 3;
const MOST_DOUBTS: usize = 16;
/// Nodes that together reach this share of the job's rate may have been held by the servers.
const SATURATED: f64 = 0.8;

/// A node's MB/s in each of the [`CASES`].
type Rates = [f64; 2];

/// A node that is slow in a case, and a usual one that has as many ranks.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Doubt {
    node: usize,
    good: usize,
    case: usize,
}

/// The nodes by their number of ranks, since only those with as many are alike.
fn kinds(layout: &Layout) -> Vec<Vec<usize>> {
    let mut kinds: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for node in 0..layout.nodes() {
        kinds
            .entry(layout.ranks_on(node).len())
            .or_default()
            .push(node);
    }
    kinds.into_values().collect()
}

/// The worst case of each node that is beyond the tolerance. The worst node is first.
fn doubts(layout: &Layout, rates: &[Rates], tolerance: f64) -> Vec<Doubt> {
    let ratio = |doubt: &Doubt| rates[doubt.node][doubt.case] / rates[doubt.good][doubt.case];
    let mut doubts = Vec::new();
    for nodes in kinds(layout) {
        let usual = [0, 1].map(|case| {
            let median = stats::median_by(&nodes, |&&node| rates[node][case], Pick::Upper);
            *median.expect("a kind has a node")
        });
        for &node in &nodes {
            let [writing, reading] = [0, 1].map(|case| Doubt {
                node,
                good: usual[case],
                case,
            });
            let worst = if ratio(&reading) < ratio(&writing) {
                reading
            } else {
                writing
            };
            if ratio(&worst) < 1.0 - tolerance {
                doubts.push(worst);
            }
        }
    }
    doubts.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    doubts
}

struct Turns<'a, 'b> {
    bench: &'a mut Bench<'b>,
    node: usize,
    /// The ranks of this node.
    comm: SimpleCommunicator,
    limit: Limit,
}

impl Turns<'_, '_> {
    /// Each of the chosen nodes writes files and reads them back, past its cache.
    fn take(&mut self, is_chosen: bool) -> Result<[Done; 2], Failed> {
        let own = self
            .bench
            .own_file(self.bench.job.rank(), self.bench.scratch.has_direct_io);
        let mut written = Done::default();
        let mut read = Done::default();
        if is_chosen {
            written = data::write(&self.comm, &own, self.limit);
            data::forget(&own.path);
        }
        self.bench.settle(CASES[0], &written, None)?;
        if is_chosen {
            read = data::read(&self.comm, &own, written.count);
        }
        self.bench.settle(CASES[1], &read, None)?;
        if is_chosen {
            let _ = std::fs::remove_file(&own.path);
        }
        self.bench.job.rest(true);
        Ok([written, read])
    }

    /// Every node's rates, on rank 0.
    fn survey(&mut self, turns: usize) -> Result<Vec<Rates>, Failed> {
        let mut own = Default::default();
        for turn in 0..turns {
            // Neighbours share switches, and so take different turns.
            let is_chosen = self.node % turns == turn;
            let done = self.take(is_chosen)?;
            if is_chosen {
                own = done;
            }
        }
        let is_uncached = self.bench.scratch.is_direct_uncached;
        let mut rates = Vec::new();
        self.bench.job.collect(&own, |root, all| {
            let layout = root.layout();
            rates.extend((0..layout.nodes()).map(|node| rates_of(layout, node, &all)));
            if !is_uncached && report::was_cached(all.iter().map(|both| &both[1]), TRANSFER_BYTES) {
                let text = "read alone measured each node's memory or cache".to_owned();
                root.record.add_blind_spot(&text);
                root.caution(Some(text));
            }
        });
        Ok(rates)
    }

    /// One node's rates with no other at work, on rank 0.
    fn alone(&mut self, node: usize) -> Result<Rates, Failed> {
        let done = self.take(self.node == node)?;
        let mut rates = Rates::default();
        self.bench.job.collect(&done, |root, all| {
            rates = rates_of(root.layout(), node, &all)
        });
        Ok(rates)
    }
}

fn rates_of(layout: &Layout, node: usize, by_rank: &[[Done; 2]]) -> Rates {
    [0, 1].map(|case| {
        let ranks = layout
            .ranks_on(node)
            .iter()
            .map(|&rank| &by_rank[rank][case]);
        report::rate(ranks, Unit::Bytes(TRANSFER_BYTES))
    })
}

fn publish(root: &mut Root, rates: &[Rates]) {
    let hosts = root.layout().hosts().to_vec();
    for (case, name) in CASES.into_iter().enumerate() {
        let values = stats::sorted(rates.iter().map(|rates| rates[case]));
        let slowest = rates.iter().position(|rates| rates[case] == values[0]);
        root.line(format_args!(
            "{name:14} {:14.1} MB/s   nodes {:.1} ({}) to {:.1}",
            stats::percentile(&values, 0.5, Pick::Lower),
            values[0],
            hosts[slowest.expect("it is one of them")],
            values[values.len() - 1]
        ));
        for (host, rates) in hosts.iter().zip(rates) {
            let figure = root
                .record
                .results
                .push_mut(BANDWIDTH.measured(name, rates[case]));
            figure.set_subject(Subject::Host(host.clone()));
        }
    }
}

/// What keeps a run without suspects from clearing every client.
fn blind_spots(root: &Root, rates: &[Rates], turns: usize, unchecked: &[Doubt]) -> Vec<String> {
    let layout = root.layout();
    let names =
        |nodes: Vec<usize>| hostlist::brief(nodes.iter().map(|&node| &layout.hosts()[node]));
    let mut all = Vec::new();
    let odd: Vec<usize> = kinds(layout)
        .into_iter()
        .filter(|nodes| nodes.len() == 1)
        .flatten()
        .collect();
    if !odd.is_empty() {
        all.push(format!(
            "no other client has as many ranks as {}",
            names(odd)
        ));
    }
    if !unchecked.is_empty() {
        let nodes = names(unchecked.iter().map(|doubt| doubt.node).collect());
        all.push(format!(
            "{nodes} were slow clients once, and were not measured again"
        ));
    }
    let together = layout.nodes().div_ceil(turns);
    let usual = stats::median(rates.iter().map(|rates| rates[0]), Pick::Upper).unwrap_or(0.0);
    let of_job = root
        .record
        .results
        .iter()
        .find(|figure| figure.case == "write");
    // Even a lone client can outrun a small server.
    let may_be_held = match of_job {
        Some(job) => together as f64 * usual > SATURATED * job.value,
        None => together > 1,
    };
    if may_be_held {
        let remedy = if together > 1 {
            "; give more --turns"
        } else {
            ""
        };
        all.push(format!(
            "the servers may have held the clients back, so only one under {usual:.0} MB/s could show{remedy}"
        ));
    }
    all
}

/// Measures each node, and names those that are slow again and again.
pub fn run(bench: &mut Bench, flags: &Flags) -> Result<(), Failed> {
    let tolerance = flags.tolerance;
    let places = bench.job.assign(|root| {
        let layout = root.layout();
        Ok((0..layout.size())
            .map(|rank| [layout.node_of(rank), layout.nodes()])
            .collect())
    });
    let [node, nodes] = places.expect("nothing is refused");
    if nodes == 1 {
        bench
            .job
            .report(|root| root.note("one node: no client to compare it with"));
        return Ok(());
    }
    let turns = nodes.min(flags.turns as usize);
    let comm = bench
        .job
        .world()
        .split_by_color(Color::with_value(node as i32));
    // Only the nodes of one turn have files at once.
    let room = bench.room_for(TRANSFER_BYTES) * (turns as u64 / 2);
    let mut limit = bench.limit(room);
    limit.seconds = limit
        .seconds
        .map(|seconds| LONGEST_TURN.min(SHARE_OF_TIME * seconds));
    let mut team = Turns {
        bench,
        node,
        comm: comm.expect("every rank has a color"),
        limit,
    };

    let mut rates = team.survey(turns)?;
    let all = team
        .bench
        .job
        .decide(|root| Ok(doubts(root.layout(), &rates, tolerance)));
    let all = all.expect("nothing is refused");
    let (checked, unchecked) = all.split_at(all.len().min(MOST_DOUBTS));
    let mut suspects = Vec::new();
    for doubt in checked {
        let mut own = Vec::new();
        let mut good = Vec::new();
        for _ in 0..REPEATS {
            own.push(team.alone(doubt.node)?[doubt.case]);
            good.push(team.alone(doubt.good)?[doubt.case]);
        }
        team.bench.job.report(|root| {
            let own = stats::sorted(own);
            let good = stats::sorted(good);
            // The others' rates may be from turns that they shared, so this keeps their scale.
            let share = own[REPEATS / 2] / good[REPEATS / 2];
            rates[doubt.node][doubt.case] = share * rates[doubt.good][doubt.case];
            if own[REPEATS - 1] < (1.0 - tolerance) * good[0] {
                let hosts = root.layout().hosts();
                let evidence = format!(
                    "{} ran at {:.1} MB/s, {:.0}% of {}'s, and was slow {} times running",
                    CASES[doubt.case],
                    own[REPEATS / 2],
                    100.0 * own[REPEATS / 2] / good[REPEATS / 2],
                    hosts[doubt.good],
                    REPEATS + 1
                );
                suspects.push(Suspect::new(Part::host(&hosts[doubt.node]), evidence));
            } else if own[REPEATS / 2] < (1.0 - tolerance) * good[REPEATS / 2] {
                let host = &root.layout().hosts()[doubt.node];
                let text = format!("{host} is too noisy to tell whether it is a slow client");
                root.note(&text);
                root.record.add_blind_spot(&text);
            }
        });
    }
    team.bench.job.report(|root| {
        publish(root, &rates);
        for text in blind_spots(root, &rates, turns, unchecked) {
            root.note(&text);
            root.record.add_blind_spot(&text);
        }
        for suspect in &suspects {
            root.line(suspect.line());
        }
        root.record.set_suspects(&suspects);
    });
    Ok(())
}

#[cfg(test)]
#[test]
fn a_node_is_doubted_for_its_worst_case_against_nodes_with_as_many_ranks() {
    let layout = Layout::new("a a b b c c d".split(' '));
    let rates = [[100.0, 200.0], [70.0, 100.0], [101.0, 190.0], [50.0, 90.0]];
    let expected = Doubt {
        node: 1,
        good: 2,
        case: 1,
    };
    assert_eq!(doubts(&layout, &rates, 0.2), [expected]);
}
