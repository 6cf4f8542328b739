//! Finding and opening devices.

use crate::runtime::{Handle, Properties, Runtime};
use crate::{Error, Result, Vendor};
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
    /// The first vendor's that has any. [`Error::Unavailable`] names what was looked for; [`Error::Failed`] is a
    /// driver that is there and does not work.
    pub fn find() -> Result<Self> {
        let (mut reasons, mut broken) = (Vec::new(), false);
        for &runtime in RUNTIMES {
            match runtime.start() {
                Ok(count) => return Ok(Self { runtime, count }),
                Err(error) => {
                    broken |= matches!(error, Error::Failed(_));
                    reasons.push(error.to_string());
                }
            }
        }
        reasons.extend(
            (!cfg!(feature = "hip"))
                .then(|| "AMD GPUs need a build with the hip feature".to_owned()),
        );
        Err(if broken {
            Error::Failed
        } else {
            Error::Unavailable
        }(reasons.join("; ")))
    }

    /// How many there are: at least one.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whose they are.
    pub fn vendor(&self) -> Vendor {
        self.runtime.vendor()
    }

    /// Facts about one, without starting it.
    pub fn properties(&self, index: usize) -> Result<Properties> {
        self.runtime.properties(index)
    }

    /// Starts one, and makes it the thread's current device.
    pub fn open(&self, index: usize) -> Result<Gpu> {
        let properties = self.properties(index)?;
        CURRENT.set(std::ptr::null_mut());
        self.runtime.make_current(index)?;
        Ok(Gpu(Rc::new(Open {
            runtime: self.runtime,
            index,
            properties,
            stream: self.runtime.create_stream()?,
        })))
    }
}

/// A device and a stream of work on it. Clones share the stream.
#[derive(Clone)]
pub struct Gpu(Rc<Open>);

struct Open {
    runtime: &'static dyn Runtime,
    index: usize,
    properties: Properties,
    stream: Handle,
}

thread_local! {
    /// The stream whose device was last made current, so that a timed loop on one device pays for no switch.
    static CURRENT: std::cell::Cell<Handle> = const { std::cell::Cell::new(std::ptr::null_mut()) };
}

impl Gpu {
    /// Whose it is.
    pub fn vendor(&self) -> Vendor {
        self.0.runtime.vendor()
    }

    /// Its number among the visible devices.
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// What it is.
    pub fn properties(&self) -> &Properties {
        &self.0.properties
    }

    /// The bytes of its memory that are free, and the total.
    pub fn memory(&self) -> Result<[usize; 2]> {
        self.runtime()?.memory()
    }

    /// Waits for all queued work, and reports a fault in it.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream lives as long as `self`.
        unsafe { self.runtime()?.synchronize(self.stream()) }
    }

    /// The runtime, with this device current.
    pub(crate) fn runtime(&self) -> Result<&'static dyn Runtime> {
        if CURRENT.get() != self.stream() {
            self.0.runtime.make_current(self.index())?;
            CURRENT.set(self.stream());
        }
        Ok(self.0.runtime)
    }

    pub(crate) fn stream(&self) -> Handle {
        self.0.stream
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        CURRENT.set(std::ptr::null_mut());
        // SAFETY: nothing else holds the stream.
        let _ = self
            .runtime
            .make_current(self.index)
            .and_then(|()| unsafe { self.runtime.destroy_stream(self.stream) });
    }
}
