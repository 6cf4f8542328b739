//! What a job suffers from its neighbours, by GPCNeT's method: random rings on a quiet network, and
//! under load.

mod canary;
mod congestor;
#[allow(
    dead_code,
    reason = "only the catalog reads the declarations of SuperBench's names"
)]
mod declaration;
mod load;
mod place;
mod roles;
mod sampler;
mod traffic;

use canary::{Canary, Comms};
use declaration::{DECLARATION, Flags, NODES_UNDER_LOAD};
use harness::{Budget, Common, Device, Job, Result, Root, refuse};
use place::Place;
use traffic::Test;

/// The default time for one test.
const SECONDS: f64 = 2.5;

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_format(&flags.output);
    if common.device.is_some_and(|device| device != Device::Host) {
        refuse!("--device: congestion uses host memory only");
    }
    let can_run = job.decide(|root| Ok(has_enough_nodes(root, flags)))?;
    if !can_run {
        return Ok(());
    }
    let place = job.assign(|root| Ok(place::choose(root, flags.seed)))?;
    let budget = common.budget(SECONDS);
    if flags.load {
        load::run(job, place, budget, flags.seed)
    } else {
        run_quiet(job, place, budget, flags.seed)
    }
}

/// Records a skip if the job has too few nodes.
fn has_enough_nodes(root: &mut Root, flags: &Flags) -> bool {
    let (case, least_nodes) = if flags.load {
        ("Load", NODES_UNDER_LOAD)
    } else {
        ("Quiet", 2)
    };
    if root.layout().nodes() < least_nodes {
        root.skip(case, &format!("needs {least_nodes} nodes"));
        return false;
    }
    true
}

/// Runs every test on all the nodes, with no other traffic.
fn run_quiet(job: &mut Job, place: Option<Place>, budget: Budget, seed: u64) -> Result<()> {
    let all = place::subset(job.world(), place.is_some());
    let ring = place::across_nodes(job.world(), place, |place| place.local_rank);
    let mut canary = Canary::new(job, Comms::new(ring, all, place), budget, seed)?;
    let nodes = job.decide(|root| Ok(root.layout().nodes()))?;
    if let Some(root) = job.root() {
        root.line(traffic::HEADING);
    }
    for test in Test::ALL {
        let timing = match &mut canary {
            Some(canary) => canary.measure(test),
            None => None,
        };
        job.rest(canary.is_none());
        canary::check_payload(job, &mut canary);
        let Some(root) = job.root() else {
            continue;
        };
        match timing {
            Some(timing) => {
                let mut figure = test.figure(&timing, nodes, "quiet");
                test.add_superbench_names(&mut figure);
                root.publish(figure, traffic::line);
            }
            None => root.skip(test.title(), "this MPI has no one-sided communication here"),
        }
    }
    Ok(())
}
