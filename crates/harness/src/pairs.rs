//! The pairs within a node, between the nearest nodes and between the farthest: what pingpong and
//! onesided share.

use crate::{Budget, Clock, Job, Pattern, Result, Root, Timing};
use getranks::probe::{self, Probe};
use getranks::{PairCase, Rank};
use mpi::traits::*;
use record::{Measurement, fields, json};
use serde::{Deserialize, Serialize};

/// The time for one pair of a probe.
const PROBE_SECONDS: f64 = 0.04;

/// The two ranks of a case.
#[derive(Serialize, Deserialize)]
pub struct Pair {
    /// The first starts each operation.
    pub ranks: [Rank; 2],
    /// The switches between their nodes, where the topology tells.
    hops: Option<u32>,
    /// Whether the placement file chose them.
    by_hand: bool,
}

/// Two nodes whose distance is to be measured, and the first rank of each.
#[derive(Serialize, Deserialize)]
struct PairToProbe {
    nodes: [usize; 2],
    ranks: [Rank; 2],
}

impl Pair {
    /// Adds to a figure who took part in it.
    pub fn describe(&self, root: &Root, case: PairCase, figure: &mut Measurement) {
        figure.hosts = root.layout().hosts_of(self.ranks);
        let details = fields! {"ranks": self.ranks, "hops": self.hops};
        figure.details.extend(details);
        figure.set_by_hand(self.by_hand);
        if case == PairCase::Intranode {
            figure.set_within_node();
        }
    }
}

/// Refuses a bad placement, or so many messages for each rank of a pair as do not fit in memory.
pub fn check_every_case(root: &Root, size: usize, messages: usize) -> Result<()> {
    for case in PairCase::ALL {
        let Ok(pair) = root.site.pair(case, &[])? else {
            continue;
        };
        let bytes_of_rank = |rank| {
            if pair.ranks.contains(&rank) {
                (messages * size) as u128
            } else {
                0
            }
        };
        root.require_memory(&format!("messages of {size} bytes"), bytes_of_rank)?;
    }
    Ok(())
}

/// Measures each case's pair with `measure`, one of `settings` at a time, and gives rank 0 each
/// result to `publish`. Where two cases have one pair, as in a job of two nodes, they share its
/// figures.
pub fn sweep<S, T>(
    job: &mut Job,
    probes: &[Probe],
    settings: &[S],
    mut measure: impl FnMut(&mut Job, [Rank; 2], &S) -> Result<T>,
    mut publish: impl FnMut(&mut Root, PairCase, &Pair, &S, &T),
) -> Result<()> {
    let mut measured_ranks = None;
    let mut results = Vec::new();
    for case in PairCase::ALL {
        let Some(pair) = job.decide(|root| choose_pair(root, case, probes))? else {
            continue;
        };
        if measured_ranks != Some(pair.ranks) {
            measured_ranks = Some(pair.ranks);
            results.clear();
        } else if let Some(root) = job.root() {
            root.note("that is the same pair, so it is not measured again");
        }
        for (index, setting) in settings.iter().enumerate() {
            if index == results.len() {
                results.push(measure(job, pair.ranks, setting)?);
            }
            if let Some(root) = job.root() {
                publish(root, case, &pair, setting, &results[index]);
            }
        }
    }
    Ok(())
}

/// Chooses a case's ranks and names them, or says why the case is skipped.
fn choose_pair(root: &mut Root, case: PairCase, probes: &[Probe]) -> Result<Option<Pair>> {
    let pair = match root.site.pair(case, probes)? {
        Ok(pair) => pair,
        Err(reason) => {
            root.skip(case.name(), reason);
            return Ok(None);
        }
    };
    let [first, second] = pair
        .ranks
        .map(|rank| format!("rank {rank} on {}", root.layout().host_of(rank)));
    let mut note = format!("{}: {first} and {second}", case.name());
    if let Some(hops) = pair.hops {
        note += &format!(", hops {hops}");
    }
    root.note(note);
    root.caution(pair.warning);
    Ok(Some(Pair {
        ranks: pair.ranks,
        hops: pair.hops,
        by_hand: pair.by_hand,
    }))
}

/// Times round trips between two ranks while the rest sleep, and checks what arrived.
pub fn round_trips(
    job: &mut Job,
    [first, second]: [Rank; 2],
    size: usize,
    budget: Budget,
) -> Result<Timing> {
    let rank = job.rank();
    let takes_part = rank == first || rank == second;
    let mut buffers = job.buffers(if takes_part { 2 } else { 0 }, size)?;
    let part = match &mut buffers[..] {
        [outgoing, incoming] => Some((outgoing, incoming)),
        _ => None,
    };
    let mut failure = None;
    let timing = job.with_team(part, |team, (outgoing, incoming)| {
        let peer = if rank == first { second } else { first };
        outgoing.fill(Pattern::Bytes(rank as u64));
        incoming.expect(Pattern::Bytes(peer as u64));
        let other = job.world().process_at_rank(peer as i32);
        let timing = if rank == first {
            team.measure(budget, Clock::Own, || {
                other.send(outgoing);
                other.receive_into_with_tag(incoming, 0);
            })
        } else {
            team.measure(budget, Clock::Own, || {
                other.receive_into_with_tag(incoming, 0);
                other.send(outgoing);
            })
        };
        failure = incoming.verify(Pattern::Bytes(peer as u64), peer);
        timing
    });
    if size > 0 {
        job.check("payload", failure);
    }
    Ok(timing)
}

/// The latencies from which getranks chooses the pairs, where no topology tells it the distances.
pub fn probe_distances(job: &mut Job, budget: Budget) -> Result<Vec<Probe>> {
    let budget = budget.trial(PROBE_SECONDS);
    let mut probes = Vec::new();
    loop {
        let pairs = job.decide(|root| Ok(next_pairs_to_probe(root, &probes)))?;
        if pairs.is_empty() {
            break;
        }
        for pair in pairs {
            let timing = round_trips(job, pair.ranks, 0, budget)?;
            probes.push(Probe {
                nodes: pair.nodes,
                latency: timing.singles.p50,
            });
        }
    }
    if let Some(root) = job.root()
        && !probes.is_empty()
    {
        root.note(format_args!(
            "no topology: Nearest and Farthest are from a probe of {} pairs",
            probes.len()
        ));
        let topology = &mut root.record.topology;
        topology.source = "probe".to_owned();
        topology
            .details
            .insert("pairs_probed".to_owned(), json!(probes.len()));
    }
    Ok(probes)
}

/// The pairs to measure after these. There are none once the probe is done, or if none is needed.
fn next_pairs_to_probe(root: &Root, probes: &[Probe]) -> Vec<PairToProbe> {
    if !root.site.needs_probe() {
        return Vec::new();
    }
    let layout = root.layout();
    let mut pairs = Vec::new();
    for nodes in probe::next_pairs(layout.nodes(), probes) {
        let ranks = nodes.map(|node| layout.ranks_on(node)[0]);
        pairs.push(PairToProbe { nodes, ranks });
    }
    pairs
}
