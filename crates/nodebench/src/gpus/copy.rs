//! mem-bw and gpu-copy-bw: copies between the host and GPUs.

use super::bench::{Bench, POISON, Transfer, time_transfers};
use super::{GIGABYTES_PER_S, body};
use crate::parameter::{choice, count, positive, switch};
use crate::{Benchmark, Run};
use anyhow::{Result, ensure};
use gpu::{Element, Error, Gpus, Memory};
use rand::{Rng, SeedableRng, rngs::StdRng};
use std::ops::Range;

/// A prime, so that bytes in the wrong place show.
const PERIOD: usize = 4093;

pub const MEM_BW: Benchmark = Benchmark {
    name: "mem-bw",
    about: "the bandwidth of copies to, from and within a GPU",
    parameters: &[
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
        positive("size", "268435456", "bytes"),
        positive("num_loops", "40", "timed copies"),
        count("sleep", "0", "seconds after each kind of copy"),
        switch(
            "shmoo_mode",
            "one size is timed, which is beyond a GPU's caches",
        )
        .ignored(),
    ],
    body: body(|_| 4.0, mem_bw),
};

pub const GPU_COPY_BW: Benchmark = Benchmark {
    name: "gpu-copy-bw",
    about: "the bandwidth between all GPUs and NUMA nodes",
    parameters: &[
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
    ],
    body: body(|_| 120.0, copy_bw),
};

fn pattern(seed: usize) -> Vec<u8> {
    let mut bytes = vec![0; PERIOD];
    StdRng::seed_from_u64(seed as u64).fill_bytes(&mut bytes);
    bytes
}

/// An allocation, and the GPU that made it.
struct End<'a>(&'a Bench, Memory);

impl<'a> End<'a> {
    /// On the GPU, or else on the host and pinned or not. It holds no pattern.
    fn new(bench: &'a Bench, pinned: Option<bool>, bytes: usize) -> Result<Self> {
        let mut memory = pinned.map_or_else(
            || bench.gpu.allocate(bytes),
            |pinned| bench.gpu.allocate_on_host(bytes, pinned),
        )?;
        memory.fill(POISON).and_then(|()| bench.gpu.synchronize())?;
        Ok(Self(bench, memory))
    }

    fn write(&mut self, range: Range<usize>, seed: usize) -> Result<()> {
        let pattern = pattern(seed);
        match self.1.on_host()? {
            Some(bytes) => bytes[range]
                .chunks_mut(PERIOD)
                .for_each(|chunk| chunk.copy_from_slice(&pattern[..chunk.len()])),
            None => self.0.tile(&mut self.1, range, &pattern)?,
        }
        Ok(())
    }

    fn verify(&mut self, range: Range<usize>, seed: usize) -> Result<()> {
        let pattern = pattern(seed);
        if let Some(bytes) = self.1.on_host()? {
            ensure!(
                bytes[range]
                    .chunks(PERIOD)
                    .all(|chunk| pattern.starts_with(chunk)),
                "wrong data arrived on the host"
            );
            return Ok(());
        }
        let expected = self.0.expect(
            Element::U8,
            PERIOD,
            pattern.iter().map(|&byte| [byte.into(); 2]),
        )?;
        self.0
            .check(&self.1, range.start, [range.len(), 1, 1], &expected)?;
        self.0.require_right()
    }
}

/// How a copy is repeated.
#[derive(Clone, Copy)]
struct Plan {
    bytes: usize,
    warmup: usize,
    loops: usize,
}

/// Where an allocation is: with a GPU, and on the host if it says whether that is pinned.
type Place<'a> = (&'a Bench, Option<bool>);

impl Plan {
    /// GB/s of these copies at once, each by its worker from one place to another.
    fn whole(self, by_kernel: bool, copies: &[(&Bench, Place, Place)]) -> Result<f64> {
        let mut ends = Vec::new();
        for (seed, &(_, from, to)) in copies.iter().enumerate() {
            ends.push([
                End::new(from.0, from.1, self.bytes)?,
                End::new(to.0, to.1, self.bytes)?,
            ]);
            ends[seed][0].write(0..self.bytes, seed)?;
        }
        let mut seconds = 0.0;
        for turns in [self.warmup, self.loops]
            .into_iter()
            .filter(|&turns| turns > 0)
        {
            ends.iter_mut()
                .try_for_each(|[_, to]| to.1.fill(POISON).and_then(|()| to.0.gpu.synchronize()))?;
            let transfers = copies
                .iter()
                .zip(&ends)
                .map(|(&(worker, ..), [from, to])| Transfer {
                    worker,
                    by_kernel,
                    from: (&from.1, 0),
                    to: (&to.1, 0),
                    bytes: self.bytes,
                });
            seconds = time_transfers(&Vec::from_iter(transfers), turns)?;
        }
        ends.iter_mut()
            .enumerate()
            .try_for_each(|(seed, [_, to])| to.verify(0..self.bytes, seed))?;
        // Within one GPU, its memory both reads and writes each byte.
        let (_, from, to) = copies[0];
        let passes = if from.1.or(to.1).is_none() && from.0.gpu.index() == to.0.gpu.index() {
            2
        } else {
            1
        };
        Ok((passes * copies.len() * self.loops) as f64 * self.bytes as f64 / seconds / 1e9)
    }

    /// GB/s of the busiest end, when each of these senders writes a share of the size to each of these receivers.
    fn shares(
        self,
        benches: &[Bench],
        lanes: &[Vec<Bench>],
        senders: Range<usize>,
        receivers: Range<usize>,
    ) -> Result<f64> {
        let (count, share) = (benches.len(), self.bytes / benches.len() / 16 * 16);
        ensure!(
            share > 0,
            "the size is too small to share among {count} GPUs"
        );
        let part = |index: usize| index * share..(index + 1) * share;
        let pairs = Vec::from_iter(
            senders
                .flat_map(|from| receivers.clone().map(move |to| (from, to)))
                .filter(|(from, to)| from != to),
        );
        let ends = || {
            benches
                .iter()
                .map(|bench| End::new(bench, None, count * share))
                .collect::<Result<Vec<_>>>()
        };
        let (mut sources, mut targets) = (ends()?, ends()?);
        pairs
            .iter()
            .try_for_each(|&(from, to)| sources[from].write(part(to), from * count + to))?;
        let mut seconds = 0.0;
        for turns in [self.warmup, self.loops]
            .into_iter()
            .filter(|&turns| turns > 0)
        {
            targets
                .iter_mut()
                .try_for_each(|to| to.1.fill(POISON).and_then(|()| to.0.gpu.synchronize()))?;
            let transfer = |&(from, to): &(usize, usize)| Transfer {
                worker: &lanes[from][to],
                by_kernel: true,
                from: (&sources[from].1, part(to).start),
                to: (&targets[to].1, part(from).start),
                bytes: share,
            };
            seconds = time_transfers(&Vec::from_iter(pairs.iter().map(transfer)), turns)?;
        }
        pairs
            .iter()
            .try_for_each(|&(from, to)| targets[to].verify(part(from), from * count + to))?;
        Ok(((count - 1) * self.loops) as f64 * share as f64 / seconds / 1e9)
    }
}

fn mem_bw(run: &mut Run) -> Result<()> {
    let (bench, settings) = (&run.open_gpu()?, run.settings);
    let plan = Plan {
        bytes: settings.get("size"),
        warmup: 2,
        loops: settings.get("num_loops"),
    };
    let (host, device) = (
        (bench, Some(settings.get::<String>("memory") == "pinned")),
        (bench, None),
    );
    for kind in settings.get::<Vec<String>>("mem_type") {
        let [from, to] = [kind.starts_with('h'), kind.ends_with('h')]
            .map(|is_host| if is_host { host } else { device });
        let name = kind.replace("to", "2") + "_bw";
        let rate = anyhow::Context::context(plan.whole(false, &[(bench, from, to)]), name.clone())?;
        run.figure(name, rate, GIGABYTES_PER_S);
        std::thread::sleep(std::time::Duration::from_secs(settings.get("sleep")));
    }
    Ok(())
}

/// gpu-copy-bw's GPUs and settings.
struct Copies<'a> {
    benches: &'a [Bench],
    /// More streams on each GPU, one for each GPU, so that copies can overlap.
    lanes: Vec<Vec<Bench>>,
    /// And two, for both ways.
    halves: Vec<Vec<Bench>>,
    plan: Plan,
    both_ways: bool,
}

impl Copies<'_> {
    fn require_reach(&self, from: usize, to: usize) -> Result<()> {
        let reaches = from == to || self.benches[from].gpu.reach(&self.benches[to].gpu)?;
        Ok(reaches.then_some(()).ok_or(Error::Unavailable(format!(
            "GPU {from} has no peer access to GPU {to}"
        )))?)
    }

    /// A copy by a GPU and, both ways, the opposite copy by `other`.
    fn measure(
        &self,
        run: &mut Run,
        name: String,
        engine: &str,
        [worker, other]: [usize; 2],
        from: Place,
        to: Place,
    ) -> Result<()> {
        let name = name
            .replace("_to_", if self.both_ways { "_and_" } else { "_to_" })
            .replace("ENGINE", engine)
            + "_bw";
        run.unless_unavailable(&name, |run| {
            let [a, b] = [from, to].map(|place| place.0.gpu.index());
            self.require_reach(a, b)
                .and_then(|()| self.require_reach(b, a))?;
            // Two kernels on one GPU must each leave room for the other.
            let first = if self.both_ways && worker == other {
                &self.halves[worker][0]
            } else {
                &self.benches[worker]
            };
            let copies = [
                (first, from, to),
                (
                    if worker == other {
                        &self.halves[other][1]
                    } else {
                        &self.benches[other]
                    },
                    to,
                    from,
                ),
            ];
            let rate = self
                .plan
                .whole(engine == "sm", &copies[..1 + usize::from(self.both_ways)])?;
            run.figure(name.clone(), rate, GIGABYTES_PER_S);
            Ok(())
        })
    }

    fn with_host(&self, run: &mut Run, engine: &str, is_upload: bool) -> Result<()> {
        let sysfs = hardware::Sysfs::here();
        let memories = sysfs.nodes_with_memory();
        let mut nodes = Vec::from_iter(
            sysfs
                .numa_nodes()
                .into_iter()
                .filter(|node| !node.cpus.is_empty() && memories.contains(&node.id))
                .map(|node| node.id),
        );
        nodes.extend(nodes.is_empty().then_some(0));
        for &node in &nodes {
            if nodes.len() > 1 {
                hardware::bind_memory(&[node])?;
            }
            for (index, bench) in self.benches.iter().enumerate() {
                let (host, device) = ((bench, Some(true)), (bench, None));
                let (ends, from, to) = if is_upload {
                    (format!("cpu_to_gpu{index}"), host, device)
                } else {
                    (format!("gpu{index}_to_cpu"), device, host)
                };
                self.measure(
                    run,
                    format!("{ends}_by_ENGINE_under_numa{node}"),
                    engine,
                    [index; 2],
                    from,
                    to,
                )?;
            }
        }
        Ok(())
    }

    fn between_gpus(&self, run: &mut Run, engine: &str) -> Result<()> {
        let count = self.benches.len();
        for (a, b) in (0..count)
            .flat_map(|a| (0..count).map(move |b| (a, b)))
            .filter(|(a, b)| !self.both_ways || a <= b)
        {
            let ways: &[_] = if a == b {
                &[("", [a, a])]
            } else {
                &[("_write", [a, b]), ("_read", [b, a])]
            };
            for &(way, workers) in ways {
                self.measure(
                    run,
                    format!("gpu{a}_to_gpu{b}{way}_by_ENGINE"),
                    engine,
                    workers,
                    (&self.benches[a], None),
                    (&self.benches[b], None),
                )?;
            }
        }
        Ok(())
    }

    fn among_all(&self, run: &mut Run, kind: &str) -> Result<()> {
        let all = 0..self.benches.len();
        let case = |one: usize| match kind {
            "one_to_all" => (format!("gpu{one}_to_gpu_all"), one..one + 1, all.clone()),
            "all_to_one" => (format!("gpu_all_to_gpu{one}"), all.clone(), one..one + 1),
            _ => ("gpu_all_to_gpu_all".to_owned(), all.clone(), all.clone()),
        };
        for (ends, senders, receivers) in all
            .clone()
            .take(if kind == "all_to_all" { 1 } else { all.end })
            .map(case)
        {
            let name = format!("{ends}_write_by_sm_bw");
            run.unless_unavailable(&name, |run| {
                (all.len() > 1)
                    .then_some(())
                    .ok_or(Error::Unavailable("needs 2 GPUs".to_owned()))?;
                senders.clone().try_for_each(|from| {
                    receivers
                        .clone()
                        .try_for_each(|to| self.require_reach(from, to))
                })?;
                run.figure(
                    name.clone(),
                    self.plan
                        .shares(self.benches, &self.lanes, senders, receivers)?,
                    GIGABYTES_PER_S,
                );
                Ok(())
            })?;
        }
        Ok(())
    }
}

fn copy_bw(run: &mut Run) -> Result<()> {
    super::bench::allow_a_stream_for_each_peer();
    let (benches, settings, gpus) = (
        run.open_gpus(|count| 0..count)?,
        run.settings,
        Gpus::find()?,
    );
    let lanes = |count: usize, busy: usize| {
        let of_gpu = |bench: &Bench| {
            (0..count)
                .map(|_| bench.lane(gpus.open(bench.gpu.index())?, busy))
                .collect()
        };
        benches
            .iter()
            .map(of_gpu)
            .collect::<gpu::Result<Vec<Vec<_>>>>()
    };
    let copies = Copies {
        lanes: lanes(benches.len(), benches.len().max(2) - 1)?,
        halves: lanes(2, 2)?,
        benches: &benches,
        plan: Plan {
            bytes: settings.get("size"),
            warmup: settings.get("num_warm_up"),
            loops: settings.get("num_loops"),
        },
        both_ways: settings.get("bidirectional"),
    };
    for kind in settings.get::<Vec<String>>("mem_type") {
        if kind.contains("all") {
            copies.among_all(run, &kind)?;
            continue;
        }
        for engine in settings.get::<Vec<String>>("copy_type") {
            if kind == "dtod" {
                copies.between_gpus(run, &engine)
            } else {
                copies.with_host(run, &engine, kind == "htod")
            }?;
        }
    }
    Ok(())
}
