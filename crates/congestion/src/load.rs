//! `--load`: three tests on a fifth of the nodes, first quiet and then while the rest congest.

use crate::canary::{self, Canary, Test, UNDER_LOAD, tail};
use crate::congestor::{Congestor, NAMES};
use crate::{roles, split};
use getranks::hostlist;
use harness::{Budget, Job, Result, Root, Timing};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use record::{Better, Fields, Measurement, fields, json};
use std::time::Duration;

/// Queues fill for this long before a test starts.
const RAMP: Duration = Duration::from_millis(300);
const MEBIBYTE: f64 = (1 << 20) as f64;
/// Congestors whose nodes each move less than this share of a measuring node's quiet bandwidth draw a warning.
const FEEBLE: f64 = 0.05;

pub fn run(job: &mut Job, seat: Option<[usize; 2]>, budget: Budget, seed: u64) -> Result<()> {
    let mut sizes = [0; 5];
    let role: usize = job.assign(|root| {
        let (roles, layout) = (
            roles::draw(&root.site.topology().fabric.hosts_by_locality(), seed),
            root.layout().clone(),
        );
        let mut lists = Fields::new();
        for (role, name) in ["measuring"]
            .into_iter()
            .chain(NAMES)
            .enumerate()
            .filter(|(role, _)| roles.contains(role))
        {
            let hosts = Vec::from_iter(
                layout
                    .hosts()
                    .iter()
                    .zip(&roles)
                    .filter(|&(_, &own)| own == role)
                    .map(|(host, _)| host),
            );
            root.note(format_args!("{name}: {}", hostlist::brief(&hosts)));
            sizes[role] = hosts.len();
            lists.insert(name.to_owned(), json!(hostlist::fold(hosts)));
        }
        root.record.details.insert("roles".to_owned(), lists.into());
        Ok((0..layout.size())
            .map(|rank| roles[layout.node_of(rank)])
            .collect())
    })?;
    let (active, measuring) = (
        split(job.world(), seat.map(|_| [0, 0])),
        split(job.world(), seat.filter(|_| role == 0).map(|_| [0, 0])),
    );
    let mut group = split(
        job.world(),
        seat.map(|[local, node]| [local * sizes.len() + role, node]),
    );
    let ranks = job
        .first(measuring.as_ref().map(|comm| comm.size() as usize))
        .unwrap_or(0);
    let mut canary = Canary::new(
        job,
        group.take_if(|_| role == 0).zip(measuring),
        budget,
        seed,
        seat,
    )?;
    let mut congestor = group.map(|group| Congestor::new(group, role));
    if job
        .first(
            congestor
                .as_ref()
                .is_some_and(Congestor::lacks_one_sided)
                .then_some(()),
        )
        .is_some()
    {
        job.report(|root| {
            root.warn(
                "this MPI has no one-sided communication here, so sends stand in for puts and gets"
                    .to_owned(),
            )
        });
    }

    for test in UNDER_LOAD {
        let quiet = canary.as_mut().and_then(|canary| canary.measure(test));
        job.rest(canary.is_none());
        let (loaded, rate) = active.as_ref().map_or((None, 0.0), |active| {
            under_load(active, test, canary.as_mut(), congestor.as_mut())
        });
        job.rest(active.is_none());
        job.check(
            "payload",
            canary.as_mut().and_then(|canary| canary.failure.take()),
        );
        let (quiet, loaded) = job.first(quiet.zip(loaded)).expect("some rank measures");
        job.collect(&(role, rate / MEBIBYTE), |root, rates| {
            let figures = [(quiet, "quiet"), (loaded, "loaded")]
                .map(|(timing, state)| test.figure(&timing, sizes[0], state));
            publish(root, test, figures, &rates, sizes, ranks);
        });
    }
    Ok(())
}

/// Two barriers mark the test's start and end. Congestors enter both at once, and work until each completes.
fn under_load(
    active: &SimpleCommunicator,
    test: Test,
    canary: Option<&mut Canary>,
    congestor: Option<&mut Congestor>,
) -> (Option<Timing>, f64) {
    let Some(congestor) = congestor else {
        std::thread::sleep(RAMP);
        active.immediate_barrier().wait();
        let timing = canary.and_then(|canary| canary.measure(test));
        active.immediate_barrier().wait();
        return (timing, 0.0);
    };
    let mut turns = 1;
    let [_, rate] = [active.immediate_barrier(), active.immediate_barrier()].map(|mark| {
        let mut pending = Some(mark);
        congestor.run(&mut turns, || {
            pending = pending.take().and_then(|mark| mark.test().err());
            pending.is_none()
        })
    });
    (None, rate)
}

fn publish(
    root: &mut Root,
    test: Test,
    [quiet, loaded]: [Measurement; 2],
    rates: &[(usize, f64)],
    sizes: [usize; 5],
    ranks: usize,
) {
    let slowdown = |quiet_value: f64, loaded_value: f64| {
        if quiet.better == Better::Lower {
            loaded_value / quiet_value
        } else {
            quiet_value / loaded_value
        }
    };
    let (mean, worst) = (
        slowdown(quiet.value, loaded.value),
        slowdown(tail(&quiet), tail(&loaded)),
    );
    let load_of = |role: usize| {
        rates
            .iter()
            .filter(|rate| rate.0 == role)
            .map(|rate| rate.1)
            .sum::<f64>()
    };
    let loads = Vec::from_iter(
        NAMES
            .into_iter()
            .zip(1..)
            .filter(|&(_, role)| sizes[role] > 0)
            .map(|(name, role)| (name, load_of(role))),
    );
    let total: f64 = loads.iter().map(|load| load.1).sum();
    let per_node = total / sizes[1..].iter().sum::<usize>() as f64;
    if quiet.better == Better::Higher && per_node < FEEBLE * quiet.value * (ranks / sizes[0]) as f64
    {
        root.warn(
            "the congestors barely loaded the network, so a low impact proves little; start more ranks on each node"
                .to_owned(),
        );
    }

    let stem = test.metric.trim_end_matches("_time");
    let load = Fields::from_iter(
        loads
            .iter()
            .map(|&(name, load)| (name.to_owned(), json!(load))),
    );
    let summary = json!({format!("{stem}_x_avg"): mean, format!("{stem}_x_99%"): worst});
    let impact = Measurement {
        metric: "impact".to_owned(),
        unit: "x".to_owned(),
        better: Better::Lower,
        params: Fields::new(),
        value: mean,
        stats: None,
        details: fields! {"tail": worst, "load_mib_per_s": load, "summary": summary},
        ..quiet.clone()
    };
    root.line(format_args!("        {}", canary::HEADING));
    for (label, mut figure) in [("Quiet ", quiet), ("Loaded", loaded)] {
        let name = format!("{}_{}", test.metric, label.trim().to_lowercase());
        figure
            .details
            .insert("summary".to_owned(), json!({name: figure.value}));
        root.publish(figure, |figure| {
            format!("{label}  {}", canary::line(figure))
        });
    }
    root.publish(impact, |figure| {
        format!(
            "Impact  {:35} {mean:13.2} {worst:13.2}  x, under a load of {total:.1} MiB/s",
            figure.case
        )
    });
    root.note(format_args!(
        "load in MiB/s: {}",
        Vec::from_iter(loads.iter().map(|(name, load)| format!("{name} {load:.1}"))).join(", ")
    ));
}
