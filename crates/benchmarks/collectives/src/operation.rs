//! The collective operations: their names, their sizes, and the results that they must give.

pub use crate::declaration::Kind;
use harness::Pattern;
use itertools::Itertools;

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
            Self::Gather => "Gather",
            Self::Scatter => "Scatter",
        }
    }

    /// The sizes in bytes when none are asked for. Those of broadcast and allreduce are ALCF's.
    pub fn default_sizes(self) -> [usize; 2] {
        match self {
            Self::Broadcast => [2 * DOUBLE, 1024 * DOUBLE],
            _ => [DOUBLE, 256 * DOUBLE],
        }
    }

    /// The blocks in a rank's buffers, among this many ranks.
    pub fn blocks(self, ranks: usize) -> Blocks {
        let (send, receive) = match self {
            Self::Barrier | Self::Broadcast => (0, 1),
            Self::Allreduce | Self::Reduce => (1, 1),
            Self::Alltoall => (ranks, ranks),
            Self::Allgather | Self::Gather => (1, ranks),
            Self::ReduceScatter | Self::Scatter => (ranks, 1),
        };
        Blocks { send, receive }
    }

    fn is_reduction(self) -> bool {
        matches!(self, Self::Allreduce | Self::Reduce | Self::ReduceScatter)
    }
}

/// The number of blocks in a rank's two buffers.
pub struct Blocks {
    pub send: usize,
    pub receive: usize,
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
    pub is_nonblocking: bool,
}

impl Operation {
    /// A sum is of doubles, so its size rounds up to whole ones.
    pub fn new(kind: Kind, bytes: usize, is_nonblocking: bool) -> Self {
        let bytes = if kind == Kind::Barrier {
            0
        } else if kind.is_reduction() {
            bytes.next_multiple_of(DOUBLE)
        } else {
            bytes
        };
        Self {
            kind,
            bytes,
            is_nonblocking,
        }
    }

    /// Its name without its size, such as `Allreduce` or `Iallreduce`.
    pub fn call_name(self) -> String {
        if self.is_nonblocking {
            format!("I{}", self.kind.name().to_lowercase())
        } else {
            self.kind.name().to_owned()
        }
    }

    /// Its name in a line, such as `Allreduce    1 double ,`.
    pub fn label(self) -> String {
        let name = self.call_name();
        if self.kind == Kind::Barrier {
            return name;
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
        let blocks = self.kind.blocks(ranks);
        BufferBytes {
            send: blocks.send * self.bytes,
            receive: blocks.receive * self.bytes,
        }
    }

    pub fn in_doubles(self) -> bool {
        self.bytes.is_multiple_of(DOUBLE)
    }

    /// What `rank` puts in a block of its send buffer.
    pub fn sent(self, rank: u64, block: u64) -> Pattern {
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
    pub fn received(self, rank: u64, ranks: u64, block: u64) -> Pattern {
        let sum = |block| Pattern::Doubles {
            base: ranks * (ranks + 1) / 2 + ranks * block,
            step: ranks,
        };
        match self.kind {
            Kind::Barrier | Kind::Broadcast | Kind::Allgather | Kind::Gather => self.sent(block, 0),
            Kind::Alltoall | Kind::Scatter => self.sent(block, rank),
            Kind::Allreduce | Kind::Reduce => sum(0),
            Kind::ReduceScatter => sum(rank),
        }
    }

    /// The offset of the first wrong byte in the receive buffer of `rank` of `ranks`.
    pub fn first_wrong_byte(self, buffer: &[u8], rank: u64, ranks: u64) -> Option<usize> {
        for (index, block) in buffer.chunks(self.bytes.max(1)).enumerate() {
            let expected = self.received(rank, ranks, index as u64);
            if let Some(offset) = expected.first_difference(block) {
                return Some(index * self.bytes + offset);
            }
        }
        None
    }
}
