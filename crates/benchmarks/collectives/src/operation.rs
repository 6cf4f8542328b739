//! The collective operations: their buffers, their timed loops, and the results that they must
//! give.

pub use crate::declaration::Kind;
use harness::{Buffer, Job, Pattern, Result};
use itertools::Itertools;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

const DOUBLE: usize = size_of::<f64>();

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Barrier => "Barrier",
            Self::Broadcast => "Broadcast",
            Self::Allreduce => "Allreduce",
            Self::Alltoall => "Alltoall",
            Self::Allgather => "Allgather",
            Self::Reduce => "Reduce",
            Self::ReduceScatter => "Reduce-scatter",
        }
    }

    /// The sizes in bytes when none are asked for. Those of broadcast and allreduce are ALCF's.
    pub fn default_sizes(self) -> [usize; 2] {
        match self {
            Self::Broadcast => [2 * DOUBLE, 1024 * DOUBLE],
            _ => [DOUBLE, 256 * DOUBLE],
        }
    }

    fn is_reduction(self) -> bool {
        matches!(self, Self::Allreduce | Self::Reduce | Self::ReduceScatter)
    }
}

/// The bytes of a rank's two buffers.
pub struct BufferBytes {
    pub send: usize,
    pub receive: usize,
}

/// A collective at one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    pub kind: Kind,
    /// The size of one block, which is what a rank gives to, or gets from, one other.
    pub bytes: usize,
}

impl Operation {
    /// A sum is of doubles, so its size rounds up to whole ones.
    pub fn new(kind: Kind, bytes: usize) -> Self {
        let bytes = if kind == Kind::Barrier {
            0
        } else if kind.is_reduction() {
            bytes.next_multiple_of(DOUBLE)
        } else {
            bytes
        };
        Self { kind, bytes }
    }

    /// Its name in a line, such as `Allreduce    1 double ,`.
    pub fn label(self) -> String {
        let name = self.kind.name();
        if self.kind == Kind::Barrier {
            return name.to_owned();
        }
        let (count, unit) = if self.in_doubles() {
            (self.bytes / DOUBLE, "double")
        } else {
            (self.bytes, "byte")
        };
        // ALCF writes `256 double ,` for an allreduce.
        let is_singular = count == 1 || self.kind == Kind::Allreduce;
        let ending = if is_singular { ' ' } else { 's' };
        format!("{name} {count:4} {unit}{ending},")
    }

    /// Its name in a sentence, such as `Allreduce 1 double`.
    pub fn name(self) -> String {
        let label = self.label();
        label.trim_end_matches(',').split_whitespace().join(" ")
    }

    /// The sizes of its buffers among this many ranks.
    pub fn buffer_bytes(self, ranks: usize) -> BufferBytes {
        let (send_blocks, receive_blocks) = match self.kind {
            Kind::Barrier | Kind::Broadcast => (0, 1),
            Kind::Allreduce | Kind::Reduce => (1, 1),
            Kind::Alltoall => (ranks, ranks),
            Kind::Allgather => (1, ranks),
            Kind::ReduceScatter => (ranks, 1),
        };
        BufferBytes {
            send: send_blocks * self.bytes,
            receive: receive_blocks * self.bytes,
        }
    }

    fn in_doubles(self) -> bool {
        self.bytes.is_multiple_of(DOUBLE)
    }

    /// What `rank` puts in a block of its send buffer.
    fn sent(self, rank: u64, block: u64) -> Pattern {
        if self.kind.is_reduction() {
            Pattern::Doubles {
                base: 1 + rank + block,
                step: 1,
            }
        } else {
            Pattern::Bytes((rank << 32) | block)
        }
    }

    /// What `rank` of `ranks` must find in a block of its receive buffer.
    fn received(self, rank: u64, ranks: u64, block: u64) -> Pattern {
        let sum = |block| Pattern::Doubles {
            base: ranks * (ranks + 1) / 2 + ranks * block,
            step: ranks,
        };
        match self.kind {
            Kind::Barrier | Kind::Broadcast | Kind::Allgather => self.sent(block, 0),
            Kind::Alltoall => self.sent(block, rank),
            Kind::Allreduce | Kind::Reduce => sum(0),
            Kind::ReduceScatter => sum(rank),
        }
    }

    /// The offset of the first wrong byte in the receive buffer of `rank` of `ranks`.
    fn first_wrong_byte(self, buffer: &[u8], rank: u64, ranks: u64) -> Option<usize> {
        for (index, block) in buffer.chunks(self.bytes.max(1)).enumerate() {
            let expected = self.received(rank, ranks, index as u64);
            if let Some(offset) = expected.first_difference(block) {
                return Some(index * self.bytes + offset);
            }
        }
        None
    }
}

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

    /// The timed loop.
    pub fn repeat(&mut self, comm: &SimpleCommunicator, count: u64) {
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
        if operation.kind == Kind::Reduce && rank > 0 {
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
