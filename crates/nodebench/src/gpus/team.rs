//! The processes of one launch, joined in a communicator of NCCL or RCCL.

use super::bench::Bench;
use crate::Run;
use anyhow::{Context, Result, bail};
use gpu::{Communicator, Element, Operation, UniqueId};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

/// How long ranks wait for each other at the start.
const PATIENCE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(20);

pub struct Team {
    /// First, because it is dropped before the devices.
    pub comm: Communicator,
    pub benches: Vec<Bench>,
    pub first_rank: usize,
    pub ranks: usize,
}

fn patiently<T>(what: &str, mut attempt: impl FnMut() -> std::io::Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < PATIENCE => std::thread::sleep(PAUSE),
            outcome => {
                return outcome.with_context(|| format!("{what} in {} s", PATIENCE.as_secs()));
            }
        }
    }
}

/// Process 0 hands the id to each of the others, as MPI_Bcast would.
fn share_id(own: Option<UniqueId>, meeting: &str, processes: usize) -> Result<UniqueId> {
    let Some(id) = own else {
        let mut id = UniqueId([0; 128]);
        return patiently("rank 0 did not answer", || {
            TcpStream::connect(meeting)?.read_exact(&mut id.0)
        })
        .map(|()| id);
    };
    if processes > 1 {
        let address = meeting
            .to_socket_addrs()?
            .next()
            .context("the first node has no address")?;
        // A node may know its own name as a loopback address, which the others do not.
        let any = if address.is_ipv4() { "0.0.0.0" } else { "::" };
        let listener = if meeting.starts_with("localhost:") {
            TcpListener::bind(address)
        } else {
            TcpListener::bind((any, address.port()))
        };
        let listener = listener.with_context(|| format!("cannot listen at {meeting}"))?;
        listener.set_nonblocking(true)?;
        (1..processes).try_for_each(|_| {
            patiently("a rank did not come", || {
                listener.accept()?.0.write_all(&id.0)
            })
        })?;
    }
    Ok(id)
}

impl Team {
    /// Joins with `each` GPUs of this process. A launcher numbers processes node by node.
    pub fn join(run: &mut Run, each: usize) -> Result<Self> {
        let (meeting, [nodes, per_node]) = (
            run.flags.meet.as_deref().unwrap_or_default(),
            [run.flags.nodes, run.flags.per_node],
        );
        let process = run.flags.process()?;
        // Every process of a node finds the same lack.
        let visible = gpu::Gpus::find()?.count();
        if visible < per_node * each {
            return Err(gpu::Error::Unavailable(format!(
                "needs {} GPUs, and sees {visible}",
                per_node * each
            ))
            .into());
        }
        let first = process % per_node * each;
        let benches = run.open_gpus(|_| first..first + each)?;
        let gpus = Vec::from_iter(benches.iter().map(|bench| bench.gpu.clone()));
        run.is_silent = process > 0;
        Communicator::require(gpus[0].vendor())?;
        let id = share_id(
            (process == 0)
                .then(|| UniqueId::new(gpus[0].vendor()))
                .transpose()?,
            meeting,
            nodes * per_node,
        )?;
        let (first_rank, ranks) = (process * each, nodes * per_node * each);
        Ok(Self {
            comm: Communicator::join(&gpus, id, first_rank, ranks)?,
            benches,
            first_rank,
            ranks,
        })
    }

    /// Every rank's numbers, from those of this process's ranks.
    pub fn gather<const N: usize>(&self, own: impl Fn(usize) -> [f64; N]) -> Result<Vec<[f64; N]>> {
        Ok(self.exchange(own)?.0)
    }

    /// The same, with the memory that it used. It is also a barrier.
    pub fn exchange<const N: usize>(
        &self,
        own: impl Fn(usize) -> [f64; N],
    ) -> Result<(Vec<[f64; N]>, impl Sized)> {
        let buffers = self.benches.iter().enumerate().map(|(index, bench)| {
            Ok((
                bench.gpu.upload(&own(index))?,
                bench.gpu.allocate(8 * N * self.ranks)?,
            ))
        });
        let mut buffers = buffers.collect::<gpu::Result<Vec<_>>>()?;
        self.comm.run(
            Operation::AllGather,
            Element::F64,
            N,
            buffers.iter_mut().map(|(from, to)| (Some(&*from), to)),
        )?;
        let mut all = vec![0.0; N * self.ranks];
        buffers[0].1.read(0, &mut all)?;
        Ok((all.as_chunks().0.to_vec(), buffers))
    }

    /// Fails on every process if any rank's checks found something wrong.
    pub fn require_right(&self) -> Result<()> {
        let verdicts = self
            .benches
            .iter()
            .map(Bench::verdict)
            .collect::<gpu::Result<Vec<_>>>()?;
        let all = self.gather(|index| [u8::from(verdicts[index].is_some()).into()])?;
        let wrong = Vec::from_iter((0..self.ranks).filter(|&rank| all[rank] != [0.0]));
        match verdicts.into_iter().flatten().next() {
            _ if wrong.is_empty() => Ok(()),
            own => bail!(
                "wrong results on ranks {}{}",
                hardware::fold_cpus(&wrong),
                own.map(|own| format!(": {own}")).unwrap_or_default()
            ),
        }
    }
}
