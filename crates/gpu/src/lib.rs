//! CUDA and HIP behind one small interface.
//!
//! [`Gpus::find`] finds the devices, and [`Gpus::open`] gives a [`Gpu`]: one device with one
//! stream. Work on it is queued, and is done when [`Gpu::synchronize`] returns. The vendors'
//! libraries are loaded when first needed, so a program runs without them.
//!
//! Each vendor implements `runtime::Runtime`. Their compilers and matrix libraries have the same
//! functions under two prefixes, so one table serves both.

#[allow(unsafe_code)]
mod blas;
#[allow(unsafe_code)]
mod collectives;
#[allow(unsafe_code)]
mod compiler;
#[allow(unsafe_code)]
mod cublas;
#[allow(unsafe_code)]
mod cuda;
#[allow(unsafe_code)]
mod device;
#[cfg(feature = "hip")]
#[allow(unsafe_code)]
mod hip;
#[allow(unsafe_code)]
mod kernel;
#[allow(unsafe_code)]
mod library;
#[allow(unsafe_code)]
mod memory;
mod precision;
#[allow(unsafe_code)]
mod runtime;
#[allow(unsafe_code)]
mod stream;
#[allow(unsafe_code)]
mod watch;

pub use blas::{Gemm, Shape, Units};
pub use collectives::{Communicator, Operation, UniqueId};
pub use compiler::compile;
pub use cublas::{Call, Cublas, Function};
pub use device::{Gpu, Gpus};
pub use kernel::{Argument, Kernel, Module};
pub use memory::Memory;
pub use precision::{Element, Precision};
pub use runtime::{Launch, Properties};
pub use stream::{Graph, Stopwatch};

/// The maker of a GPU, which decides the back end that drives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// NVIDIA's GPUs are driven through CUDA.
    Nvidia,
    /// AMD's GPUs are driven through HIP.
    Amd,
}

impl Vendor {
    /// The back end's name in a method: `cuda` or `hip`.
    pub fn back_end(self) -> &'static str {
        self.pick("cuda", "hip")
    }

    /// The first value for NVIDIA, and the second for AMD.
    pub fn pick<T>(self, nvidia: T, amd: T) -> T {
        match self {
            Self::Nvidia => nvidia,
            Self::Amd => amd,
        }
    }
}

/// Why something could not be done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// This machine or device lacks what it takes. Nothing is broken.
    Unavailable(String),
    /// Something that should have worked did not.
    Failed(String),
}

impl std::fmt::Display for Error {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Unavailable(message) | Self::Failed(message) => formatter.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.to_string()
    }
}

/// A value, or an [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// The vendors whose GPUs this build can use.
pub const VENDORS: &[Vendor] = if cfg!(feature = "hip") {
    &[Vendor::Nvidia, Vendor::Amd]
} else {
    &[Vendor::Nvidia]
};
