//! The traffic that loads the network.

use crate::exposed::Exposed;
use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::time::Instant;

const BYTES: usize = 4096;
/// A group stops to ask whether it is done about this often.
const BATCH_SECONDS: f64 = 0.05;
/// By role, from 1.
pub const NAMES: [&str; 4] = ["all-to-all", "send incast", "put incast", "get broadcast"];

/// A congesting rank.
pub struct Congestor {
    /// One rank of each node of its kind.
    group: SimpleCommunicator,
    role: usize,
    exposed: Option<Exposed>,
    incoming: [[u8; BYTES]; 1],
}

impl Congestor {
    /// Without one-sided calls, it moves the same bytes by sends.
    pub fn new(group: SimpleCommunicator, role: usize) -> Self {
        let exposed = (role > 2)
            .then(|| Exposed::new(&group, &group, &vec![1; BYTES * group.size() as usize]))
            .flatten();
        Self {
            group,
            role,
            exposed,
            incoming: [[0; BYTES]],
        }
    }

    pub fn lacks_one_sided(&self) -> bool {
        self.role > 2 && self.exposed.is_none()
    }

    /// One turn of its pattern. Returns the bytes that count as this rank's.
    fn turn(&mut self) -> usize {
        let (rank, size, message) = (self.group.rank(), self.group.size(), &[1_u8; BYTES][..]);
        let (at, others) = (
            |rank: i32| self.group.process_at_rank(rank.rem_euclid(size)),
            1..size,
        );
        match (self.role, &self.exposed, rank) {
            (1, ..) => others.for_each(|step| {
                _ = send_receive_into(
                    message,
                    &at(rank + step),
                    &mut self.incoming[0][..],
                    &at(rank - step),
                )
            }),
            (_, Some(_), 0) => {}
            (3, Some(exposed), _) => exposed.put(message, rank as usize * BYTES),
            (_, Some(exposed), _) => exposed.get([0], &mut self.incoming),
            (4, None, 0) => others.for_each(|other| at(other).send(message)),
            (4, None, _) => _ = at(0).receive_into(&mut self.incoming[0][..]),
            (_, None, 0) => {
                others.for_each(|other| _ = at(other).receive_into(&mut self.incoming[0][..]))
            }
            (_, None, _) => at(0).send(message),
        }
        BYTES
            * if self.role == 1 {
                size as usize - 1
            } else {
                usize::from(rank > 0)
            }
    }

    /// Runs until all of its group have seen `is_over`, and returns this rank's bytes a second.
    pub fn run(&mut self, turns: &mut u64, mut is_over: impl FnMut() -> bool) -> f64 {
        let (start, mut bytes) = (Instant::now(), 0);
        loop {
            let before = Instant::now();
            bytes += (0..*turns).map(|_| self.turn()).sum::<usize>();
            // The barrier makes a sender that only filled buffers wait for what it sent.
            self.group.barrier();
            let (own, mut most) = (
                [
                    before.elapsed().as_secs_f64(),
                    f64::from(u8::from(!is_over())),
                ],
                [0.0; 2],
            );
            self.group
                .all_reduce_into(&own[..], &mut most[..], SystemOperation::max());
            harness::deadline::progress();
            *turns = ((*turns as f64 * BATCH_SECONDS / most[0]) as u64).clamp(1, 2 * *turns);
            if most[1] == 0.0 {
                return bytes as f64 / start.elapsed().as_secs_f64();
            }
        }
    }
}
