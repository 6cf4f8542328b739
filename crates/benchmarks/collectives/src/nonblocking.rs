//! The non-blocking collectives, through MPI's own calls, since rsmpi's requests allocate.

use crate::operation::Kind;
use harness::Buffer;
use mpi::datatype::{AsDatatype, Collection, Pointer, PointerMut};
use mpi::ffi;
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

const ROOT: i32 = 0;

/// Starts the operation, calls `work` and waits, so many times. The buffers have the sizes that
/// `Operation::buffer_bytes` gives.
///
/// # Panics
/// If they do not.
pub fn repeat(
    kind: Kind,
    comm: &SimpleCommunicator,
    send: &Buffer,
    receive: &mut Buffer,
    count: u64,
    work: impl Fn(),
) {
    let ranks = comm.size();
    // The elements that a rank gives to, or gets from, one other.
    let n = match kind {
        Kind::Alltoall => send.count() / ranks,
        Kind::Allgather | Kind::Gather => send.count(),
        _ => receive.count(),
    };
    let blocks = kind.blocks(ranks as usize);
    assert_eq!(send.count() as usize, blocks.send * n as usize);
    assert_eq!(receive.count() as usize, blocks.receive * n as usize);
    let datatype = receive.as_datatype().as_raw();
    assert!(send.as_datatype().as_raw() == datatype);

    let comm = comm.as_raw();
    let from = send.pointer();
    let to = receive.pointer_mut();
    // SAFETY: the buffers hold what the operation moves, and stay borrowed until its request is
    // complete. MPI's errors end the job, and so does a panic in `work`.
    unsafe {
        let sum = ffi::RSMPI_SUM;
        let mut request = ffi::RSMPI_REQUEST_NULL;
        let request = &raw mut request;
        for _ in 0..count {
            match kind {
                Kind::Barrier => ffi::MPI_Ibarrier(comm, request),
                Kind::Broadcast => ffi::MPI_Ibcast(to, n, datatype, ROOT, comm, request),
                Kind::Allreduce => ffi::MPI_Iallreduce(from, to, n, datatype, sum, comm, request),
                Kind::Alltoall => {
                    ffi::MPI_Ialltoall(from, n, datatype, to, n, datatype, comm, request)
                }
                Kind::Allgather => {
                    ffi::MPI_Iallgather(from, n, datatype, to, n, datatype, comm, request)
                }
                Kind::Reduce => ffi::MPI_Ireduce(from, to, n, datatype, sum, ROOT, comm, request),
                Kind::ReduceScatter => {
                    ffi::MPI_Ireduce_scatter_block(from, to, n, datatype, sum, comm, request)
                }
                Kind::Gather => {
                    ffi::MPI_Igather(from, n, datatype, to, n, datatype, ROOT, comm, request)
                }
                Kind::Scatter => {
                    ffi::MPI_Iscatter(from, n, datatype, to, n, datatype, ROOT, comm, request)
                }
            };
            work();
            ffi::MPI_Wait(request, ffi::RSMPI_STATUS_IGNORE);
        }
    }
}
