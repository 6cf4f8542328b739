//! The tests that are measured.

use crate::exposed::Exposed;
use crate::sampler::Sampler;
use harness::{Budget, Buffer, Job, Pattern, Result, Timing, Unit, Window};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use record::{Better, Measurement, fields, json};

const SMALL: usize = 8;
const LARGE: usize = 128 << 10;
/// The large messages in flight to each neighbour.
const WINDOW: usize = 8;
const ALLTOALL: usize = 4096;
pub const HEADING: &str = "Name                                          Avg           99%  Units";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Latency,
    Get,
    Bandwidth,
    Synchronised,
    Natural,
    Allreduce,
    Alltoall,
}

/// A test, with GPCNeT's name for it and SuperBench's.
#[derive(Clone, Copy)]
pub struct Test {
    kind: Kind,
    pub title: &'static str,
    pub metric: &'static str,
}

pub const TESTS: [Test; 7] = [
    Test {
        kind: Kind::Latency,
        title: "RR Two-sided Lat (8 B)",
        metric: "rr_two-sided_lat",
    },
    Test {
        kind: Kind::Get,
        title: "RR Get Lat (8 B)",
        metric: "rr_get_lat",
    },
    Test {
        kind: Kind::Bandwidth,
        title: "RR Two-sided BW (131072 B)",
        metric: "rr_two-sided_bw",
    },
    Test {
        kind: Kind::Synchronised,
        title: "RR Two-sided BW+Sync (131072 B)",
        metric: "rr_two-sided+sync_bw",
    },
    Test {
        kind: Kind::Natural,
        title: "Nat Two-sided BW (131072 B)",
        metric: "nat_two-sided_bw",
    },
    Test {
        kind: Kind::Allreduce,
        title: "Multiple Allreduce (8 B)",
        metric: "multiple_allreduce_time",
    },
    Test {
        kind: Kind::Alltoall,
        title: "Multiple Alltoall (4096 B)",
        metric: "multiple_alltoall_bw",
    },
];
pub const UNDER_LOAD: [Test; 3] = [TESTS[0], TESTS[3], TESTS[5]];

/// The 99th percentile on a figure's bad side.
pub fn tail(figure: &Measurement) -> f64 {
    let percentiles = figure
        .stats
        .as_ref()
        .map(|stats| stats.percentiles.clone())
        .unwrap_or_default();
    if figure.better == Better::Lower {
        percentiles.p99
    } else {
        percentiles.p1
    }
}

pub fn line(figure: &Measurement) -> String {
    format!(
        "{:35} {:13.3} {:13.3}  {}",
        figure.case,
        figure.value,
        tail(figure),
        figure.unit
    )
}

impl Test {
    /// Its figure on so many nodes, where the network is `state`.
    pub fn figure(self, timing: &Timing, nodes: usize, state: &str) -> Measurement {
        let unit = match self.kind {
            Kind::Latency | Kind::Get => Unit::HalfRoundTrip,
            Kind::Allreduce => Unit::Latency,
            Kind::Alltoall => Unit::RankBandwidth((ALLTOALL * (nodes - 1)) as f64),
            _ => Unit::RankBandwidth((2 * WINDOW * LARGE) as f64),
        };
        timing.figure(unit, self.title, fields! {"network": state}, Vec::new())
    }

    /// Says what a suite's summary calls a figure's mean and tail.
    pub fn with_superbench_names(self, mut figure: Measurement) -> Measurement {
        let names = json!({format!("{}_avg", self.metric): figure.value, format!("{}_99%", self.metric): tail(&figure)});
        figure.details.insert("summary".to_owned(), names);
        figure
    }
}

/// A measuring rank.
pub struct Canary {
    /// One rank of each measuring node.
    ring: SimpleCommunicator,
    /// Every measuring rank.
    all: SimpleCommunicator,
    budget: Budget,
    seed: u64,
    /// The message to send, and then those to receive.
    small: Vec<Buffer>,
    large: Vec<Buffer>,
    /// The first wrong payload.
    pub failure: Option<String>,
}

impl Canary {
    /// Every rank calls this, with its ring and all the measuring ranks if it is one, and its seat.
    pub fn new(
        job: &Job,
        comms: Option<(SimpleCommunicator, SimpleCommunicator)>,
        budget: Budget,
        seed: u64,
        seat: Option<[usize; 2]>,
    ) -> Result<Option<Self>> {
        let count = usize::from(comms.is_some());
        let (small, large) = (
            job.buffers(3 * count, SMALL)?,
            job.buffers((1 + 2 * WINDOW) * count, LARGE)?,
        );
        let seed = seed.rotate_left(20) ^ seat.map_or(0, |[local, _]| (local as u64) << 40);
        Ok(comms.map(|(ring, all)| Self {
            ring,
            all,
            budget,
            seed,
            small,
            large,
            failure: None,
        }))
    }

    /// This rank's neighbours in a ring. All of the ring's ranks draw it alike.
    fn neighbors(&self, number: Option<usize>) -> [usize; 2] {
        let mut order = Vec::from_iter(0..self.ring.size() as usize);
        if let Some(number) = number {
            order.shuffle(&mut StdRng::seed_from_u64(self.seed ^ number as u64));
        }
        let place = order
            .iter()
            .position(|&rank| rank == self.ring.rank() as usize)
            .unwrap_or(0);
        [order.len() - 1, 1].map(|step| order[(place + step) % order.len()])
    }

    /// `None` when the MPI cannot run it.
    pub fn measure(&mut self, Test { kind, .. }: Test) -> Option<Timing> {
        let (rank, size) = (self.ring.rank() as usize, self.ring.size() as usize);
        let most_in_batch = match kind {
            Kind::Latency | Kind::Get | Kind::Allreduce => 200,
            Kind::Alltoall => 64,
            _ => 8,
        };
        let exposed = if kind == Kind::Get {
            Some(Exposed::new(&self.ring, &self.all, &[rank as u8; SMALL])?)
        } else {
            None
        };
        let (mut sampler, mut failure) =
            (Sampler::new(&self.all, self.budget, most_in_batch), None);
        while let Some(number) = sampler.next() {
            let sides = self.neighbors((kind != Kind::Natural).then_some(number));
            let wrong = match (&exposed, kind) {
                (Some(exposed), _) => {
                    let mut got = sides.map(|side| [!(side as u8); SMALL]);
                    sampler.batch(|| exposed.get(sides, &mut got));
                    (got != sides.map(|side| [side as u8; SMALL]))
                        .then(|| "a one-sided get is wrong".to_owned())
                }
                (_, Kind::Allreduce) => {
                    let mut sum = 0.0;
                    sampler.batch(|| {
                        self.ring
                            .all_reduce_into(&(rank as f64), &mut sum, SystemOperation::sum())
                    });
                    (sum != (size * (size - 1) / 2) as f64)
                        .then(|| "an allreduce is wrong".to_owned())
                }
                (_, Kind::Alltoall) => {
                    let (sent, mut got) = (
                        vec![rank as u8; size * ALLTOALL],
                        vec![0xff_u8; size * ALLTOALL],
                    );
                    sampler.batch(|| self.ring.all_to_all_into(&sent[..], &mut got[..]));
                    got.iter()
                        .enumerate()
                        .any(|(at, &byte)| byte != (at / ALLTOALL) as u8)
                        .then(|| "an alltoall is wrong".to_owned())
                }
                _ => {
                    let buffers = if kind == Kind::Latency {
                        &mut self.small
                    } else {
                        &mut self.large
                    };
                    exchange(
                        &self.ring,
                        sides,
                        buffers,
                        kind == Kind::Synchronised,
                        &mut sampler,
                    )
                }
            };
            failure = failure.or(wrong);
        }
        self.failure = self.failure.take().or(failure);
        Some(sampler.finish())
    }
}

/// Times a batch of exchanges with both neighbours, and checks what arrived.
fn exchange(
    ring: &SimpleCommunicator,
    sides: [usize; 2],
    buffers: &mut [Buffer],
    has_barrier: bool,
    sampler: &mut Sampler,
) -> Option<String> {
    let (message, inbox) = buffers.split_first_mut()?;
    let peers = sides.repeat(inbox.len() / 2);
    message.fill(Pattern::Bytes(ring.rank() as u64));
    peers
        .iter()
        .zip(&mut *inbox)
        .for_each(|(&peer, buffer)| buffer.expect(Pattern::Bytes(peer as u64)));
    let mut window = Window::new(
        ring,
        peers.iter().copied().zip(&mut *inbox),
        message,
        peers.iter().copied(),
    );
    sampler.batch(|| {
        window.exchange();
        if has_barrier {
            ring.barrier();
        }
    });
    let is_wrong = peers
        .iter()
        .zip(&*inbox)
        .any(|(&peer, buffer)| buffer.verify(Pattern::Bytes(peer as u64), peer).is_some());
    is_wrong.then(|| "a message from a neighbour in a ring is wrong".to_owned())
}
