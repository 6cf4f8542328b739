//! ib-loopback: an adapter's bandwidth to itself, which shows its PCI link.

use super::perftest::Test;
use crate::parameter::{Kind, choice, count};
use crate::{Benchmark, Body, Parameter, Run, cpus_of, entry_for_rank};
use anyhow::{Context, Result};
use std::net::{Ipv4Addr, TcpListener};
use std::time::{Duration, Instant};

/// How long the server may take to start listening, or to end.
const PATIENCE: Duration = Duration::from_secs(30);

pub const LOOPBACK: Benchmark = Benchmark {
    name: "ib-loopback",
    about: "an RDMA adapter's bandwidth to itself, through perftest",
    parameters: &[
        count(
            "ib_index",
            "0",
            "the adapter's number; IB_DEVICES has one for each process",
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
    ],
    body: Body {
        lacks: super::lacks,
        names_devices: true,
        ..Body::new(|_| 15.0, run)
    },
};

fn run(run: &mut Run) -> Result<()> {
    let index: String = entry_for_rank("IB_DEVICES", run.rank)?
        .unwrap_or(run.settings.get::<u64>("ib_index").to_string());
    let adapter = super::adapter(&index)?;
    let cpus = match entry_for_rank("NUMA_NODES", run.rank)?.or(run.settings.get("numa")) {
        Some(node) => cpus_of(node)?,
        None => {
            let near = adapter
                .device
                .and_then(|device| cpus_of(device.numa_node?).ok())
                .unwrap_or_default();
            let (near, far): (Vec<_>, Vec<_>) = hardware::allowed_cpus()
                .into_iter()
                .partition(|cpu| near.contains(cpu));
            if near.is_empty() { far } else { near }
        }
    };
    let cpus = hardware::Sysfs::here().one_of_each_core(&cpus);
    // Both ends spin. Each takes a core of its own, from the end, and processes that run together take different ones.
    let bind = |end: usize| {
        hardware::bind_cpus(&[cpus[cpus.len() - 1 - (2 * run.rank + end) % cpus.len()]])
    };
    let mut figures = Vec::new();
    for operation in run.settings.get::<Vec<String>>("commands") {
        let test = Test {
            program: format!("ib_{operation}_bw"),
            adapter: adapter.name.clone(),
            bytes: run.settings.get::<Option<u64>>("msg_size").unwrap_or(0),
            iterations: run.settings.get("iters"),
            port: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
                .local_addr()?
                .port(),
            more: vec![format!(
                "--gid-index={}",
                run.settings.get::<u64>("gid_index")
            )],
        };
        bind(0)?;
        let (mut server, start) = (test.serve()?, Instant::now());
        bind(1)?;
        let rows = test.connect("127.0.0.1", None, || {
            !server.has_failed() && start.elapsed() < PATIENCE
        });
        if rows.is_ok() || server.has_failed() {
            server
                .finish(Some(Instant::now() + PATIENCE))
                .context("the server")?;
        }
        figures.extend(rows?.into_iter().map(|(bytes, rate)| {
            (
                format!("{}_{bytes}:{index}", test.program),
                rate,
                test.quantity(),
            )
        }));
    }
    figures
        .into_iter()
        .for_each(|(name, rate, quantity)| run.figure(name, rate, quantity));
    Ok(())
}
