//! Point-to-point latency between two ranks of one node, of the nearest nodes, and of the farthest.

use getranks::probe::{self, Probe};
use getranks::{PairCase, Rank};
use harness::{Budget, Clock, Common, Job, Pattern, Program, Result, Timing, Unit};
use mpi::traits::*;
use record::{fields, json};

const SIZES: [usize; 3] = [0, 4096, 65536];
const SECONDS: f64 = 2.0;
const PROBE_SECONDS: f64 = 0.04;

#[derive(clap::Args)]
struct Flags {}

fn main() -> std::process::ExitCode {
    harness::main(Program::network("pingpong", "Half the round trip between two ranks, in microseconds"), run)
}

fn run(job: &mut Job, common: &Common, _: &Flags) -> Result<()> {
    job.use_device(common)?;
    let (sizes, budget) = (common.sizes_or(&SIZES), common.budget(SECONDS));
    let largest = sizes.iter().copied().max().unwrap_or(0);
    // Whatever can be refused is refused before the first figure.
    job.decide(|root| {
        for pair in PairCase::ALL.map(|case| root.site.pair(case, &[])) {
            let Ok(pair) = pair? else { continue };
            let bytes = |rank| if pair.ranks.contains(&rank) { 2 * largest as u128 } else { 0 };
            root.require_memory(&format!("messages of {largest} bytes"), bytes)?;
        }
        Ok(())
    })?;
    let probes = probe_distances(job, budget.glance(PROBE_SECONDS))?;
    job.report(|root| root.line(format_args!("{:>12} {:>6}  {:>10}", "Comm type", "msize", "Latency(us)")));

    for case in PairCase::ALL {
        let (mut hosts, mut details) = Default::default();
        let ranks = job.decide(|root| {
            let Ok(pair) = root.site.pair(case, &probes)?.inspect_err(|reason| root.skip(case.name(), reason)) else {
                return Ok(None);
            };
            let [a, b] = pair.ranks.map(|rank| format!("rank {rank} on {}", root.layout().host_of(rank)));
            let hops = pair.hops.map_or(String::new(), |hops| format!(", hops {hops}"));
            root.note(format_args!("{}: {a} and {b}{hops}", case.name()));
            root.caution(pair.warning);
            hosts = root.layout().hosts_of(pair.ranks);
            details = fields! {"ranks": pair.ranks, "hops": pair.hops, "by_hand": pair.by_hand};
            Ok(Some(pair.ranks))
        })?;
        let Some(ranks) = ranks else { continue };
        for &size in &sizes {
            let timing = round_trips(job, ranks, size, budget)?;
            job.report(|root| {
                let mut figure = timing.figure(Unit::HalfRoundTrip, case.name(), fields! {"size": size}, hosts.clone());
                figure.details = details.clone();
                root.publish(figure, |figure| format!("{:>12} {size:6}: {:10.4}", figure.case, figure.value));
            });
        }
    }
    Ok(())
}

/// Times round trips between two ranks while the rest sleep, and checks what arrived.
fn round_trips(job: &mut Job, [first, second]: [Rank; 2], size: usize, budget: Budget) -> Result<Timing> {
    let rank = job.rank();
    let peer = (rank == first).then_some(second).or((rank == second).then_some(first));
    let mut buffers = job.buffers(if peer.is_some() { 2 } else { 0 }, size)?;
    let mut failure = None;
    let timing = job.with_team(peer.zip(buffers.first_chunk_mut()), |team, (peer, [outgoing, incoming])| {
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
fn probe_distances(job: &mut Job, budget: Budget) -> Result<Vec<Probe>> {
    let mut probes = Vec::new();
    loop {
        let pairs: Vec<([usize; 2], [Rank; 2])> = job.decide(|root| {
            let layout = root.layout();
            let pairs = if root.site.needs_probe() { probe::next_pairs(layout.nodes(), &probes) } else { Vec::new() };
            Ok(pairs.into_iter().map(|nodes| (nodes, nodes.map(|node| layout.ranks_on(node)[0]))).collect())
        })?;
        if pairs.is_empty() {
            break;
        }
        for (nodes, ranks) in pairs {
            probes.push(Probe { nodes, latency: round_trips(job, ranks, 0, budget)?.singles.p50 });
        }
    }
    if !probes.is_empty() {
        job.report(|root| {
            root.note(format_args!("no topology: Nearest and Farthest are from a probe of {} pairs", probes.len()));
            root.record.topology.source = "probe".to_owned();
            root.record.topology.details.insert("pairs_probed".to_owned(), json!(probes.len()));
        });
    }
    Ok(probes)
}
