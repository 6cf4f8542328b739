//! Timing and replaying the work on a device's stream.

use crate::runtime::Handle;
use crate::{Error, Gpu, Result};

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
        Ok(Stopwatch {
            gpu: self.clone(),
            start: runtime.create_event()?,
            end: runtime.create_event()?,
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

    /// Waits for its end, and gives the time since its start.
    pub fn seconds(&self) -> Result<f64> {
        let runtime = self.gpu.runtime()?;
        // SAFETY: the events live as long as `self`.
        let milliseconds = unsafe { runtime.milliseconds(self.start, self.end)? };
        if milliseconds > 0.0 {
            Ok(f64::from(milliseconds) / 1e3)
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

impl Graph {
    /// Captures what `work` queues on each of these devices, in place of doing it.
    pub fn capture(gpus: &[Gpu], work: impl FnOnce() -> Result<()>) -> Result<Vec<Self>> {
        for gpu in gpus {
            // SAFETY: each stream lives as long as its `Gpu`.
            unsafe { gpu.runtime()?.begin_capture(gpu.stream())? };
        }
        let worked = work();
        // Every capture is ended before a failure is reported, so that no stream is left capturing.
        let graphs: Vec<Result<Self>> = gpus.iter().map(Self::end_capture).collect();
        worked?;
        graphs.into_iter().collect()
    }

    fn end_capture(gpu: &Gpu) -> Result<Self> {
        // SAFETY: the stream lives as long as its `Gpu`.
        let handle = unsafe { gpu.runtime()?.end_capture(gpu.stream())? };
        Ok(Self {
            gpu: gpu.clone(),
            handle,
        })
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
