//! A pair's messages through MPI.

use crate::probe::Carrier;
use harness::{Buffer, Job, Pattern, Result, Window};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::time::Instant;

/// The buffers of a rank that takes part.
pub struct ByMpi {
    outgoing: Buffer,
    /// A window's last message lands here, and is checked.
    incoming: Buffer,
    /// One for each of a window's other messages.
    others: Vec<Buffer>,
}

impl ByMpi {
    /// Makes the buffers for windows of up to so many messages. Collective.
    pub fn new(job: &Job, takes_part: bool, bytes: usize, window: usize) -> Result<Option<Self>> {
        let mut others = job.buffers(if takes_part { window + 1 } else { 0 }, bytes)?;
        let (Some(mut outgoing), Some(incoming)) = (others.pop(), others.pop()) else {
            return Ok(None);
        };
        outgoing.fill(Pattern::Bytes(job.rank() as u64));
        Ok(Some(Self {
            outgoing,
            incoming,
            others,
        }))
    }
}

/// All of a window's messages but the last are non-blocking, and have tag 0. The last is blocking,
/// so a window of one is a plain send.
impl Carrier for ByMpi {
    fn exchange(&mut self, peer: usize, tag: i32, payloads: usize) -> f64 {
        let world = SimpleCommunicator::world();
        let process = world.process_at_rank(peer as i32);
        let to = std::iter::repeat_n(peer, payloads.saturating_sub(1));
        let mut others = Window::new(&world, std::iter::empty(), &self.outgoing, to);
        let before = Instant::now();
        match payloads {
            0 => process.send_with_tag::<[u8]>(&[], tag),
            1 => process.send_with_tag(&self.outgoing, tag),
            _ => others.exchange_around(|| process.send_with_tag(&self.outgoing, tag)),
        }
        process.receive_into_with_tag::<[u8]>(&mut [], tag);
        before.elapsed().as_secs_f64()
    }

    fn answer(&mut self, peer: usize, payloads: usize) -> i32 {
        let world = SimpleCommunicator::world();
        let process = world.process_at_rank(peer as i32);
        let status = match payloads {
            0 => process.receive_into::<[u8]>(&mut []),
            1 => process.receive_into(&mut self.incoming),
            _ => {
                let from = self.others[..payloads - 1].iter_mut();
                let from = from.map(|buffer| (peer, buffer));
                let mut others = Window::new(&world, from, &self.outgoing, std::iter::empty());
                others.exchange_around(|| process.receive_into(&mut self.incoming))
            }
        };
        process.send_with_tag::<[u8]>(&[], status.tag());
        status.tag()
    }

    fn expect(&mut self, payload: Pattern) {
        self.incoming.expect(payload);
    }

    fn has_wrong_payload(&self, payload: Pattern) -> bool {
        self.incoming
            .read(|bytes| payload.first_difference(bytes).is_some())
    }
}
