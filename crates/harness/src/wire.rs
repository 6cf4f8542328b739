//! Collectives on ordinary Rust values, for everything outside the timed loops.

use mpi::datatype::{Partition, PartitionMut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::time::Duration;

/// A value that can travel between ranks. A float in it must be finite.
pub trait Wire: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Wire for T {}

fn encode(value: &impl Wire) -> Vec<u8> {
    serde_json::to_vec(value).expect("the value has a JSON form")
}

fn decode<T: Wire>(bytes: &[u8]) -> T {
    serde_json::from_slice(bytes).expect("all ranks run the same program")
}

fn count(bytes: &[u8]) -> i32 {
    i32::try_from(bytes.len()).expect("a control message is under 2 GiB")
}

fn offsets(counts: &[i32]) -> Vec<i32> {
    let advance =
        |next: &mut i32, count: &i32| Some(std::mem::replace(next, next.checked_add(*count)?));
    counts.iter().scan(0, advance).collect()
}

/// Gives every rank the value that rank `from` has.
pub fn broadcast<T: Wire>(comm: &SimpleCommunicator, from: i32, value: Option<T>) -> T {
    let mut bytes = value
        .as_ref()
        .filter(|_| comm.rank() == from)
        .map(encode)
        .unwrap_or_default();
    let mut length = count(&bytes);
    comm.process_at_rank(from).broadcast_into(&mut length);
    bytes.resize(length as usize, 0);
    // As characters, so that tools which watch the benchmarks' bytes can tell control traffic apart.
    comm.process_at_rank(from)
        .broadcast_into::<[i8]>(bytemuck::cast_slice_mut(&mut bytes));
    crate::deadline::progress();
    decode(&bytes)
}

/// Gives rank 0 every rank's value.
pub fn gather<T: Wire>(comm: &SimpleCommunicator, value: &T) -> Option<Vec<T>> {
    let (bytes, root) = (encode(value), comm.process_at_rank(0));
    if comm.rank() != 0 {
        root.gather_into(&count(&bytes));
        root.gather_varcount_into(&bytes[..]);
        return None;
    }
    let mut counts = vec![0; comm.size() as usize];
    root.gather_into_root(&count(&bytes), &mut counts[..]);
    let (starts, mut all) = (
        offsets(&counts),
        vec![0_u8; counts.iter().map(|&count| count as usize).sum()],
    );
    root.gather_varcount_into_root(
        &bytes[..],
        &mut PartitionMut::new(&mut all[..], &counts[..], &starts[..]),
    );
    Some(
        starts
            .iter()
            .zip(counts)
            .map(|(&start, count)| decode(&all[start as usize..][..count as usize]))
            .collect(),
    )
}

/// Gives each rank its own of the values that rank 0 has.
pub fn scatter<T: Wire>(comm: &SimpleCommunicator, values: Option<Vec<T>>) -> T {
    let (root, mut length) = (comm.process_at_rank(0), 0);
    let Some(values) = values else {
        root.scatter_into(&mut length);
        let mut own = vec![0_u8; length as usize];
        root.scatter_varcount_into(&mut own[..]);
        return decode(&own);
    };
    assert_eq!(
        values.len(),
        comm.size() as usize,
        "there is one value for each rank"
    );
    let encoded: Vec<Vec<u8>> = values.iter().map(encode).collect();
    let counts: Vec<i32> = encoded.iter().map(|bytes| count(bytes)).collect();
    root.scatter_into_root(&counts[..], &mut length);
    let mut own = vec![0_u8; length as usize];
    root.scatter_varcount_into_root(
        &Partition::new(&encoded.concat()[..], &counts[..], offsets(&counts)),
        &mut own[..],
    );
    decode(&own)
}

/// The value of the lowest rank that has one, on every rank.
pub fn first<T: Wire>(comm: &SimpleCommunicator, value: Option<T>) -> Option<T> {
    let (own, mut lowest) = (
        if value.is_some() {
            comm.rank()
        } else {
            i32::MAX
        },
        0,
    );
    comm.all_reduce_into(&own, &mut lowest, mpi::collective::SystemOperation::min());
    crate::deadline::progress();
    (lowest != i32::MAX).then(|| broadcast(comm, lowest, value))
}

/// A barrier at which ranks sleep, where MPI's own would spin and disturb those still at work.
pub fn rest(comm: &SimpleCommunicator) {
    let (mut request, mut nap) = (comm.immediate_barrier(), Duration::from_micros(20));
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
