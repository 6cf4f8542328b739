//! All the bandwidth that one node can use, with several partners at once.

use getranks::{Rank, Star, StarUse};
use harness::survey::{self, Survey};
use harness::{Budget, Common, Direction, Job, Program, Result, Traffic, Unit, refuse};
use record::{Measurement, fields};

const SECONDS: f64 = 3.0;
/// Enough nodes to fill a reference node whose partners are slower than it, or that has several links.
const NEIGHBOR_NODES: usize = 4;

#[derive(clap::Args)]
struct Flags {
    /// Ranks on other nodes that the reference node talks to at once [default: one for each of its ranks, and at least
    /// one on each of 4 nodes]
    #[arg(long, value_name = "N", value_parser = harness::count)]
    partners: Option<usize>,
    /// Send from the reference only, in messages of 512K [default: both ways, in messages of 256K]
    #[arg(long)]
    unidirectional: bool,
    /// Take each node in turn as the reference
    #[arg(long)]
    every_node: bool,
}

fn main() -> std::process::ExitCode {
    harness::main(Program::network("aggregate", "All the bandwidth that one node can use, in GB/s"), run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_device(common)?;
    let direction = Direction::from_flag(flags.unidirectional);
    let sizes = common.bandwidth_sizes_or(if flags.unidirectional { 512 << 10 } else { 256 << 10 })?;
    let traffic = |bytes| Traffic { bytes, window: 1, direction };
    let mut survey = Survey::open(job, StarUse::Aggregate)?;
    job.decide(|root| {
        let available = survey.star().partner_ranks();
        if let Some(partners) = flags.partners.filter(|&partners| partners > available) {
            refuse!("--partners {partners}: only {available} of the job's ranks can be partners of the reference");
        }
        sizes.iter().try_for_each(|&size| traffic(size).require_memory(root, &pairs(flags, survey.star())))
    })?;
    job.report(|root| if flags.every_node { root.note_shared_memory() } else { survey.introduce(root) });

    for size in sizes {
        let at_reference = |job: &mut Job, survey: &Survey, budget| measure(job, survey, flags, traffic(size), budget);
        let figures = match flags.every_node {
            true => survey.every_node(job, common, at_reference)?,
            false => vec![at_reference(job, &survey, common.budget(SECONDS))?],
        };
        job.report(|root| {
            let partners = &figures[0].params["partners"];
            root.note(format_args!("{}, msize {size}, partners {partners}", direction.name()));
            survey::publish(root, figures, "aggregate", " GB/s");
        });
    }
    Ok(())
}

fn pairs(flags: &Flags, star: &Star) -> Vec<[Rank; 2]> {
    let derived = star.reference.len().max(star.neighbors.len().min(NEIGHBOR_NODES));
    // Neighbours that the offeror names are all meant to take part.
    let derived = if star.neighbors_by_hand { derived.max(star.neighbors.len()) } else { derived };
    star.spread(flags.partners.unwrap_or(derived))
}

/// Only rank 0's figure is whole.
fn measure(job: &mut Job, survey: &Survey, flags: &Flags, traffic: Traffic, budget: Budget) -> Result<Measurement> {
    let (mut chosen, mut ppn) = (Vec::new(), 0);
    job.report(|_| {
        chosen = pairs(flags, survey.star());
        ppn = survey.star().reference.len().min(chosen.len());
    });
    let timing = traffic.measure(job, budget, &chosen)?;
    let unit = Unit::Bandwidth(traffic.messages(chosen.len()) * traffic.bytes as f64);
    let params = fields! {"size": traffic.bytes, "ppn": ppn, "partners": chosen.len()};
    let mut figure = timing.figure(unit, traffic.direction.name(), params, Vec::new());
    job.report(|root| survey.describe(root, &chosen, &mut figure));
    Ok(figure)
}
