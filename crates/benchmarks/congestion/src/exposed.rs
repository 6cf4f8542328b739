//! Memory that other ranks read and write by one-sided calls, which rsmpi lacks.

use mpi::collective::SystemOperation;
use mpi::ffi;
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::ffi::c_int;
use std::mem::MaybeUninit;

/// An MPI window that every rank of its communicator has locked. Dropping it is collective.
pub struct Exposed {
    window: ffi::MPI_Win,
    bytes: usize,
}

/// C's `MPI_Comm_errhandler_function`.
type Handler = unsafe extern "C" fn(*mut ffi::MPI_Comm, *mut c_int, ...);

/// With this as a communicator's error handler, its calls return their errors.
extern "C" fn carry_on(_: *mut ffi::MPI_Comm, _: *mut c_int) {}

/// Makes a communicator's calls return their errors, where they would end the job.
fn return_errors(comm: &SimpleCommunicator) {
    let mut handler = MaybeUninit::uninit();
    // SAFETY: `carry_on` reads no arguments, so it may be called with more. MPI writes the handle
    // before it is read.
    unsafe {
        let function = std::mem::transmute::<extern "C" fn(_, _), Handler>(carry_on);
        ffi::MPI_Comm_create_errhandler(Some(function), handler.as_mut_ptr());
        ffi::MPI_Comm_set_errhandler(comm.as_raw(), handler.assume_init());
        ffi::MPI_Errhandler_free(handler.as_mut_ptr());
    }
}

impl Exposed {
    /// Exposes a copy of `contents`, whose length is the same on every rank of `comm`. If MPI has
    /// no way to on any rank of `all`, every rank of `all` gets `None`.
    pub fn new(
        comm: &SimpleCommunicator,
        all: &SimpleCommunicator,
        contents: &[u8],
    ) -> Option<Self> {
        let own_comm = comm.duplicate();
        return_errors(&own_comm);
        let exposed = Self::allocate(&own_comm, contents);
        let succeeded = i32::from(exposed.is_some());
        let mut all_succeeded = 0;
        all.all_reduce_into(&succeeded, &mut all_succeeded, SystemOperation::min());
        if all_succeeded == 0 {
            // Freeing is collective, and some rank of `comm` may have no window to free.
            std::mem::forget(exposed);
            return None;
        }
        exposed
    }

    /// Makes, locks and fills the window. The ranks must synchronise before any of them uses it.
    fn allocate(comm: &SimpleCommunicator, contents: &[u8]) -> Option<Self> {
        let bytes = contents.len();
        let mut window = MaybeUninit::uninit();
        let mut base = std::ptr::null_mut::<u8>();
        // SAFETY: on success MPI has written the handle, and `base` points to `bytes` bytes that no
        // other rank touches before the allreduce in `new`.
        unsafe {
            let status = ffi::MPI_Win_allocate(
                bytes as _,
                1,
                ffi::RSMPI_INFO_NULL,
                comm.as_raw(),
                (&raw mut base).cast(),
                window.as_mut_ptr(),
            );
            if status != 0 {
                return None;
            }
            let window = window.assume_init();
            ffi::MPI_Win_lock_all(0, window);
            base.copy_from_nonoverlapping(contents.as_ptr(), bytes);
            ffi::MPI_Win_sync(window);
            Some(Self { window, bytes })
        }
    }

    /// Reads the start of each of these ranks' memory, all at once.
    pub fn get<const N: usize, const BYTES: usize>(
        &self,
        ranks: [usize; N],
        into: &mut [[u8; BYTES]; N],
    ) {
        assert!(BYTES <= self.bytes);
        let byte = u8::equivalent_datatype().as_raw();
        let count = BYTES as c_int;
        // SAFETY: both sides hold that many bytes, and the flushes end the reads before the borrow
        // does.
        unsafe {
            for (rank, buffer) in ranks.into_iter().zip(into) {
                ffi::MPI_Get(
                    buffer.as_mut_ptr().cast(),
                    count,
                    byte,
                    rank as c_int,
                    0,
                    count,
                    byte,
                    self.window,
                );
            }
            for rank in ranks {
                ffi::MPI_Win_flush(rank as c_int, self.window);
            }
        }
    }

    /// Writes into rank 0's memory, at an offset.
    pub fn put(&self, data: &[u8], offset: usize) {
        assert!(offset + data.len() <= self.bytes);
        let byte = u8::equivalent_datatype().as_raw();
        let count = data.len() as c_int;
        // SAFETY: both sides hold that many bytes, and the flush ends the write before the borrow
        // does.
        unsafe {
            ffi::MPI_Put(
                data.as_ptr().cast(),
                count,
                byte,
                0,
                offset as _,
                count,
                byte,
                self.window,
            );
            ffi::MPI_Win_flush(0, self.window);
        }
    }
}

impl Drop for Exposed {
    fn drop(&mut self) {
        // SAFETY: the window is live and locked, and is not used again.
        unsafe {
            ffi::MPI_Win_unlock_all(self.window);
            ffi::MPI_Win_free(&raw mut self.window);
        }
    }
}
