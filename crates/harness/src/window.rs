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

/// The arguments of one `MPI_Irecv`.
struct Incoming {
    buffer: *mut c_void,
    count: i32,
    source: i32,
}

/// The arguments of one `MPI_Isend`.
struct Outgoing {
    buffer: *const c_void,
    count: i32,
    destination: i32,
}

/// Receives and sends that are posted together and completed together. It borrows its buffers for
/// its whole life.
pub struct Window<'a> {
    comm: ffi::MPI_Comm,
    datatype: ffi::MPI_Datatype,
    receives: Vec<Incoming>,
    sends: Vec<Outgoing>,
    /// One for each receive, and then one for each send.
    requests: Vec<ffi::MPI_Request>,
    /// This makes the compiler keep the buffers behind the raw pointers borrowed.
    borrows: PhantomData<&'a mut Buffer>,
}

impl<'a> Window<'a> {
    /// A window that receives into each buffer from its rank, and sends `message` to each rank of
    /// `to`.
    pub fn new(
        comm: &'a SimpleCommunicator,
        from: impl Iterator<Item = (usize, &'a mut Buffer)>,
        message: &'a Buffer,
        to: impl Iterator<Item = usize>,
    ) -> Self {
        let receives: Vec<_> = from
            .map(|(rank, buffer)| Incoming {
                buffer: buffer.pointer_mut(),
                count: buffer.count(),
                source: rank as i32,
            })
            .collect();
        let sends: Vec<_> = to
            .map(|rank| Outgoing {
                buffer: message.pointer(),
                count: message.count(),
                destination: rank as i32,
            })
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
        self.exchange_around(|| {});
    }

    /// The same, with `meanwhile` called before the wait.
    #[inline]
    pub fn exchange_around<T>(&mut self, meanwhile: impl FnOnce() -> T) -> T {
        let (receiving, sending) = self.requests.split_at_mut(self.receives.len());
        // SAFETY: the buffers and the communicator are borrowed for as long as the window lives, no
        // two receives share a buffer, and every request is complete on return. MPI's errors end
        // the job, and so does a panic.
        unsafe {
            for (receive, request) in self.receives.iter().zip(receiving) {
                ffi::MPI_Irecv(
                    receive.buffer,
                    receive.count,
                    self.datatype,
                    receive.source,
                    TAG,
                    self.comm,
                    request,
                );
            }
            for (send, request) in self.sends.iter().zip(sending) {
                ffi::MPI_Isend(
                    send.buffer,
                    send.count,
                    self.datatype,
                    send.destination,
                    TAG,
                    self.comm,
                    request,
                );
            }
            let result = meanwhile();
            ffi::MPI_Waitall(
                self.requests.len() as i32,
                self.requests.as_mut_ptr(),
                ffi::RSMPI_STATUSES_IGNORE,
            );
            result
        }
    }
}
