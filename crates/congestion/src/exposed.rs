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

type Handler = unsafe extern "C" fn(*mut ffi::MPI_Comm, *mut c_int, ...);

/// With this as a communicator's error handler, its calls return their errors.
extern "C" fn carry_on(_: *mut ffi::MPI_Comm, _: *mut c_int) {}

impl Exposed {
    /// Exposes a copy of `contents`, whose length is the same on every rank of `comm`. `None`, on all ranks of `all`,
    /// when MPI has no way to on any of them.
    pub fn new(
        comm: &SimpleCommunicator,
        all: &SimpleCommunicator,
        contents: &[u8],
    ) -> Option<Self> {
        let (own, bytes) = (comm.duplicate(), contents.len());
        let (mut handler, mut window, mut base) = (
            MaybeUninit::uninit(),
            MaybeUninit::uninit(),
            std::ptr::null_mut::<u8>(),
        );
        // SAFETY: the handler reads no arguments, so it may be called with more. MPI writes each handle before it is
        // read, and on success `base` points to `bytes` bytes that no other rank touches before the allreduce below.
        let made = unsafe {
            let function = std::mem::transmute::<extern "C" fn(_, _), Handler>(carry_on);
            ffi::MPI_Comm_create_errhandler(Some(function), handler.as_mut_ptr());
            ffi::MPI_Comm_set_errhandler(own.as_raw(), handler.assume_init());
            ffi::MPI_Errhandler_free(handler.as_mut_ptr());
            let status = ffi::MPI_Win_allocate(
                bytes as _,
                1,
                ffi::RSMPI_INFO_NULL,
                own.as_raw(),
                (&raw mut base).cast(),
                window.as_mut_ptr(),
            );
            (status == 0).then(|| {
                ffi::MPI_Win_lock_all(0, window.assume_init());
                base.copy_from_nonoverlapping(contents.as_ptr(), bytes);
                ffi::MPI_Win_sync(window.assume_init());
                Self {
                    window: window.assume_init(),
                    bytes,
                }
            })
        };
        let mut everywhere = 0;
        all.all_reduce_into(
            &i32::from(made.is_some()),
            &mut everywhere,
            SystemOperation::min(),
        );
        made.filter(|_| everywhere == 1)
    }

    /// Reads the start of each of these ranks' memory, all at once.
    pub fn get<const N: usize, const BYTES: usize>(
        &self,
        ranks: [usize; N],
        into: &mut [[u8; BYTES]; N],
    ) {
        assert!(BYTES <= self.bytes);
        let (byte, count) = (u8::equivalent_datatype().as_raw(), BYTES as c_int);
        // SAFETY: both sides hold that many bytes, and the flushes end the reads before the borrow does.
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
            ranks
                .into_iter()
                .for_each(|rank| _ = ffi::MPI_Win_flush(rank as c_int, self.window));
        }
    }

    /// Writes into rank 0's memory, at an offset.
    pub fn put(&self, data: &[u8], offset: usize) {
        assert!(offset + data.len() <= self.bytes);
        let (byte, count) = (u8::equivalent_datatype().as_raw(), data.len() as c_int);
        // SAFETY: both sides hold that many bytes, and the flush ends the write before the borrow does.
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
