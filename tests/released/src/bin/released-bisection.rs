//! The total bandwidth across the worst-case split of the job's nodes into equal halves.

use getranks::{Bisection, hostlist};
use harness::{Common, Direction, Job, Program, Result, Root, Traffic, Unit};
use record::{Fields, fields, json};

const SIZE: usize = 1 << 20;
const SECONDS: f64 = 3.0;

#[derive(clap::Args)]
struct Flags {
    /// Send from the first half to the second only
    #[arg(long)]
    unidirectional: bool,
}

fn main() -> std::process::ExitCode {
    harness::main(Program::network("bisection", "The bandwidth across the narrowest equal cut, in GB/s"), run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_device(common)?;
    let direction = Direction::from_flag(flags.unidirectional);
    let sizes = common.bandwidth_sizes_or(SIZE)?;
    let traffic = |bytes| Traffic { bytes, window: 1, direction };
    let (mut pairs, mut nodes, mut one_way) = (Vec::new(), 1, None);
    job.decide(|root| {
        let plan = root.site.bisection()?;
        sizes.iter().try_for_each(|&size| traffic(size).require_memory(root, &plan.pairs))?;
        let details = introduce(root, &plan);
        root.record.details.insert("bisection".to_owned(), details.into());
        nodes = plan.cut.map_or(1, |cut| cut.halves[0].len());
        (pairs, one_way) = (plan.pairs, plan.one_way_gbytes_per_s);
        Ok(())
    })?;

    for size in sizes {
        let timing = traffic(size).measure(job, common.budget(SECONDS), &pairs)?;
        job.report(|root| {
            let unit = Unit::Bandwidth(traffic(size).messages(pairs.len()) * size as f64);
            let hosts = root.layout().hosts_of(pairs.iter().flatten().copied());
            let mut figure = timing.figure(unit, direction.name(), fields! {"size": size}, hosts);
            let (measured, predicted) = (figure.value, one_way.map(|rate| rate * direction.ways()));
            figure.details = fields! {"pairs": pairs.len(), "predicted": predicted};
            root.publish(figure, |figure| {
                let pairs = pairs.len();
                format!("Bisection: nodes {nodes} + {nodes}, pairs {pairs}, msize {size}: {:.4} GB/s", figure.value)
            });
            if let Some(predicted) = predicted {
                let percent = 100.0 * measured / predicted;
                root.note(format_args!(
                    "predicted from link rates: {predicted:.4} GB/s; measured {percent:.1}% of that"
                ));
                root.caution((percent > 105.0).then(|| {
                    "more crossed than the cut can carry: the topology's links or rates are not this machine's"
                        .to_owned()
                }));
            }
        });
    }
    Ok(())
}

/// Says who is in each half, and returns the same for the record.
fn introduce(root: &mut Root, plan: &Bisection) -> Fields {
    let mut details = fields! {"by_hand": plan.by_hand};
    root.note_shared_memory();
    let Some(cut) = &plan.cut else { return details };
    let name = |&node: &usize| root.layout().hosts()[node].clone();
    let halves = cut.halves.each_ref().map(|half| Vec::from_iter(half.iter().map(name)));
    let spare = cut.spare.as_ref().map(name);
    root.note(format_args!("halves: {} and {}", hostlist::brief(&halves[0]), hostlist::brief(&halves[1])));
    if root.site.topology().is_known() {
        let search = if plan.exact || plan.by_hand { "" } else { " (the narrowest that a search found)" };
        root.note(format_args!("cut: {}{search}", root.site.describe(cut)));
        details.extend(fields! {"cut": cut.links.len(), "exact": plan.exact});
    }
    spare.iter().for_each(|host| root.note(format_args!("{host} sits out: the number of nodes is odd")));
    root.caution(plan.warning.clone());
    details.extend([("halves".to_owned(), json!(halves)), ("sits_out".to_owned(), json!(spare))]);
    details
}
