//! tcp-connectivity: whether each host accepts a connection, and how soon.

use crate::{Benchmark, Run};
use anyhow::{Context, Result};
use declare::parameter::{FileDefault, Kind, file};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter};
use rayon::prelude::*;
use record::Better::{Higher, Lower};
use record::{Role, Subject};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The hosts that are tried at once by default.
const THREADS: usize = 16;
/// sshd drops clients when many are waiting to log in.
const PAUSE: Duration = Duration::from_millis(50);

const COUNT_ACCEPTED: Figure = Figure::new("count", "connections", Higher).with_role(Role::Fact);
const COUNT_FAILED: Figure = Figure::new("count", "connections", Lower).with_role(Role::Fact);
const SUCCESS_RATE: Figure = Figure::new("share", "%", Higher).with_role(Role::Check);
/// Connection times vary too much between healthy nodes to judge by.
const CONNECTION_TIME: Figure = Figure::new("connection time", "ms", Lower).with_role(Role::Tail);

pub const CONNECTIVITY: Benchmark = Benchmark {
    declaration: Declaration {
        name: "tcp-connectivity",
        about: "whether each host accepts a TCP connection, and how soon",
        figures: &[COUNT_ACCEPTED, COUNT_FAILED, SUCCESS_RATE, CONNECTION_TIME],
        needs: Needs::NOTHING,
        seconds: |settings| 0.06 * settings.get::<f64>("count"),
        form: Form::Node(Node::new(PARAMETERS)),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    file(
        "hostfile",
        FileDefault::Peers,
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
];

/// The milliseconds that each accepted connection took. Looking up the name is not timed.
fn connect(host: &str, port: u16, count: usize, timeout: Duration) -> Vec<f64> {
    let addresses: Vec<SocketAddr> = match (host, port).to_socket_addrs() {
        Ok(addresses) => addresses.collect(),
        Err(_) => return Vec::new(),
    };
    let mut times = Vec::new();
    for _ in 0..count {
        // The first of the host's addresses that accepts is the one that counts.
        for address in &addresses {
            std::thread::sleep(PAUSE);
            let start = Instant::now();
            if let Ok(_still_open) = TcpStream::connect_timeout(address, timeout) {
                times.push(start.elapsed().as_secs_f64() * 1e3);
                break;
            }
        }
    }
    times
}

fn run(run: &mut Run) -> Result<()> {
    let file: Option<PathBuf> = run.settings.get("hostfile");
    let file = file.context("give the hosts to try, as hostfile=FILE")?;
    let hosts = base::hosts::names(&base::hosts::from_file(&file)?);
    let port: u16 = run.settings.get("port");
    let count: usize = run.settings.get("count");
    let timeout = Duration::from_secs(run.settings.get("timeout"));
    let parallel: i64 = run.settings.get("parallel");
    let threads = if parallel > 0 {
        parallel as usize
    } else {
        THREADS
    };
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads.min(hosts.len()))
        .build()?;
    let times_of_host: Vec<Vec<f64>> = pool.install(|| {
        hosts
            .par_iter()
            .map(|host| connect(host, port, count, timeout))
            .collect()
    });

    let mut silent = Vec::new();
    for (host, times) in hosts.iter().zip(times_of_host) {
        publish(run, host, count, &times);
        if times.is_empty() {
            silent.push(host);
        }
    }
    if !silent.is_empty() {
        silent.sort();
        let list = base::hostlist::brief(silent);
        run.warn(format!("port {port} of {list} accepted no connection"));
    }
    Ok(())
}

/// Records one host's figures, from the times of the connections that it accepted.
fn publish(run: &mut Run, host: &str, attempts: usize, times: &[f64]) {
    let mut figure = |family: &str, value: f64, kind: Figure| {
        run.figure(&format!("{host}_{family}"), value, kind)
            .set_subject(Subject::Peer(host.to_owned()))
            .set_family(family);
    };
    let attempts = attempts as f64;
    let accepted = times.len() as f64;
    figure("successed_count", accepted, COUNT_ACCEPTED);
    figure("failed_count", attempts - accepted, COUNT_FAILED);
    figure("success_rate", 100.0 * accepted / attempts, SUCCESS_RATE);
    if times.is_empty() {
        return;
    }
    for (statistic, time) in crate::min_max_avg(times) {
        figure(&format!("time_{statistic}"), time, CONNECTION_TIME);
    }
}
