//! Kernels of our own, compiled at run time.

use crate::runtime::{Handle, Launch};
use crate::{Gpu, Memory, Result, Vendor};
use std::ffi::{CStr, c_void};

/// The threads in a block of a kernel that strides over its data.
const THREADS: u32 = 256;
/// Such a kernel has this many blocks for each processor.
const BLOCKS_PER_PROCESSOR: u32 = 8;

/// Compiled kernels. They stay loaded until the program ends.
pub struct Module {
    gpu: Gpu,
    handle: Handle,
}

/// A kernel with the shape of its launches.
pub struct Kernel {
    gpu: Gpu,
    handle: Handle,
    launch: Launch,
}

/// A kernel's argument. Every parameter is a pointer or an `unsigned long long`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Argument(u64);

impl From<&Memory> for Argument {
    fn from(memory: &Memory) -> Self {
        Self(memory.address() as u64)
    }
}

impl Argument {
    /// The address so many bytes into an allocation.
    pub fn at(memory: &Memory, offset: usize) -> Self {
        Self(memory.address() as u64 + offset as u64)
    }
}

impl From<usize> for Argument {
    fn from(number: usize) -> Self {
        Self(number as u64)
    }
}

impl Gpu {
    /// Compiles CUDA C++ that includes nothing, for this device.
    pub fn compile(&self, source: &str) -> Result<Module> {
        let runtime = self.runtime()?;
        let [major, minor] = self.properties().capability;
        let architecture = match self.vendor() {
            Vendor::Nvidia => Some(format!("sm_{major}{minor}")),
            // hipRTC takes the current device's.
            Vendor::Amd => None,
        };
        let image = crate::compile(self.vendor(), source, architecture.as_deref())?;
        // SAFETY: the image is the compiler's. It is leaked, because HIP goes on reading it.
        let handle = unsafe { runtime.load_module(image.leak())? };
        Ok(Module {
            gpu: self.clone(),
            handle,
        })
    }
}

impl Module {
    /// The same kernels, for another stream of the same device.
    pub fn on(&self, gpu: &Gpu) -> Self {
        assert_eq!(
            gpu.index(),
            self.gpu.index(),
            "a module belongs to one device"
        );
        Self {
            gpu: gpu.clone(),
            handle: self.handle,
        }
    }

    /// An `extern "C"` kernel.
    pub fn kernel(&self, name: &CStr, launch: Launch) -> Result<Kernel> {
        let runtime = self.gpu.runtime()?;
        // SAFETY: a module is never unloaded.
        let handle = unsafe { runtime.function(self.handle, name, launch.shared_bytes)? };
        Ok(Kernel {
            gpu: self.gpu.clone(),
            handle,
            launch,
        })
    }

    /// A kernel whose threads stride over its data, with as many as fill the device.
    pub fn striding_kernel(&self, name: &CStr) -> Result<Kernel> {
        let launch = Launch {
            blocks: BLOCKS_PER_PROCESSOR * self.gpu.properties().processors,
            threads: THREADS,
            shared_bytes: 0,
        };
        self.kernel(name, launch)
    }
}

impl Kernel {
    /// Queues a launch.
    ///
    /// # Safety
    /// The arguments must match the kernel's parameters, and keep it inside their allocations.
    pub unsafe fn launch<const N: usize>(&self, mut arguments: [Argument; N]) -> Result<()> {
        let mut pointers = arguments
            .each_mut()
            .map(|argument| std::ptr::from_mut(argument).cast::<c_void>());
        let runtime = self.gpu.runtime()?;
        let stream = self.gpu.stream();
        // SAFETY: the runtime copies the arguments before it returns. The rest is the caller's
        // concern.
        unsafe { runtime.launch(self.handle, self.launch, pointers.as_mut_ptr(), stream) }
    }
}
