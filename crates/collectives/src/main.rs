//! The latency of collective operations on the world, its copy, its halves and its quarters, and ALCF's verdict.

mod operation;
mod parts;
mod report;
mod verdict;

use harness::timing::{Batch, Estimate, percentiles};
use harness::{Budget, Clock, Common, Job, Program, Result, Team, Timing, refuse};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use operation::{Call, Kind, Operation};
use parts::Lane;
use report::Figures;
use serde::{Deserialize, Serialize};
use verdict::Comparison;

/// The default time for one operation on all communicators.
const SECONDS: f64 = 2.0;

#[derive(clap::Args)]
struct Flags {
    /// The operations to time, each at every one of --sizes
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        ignore_case = true,
        default_value = "barrier,broadcast,allreduce"
    )]
    operations: Vec<Kind>,
    /// Exit with status 1 when acceptance fails
    #[arg(long)]
    strict: bool,
}

/// One rank's times for one operation in one lane.
#[derive(Serialize, Deserialize)]
struct Timings {
    latency: Timing,
    /// For a broadcast: the time until the last rank has the data, and the most that the clocks can disagree.
    completion: Option<(Timing, f64)>,
}

fn main() -> std::process::ExitCode {
    harness::main(
        Program::network(
            "collectives",
            "The latency of collective operations, in microseconds",
        ),
        run,
    )
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_device(common)?;
    let operations = operations(job, common, flags)?;
    let (comms, parts) = parts::split(job)?;
    let (team, lanes) = (Team::new(job.world().duplicate()), Lane::all(job.size()));
    let mut figures: Vec<Vec<Figures>> = parts.iter().map(|_| Vec::new()).collect();
    let mut comparisons = vec![Vec::new(); lanes.len() - 1];
    let comparison_count = operations.len() * comparisons.len();

    for operation in operations {
        let (timings, rounds) = measure(job, &team, &comms, operation, common.budget(SECONDS))?;
        job.collect(&timings, |root, all| {
            parts
                .iter()
                .zip(&mut figures)
                .for_each(|(part, list)| list.push(Figures::new(root, part, operation, &all)));
        });
        for ((&lane, times), list) in lanes.iter().zip(&rounds).skip(1).zip(&mut comparisons) {
            list.push(Comparison::new(
                operation.name(),
                lane,
                times,
                &rounds[0],
                comparison_count,
            ));
        }
    }

    job.report(|root| {
        parts
            .iter()
            .zip(figures)
            .for_each(|(part, figures)| report::part(root, part, figures));
        let failed = report::acceptance(root, &comparisons);
        if flags.strict {
            root.check(
                "acceptance",
                (!failed.is_empty()).then(|| format!("{} failed", failed.join(", "))),
            );
        }
    });
    Ok(())
}

/// The operations that were asked for, once all are known to fit.
fn operations(job: &mut Job, common: &Common, flags: &Flags) -> Result<Vec<Operation>> {
    let mut operations: Vec<Operation> = Vec::new();
    for &kind in &flags.operations {
        for operation in common
            .sizes_or(&kind.default_sizes())
            .into_iter()
            .map(|size| Operation::new(kind, size))
        {
            operations.extend(Some(operation).filter(|operation| !operations.contains(operation)));
        }
    }
    let ranks = job.size();
    job.decide(|root| {
        operations.iter().try_for_each(|operation| {
            let purpose = format!("{} on {ranks} ranks", operation.name());
            if let Some(bytes) = operation
                .buffer_bytes(ranks)
                .into_iter()
                .find(|&bytes| i32::try_from(bytes).is_err())
            {
                refuse!(
                    "{purpose} needs a buffer of {bytes} bytes; the limit is {}",
                    i32::MAX
                );
            }
            let in_all_lanes = [1, 2, 4]
                .into_iter()
                .flat_map(|parts| operation.buffer_bytes(ranks.div_ceil(parts)));
            let bytes = in_all_lanes.sum::<usize>() as u128;
            root.require_memory(&purpose, |_| bytes)
        })
    })?;
    Ok(operations)
}

/// This rank's timings in each lane, and the slowest rank's time for each lane and round.
fn measure(
    job: &mut Job,
    team: &Team,
    comms: &[SimpleCommunicator],
    operation: Operation,
    budget: Budget,
) -> Result<(Vec<Timings>, Vec<Vec<f64>>)> {
    // The world and its copy share buffers, so that they differ in nothing but the communicator.
    let mut calls = comms[1..]
        .iter()
        .map(|comm| Call::new(job, operation, comm))
        .collect::<Result<Vec<_>>>()?;
    let batches = team.interleave(budget, Clock::Own, comms.len(), |lane, count| {
        calls[lane.saturating_sub(1)].repeat(&comms[lane], count);
    });
    let slowest = |batches: &Vec<Batch>| {
        team.slowest(&Vec::from_iter(batches.iter().map(|batch| batch.seconds)))
    };
    let rounds = batches.iter().map(slowest).collect();

    let (mut timings, budget) = (Vec::new(), budget.share(comms.len()));
    for (lane, comm) in comms.iter().enumerate() {
        let (call, mean) = (
            &mut calls[lane.saturating_sub(1)],
            Estimate::of(&batches[lane]),
        );
        let after_batches = call.verify(comm);
        call.prepare(comm);
        let singles = team.singles(team.affordable_singles(budget, mean.seconds), || {
            call.repeat(comm, 1)
        });
        let completion = (operation.kind == Kind::Broadcast && comm.size() > 1).then(|| {
            Team::new(comm.duplicate()).completion(budget, mean.seconds, || call.repeat(comm, 1))
        });
        timings.push(Timings {
            latency: Timing {
                mean,
                singles: percentiles(&singles),
            },
            completion,
        });
        if operation.bytes > 0 {
            job.check("payload", after_batches.or_else(|| call.verify(comm)));
        }
    }
    Ok((timings, rounds))
}
