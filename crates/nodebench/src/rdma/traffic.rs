//! ib-traffic: one end of one pair of nodes. The suite makes the pairs, and starts both ends together.

use super::perftest::Test;
use crate::parameter::{Kind, choice, count, file, switch, text};
use crate::{Benchmark, Body, Parameter, Run, Settings, cpus_of};
use anyhow::{Context, Result};
use regex_lite::{Captures, Regex};
use std::time::{Duration, Instant};

/// perftest's own port, and how many after it are used: they stay below the kernel's ephemeral ones.
const FIRST_PORT: usize = 18515;
const PORTS: usize = 14_000;
const PROGRAMS: &[&str] = &[
    "ib_write_bw",
    "ib_read_bw",
    "ib_send_bw",
    "ib_write_lat",
    "ib_read_lat",
    "ib_send_lat",
];
const DIRECTIONS: &[&str] = &["gpu-to-gpu", "cpu-to-cpu", "cpu-to-gpu", "gpu-to-cpu"];

pub const TRAFFIC: Benchmark = Benchmark {
    name: "ib-traffic",
    about: "RDMA bandwidth or latency between pairs of nodes, through perftest",
    parameters: &[
        choice("command", PROGRAMS, "ib_write_bw", "perftest's programs").list(),
        count("msg_size", "8388608", "bytes; 0 for every size").list(),
        Parameter::new(
            "iters",
            Kind::Integer(5, 100_000_000),
            "5000",
            "messages of each size",
        ),
        switch("bidirectional", "send both ways"),
        choice(
            "direction",
            DIRECTIONS,
            "gpu-to-gpu",
            "the client's and the server's memory; gpu means the host's unless gpu_dev is set",
        )
        .list(),
        text(
            "ib_dev",
            "mlx5_0",
            "the adapter; here and below, $LOCAL_RANK and $((LOCAL_RANK/2)) are filled in",
        ),
        switch(
            "set_ib_devices",
            "each process takes the adapter of its own number",
        ),
        text("gpu_dev", "", "the GPU"),
        text("numa_dev", "", "the NUMA node to run on"),
        Parameter::new(
            "timeout",
            Kind::Integer(1, 1_000_000),
            "120",
            "seconds for each run of perftest",
        ),
        choice(
            "pattern",
            &["one-to-one", "one-to-many", "many-to-one", "topo-aware"],
            "one-to-one",
            "the pairs of each round",
        ),
        file(
            "config",
            "the pairs instead: a round on each line, as server,client;server,client by the nodes' numbers",
        ),
        file(
            "ibnetdiscover",
            "the topology for topo-aware; by default --topology",
        ),
        count(
            "min_dist",
            "2",
            "for topo-aware, the fewest links between a pair",
        ),
        count("max_dist", "6", "and the most"),
        text("hostfile", "", "the run's nodes are used").ignored(),
        text("ibstat", "", "nodes are found in the topology by name").ignored(),
    ],
    body: Body {
        lacks: super::lacks,
        names_devices: true,
        ..Body::new(seconds, run)
    },
};

fn seconds(settings: &Settings) -> f64 {
    ["command", "msg_size", "direction"]
        .iter()
        .map(|name| settings.get::<Vec<serde_json::Value>>(name).len() as f64)
        .product::<f64>()
        * 4.0
}

/// SuperBench's configs leave the rank to a shell. These are the forms that they use; anything else stays text.
fn with_rank(text: &str, rank: usize) -> String {
    let forms =
        r"\$\(\(\s*\$?LOCAL_RANK\s*([-+*/%])\s*(\d{1,6})\s*\)\)|\$LOCAL_RANK\b|\$\{LOCAL_RANK\}";
    let fill = |found: &Captures| {
        let number: usize = found
            .get(2)
            .and_then(|number| number.as_str().parse().ok())
            .unwrap_or(0);
        let value = match found.get(1).map_or("+", |operator| operator.as_str()) {
            "+" => rank.checked_add(number),
            "-" => rank.checked_sub(number),
            "*" => rank.checked_mul(number),
            "/" => rank.checked_div(number),
            _ => rank.checked_rem(number),
        };
        value.map_or(found[0].to_owned(), |value| value.to_string())
    };
    Regex::new(forms)
        .expect("the pattern is valid")
        .replace_all(text, fill)
        .into_owned()
}

fn run(run: &mut Run) -> Result<()> {
    let (settings, flags, rank) = (run.settings, run.flags, run.rank);
    let [adapter, gpu, node] = ["ib_dev", "gpu_dev", "numa_dev"]
        .map(|name| Some(with_rank(&settings.get::<Option<String>>(name)?, rank)));
    let adapter = if settings.get("set_ib_devices") {
        super::adapter(&rank.to_string())?.name
    } else {
        adapter.unwrap_or_default()
    };
    if let Some(node) = node {
        hardware::bind_cpus(&cpus_of(
            node.parse()
                .with_context(|| format!("numa_dev is {node:?}, not a number"))?,
        )?)?;
    }
    let runtime = if hardware::Sysfs::here()
        .gpus()
        .first()
        .is_some_and(|gpu| gpu.is_amd())
    {
        "rocm"
    } else {
        "cuda"
    };
    if gpu.is_none()
        && settings
            .get::<Vec<String>>("direction")
            .iter()
            .any(|direction| direction.contains("gpu"))
    {
        run.record
            .warnings
            .push("gpu_dev is not set, so every direction uses host memory".to_owned());
    }
    for bytes in settings.get::<Vec<u64>>("msg_size") {
        for program in settings.get::<Vec<String>>("command") {
            for direction in settings.get::<Vec<String>>("direction") {
                if program == "ib_write_lat"
                    && runtime == "cuda"
                    && gpu.is_some()
                    && direction.contains("gpu")
                {
                    run.skip(
                        &format!("{program}_{bytes}_{direction}"),
                        "perftest cannot poll CUDA memory",
                    );
                    continue;
                }
                let on_gpu = if flags.server.is_some() {
                    direction.starts_with("gpu")
                } else {
                    direction.ends_with("gpu")
                };
                let memory = gpu
                    .iter()
                    .filter(|_| on_gpu)
                    .map(|gpu| format!("--use_{runtime}={gpu}"));
                let both_ways = settings.get("bidirectional") && program.ends_with("_bw");
                let test = Test {
                    program: program.clone(),
                    adapter: adapter.clone(),
                    bytes,
                    iterations: settings.get("iters"),
                    port: (FIRST_PORT + (flags.pair * run.ranks + rank) % PORTS) as u16,
                    more: memory
                        .chain(both_ways.then(|| "--bidirectional".to_owned()))
                        .collect(),
                };
                let deadline = Instant::now() + Duration::from_secs(settings.get("timeout"));
                let Some(server) = &flags.server else {
                    test.serve()?.finish(Some(deadline))?;
                    continue;
                };
                for (bytes, value) in
                    test.connect(server, Some(deadline), || Instant::now() < deadline)?
                {
                    run.figure(
                        format!("{program}_{bytes}_{direction}_{}:{rank}", flags.label),
                        value,
                        test.quantity(),
                    );
                }
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_rank_is_filled_in() {
        for (text, filled) in [
            ("mlx5_$LOCAL_RANK", "mlx5_5"),
            ("ib${LOCAL_RANK}p$(( LOCAL_RANK % 2 ))", "ib5p1"),
            ("$((LOCAL_RANK/2))", "2"),
            (
                "$((LOCAL_RANK/0))$(id)$LOCAL_RANKS",
                "$((LOCAL_RANK/0))$(id)$LOCAL_RANKS",
            ),
        ] {
            assert_eq!(super::with_rank(text, 5), filled);
        }
    }
}
