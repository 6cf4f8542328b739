//! A GPU with our kernels on it: for filling, copying, checking and timing.

use super::number;
use gpu::{Argument, Element, Gpu, Graph, Kernel, Launch, Memory, Module, Result, Stopwatch};
use std::cell::RefCell;
use std::ops::{Range, RangeInclusive};

/// The kernels' source.
pub const SOURCE: &str = include_str!("../../kernels/node.cu");
/// What a result's memory holds beforehand. In every type it is far from any right answer.
pub const POISON: u8 = 0x7b;
/// What the kernel `compare` starts from: the count of wrong elements, and the least of their
/// places.
const NOTHING_WRONG: [u64; 2] = [0, u64::MAX];

/// One stream of one GPU, with a stopwatch and the kernels of `node.cu`.
pub struct Bench {
    pub gpu: Gpu,
    pub stopwatch: Stopwatch,
    pub(super) module: Module,
    empty: Kernel,
    tile: Kernel,
    pub(super) copy: Kernel,
    compare: Kernel,
    /// The count of wrong elements since the last verdict, and the first one's place.
    wrong: RefCell<Memory>,
}

/// The least and greatest right value of each element, for data that repeats.
pub struct Expected {
    element: Element,
    bounds: Memory,
    /// The bounds repeat after this many elements of a run.
    across: usize,
    /// They also repeat after this many runs.
    down: usize,
}

/// The elements that a check covers: `batches` times `runs` runs of `length`, from element `first`
/// on.
pub struct Extent {
    pub first: usize,
    pub length: usize,
    pub runs: usize,
    pub batches: usize,
}

impl Extent {
    pub fn one_run(first: usize, length: usize) -> Self {
        Self {
            first,
            length,
            runs: 1,
            batches: 1,
        }
    }
}

impl Bench {
    pub fn new(gpu: Gpu) -> Result<Self> {
        Self::with_module(gpu.compile(SOURCE)?, gpu, 1)
    }

    /// Another stream on the same device. Its copies leave room for those of as many streams as are
    /// busy at once.
    pub fn another_stream(&self, gpu: Gpu, busy_streams: usize) -> Result<Self> {
        Self::with_module(self.module.on(&gpu), gpu, busy_streams as u32)
    }

    fn with_module(module: Module, gpu: Gpu, busy_streams: u32) -> Result<Self> {
        let one_thread = Launch {
            blocks: 1,
            threads: 1,
            shared_bytes: 0,
        };
        let share_of_gpu = Launch {
            blocks: (8 * gpu.properties().processors).div_ceil(busy_streams),
            threads: 256,
            shared_bytes: 0,
        };
        Ok(Self {
            empty: module.kernel(c"empty", one_thread)?,
            tile: module.striding_kernel(c"tile")?,
            copy: module.kernel(c"copy_words", share_of_gpu)?,
            compare: module.striding_kernel(c"compare")?,
            wrong: RefCell::new(gpu.upload(&NOTHING_WRONG)?),
            stopwatch: gpu.stopwatch()?,
            gpu,
            module,
        })
    }

    /// Its number among all the node's GPUs, by which it is blamed. That differs from the process's
    /// own number for it where some are hidden, or in another order.
    pub fn number(&self) -> usize {
        self.number_on_bus().unwrap_or(self.gpu.index())
    }

    /// The same, or `None` if the node's description lacks its address.
    pub fn number_on_bus(&self) -> Option<usize> {
        let all = hardware::Sysfs::here().gpus();
        let bus_id = &self.gpu.properties().bus_id;
        all.iter().position(|gpu| gpu.bus_id == *bus_id)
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
    pub fn tile(&self, memory: &mut Memory, range: Range<usize>, pattern: &[u8]) -> Result<()> {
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

    /// Uploads the right values of data that repeats. `bounds` holds `across` elements for each run
    /// of a period.
    pub fn expect(
        &self,
        element: Element,
        across: usize,
        bounds: impl Iterator<Item = RangeInclusive<f64>>,
    ) -> Result<Expected> {
        let keys: Vec<[i64; 2]> = bounds
            .map(|right| {
                [
                    number::key(element, *right.start()),
                    number::key(element, *right.end()),
                ]
            })
            .collect();
        assert!(across > 0 && !keys.is_empty() && keys.len().is_multiple_of(across));
        Ok(Expected {
            element,
            bounds: self.gpu.upload(&keys)?,
            across,
            down: keys.len() / across,
        })
    }

    /// The same for one run that repeats these exact values.
    pub fn expect_exactly(&self, element: Element, period: &[f64]) -> Result<Expected> {
        let bounds = period.iter().map(|&value| value..=value);
        self.expect(element, period.len(), bounds)
    }

    /// Queues a check of some elements of this GPU's memory. [`Self::verdict`] has the outcome.
    pub fn check(&self, memory: &Memory, extent: Extent, expected: &Expected) -> Result<()> {
        let element_bytes = expected.element.bytes();
        let all_runs = extent.runs * extent.batches;
        assert!((extent.first + extent.length * all_runs) * element_bytes <= memory.bytes());
        let is_float = number::digits(expected.element).is_some();
        let wrong = self.wrong.borrow();
        let arguments = [
            Argument::at(memory, extent.first * element_bytes),
            element_bytes.into(),
            usize::from(is_float).into(),
            extent.length.into(),
            all_runs.into(),
            extent.runs.into(),
            Argument::from(&expected.bounds),
            expected.across.into(),
            expected.down.into(),
            Argument::from(&*wrong),
        ];
        // SAFETY: the elements lie in the memory, and the bounds cover the periods. Dropping either
        // waits for the kernel.
        unsafe { self.compare.launch(arguments) }
    }

    /// What the checks since the last verdict found wrong, if anything.
    pub fn verdict(&self) -> Result<Option<String>> {
        let mut wrong = self.wrong.borrow_mut();
        let mut found = NOTHING_WRONG;
        wrong.read(0, &mut found)?;
        wrong.write(&NOTHING_WRONG)?;
        let [count, first] = found;
        if count == 0 {
            return Ok(None);
        }
        Ok(Some(format!(
            "wrong result on GPU {} ({}): {count} elements, from number {first}",
            self.gpu.index(),
            self.gpu.properties().bus_id
        )))
    }

    /// Fails if the verdict is bad.
    pub fn require_right(&self) -> anyhow::Result<()> {
        match self.verdict()? {
            Some(wrong) => Err(anyhow::Error::msg(wrong)),
            None => Ok(()),
        }
    }
}

/// Each device's seconds for what `work` queues on it. All of that is done on return, even after a
/// failure.
pub fn time_all(benches: &[&Bench], work: impl FnOnce() -> Result<()>) -> Result<Vec<f64>> {
    if let Err(error) = queue_between_stopwatches(benches, work) {
        for bench in benches {
            // The first failure is the one to report.
            let _ = bench.gpu.synchronize();
        }
        return Err(error);
    }
    // Reading a stopwatch waits for its device, so all are read before any failure is reported.
    let readings: Vec<Result<f64>> = benches
        .iter()
        .map(|bench| bench.stopwatch.seconds())
        .collect();
    readings.into_iter().collect()
}

fn queue_between_stopwatches(benches: &[&Bench], work: impl FnOnce() -> Result<()>) -> Result<()> {
    for bench in benches {
        bench.stopwatch.start()?;
    }
    work()?;
    for bench in benches {
        bench.stopwatch.stop()?;
    }
    Ok(())
}

/// Work that is queued again and again, by its own calls or as a graph of them.
pub struct Repeated<F> {
    /// There is one for each GPU, or none if the work makes its own calls.
    graphs: Vec<Graph>,
    /// It borrows all that the graphs use.
    work: F,
}

impl<F: FnMut() -> Result<()>> Repeated<F> {
    pub fn new(benches: &[Bench], as_graph: bool, mut work: F) -> Result<Self> {
        let mut graphs = Vec::new();
        if as_graph {
            let gpus: Vec<Gpu> = benches.iter().map(|bench| bench.gpu.clone()).collect();
            graphs = Graph::capture(&gpus, &mut work)?;
        }
        Ok(Self { graphs, work })
    }

    pub fn queue(&mut self) -> Result<()> {
        if self.graphs.is_empty() {
            return (self.work)();
        }
        for graph in &self.graphs {
            // SAFETY: what the graphs use is borrowed by `work`, and dropping them waits for their
            // streams.
            unsafe { graph.launch()? };
        }
        Ok(())
    }
}
