//! Latency and bandwidth between all pairs of nodes, and the hosts, switches and links to blame.

mod conduct;
mod probe;
mod report;
mod watchdog;

use conduct::Conductor;
use harness::{Common, Job, Pattern, Program, Refusal, Result, Root, refuse};
use linkscan::{Diagnosis, Groups, Scan, Suspect, diagnose};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use probe::Probe;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use watchdog::Watchdog;

const SIZE: usize = 1 << 20;
/// For one pair.
const SECONDS: f64 = 0.05;
const PAIR_DEADLINE_SECONDS: u64 = 60;
/// Rank 0 names a stalled pair. The other ranks wait so many times as long before they give up on rank 0.
const PATIENCE: u64 = 4;
/// A scan goes on for so many times as long as its last interim record took to write.
const WORK_PER_SAVE: u32 = 20;

#[derive(clap::Args)]
struct Flags {
    /// Run only so many of the rounds, a random sample of the pairs
    #[arg(long, value_name = "N", value_parser = harness::count, conflicts_with = "infer_topology")]
    rounds: Option<usize>,
    /// How far below its peers' bandwidth a pair is slow, as 15% or 0.15
    #[arg(long, value_name = "SHARE", default_value = "15%", value_parser = getranks::text::share)]
    tolerance: f64,
    /// Write the groups that the measurements show, as a topology.conf
    #[arg(long, value_name = "FILE")]
    infer_topology: Option<PathBuf>,
}

fn main() -> std::process::ExitCode {
    let about = "Latency and bandwidth between all pairs of nodes, and the parts to blame";
    harness::main(
        Program {
            has_watchdog: true,
            ..Program::network("linkscan", about)
        },
        run,
    )
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_device(common)?;
    let deadline = common.deadline.unwrap_or(PAIR_DEADLINE_SECONDS);
    harness::deadline::set(
        common
            .deadline
            .map_or(harness::deadline::DEFAULT_SECONDS, |seconds| {
                PATIENCE * seconds
            }),
    );
    let [bytes] = common.bandwidth_sizes_or(SIZE)?[..] else {
        refuse!("--sizes: a scan takes one size")
    };
    let takes_part = job.assign(|root| {
        if let Some(path) = &flags.infer_topology {
            record::Destination::new(path)
                .map_err(|error| Refusal(format!("cannot write {}: {error}", path.display())))?;
        }
        let layout = root.layout();
        let takes_part =
            Vec::from_iter((0..layout.size()).map(|rank| {
                layout.nodes() > 1 && layout.ranks_on(layout.node_of(rank))[0] == rank
            }));
        root.require_memory(&format!("messages of {bytes} bytes"), |rank| {
            2 * bytes as u128 * u128::from(takes_part[rank])
        })?;
        if !takes_part[0] {
            root.skip("Linkscan", "needs 2 nodes");
        }
        Ok(takes_part)
    })?;
    let (mut buffers, control) = (
        job.buffers(if takes_part { 2 } else { 0 }, bytes)?,
        job.world().duplicate(),
    );
    let mut written = Ok(());
    if let Some((mut outgoing, incoming)) = buffers.pop().zip(buffers.pop()) {
        outgoing.fill(Pattern::Bytes(job.rank() as u64));
        let mut probe = Probe {
            outgoing,
            incoming,
            bytes,
            budget: common.budget(SECONDS),
        };
        job.report(|root| written = scan(root, flags, deadline, &control, &mut probe));
        if job.rank() > 0 {
            conduct::serve(&control, &mut probe);
        }
    }
    job.rest(!takes_part);
    job.decide(|_| written)
}

/// Rank 0's part.
fn scan(
    root: &mut Root,
    flags: &Flags,
    deadline: u64,
    control: &SimpleCommunicator,
    probe: &mut Probe,
) -> Result<()> {
    let (layout, topology, bytes) = (
        root.layout().clone(),
        root.site.topology().clone(),
        probe.bytes,
    );
    let (hosts, declared) = (
        layout.hosts(),
        Some(&topology.fabric).filter(|_| topology.is_known()),
    );
    let ranks = Vec::from_iter((0..hosts.len()).map(|node| layout.ranks_on(node)[0]));
    let all = getranks::rounds::count(hosts.len());
    let rounds = flags.rounds.map_or(all, |rounds| rounds.min(all));
    root.note(format_args!(
        "{} nodes, {rounds} of {all} rounds, messages of {bytes} bytes",
        hosts.len()
    ));
    root.warn(
        (hosts.len() < 3 || rounds < 2)
            .then(|| "it takes 3 nodes and 2 rounds to tell which host is slow".to_owned()),
    );

    // The watchdog may need these at any moment, so the diagnosis, which measures, works on a scan of its own.
    let state = Mutex::new((root, Scan::new(hosts.len())));
    let lock = || state.lock().expect("a panic ends the job");
    let stalled = |pairs: &[[usize; 2]]| {
        let (root, scan) = &mut *lock();
        let mut diagnosis = diagnose(scan, hosts, declared, flags.tolerance, &mut |_| None);
        let stage = if scan.rounds() < rounds {
            format!("in round {}", scan.rounds() + 1)
        } else {
            "when measured again".to_owned()
        };
        let evidence = format!("stalled for {deadline} s {stage}");
        let suspect = |&[a, b]: &[usize; 2]| {
            Suspect::new(
                "pair",
                &format!("{} {}", layout.host_of(a), layout.host_of(b)),
                evidence.clone(),
            )
        };
        // Nothing can be confirmed now, so only the stall is blamed.
        diagnosis.suspects = pairs.iter().map(suspect).collect();
        report::publish(root, scan, &diagnosis, bytes);
        root.save_unfinished(&evidence);
    };
    let (scan, diagnosis): (Scan, Diagnosis) =
        Watchdog::during(Duration::from_secs(deadline), stalled, |watchdog| {
            let mut next_save = Instant::now();
            let mut conductor = Conductor {
                control,
                ranks: &ranks,
                probe,
                watchdog,
                reassured: next_save,
            };
            for _ in 0..rounds {
                let pairs = Vec::from_iter(
                    lock()
                        .1
                        .next_pairs()
                        .into_iter()
                        .map(|pair| pair.map(|node| ranks[node])),
                );
                let figures = conductor.measure(&pairs);
                let ((root, scan), start) = (&mut *lock(), Instant::now());
                scan.add_round(&figures);
                if start >= next_save {
                    report::record_figures(root, scan, None);
                    root.save_unfinished(&format!(
                        "only {} of {rounds} rounds had run",
                        scan.rounds()
                    ));
                    next_save = start + WORK_PER_SAVE * start.elapsed();
                }
            }
            let mut scan = lock().1.clone();
            let diagnosis = diagnose(&mut scan, hosts, declared, flags.tolerance, &mut |pair| {
                conductor.measure(&[pair.map(|node| ranks[node])]).pop()
            });
            conductor.dismiss();
            (scan, diagnosis)
        });

    report::publish(lock().0, &scan, &diagnosis, bytes);
    let conf = |path: &PathBuf| {
        record::replace(
            path,
            Groups::topology_conf(diagnosis.groups.as_ref(), hosts),
        )
    };
    flags
        .infer_topology
        .iter()
        .try_for_each(conf)
        .map_err(|error| Refusal(error.to_string()))
}
