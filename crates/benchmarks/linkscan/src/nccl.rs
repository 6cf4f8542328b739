//! Messages between GPUs through NCCL or RCCL. Each rail's ranks have a communicator of their own.

use crate::probe::Carrier;
use gpu::{Communicator as NcclCommunicator, Gpu, Gpus, Memory, UniqueId};
use harness::{Job, Pattern, Result};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use std::time::Instant;

/// A rank's GPU and buffers. MPI only says when a message is coming.
pub struct ByNccl {
    communicator: NcclCommunicator,
    gpu: Gpu,
    /// The world's ranks, in the order of the communicator's.
    ranks: Vec<usize>,
    outgoing: Memory,
    incoming: Memory,
    /// It stands for an empty message, which NCCL would not send.
    one_byte: Memory,
}

/// What the job's ranks have, taken together.
pub enum Found {
    /// Every rank has GPUs and the library. These are this rank's.
    Gpus(Gpus),
    /// This is what the first rank without them lacks.
    Lack(String),
}

/// Looks for GPUs and the library. A driver or library that is there and broken is refused.
/// Collective.
pub fn find(job: &Job) -> Result<Found> {
    let found =
        Gpus::find().and_then(|gpus| NcclCommunicator::require(gpus.vendor()).map(|()| gpus));
    let own = job.agree(match found {
        Ok(gpus) => Ok(Found::Gpus(gpus)),
        Err(gpu::Error::Unavailable(lack)) => {
            Ok(Found::Lack(format!("{}: {lack}", job.local_place().host)))
        }
        Err(gpu::Error::Failed(cause)) => Err(cause),
    })?;
    let own_lack = match &own {
        Found::Gpus(_) => None,
        Found::Lack(lack) => Some(lack.clone()),
    };
    match job.first(own_lack) {
        Some(lack) => Ok(Found::Lack(lack)),
        None => Ok(own),
    }
}

/// Joins the other ranks of this one's rail, if it is on one. Collective.
pub fn join(
    job: &mut Job,
    gpus: Gpus,
    rail: Option<usize>,
    bytes: usize,
) -> Result<Option<ByNccl>> {
    let gpu = job.open_gpu(gpus)?;
    let color = rail.map_or(Color::undefined(), |rail| Color::with_value(rail as i32));
    let team = job.world().split_by_color(color);
    let mut id = job.agree(match &team {
        Some(team) if team.rank() == 0 => UniqueId::new(gpus.vendor()).map_err(String::from),
        _ => Ok(UniqueId([0; 128])),
    })?;
    let mut joined = Ok(None);
    if let Some(team) = team {
        team.process_at_rank(0).broadcast_into(&mut id.0[..]);
        let mut ranks = vec![0; team.size() as usize];
        team.all_gather_into(&job.rank(), &mut ranks[..]);
        joined = ByNccl::new(gpu, id, team.rank() as usize, ranks, bytes).map(Some);
    }
    job.agree(joined.map_err(String::from))
}

impl ByNccl {
    fn new(
        gpu: Gpu,
        id: UniqueId,
        place: usize,
        ranks: Vec<usize>,
        bytes: usize,
    ) -> gpu::Result<Self> {
        let communicator =
            NcclCommunicator::join(std::slice::from_ref(&gpu), id, place, ranks.len())?;
        let mut payload = vec![0; bytes];
        Pattern::Bytes(ranks[place] as u64).write(&mut payload);
        Ok(Self {
            communicator,
            ranks,
            outgoing: gpu.upload(&payload)?,
            incoming: gpu.allocate(bytes)?,
            one_byte: gpu.upload(&[0_u8])?,
            gpu,
        })
    }

    fn place_of(&self, rank: usize) -> usize {
        self.ranks
            .binary_search(&rank)
            .expect("a pair is of one rail")
    }

    /// A window's messages follow each other on the stream, with no wait between them.
    fn send_and_wait(&mut self, place: usize, payloads: usize) -> gpu::Result<()> {
        if payloads == 0 {
            self.communicator.send(&self.one_byte, place)?;
        }
        for _ in 0..payloads {
            self.communicator.send(&self.outgoing, place)?;
        }
        self.communicator.receive(&mut self.one_byte, place)?;
        self.gpu.synchronize()
    }

    fn receive_and_answer(&mut self, place: usize, payloads: usize) -> gpu::Result<()> {
        if payloads == 0 {
            self.communicator.receive(&mut self.one_byte, place)?;
        }
        for _ in 0..payloads {
            self.communicator.receive(&mut self.incoming, place)?;
        }
        self.communicator.send(&self.one_byte, place)?;
        self.gpu.synchronize()
    }
}

/// After a failure this rank says why, and does no more. The deadline then names its pair and ends
/// the job.
fn or_stall<T>(result: gpu::Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("linkscan: on {}: {error}", hardware::machine::host_name());
        loop {
            std::thread::park();
        }
    })
}

impl Carrier for ByNccl {
    fn exchange(&mut self, peer: usize, tag: i32, payloads: usize) -> f64 {
        let place = self.place_of(peer);
        let world = SimpleCommunicator::world();
        world
            .process_at_rank(peer as i32)
            .synchronous_send_with_tag::<[u8]>(&[], tag);
        let before = Instant::now();
        or_stall(self.send_and_wait(place, payloads));
        before.elapsed().as_secs_f64()
    }

    fn answer(&mut self, peer: usize, payloads: usize) -> i32 {
        let place = self.place_of(peer);
        let world = SimpleCommunicator::world();
        let status = world
            .process_at_rank(peer as i32)
            .receive_into::<[u8]>(&mut []);
        or_stall(self.receive_and_answer(place, payloads));
        status.tag()
    }

    fn expect(&mut self, payload: Pattern) {
        let mut bytes = vec![0; self.incoming.bytes()];
        payload.write_opposite(&mut bytes);
        or_stall(self.incoming.write(&bytes));
    }

    fn has_wrong_payload(&self, payload: Pattern) -> bool {
        let mut bytes = vec![0_u8; self.incoming.bytes()];
        or_stall(self.incoming.read(0, &mut bytes));
        payload.first_difference(&bytes).is_some()
    }
}
