//! The ranks that measure, which GPCNeT calls canaries, and their timed loops.

use crate::place::Place;
use crate::sampler::Sampler;
use crate::traffic::{ALLTOALL_BYTES, LARGE_BYTES, SMALL_BYTES, Test, WINDOW};
use harness::Exposed;
use harness::{Budget, Buffer, Job, Pattern, Result, Timing, Window};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

/// Whether the data of a batch was right, or else what was wrong.
type Payload = std::result::Result<(), &'static str>;

/// A measuring rank's communicators.
pub struct Comms {
    /// One rank of each measuring node. They all have the same number on their nodes.
    ring: SimpleCommunicator,
    /// Every measuring rank.
    all: SimpleCommunicator,
    /// The number that the ring's ranks have on their nodes.
    local_rank: usize,
}

impl Comms {
    /// A rank that does not measure lacks one of these, and gets `None`.
    pub fn new(
        ring: Option<SimpleCommunicator>,
        all: Option<SimpleCommunicator>,
        place: Option<Place>,
    ) -> Option<Self> {
        Some(Self {
            ring: ring?,
            all: all?,
            local_rank: place?.local_rank,
        })
    }
}

/// A measuring rank.
pub struct Canary {
    comms: Comms,
    budget: Budget,
    /// Each ring has a seed of its own, so that the ranks of a node have different neighbours.
    seed: u64,
    /// The message to send, and then one to receive from each neighbour.
    small: Vec<Buffer>,
    /// The message to send, and then a window to receive from each neighbour.
    large: Vec<Buffer>,
    /// The first wrong payload since the last check.
    failure: Option<String>,
}

impl Canary {
    /// Collective over the whole job. A rank that has no `comms` gets `None`.
    pub fn new(job: &Job, comms: Option<Comms>, budget: Budget, seed: u64) -> Result<Option<Self>> {
        let measures = comms.is_some();
        let small = job.buffers(if measures { 1 + 2 } else { 0 }, SMALL_BYTES)?;
        let large = job.buffers(if measures { 1 + 2 * WINDOW } else { 0 }, LARGE_BYTES)?;
        let Some(comms) = comms else {
            return Ok(None);
        };
        let seed = seed.rotate_left(20) ^ ((comms.local_rank as u64) << 40);
        Ok(Some(Self {
            comms,
            budget,
            seed,
            small,
            large,
            failure: None,
        }))
    }

    /// Times a test on all the measuring ranks. It gives `None` when the MPI cannot run it.
    pub fn measure(&mut self, test: Test) -> Option<Timing> {
        let Comms { ring, all, .. } = &self.comms;
        let mut exposed = None;
        if test == Test::GetLatency {
            exposed = Some(Exposed::new(ring, all, &[ring.rank() as u8; SMALL_BYTES])?);
        }
        let mut sampler = Sampler::new(all, self.budget, test.most_in_batch());
        while let Some(batch) = sampler.next_batch() {
            let neighbors = self.neighbors(test, batch);
            let sampler = &mut sampler;
            let payload = match test {
                Test::Latency => exchange(sampler, ring, neighbors, &mut self.small, test),
                Test::Bandwidth | Test::BandwidthWithBarrier | Test::NaturalBandwidth => {
                    exchange(sampler, ring, neighbors, &mut self.large, test)
                }
                Test::GetLatency => {
                    let exposed = exposed.as_ref().expect("it was made for this test");
                    get(sampler, exposed, neighbors)
                }
                Test::Allreduce => allreduce(sampler, ring),
                Test::Alltoall => alltoall(sampler, ring),
            };
            if let Err(failure) = payload
                && self.failure.is_none()
            {
                self.failure = Some(failure.to_owned());
            }
        }
        Some(sampler.finish())
    }

    /// This rank's left and right neighbours in one batch. All of a ring's ranks draw the same
    /// order.
    fn neighbors(&self, test: Test, batch: usize) -> [usize; 2] {
        let rank = self.comms.ring.rank() as usize;
        let size = self.comms.ring.size() as usize;
        let mut order: Vec<usize> = (0..size).collect();
        if test != Test::NaturalBandwidth {
            order.shuffle(&mut StdRng::seed_from_u64(self.seed ^ batch as u64));
        }
        let position = order
            .iter()
            .position(|&other| other == rank)
            .expect("every rank is in the order");
        let left = order[(position + size - 1) % size];
        let right = order[(position + 1) % size];
        [left, right]
    }
}

/// Records whether every payload since the last check was right. Collective over the whole job.
pub fn check_payload(job: &mut Job, canary: &mut Option<Canary>) {
    let failure = match canary {
        Some(canary) => canary.failure.take(),
        None => None,
    };
    job.check("payload", failure);
}

/// Times a batch of exchanges with both neighbours, and checks what arrived.
fn exchange(
    sampler: &mut Sampler,
    ring: &SimpleCommunicator,
    neighbors: [usize; 2],
    buffers: &mut [Buffer],
    test: Test,
) -> Payload {
    let has_barrier = test == Test::BandwidthWithBarrier;
    let (message, inbox) = buffers.split_first_mut().expect("a canary has buffers");
    let peers = neighbors.repeat(inbox.len() / 2);
    message.fill(Pattern::Bytes(ring.rank() as u64));
    for (&peer, buffer) in peers.iter().zip(inbox.iter_mut()) {
        buffer.expect(Pattern::Bytes(peer as u64));
    }
    let receives = peers.iter().copied().zip(inbox.iter_mut());
    let mut window = Window::new(ring, receives, message, peers.iter().copied());
    sampler.batch(|| {
        window.exchange();
        if has_barrier {
            ring.barrier();
        }
    });
    for (&peer, buffer) in peers.iter().zip(inbox.iter()) {
        if buffer.verify(Pattern::Bytes(peer as u64), peer).is_some() {
            return Err("a message from a neighbour in a ring is wrong");
        }
    }
    Ok(())
}

/// Times a batch of reads from both neighbours, each of which exposes its own rank in every byte.
fn get(sampler: &mut Sampler, exposed: &Exposed, neighbors: [usize; 2]) -> Payload {
    let expected = neighbors.map(|neighbor| [neighbor as u8; SMALL_BYTES]);
    // Every byte starts as the opposite of what must arrive.
    let mut received = neighbors.map(|neighbor| [!(neighbor as u8); SMALL_BYTES]);
    sampler.batch(|| exposed.get(neighbors, &mut received));
    if received != expected {
        return Err("a one-sided get is wrong");
    }
    Ok(())
}

/// Times a batch of sums of the ring's ranks.
fn allreduce(sampler: &mut Sampler, ring: &SimpleCommunicator) -> Payload {
    let rank = f64::from(ring.rank());
    let size = ring.size() as usize;
    let mut sum = 0.0;
    sampler.batch(|| ring.all_reduce_into(&rank, &mut sum, SystemOperation::sum()));
    if sum != (size * (size - 1) / 2) as f64 {
        return Err("an allreduce is wrong");
    }
    Ok(())
}

/// Times a batch of alltoalls, in which each rank sends its own rank in every byte.
fn alltoall(sampler: &mut Sampler, ring: &SimpleCommunicator) -> Payload {
    let bytes = ring.size() as usize * ALLTOALL_BYTES;
    let sent = vec![ring.rank() as u8; bytes];
    let mut received = vec![0xff_u8; bytes];
    sampler.batch(|| ring.all_to_all_into(&sent[..], &mut received[..]));
    for (sender, block) in received.chunks(ALLTOALL_BYTES).enumerate() {
        if block.iter().any(|&byte| byte != sender as u8) {
            return Err("an alltoall is wrong");
        }
    }
    Ok(())
}
