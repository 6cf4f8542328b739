//! Memory that other ranks read and write by one-sided calls, which rsmpi lacks.

use crate::Buffer;
use mpi::collective::SystemOperation;
use mpi::datatype::{AsDatatype, Collection, Pointer, PointerMut};
use mpi::ffi;
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::ffi::c_int;
use std::mem::MaybeUninit;

/// A rank asks `MPI_Win_allocate` for a multiple of so many bytes. Given a size that is no multiple
/// of 16, MPICH 4.0 makes remote accesses at another address than the one that it gave the owner.
const ALLOCATION_UNIT: usize = 64;

/// An MPI window that every rank of its communicator has locked. Dropping it is collective.
pub struct Exposed {
    window: ffi::MPI_Win,
    bytes: usize,
    memory: Memory,
    /// The communicator that it was made on. The standard lets that be freed before the window, but
    /// Intel MPI then crashes when the window is unlocked.
    comm: Option<SimpleCommunicator>,
}

enum Memory {
    /// MPI's own, which it may have registered or shared beforehand. This is its start.
    Allocated(*mut u8),
    /// A buffer of ours, which is how a GPU's memory is exposed.
    Lent(Buffer),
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
        Self::agree(comm, all, |comm| Self::allocate(comm, contents))
    }

    /// The same for a buffer, which need not be on the host.
    pub fn lend(comm: &SimpleCommunicator, buffer: Buffer) -> Option<Self> {
        Self::agree(comm, comm, |comm| Self::create(comm, buffer))
    }

    fn agree(
        comm: &SimpleCommunicator,
        all: &SimpleCommunicator,
        make: impl FnOnce(&SimpleCommunicator) -> Option<Self>,
    ) -> Option<Self> {
        let own_comm = comm.duplicate();
        return_errors(&own_comm);
        let exposed = make(&own_comm);
        let succeeded = i32::from(exposed.is_some());
        let mut all_succeeded = 0;
        all.all_reduce_into(&succeeded, &mut all_succeeded, SystemOperation::min());
        if all_succeeded == 0 {
            // Freeing is collective, and some rank of `comm` may have no window to free.
            std::mem::forget(exposed);
            return None;
        }
        let mut exposed = exposed?;
        exposed.comm = Some(own_comm);
        Some(exposed)
    }

    /// Makes, locks and fills the window. The ranks must synchronise before any of them uses it.
    fn allocate(comm: &SimpleCommunicator, contents: &[u8]) -> Option<Self> {
        let bytes = contents.len();
        let mut window = MaybeUninit::uninit();
        let mut base = std::ptr::null_mut::<u8>();
        // SAFETY: on success MPI has written the handle, and `base` points to `bytes` bytes that no
        // other rank touches before the allreduce in `agree`.
        unsafe {
            let status = ffi::MPI_Win_allocate(
                bytes.next_multiple_of(ALLOCATION_UNIT) as _,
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
            Some(Self {
                window,
                bytes,
                memory: Memory::Allocated(base),
                comm: None,
            })
        }
    }

    fn create(comm: &SimpleCommunicator, mut buffer: Buffer) -> Option<Self> {
        let bytes = buffer.bytes();
        let mut window = MaybeUninit::uninit();
        // SAFETY: on success MPI has written the handle. The buffer holds that many bytes, does not
        // move with its owner, and is dropped after the window is freed.
        unsafe {
            let status = ffi::MPI_Win_create(
                buffer.pointer_mut(),
                bytes as _,
                1,
                ffi::RSMPI_INFO_NULL,
                comm.as_raw(),
                window.as_mut_ptr(),
            );
            if status != 0 {
                return None;
            }
            let window = window.assume_init();
            ffi::MPI_Win_lock_all(0, window);
            Some(Self {
                window,
                bytes,
                memory: Memory::Lent(buffer),
                comm: None,
            })
        }
    }

    /// A copy of this rank's memory. The ranks must have synchronised since the last write to it.
    pub fn contents(&self) -> Vec<u8> {
        // SAFETY: the window is live and locked.
        unsafe { ffi::MPI_Win_sync(self.window) };
        match &self.memory {
            // SAFETY: MPI allocated that many bytes there, and all have been written.
            Memory::Allocated(base) => unsafe {
                std::slice::from_raw_parts(*base, self.bytes).to_vec()
            },
            Memory::Lent(buffer) => buffer.read(|bytes| bytes.to_vec()),
        }
    }

    /// Writes a message into each of a rank's first slots, which are as long as it, and waits until
    /// all are there.
    #[inline]
    pub fn put_slots(&self, rank: i32, message: &Buffer, slots: usize) {
        assert!(slots * message.bytes() <= self.bytes);
        let count = message.count();
        let datatype = message.as_datatype().as_raw();
        // SAFETY: each slot lies in the window, and the flush ends the writes before the borrow does.
        unsafe {
            for slot in 0..slots {
                let offset = (slot * message.bytes()) as _;
                let from = message.pointer();
                ffi::MPI_Put(
                    from,
                    count,
                    datatype,
                    rank,
                    offset,
                    count,
                    datatype,
                    self.window,
                );
            }
            ffi::MPI_Win_flush(rank, self.window);
        }
    }

    /// Reads a rank's first slots into as many buffers, and waits until all are here.
    #[inline]
    pub fn get_slots(&self, rank: i32, buffers: &mut [Buffer]) {
        let mut offset = 0;
        // SAFETY: each slot lies in the window, and the flush ends the reads before the borrow does.
        unsafe {
            for buffer in buffers {
                assert!(offset + buffer.bytes() <= self.bytes);
                let count = buffer.count();
                let datatype = buffer.as_datatype().as_raw();
                let into = buffer.pointer_mut();
                ffi::MPI_Get(
                    into,
                    count,
                    datatype,
                    rank,
                    offset as _,
                    count,
                    datatype,
                    self.window,
                );
                offset += buffer.bytes();
            }
            ffi::MPI_Win_flush(rank, self.window);
        }
    }

    /// Adds a message of doubles to each of a rank's first slots, reads what they held before into as
    /// many buffers, and waits for both.
    #[inline]
    pub fn get_and_add_slots(&self, rank: i32, message: &Buffer, buffers: &mut [Buffer]) {
        assert!(buffers.len() * message.bytes() <= self.bytes);
        let count = message.count();
        let datatype = message.as_datatype().as_raw();
        // SAFETY: each slot lies in the window, each buffer is as long as the message, and the flush
        // ends the operations before the borrows do.
        unsafe {
            for (slot, buffer) in buffers.iter_mut().enumerate() {
                assert_eq!(buffer.bytes(), message.bytes());
                ffi::MPI_Get_accumulate(
                    message.pointer(),
                    count,
                    datatype,
                    buffer.pointer_mut(),
                    count,
                    datatype,
                    rank,
                    (slot * message.bytes()) as _,
                    count,
                    datatype,
                    ffi::RSMPI_SUM,
                    self.window,
                );
            }
            ffi::MPI_Win_flush(rank, self.window);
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
