//! ib-traffic: one end of one pair of nodes. The suite makes the pairs, and starts both ends
//! together.

use super::perftest::Test;
use crate::{Benchmark, Run, cpus_of};
use anyhow::{Context, Result};
use declare::figure::{BANDWIDTH, LATENCY};
use declare::parameter::{FileDefault, Kind, choice, count, file, switch, text};
use declare::{Declaration, Form, Needs, Node, Parameter, Settings, Teamwork};
use itertools::iproduct;
use record::Subject;
use regex_lite::{Captures, Regex};
use std::time::{Duration, Instant};

/// perftest's own port, and how many after it are used: they stay below the kernel's ephemeral
/// ones.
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
    declaration: Declaration {
        name: "ib-traffic",
        about: "RDMA bandwidth or latency between pairs of nodes, through perftest",
        figures: &[BANDWIDTH, LATENCY],
        needs: Needs::hardware(super::lacks),
        seconds,
        form: Form::Node(Node {
            names_devices: true,
            teamwork: Teamwork::Pairs,
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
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
        FileDefault::None,
        "the pairs instead: a round on each line, as server,client;server,client by the \
         nodes' numbers",
    ),
    file(
        "ibnetdiscover",
        FileDefault::None,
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
];

fn seconds(settings: &Settings) -> f64 {
    let count = |name| settings.get::<Vec<serde_json::Value>>(name).len() as f64;
    4.0 * count("command") * count("msg_size") * count("direction")
}

/// SuperBench's configs leave the rank to a shell. These are the forms that they use; anything else
/// stays text.
const RANK_FORMS: &str = concat!(
    r"\$\(\(\s*\$?LOCAL_RANK\s*(?<operator>[-+*/%])\s*(?<operand>\d{1,6})\s*\)\)",
    r"|\$LOCAL_RANK\b",
    r"|\$\{LOCAL_RANK\}"
);

/// The value of one of the [`RANK_FORMS`], unless it is negative or divides by zero.
fn evaluate(form: &Captures, rank: usize) -> Option<usize> {
    let Some(operator) = form.name("operator") else {
        return Some(rank);
    };
    let operand: usize = form["operand"].parse().ok()?;
    match operator.as_str() {
        "+" => rank.checked_add(operand),
        "-" => rank.checked_sub(operand),
        "*" => rank.checked_mul(operand),
        "/" => rank.checked_div(operand),
        _ => rank.checked_rem(operand),
    }
}

/// Fills in the rank as a shell would.
fn with_rank(text: &str, rank: usize) -> String {
    let forms = Regex::new(RANK_FORMS).expect("the pattern is valid");
    let filled = forms.replace_all(text, |form: &Captures| match evaluate(form, rank) {
        Some(value) => value.to_string(),
        None => form[0].to_owned(),
    });
    filled.into_owned()
}

/// A text parameter's value for this process.
fn setting_for_rank(run: &Run, name: &str) -> Option<String> {
    let text: Option<String> = run.settings.get(name);
    text.map(|text| with_rank(&text, run.rank))
}

/// The devices of this end of the pair.
struct Devices {
    adapter: String,
    /// The GPU's number, if one was given.
    gpu: Option<String>,
    gpus_are_amd: bool,
}

impl Devices {
    fn new(run: &Run) -> Result<Self> {
        let adapter = if run.settings.get("set_ib_devices") {
            super::adapter(&run.rank.to_string())?.name
        } else if let Some(name) = super::own_adapter() {
            name
        } else {
            setting_for_rank(run, "ib_dev").unwrap_or_default()
        };
        let gpus = hardware::Sysfs::here().gpus();
        Ok(Self {
            adapter,
            gpu: setting_for_rank(run, "gpu_dev"),
            gpus_are_amd: gpus.first().is_some_and(|gpu| gpu.is_amd()),
        })
    }

    /// Whether either end has its messages in an NVIDIA GPU's memory.
    fn use_cuda_memory(&self, direction: &str) -> bool {
        self.gpu.is_some() && !self.gpus_are_amd && direction.contains("gpu")
    }

    /// This end's side of one run of perftest.
    fn test(&self, run: &Run, program: &str, bytes: u64, direction: &str) -> Test {
        // A direction names the client's memory, and then the server's.
        let is_client = run.flags.server.is_some();
        let is_on_gpu = if is_client {
            direction.starts_with("gpu")
        } else {
            direction.ends_with("gpu")
        };
        let mut more_flags = Vec::new();
        if is_on_gpu && let Some(gpu) = &self.gpu {
            let runtime = if self.gpus_are_amd { "rocm" } else { "cuda" };
            more_flags.push(format!("--use_{runtime}={gpu}"));
        }
        if run.settings.get("bidirectional") && program.ends_with("_bw") {
            more_flags.push("--bidirectional".to_owned());
        }
        Test {
            program: program.to_owned(),
            adapter: self.adapter.clone(),
            bytes,
            iterations: run.settings.get("iters"),
            port: (FIRST_PORT + (run.flags.pair * run.ranks + run.rank) % PORTS) as u16,
            more_flags,
        }
    }
}

fn run(run: &mut Run) -> Result<()> {
    let devices = Devices::new(run)?;
    if let Some(text) = setting_for_rank(run, "numa_dev") {
        let node = text
            .parse()
            .with_context(|| format!("numa_dev is {text:?}, not a number"))?;
        hardware::bind_cpus(&cpus_of(node)?)?;
    }
    let sizes: Vec<u64> = run.settings.get("msg_size");
    let programs: Vec<String> = run.settings.get("command");
    let directions: Vec<String> = run.settings.get("direction");
    if devices.gpu.is_none() && directions.iter().any(|direction| direction.contains("gpu")) {
        run.warn("gpu_dev is not set, so every direction uses host memory");
    }
    for (&bytes, program, direction) in iproduct!(&sizes, &programs, &directions) {
        if program == "ib_write_lat" && devices.use_cuda_memory(direction) {
            let case = format!("{program}_{bytes}_{direction}");
            run.skip(&case, "perftest cannot poll CUDA memory");
            continue;
        }
        let test = devices.test(run, program, bytes, direction);
        run_own_end(run, &test, direction)?;
    }
    Ok(())
}

/// Serves, or else runs the client and records its figures.
fn run_own_end(run: &mut Run, test: &Test, direction: &str) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(run.settings.get("timeout"));
    let Some(server) = &run.flags.server else {
        test.serve()?.finish(Some(deadline))?;
        return Ok(());
    };
    let rank = run.rank;
    let adapter = super::on_network(&test.adapter);
    let meter = adapter.map(|adapter| hardware::Sysfs::here().meter(&adapter));
    let rows = test.connect(server, Some(deadline), || Instant::now() < deadline)?;
    if let Some(meter) = meter {
        let bytes = rows.iter().map(|row| row.bytes * test.iterations).sum();
        let doubt = if test.program.contains("read") {
            meter.doubt(0, bytes)
        } else {
            meter.doubt(bytes, 0)
        };
        match doubt {
            Some(doubt) => run.warn(format!(
                "the traffic may not have left by {}: {doubt}",
                test.adapter
            )),
            None => println!("# the byte counters of {} show the traffic", test.adapter),
        }
    }
    for row in rows {
        let case = format!("{}_{}_{direction}", test.program, row.bytes);
        let name = format!("{case}_{}:{rank}", run.flags.label);
        let figure = run.figure(&name, row.value, test.kind());
        // It is one figure on every pair, so only the summary's name holds the pair.
        figure.case = case;
        figure.set_subject(Subject::RankPair(rank));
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
