//! The latency or the bandwidth of one-sided operations, between pingpong's pairs.

mod access;
mod declaration;

use access::Access;
use declaration::{DECLARATION, Flags};
use getranks::PairCase;
use harness::pairs::{self, Pair};
use harness::{Common, Job, Result, Root, Timing, Unit, refuse};
use record::fields;

const SIZES: [usize; 3] = [8, 4096, 65536];
/// The default time for one operation at one size.
const SECONDS: f64 = 1.0;

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_format(&flags.output);
    job.use_device(common)?;
    let accesses = accesses(common, flags)?;
    let budget = common.budget(SECONDS);
    for access in &accesses {
        job.decide(|root| pairs::check_every_case(root, access.bytes, access.buffers()))?;
    }
    let probes = pairs::probe_distances(job, budget)?;
    if let Some(root) = job.root() {
        let heading = match flags.window {
            Some(_) => "Bandwidth(GB/s)",
            None => "Latency(us)",
        };
        root.line(format_args!(
            "{:>12} {:>14} {:>8}  {heading}",
            "Comm type", "operation", "msize"
        ));
    }
    let measure = |job: &mut Job, ranks, access: &Access| access.measure(job, ranks, budget);
    pairs::sweep(job, &probes, &accesses, measure, publish)
}

/// What was asked for, each once.
fn accesses(common: &Common, flags: &Flags) -> Result<Vec<Access>> {
    let mut sizes = common.sizes_or(&SIZES);
    // An MPI may return at once from an operation on no bytes, whose time would pass for a latency.
    sizes.retain(|&size| size > 0);
    if sizes.is_empty() {
        refuse!("--sizes: an operation on no bytes need not reach its target; give 1 or more");
    }
    let mut accesses = Vec::new();
    for &kind in &flags.operations {
        for &size in &sizes {
            let access = Access::new(kind, size, flags.window.map(usize::from));
            if access.window_bytes() > i32::MAX as usize {
                refuse!(
                    "--sizes and --window ask for {} bytes at the target; the limit is {}",
                    access.window_bytes(),
                    i32::MAX
                );
            }
            if !accesses.contains(&access) {
                accesses.push(access);
            }
        }
    }
    Ok(accesses)
}

fn publish(root: &mut Root, case: PairCase, pair: &Pair, access: &Access, timing: &Option<Timing>) {
    let name = case.name();
    let Some(timing) = timing else {
        if !root.record.skipped.iter().any(|skip| skip.case == name) {
            root.skip(name, "this MPI has no one-sided communication here");
        }
        return;
    };
    let operation = access.kind.name();
    let size = access.bytes;
    let mut params = fields! {"operation": operation, "size": size};
    let unit = match access.window {
        Some(window) => {
            params.extend(fields! {"window": window});
            Unit::Bandwidth(access.window_bytes() as f64)
        }
        None => Unit::Latency,
    };
    let mut figure = timing.figure(unit, name, params, Vec::new());
    pair.describe(root, case, &mut figure);
    root.publish(figure, |figure| {
        format!("{name:>12} {operation:>14} {size:8}: {:10.4}", figure.value)
    });
}
