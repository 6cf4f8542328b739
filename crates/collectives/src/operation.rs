//! The collective operations: their buffers, their timed loops, and the results that they must give.

use harness::{Buffer, Job, Pattern, Result};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

const DOUBLE: usize = size_of::<f64>();

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Barrier,
    #[value(alias = "bcast")]
    Broadcast,
    Allreduce,
    Alltoall,
    Allgather,
    Reduce,
    #[value(alias = "reduce_scatter")]
    ReduceScatter,
}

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
        if self == Self::Broadcast {
            [2, 1024]
        } else {
            [1, 256]
        }
        .map(|doubles| doubles * DOUBLE)
    }

    fn sums(self) -> bool {
        matches!(self, Self::Allreduce | Self::Reduce | Self::ReduceScatter)
    }
}

/// A collective at one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    pub kind: Kind,
    /// One block: what a rank gives to, or gets from, one other.
    pub bytes: usize,
}

impl Operation {
    /// A sum is of doubles, so its size rounds up to whole ones.
    pub fn new(kind: Kind, bytes: usize) -> Self {
        let bytes = if kind.sums() {
            bytes.next_multiple_of(DOUBLE)
        } else {
            bytes
        };
        Self {
            kind,
            bytes: if kind == Kind::Barrier { 0 } else { bytes },
        }
    }

    /// Its name in a line, such as `Allreduce    1 double ,`.
    pub fn label(self) -> String {
        let (count, unit) = if self.in_doubles() {
            (self.bytes / DOUBLE, "double")
        } else {
            (self.bytes, "byte")
        };
        match self.kind {
            Kind::Barrier => self.kind.name().to_owned(),
            // ALCF writes `256 double ,` for an allreduce.
            kind => format!(
                "{} {count:4} {unit}{},",
                kind.name(),
                if count == 1 || kind == Kind::Allreduce {
                    ' '
                } else {
                    's'
                }
            ),
        }
    }

    /// The same for a sentence.
    pub fn name(self) -> String {
        self.label()
            .trim_end_matches(',')
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The bytes of the send and the receive buffer among this many ranks.
    pub fn buffer_bytes(self, ranks: usize) -> [usize; 2] {
        let blocks = match self.kind {
            Kind::Barrier | Kind::Broadcast => [0, 1],
            Kind::Allreduce | Kind::Reduce => [1, 1],
            Kind::Alltoall => [ranks, ranks],
            Kind::Allgather => [1, ranks],
            Kind::ReduceScatter => [ranks, 1],
        };
        blocks.map(|blocks| blocks * self.bytes)
    }

    fn in_doubles(self) -> bool {
        self.bytes.is_multiple_of(DOUBLE)
    }

    /// What `rank` puts in a block of its send buffer.
    fn sent(self, rank: u64, block: u64) -> Pattern {
        match self.kind.sums() {
            true => Pattern::Doubles {
                base: 1 + rank + block,
                step: 1,
            },
            false => Pattern::Bytes(rank << 32 | block),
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
}

/// An operation with its buffers, for communicators of one size.
pub struct Call {
    operation: Operation,
    send: Buffer,
    receive: Buffer,
}

impl Call {
    /// Collective over the whole job.
    pub fn new(job: &Job, operation: Operation, comm: &SimpleCommunicator) -> Result<Self> {
        let buffer = |bytes| -> Result<Buffer> {
            let buffer = job.buffers(1, bytes)?.remove(0);
            Ok(if operation.in_doubles() {
                buffer.into_doubles()
            } else {
                buffer
            })
        };
        let [send, receive] = operation.buffer_bytes(comm.size() as usize);
        let mut call = Self {
            operation,
            send: buffer(send)?,
            receive: buffer(receive)?,
        };
        call.prepare(comm);
        Ok(call)
    }

    /// The timed loop.
    pub fn repeat(&mut self, comm: &SimpleCommunicator, count: u64) {
        let (
            Self {
                operation,
                send,
                receive,
            },
            calls,
        ) = (self, 0..count);
        let (root, sum) = (comm.process_at_rank(0), SystemOperation::sum());
        match operation.kind {
            Kind::Barrier => calls.for_each(|_| comm.barrier()),
            Kind::Broadcast => calls.for_each(|_| root.broadcast_into(receive)),
            Kind::Allreduce => calls.for_each(|_| comm.all_reduce_into(send, receive, sum)),
            Kind::Alltoall => calls.for_each(|_| comm.all_to_all_into(send, receive)),
            Kind::Allgather => calls.for_each(|_| comm.all_gather_into(send, receive)),
            Kind::Reduce if comm.rank() == 0 => {
                calls.for_each(|_| root.reduce_into_root(send, receive, sum))
            }
            Kind::Reduce => calls.for_each(|_| root.reduce_into(send, sum)),
            Kind::ReduceScatter => {
                calls.for_each(|_| comm.reduce_scatter_block_into(send, receive, sum))
            }
        }
    }

    /// Fills the send buffer, and puts something other than the result in every byte of the receive buffer.
    pub fn prepare(&mut self, comm: &SimpleCommunicator) {
        let (operation, rank, ranks) = (self.operation, comm.rank() as u64, comm.size() as u64);
        let block = operation.bytes.max(1);
        self.send.write(|all| {
            (0..)
                .zip(all.chunks_mut(block))
                .for_each(|(at, part)| operation.sent(rank, at).write(part))
        });
        let is_source = operation.kind == Kind::Broadcast && rank == 0;
        let write = if is_source {
            Pattern::write
        } else {
            Pattern::write_opposite
        };
        self.receive.write(|all| {
            (0..)
                .zip(all.chunks_mut(block))
                .for_each(|(at, part)| write(operation.received(rank, ranks, at), part));
        });
    }

    /// How the last call's result is wrong, if it is.
    pub fn verify(&self, comm: &SimpleCommunicator) -> Option<String> {
        let (operation, rank, ranks) = (self.operation, comm.rank() as u64, comm.size() as u64);
        if operation.kind == Kind::Reduce && rank > 0 {
            return None;
        }
        let offset = self.receive.read(|all| {
            (0..)
                .zip(all.chunks(operation.bytes.max(1)))
                .find_map(|(at, part)| {
                    Some(
                        at as usize * operation.bytes
                            + operation.received(rank, ranks, at).first_difference(part)?,
                    )
                })
        })?;
        Some(format!(
            "byte {offset} of the result of {} is wrong",
            operation.name()
        ))
    }
}
