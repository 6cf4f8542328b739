//! Timing and replaying the work on a device's stream.

use crate::runtime::Handle;
use crate::{Error, Gpu, Result, watch};

/// Two events, between which the device itself measures the time.
pub struct Stopwatch {
    gpu: Gpu,
    start: Handle,
    end: Handle,
}

/// Captured work. It keeps the addresses of the memory that it uses.
pub struct Graph {
    gpu: Gpu,
    handle: Handle,
}

impl Gpu {
    /// A stopwatch on its stream.
    pub fn stopwatch(&self) -> Result<Stopwatch> {
        let runtime = self.runtime()?;
        let start = runtime.create_event()?;
        let end = runtime.create_event().inspect_err(|_| {
            // SAFETY: nothing else holds the event.
            let _ = unsafe { runtime.destroy_event(start) };
        })?;
        Ok(Stopwatch {
            gpu: self.clone(),
            start,
            end,
        })
    }
}

impl Stopwatch {
    fn record(&self, event: Handle) -> Result<()> {
        let runtime = self.gpu.runtime()?;
        // SAFETY: the events live as long as `self`.
        unsafe { runtime.record(event, self.gpu.stream()) }
    }

    /// Queues its start.
    pub fn start(&self) -> Result<()> {
        self.record(self.start)
    }

    /// Queues its end.
    pub fn stop(&self) -> Result<()> {
        self.record(self.end)
    }

    /// Waits for its end, and gives the time since its start. That is 0 if both fell within one tick
    /// of the device's clock.
    pub fn reading(&self) -> Result<f64> {
        let runtime = self.gpu.runtime()?;
        // SAFETY: the events live as long as `self`.
        let milliseconds =
            watch::waiting(|| unsafe { runtime.milliseconds(self.start, self.end) })?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    /// The same for a time that a rate is to be divided by, and that therefore must not be 0.
    pub fn seconds(&self) -> Result<f64> {
        let seconds = self.reading()?;
        if seconds > 0.0 {
            Ok(seconds)
        } else {
            Err(Error::Failed(
                "the GPU's clock shows no time: give it more to do".to_owned(),
            ))
        }
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        let Ok(runtime) = self.gpu.runtime() else {
            return;
        };
        for event in [self.start, self.end] {
            // SAFETY: nothing else holds the events.
            let _ = unsafe { runtime.destroy_event(event) };
        }
    }
}

/// What a stream has captured, before it is made ready to launch.
struct Captured<'a> {
    gpu: &'a Gpu,
    handle: Handle,
}

impl<'a> Captured<'a> {
    fn end(gpu: &'a Gpu) -> Result<Self> {
        // SAFETY: the stream lives as long as its `Gpu`.
        let handle = unsafe { gpu.runtime()?.end_capture(gpu.stream())? };
        Ok(Self { gpu, handle })
    }

    fn instantiate(&self) -> Result<Graph> {
        // SAFETY: the handle lives as long as `self`.
        let handle = unsafe { self.gpu.runtime()?.instantiate(self.handle)? };
        Ok(Graph {
            gpu: self.gpu.clone(),
            handle,
        })
    }
}

impl Drop for Captured<'_> {
    fn drop(&mut self) {
        if let Ok(runtime) = self.gpu.runtime() {
            // SAFETY: nothing else holds the handle, and a graph does not need what it was made from.
            let _ = unsafe { runtime.destroy_captured(self.handle) };
        }
    }
}

impl Graph {
    /// Captures what `work` queues on each of these devices, in place of doing it.
    pub fn capture(gpus: &[Gpu], work: impl FnOnce() -> Result<()>) -> Result<Vec<Self>> {
        let mut capturing = Vec::new();
        let begin_and_work = || {
            for gpu in gpus {
                // SAFETY: each stream lives as long as its `Gpu`.
                unsafe { gpu.runtime()?.begin_capture(gpu.stream())? };
                capturing.push(gpu);
            }
            work()
        };
        let worked = begin_and_work();
        // Every capture is ended first. No graph may be made while another stream is capturing, and
        // none may be left so after a failure.
        let all: Vec<Result<Captured>> = capturing.into_iter().map(Captured::end).collect();
        worked?;
        let mut graphs = Vec::new();
        for captured in all {
            graphs.push(captured?.instantiate()?);
        }
        Ok(graphs)
    }

    /// Queues the work.
    ///
    /// # Safety
    /// All that the work uses must still be live.
    pub unsafe fn launch(&self) -> Result<()> {
        let runtime = self.gpu.runtime()?;
        // SAFETY: the graph lives as long as `self`. The rest is the caller's concern.
        unsafe { runtime.launch_graph(self.handle, self.gpu.stream()) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if self.gpu.synchronize().is_ok()
            && let Ok(runtime) = self.gpu.runtime()
        {
            // SAFETY: no queued work uses the graph.
            let _ = unsafe { runtime.destroy_graph(self.handle) };
        }
    }
}
