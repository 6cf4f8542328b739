//! One interval of a soak. As an MPI job it loads every node at once, however many there are.

mod declaration;
mod network;
mod node;

use declaration::{DECLARATION, DEFAULT_SECONDS, Flags, Load};
use declare::figure::BANDWIDTH;
use harness::{Common, Job, Result, Root};
use itertools::Itertools;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use network::Ring;
use node::Findings;
use record::Part;
use std::time::{Duration, Instant};

/// A node's loads may take so much longer than asked, to fill its memory and to check it.
const SETUP_SECONDS: f64 = 600.0;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MOST_CPUS: usize = 8192;

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

/// One CPU of each core of the node, whatever this rank is bound to.
fn all_cores() -> Vec<usize> {
    let cpus = std::thread::spawn(|| {
        let _ = hardware::bind_cpus(&(0..MOST_CPUS).collect_vec());
        hardware::allowed_cpus()
    });
    hardware::Sysfs::here().one_of_each_core(&cpus.join().expect("it does not panic"))
}

fn load_network(job: &Job, ring: &Ring, members: &SimpleCommunicator, seconds: f64) -> Findings {
    let place = job.local_place();
    let part = Part::Pair {
        from: ring.from.clone(),
        to: place.host.clone(),
        rank: (place.local_rank > 0).then_some(place.local_rank),
    };
    let mut findings = Findings::default();
    match network::exchange(members, seconds) {
        Some(rate) => {
            let name = format!("network_{}_bw", place.local_rank);
            findings.add(BANDWIDTH.measured("network_bw", rate), part, &name);
        }
        None => findings.blame(part, "a message arrived with wrong data"),
    }
    findings
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    let seconds = common.budget(0.0).limit.unwrap_or(DEFAULT_SECONDS).ceil();
    let has = |load: Load| flags.loads.contains(&load);
    let mut ring = job.assign(|root| Ok(network::rings(root.layout())))?;
    if !has(Load::Network) {
        ring = None;
    }
    let members = match &ring {
        Some(ring) => {
            let color = Color::with_value(ring.number as i32);
            job.world()
                .split_by_color_with_key(color, ring.place as i32)
        }
        None => job.world().split_by_color(Color::undefined()),
    };

    // A rank that waits for a message spins, so it has a core to itself where there is one to spare.
    let place = job.local_place().clone();
    let ranks_here = job.assign(|root| {
        let layout = root.layout();
        let beside = |rank| layout.ranks_on(layout.node_of(rank)).len();
        Ok((0..layout.size()).map(beside).collect())
    })?;
    let mut cores = all_cores();
    let burns_cpus = has(Load::Cpu) || has(Load::Memory);
    if burns_cpus && ring.is_some() && cores.len() > ranks_here {
        let spare = cores.split_off(cores.len() - ranks_here);
        let _ = hardware::bind_cpus(&[spare[place.local_rank]]);
    }

    let host = place.host.as_str();
    let is_first = place.local_rank == 0;
    let mut findings = Findings::default();
    let start = Instant::now();
    std::thread::scope(|scope| {
        let (keep_watching, stop) = std::sync::mpsc::channel();
        let watch = is_first.then(|| scope.spawn(|| node::watch_temperatures(host, stop)));
        let mut threads = Vec::new();
        if is_first && burns_cpus {
            threads.push(scope.spawn(|| node::burn_cpus(host, flags, &cores, seconds as u64)));
        }
        if is_first && has(Load::Gpu) {
            threads.push(scope.spawn(|| node::burn_gpus(host, flags, seconds as u64)));
        }
        if let (Some(ring), Some(members)) = (&ring, &members) {
            findings.append(load_network(job, ring, members, seconds));
        }
        while !threads.iter().all(|thread| thread.is_finished()) {
            // A load that hangs is left to the deadline.
            if start.elapsed().as_secs_f64() < seconds + SETUP_SECONDS {
                harness::deadline::progress();
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        drop(keep_watching);
        for thread in threads.into_iter().chain(watch) {
            findings.append(thread.join().expect("a panic ends the job"));
        }
    });
    job.rest(!is_first && ring.is_none());
    job.collect(&findings, |root, all| report(root, flags, all));
    Ok(())
}

fn report(root: &mut Root, flags: &Flags, by_rank: Vec<Findings>) {
    let mut all = Findings::default();
    for findings in by_rank {
        all.append(findings);
    }
    for warning in all.warnings {
        root.warn(warning);
    }
    let has_case = |case: &str| all.figures.iter().any(|figure| figure.case == case);
    let has_rate = all
        .figures
        .iter()
        .any(|figure| !declaration::TEMPERATURE.describes(figure));
    for (load, case, reason) in [
        (Load::Gpu, "gpu_flops", "no GPU"),
        (Load::Network, "network_bw", "needs 2 nodes"),
    ] {
        if flags.loads.contains(&load) && !has_case(case) && all.suspects.is_empty() {
            root.skip(case, reason);
        }
    }
    if !has_rate && all.suspects.is_empty() {
        return;
    }
    let by_case = all.figures.iter().into_group_map_by(|figure| &figure.case);
    for (case, figures) in by_case.into_iter().sorted_by_key(|(case, _)| *case) {
        let values = base::stats::sorted(figures.iter().map(|figure| figure.value));
        root.line(format_args!(
            "{case}: {:.2} to {:.2} {}, in {} places",
            values[0],
            values[values.len() - 1],
            figures[0].unit,
            values.len()
        ));
    }
    if has_case("network_bw") && root.is_one_machine() {
        root.record.set_on_one_machine();
    }
    for mut figure in all.figures {
        if figure.case != "network_bw" {
            figure.set_within_node();
        }
        root.record.results.push(figure);
    }
    for suspect in &all.suspects {
        root.line(suspect.line());
    }
    root.record.set_suspects(&all.suspects);
}
