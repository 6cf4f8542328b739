//! ib-loopback: an adapter's bandwidth to itself, which shows its PCI link.

use super::perftest::{Row, Test};
use crate::{Benchmark, Run, chosen_numa_node, cpus_of, entry_for_rank};
use anyhow::{Context, Result, ensure};
use declare::figure::BANDWIDTH;
use declare::parameter::{Kind, choice, count, switch};
use declare::{Declaration, Form, Needs, Node, Parameter};
use hardware::Adapter;
use record::Subject;
use std::net::{Ipv4Addr, TcpListener};
use std::time::{Duration, Instant};

/// How long the server may take to start listening, or to end.
const PATIENCE: Duration = Duration::from_secs(30);

pub const LOOPBACK: Benchmark = Benchmark {
    declaration: Declaration {
        name: "ib-loopback",
        about: "an RDMA adapter's bandwidth to itself, through perftest",
        figures: &[BANDWIDTH],
        needs: Needs::hardware(super::lacks),
        seconds: |_| 15.0,
        form: Form::Node(Node {
            names_devices: true,
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    count(
        "ib_index",
        "0",
        "the adapter's number; IB_DEVICES has one for each process",
    ),
    switch(
        "every_adapter",
        "each active adapter in turn, in place of ib_index",
    ),
    count(
        "numa",
        "",
        "the NUMA node to run on, by default the adapter's; NUMA_NODES has one for each process",
    ),
    count("msg_size", "", "bytes; by default every size"),
    Parameter::new(
        "iters",
        Kind::Integer(5, 100_000_000),
        "20000",
        "messages of each size",
    ),
    choice(
        "commands",
        &["write", "read", "send"],
        "write",
        "the operations",
    )
    .list(),
    count("gid_index", "0", "the port's GID"),
];

/// What stands for an adapter in a metric's name: its number, or its name if it has none.
fn index_of(name: &str) -> String {
    match super::numbered_adapters()
        .iter()
        .position(|one| one.name == name)
    {
        Some(number) => number.to_string(),
        None => name.to_owned(),
    }
}

/// The adapters that this process is to test.
fn indices(run: &Run) -> Result<Vec<String>> {
    if let Some(entry) = entry_for_rank("IB_DEVICES", run.rank)? {
        return Ok(vec![entry]);
    }
    if let Some(name) = super::own_adapter() {
        return Ok(vec![index_of(&name)]);
    }
    if !run.settings.get::<bool>("every_adapter") {
        return Ok(vec![run.settings.get::<u64>("ib_index").to_string()]);
    }
    let mut active = hardware::Sysfs::here().adapters();
    active.retain(|adapter| adapter.active);
    ensure!(!active.is_empty(), "no RDMA adapter is active");
    let own = active.iter().skip(run.rank).step_by(run.ranks);
    Ok(own.map(|adapter| index_of(&adapter.name)).collect())
}

fn run(run: &mut Run) -> Result<()> {
    let allowed = hardware::allowed_cpus();
    let indices = indices(run)?;
    let mut first_failure = Ok(());
    for index in &indices {
        hardware::bind_cpus(&allowed)?;
        let adapter = super::adapter(index)?;
        let outcome = measure(run, &adapter, index);
        if indices.len() == 1 {
            return outcome;
        }
        first_failure = first_failure.and(outcome.context(adapter.name));
    }
    first_failure
}

fn measure(run: &mut Run, adapter: &Adapter, index: &str) -> Result<()> {
    let settings = run.settings;
    let cpus = match chosen_numa_node(run)? {
        Some(node) => cpus_of(node)?,
        None => allowed_cpus_near(adapter),
    };
    let cores = hardware::Sysfs::here().one_of_each_core(&cpus);

    let mut rates = Vec::new();
    for operation in settings.get::<Vec<String>>("commands") {
        let test = Test {
            program: format!("ib_{operation}_bw"),
            adapter: adapter.name.clone(),
            bytes: settings.get::<Option<u64>>("msg_size").unwrap_or(0),
            iterations: settings.get("iters"),
            port: free_port()?,
            more_flags: vec![format!("--gid-index={}", settings.get::<u64>("gid_index"))],
        };
        for row in run_both_ends(&test, &cores, run.rank)? {
            rates.push((format!("{}_{}", test.program, row.bytes), row.value));
        }
    }
    for (family, rate) in rates {
        run.figure(&format!("{family}:{index}"), rate, BANDWIDTH)
            .set_subject(Subject::Adapter(adapter.name.clone()))
            .set_family(&family);
    }
    Ok(())
}

/// The allowed CPUs of an adapter's NUMA node or, if there are none, all the allowed CPUs.
fn allowed_cpus_near(adapter: &Adapter) -> Vec<usize> {
    let allowed = hardware::allowed_cpus();
    if let Some(device) = &adapter.device
        && let Some(node) = device.numa_node
        && let Ok(of_node) = cpus_of(node)
    {
        let mut near = allowed.clone();
        near.retain(|cpu| of_node.contains(cpu));
        if !near.is_empty() {
            return near;
        }
    }
    allowed
}

/// A port that nothing listens on at this moment.
fn free_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    Ok(listener.local_addr()?.port())
}

/// Runs the server and the client, and gives the client's table.
fn run_both_ends(test: &Test, cores: &[usize], rank: usize) -> Result<Vec<Row>> {
    // Both ends spin. Each takes a core of its own, from the end, and processes that run together
    // take different ones.
    let from_end = |place: usize| cores[cores.len() - 1 - place % cores.len()];
    // A program inherits the binding of the thread that starts it.
    hardware::bind_cpus(&[from_end(2 * rank)])?;
    let mut server = test.serve()?;
    let start = Instant::now();
    hardware::bind_cpus(&[from_end(2 * rank + 1)])?;
    let rows = test.connect("127.0.0.1", None, || {
        !server.has_failed() && start.elapsed() < PATIENCE
    });
    // A server's failure explains its client's, and so is the one to report.
    if rows.is_ok() || server.has_failed() {
        server
            .finish(Some(Instant::now() + PATIENCE))
            .context("the server")?;
    }
    rows
}
