//! Collectives on ordinary Rust values, for everything outside the timed loops.
//!
//! MPI counts bytes in 32 bits, so a large value, or the values of very many ranks, travel in
//! several rounds.

use mpi::collective::SystemOperation;
use mpi::datatype::{Partition, PartitionMut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::ops::Range;
use std::time::Duration;

/// The most bytes that one MPI call moves. The tests use few, so that small values take rounds too.
const ROUND_BYTES: usize = if cfg!(test) { 64 } else { 1 << 30 };

/// A value that can travel between ranks. A float in it must be finite.
pub trait Wire: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Wire for T {}

fn encode(value: &impl Wire) -> Vec<u8> {
    serde_json::to_vec(value).expect("the value has a JSON form")
}

fn decode<T: Wire>(bytes: &[u8]) -> T {
    serde_json::from_slice(bytes).expect("all ranks run the same program")
}

/// The rounds of a gather or a scatter, in each of which every rank has a piece of its message.
struct Rounds {
    count: usize,
    piece_bytes: usize,
}

impl Rounds {
    /// Plans the rounds from the length of this rank's message. Collective.
    fn agree(comm: &SimpleCommunicator, length: usize) -> Self {
        let mut longest = 0;
        comm.all_reduce_into(&length, &mut longest, SystemOperation::max());
        let piece_bytes = (ROUND_BYTES / comm.size() as usize).max(1);
        Self {
            count: usize::div_ceil(longest, piece_bytes),
            piece_bytes,
        }
    }

    /// The bytes of a message of this length that travel in one round.
    fn piece(&self, round: usize, length: usize) -> Range<usize> {
        let start = round * self.piece_bytes;
        start.min(length)..(start + self.piece_bytes).min(length)
    }

    /// MPI's counts and displacements for one round of messages of these lengths.
    fn partition(&self, round: usize, lengths: &[usize]) -> (Vec<i32>, Vec<i32>) {
        let mut counts = Vec::new();
        let mut displacements = Vec::new();
        let mut total = 0;
        for &length in lengths {
            let count = self.piece(round, length).len() as i32;
            counts.push(count);
            displacements.push(total);
            total += count;
        }
        (counts, displacements)
    }
}

/// Gives every rank the value that rank `from` has.
pub fn broadcast<T: Wire>(comm: &SimpleCommunicator, from: i32, value: Option<T>) -> T {
    let sender = comm.process_at_rank(from);
    let mut bytes = match value {
        Some(value) if comm.rank() == from => encode(&value),
        _ => Vec::new(),
    };
    let mut length = bytes.len();
    sender.broadcast_into(&mut length);
    bytes.resize(length, 0);
    for piece in bytes.chunks_mut(ROUND_BYTES) {
        // As characters, so that tools which watch the benchmarks' bytes can tell this traffic apart.
        sender.broadcast_into::<[i8]>(bytemuck::cast_slice_mut(piece));
    }
    crate::deadline::progress();
    decode(&bytes)
}

/// Gives rank 0 every rank's value.
pub fn gather<T: Wire>(comm: &SimpleCommunicator, value: &T) -> Option<Vec<T>> {
    let root = comm.process_at_rank(0);
    let own = encode(value);
    let rounds = Rounds::agree(comm, own.len());
    if comm.rank() != 0 {
        root.gather_into(&own.len());
        for round in 0..rounds.count {
            root.gather_varcount_into(&own[rounds.piece(round, own.len())]);
        }
        return None;
    }

    let mut lengths = vec![0_usize; comm.size() as usize];
    root.gather_into_root(&own.len(), &mut lengths[..]);
    let mut messages = vec![Vec::new(); lengths.len()];
    for round in 0..rounds.count {
        let (counts, displacements) = rounds.partition(round, &lengths);
        let mut pieces = vec![0_u8; counts.iter().sum::<i32>() as usize];
        root.gather_varcount_into_root(
            &own[rounds.piece(round, own.len())],
            &mut PartitionMut::new(&mut pieces[..], &counts[..], &displacements[..]),
        );
        for (rank, message) in messages.iter_mut().enumerate() {
            let start = displacements[rank] as usize;
            message.extend_from_slice(&pieces[start..start + counts[rank] as usize]);
        }
    }
    Some(
        messages
            .into_iter()
            .map(|message| decode(&message))
            .collect(),
    )
}

/// Gives each rank its own of the values that rank 0 has.
pub fn scatter<T: Wire>(comm: &SimpleCommunicator, values: Option<Vec<T>>) -> T {
    let root = comm.process_at_rank(0);
    let messages: Vec<Vec<u8>> = values.iter().flatten().map(encode).collect();
    let lengths: Vec<usize> = messages.iter().map(Vec::len).collect();
    let mut length = 0_usize;
    if comm.rank() == 0 {
        assert_eq!(
            lengths.len(),
            comm.size() as usize,
            "there is one value for each rank"
        );
        root.scatter_into_root(&lengths[..], &mut length);
    } else {
        root.scatter_into(&mut length);
    }

    let mut own = vec![0_u8; length];
    let rounds = Rounds::agree(comm, length);
    for round in 0..rounds.count {
        let own_piece = &mut own[rounds.piece(round, length)];
        if comm.rank() != 0 {
            root.scatter_varcount_into(own_piece);
            continue;
        }
        let mut pieces = Vec::new();
        for message in &messages {
            pieces.extend_from_slice(&message[rounds.piece(round, message.len())]);
        }
        let (counts, displacements) = rounds.partition(round, &lengths);
        root.scatter_varcount_into_root(
            &Partition::new(&pieces[..], counts, displacements),
            own_piece,
        );
    }
    decode(&own)
}

/// The value of the lowest rank that has one, on every rank.
pub fn first<T: Wire>(comm: &SimpleCommunicator, value: Option<T>) -> Option<T> {
    const NOBODY: i32 = i32::MAX;
    let own = if value.is_some() { comm.rank() } else { NOBODY };
    let mut lowest = 0;
    comm.all_reduce_into(&own, &mut lowest, SystemOperation::min());
    crate::deadline::progress();
    if lowest == NOBODY {
        return None;
    }
    Some(broadcast(comm, lowest, value))
}

/// A barrier at which ranks sleep, where MPI's own would spin and disturb those still at work.
pub fn rest(comm: &SimpleCommunicator) {
    let mut request = comm.immediate_barrier();
    if crate::IS_SIMULATED {
        // A simulated rank that waits costs nothing, and one that looks does.
        request.wait();
        return;
    }
    let mut nap = Duration::from_micros(20);
    loop {
        // An MPI library may advance only one step for each call.
        for _ in 0..16 {
            match request.test() {
                Ok(_) => return,
                Err(pending) => request = pending,
            }
        }
        std::thread::sleep(nap);
        nap = (nap * 3 / 2).min(Duration::from_millis(10));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The test below starts this one on each rank of a job.
    #[test]
    #[ignore]
    fn on_each_rank() {
        let universe = mpi::initialize().unwrap();
        let world = universe.world();
        let message = |rank: i32| format!("{rank}.").repeat([0, 700, 9][rank as usize]);
        let all: Vec<String> = (0..3).map(message).collect();

        let gathered = gather(&world, &message(world.rank()));
        assert_eq!(gathered.as_ref(), (world.rank() == 0).then_some(&all));
        assert_eq!(scatter(&world, gathered), message(world.rank()));
        assert_eq!(broadcast(&world, 1, Some(message(world.rank()))), all[1]);
    }

    #[test]
    fn values_that_take_several_rounds_arrive_whole() {
        let program = std::env::current_exe().unwrap();
        let job = testkit::Job::new(program.to_str().unwrap(), 3);
        let outcome = job.args("--ignored -- wire::tests::on_each_rank").run();
        assert_eq!(outcome.printed(0).matches("1 passed").count(), 3);
    }
}
