//! Keeps the GPUs' PCIe links busy, because an idle GPU slows its link.

use gpu::Gpus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

const COPY_BYTES: usize = 8 << 20;
/// The time that a link gets to come up to speed.
const RAMP: Duration = Duration::from_millis(300);

/// Copies to the GPUs, which go on until this is dropped.
pub struct Load {
    stop: Arc<AtomicBool>,
    /// The PCI addresses of the GPUs that are being copied to.
    pub bus_ids: Vec<String>,
}

/// Copies to each GPU in turn, and leaves out those that fail.
fn copy(stop: &AtomicBool, ready: &Sender<Vec<String>>) -> gpu::Result<()> {
    let gpus = Gpus::find()?;
    let mut targets = Vec::new();
    for index in 0..gpus.count() {
        if let Ok(gpu) = gpus.open(index)
            && let Ok(memory) = gpu.allocate(COPY_BYTES)
        {
            targets.push((gpu.properties().bus_id.clone(), memory));
        }
    }
    let bytes = vec![0u8; COPY_BYTES];
    let started = Instant::now();
    let mut has_told = false;
    while !targets.is_empty() && !stop.load(Ordering::Relaxed) {
        targets.retain_mut(|(_, memory)| memory.write(&bytes).is_ok());
        if !has_told && started.elapsed() > RAMP {
            let _ = ready.send(targets.iter().map(|(bus_id, _)| bus_id.clone()).collect());
            has_told = true;
        }
    }
    Ok(())
}

impl Load {
    /// Starts the copies on every GPU that can be opened, and waits until they are under way.
    pub fn start() -> Self {
        let stop = Arc::new(AtomicBool::new(false));
        let (ready, bus_ids) = mpsc::channel();
        let stops = stop.clone();
        std::thread::spawn(move || copy(&stops, &ready));
        Self {
            stop,
            bus_ids: bus_ids.recv().unwrap_or_default(),
        }
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}
