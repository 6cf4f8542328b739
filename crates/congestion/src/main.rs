//! What a job suffers from its neighbours, by GPCNeT's method: random rings on a quiet network, and under load.

mod canary;
mod congestor;
#[allow(unsafe_code)]
mod exposed;
mod load;
mod roles;
mod sampler;

use canary::{Canary, TESTS};
use harness::{Common, Device, Job, Program, Result, Shared, refuse};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use record::json;

/// For one test.
const SECONDS: f64 = 2.5;

#[derive(clap::Args)]
struct Flags {
    /// Measure the impact of congestors on 80% of the nodes
    #[arg(long)]
    load: bool,
    /// Chooses the rings, and which nodes congest
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

fn main() -> std::process::ExitCode {
    let program = Program::network(
        "congestion",
        "Random rings on a quiet network, and the impact of congestion on them",
    );
    harness::main(
        Program {
            ignores: &[Shared::Sizes],
            ..program
        },
        run,
    )
}

/// The ranks of each color, in the order of their keys. Every rank calls this.
fn split(comm: &SimpleCommunicator, place: Option<[usize; 2]>) -> Option<SimpleCommunicator> {
    let color = place.map_or(Color::undefined(), |[color, _]| {
        Color::with_value(color as i32)
    });
    comm.split_by_color_with_key(color, place.map_or(0, |[_, key]| key as i32))
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    if common.device.is_some_and(|device| device != Device::Host) {
        refuse!("--device: congestion uses host memory only");
    }
    let least_nodes = if flags.load { roles::LEAST_NODES } else { 2 };
    let can_run = job.decide(|root| {
        let can_run = root.layout().nodes() >= least_nodes;
        if !can_run {
            root.skip(
                if flags.load { "Load" } else { "Quiet" },
                &format!("needs {least_nodes} nodes"),
            );
        }
        Ok(can_run)
    })?;
    if !can_run {
        return Ok(());
    }
    // A rank's node and its number there. Rank k of every node makes a communicator, so all traffic leaves its node.
    let seat = job.assign(|root| {
        let layout = root.layout().clone();
        let ppn = (0..layout.nodes())
            .map(|node| layout.ranks_on(node).len())
            .min()
            .unwrap_or(1);
        root.note(format_args!(
            "{} nodes, {ppn} ranks on each, seed {}",
            layout.nodes(),
            flags.seed
        ));
        root.warn(
            (ppn * layout.nodes() < layout.size())
                .then(|| format!("nodes differ in ranks, so only {ppn} of each take part")),
        );
        root.record
            .details
            .insert("seed".to_owned(), json!(flags.seed));
        let mut seats = vec![None; layout.size()];
        for node in 0..layout.nodes() {
            layout
                .ranks_on(node)
                .iter()
                .zip(0..ppn)
                .for_each(|(&rank, local)| seats[rank] = Some([local, node]));
        }
        Ok(seats)
    })?;
    let budget = common.budget(SECONDS);
    if flags.load {
        return load::run(job, seat, budget, flags.seed);
    }

    let all = split(job.world(), seat.map(|_| [0, 0]));
    let mut canary = Canary::new(
        job,
        split(job.world(), seat).zip(all),
        budget,
        flags.seed,
        seat,
    )?;
    let nodes = job.decide(|root| Ok(root.layout().nodes()))?;
    job.report(|root| root.line(canary::HEADING));
    for test in TESTS {
        let outcome = canary.as_mut().map(|canary| canary.measure(test));
        job.rest(canary.is_none());
        job.check(
            "payload",
            canary.as_mut().and_then(|canary| canary.failure.take()),
        );
        job.report(|root| match outcome.flatten() {
            Some(timing) => root.publish(
                test.with_superbench_names(test.figure(&timing, nodes, "quiet")),
                canary::line,
            ),
            None => root.skip(test.title, "this MPI has no one-sided communication here"),
        });
    }
    Ok(())
}
