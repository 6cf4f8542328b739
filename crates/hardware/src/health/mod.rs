//! Reads a node's health. A driver or a mount can hold a reader for ever, so each part is read on a
//! thread of its own, which is left behind when its time is up.

mod amd;
mod memory;
mod mounts;
mod network;
mod nvidia;
mod pcie;
mod reader;
#[allow(unsafe_code)]
mod remapped_rows;
mod system;
mod xid;

use crate::{PciDevice, Sysfs, text};
use reader::{Reader, Source};
use record::health::{Component, Health, Key, Kind};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

/// A GPU's driver gets so many times a file's time, because it may first have to start each GPU.
pub const DRIVER_PATIENCE: u32 = 4;

/// Work on a thread of its own, which nobody has to wait for.
pub struct Errand<T> {
    started: Instant,
    result: Receiver<T>,
}

impl<T: Send + 'static> Errand<T> {
    /// Starts the work.
    pub fn start(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, result) = mpsc::channel();
        std::thread::spawn(move || sender.send(work()));
        Self {
            started: Instant::now(),
            result,
        }
    }

    /// Its result, unless it takes longer than this from its start.
    pub fn within(self, limit: Duration) -> Option<T> {
        let left = limit.saturating_sub(self.started.elapsed());
        self.result.recv_timeout(left).ok()
    }
}

/// A file of `/proc`, or of the tree that `SHAKEDOWN_PROCFS` names.
fn in_procfs(name: &str) -> PathBuf {
    let root = std::env::var_os("SHAKEDOWN_PROCFS").unwrap_or("/proc".into());
    PathBuf::from(root).join(name)
}

/// Notes that something gave no answer in so much time.
pub fn mark_stuck(component: &mut Component, what: &str, limit: Duration) {
    let text = format!("{what} gave no answer in {} s", limit.as_secs_f64());
    component.texts.insert(Key::Stuck, text);
}

fn gpu_source(index: usize, gpu: PciDevice, is_loaded: bool) -> Source {
    let mut component = Component::new(Kind::Gpu, &gpu.bus_id);
    component.index = Some(index);
    Source::new(component, move |reader| {
        reader.component.model = text(&gpu.path.join("device")).unwrap_or_default();
        // AMD's GPUs have a PCIe switch inside, so their real link is the second.
        let own_links = if gpu.is_amd() { 2 } else { 1 };
        pcie::read(reader, &gpu.path, if is_loaded { 0 } else { own_links });
        if gpu.is_amd() {
            amd::read(reader, &gpu.path);
        }
    })
}

fn sources(sysfs: &Sysfs, loaded_gpus: &[String]) -> Vec<Source> {
    let mut sources = system::sources(sysfs);
    sources.extend(memory::sources(sysfs));
    let mut nvidia_gpus = Vec::new();
    for (index, gpu) in sysfs.gpus().into_iter().enumerate() {
        if !gpu.is_amd() {
            nvidia_gpus.push(gpu.bus_id.clone());
        }
        let is_loaded = loaded_gpus.contains(&gpu.bus_id);
        sources.push(gpu_source(index, gpu, is_loaded));
    }
    if !nvidia_gpus.is_empty() {
        sources.push(xid::source(nvidia_gpus.clone()));
        sources.push(nvidia::source(nvidia_gpus));
    }
    sources.extend(network::sources(sysfs));
    sources.extend(pcie::disks(sysfs));
    sources.extend(mounts::sources());
    sources
}

fn keep(health: &mut Health, reader: Reader) {
    for what in reader.unchecked {
        let parts = health.unchecked.entry(what).or_default();
        if reader.component.kind != Kind::System {
            parts.insert(reader.component.name.clone());
        }
    }
    health.add(reader.component);
    for other in reader.others {
        keep(health, other);
    }
}

/// Reads this node. Each part has `limit` to answer. `loaded_gpus` are the PCI addresses of the
/// GPUs that are being kept busy.
pub fn read(limit: Duration, loaded_gpus: Vec<String>) -> Health {
    let mut health = Health {
        time: record::health::clock(),
        ..Health::default()
    };
    // The load comes first, since the other readers add to it.
    let listing = Errand::start(move || (system::load(), sources(&Sysfs::here(), &loaded_gpus)));
    let Some((load, sources)) = listing.within(limit) else {
        let mut devices = Component::new(Kind::System, "kernel");
        mark_stuck(&mut devices, "its list of devices", limit);
        health.add(devices);
        return health;
    };
    keep(&mut health, load);

    let mut running = Vec::new();
    for source in sources {
        let mut reader = Reader::new(source.component.clone());
        let errand = Errand::start(move || {
            (source.read)(&mut reader);
            reader
        });
        running.push((source.component, limit * source.patience, errand));
    }
    for (mut component, limit, errand) in running {
        match errand.within(limit) {
            Some(reader) => keep(&mut health, reader),
            None => {
                mark_stuck(&mut component, "it", limit);
                health.add(component);
            }
        }
    }
    health
}
