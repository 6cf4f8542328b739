//! cpu-burn: every core and most of the memory do checked work for a set time.

use super::patterns::{CHUNK_WORDS, Chunk};
use super::product::Product;
use super::worker::{Load, Work, Worker};
use super::{CORES, RATE, chosen_cpus, find_blas, on_each_cpu};
use crate::{Benchmark, Run};
use anyhow::{Result, anyhow, bail};
use declare::parameter::{Kind, positive};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter};
use dense::Storage;
use itertools::Itertools;
use record::{Better, Role, Suspect};
use std::sync::mpsc;
use std::time::Instant;

const PRODUCT_SIDE: usize = 768;
const INTERVAL_SECONDS: usize = 10;
const MOST_INTERVALS: usize = 360;
const LEAST_INTERVALS: usize = 3;
/// A last interval below this share of the first draws a warning.
const THROTTLED: f64 = 0.9;

const INTEGER_RATE: Figure = Figure::new("rate", "GIOPS", Better::Higher);
const BANDWIDTH: Figure = Figure::new("bandwidth", "GB/s", Better::Higher);

/// Each load, with its name in `loads`, and its figure's name and kind.
const LOADS: [(Load, &str, &str, Figure); 4] = [
    (Load::Products, "products", "products_flops", RATE),
    (Load::Integer, "integer", "integer_iops", INTEGER_RATE),
    (Load::Vector, "vector", "vector_flops", RATE),
    (Load::Memory, "memory", "memory_bw", BANDWIDTH),
];

pub const CPU_BURN: Benchmark = Benchmark {
    declaration: Declaration {
        name: "cpu-burn",
        about: "a burn-in of every core and most of the memory, with checked work",
        figures: &[
            RATE,
            INTEGER_RATE,
            BANDWIDTH,
            RATE.with_role(Role::Tail),
            INTEGER_RATE.with_role(Role::Tail),
            BANDWIDTH.with_role(Role::Tail),
        ],
        needs: Needs::NOTHING,
        seconds: |settings| settings.get::<f64>("duration") + 10.0,
        form: Form::Node(Node::new(PARAMETERS)),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    positive("duration", "60", "seconds"),
    Parameter::new(
        "memory",
        Kind::Form(r"\d{1,2}(\.\d+)?%", "a share such as 80%"),
        "80%",
        "the share of the available memory to test",
    ),
    Parameter::new(
        "loads",
        Kind::Choice(&["products", "integer", "vector", "memory"]),
        "",
        "what each core does in turn; by default all",
    )
    .list(),
    CORES,
];

/// Neighbours are partners, since they mostly share a NUMA node. The last three of an odd count
/// form a ring.
fn partner(index: usize, count: usize) -> usize {
    match (count % 2, count - index) {
        (1, 1) => index.saturating_sub(2),
        (1, 2 | 3) => index + 1,
        _ => index ^ 1,
    }
}

fn run(run: &mut Run) -> Result<()> {
    let names: Vec<String> = run.settings.get("loads");
    let mut loads = LOADS.to_vec();
    loads.retain(|(_, name, ..)| names.is_empty() || names.iter().any(|one| one == name));
    let blas = find_blas(run)?;
    let cpus = chosen_cpus(run);
    let products = on_each_cpu(&cpus, &cpus, |_| Ok(Product::new(PRODUCT_SIDE)?))?;

    let mut words_each = 0;
    if loads.iter().any(|(load, ..)| *load == Load::Memory) {
        let share = base::text::share(&run.settings.get::<String>("memory"))
            .map_err(|cause| anyhow!("memory: {cause}"))?;
        let bytes = share * hardware::machine::available_memory() as f64;
        words_each = bytes as usize / 8 / (cpus.len() * run.ranks);
    }
    let mut memories = on_each_cpu(&cpus, &cpus, |_| Ok(Storage::<u64>::new(words_each)?))?;
    let (senders, inboxes): (Vec<_>, Vec<_>) = cpus.iter().map(|_| mpsc::channel()).unzip();
    let parts = itertools::izip!(0.., products, &mut memories, inboxes);
    let mut workers = on_each_cpu(&cpus, parts, |(index, product, memory, inbox)| {
        let other = partner(index, cpus.len());
        for words in memory.chunks_mut(CHUNK_WORDS) {
            let _ = senders[other].send(Chunk::new(words, cpus[index]));
        }
        Ok(Worker {
            cpu: cpus[index],
            partner: cpus[other],
            blas: &blas,
            product,
            inbox,
            to_partner: senders[other].clone(),
            suspects: Vec::new(),
            errors: 0,
        })
    })?;

    let duration: usize = run.settings.get("duration");
    let intervals = (duration / INTERVAL_SECONDS).clamp(LEAST_INTERVALS, MOST_INTERVALS);
    let start = Instant::now();
    // For each interval: its seconds, and each core's work at each load.
    let by_core = on_each_cpu(&cpus, &mut workers, |worker| {
        let mut all = Vec::new();
        for interval in 1..=intervals {
            let began = Instant::now();
            let mut works = vec![Work::default(); loads.len()];
            loop {
                for (work, (load, ..)) in works.iter_mut().zip(&loads) {
                    let turn = worker.turn(*load);
                    work.amount += turn.amount;
                    work.seconds += turn.seconds;
                }
                if start.elapsed().as_secs_f64() >= (duration * interval) as f64 / intervals as f64
                {
                    break;
                }
            }
            // The cores do not take their turns at the memory together, so its rate is over all
            // the time.
            for (work, (load, ..)) in works.iter_mut().zip(&loads) {
                if *load == Load::Memory {
                    work.seconds = began.elapsed().as_secs_f64();
                }
            }
            all.push(works);
        }
        Ok(all)
    })?;
    on_each_cpu(&cpus, &mut workers, |worker| {
        worker.check_the_rest();
        Ok(())
    })?;

    let errors = workers.iter().map(|worker| worker.errors).sum();
    run.fact("errors", errors);
    run.fact("memory_mib", (8 * words_each * cpus.len()) >> 20);
    let suspects: Vec<Suspect> = workers
        .into_iter()
        .flat_map(|worker| worker.suspects)
        .collect();
    run.name_suspects(&suspects);
    if let Some(first) = suspects.first() {
        bail!("{errors} wrong results; the first: {}", first.evidence);
    }
    for (number, (_, _, name, kind)) in loads.iter().enumerate() {
        let rate_in = |interval: usize| -> f64 {
            let works = by_core.iter().map(|intervals| intervals[interval][number]);
            works.map(|work| work.amount / work.seconds / 1e9).sum()
        };
        report(run, name, *kind, &(0..intervals).map(rate_in).collect_vec());
    }
    Ok(())
}

/// The best interval would hide throttling, so the first, the worst and the last stand beside the
/// mean.
fn report(run: &mut Run, name: &str, kind: Figure, rates: &[f64]) {
    run.figure(name, base::stats::mean(rates), kind);
    let (first, last) = (rates[0], rates[rates.len() - 1]);
    let worst = rates.iter().copied().fold(first, f64::min);
    for (which, rate) in [("first", first), ("worst", worst), ("last", last)] {
        run.figure(&format!("{name}_{which}"), rate, kind.with_role(Role::Tail));
    }
    if rates.len() > LEAST_INTERVALS && last < THROTTLED * first {
        run.warn(format!(
            "{name} ended more than a tenth below its start; look at the cooling and the power limit"
        ));
    }
}

#[cfg(test)]
#[test]
fn every_core_reads_what_one_other_has_written() {
    for count in 2..12 {
        let partners = (0..count).map(|index| partner(index, count)).collect_vec();
        assert!(partners.iter().copied().sorted().eq(0..count));
        assert!((0..count).all(|index| partners[index] != index));
    }
}
