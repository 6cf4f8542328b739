//! The latency of collective operations on the world, its copy, its halves and its quarters, and
//! ALCF's verdict.

mod call;
mod declaration;
mod measure;
#[allow(unsafe_code)]
mod nonblocking;
mod operation;
mod overlap;
mod parts;
mod report;
mod verdict;

use declaration::{DECLARATION, Flags};
use harness::{Common, Job, Result, Root, Team, refuse};
use mpi::traits::*;
use operation::{BufferBytes, Operation};
use parts::Lane;
use report::Figures;
use verdict::Comparison;

/// The default time for one operation on all communicators.
const SECONDS: f64 = 2.0;

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_format(&flags.output);
    job.use_device(common)?;
    let operations = operations(common, flags);
    let lanes = Lane::all(job.size(), flags.world_only);
    job.decide(|root| require_room(root, &operations, flags.world_only))?;
    let (comms, parts) = parts::split(job, lanes)?;
    let team = Team::new(job.world().duplicate());
    let budget = common.budget(SECONDS);

    // Every lane after the first is compared with the first, which is the world.
    let compared_lanes = &lanes[1..];
    let comparison_count = operations.len() * compared_lanes.len();
    let mut comparisons_of_lane = vec![Vec::new(); compared_lanes.len()];
    let mut figures_of_part = vec![Vec::new(); parts.len()];

    for operation in operations {
        let measured = measure::in_all_lanes(job, &team, &comms, operation, budget)?;
        job.collect(&measured.own, |root, timings_of_rank| {
            for (part, figures) in parts.iter().zip(&mut figures_of_part) {
                figures.push(Figures::new(root, part, operation, &timings_of_rank));
            }
        });
        let world = &measured.rounds[Lane::World.index()];
        for (&lane, comparisons) in compared_lanes.iter().zip(&mut comparisons_of_lane) {
            let times = &measured.rounds[lane.index()];
            let name = operation.name();
            comparisons.push(Comparison::new(name, lane, times, world, comparison_count));
        }
    }

    if let Some(root) = job.root() {
        for (part, figures) in parts.iter().zip(figures_of_part) {
            report::part(root, part, figures);
        }
        if !flags.world_only {
            report::acceptance(root, &comparisons_of_lane, flags.strict);
        }
    }
    Ok(())
}

/// The operations that were asked for, each once.
fn operations(common: &Common, flags: &Flags) -> Vec<Operation> {
    let mut operations = Vec::new();
    for &kind in &flags.operations {
        for size in common.sizes_or(&kind.default_sizes()) {
            let operation = Operation::new(kind, size, flags.nonblocking);
            if !operations.contains(&operation) {
                operations.push(operation);
            }
        }
    }
    operations
}

/// Refuses an operation whose buffers are beyond MPI's counts or the machine's memory.
fn require_room(root: &Root, operations: &[Operation], is_world_only: bool) -> Result<()> {
    let ranks = root.layout().size();
    for operation in operations {
        let purpose = format!("{} on {ranks} ranks", operation.name());
        let BufferBytes { send, receive } = operation.buffer_bytes(ranks);
        let largest = send.max(receive);
        if largest > i32::MAX as usize {
            refuse!(
                "{purpose} needs a buffer of {largest} bytes; the limit is {}",
                i32::MAX
            );
        }
        // A rank has buffers for the world, for its half and for its quarter.
        let mut bytes = 0;
        let splits: &[usize] = if is_world_only { &[1] } else { &[1, 2, 4] };
        for &parts in splits {
            let BufferBytes { send, receive } = operation.buffer_bytes(ranks.div_ceil(parts));
            bytes += (send + receive) as u128;
        }
        root.require_memory(&purpose, |_| bytes)?;
    }
    Ok(())
}
