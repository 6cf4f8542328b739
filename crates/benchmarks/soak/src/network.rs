//! The network's load: each rank exchanges large messages with its like on a node half the job away.

use harness::Layout;
use itertools::Itertools;
use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use serde::{Deserialize, Serialize};
use std::time::Instant;

const MESSAGE_WORDS: usize = 1 << 19;
/// Checking every message would leave the link idle, so the last of so many is checked.
const BATCH: usize = 16;

/// A rank's ring, which has two ranks, or three where the nodes are odd.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ring {
    pub number: usize,
    pub place: usize,
    /// The node that it hears from.
    pub from: String,
}

/// Each rank's ring, if it has a like on another node.
pub fn rings(layout: &Layout) -> Vec<Option<Ring>> {
    let mut all = vec![None; layout.size()];
    let places =
        (0..layout.nodes()).flat_map(|node| layout.ranks_on(node).iter().copied().enumerate());
    for likes in places.into_group_map().into_values() {
        let half = likes.len() / 2;
        for index in 0..half {
            let mut ranks = vec![likes[index], likes[half + index]];
            if index == 0 && likes.len() % 2 == 1 {
                ranks.push(likes[2 * half]);
            }
            for (place, &rank) in ranks.iter().enumerate() {
                let before = ranks[(place + ranks.len() - 1) % ranks.len()];
                all[rank] = Some(Ring {
                    number: ranks[0],
                    place,
                    from: layout.host_of(before).to_owned(),
                });
            }
        }
    }
    all
}

fn word(batch: u64, sender: i32, index: usize) -> u64 {
    ((batch << 32) + ((sender as u64) << 24) + index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The GB/s that this rank received, or `None` if a message was wrong. Collective in the ring.
pub fn exchange(ring: &SimpleCommunicator, seconds: f64) -> Option<f64> {
    let (own, size) = (ring.rank(), ring.size());
    let to = ring.process_at_rank((own + 1) % size);
    let from = ring.process_at_rank((own + size - 1) % size);
    let mut sent = vec![0; MESSAGE_WORDS];
    let mut received = vec![0; MESSAGE_WORDS];
    let mut is_right = true;
    let mut busy_seconds = 0.0;
    let mut batches = 0;
    let start = Instant::now();
    loop {
        for (index, entry) in sent.iter_mut().enumerate() {
            *entry = word(batches, own, index);
        }
        let mut longest = 0.0;
        ring.all_reduce_into(
            &start.elapsed().as_secs_f64(),
            &mut longest,
            SystemOperation::max(),
        );
        if longest >= seconds && batches > 0 {
            break;
        }
        let began = Instant::now();
        for _ in 0..BATCH {
            send_receive_into(&sent[..], &to, &mut received[..], &from);
            harness::deadline::progress();
        }
        busy_seconds += began.elapsed().as_secs_f64();
        let mut entries = received.iter().enumerate();
        is_right &= entries.all(|(index, &entry)| entry == word(batches, from.rank(), index));
        batches += 1;
    }
    let bytes = batches as f64 * (BATCH * size_of_val(&sent[..])) as f64;
    is_right.then_some(bytes / busy_seconds / 1e9)
}
