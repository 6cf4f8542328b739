//! Timing and replaying the work on a device's stream.

use crate::runtime::Handle;
use crate::{Error, Gpu, Result};

/// Two events, between which the device itself measures the time.
pub struct Stopwatch {
    gpu: Gpu,
    events: [Handle; 2],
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
        Ok(Stopwatch {
            gpu: self.clone(),
            events: [runtime.create_event()?, runtime.create_event()?],
        })
    }
}

impl Stopwatch {
    fn record(&self, event: usize) -> Result<()> {
        // SAFETY: the events live as long as `self`.
        unsafe {
            self.gpu
                .runtime()?
                .record(self.events[event], self.gpu.stream())
        }
    }

    /// Queues its start.
    pub fn start(&self) -> Result<()> {
        self.record(0)
    }

    /// Queues its end.
    pub fn stop(&self) -> Result<()> {
        self.record(1)
    }

    /// Waits for its end, and gives the time since its start.
    pub fn seconds(&self) -> Result<f64> {
        // SAFETY: the events live as long as `self`.
        let milliseconds = unsafe {
            self.gpu
                .runtime()?
                .milliseconds(self.events[0], self.events[1])?
        };
        let none = || Error::Failed("the GPU's clock shows no time: give it more to do".to_owned());
        Some(f64::from(milliseconds) / 1e3)
            .filter(|&seconds| seconds > 0.0)
            .ok_or_else(none)
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the events.
        let _ = self.gpu.runtime().and_then(|runtime| {
            self.events
                .iter()
                .try_for_each(|&event| unsafe { runtime.destroy_event(event) })
        });
    }
}

impl Graph {
    /// Captures what `work` queues on each of these devices, in place of doing it.
    pub fn capture(gpus: &[Gpu], work: impl FnOnce() -> Result<()>) -> Result<Vec<Self>> {
        // SAFETY: each stream lives as long as its `Gpu`.
        gpus.iter()
            .try_for_each(|gpu| unsafe { gpu.runtime()?.begin_capture(gpu.stream()) })?;
        let worked = work();
        let end = |gpu: &Gpu| {
            // SAFETY: likewise.
            let handle = unsafe { gpu.runtime()?.end_capture(gpu.stream())? };
            Ok(Self {
                gpu: gpu.clone(),
                handle,
            })
        };
        let graphs = Vec::from_iter(gpus.iter().map(end));
        worked.and(graphs.into_iter().collect())
    }

    /// Queues the work.
    ///
    /// # Safety
    /// All that the work uses must still be live.
    pub unsafe fn launch(&self) -> Result<()> {
        // SAFETY: the graph lives as long as `self`. The rest is the caller's concern.
        unsafe {
            self.gpu
                .runtime()?
                .launch_graph(self.handle, self.gpu.stream())
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: no queued work uses the graph.
        let _ = self
            .gpu
            .synchronize()
            .and_then(|()| unsafe { self.gpu.runtime()?.destroy_graph(self.handle) });
    }
}
