//! A GPU with our kernels on it: for filling, copying, checking and timing.

use super::number;
use gpu::{Argument, Element, Gpu, Graph, Kernel, Launch, Memory, Module, Result, Stopwatch};
use std::cell::RefCell;

/// The kernels' source.
pub const SOURCE: &str = include_str!("../../kernels/node.cu");
/// What a result's memory holds beforehand. In every type it is far from any right answer.
pub const POISON: u8 = 0x7b;

pub struct Bench {
    pub gpu: Gpu,
    pub stopwatch: Stopwatch,
    module: Module,
    empty: Kernel,
    tile: Kernel,
    copy: Kernel,
    compare: Kernel,
    /// The count of wrong elements since the last verdict, and the first one's place.
    wrong: RefCell<Memory>,
}

/// The least and greatest right value of each element, for data that repeats.
pub struct Expected {
    element: Element,
    bounds: Memory,
    /// The period along a run, and in runs.
    periods: [usize; 2],
}

/// A copy that a GPU makes, of whole allocations unless it is by a kernel.
pub struct Transfer<'a> {
    pub worker: &'a Bench,
    pub by_kernel: bool,
    /// Each with an offset, which is a multiple of 16.
    pub from: (&'a Memory, usize),
    pub to: (&'a Memory, usize),
    pub bytes: usize,
}

impl Bench {
    pub fn new(gpu: Gpu) -> Result<Self> {
        Self::with(gpu.compile(SOURCE)?, gpu, 1)
    }

    /// Another stream on the same device, whose kernels leave room for those of the device's other streams.
    pub fn lane(&self, gpu: Gpu, lanes: usize) -> Result<Self> {
        Self::with(self.module.on(&gpu), gpu, lanes as u32)
    }

    fn with(module: Module, gpu: Gpu, lanes: u32) -> Result<Self> {
        let blocks = (8 * gpu.properties().processors).div_ceil(lanes);
        Ok(Self {
            empty: module.kernel(
                c"empty",
                Launch {
                    blocks: 1,
                    threads: 1,
                    shared_bytes: 0,
                },
            )?,
            tile: module.striding_kernel(c"tile")?,
            copy: module.kernel(
                c"copy_words",
                Launch {
                    blocks,
                    threads: 256,
                    shared_bytes: 0,
                },
            )?,
            compare: module.striding_kernel(c"compare")?,
            wrong: RefCell::new(gpu.upload(&[0, u64::MAX])?),
            stopwatch: gpu.stopwatch()?,
            gpu,
            module,
        })
    }

    pub fn launch_empty(&self) -> Result<()> {
        // SAFETY: it has no parameters.
        unsafe { self.empty.launch([]) }
    }

    /// The device's seconds for what `work` queues.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        Ok(time_all(&[self], work)?[0])
    }

    /// Repeats a pattern over a range of this GPU's memory.
    pub fn tile(
        &self,
        memory: &mut Memory,
        range: std::ops::Range<usize>,
        pattern: &[u8],
    ) -> Result<()> {
        assert!(range.end <= memory.bytes() && !pattern.is_empty());
        let copy = self.gpu.upload(pattern)?;
        // SAFETY: the range lies in the memory, and dropping the copy waits for the kernel.
        unsafe {
            self.tile.launch([
                Argument::at(memory, range.start),
                range.len().into(),
                (&copy).into(),
                pattern.len().into(),
            ])
        }
    }

    /// `bounds` holds `across` elements for each run of a period.
    pub fn expect(
        &self,
        element: Element,
        across: usize,
        bounds: impl Iterator<Item = [f64; 2]>,
    ) -> Result<Expected> {
        let keys =
            Vec::from_iter(bounds.map(|bounds| bounds.map(|bound| number::key(element, bound))));
        assert!(across > 0 && !keys.is_empty() && keys.len().is_multiple_of(across));
        Ok(Expected {
            element,
            bounds: self.gpu.upload(&keys)?,
            periods: [across, keys.len() / across],
        })
    }

    /// Queues a check of `batches` times `runs` runs of `length` elements, from an element of this GPU's memory on.
    pub fn check(
        &self,
        memory: &Memory,
        first: usize,
        [length, runs, batches]: [usize; 3],
        expected: &Expected,
    ) -> Result<()> {
        let (
            Expected {
                element,
                bounds,
                periods,
            },
            wrong,
        ) = (expected, &*self.wrong.borrow());
        assert!((first + length * runs * batches) * element.bytes() <= memory.bytes());
        let is_float = usize::from(number::digits(*element).is_some());
        // SAFETY: the elements lie in the memory, and the bounds cover the periods. Dropping either waits for the kernel.
        unsafe {
            self.compare.launch([
                Argument::at(memory, first * element.bytes()),
                element.bytes().into(),
                is_float.into(),
                length.into(),
                (runs * batches).into(),
                runs.into(),
                bounds.into(),
                periods[0].into(),
                periods[1].into(),
                wrong.into(),
            ])
        }
    }

    /// What the checks since the last verdict found wrong, if anything.
    pub fn verdict(&self) -> Result<Option<String>> {
        let (mut found, wrong) = ([0_u64; 2], &mut *self.wrong.borrow_mut());
        wrong.read(0, &mut found)?;
        wrong.write(&[0, u64::MAX])?;
        let (index, bus_id) = (self.gpu.index(), &self.gpu.properties().bus_id);
        Ok((found[0] > 0).then(|| {
            format!(
                "wrong result on GPU {index} ({bus_id}): {} elements, from number {}",
                found[0], found[1]
            )
        }))
    }

    /// Fails if the verdict is bad.
    pub fn require_right(&self) -> anyhow::Result<()> {
        self.verdict()?
            .map_or(Ok(()), |wrong| Err(anyhow::Error::msg(wrong)))
    }
}

/// Lets a GPU run a kernel for each of its peers at once. HIP's streams otherwise share four queues, and take turns.
/// It must come before the first use of a GPU.
pub fn allow_a_stream_for_each_peer() {
    const QUEUES: &str = "GPU_MAX_HW_QUEUES";
    if std::env::var_os(QUEUES).is_none() {
        // SAFETY: a benchmark has a process of its own, which has one thread until it opens a GPU.
        unsafe { std::env::set_var(QUEUES, "12") };
    }
}

/// Each device's seconds for what `work` queues on it. All of that is done on return, even after a failure.
pub fn time_all(benches: &[&Bench], work: impl FnOnce() -> Result<()>) -> Result<Vec<f64>> {
    let each = |step: fn(&Stopwatch) -> Result<()>| {
        benches.iter().try_for_each(|bench| step(&bench.stopwatch))
    };
    if let Err(error) = each(Stopwatch::start)
        .and_then(|()| work())
        .and_then(|()| each(Stopwatch::stop))
    {
        benches.iter().for_each(|bench| _ = bench.gpu.synchronize());
        return Err(error);
    }
    Vec::from_iter(benches.iter().map(|bench| bench.stopwatch.seconds()))
        .into_iter()
        .collect()
}

/// The slowest worker's seconds for so many turns of these copies, all at once. A kernel's ends must be in its reach.
pub fn time_transfers(transfers: &[Transfer], turns: usize) -> Result<f64> {
    let mut workers = Vec::from_iter(transfers.iter().map(|transfer| transfer.worker));
    workers.dedup_by(|a, b| std::ptr::eq(*a, *b));
    let queue = |&Transfer {
                     worker,
                     by_kernel,
                     from,
                     to,
                     bytes,
                 }: &Transfer| {
        assert!(
            [from, to]
                .iter()
                .all(|(memory, offset)| offset % 16 == 0 && offset + bytes <= memory.bytes())
        );
        // SAFETY: both ranges lie in their allocations, which are borrowed until `time_all` has waited for the workers.
        unsafe {
            match by_kernel {
                true => worker.copy.launch([
                    Argument::at(to.0, to.1),
                    Argument::at(from.0, from.1),
                    bytes.into(),
                ]),
                false => worker.gpu.copy(to.0, from.0),
            }
        }
    };
    Ok(time_all(&workers, || {
        (0..turns).try_for_each(|_| transfers.iter().try_for_each(queue))
    })?
    .into_iter()
    .fold(0.0, f64::max))
}

/// Work that is queued again and again, by its own calls or as a graph of them.
pub struct Repeated<F> {
    graphs: Vec<Graph>,
    /// It borrows all that the graphs use.
    work: F,
}

impl<F: FnMut() -> Result<()>> Repeated<F> {
    pub fn new(benches: &[Bench], as_graph: bool, mut work: F) -> Result<Self> {
        let gpus = Vec::from_iter(benches.iter().map(|bench| bench.gpu.clone()));
        Ok(Self {
            graphs: if as_graph {
                Graph::capture(&gpus, &mut work)?
            } else {
                Vec::new()
            },
            work,
        })
    }

    pub fn queue(&mut self) -> Result<()> {
        if self.graphs.is_empty() {
            return (self.work)();
        }
        // SAFETY: what the graphs use is borrowed by `work`, and dropping them waits for their streams.
        self.graphs
            .iter()
            .try_for_each(|graph| unsafe { graph.launch() })
    }
}
