//! mem-bw: copies to, from and within one GPU.

use super::copy::{self, MemoryKind, Place, Plan, Route};
use super::transfer::Engine;
use crate::{Benchmark, Run};
use anyhow::{Context, Result};
use declare::figure::BANDWIDTH;
use declare::parameter::{choice, count, positive, switch};
use declare::{Declaration, Form, Needs, Node, Parameter};
use serde::Deserialize;
use std::time::Duration;

pub const MEM_BW: Benchmark = Benchmark {
    declaration: Declaration {
        name: "mem-bw",
        about: "the bandwidth of copies to, from and within a GPU",
        figures: &[BANDWIDTH],
        needs: Needs::hardware(super::lacks),
        seconds: |_| 4.0,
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
        &["htod", "dtoh", "dtod"],
        "htod dtoh dtod",
        "the copies",
    )
    .list(),
    choice(
        "memory",
        &["pinned", "unpinned"],
        "pinned",
        "the host's memory",
    ),
    positive(
        "size",
        "268435456",
        "bytes; by default more within a GPU whose cache would hold them",
    ),
    positive("num_loops", "40", "timed copies"),
    count("sleep", "0", "seconds after each kind of copy"),
    switch(
        "shmoo_mode",
        "one size is timed, which is beyond a GPU's caches",
    )
    .ignored(),
];

/// The values of `mem_type`.
#[derive(Deserialize)]
enum Direction {
    #[serde(rename = "htod")]
    HostToGpu,
    #[serde(rename = "dtoh")]
    GpuToHost,
    #[serde(rename = "dtod")]
    WithinGpu,
}

fn run(run: &mut Run) -> Result<()> {
    let settings = run.settings;
    let bench = run.open_gpu()?;
    run.differs_from_superbench("it copies 32 MB, which can stay in a GPU's cache");
    let host_memory = match settings.get::<String>("memory").as_str() {
        "pinned" => MemoryKind::Pinned,
        _ => MemoryKind::Pageable,
    };
    let host = Place::new(&bench, host_memory);
    let device = Place::new(&bench, MemoryKind::Device);
    for direction in settings.get::<Vec<Direction>>("mem_type") {
        let (name, from, to) = match direction {
            Direction::HostToGpu => ("h2d_bw", host, device),
            Direction::GpuToHost => ("d2h_bw", device, host),
            Direction::WithinGpu => ("d2d_bw", device, device),
        };
        let mut plan = Plan {
            bytes: settings.get("size"),
            warmup: 2,
            loops: settings.get("num_loops"),
        };
        if matches!(direction, Direction::WithinGpu) {
            if settings.find("size").is_none() {
                let cache_bytes = copy::large_cache_bytes(&bench);
                plan.bytes = plan.bytes.max(copy::CACHES_IN_A_COPY * cache_bytes);
            }
            if let Some(warning) = copy::cache_warning(&bench, plan.bytes) {
                run.warn(warning);
            }
        }
        let route = Route {
            worker: &bench,
            from,
            to,
        };
        let rate = plan.rate_of_copies(Engine::Dma, &[route]).context(name)?;
        run.figure(name, rate, BANDWIDTH);
        std::thread::sleep(Duration::from_secs(settings.get("sleep")));
    }
    Ok(())
}
