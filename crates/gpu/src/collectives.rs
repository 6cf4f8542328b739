//! Collectives through NCCL and RCCL, whose functions have the same names.

use crate::library::table;
use crate::runtime::Handle;
use crate::{Element, Error, Gpu, Memory, Result, Vendor};
use std::ffi::c_void;

table! {
    Nccl,
    [&["libnccl.so.2", "libnccl.so"], &["librccl.so.1", "librccl.so"]],
    ["nccl", "nccl"];
    fn unique_id = ["GetUniqueId"] (id: *mut UniqueId);
    fn join = ["CommInitRank"] (comm: *mut Handle, ranks: i32, id: UniqueId, rank: i32);
    fn leave = ["CommDestroy"] (comm: Handle);
    fn begin = ["GroupStart"] ();
    fn end = ["GroupEnd"] ();
    fn all_reduce = ["AllReduce"] (from: *const c_void, to: *mut c_void, count: usize, element: i32, operator: i32, comm: Handle, stream: Handle);
    fn reduce = ["Reduce"] (from: *const c_void, to: *mut c_void, count: usize, element: i32, operator: i32, root: i32, comm: Handle, stream: Handle);
    fn reduce_scatter = ["ReduceScatter"] (from: *const c_void, to: *mut c_void, count: usize, element: i32, operator: i32, comm: Handle, stream: Handle);
    fn broadcast = ["Broadcast"] (from: *const c_void, to: *mut c_void, count: usize, element: i32, root: i32, comm: Handle, stream: Handle);
    fn all_gather = ["AllGather"] (from: *const c_void, to: *mut c_void, count: usize, element: i32, comm: Handle, stream: Handle);
    fn send = ["Send"] (from: *const c_void, count: usize, element: i32, peer: i32, comm: Handle, stream: Handle);
    fn receive = ["Recv"] (to: *mut c_void, count: usize, element: i32, peer: i32, comm: Handle, stream: Handle);
}

const SUM: i32 = 0;

impl Nccl {
    fn error(_: Vendor, function: String, status: i32) -> Error {
        Error::Failed(format!(
            "{function}: status {status}; NCCL_DEBUG=WARN says why"
        ))
    }

    /// Makes the calls of `work` as one, as a thread that drives several ranks must.
    fn group(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: neither takes an argument, and each start has its end.
        unsafe { self.begin().and_then(|()| work().and(self.end())) }
    }
}

/// What the ranks of a communicator meet by. One makes it, and hands it to the rest.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct UniqueId(pub [u8; 128]);

impl UniqueId {
    /// A new one.
    pub fn new(vendor: Vendor) -> Result<Self> {
        let mut id = Self([0; 128]);
        // SAFETY: the library writes that many bytes.
        unsafe { Nccl::load(vendor)?.unique_id(&raw mut id) }.map(|()| id)
    }
}

/// A collective. Reductions are sums, and a root is rank 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operation {
    AllReduce,
    AllGather,
    Broadcast,
    Reduce,
    ReduceScatter,
    AllToAll,
}

impl Operation {
    /// How many times `count` elements a rank sends, and how many it receives.
    pub fn parts(self, ranks: usize) -> [usize; 2] {
        match self {
            Self::AllGather => [1, ranks],
            Self::ReduceScatter => [ranks, 1],
            Self::AllToAll => [ranks, ranks],
            _ => [1, 1],
        }
    }

    /// In place, which part of the one buffer a rank sends from, and which it receives into.
    pub fn places(self, rank: usize) -> [usize; 2] {
        [Self::AllGather, Self::ReduceScatter]
            .map(|operation| if self == operation { rank } else { 0 })
    }
}

/// This process's ranks of a communicator, one on each of its devices.
pub struct Communicator {
    nccl: &'static Nccl,
    own: Vec<(Gpu, Handle)>,
    first_rank: usize,
    ranks: usize,
}

impl Communicator {
    /// Loads the library, so that its absence is known before ranks wait for each other.
    pub fn require(vendor: Vendor) -> Result<()> {
        Nccl::load(vendor).map(drop)
    }

    /// Joins with these devices, whose ranks count from `first_rank`. It waits for all the others.
    pub fn join(gpus: &[Gpu], id: UniqueId, first_rank: usize, ranks: usize) -> Result<Self> {
        let (nccl, mut handles) = (
            Nccl::load(gpus[0].vendor())?,
            vec![Handle::default(); gpus.len()],
        );
        nccl.group(|| {
            (first_rank..)
                .zip(gpus)
                .zip(&mut handles)
                .try_for_each(|((rank, gpu), handle)| {
                    // SAFETY: the handle's place outlives the group, at whose end it may be written.
                    gpu.runtime()
                        .and_then(|_| unsafe { nccl.join(handle, ranks as i32, id, rank as i32) })
                })
        })?;
        Ok(Self {
            nccl,
            own: gpus.iter().cloned().zip(handles).collect(),
            first_rank,
            ranks,
        })
    }

    /// Queues an operation on parts of `count` elements. Each device has its memory to send from, or none to work in
    /// place, and to receive into.
    pub fn run<'a>(
        &self,
        operation: Operation,
        element: Element,
        count: usize,
        buffers: impl IntoIterator<Item = (Option<&'a Memory>, &'a mut Memory)>,
    ) -> Result<()> {
        let code = match element {
            Element::I8 => 0,
            Element::U8 => 1,
            Element::I32 => 2,
            Element::I64 => 4,
            Element::F16 => 6,
            Element::F32 => 7,
            Element::F64 => 8,
            Element::Bf16 => 9,
            other => return Err(Error::Unavailable(format!("no collective takes {other:?}"))),
        };
        let (nccl, part, [sent, received]) = (
            self.nccl,
            count * element.bytes(),
            operation.parts(self.ranks),
        );
        let queue = |rank,
                     (gpu, comm): &(Gpu, Handle),
                     (source, target): (Option<&Memory>, &mut Memory)| {
            let [from, to] = if source.is_some() {
                [0, 0]
            } else {
                operation.places(rank)
            };
            let (source, comm, stream) = (source.unwrap_or(target), *comm, gpu.stream());
            assert!(
                (from + sent) * part <= source.bytes() && (to + received) * part <= target.bytes(),
                "a buffer is too small"
            );
            let (from, to) = (
                source.address().wrapping_byte_add(from * part),
                target.address().wrapping_byte_add(to * part),
            );
            gpu.runtime()?;
            // SAFETY: the buffers are large enough, and dropping either waits for its device's stream.
            unsafe {
                match operation {
                    Operation::AllReduce => {
                        nccl.all_reduce(from, to, count, code, SUM, comm, stream)
                    }
                    Operation::AllGather => nccl.all_gather(from, to, count, code, comm, stream),
                    Operation::Broadcast => nccl.broadcast(from, to, count, code, 0, comm, stream),
                    Operation::Reduce => nccl.reduce(from, to, count, code, SUM, 0, comm, stream),
                    Operation::ReduceScatter => {
                        nccl.reduce_scatter(from, to, count, code, SUM, comm, stream)
                    }
                    Operation::AllToAll => (0..self.ranks).try_for_each(|peer| {
                        nccl.send(
                            from.wrapping_byte_add(peer * part),
                            count,
                            code,
                            peer as i32,
                            comm,
                            stream,
                        )?;
                        nccl.receive(
                            to.wrapping_byte_add(peer * part),
                            count,
                            code,
                            peer as i32,
                            comm,
                            stream,
                        )
                    }),
                }
            }
        };
        nccl.group(|| {
            (self.first_rank..)
                .zip(&self.own)
                .zip(buffers)
                .try_for_each(|((rank, own), buffers)| queue(rank, own, buffers))
        })
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        for (gpu, comm) in &self.own {
            // SAFETY: nothing else holds the handle, and its work is done.
            let _ = gpu
                .synchronize()
                .and_then(|()| unsafe { self.nccl.leave(*comm) });
        }
    }
}

#[cfg(test)]
#[test]
fn signatures_are_the_header() {
    let size = format!(
        "static_assert(sizeof(ncclUniqueId) == {});",
        size_of::<UniqueId>()
    );
    testkit::gpu::check_header("nccl.h", &(Nccl::assertions(Vendor::Nvidia) + &size));
}
