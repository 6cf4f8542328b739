//! The job, as each of its ranks sees it.

use crate::root::GpuInUse;
use crate::wire::{self, Wire};
use crate::{Buffer, Common, Device, LocalPlace, Refusal, Result, Root, Team, gpu_aware, refuse};
use gpu::{Gpu, Gpus, Properties};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;
use std::time::Instant;

/// One rank's handle on the job.
pub struct Job {
    world: SimpleCommunicator,
    place: LocalPlace,
    root: Option<Root>,
    started: Instant,
    /// Where buffers live, if not on the host.
    gpu: Option<Gpu>,
}

impl Job {
    pub(crate) fn new(
        world: SimpleCommunicator,
        place: LocalPlace,
        root: Option<Root>,
        started: Instant,
    ) -> Self {
        Self {
            world,
            place,
            root,
            started,
            gpu: None,
        }
    }

    /// `MPI_COMM_WORLD`.
    pub fn world(&self) -> &SimpleCommunicator {
        &self.world
    }

    /// This rank's number.
    pub fn rank(&self) -> usize {
        self.world.rank() as usize
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.world.size() as usize
    }

    /// This rank's place on its machine.
    pub fn local_place(&self) -> &LocalPlace {
        &self.place
    }

    /// Another name for [`Self::local_place`].
    pub fn seat(&self) -> &LocalPlace {
        &self.place
    }

    /// The moment of a barrier just after MPI started.
    pub fn started(&self) -> Instant {
        self.started
    }

    /// What only rank 0 has. Every other rank gets `None`.
    pub fn root(&mut self) -> Option<&mut Root> {
        self.root.as_mut()
    }

    /// Runs `report` on rank 0 alone. Not collective.
    pub fn report(&mut self, report: impl FnOnce(&mut Root)) {
        if let Some(root) = &mut self.root {
            report(root);
        }
    }

    /// Runs `decide` on rank 0, and gives every rank its answer.
    pub fn decide<T: Wire>(&mut self, decide: impl FnOnce(&mut Root) -> Result<T>) -> Result<T> {
        let answer = self.root.as_mut().map(decide);
        wire::broadcast(&self.world, 0, answer)
    }

    /// Runs `assign` on rank 0, and gives each rank its own element of the answer.
    pub fn assign<T: Wire>(
        &mut self,
        assign: impl FnOnce(&mut Root) -> Result<Vec<T>>,
    ) -> Result<T> {
        let mut all = None;
        self.decide(|root| {
            all = Some(assign(root)?);
            Ok(())
        })?;
        Ok(wire::scatter(&self.world, all))
    }

    /// Runs `collect` on rank 0 with every rank's value. Collective.
    pub fn collect<T: Wire>(&mut self, value: &T, collect: impl FnOnce(&mut Root, Vec<T>)) {
        let values = wire::gather(&self.world, value);
        if let (Some(root), Some(values)) = (self.root(), values) {
            collect(root, values);
        }
    }

    /// The value of the lowest rank that has one. Collective.
    pub fn first<T: Wire>(&self, value: Option<T>) -> Option<T> {
        wire::first(&self.world, value)
    }

    /// Waits for every rank, asleep. A rank that has had no part in their work is idle, and has no
    /// deadline meanwhile.
    pub fn rest(&self, is_idle: bool) {
        crate::deadline::excused_if(is_idle, || wire::rest(&self.world));
    }

    /// Turns one rank's failure into every rank's refusal, and names that rank.
    pub fn agree<T>(&self, own: std::result::Result<T, String>) -> Result<T> {
        match self.first(own.as_ref().err().map(|cause| self.blame(cause))) {
            Some(message) => Err(Refusal(message)),
            None => own.map_err(Refusal),
        }
    }

    /// Records a check that each rank has made for itself. A failure is traced to its rank.
    /// Collective.
    pub fn check(&mut self, name: &str, failure: Option<String>) {
        let failure = self.first(failure.map(|cause| self.blame(&cause)));
        if let Some(root) = self.root() {
            root.check(name, failure);
        }
    }

    fn blame(&self, cause: &str) -> String {
        format!("rank {} on {}: {cause}", self.rank(), self.place.host)
    }

    /// Makes the output take the form that `--format` says. Call it before anything is printed.
    pub fn use_format(&mut self, flags: &declare::Output) {
        if let Some(root) = self.root() {
            root.use_format(flags.format);
        }
    }

    /// Makes buffers live where `--device` says.
    pub fn use_device(&mut self, flags: &Common) -> Result<()> {
        match flags.device {
            None | Some(Device::Host) => Ok(()),
            Some(Device::Auto) => refuse!("--device auto is for Sparkler; say host or gpu"),
            Some(Device::Gpu) => {
                let found = Gpus::find().map_err(|error| format!("--device gpu: no GPU: {error}"));
                let gpus = self.agree(found)?;
                self.agree(gpu_aware::require(gpus.vendor()))?;
                self.gpu = Some(self.open_gpu(gpus)?);
                if let Some(root) = self.root() {
                    root.use_gpu_buffers();
                }
                Ok(())
            }
        }
    }

    /// Opens this rank's GPU, by its local rank among the visible ones, and records every rank's.
    pub fn open_gpu(&mut self, gpus: Gpus) -> Result<Gpu> {
        let index = self.place.local_rank % gpus.count();
        let gpu = self.agree(gpus.open(index).map_err(String::from))?;
        let Properties { name, bus_id, .. } = gpu.properties().clone();
        let identity = self.agree(gpu.identity().map_err(String::from))?;
        let used = GpuInUse {
            name,
            bus_id,
            identity,
        };
        self.collect(&used, Root::record_gpus);
        Ok(gpu)
    }

    /// `count` buffers of `bytes` each, which may differ between ranks.
    pub fn buffers(&self, count: usize, bytes: usize) -> Result<Vec<Buffer>> {
        let buffers = (0..count).map(|_| Buffer::new(bytes, self.gpu.as_ref()));
        self.agree(buffers.collect())
    }

    /// Runs `work` on the ranks that have a `part`, while the rest sleep. Every rank gets the result
    /// of the first of them.
    pub fn with_team<P, T: Wire>(&self, part: Option<P>, work: impl FnOnce(&Team, P) -> T) -> T {
        let color = if part.is_some() {
            Color::with_value(0)
        } else {
            Color::undefined()
        };
        let team = self.world.split_by_color(color).map(Team::new);
        let mut result = None;
        if let (Some(team), Some(part)) = (&team, part) {
            result = Some(work(team, part));
        }
        self.rest(result.is_none());
        self.first(result).expect("a team has a member")
    }
}
