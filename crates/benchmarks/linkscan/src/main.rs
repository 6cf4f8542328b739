//! Latency and bandwidth across every cable, and the hosts, switches and links to blame.

mod by_host;
mod by_mpi;
mod by_rail;
mod conduct;
#[allow(dead_code, reason = "the name for suites is for the catalog")]
mod declaration;
mod nccl;
mod probe;
mod report;
mod watchdog;

use base::rails::Adapter;
use by_mpi::ByMpi;
use conduct::Conductor;
use declaration::{DECLARATION, Flags};
use getranks::forwarding::Tables;
use harness::{Common, Job, Result, Root, refuse};
use mpi::traits::*;
use probe::{Carrier, Messages, Probe};
use std::time::Duration;

const SIZE: usize = 1 << 20;
/// NCCL takes some 20 µs to start a message, as long as 1 MiB takes at 400 Gb/s.
const NCCL_SIZE: usize = 64 << 20;
/// For one pair.
const SECONDS: f64 = 0.05;
const PAIR_DEADLINE_SECONDS: u64 = 60;
/// Rank 0 names a stalled pair. The other ranks wait so many times as long before they give up on
/// rank 0.
const PATIENCE: u64 = 4;

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_format(&flags.output);
    if !flags.nccl {
        job.use_device(common)?;
    }
    let default_bytes = if flags.nccl { NCCL_SIZE } else { SIZE };
    let [bytes] = common.bandwidth_sizes_or(default_bytes)?[..] else {
        refuse!("--sizes: a scan takes one size")
    };
    let messages = Messages {
        bytes,
        window: flags.window,
    };
    let adapters = harness::adapters::gather(job)?;
    // Only rank 0 has the plan, which is large.
    let mut plan = None;
    let rail = job.assign(|root| {
        let own = plan.insert(Plan::new(root, flags, &adapters)?);
        own.rails_of_ranks(root, messages)
    })?;
    if let Some(seconds) = common.deadline {
        harness::deadline::set(PATIENCE * seconds);
    }
    let deadline = Duration::from_secs(common.deadline.unwrap_or(PAIR_DEADLINE_SECONDS));
    let carrier = if flags.nccl {
        by_nccl(job, rail, bytes)?
    } else {
        by_mpi(job, rail.is_some(), messages)?
    };
    let control = job.world().duplicate();

    let mut outcome = Ok(());
    let is_idle = carrier.is_none();
    if let Some(carrier) = carrier {
        let mut probe = Probe::new(carrier, messages, common.budget(SECONDS));
        if let (Some(root), Some(plan)) = (job.root(), &plan) {
            let mut conductor = Conductor::new(&control, &mut probe, plan.ranks(root), deadline);
            outcome = match plan {
                Plan::Hosts(tables) => by_host::lead(root, flags, tables.as_ref(), &mut conductor),
                Plan::Rails(rails) => by_rail::lead(root, flags, rails, &mut conductor),
            };
            conductor.dismiss();
        } else {
            conduct::serve(&control, &mut probe);
        }
    }
    job.rest(is_idle);
    job.decide(|_| outcome)
}

fn by_mpi(job: &Job, takes_part: bool, messages: Messages) -> Result<Option<Box<dyn Carrier>>> {
    match ByMpi::new(job, takes_part, messages.bytes, messages.window.most())? {
        Some(carrier) => Ok(Some(Box::new(carrier))),
        None => Ok(None),
    }
}

fn by_nccl(job: &mut Job, rail: Option<usize>, bytes: usize) -> Result<Option<Box<dyn Carrier>>> {
    let gpus = match nccl::find(job)? {
        nccl::Found::Gpus(gpus) => gpus,
        nccl::Found::Lack(reason) => {
            if let Some(root) = job.root() {
                root.skip("Linkscan", &format!("needs NCCL or RCCL: {reason}"));
            }
            return Ok(None);
        }
    };
    if let Some(root) = job.root() {
        root.note("messages go between GPUs, through NCCL or RCCL");
        root.record.set_device("gpu");
        root.record.set_method("nccl");
    }
    match nccl::join(job, gpus, rail, bytes)? {
        Some(carrier) => Ok(Some(Box::new(carrier))),
        None => Ok(None),
    }
}

/// What the scan's pairs are of.
enum Plan {
    /// The first rank of each node, with the routes if they can be used.
    Hosts(Option<Tables>),
    Rails(by_rail::Plan),
}

impl Plan {
    /// Refuses bad files before anything is measured.
    fn new(root: &mut Root, flags: &Flags, adapters: &[Vec<Adapter>]) -> Result<Self> {
        if let Some(path) = &flags.infer_topology
            && let Err(error) = record::Destination::new(path)
        {
            refuse!("cannot write {}: {error}", path.display());
        }
        if root.layout().nodes() > 1 {
            if let Some(rails) = by_rail::Plan::new(root, flags, adapters)? {
                return Ok(Self::Rails(rails));
            }
            by_rail::warn_of_idle_adapters(root, adapters);
        }
        Ok(Self::Hosts(by_host::read_routes(root, flags)?))
    }

    /// By node or endpoint: its rank.
    fn ranks(&self, root: &Root) -> Vec<usize> {
        let layout = root.layout();
        match self {
            Self::Hosts(_) => (0..layout.nodes())
                .map(|node| layout.ranks_on(node)[0])
                .collect(),
            Self::Rails(rails) => rails.ranks.clone(),
        }
    }

    /// By rank: the rail that it is on, if it takes part.
    fn rails_of_ranks(&self, root: &mut Root, messages: Messages) -> Result<Vec<Option<usize>>> {
        let mut rails = vec![None; root.layout().size()];
        if root.layout().nodes() == 1 {
            root.skip("Linkscan", "needs 2 nodes");
            return Ok(rails);
        }
        // Rank 0 conducts, even if its own adapter is on no rail.
        rails[0] = Some(rails.len());
        for (number, rank) in self.ranks(root).into_iter().enumerate() {
            rails[rank] = Some(match self {
                Self::Hosts(_) => 0,
                Self::Rails(plan) => plan.endpoints[number].rail,
            });
        }
        let buffers = messages.window.most() + 1;
        root.require_memory(&messages.to_string(), |rank| match rails[rank] {
            Some(_) => (buffers * messages.bytes) as u128,
            None => 0,
        })?;
        Ok(rails)
    }
}
