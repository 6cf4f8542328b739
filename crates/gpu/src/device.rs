//! Finding and opening devices.

use crate::runtime::{Handle, Properties, Runtime};
use crate::{Error, Result, Vendor, watch};
use std::cell::Cell;
use std::ptr::null_mut;
use std::rc::Rc;

const RUNTIMES: &[&dyn Runtime] = &[
    &crate::cuda::Cuda,
    #[cfg(feature = "hip")]
    &crate::hip::Hip,
];

/// The devices that this process may use.
#[derive(Clone, Copy)]
pub struct Gpus {
    runtime: &'static dyn Runtime,
    count: usize,
}

impl Gpus {
    /// The devices of the first vendor that has any. [`Error::Unavailable`] names what was looked
    /// for; [`Error::Failed`] is a driver that is there and does not work.
    pub fn find() -> Result<Self> {
        let mut reasons = Vec::new();
        let mut broken = false;
        for &runtime in RUNTIMES {
            match runtime.start() {
                Ok(count) => return Ok(Self { runtime, count }),
                Err(Error::Unavailable(reason)) => reasons.push(reason),
                Err(Error::Failed(reason)) => {
                    broken = true;
                    reasons.push(reason);
                }
            }
        }
        if !cfg!(feature = "hip") {
            reasons.push("AMD GPUs need a build with the hip feature".to_owned());
        }
        let reasons = reasons.join("; ");
        if broken {
            Err(Error::Failed(reasons))
        } else {
            Err(Error::Unavailable(reasons))
        }
    }

    /// The number of devices, which is at least one.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The maker of the devices.
    pub fn vendor(&self) -> Vendor {
        self.runtime.vendor()
    }

    /// Facts about a device, without starting it.
    pub fn properties(&self, index: usize) -> Result<Properties> {
        self.runtime.properties(index)
    }

    /// Starts a device, and makes it the thread's current device.
    pub fn open(&self, index: usize) -> Result<Gpu> {
        let properties = self.properties(index)?;
        CURRENT.set(null_mut());
        self.runtime.make_current(index)?;
        let stream = self.runtime.create_stream()?;
        let shared = Rc::new(Shared {
            runtime: self.runtime,
            index,
            properties,
            stream,
        });
        Ok(Gpu { shared })
    }
}

/// A device and a stream of work on it. Clones share the stream.
#[derive(Clone)]
pub struct Gpu {
    shared: Rc<Shared>,
}

/// What the clones of a [`Gpu`] share. The stream is destroyed with the last of them.
struct Shared {
    runtime: &'static dyn Runtime,
    index: usize,
    properties: Properties,
    stream: Handle,
}

thread_local! {
    /// The stream whose device was last made current, so that a timed loop on one device pays for
    /// no switch.
    static CURRENT: Cell<Handle> = const { Cell::new(null_mut()) };
}

impl Gpu {
    /// The device's maker.
    pub fn vendor(&self) -> Vendor {
        self.shared.runtime.vendor()
    }

    /// The device's number among the visible devices.
    pub fn index(&self) -> usize {
        self.shared.index
    }

    /// The device's name, address and capability.
    pub fn properties(&self) -> &Properties {
        &self.shared.properties
    }

    /// What tells it from every other device. The MIG instances of one GPU share a PCI address, and
    /// differ in this.
    pub fn identity(&self) -> Result<String> {
        self.shared.runtime.identity(self.index())
    }

    /// The bytes a second that its memory could move at best, if the driver tells.
    pub fn peak_memory_rate(&self) -> Result<Option<f64>> {
        self.shared.runtime.peak_memory_rate(self.index())
    }

    /// The bytes of its memory that are free, and the total.
    pub fn memory(&self) -> Result<[usize; 2]> {
        self.runtime()?.memory()
    }

    /// Waits for all queued work, and reports a fault in it.
    pub fn synchronize(&self) -> Result<()> {
        let runtime = self.runtime()?;
        // SAFETY: the stream lives as long as `self`.
        watch::waiting(|| unsafe { runtime.synchronize(self.stream()) })
    }

    /// Makes this the device that the thread's calls to the vendor's libraries act on.
    pub(crate) fn make_current(&self) -> Result<()> {
        if CURRENT.get() != self.stream() {
            self.shared.runtime.make_current(self.index())?;
            CURRENT.set(self.stream());
        }
        Ok(())
    }

    /// The runtime, with this device current.
    pub(crate) fn runtime(&self) -> Result<&'static dyn Runtime> {
        self.make_current()?;
        Ok(self.shared.runtime)
    }

    pub(crate) fn stream(&self) -> Handle {
        self.shared.stream
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        CURRENT.set(null_mut());
        if self.runtime.make_current(self.index).is_ok() {
            // SAFETY: nothing else holds the stream.
            let _ = unsafe { self.runtime.destroy_stream(self.stream) };
        }
    }
}
