//! Kernels of our own, compiled at run time.

use crate::runtime::{Handle, Launch};
use crate::{Gpu, Memory, Result, Vendor};
use std::ffi::{CStr, c_void};

/// The threads in a block of a kernel that strides over its data.
const THREADS: u32 = 256;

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
        let (runtime, [major, minor]) = (self.runtime()?, self.properties().capability);
        let architecture = (self.vendor() == Vendor::Nvidia).then(|| format!("sm_{major}{minor}"));
        let image = crate::compile(self.vendor(), source, architecture.as_deref())?;
        // SAFETY: the image is the compiler's. It is leaked, because HIP goes on reading it.
        Ok(Module {
            gpu: self.clone(),
            handle: unsafe { runtime.load_module(image.leak())? },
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
        // SAFETY: a module is never unloaded.
        let handle = unsafe {
            self.gpu
                .runtime()?
                .function(self.handle, name, launch.shared_bytes)?
        };
        Ok(Kernel {
            gpu: self.gpu.clone(),
            handle,
            launch,
        })
    }

    /// A kernel whose threads stride over its data, with as many as fill the device.
    pub fn striding_kernel(&self, name: &CStr) -> Result<Kernel> {
        self.kernel(
            name,
            Launch {
                blocks: 8 * self.gpu.properties().processors,
                threads: THREADS,
                shared_bytes: 0,
            },
        )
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
        // SAFETY: the runtime copies the arguments before it returns. The rest is the caller's concern.
        unsafe {
            self.gpu.runtime()?.launch(
                self.handle,
                self.launch,
                pointers.as_mut_ptr(),
                self.gpu.stream(),
            )
        }
    }
}
