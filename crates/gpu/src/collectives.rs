//! Collectives through NCCL and RCCL, whose functions have the same names.

use crate::library::{Edition, table};
use crate::runtime::{Handle, output};
use crate::watch::{self, Watch, Watched};
use crate::{Element, Error, Gpu, Memory, Result, Vendor};
use std::ffi::c_void;
use std::time::Duration;

table! {
    struct Nccl;
    nvidia = Edition { file: |_| "libnccl.so.2".to_owned(), prefix: "nccl" };
    amd = Edition { file: |_| "librccl.so.1".to_owned(), prefix: "nccl" };
    fn unique_id = ["GetUniqueId"] (id: *mut UniqueId);
    fn join = ["CommInitRank"] (comm: *mut Handle, ranks: i32, id: UniqueId, rank: i32);
    fn leave = ["CommDestroy"] (comm: Handle);
    fn abort = ["CommAbort"] (comm: Handle);
    fn state = ["CommGetAsyncError"] (comm: Handle, status: *mut i32);
    fn begin = ["GroupStart"] ();
    fn end = ["GroupEnd"] ();
    fn all_reduce = ["AllReduce"] (
        from: *const c_void, to: *mut c_void, count: usize, element: i32, operator: i32,
        comm: Handle, stream: Handle
    );
    fn reduce = ["Reduce"] (
        from: *const c_void, to: *mut c_void, count: usize, element: i32, operator: i32, root: i32,
        comm: Handle, stream: Handle
    );
    fn reduce_scatter = ["ReduceScatter"] (
        from: *const c_void, to: *mut c_void, count: usize, element: i32, operator: i32,
        comm: Handle, stream: Handle
    );
    fn broadcast = ["Broadcast"] (
        from: *const c_void, to: *mut c_void, count: usize, element: i32, root: i32, comm: Handle,
        stream: Handle
    );
    fn all_gather = ["AllGather"] (
        from: *const c_void, to: *mut c_void, count: usize, element: i32, comm: Handle,
        stream: Handle
    );
    fn send = ["Send"] (
        from: *const c_void, count: usize, element: i32, peer: i32, comm: Handle, stream: Handle
    );
    fn receive = ["Recv"] (
        to: *mut c_void, count: usize, element: i32, peer: i32, comm: Handle, stream: Handle
    );
}

/// The code of `ncclSum`.
const SUM: i32 = 0;
const ROOT: i32 = 0;
/// How long one wait may last, unless the caller says.
const DEADLINE: Duration = Duration::from_secs(600);

/// What an `ncclResult_t` means, or `None` if all is well.
fn meaning(status: i32) -> Option<&'static str> {
    const IN_PROGRESS: i32 = 7;
    match status {
        0 | IN_PROGRESS => None,
        1 => Some("a call to the GPU's driver failed"),
        2 => Some("a call to the system or the network failed"),
        5 => Some("it was used wrongly, as by two ranks on one GPU"),
        6 => Some("another rank has exited, or the network to it has failed"),
        _ => Some("an error in the library"),
    }
}

/// An element's `ncclDataType_t`.
fn data_type(element: Element) -> Result<i32> {
    match element {
        Element::I8 => Ok(0),
        Element::U8 => Ok(1),
        Element::I32 => Ok(2),
        Element::I64 => Ok(4),
        Element::F16 => Ok(6),
        Element::F32 => Ok(7),
        Element::F64 => Ok(8),
        Element::Bf16 => Ok(9),
        other => Err(Error::Unavailable(format!("no collective takes {other:?}"))),
    }
}

impl Nccl {
    fn error(_: Vendor, function: String, status: i32) -> Error {
        let meaning = meaning(status).unwrap_or("not finished");
        Error::Failed(format!(
            "{function}: {meaning} (status {status}); NCCL_DEBUG=WARN says more"
        ))
    }

    /// Makes the calls of `work` as one, as a thread that drives several ranks must.
    fn group(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        // An abort frees the communicators.
        watch::require_no_abort()?;
        // SAFETY: it takes no argument, and the group is ended below even if the work fails.
        unsafe { self.begin()? };
        let worked = work();
        // SAFETY: it takes no argument, and the group was started above.
        let ended = watch::waiting(|| unsafe { self.end() });
        worked.and(ended)
    }
}

/// What the ranks of a communicator meet by. One makes it, and hands it to the rest.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct UniqueId(pub [u8; 128]);

impl UniqueId {
    /// Asks the vendor's library for a new id.
    pub fn new(vendor: Vendor) -> Result<Self> {
        let mut id = Self([0; 128]);
        let nccl = Nccl::load(vendor)?;
        // SAFETY: the library writes that many bytes.
        unsafe { nccl.unique_id(&raw mut id)? };
        Ok(id)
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
        match self {
            Self::AllGather => [rank, 0],
            Self::ReduceScatter => [0, rank],
            _ => [0, 0],
        }
    }
}

/// This process's ranks of a communicator, one on each of its devices.
pub struct Communicator {
    nccl: &'static Nccl,
    members: Vec<Member>,
    /// The number of ranks in all processes.
    ranks: usize,
    watch: Option<Watch>,
    deadline: Duration,
}

/// Starts a watch that aborts these members. `work` names what it waits for.
fn watch_over(nccl: &'static Nccl, members: &[Member], deadline: Duration, work: &str) -> Watch {
    let comms = members.iter().map(|member| member.comm as usize).collect();
    let seconds = deadline.as_secs();
    let stall =
        format!("{work} made no progress for {seconds} s: a rank is frozen, or cannot be reached");
    Watch::start(Handles { nccl, comms }, deadline, stall)
}

/// A process's communicators, as the watch's thread has them.
struct Handles {
    nccl: &'static Nccl,
    /// They are held as addresses, because a pointer cannot go to another thread.
    comms: Vec<usize>,
}

impl Watched for Handles {
    fn fault(&self) -> Option<String> {
        for &comm in &self.comms {
            // SAFETY: the watch ends before the communicator is destroyed, and any thread may ask.
            let status = output(|status| unsafe { self.nccl.state(comm as Handle, status) });
            if let Ok(status) = status
                && let Some(meaning) = meaning(status)
            {
                return Some(format!("a collective failed: {meaning} (status {status})"));
            }
        }
        None
    }

    fn abort(&self) {
        // One rank's abort may wait for the others of its process, so all start at once.
        std::thread::scope(|scope| {
            for &comm in &self.comms {
                // SAFETY: as above. The cause has been noted, so nothing uses the communicator again.
                scope.spawn(move || unsafe { self.nccl.abort(comm as Handle) });
            }
        });
    }
}

/// One of this process's ranks.
struct Member {
    rank: usize,
    gpu: Gpu,
    comm: Handle,
}

/// What all the ranks of a collective call have in common.
#[derive(Clone, Copy)]
struct Call {
    operation: Operation,
    data_type: i32,
    /// The number of elements in one part of a buffer.
    count: usize,
    part_bytes: usize,
}

impl Communicator {
    /// Loads the library, so that its absence is known before ranks wait for each other.
    pub fn require(vendor: Vendor) -> Result<()> {
        Nccl::load(vendor)?;
        Ok(())
    }

    /// Joins with these devices, whose ranks count from `first_rank`. It waits for all the others.
    pub fn join(gpus: &[Gpu], id: UniqueId, first_rank: usize, ranks: usize) -> Result<Self> {
        Self::join_within(DEADLINE, gpus, id, first_rank, ranks)
    }

    /// The same, where any one wait for a GPU may last this long. One that lasts longer, or during
    /// which the network fails, gives an error. If the library does not let go of it, as while
    /// joining, the process ends with the cause on stderr.
    pub fn join_within(
        deadline: Duration,
        gpus: &[Gpu],
        id: UniqueId,
        first_rank: usize,
        ranks: usize,
    ) -> Result<Self> {
        let nccl = Nccl::load(gpus[0].vendor())?;
        let mut members = Vec::new();
        for (rank, gpu) in (first_rank..).zip(gpus) {
            members.push(Member {
                rank,
                gpu: gpu.clone(),
                comm: Handle::default(),
            });
        }
        let joining = watch_over(nccl, &[], deadline, "the collectives' start");
        nccl.group(|| {
            for Member { rank, gpu, comm } in &mut members {
                gpu.make_current()?;
                // SAFETY: the handle's place outlives the group, at whose end it may be written.
                unsafe { nccl.join(comm, ranks as i32, id, *rank as i32)? };
            }
            Ok(())
        })?;
        drop(joining);
        Ok(Self {
            nccl,
            watch: Some(watch_over(nccl, &members, deadline, "a collective")),
            deadline,
            members,
            ranks,
        })
    }

    /// Queues an operation on parts of `count` elements. Each device has its memory to send from,
    /// or none to work in place, and to receive into.
    pub fn run<'a>(
        &self,
        operation: Operation,
        element: Element,
        count: usize,
        buffers: impl IntoIterator<Item = (Option<&'a Memory>, &'a mut Memory)>,
    ) -> Result<()> {
        let call = Call {
            operation,
            data_type: data_type(element)?,
            count,
            part_bytes: count * element.bytes(),
        };
        self.nccl.group(|| {
            for (member, (source, target)) in self.members.iter().zip(buffers) {
                self.queue(call, member, source, target)?;
            }
            Ok(())
        })
    }

    /// Queues a message from this process's first rank to another rank.
    pub fn send(&self, source: &Memory, peer: usize) -> Result<()> {
        let Member { gpu, comm, .. } = &self.members[0];
        let bytes = data_type(Element::U8)?;
        gpu.make_current()?;
        // SAFETY: the count is the buffer's own, and dropping it waits for its device's stream.
        self.nccl.group(|| unsafe {
            self.nccl.send(
                source.address(),
                source.bytes(),
                bytes,
                peer as i32,
                *comm,
                gpu.stream(),
            )
        })
    }

    /// Queues the arrival of such a message, which fills the memory.
    pub fn receive(&self, target: &mut Memory, peer: usize) -> Result<()> {
        let Member { gpu, comm, .. } = &self.members[0];
        let bytes = data_type(Element::U8)?;
        gpu.make_current()?;
        // SAFETY: as for `send`.
        self.nccl.group(|| unsafe {
            self.nccl.receive(
                target.address(),
                target.bytes(),
                bytes,
                peer as i32,
                *comm,
                gpu.stream(),
            )
        })
    }

    /// Queues one rank's share of a call. With no `source`, it works in place in `target`.
    fn queue(
        &self,
        call: Call,
        member: &Member,
        source: Option<&Memory>,
        target: &Memory,
    ) -> Result<()> {
        let Call {
            operation,
            data_type,
            count,
            part_bytes,
        } = call;
        let [parts_sent, parts_received] = operation.parts(self.ranks);
        let [first_sent, first_received] = match source {
            Some(_) => [0, 0],
            None => operation.places(member.rank),
        };
        let source = source.unwrap_or(target);
        let source_fits = (first_sent + parts_sent) * part_bytes <= source.bytes();
        let target_fits = (first_received + parts_received) * part_bytes <= target.bytes();
        assert!(source_fits && target_fits, "a buffer is too small");
        let from = source.address().wrapping_byte_add(first_sent * part_bytes);
        let to = target
            .address()
            .wrapping_byte_add(first_received * part_bytes);

        let nccl = self.nccl;
        let comm = member.comm;
        let stream = member.gpu.stream();
        member.gpu.make_current()?;
        // SAFETY: the buffers are large enough, and dropping either waits for its device's stream.
        unsafe {
            match operation {
                Operation::AllReduce => {
                    nccl.all_reduce(from, to, count, data_type, SUM, comm, stream)
                }
                Operation::AllGather => nccl.all_gather(from, to, count, data_type, comm, stream),
                Operation::Broadcast => {
                    nccl.broadcast(from, to, count, data_type, ROOT, comm, stream)
                }
                Operation::Reduce => {
                    nccl.reduce(from, to, count, data_type, SUM, ROOT, comm, stream)
                }
                Operation::ReduceScatter => {
                    nccl.reduce_scatter(from, to, count, data_type, SUM, comm, stream)
                }
                Operation::AllToAll => {
                    for peer in 0..self.ranks {
                        let from = from.wrapping_byte_add(peer * part_bytes);
                        let to = to.wrapping_byte_add(peer * part_bytes);
                        nccl.send(from, count, data_type, peer as i32, comm, stream)?;
                        nccl.receive(to, count, data_type, peer as i32, comm, stream)?;
                    }
                    Ok(())
                }
            }
        }
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        let mut is_done = true;
        for member in &self.members {
            is_done &= member.gpu.synchronize().is_ok();
        }
        self.watch = None;
        if is_done {
            let _leaving = watch_over(self.nccl, &[], self.deadline, "the collectives' end");
            for member in &self.members {
                // SAFETY: nothing else holds the handle, and its work is done.
                let _ = watch::waiting(|| unsafe { self.nccl.leave(member.comm) });
            }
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
