//! A reusable window of non-blocking requests.
//!
//! rsmpi's request scopes allocate on every use, which costs a fifth of the message rate.

use crate::Buffer;
use mpi::datatype::{AsDatatype, Collection, Pointer, PointerMut};
use mpi::ffi;
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;
use std::ffi::c_void;
use std::marker::PhantomData;

const TAG: i32 = 0;

/// Receives and sends that are posted together and completed together. It borrows its buffers for its whole life.
pub struct Window<'a> {
    comm: ffi::MPI_Comm,
    datatype: ffi::MPI_Datatype,
    receives: Vec<(*mut c_void, i32, i32)>,
    sends: Vec<(*const c_void, i32, i32)>,
    requests: Vec<ffi::MPI_Request>,
    borrows: PhantomData<&'a mut Buffer>,
}

impl<'a> Window<'a> {
    /// A window that receives into each buffer from its rank, and sends `message` to each rank of `to`.
    pub fn new(
        comm: &'a SimpleCommunicator,
        from: impl Iterator<Item = (usize, &'a mut Buffer)>,
        message: &'a Buffer,
        to: impl Iterator<Item = usize>,
    ) -> Self {
        let receives: Vec<_> = from
            .map(|(rank, buffer)| (buffer.pointer_mut(), buffer.count(), rank as i32))
            .collect();
        let sends: Vec<_> = to
            .map(|rank| (message.pointer(), message.count(), rank as i32))
            .collect();
        let count = receives.len() + sends.len();
        assert!(i32::try_from(count).is_ok(), "MPI can count the requests");
        // SAFETY: the constant is set when the program loads, and never written.
        let requests = vec![unsafe { ffi::RSMPI_REQUEST_NULL }; count];
        let datatype = message.as_datatype().as_raw();
        Self {
            comm: comm.as_raw(),
            datatype,
            receives,
            sends,
            requests,
            borrows: PhantomData,
        }
    }

    /// Posts every receive, then every send, and waits for them all.
    #[inline]
    pub fn exchange(&mut self) {
        let (receiving, sending) = self.requests.split_at_mut(self.receives.len());
        // SAFETY: the buffers and the communicator are borrowed for as long as the window lives, no two receives
        // share a buffer, and every request is complete on return. MPI's errors end the job.
        unsafe {
            for (&(buffer, count, rank), request) in self.receives.iter().zip(receiving) {
                ffi::MPI_Irecv(buffer, count, self.datatype, rank, TAG, self.comm, request);
            }
            for (&(buffer, count, rank), request) in self.sends.iter().zip(sending) {
                ffi::MPI_Isend(buffer, count, self.datatype, rank, TAG, self.comm, request);
            }
            ffi::MPI_Waitall(
                self.requests.len() as i32,
                self.requests.as_mut_ptr(),
                ffi::RSMPI_STATUSES_IGNORE,
            );
        }
    }
}
