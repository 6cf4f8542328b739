//! The traffic that loads the network.

use harness::Exposed;
use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::request::Request;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use serde::{Deserialize, Serialize};
use std::time::Instant;

const BYTES: usize = 4096;
static MESSAGE: [u8; BYTES] = [1; BYTES];
/// A group stops to ask whether it is done about this often.
const BATCH_SECONDS: f64 = 0.05;

/// What a group of congesting ranks does in one turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// Every rank sends to every other.
    AllToAll,
    /// Every other rank sends to rank 0.
    SendIncast,
    /// Every other rank writes into rank 0's memory.
    PutIncast,
    /// Every other rank reads from rank 0's memory.
    GetBroadcast,
}

impl Kind {
    pub const ALL: [Self; 4] = [
        Self::AllToAll,
        Self::SendIncast,
        Self::PutIncast,
        Self::GetBroadcast,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::AllToAll => "all-to-all",
            Self::SendIncast => "send incast",
            Self::PutIncast => "put incast",
            Self::GetBroadcast => "get broadcast",
        }
    }

    fn is_one_sided(self) -> bool {
        matches!(self, Self::PutIncast | Self::GetBroadcast)
    }
}

/// A congesting rank.
pub struct Congestor {
    /// One rank of each node of its kind.
    group: SimpleCommunicator,
    kind: Kind,
    /// The group's memory, for a one-sided kind on an MPI that has such calls.
    exposed: Option<Exposed>,
    incoming: [u8; BYTES],
}

impl Congestor {
    /// Collective over the group. Without one-sided calls, it moves the same bytes by sends.
    pub fn new(group: SimpleCommunicator, kind: Kind) -> Self {
        let exposed = if kind.is_one_sided() {
            Exposed::new(&group, &group, &MESSAGE.repeat(group.size() as usize))
        } else {
            None
        };
        Self {
            group,
            kind,
            exposed,
            incoming: [0; BYTES],
        }
    }

    pub fn lacks_one_sided(&self) -> bool {
        self.kind.is_one_sided() && self.exposed.is_none()
    }

    /// Loads the network during one test, and returns this rank's bytes a second.
    ///
    /// Two barriers on `active` mark the test's start and end. A congestor enters both at once, and
    /// works until each completes.
    pub fn congest(&mut self, active: &SimpleCommunicator) -> f64 {
        let start = active.immediate_barrier();
        let end = active.immediate_barrier();
        let mut turns_in_batch = 1;
        self.run_until(start, &mut turns_in_batch);
        self.run_until(end, &mut turns_in_batch)
    }

    /// Runs until all of its group have seen a barrier complete, and returns this rank's bytes a
    /// second.
    fn run_until(&mut self, barrier: Request<'static, ()>, turns_in_batch: &mut u64) -> f64 {
        let mut pending = Some(barrier);
        let start = Instant::now();
        let mut bytes = 0;
        loop {
            let batch_start = Instant::now();
            for _ in 0..*turns_in_batch {
                bytes += self.turn();
            }
            // The barrier makes a sender that only filled buffers wait for what it sent.
            self.group.barrier();
            let seconds = batch_start.elapsed().as_secs_f64();

            // `test` hands back a request that is not complete as its error.
            if let Some(request) = pending {
                pending = request.test().err();
            }
            let is_pending = if pending.is_some() { 1.0 } else { 0.0 };
            let mut maxima = [0.0; 2];
            self.group.all_reduce_into(
                &[seconds, is_pending][..],
                &mut maxima[..],
                SystemOperation::max(),
            );
            harness::deadline::progress();
            let [longest_seconds, any_is_pending] = maxima;

            let fitting = (*turns_in_batch as f64 * BATCH_SECONDS / longest_seconds) as u64;
            *turns_in_batch = fitting.clamp(1, 2 * *turns_in_batch);
            if any_is_pending == 0.0 {
                return bytes as f64 / start.elapsed().as_secs_f64();
            }
        }
    }

    /// One turn of its pattern. Returns the bytes that count as this rank's.
    fn turn(&mut self) -> usize {
        let rank = self.group.rank();
        let size = self.group.size();
        match self.kind {
            Kind::AllToAll => self.all_to_all(rank, size),
            Kind::SendIncast => self.send_incast(rank, size),
            Kind::PutIncast => self.put_incast(rank, size),
            Kind::GetBroadcast => self.get_broadcast(rank, size),
        }
        // A message to or from rank 0 counts once, at its other end.
        match self.kind {
            Kind::AllToAll => BYTES * (size as usize - 1),
            _ if rank == 0 => 0,
            _ => BYTES,
        }
    }

    fn all_to_all(&mut self, rank: i32, size: i32) {
        for step in 1..size {
            let to = self.group.process_at_rank((rank + step) % size);
            let from = self.group.process_at_rank((rank - step + size) % size);
            send_receive_into(&MESSAGE[..], &to, &mut self.incoming[..], &from);
        }
    }

    fn send_incast(&mut self, rank: i32, size: i32) {
        if rank == 0 {
            for other in 1..size {
                self.receive_from(other);
            }
        } else {
            self.send_to(0);
        }
    }

    fn put_incast(&mut self, rank: i32, size: i32) {
        let Some(exposed) = &self.exposed else {
            return self.send_incast(rank, size);
        };
        if rank != 0 {
            exposed.put(&MESSAGE, rank as usize * BYTES);
        }
    }

    fn get_broadcast(&mut self, rank: i32, size: i32) {
        let Some(exposed) = &self.exposed else {
            return self.send_broadcast(rank, size);
        };
        if rank != 0 {
            exposed.get([0], std::array::from_mut(&mut self.incoming));
        }
    }

    fn send_broadcast(&mut self, rank: i32, size: i32) {
        if rank == 0 {
            for other in 1..size {
                self.send_to(other);
            }
        } else {
            self.receive_from(0);
        }
    }

    fn send_to(&self, rank: i32) {
        self.group.process_at_rank(rank).send(&MESSAGE[..]);
    }

    fn receive_from(&mut self, rank: i32) {
        self.group
            .process_at_rank(rank)
            .receive_into(&mut self.incoming[..]);
    }
}
