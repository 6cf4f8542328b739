//! `--load`: three tests on a fifth of the nodes, first quiet and then while the rest congest.

use crate::canary::{self, Canary, Comms};
use crate::congestor::{Congestor, Kind};
use crate::declaration::IMPACT;
use crate::place::{self, Place};
use crate::roles::{self, Role};
use crate::traffic::{self, Test, tail};
use getranks::hostlist;
use harness::{Budget, Job, Result, Root, Timing};
use itertools::Itertools;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use record::{Better, Fields, Measurement, fields, json};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Queues fill for this long before a test starts. A simulated network has none.
const RAMP: Duration = Duration::from_micros(if harness::IS_SIMULATED { 100 } else { 300_000 });
const MEBIBYTE: f64 = (1 << 20) as f64;
/// Congestors whose nodes each move less than this share of a measuring node's quiet bandwidth draw
/// a warning.
const FEEBLE_SHARE: f64 = 0.05;

/// One test's times, which the measuring ranks have.
#[derive(Serialize, Deserialize)]
struct Timings {
    quiet: Timing,
    loaded: Timing,
}

/// What one rank added to the load during a test.
#[derive(Serialize, Deserialize)]
struct Contribution {
    role: Role,
    mib_per_s: f64,
}

/// The conditions of a test, as rank 0 knows them.
struct Conditions {
    measuring_ranks: usize,
    measuring_nodes: usize,
    congesting_nodes: usize,
    /// The name and the MiB/s of each kind of congestor that has nodes.
    loads: Vec<(&'static str, f64)>,
}

pub fn run(job: &mut Job, place: Option<Place>, budget: Budget, seed: u64) -> Result<()> {
    let role = job.assign(|root| Ok(assign_roles(root, seed)))?;
    let active = place::subset(job.world(), place.is_some());
    let measuring = place::subset(job.world(), place.is_some() && role == Role::Measuring);
    let group = place::across_nodes(job.world(), place, |place| {
        place.local_rank * Role::COUNT + role.number()
    });
    let measuring_ranks = job
        .first(measuring.as_ref().map(|comm| comm.size() as usize))
        .unwrap_or(0);

    // Every rank calls `Canary::new`, which is collective. One that sits out has no group, and
    // becomes neither.
    let (mut canary, mut congestor) = match role {
        Role::Measuring => {
            let comms = Comms::new(group, measuring, place);
            (Canary::new(job, comms, budget, seed)?, None)
        }
        Role::Congesting(kind) => {
            Canary::new(job, None, budget, seed)?;
            (None, group.map(|group| Congestor::new(group, kind)))
        }
    };
    warn_if_sends_stand_in(job, congestor.as_ref());

    for test in Test::UNDER_LOAD {
        let mut quiet = None;
        if let Some(canary) = &mut canary {
            quiet = canary.measure(test);
        }
        job.rest(canary.is_none());

        let mut loaded = None;
        let mut mib_per_s = 0.0;
        if let Some(active) = &active {
            if let Some(canary) = &mut canary {
                loaded = measure_under_load(active, canary, test);
            } else if let Some(congestor) = &mut congestor {
                mib_per_s = congestor.congest(active) / MEBIBYTE;
            }
        }
        job.rest(active.is_none());
        canary::check_payload(job, &mut canary);

        let own_timings = match (quiet, loaded) {
            (Some(quiet), Some(loaded)) => Some(Timings { quiet, loaded }),
            _ => None,
        };
        let timings = job.first(own_timings).expect("some rank measures");
        job.collect(&Contribution { role, mib_per_s }, |root, contributions| {
            let conditions = Conditions::new(root, &contributions, measuring_ranks);
            publish(root, test, &timings, &conditions);
        });
    }
    Ok(())
}

/// Draws the nodes' roles, prints and records them, and returns each rank's.
fn assign_roles(root: &mut Root, seed: u64) -> Vec<Role> {
    let layout = root.layout().clone();
    let role_of_node = roles::draw(&root.site.topology().fabric.hosts_by_locality(), seed);
    let mut host_lists = Fields::new();
    for role in Role::all() {
        let nodes = role_of_node.iter().positions(|&other| other == role);
        let hosts = nodes.map(|node| &layout.hosts()[node]).collect_vec();
        if !hosts.is_empty() {
            root.note(format_args!("{}: {}", role.name(), hostlist::brief(&hosts)));
            host_lists.insert(role.name().to_owned(), json!(hostlist::fold(hosts)));
        }
    }
    root.record.set_detail("roles", host_lists);
    (0..layout.size())
        .map(|rank| role_of_node[layout.node_of(rank)])
        .collect()
}

/// Warns if any congestor that should use one-sided calls cannot. Collective.
fn warn_if_sends_stand_in(job: &mut Job, congestor: Option<&Congestor>) {
    let mut warning = None;
    if congestor.is_some_and(Congestor::lacks_one_sided) {
        let text = "this MPI has no one-sided communication here, so sends stand in for puts and \
                    gets";
        warning = Some(text.to_owned());
    }
    let warning = job.first(warning);
    if let Some(root) = job.root() {
        root.warn(warning);
    }
}

/// The measuring side of [`Congestor::congest`]. MPI matches a non-blocking barrier only with its
/// like.
fn measure_under_load(
    active: &SimpleCommunicator,
    canary: &mut Canary,
    test: Test,
) -> Option<Timing> {
    std::thread::sleep(RAMP);
    active.immediate_barrier().wait();
    let timing = canary.measure(test);
    active.immediate_barrier().wait();
    timing
}

impl Conditions {
    /// Adds up what each rank contributed.
    fn new(root: &Root, contributions: &[Contribution], measuring_ranks: usize) -> Self {
        let layout = root.layout();
        let role_of_node = |node| contributions[layout.ranks_on(node)[0]].role;
        let measuring_nodes = (0..layout.nodes())
            .filter(|&node| role_of_node(node) == Role::Measuring)
            .count();
        let mut loads = Vec::new();
        for kind in Kind::ALL {
            let rates: Vec<f64> = contributions
                .iter()
                .filter(|contribution| contribution.role == Role::Congesting(kind))
                .map(|contribution| contribution.mib_per_s)
                .collect();
            if !rates.is_empty() {
                loads.push((kind.name(), rates.iter().sum()));
            }
        }
        Self {
            measuring_ranks,
            measuring_nodes,
            congesting_nodes: layout.nodes() - measuring_nodes,
            loads,
        }
    }

    /// The whole load, in MiB/s.
    fn total_load(&self) -> f64 {
        self.loads.iter().map(|(_name, load)| load).sum()
    }

    /// Whether the load is slight beside a measuring rank's bandwidth, in MiB/s, on the quiet
    /// network.
    fn load_is_feeble(&self, quiet_bandwidth: f64) -> bool {
        let load_per_node = self.total_load() / self.congesting_nodes as f64;
        let ranks_per_node = self.measuring_ranks / self.measuring_nodes;
        load_per_node < FEEBLE_SHARE * quiet_bandwidth * ranks_per_node as f64
    }
}

/// Prints and records a test's quiet figure, its loaded figure, and the impact.
fn publish(root: &mut Root, test: Test, timings: &Timings, conditions: &Conditions) {
    let quiet = test.figure(&timings.quiet, conditions.measuring_nodes, "quiet");
    let loaded = test.figure(&timings.loaded, conditions.measuring_nodes, "loaded");
    let is_bandwidth = quiet.better == Better::Higher;
    if is_bandwidth && conditions.load_is_feeble(quiet.value) {
        let warning = "the congestors barely loaded the network, so a low impact proves little; \
                       start more ranks on each node";
        root.warn(warning.to_owned());
    }

    let mean_impact = quiet.better.ratio(quiet.value, loaded.value);
    let tail_impact = quiet.better.ratio(tail(&quiet), tail(&loaded));
    let mut impact = IMPACT.measured(test.title(), mean_impact);
    impact.details = fields! {"tail": tail_impact, "message_bytes": test.bytes()};
    impact.set_loads(&conditions.loads);
    let stem = test.metric().trim_end_matches("_time");
    impact.add_to_summary(&format!("{stem}_x_avg"), mean_impact);
    impact.add_to_summary(&format!("{stem}_x_99%"), tail_impact);

    root.line(format_args!("        {}", traffic::HEADING));
    publish_labelled(root, test, "Quiet", quiet);
    publish_labelled(root, test, "Loaded", loaded);
    root.publish(impact, |figure| {
        format!(
            "Impact  {:35} {:13.2} {tail_impact:13.2}  x, under a load of {:.1} MiB/s",
            figure.case,
            figure.value,
            conditions.total_load()
        )
    });
    let loads = conditions
        .loads
        .iter()
        .map(|(name, load)| format!("{name} {load:.1}"))
        .join(", ");
    root.note_beside_line(format_args!("load in MiB/s: {loads}"));
}

fn publish_labelled(root: &mut Root, test: Test, label: &str, mut figure: Measurement) {
    let name = format!("{}_{}", test.metric(), label.to_lowercase());
    figure.add_to_summary(&name, figure.value);
    root.publish(figure, |figure| {
        format!("{label:6}  {}", traffic::line(figure))
    });
}
