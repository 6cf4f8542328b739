//! gpu-copy-bw: copies between all GPUs and NUMA nodes.

use super::bench::Bench;
use super::copy::{self, MemoryKind, Place, Plan, Route};
use super::transfer::Engine;
use super::unavailable;
use crate::{Benchmark, Run};
use anyhow::Result;
use declare::figure::BANDWIDTH;
use declare::parameter::{choice, count, positive, switch};
use declare::{Declaration, Form, Needs, Node, Parameter};
use gpu::Gpus;
use itertools::iproduct;
use record::Subject;
use serde::Deserialize;
use std::ops::Range;

pub const GPU_COPY_BW: Benchmark = Benchmark {
    declaration: Declaration {
        name: "gpu-copy-bw",
        about: "the bandwidth between all GPUs and NUMA nodes",
        figures: &[BANDWIDTH],
        needs: Needs::hardware(super::lacks),
        seconds: |settings| {
            let copies = settings.get::<f64>("num_warm_up") + settings.get::<f64>("num_loops");
            copies.max(10.0)
        },
        form: Form::Node(Node {
            ranks_are_gpus: true,
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    choice(
        "mem_type",
        &[
            "htod",
            "dtoh",
            "dtod",
            "one_to_all",
            "all_to_one",
            "all_to_all",
        ],
        "htod dtoh dtod one_to_all all_to_one all_to_all",
        "the copies",
    )
    .list(),
    choice(
        "copy_type",
        &["sm", "dma"],
        "sm dma",
        "by a kernel, or by the copy engines",
    )
    .list(),
    positive("size", "268435456", "bytes"),
    count("num_warm_up", "20", "untimed copies"),
    positive("num_loops", "100", "timed copies"),
    switch("bidirectional", "copy both ways at once"),
    switch("check_data", "data is always checked"),
    count(
        "all_to_all_num_thread_blocks_per_rank",
        "0",
        "the kernels fill the GPU",
    )
    .ignored(),
    count(
        "all_to_all_thread_block_size",
        "0",
        "the kernels fill the GPU",
    )
    .ignored(),
];

/// The values of `mem_type`.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Traffic {
    #[serde(rename = "htod")]
    HostToGpu,
    #[serde(rename = "dtoh")]
    GpuToHost,
    #[serde(rename = "dtod")]
    GpuToGpu,
    OneToAll,
    AllToOne,
    AllToAll,
}

/// One figure: a copy and, with `bidirectional`, the opposite copy at the same time.
struct Case<'a> {
    name: String,
    engine: Engine,
    from: Place<'a>,
    to: Place<'a>,
    /// The number of the GPU that makes the copy.
    worker: usize,
    /// The number of the GPU that makes the opposite copy.
    opposite_worker: usize,
}

/// gpu-copy-bw's GPUs and settings.
struct Copies<'a> {
    benches: &'a [Bench],
    /// Each GPU has two streams for copying both ways, whose kernels leave room for each
    /// other.
    two_way_streams: Vec<Vec<Bench>>,
    plan: Plan,
    both_ways: bool,
}

fn run(run: &mut Run) -> Result<()> {
    let settings = run.settings;
    let benches = run.open_all_gpus()?;
    let gpus = Gpus::find()?;
    let count = benches.len();
    let copies = Copies {
        benches: &benches,
        two_way_streams: two_more_streams(&gpus, &benches)?,
        plan: Plan {
            bytes: settings.get("size"),
            warmup: settings.get("num_warm_up"),
            loops: settings.get("num_loops"),
        },
        both_ways: settings.get("bidirectional"),
    };

    let engines: Vec<Engine> = settings.get("copy_type");
    for traffic in settings.get::<Vec<Traffic>>("mem_type") {
        match traffic {
            Traffic::HostToGpu | Traffic::GpuToHost => {
                for &engine in &engines {
                    copies.with_host(run, engine, traffic)?;
                }
            }
            Traffic::GpuToGpu => {
                if let Some(warning) = copy::cache_warning(&benches[0], copies.plan.bytes) {
                    run.warn(warning);
                }
                for &engine in &engines {
                    copies.between_gpus(run, engine)?;
                }
            }
            Traffic::OneToAll => {
                for one in 0..count {
                    let ends = format!("gpu{one}_to_gpu_all");
                    copies.among_all(run, &ends, one..one + 1, 0..count)?;
                }
            }
            Traffic::AllToOne => {
                for one in 0..count {
                    let ends = format!("gpu_all_to_gpu{one}");
                    copies.among_all(run, &ends, 0..count, one..one + 1)?;
                }
            }
            Traffic::AllToAll => copies.among_all(run, "gpu_all_to_gpu_all", 0..count, 0..count)?,
        }
    }
    Ok(())
}

/// Opens two more streams on each GPU, which will copy at once.
fn two_more_streams(gpus: &Gpus, benches: &[Bench]) -> Result<Vec<Vec<Bench>>> {
    let mut streams_of_gpu = Vec::new();
    for bench in benches {
        let mut streams = Vec::new();
        for _ in 0..2 {
            streams.push(bench.another_stream(gpus.open(bench.gpu.index())?, 2)?);
        }
        streams_of_gpu.push(streams);
    }
    Ok(streams_of_gpu)
}

/// The NUMA nodes that have both CPUs and memory. A machine that shows none has node 0.
fn host_nodes() -> Vec<usize> {
    let sysfs = hardware::Sysfs::here();
    let with_memory = sysfs.nodes_with_memory();
    let nodes: Vec<usize> = sysfs
        .numa_nodes()
        .iter()
        .filter(|node| !node.cpus.is_empty() && with_memory.contains(&node.id))
        .map(|node| node.id)
        .collect();
    if nodes.is_empty() { vec![0] } else { nodes }
}

impl Copies<'_> {
    /// The word between the two ends in a figure's name.
    fn to_or_and(&self) -> &'static str {
        if self.both_ways { "and" } else { "to" }
    }

    fn require_reach(&self, from: usize, to: usize) -> Result<()> {
        if from != to && !self.benches[from].gpu.reach(&self.benches[to].gpu)? {
            return Err(unavailable(format!(
                "GPU {from} has no peer access to GPU {to}"
            )));
        }
        Ok(())
    }

    /// The copies that run at once in a case, each on a stream of its own.
    fn routes<'a>(&'a self, case: &Case<'a>) -> Vec<Route<'a>> {
        let Case { from, to, .. } = *case;
        if !self.both_ways {
            let worker = &self.benches[case.worker];
            return vec![Route { worker, from, to }];
        }
        let (worker, opposite_worker) = if case.worker == case.opposite_worker {
            let streams = &self.two_way_streams[case.worker];
            (&streams[0], &streams[1])
        } else {
            (
                &self.benches[case.worker],
                &self.benches[case.opposite_worker],
            )
        };
        let opposite = Route {
            worker: opposite_worker,
            from: to,
            to: from,
        };
        vec![Route { worker, from, to }, opposite]
    }

    /// Records a case's rate, and returns it unless the case was skipped.
    fn measure(&self, run: &mut Run, case: Case) -> Result<Option<f64>> {
        let mut measured = None;
        run.unless_unavailable(&case.name, |run| {
            let from = case.from.gpu_index();
            let to = case.to.gpu_index();
            self.require_reach(from, to)?;
            self.require_reach(to, from)?;
            let rate = self.plan.rate_of_copies(case.engine, &self.routes(&case))?;
            let figure = run.figure(&case.name, rate, BANDWIDTH);
            // A copy with the host is slow by nature where it crosses sockets, so it blames no GPU.
            let is_within_gpu = from == to && case.from.kind == case.to.kind;
            if is_within_gpu && self.benches.len() > 1 {
                figure.set_subject(Subject::Gpu(self.benches[from].number()));
            }
            measured = Some(rate);
            Ok(())
        })?;
        Ok(measured)
    }

    /// Measures between each NUMA node and each GPU.
    fn with_host(&self, run: &mut Run, engine: Engine, traffic: Traffic) -> Result<()> {
        let word = self.to_or_and();
        let nodes = host_nodes();
        for &node in &nodes {
            if nodes.len() > 1 {
                hardware::bind_memory(&[node])?;
            }
            for (index, bench) in self.benches.iter().enumerate() {
                let host = Place::new(bench, MemoryKind::Pinned);
                let device = Place::new(bench, MemoryKind::Device);
                let (ends, from, to) = if traffic == Traffic::HostToGpu {
                    (format!("cpu_{word}_gpu{index}"), host, device)
                } else {
                    (format!("gpu{index}_{word}_cpu"), device, host)
                };
                let case = Case {
                    name: format!("{ends}_by_{}_under_numa{node}_bw", engine.name()),
                    engine,
                    from,
                    to,
                    worker: index,
                    opposite_worker: index,
                };
                self.measure(run, case)?;
            }
        }
        Ok(())
    }

    /// Measures within each GPU, and between each pair with either of the two making the copy.
    fn between_gpus(&self, run: &mut Run, engine: Engine) -> Result<()> {
        let word = self.to_or_and();
        let all = 0..self.benches.len();
        let mut best_sent = vec![0.0; all.len()];
        let mut best_received = vec![0.0; all.len()];
        for (from, to) in iproduct!(all.clone(), all) {
            if self.both_ways && from > to {
                continue;
            }
            let case = |way: &str, worker, opposite_worker| Case {
                name: format!("gpu{from}_{word}_gpu{to}{way}_by_{}_bw", engine.name()),
                engine,
                from: Place::new(&self.benches[from], MemoryKind::Device),
                to: Place::new(&self.benches[to], MemoryKind::Device),
                worker,
                opposite_worker,
            };
            if from == to {
                self.measure(run, case("", from, from))?;
            } else {
                let written = self.measure(run, case("_write", from, to))?;
                self.measure(run, case("_read", to, from))?;
                if let Some(rate) = written {
                    best_sent[from] = rate.max(best_sent[from]);
                    best_received[to] = rate.max(best_received[to]);
                }
            }
        }
        if !self.both_ways {
            self.publish_best(run, "to_best_peer", engine, &best_sent);
            self.publish_best(run, "from_best_peer", engine, &best_received);
        }
        Ok(())
    }

    /// Records each GPU's best rate with any peer. A GPU with a bad link is slow with all of them,
    /// while a healthy one is fast with some, so these figures tell which end is at fault.
    fn publish_best(&self, run: &mut Run, way: &str, engine: Engine, rates: &[f64]) {
        // Of two GPUs, each has only the other.
        if rates.len() < 3 {
            return;
        }
        let ending = format!("{way}_by_{}_bw", engine.name());
        for (index, (bench, &rate)) in self.benches.iter().zip(rates).enumerate() {
            if rate > 0.0 {
                run.figure(&format!("gpu{index}_{ending}"), rate, BANDWIDTH)
                    .set_subject(Subject::Gpu(bench.number()))
                    .set_family(&format!("gpu_{ending}"));
            }
        }
    }

    /// Measures while each of the senders writes to each of the receivers.
    fn among_all(
        &self,
        run: &mut Run,
        ends: &str,
        senders: Range<usize>,
        receivers: Range<usize>,
    ) -> Result<()> {
        let name = format!("{ends}_write_by_sm_bw");
        let pairs: Vec<(usize, usize)> = iproduct!(senders, receivers)
            .filter(|(from, to)| from != to)
            .collect();
        run.unless_unavailable(&name, |run| {
            if self.benches.len() < 2 {
                return Err(unavailable("needs 2 GPUs"));
            }
            for &(from, to) in &pairs {
                self.require_reach(from, to)?;
            }
            let rate = self.plan.rate_of_shares(self.benches, &pairs)?;
            run.figure(&name, rate, BANDWIDTH);
            Ok(())
        })
    }
}
