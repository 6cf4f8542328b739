//! What two nodes measure between them.

use harness::{Budget, Buffer, Pattern};
use linkscan::Figures;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::*;
use std::time::Instant;

/// Tags. A sender marks its last message, so that only it needs a clock.
const MORE: i32 = 1;
const LAST: i32 = 2;
const LEAST_SAMPLES: u64 = 3;
const LATENCY_SAMPLES: u64 = 20;
/// A pair's time is shared by its two directions and, for a tenth, its latency.
const DIRECTION_SHARE: f64 = 0.45;

/// A node's buffers.
pub struct Probe {
    pub outgoing: Buffer,
    pub incoming: Buffer,
    pub bytes: usize,
    pub budget: Budget,
}

/// The seconds of each exchange after the warm-up, in order of length.
fn lead(budget: Budget, share: f64, least: u64, mut exchange: impl FnMut(i32)) -> Vec<f64> {
    (0..budget.warmup.unwrap_or(1)).for_each(|_| exchange(MORE));
    let (start, seconds, mut times) = (
        Instant::now(),
        share * budget.limit.unwrap_or(budget.default_seconds),
        Vec::new(),
    );
    for count in 1.. {
        let is_last = budget.iterations.map_or(
            count >= least && start.elapsed().as_secs_f64() >= seconds,
            |all| count >= all,
        );
        let before = Instant::now();
        exchange(if is_last { LAST } else { MORE });
        times.push(before.elapsed().as_secs_f64().max(1e-9));
        if is_last {
            break;
        }
    }
    times.sort_by(f64::total_cmp);
    times
}

impl Probe {
    /// The median GB/s of messages to the peer, each timed until its empty answer is back.
    fn send(&self, peer: Process) -> f64 {
        let times = lead(self.budget, DIRECTION_SHARE, LEAST_SAMPLES, |tag| {
            peer.send_with_tag(&self.outgoing, tag);
            peer.receive_into_with_tag::<[u8]>(&mut [], tag);
        });
        self.bytes as f64 / times[times.len() / 2] / 1e9
    }

    /// Answers the peer's messages, and says whether the last was wrong.
    fn receive(&mut self, peer: Process) -> bool {
        let pattern = Pattern::Bytes(peer.rank() as u64);
        while answer(peer, peer.receive_into(&mut self.incoming).tag()) {}
        self.incoming
            .verify(pattern, peer.rank() as usize)
            .is_some()
    }

    /// Both ranks of a pair call this. Each gets what it sent at, and whether what it received was wrong.
    pub fn measure(&mut self, peer: usize, is_first: bool) -> Figures {
        let world = SimpleCommunicator::world();
        let peer = world.process_at_rank(peer as i32);
        self.incoming.expect(Pattern::Bytes(peer.rank() as u64));
        let mut figures = Figures::default();
        if is_first {
            let times = lead(
                self.budget,
                1.0 - 2.0 * DIRECTION_SHARE,
                LATENCY_SAMPLES,
                |tag| {
                    peer.send_with_tag::<[u8]>(&[], tag);
                    peer.receive_into_with_tag::<[u8]>(&mut [], tag);
                },
            );
            figures.latency_us = times[times.len() / 2] / 2.0 * 1e6;
            figures.gbytes_per_s[0] = self.send(peer);
            figures.is_corrupt = self.receive(peer);
        } else {
            while answer(peer, peer.receive_into::<[u8]>(&mut []).tag()) {}
            figures.is_corrupt = self.receive(peer);
            figures.gbytes_per_s[1] = self.send(peer);
        }
        figures
    }
}

/// Answers a message, and says whether more will come.
fn answer(peer: Process, tag: i32) -> bool {
    peer.send_with_tag::<[u8]>(&[], tag);
    tag == MORE
}
