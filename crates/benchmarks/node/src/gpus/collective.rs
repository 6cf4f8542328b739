//! nccl-bw and rccl-bw: collectives over a sweep of sizes, counted as nccl-tests counts them.

use super::bench::{Bench, Extent, POISON, Repeated, time_all};
use super::number::{digits, encode};
use super::team::{self, Team};
use crate::{Benchmark, Run};
use anyhow::{Context, Result, bail, ensure};
use declare::figure::BANDWIDTH;
use declare::parameter::{Kind, choice, count, positive, switch};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter, Settings, Teamwork};
use gpu::{Element, Memory, Operation};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const BYTES: Kind = Kind::Form(r"[1-9]\d{0,8}[KMG]?|\d{10,13}", "a size such as 8 or 16G");
/// The values in a buffer repeat after this many, which is a prime.
const PERIOD: usize = 251;
/// The most memory that is left to the library.
const RESERVE: usize = 1 << 30;

const TIME: Figure = Figure::new("time", "us", record::Better::Lower);

pub const NCCL_BW: Benchmark = Benchmark {
    declaration: Declaration {
        name: "nccl-bw",
        about: "collectives among GPUs, through NCCL or RCCL",
        figures: &[TIME, BANDWIDTH],
        needs: Needs::hardware(super::lacks),
        seconds: |_| 30.0,
        form: Form::Node(Node {
            ranks_are_gpus: true,
            teamwork: Teamwork::Joint,
            ..Node::new(PARAMETERS)
        }),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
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
    team::DEADLINE,
];

fn operation_named(name: &str) -> Result<Operation> {
    Ok(match name {
        "allreduce" => Operation::AllReduce,
        "allgather" => Operation::AllGather,
        "broadcast" => Operation::Broadcast,
        "reduce" => Operation::Reduce,
        "reducescatter" => Operation::ReduceScatter,
        "alltoall" => Operation::AllToAll,
        _ => bail!("no operation"),
    })
}

fn element_named(name: &str) -> Result<Element> {
    Ok(match name {
        "float" => Element::F32,
        "half" => Element::F16,
        "bfloat16" => Element::Bf16,
        "double" => Element::F64,
        "int8" => Element::I8,
        "uint8" => Element::U8,
        "int32" => Element::I32,
        "int64" => Element::I64,
        _ => bail!("no type"),
    })
}

/// Reads a size of the form [`BYTES`].
fn parse_bytes(text: &str) -> usize {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let number: usize = digits.parse().unwrap_or(0);
    match &text[digits.len()..] {
        "K" | "k" => number << 10,
        "M" | "m" => number << 20,
        "G" | "g" => number << 30,
        _ => number,
    }
}

/// The sizes in bytes that were asked for.
fn sizes(settings: &Settings) -> Vec<usize> {
    let most = parse_bytes(&settings.get::<String>("maxbytes"));
    let factor: usize = settings.get("stepfactor");
    let mut size = parse_bytes(&settings.get::<String>("minbytes")).max(1);
    let mut sizes = Vec::new();
    while size <= most {
        sizes.push(size);
        size = size.saturating_mul(factor);
    }
    sizes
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

/// One rank's memory. In place, it sends from its target, and its source is empty.
struct Buffers {
    source: Memory,
    target: Memory,
}

/// One operation at one size. A buffer has either one part, or one for each rank.
struct Case<'a> {
    team: &'a Team,
    operation: Operation,
    element: Element,
    /// The elements in a part.
    count: usize,
    in_place: bool,
}

impl<'a> Case<'a> {
    /// The case that comes nearest to a size in bytes without passing it.
    fn new(team: &'a Team, settings: &Settings, size: usize) -> Result<Self> {
        let operation = operation_named(&settings.get::<String>("operation"))?;
        let element = element_named(&settings.get::<String>("data_type"))?;
        let part_bytes = match operation {
            Operation::AllReduce | Operation::Broadcast | Operation::Reduce => size,
            // A rank's share is a whole number of 16 bytes.
            _ => size / team.ranks / 16 * 16,
        };
        Ok(Self {
            team,
            operation,
            element,
            count: part_bytes / element.bytes(),
            in_place: settings.get("in_place") && operation != Operation::AllToAll,
        })
    }

    fn part_bytes(&self) -> usize {
        self.count * self.element.bytes()
    }

    /// The size that nccl-tests gives it, which is that of the larger buffer.
    fn bytes(&self) -> usize {
        let [sent_parts, received_parts] = self.operation.parts(self.team.ranks);
        sent_parts.max(received_parts) * self.part_bytes()
    }

    /// The bytes of a rank's source and of its target.
    fn buffer_bytes(&self) -> (usize, usize) {
        if self.in_place {
            return (0, self.bytes());
        }
        let [sent_parts, received_parts] = self.operation.parts(self.team.ranks);
        (
            sent_parts * self.part_bytes(),
            received_parts * self.part_bytes(),
        )
    }

    /// The period of one part of what a rank sends. Its values are whole numbers so small, or so
    /// few, that sums are exact.
    fn values(&self, rank: usize, part: usize) -> Vec<f64> {
        let ranks = self.team.ranks;
        let largest_sum = 1_usize << digits(self.element).unwrap_or(7).min(24);
        let largest_value = (largest_sum / ranks).max(1) as u32;
        // With more ranks than the largest sum, only one rank in so many adds to each element.
        let one_in = ranks.div_ceil(largest_sum);
        let mut rng = StdRng::seed_from_u64((rank * ranks + part) as u64);
        let mut values = vec![0.0; PERIOD];
        for (index, value) in values.iter_mut().enumerate() {
            let drawn = rng.random_range(0..=largest_value);
            if (index + rank).is_multiple_of(one_in) {
                *value = f64::from(drawn);
            }
        }
        values
    }

    /// The sum over all ranks of their values in one part.
    fn sums(&self, part: usize) -> Vec<f64> {
        let mut sums = vec![0.0; PERIOD];
        for rank in 0..self.team.ranks {
            for (sum, value) in sums.iter_mut().zip(self.values(rank, part)) {
                *sum += value;
            }
        }
        sums
    }

    /// What a part of a rank's result must hold, if anything.
    fn right_values(&self, rank: usize, part: usize) -> Option<Vec<f64>> {
        match self.operation {
            Operation::Reduce if rank > 0 => None,
            Operation::AllReduce | Operation::Reduce => Some(self.sums(0)),
            Operation::ReduceScatter => Some(self.sums(rank)),
            Operation::Broadcast => Some(self.values(0, 0)),
            Operation::AllGather => Some(self.values(part, 0)),
            Operation::AllToAll => Some(self.values(part, rank)),
        }
    }

    /// The part of its buffer at which a rank's input starts, and the one at which its result does.
    fn first_parts(&self, rank: usize) -> [usize; 2] {
        if self.in_place {
            self.operation.places(rank)
        } else {
            [0, 0]
        }
    }

    /// This process's ranks, each with its GPU.
    fn own_ranks(&self) -> impl Iterator<Item = (usize, &Bench)> {
        (self.team.first_rank..).zip(&self.team.benches)
    }

    fn allocate(&self) -> Result<Vec<Buffers>> {
        let (source_bytes, target_bytes) = self.buffer_bytes();
        let mut all = Vec::new();
        for bench in &self.team.benches {
            all.push(Buffers {
                source: bench.gpu.allocate(source_bytes)?,
                target: bench.gpu.allocate(target_bytes)?,
            });
        }
        Ok(all)
    }

    /// Poisons each rank's result, and writes its input.
    fn prepare(&self, all: &mut [Buffers]) -> Result<()> {
        let [sent_parts, _] = self.operation.parts(self.team.ranks);
        for ((rank, bench), buffers) in self.own_ranks().zip(all) {
            buffers.target.fill(POISON)?;
            let input = if self.in_place {
                &mut buffers.target
            } else {
                &mut buffers.source
            };
            let [first_part, _] = self.first_parts(rank);
            for part in 0..sent_parts {
                let start = (first_part + part) * self.part_bytes();
                let pattern = encode(self.element, self.values(rank, part));
                bench.tile(input, start..start + self.part_bytes(), &pattern)?;
            }
        }
        Ok(())
    }

    /// The timed loop.
    fn queue(&self, all: &mut [Buffers], times: usize) -> gpu::Result<()> {
        for _ in 0..times {
            let ends = all.iter_mut().map(|Buffers { source, target }| {
                let source = if self.in_place { None } else { Some(&*source) };
                (source, target)
            });
            self.team
                .comm
                .run(self.operation, self.element, self.count, ends)?;
        }
        Ok(())
    }

    /// Fails on every process if any rank's result is wrong.
    fn verify(&self, all: &[Buffers]) -> Result<()> {
        let [_, received_parts] = self.operation.parts(self.team.ranks);
        for ((rank, bench), buffers) in self.own_ranks().zip(all) {
            let [_, first_part] = self.first_parts(rank);
            for part in 0..received_parts {
                if let Some(values) = self.right_values(rank, part) {
                    let expected = bench.expect_exactly(self.element, &values)?;
                    let extent = Extent::one_run((first_part + part) * self.count, self.count);
                    bench.check(&buffers.target, extent, &expected)?;
                }
            }
        }
        self.team.require_right()
    }

    /// The mean over the ranks of one operation's seconds.
    fn measure(&self, settings: &Settings) -> Result<f64> {
        let warmup: usize = settings.get("warmup_iters");
        let iterations: usize = settings.get("iters");
        let graph_launches: usize = settings.get("graph_iters");
        let repeats = graph_launches.max(1);
        let benches: Vec<&Bench> = self.team.benches.iter().collect();

        let mut buffers = self.allocate()?;
        self.prepare(&mut buffers)?;
        // The first operation makes the connections, which a graph cannot capture and the clock
        // must not.
        self.queue(&mut buffers, warmup.max(1))?;
        self.prepare(&mut buffers)?;

        let mut timed = Repeated::new(&self.team.benches, graph_launches > 0, || {
            self.queue(&mut buffers, iterations)
        })?;
        let _barrier_memory = self.team.barrier()?;
        let seconds = time_all(&benches, || {
            for _ in 0..repeats {
                timed.queue()?;
            }
            Ok(())
        })?;
        drop(timed);

        if self.in_place {
            // Each operation has overwritten the next one's input.
            self.prepare(&mut buffers)?;
            self.queue(&mut buffers, 1)?;
        }
        self.verify(&buffers)?;
        let total: f64 = self.team.gather(&seconds)?.iter().sum();
        Ok(total / (self.team.ranks * iterations * repeats) as f64)
    }

    /// Records its figures, under the operation's name and the bytes that really moved.
    fn publish(&self, run: &mut Run, name: &str, seconds: f64) {
        let bytes = self.bytes();
        let mut figure = |word: &str, value: f64, kind: Figure| {
            if let Some(figure) = run.job_figure(&format!("{name}_{bytes}_{word}"), value, kind) {
                figure.set_sweep(&format!("{name} {word}"), bytes as u64);
            }
        };
        let rate = bytes as f64 / seconds / 1e9;
        figure("time", seconds * 1e6, TIME);
        figure("algbw", rate, BANDWIDTH);
        if self.team.ranks > 1 {
            let bus_rate = rate * bus_factor(self.operation, self.team.ranks);
            figure("busbw", bus_rate, BANDWIDTH);
        }
    }
}

/// The bytes that buffers may take on the team's fullest GPU.
fn usable_bytes(team: &Team) -> Result<usize> {
    let mut own = Vec::new();
    for bench in &team.benches {
        let [free, _total] = bench.gpu.memory()?;
        own.push(free as f64);
    }
    let free = team.gather(&own)?.into_iter().fold(f64::MAX, f64::min) as usize;
    Ok(free - RESERVE.min(free / 8))
}

fn run(run: &mut Run) -> Result<()> {
    let settings = run.settings;
    let team = Team::join(run, settings.get("ngpus"))?;
    let name: String = settings.get("operation");
    let usable_bytes = usable_bytes(&team)?;

    let mut last_count = 0;
    for size in sizes(settings) {
        let case = Case::new(&team, settings, size)?;
        let (source_bytes, target_bytes) = case.buffer_bytes();
        if source_bytes + target_bytes > usable_bytes {
            let reason = "it and larger sizes do not fit the GPUs";
            run.skip(&format!("{name}_{size}"), reason);
            break;
        }
        // A small size may round down to nothing, or to the size before it.
        if case.count == last_count {
            continue;
        }
        last_count = case.count;
        let seconds = case
            .measure(settings)
            .with_context(|| format!("{name}_{}", case.bytes()))?;
        case.publish(run, &name, seconds);
    }

    if team.ranks == 1 {
        run.warn("one GPU sends nothing, so there is no bus bandwidth");
    }
    ensure!(
        last_count > 0 || !run.record.skipped.is_empty(),
        "no size from minbytes to maxbytes gives each rank a part"
    );
    Ok(())
}
