//! An operation's buffers and its timed loops.

use crate::nonblocking;
use crate::operation::{Kind, Operation};
use harness::{Buffer, Job, Result};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

/// An operation with its buffers, for communicators of one size.
pub struct Call {
    operation: Operation,
    send: Buffer,
    receive: Buffer,
}

impl Call {
    /// Makes and fills the buffers. Collective over the whole job.
    pub fn new(job: &Job, operation: Operation, comm: &SimpleCommunicator) -> Result<Self> {
        let bytes = operation.buffer_bytes(comm.size() as usize);
        let mut send = job.buffers(1, bytes.send)?.remove(0);
        let mut receive = job.buffers(1, bytes.receive)?.remove(0);
        if operation.in_doubles() {
            send = send.into_doubles();
            receive = receive.into_doubles();
        }
        let mut call = Self {
            operation,
            send,
            receive,
        };
        call.prepare(comm);
        Ok(call)
    }

    /// The timed loop of the non-blocking form, with `work` between each start and its wait.
    pub fn repeat_around(&mut self, comm: &SimpleCommunicator, count: u64, work: impl Fn()) {
        let kind = self.operation.kind;
        nonblocking::repeat(kind, comm, &self.send, &mut self.receive, count, work);
    }

    /// The timed loop.
    pub fn repeat(&mut self, comm: &SimpleCommunicator, count: u64) {
        if self.operation.is_nonblocking {
            return self.repeat_around(comm, count, || {});
        }
        let send = &self.send;
        let receive = &mut self.receive;
        let root = comm.process_at_rank(0);
        let sum = SystemOperation::sum();
        match self.operation.kind {
            Kind::Barrier => {
                for _ in 0..count {
                    comm.barrier();
                }
            }
            Kind::Broadcast => {
                for _ in 0..count {
                    root.broadcast_into(receive);
                }
            }
            Kind::Allreduce => {
                for _ in 0..count {
                    comm.all_reduce_into(send, receive, sum);
                }
            }
            Kind::Alltoall => {
                for _ in 0..count {
                    comm.all_to_all_into(send, receive);
                }
            }
            Kind::Allgather => {
                for _ in 0..count {
                    comm.all_gather_into(send, receive);
                }
            }
            Kind::Reduce if comm.rank() == 0 => {
                for _ in 0..count {
                    root.reduce_into_root(send, receive, sum);
                }
            }
            Kind::Reduce => {
                for _ in 0..count {
                    root.reduce_into(send, sum);
                }
            }
            Kind::ReduceScatter => {
                for _ in 0..count {
                    comm.reduce_scatter_block_into(send, receive, sum);
                }
            }
            Kind::Gather if comm.rank() == 0 => {
                for _ in 0..count {
                    root.gather_into_root(send, receive);
                }
            }
            Kind::Gather => {
                for _ in 0..count {
                    root.gather_into(send);
                }
            }
            Kind::Scatter if comm.rank() == 0 => {
                for _ in 0..count {
                    root.scatter_into_root(send, receive);
                }
            }
            Kind::Scatter => {
                for _ in 0..count {
                    root.scatter_into(receive);
                }
            }
        }
    }

    /// Fills the send buffer, and puts something other than the result in every byte of the receive
    /// buffer.
    pub fn prepare(&mut self, comm: &SimpleCommunicator) {
        let operation = self.operation;
        let rank = comm.rank() as u64;
        let ranks = comm.size() as u64;
        let block_bytes = operation.bytes.max(1);
        self.send.write(|buffer| {
            for (index, block) in buffer.chunks_mut(block_bytes).enumerate() {
                operation.sent(rank, index as u64).write(block);
            }
        });
        // A broadcast has one buffer, in which the root holds the result from the start.
        let is_source = operation.kind == Kind::Broadcast && rank == 0;
        self.receive.write(|buffer| {
            for (index, block) in buffer.chunks_mut(block_bytes).enumerate() {
                let result = operation.received(rank, ranks, index as u64);
                if is_source {
                    result.write(block);
                } else {
                    result.write_opposite(block);
                }
            }
        });
    }

    /// How the last call's result is wrong, if it is.
    pub fn verify(&self, comm: &SimpleCommunicator) -> Option<String> {
        let operation = self.operation;
        let rank = comm.rank() as u64;
        let ranks = comm.size() as u64;
        if matches!(operation.kind, Kind::Reduce | Kind::Gather) && rank > 0 {
            return None;
        }
        let offset = self
            .receive
            .read(|buffer| operation.first_wrong_byte(buffer, rank, ranks))?;
        Some(format!(
            "byte {offset} of the result of {} is wrong",
            operation.name()
        ))
    }
}
