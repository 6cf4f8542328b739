//! One core's part in a burn-in, and what it does about a wrong result.

use super::patterns::Chunk;
use super::product::Product;
use super::{kernels, on_each_cpu};
use dense::Blas;
use hardware::machine;
use record::{Part, Suspect};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

/// The most findings that one core keeps. A failing module would give them without end.
const MOST_SUSPECTS: usize = 4;
const RETRIES: usize = 3;
/// So that a large memory is gone through often, each turn has several chunks.
const CHUNKS_IN_A_TURN: usize = 16;
const IDLE_WAIT: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    Products,
    Integer,
    Vector,
    Memory,
}

/// What one load did in one interval.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// Operations, or bytes.
    pub amount: f64,
    pub seconds: f64,
}

pub struct Worker<'a> {
    pub cpu: usize,
    /// The core that reads what this one writes, and tries again what this one gets wrong.
    pub partner: usize,
    pub blas: &'a Blas,
    pub product: Product<f64>,
    pub inbox: Receiver<Chunk<'a>>,
    pub to_partner: Sender<Chunk<'a>>,
    pub suspects: Vec<Suspect>,
    pub errors: usize,
}

impl<'a> Worker<'a> {
    /// Does some of a load, and checks it.
    pub fn turn(&mut self, load: Load) -> Work {
        let start = Instant::now();
        let amount = match load {
            Load::Products => match self.product.run(self.blas) {
                Some(seconds) => {
                    let amount = self.product.flops();
                    return Work { amount, seconds };
                }
                None => None,
            },
            Load::Integer => kernels::integers_are_right().then_some(kernels::INTEGER_OPERATIONS),
            Load::Vector => kernels::vectors_are_right().then_some(kernels::VECTOR_FLOPS),
            Load::Memory => Some(self.pass_chunks_on()),
        };
        let Some(amount) = amount else {
            self.blame_arithmetic(load);
            return Work::default();
        };
        let seconds = start.elapsed().as_secs_f64();
        Work { amount, seconds }
    }

    /// Returns the bytes that it read and wrote.
    fn pass_chunks_on(&mut self) -> f64 {
        let mut bytes = 0;
        for _ in 0..CHUNKS_IN_A_TURN {
            let Ok(mut chunk) = self.inbox.recv_timeout(IDLE_WAIT) else {
                break;
            };
            self.check(&chunk);
            chunk.rewrite(self.cpu);
            bytes += 2 * chunk.bytes();
            self.to_partner
                .send(chunk)
                .expect("the partner lives as long");
        }
        bytes as f64
    }

    /// Checks what has been written for it since its last turn.
    pub fn check_the_rest(&mut self) {
        while let Ok(chunk) = self.inbox.try_recv() {
            self.check(&chunk);
        }
    }

    fn core(&self) -> Part {
        let (host, cpu) = (machine::host_name(), self.cpu);
        Part::Core { host, cpu }
    }

    /// Counts an error, and says whether it is worth looking into.
    fn count_error(&mut self) -> bool {
        self.errors += 1;
        self.suspects.len() < MOST_SUSPECTS
    }

    fn blame(&mut self, part: Part, what: String) {
        let evidence = format!("at {}, {what}", record::now());
        self.suspects.push(Suspect::new(part, evidence));
    }

    fn blame_arithmetic(&mut self, load: Load) {
        let is_known = self.suspects.iter().any(|known| known.part == self.core());
        if !self.count_error() || is_known {
            return;
        }
        let (blas, cpu, partner) = (self.blas, self.cpu, self.partner);
        let is_right = |product: &mut Product<f64>| match load {
            Load::Integer => kernels::integers_are_right(),
            Load::Vector => kernels::vectors_are_right(),
            _ => product.run(blas).is_some(),
        };
        let again = (0..RETRIES)
            .filter(|_| !is_right(&mut self.product))
            .count();
        let elsewhere = on_each_cpu(&[partner], [&mut self.product], |product| {
            Ok(is_right(product))
        });
        let kind = match load {
            Load::Integer => "integer arithmetic",
            Load::Vector => "vector arithmetic",
            _ => "a product",
        };
        let what = format!("{kind} was wrong on CPU {cpu}, and in {again} of {RETRIES} more tries");
        let host = Part::host(&machine::host_name());
        match elsewhere.as_deref() {
            _ if partner == cpu => {
                self.blame(host, format!("{what}; there is no other core to try"))
            }
            Ok([true]) => self.blame(
                self.core(),
                format!("{what}; on CPU {partner} it was right"),
            ),
            _ => self.blame(host, format!("{what}; on CPU {partner} it was wrong too")),
        }
    }

    fn check(&mut self, chunk: &Chunk) {
        if chunk.is_right() || !self.count_error() {
            return;
        }
        let (cpu, partner) = (self.cpu, self.partner);
        let elsewhere = on_each_cpu(&[partner], [chunk], |chunk| Ok(chunk.is_right()));
        let word = match (chunk.first_wrong_word(), elsewhere.as_deref()) {
            (None, _) | (_, Ok([true])) => {
                let what = format!("CPU {cpu} misread memory that CPU {partner} then read rightly");
                return self.blame(self.core(), what);
            }
            (Some(word), _) => word,
        };
        let mut address = format!("address {:#x}", word.address);
        if let Some(physical) = hardware::physical_address(word.address) {
            address = format!("physical address {physical:#x} ({address} of the process)");
        }
        let part = Part::Memory {
            host: machine::host_name(),
            numa_node: hardware::numa_node_of(word.address),
        };
        let what = format!(
            "{address} held {:#018x}, where CPU {} had written {:#018x}",
            word.found, chunk.writer, word.expected
        );
        self.blame(part, what);
    }
}
