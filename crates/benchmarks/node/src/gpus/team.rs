//! The processes of one launch, joined in a communicator of NCCL or RCCL.

use super::bench::Bench;
use super::unavailable;
use crate::Run;
use anyhow::{Context, Result, bail};
use declare::parameter::{Parameter, positive};
use gpu::{Communicator, Element, Gpu, Memory, Operation, UniqueId};
use itertools::Itertools;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

/// How long ranks wait for each other at the start.
const PATIENCE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(20);

/// A parameter of every benchmark that joins a team.
pub const DEADLINE: Parameter = positive(
    "deadline",
    "600",
    "the most seconds that one wait for the other ranks may last",
);

/// This process's ranks of the communicator, one on each of its GPUs.
pub struct Team {
    /// It comes first, because it must be dropped before the devices.
    pub comm: Communicator,
    pub benches: Vec<Bench>,
    /// The rank of this process's first GPU.
    pub first_rank: usize,
    /// The number of ranks in all processes.
    pub ranks: usize,
}

/// The memory that one rank uses for a gather.
pub struct GatherBuffers {
    own: Memory,
    all: Memory,
}

/// Tries until it succeeds or the time is up. `failure` then says what did not happen.
fn patiently<T>(failure: &str, mut attempt: impl FnMut() -> std::io::Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        let outcome = attempt();
        if outcome.is_ok() || start.elapsed() >= PATIENCE {
            return outcome.with_context(|| format!("{failure} in {} s", PATIENCE.as_secs()));
        }
        std::thread::sleep(PAUSE);
    }
}

/// Process 0 hands the id to each of the others, as MPI_Bcast would.
fn send_id(id: UniqueId, meeting: &str, other_processes: usize) -> Result<()> {
    if other_processes == 0 {
        return Ok(());
    }
    let address = meeting
        .to_socket_addrs()?
        .next()
        .context("the first node has no address")?;
    let listener = if meeting.starts_with("localhost:") {
        TcpListener::bind(address)
    } else {
        // A node may know its own name as a loopback address, which the others do not.
        let any = if address.is_ipv4() { "0.0.0.0" } else { "::" };
        TcpListener::bind((any, address.port()))
    };
    let listener = listener.with_context(|| format!("cannot listen at {meeting}"))?;
    listener.set_nonblocking(true)?;
    for _ in 0..other_processes {
        patiently("a rank did not come", || {
            let (mut stream, _peer) = listener.accept()?;
            stream.write_all(&id.0)
        })?;
    }
    Ok(())
}

fn receive_id(meeting: &str) -> Result<UniqueId> {
    let mut id = UniqueId([0; 128]);
    patiently("rank 0 did not answer", || {
        TcpStream::connect(meeting)?.read_exact(&mut id.0)
    })?;
    Ok(id)
}

/// Whether a scheduler or a prefix may be showing each process only its own of so many GPUs.
fn hides_gpus(needed: usize) -> bool {
    let variables = [
        "CUDA_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES",
        "HIP_VISIBLE_DEVICES",
    ];
    let is_set = |name| std::env::var_os(name).is_some();
    variables.into_iter().any(is_set) || hardware::Sysfs::here().gpus().len() >= needed
}

impl Team {
    /// Joins with so many GPUs of this process. A launcher numbers processes node by node.
    pub fn join(run: &mut Run, gpus_per_process: usize) -> Result<Self> {
        let flags = run.flags;
        let process = flags.process()?;
        let processes = flags.nodes * flags.per_node;
        // Every process of a node finds the same lack.
        let visible = gpu::Gpus::find()?.count();
        let needed = flags.per_node * gpus_per_process;
        let first_gpu = if visible >= needed {
            process % flags.per_node * gpus_per_process
        } else if visible == gpus_per_process && hides_gpus(needed) {
            0
        } else {
            return Err(unavailable(format!(
                "needs {needed} GPUs, and sees {visible}"
            )));
        };
        let benches = run.open_gpus(|_| first_gpu..first_gpu + gpus_per_process)?;
        let gpus: Vec<Gpu> = benches.iter().map(|bench| bench.gpu.clone()).collect();
        run.is_silent = process > 0;

        let vendor = gpus[0].vendor();
        Communicator::require(vendor)?;
        let meeting = flags.meet.as_deref().unwrap_or_default();
        let id = if process == 0 {
            let id = UniqueId::new(vendor)?;
            send_id(id, meeting, processes.saturating_sub(1))?;
            id
        } else {
            receive_id(meeting)?
        };
        let deadline = Duration::from_secs(run.settings.get("deadline"));
        let first_rank = process * gpus_per_process;
        let ranks = processes * gpus_per_process;
        Ok(Self {
            comm: Communicator::join_within(deadline, &gpus, id, first_rank, ranks)?,
            benches,
            first_rank,
            ranks,
        })
    }

    /// Every rank's number, from one for each of this process's ranks.
    pub fn gather(&self, own: &[f64]) -> Result<Vec<f64>> {
        let arrays = own.iter().map(|&number| [number]).collect_vec();
        Ok(self.gather_arrays(&arrays)?.into_flattened())
    }

    /// The same for several numbers from each rank.
    pub fn gather_arrays<const N: usize>(&self, own: &[[f64; N]]) -> Result<Vec<[f64; N]>> {
        let (all, _buffers) = self.all_gather(own)?;
        Ok(all)
    }

    /// Waits for every rank. Freeing the memory that it used would part the ranks again, so the
    /// caller keeps that.
    pub fn barrier(&self) -> Result<Vec<GatherBuffers>> {
        let (_zeros, buffers) = self.all_gather(&vec![[0.0]; self.benches.len()])?;
        Ok(buffers)
    }

    fn all_gather<const N: usize>(
        &self,
        own: &[[f64; N]],
    ) -> Result<(Vec<[f64; N]>, Vec<GatherBuffers>)> {
        let mut buffers = Vec::new();
        for (bench, numbers) in self.benches.iter().zip(own) {
            buffers.push(GatherBuffers {
                own: bench.gpu.upload(numbers)?,
                all: bench.gpu.allocate(size_of_val(numbers) * self.ranks)?,
            });
        }
        let ends = buffers
            .iter_mut()
            .map(|buffers| (Some(&buffers.own), &mut buffers.all));
        self.comm.run(Operation::AllGather, Element::F64, N, ends)?;
        let mut all = vec![[0.0; N]; self.ranks];
        buffers[0].all.read(0, all.as_flattened_mut())?;
        Ok((all, buffers))
    }

    /// Fails on every process if any rank's checks found something wrong.
    pub fn require_right(&self) -> Result<()> {
        let mut own_flags = Vec::new();
        let mut own_faults = Vec::new();
        for bench in &self.benches {
            match bench.verdict()? {
                Some(fault) => {
                    own_flags.push(1.0);
                    own_faults.push(fault);
                }
                None => own_flags.push(0.0),
            }
        }
        let flags = self.gather(&own_flags)?;
        let wrong_ranks = flags.iter().positions(|&flag| flag != 0.0).collect_vec();
        if wrong_ranks.is_empty() {
            return Ok(());
        }
        let list = hardware::fold_cpus(&wrong_ranks);
        match own_faults.first() {
            Some(fault) => bail!("wrong results on ranks {list}: {fault}"),
            None => bail!("wrong results on ranks {list}"),
        }
    }
}
