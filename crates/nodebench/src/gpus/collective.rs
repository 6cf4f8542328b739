//! nccl-bw and rccl-bw: collectives over a sweep of sizes, counted as nccl-tests counts them.

use super::bench::{Bench, POISON, Repeated, time_all};
use super::number::{digits, encode};
use super::team::Team;
use super::{GIGABYTES_PER_S, body};
use crate::parameter::{Kind, choice, count, positive, switch};
use crate::{Benchmark, Body, Parameter, Quantity, Run};
use anyhow::{Context, Result};
use gpu::{Element, Memory, Operation};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const OPERATIONS: [(&str, Operation); 6] = [
    ("allreduce", Operation::AllReduce),
    ("allgather", Operation::AllGather),
    ("broadcast", Operation::Broadcast),
    ("reduce", Operation::Reduce),
    ("reducescatter", Operation::ReduceScatter),
    ("alltoall", Operation::AllToAll),
];
const TYPES: [(&str, Element); 8] = [
    ("float", Element::F32),
    ("half", Element::F16),
    ("bfloat16", Element::Bf16),
    ("double", Element::F64),
    ("int8", Element::I8),
    ("uint8", Element::U8),
    ("int32", Element::I32),
    ("int64", Element::I64),
];
const BYTES: Kind = Kind::Form(r"[1-9]\d{0,8}[KMG]?|\d{10,13}", "a size such as 8 or 16G");
const PERIOD: usize = 251;
/// Memory that is left to the library.
const RESERVE: usize = 1 << 30;

pub const NCCL_BW: Benchmark = Benchmark {
    name: "nccl-bw",
    about: "collectives among GPUs, through NCCL or RCCL",
    parameters: &[
        choice(
            "operation",
            &[
                "allreduce",
                "allgather",
                "broadcast",
                "reduce",
                "reducescatter",
                "alltoall",
            ],
            "allreduce",
            "the collective",
        ),
        Parameter::new(
            "ngpus",
            Kind::Integer(1, 1024),
            "1",
            "GPUs for each process",
        ),
        Parameter::new("minbytes", BYTES, "8", "the first size"),
        Parameter::new(
            "maxbytes",
            BYTES,
            "8G",
            "the last; sizes that do not fit are left out",
        ),
        Parameter::new(
            "stepfactor",
            Kind::Integer(2, 1024),
            "2",
            "the factor between sizes",
        ),
        positive("iters", "20", "timed operations"),
        count("warmup_iters", "5", "untimed operations"),
        count(
            "graph_iters",
            "0",
            "launches of a graph of the timed operations",
        ),
        switch(
            "in_place",
            "send and receive in one buffer; alltoall cannot",
        ),
        choice(
            "data_type",
            &[
                "float", "half", "bfloat16", "double", "int8", "uint8", "int32", "int64",
            ],
            "float",
            "the elements' type",
        ),
        count("check", "0", "results are always checked"),
    ],
    body: Body {
        is_joint: true,
        ..body(|_| 30.0, run)
    },
};

fn bytes(text: &str) -> usize {
    let shift = "KMG"
        .find(&text[text.len() - 1..].to_uppercase())
        .map_or(0, |power| 10 * (power + 1));
    text.trim_end_matches(char::is_alphabetic)
        .parse::<usize>()
        .unwrap_or(0)
        << shift
}

/// What turns the algorithm's bandwidth into the bus's.
fn bus_factor(operation: Operation, ranks: usize) -> f64 {
    let others = (ranks - 1) as f64 / ranks as f64;
    match operation {
        Operation::AllReduce => 2.0 * others,
        Operation::Broadcast | Operation::Reduce => 1.0,
        _ => others,
    }
}

/// One operation at one size.
struct Case<'a> {
    team: &'a Team,
    operation: Operation,
    element: Element,
    /// The elements in a part.
    count: usize,
    in_place: bool,
}

impl Case<'_> {
    /// The values in one part of what a rank sends. They are whole numbers so small, or so few, that sums are exact.
    fn values(&self, rank: usize, part: usize) -> Vec<f64> {
        let (room, ranks) = (
            1_usize << digits(self.element).unwrap_or(7).min(24),
            self.team.ranks,
        );
        let (most, one_in) = ((room / ranks).max(1) as u32, ranks.div_ceil(room));
        let mut rng = StdRng::seed_from_u64((rank * ranks + part) as u64);
        (0..PERIOD)
            .map(|at| {
                f64::from(rng.random_range(0..=most))
                    * f64::from((at + rank).is_multiple_of(one_in))
            })
            .collect()
    }

    /// What a part of a rank's result must hold, if anything.
    fn right(&self, rank: usize, part: usize) -> Option<Vec<f64>> {
        let add = |sums: Vec<f64>, more: Vec<f64>| {
            sums.iter()
                .zip(more)
                .map(|(sum, more)| sum + more)
                .collect()
        };
        let sum = |part| {
            (0..self.team.ranks)
                .map(|other| self.values(other, part))
                .reduce(add)
        };
        match self.operation {
            Operation::Reduce if rank > 0 => None,
            Operation::AllReduce | Operation::Reduce => sum(0),
            Operation::ReduceScatter => sum(rank),
            Operation::Broadcast => Some(self.values(0, 0)),
            Operation::AllGather => Some(self.values(part, 0)),
            Operation::AllToAll => Some(self.values(part, rank)),
        }
    }

    fn places(&self, rank: usize) -> [usize; 2] {
        if self.in_place {
            self.operation.places(rank)
        } else {
            [0, 0]
        }
    }

    fn ranks(&self) -> impl Iterator<Item = (usize, &Bench)> {
        (self.team.first_rank..).zip(&self.team.benches)
    }

    fn prepare(&self, buffers: &mut [[Memory; 2]]) -> Result<()> {
        let bytes = self.count * self.element.bytes();
        for ((rank, bench), [source, target]) in self.ranks().zip(buffers) {
            target.fill(POISON)?;
            let memory = if self.in_place { target } else { source };
            for (part, place) in
                (0..self.operation.parts(self.team.ranks)[0]).zip(self.places(rank)[0]..)
            {
                bench.tile(
                    memory,
                    place * bytes..(place + 1) * bytes,
                    &encode(self.element, self.values(rank, part)),
                )?;
            }
        }
        Ok(())
    }

    fn queue(&self, buffers: &mut [[Memory; 2]], times: usize) -> gpu::Result<()> {
        (0..times).try_for_each(|_| {
            let buffers = buffers
                .iter_mut()
                .map(|[source, target]| ((!self.in_place).then_some(&*source), target));
            self.team
                .comm
                .run(self.operation, self.element, self.count, buffers)
        })
    }

    /// The mean over the ranks of one operation's seconds.
    fn measure(&self, run: &Run) -> Result<f64> {
        let [warmup, iterations, graphs]: [usize; 3] =
            ["warmup_iters", "iters", "graph_iters"].map(|name| run.settings.get(name));
        let ([sent, received], bytes) = (
            self.operation.parts(self.team.ranks),
            self.count * self.element.bytes(),
        );
        let sizes = if self.in_place {
            [0, sent.max(received)]
        } else {
            [sent, received]
        };
        let pair = |(_, bench): (usize, &Bench)| {
            Ok([
                bench.gpu.allocate(sizes[0] * bytes)?,
                bench.gpu.allocate(sizes[1] * bytes)?,
            ])
        };
        let mut buffers = self.ranks().map(pair).collect::<gpu::Result<Vec<_>>>()?;
        self.prepare(&mut buffers)?;
        // The first operation makes the connections, which a graph cannot capture and the clock must not.
        self.queue(&mut buffers, warmup.max(1))?;
        self.prepare(&mut buffers)?;

        let mut timed = Repeated::new(&self.team.benches, graphs > 0, || {
            self.queue(&mut buffers, iterations)
        })?;
        // Freeing the barrier's memory now would part the ranks again.
        let _barrier = self.team.exchange(|_| [0.0])?;
        let seconds = time_all(&Vec::from_iter(&self.team.benches), || {
            (0..graphs.max(1)).try_for_each(|_| timed.queue())
        })?;
        drop(timed);
        if self.in_place {
            // Each operation has overwritten the next one's input.
            self.prepare(&mut buffers)
                .and_then(|()| Ok(self.queue(&mut buffers, 1)?))?;
        }
        for ((rank, bench), [_, target]) in self.ranks().zip(&buffers) {
            for (right, place) in (0..received)
                .map_while(|part| self.right(rank, part))
                .zip(self.places(rank)[1]..)
            {
                let expected = bench.expect(
                    self.element,
                    PERIOD,
                    right.into_iter().map(|value| [value; 2]),
                )?;
                bench.check(target, place * self.count, [self.count, 1, 1], &expected)?;
            }
        }
        self.team.require_right()?;
        let total: f64 = self
            .team
            .gather(|index| [seconds[index]])?
            .as_flattened()
            .iter()
            .sum();
        Ok(total / (self.team.ranks * iterations * graphs.max(1)) as f64)
    }
}

fn run(run: &mut Run) -> Result<()> {
    let (team, settings) = (Team::join(run, run.settings.get("ngpus"))?, run.settings);
    let (name, operation) = OPERATIONS
        .into_iter()
        .find(|(name, _)| *name == settings.get::<String>("operation"))
        .context("no operation")?;
    let (_, element) = TYPES
        .into_iter()
        .find(|(name, _)| *name == settings.get::<String>("data_type"))
        .context("no type")?;
    let in_place = settings.get("in_place") && operation != Operation::AllToAll;
    let free = team
        .benches
        .iter()
        .map(|bench| Ok(bench.gpu.memory()?[0] as f64))
        .collect::<gpu::Result<Vec<_>>>()?;
    let free = team
        .gather(|index| [free[index]])?
        .as_flattened()
        .iter()
        .fold(f64::MAX, |least, &free| least.min(free)) as usize;

    let [least, most] = ["minbytes", "maxbytes"].map(|name| bytes(&settings.get::<String>(name)));
    let ([sent, received], mut last) = (operation.parts(team.ranks), 0);
    let parts = sent.max(received);
    for size in std::iter::successors(Some(least.max(1)), |size| {
        size.checked_mul(settings.get("stepfactor"))
    })
    .take_while(|&size| size <= most)
    {
        // A rank's share is a whole number of 16 bytes, and the name has the bytes that really move.
        let part = if operation.parts(2) == [1, 1] {
            size / element.bytes() * element.bytes()
        } else {
            size / parts / 16 * 16
        };
        if part * if in_place { parts } else { sent + received } > free - RESERVE.min(free / 8) {
            run.skip(
                &format!("{name}_{size}"),
                "it and larger sizes do not fit the GPUs",
            );
            break;
        }
        if std::mem::replace(&mut last, part) == part {
            continue;
        }
        let stem = format!("{name}_{}", part * parts);
        let seconds = Case {
            team: &team,
            operation,
            element,
            count: part / element.bytes(),
            in_place,
        }
        .measure(run)
        .context(stem.clone())?;
        let rate = (part * parts) as f64 / seconds / 1e9;
        run.job_figure(
            format!("{stem}_time"),
            seconds * 1e6,
            Quantity("time", "us", record::Better::Lower),
        );
        run.job_figure(format!("{stem}_algbw"), rate, GIGABYTES_PER_S);
        if team.ranks > 1 {
            run.job_figure(
                format!("{stem}_busbw"),
                rate * bus_factor(operation, team.ranks),
                GIGABYTES_PER_S,
            );
        }
    }
    run.record.warnings.extend(
        (team.ranks == 1).then(|| "one GPU sends nothing, so there is no bus bandwidth".to_owned()),
    );
    anyhow::ensure!(
        last > 0 || !run.record.skipped.is_empty(),
        "no size from minbytes to maxbytes gives each rank a part"
    );
    Ok(())
}
