//! What `--dry-run` prints: the plan on stdout, and what to expect of it on stderr.

use super::Flags;
use crate::warn;
use anyhow::Result;
use record::NodeInfo;
use record::folder::Request;
use suite::plan::Step;

pub fn print(flags: &Flags, steps: &[Step], request: &Request, here: &NodeInfo) -> Result<()> {
    print_plan(steps, request, here)?;
    if steps.iter().any(Step::lacks_topology) {
        warn(
            "with no --topology, and unless Slurm has one, the network's figures may not be the \
             worst case",
        );
    }
    if flags.duration.is_none() {
        let mut seconds = 0.0;
        for step in steps.iter().filter(|step| step.lacks(here).is_none()) {
            seconds += step.round_seconds(flags.max_parallel.into()) * step.rounds() as f64;
        }
        eprintln!(
            "A guess at the benchmarks' time, on nodes like this one: {}. Start-up and rechecks \
             come on top.",
            suite::progress::in_words(seconds)
        );
    }
    Ok(())
}

fn print_plan(steps: &[Step], request: &Request, here: &NodeInfo) -> Result<()> {
    let mut out = std::io::BufWriter::new(std::io::stdout());
    let programs = suite::agent::programs_folder()?;
    let is_here = request.hosts.iter().all(|host| host.is_local);
    let here = if is_here { Some(here) } else { None };
    for step in steps {
        // A reader that has gone away is no failure.
        if step.print(&mut out, here, &programs).is_err() {
            break;
        }
    }
    Ok(())
}
