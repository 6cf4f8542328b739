//! tcp-connectivity: whether each host accepts a connection, and how soon.

use crate::parameter::{Kind, file};
use crate::{Benchmark, Body, Parameter, Quantity, Run};
use anyhow::{Context, Result};
use rayon::prelude::*;
use record::Better::{Higher, Lower};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The hosts that are tried at once by default.
const THREADS: usize = 16;
/// sshd drops clients when many are waiting to log in.
const PAUSE: Duration = Duration::from_millis(50);

pub const CONNECTIVITY: Benchmark = Benchmark {
    name: "tcp-connectivity",
    about: "whether each host accepts a TCP connection, and how soon",
    parameters: &[
        file(
            "hostfile",
            "the hosts to try; by default, up to 64 of the run's nodes",
        ),
        Parameter::new("port", Kind::Integer(1, 65535), "22", "the port"),
        Parameter::new(
            "count",
            Kind::Integer(1, 100_000),
            "10",
            "connections to each host",
        ),
        Parameter::new(
            "timeout",
            Kind::Integer(1, 3600),
            "1",
            "seconds to wait for each",
        ),
        Parameter::new(
            "parallel",
            Kind::Integer(-1, 1024),
            "-1",
            "hosts at once; below 1, 16",
        ),
    ],
    body: Body::new(|settings| 0.06 * settings.get::<f64>("count"), run),
};

/// The milliseconds that each accepted connection took. Looking up the name is not timed.
fn connect(host: &str, port: u16, count: usize, timeout: Duration) -> Vec<f64> {
    let addresses: Vec<SocketAddr> = (host, port)
        .to_socket_addrs()
        .into_iter()
        .flatten()
        .collect();
    let once = |address| {
        std::thread::sleep(PAUSE);
        let start = Instant::now();
        TcpStream::connect_timeout(address, timeout)
            .ok()
            .map(|_open| start.elapsed().as_secs_f64() * 1e3)
    };
    (0..count)
        .filter_map(|_| addresses.iter().find_map(once))
        .collect()
}

fn run(run: &mut Run) -> Result<()> {
    let file = run
        .settings
        .get::<Option<PathBuf>>("hostfile")
        .context("give the hosts to try, as hostfile=FILE")?;
    let hosts = getranks::topology::read_hosts(&file)?;
    let (port, count): (u16, usize) = (run.settings.get("port"), run.settings.get("count"));
    let timeout = Duration::from_secs(run.settings.get("timeout"));
    let threads = usize::try_from(run.settings.get::<i64>("parallel"))
        .ok()
        .filter(|&n| n > 0)
        .unwrap_or(THREADS);
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads.min(hosts.len()))
        .build()?;
    let all: Vec<_> = pool.install(|| {
        hosts
            .par_iter()
            .map(|host| connect(host, port, count, timeout))
            .collect()
    });

    let mut silent = Vec::new();
    for (host, times) in hosts.iter().zip(all) {
        let accepted = times.len() as f64;
        run.figure(
            format!("{host}_successed_count"),
            accepted,
            Quantity("count", "connections", Higher),
        );
        run.figure(
            format!("{host}_failed_count"),
            count as f64 - accepted,
            Quantity("count", "connections", Lower),
        );
        run.figure(
            format!("{host}_success_rate"),
            100.0 * accepted / count as f64,
            Quantity("share", "%", Higher),
        );
        if times.is_empty() {
            silent.push(host);
            continue;
        }
        for (statistic, time) in ["min", "max", "avg"]
            .into_iter()
            .zip(crate::least_greatest_mean(&times))
        {
            run.figure(
                format!("{host}_time_{statistic}"),
                time,
                Quantity("connection time", "ms", Lower),
            );
        }
    }
    silent.sort();
    if !silent.is_empty() {
        run.record.warnings.push(format!(
            "port {port} of {} accepted no connection",
            getranks::hostlist::brief(silent)
        ));
    }
    Ok(())
}
