//! What a back end provides.

use crate::{Result, Vendor};
use std::ffi::{CStr, c_void};

/// A stream, module, function or other object of the vendor's.
pub type Handle = *mut c_void;

/// Facts about a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Properties {
    /// The model's name, such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// Its PCI address, in lower case.
    pub bus_id: String,
    /// NVIDIA's compute capability, or the first two numbers of AMD's gfx name.
    pub capability: [u32; 2],
    /// The number of streaming multiprocessors or compute units.
    pub processors: u32,
}

/// The threads of one launch of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The number of blocks in the grid, which has one dimension.
    pub blocks: u32,
    /// The number of threads in a block.
    pub threads: u32,
    /// A block's dynamic shared memory.
    pub shared_bytes: u32,
}

/// A vendor's runtime. Every method but the first six acts on the thread's current device.
///
/// # Safety
/// For each unsafe method: handles must be live ones that this runtime made, and a range of
/// addresses must lie in one allocation, which stays live until the stream has been synchronised.
pub trait Runtime: Sync {
    fn vendor(&self) -> Vendor;
    /// Starts the runtime, and counts the visible devices: at least one.
    fn start(&self) -> Result<usize>;
    fn properties(&self, device: usize) -> Result<Properties>;
    /// What tells a device from all others, even from other instances of the same GPU.
    fn identity(&self, device: usize) -> Result<String>;
    /// The bytes a second that the clock and the bus of its memory allow, if they tell.
    fn peak_memory_rate(&self, device: usize) -> Result<Option<f64>>;
    fn make_current(&self, device: usize) -> Result<()>;

    /// The bytes that are free, and the total.
    fn memory(&self) -> Result<[usize; 2]>;
    fn allocate(&self, bytes: usize) -> Result<*mut c_void>;
    unsafe fn free(&self, address: *mut c_void) -> Result<()>;
    /// Either end may be on the host or on any device.
    unsafe fn copy(
        &self,
        to: *mut c_void,
        from: *const c_void,
        bytes: usize,
        stream: Handle,
    ) -> Result<()>;
    unsafe fn fill(&self, to: *mut c_void, byte: u8, bytes: usize, stream: Handle) -> Result<()>;

    fn create_stream(&self) -> Result<Handle>;
    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()>;
    unsafe fn synchronize(&self, stream: Handle) -> Result<()>;

    /// Pins host memory for all devices, and gives the address at which kernels see it.
    unsafe fn pin(&self, address: *mut c_void, bytes: usize) -> Result<*mut c_void>;
    unsafe fn unpin(&self, address: *mut c_void) -> Result<()>;
    /// Lets `device`, which is current, use the memory of another. False when it cannot.
    fn reach(&self, device: usize, peer: usize) -> Result<bool>;

    fn create_event(&self) -> Result<Handle>;
    unsafe fn destroy_event(&self, event: Handle) -> Result<()>;
    unsafe fn record(&self, event: Handle, stream: Handle) -> Result<()>;
    /// Waits for `end`, and gives the time between the two events.
    unsafe fn milliseconds(&self, start: Handle, end: Handle) -> Result<f32>;

    unsafe fn begin_capture(&self, stream: Handle) -> Result<()>;
    /// Gives what was captured.
    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle>;
    /// Makes a graph that is ready to launch from what was captured. No stream may be capturing.
    unsafe fn instantiate(&self, captured: Handle) -> Result<Handle>;
    unsafe fn destroy_captured(&self, captured: Handle) -> Result<()>;
    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()>;
    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()>;

    /// `image` must be the output of this vendor's compiler.
    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle>;
    /// Finds a kernel, and lets it use this much dynamic shared memory.
    unsafe fn function(&self, module: Handle, name: &CStr, shared_bytes: u32) -> Result<Handle>;
    /// `arguments` must point to values of the kernel's parameter types.
    unsafe fn launch(
        &self,
        function: Handle,
        launch: Launch,
        arguments: *mut *mut c_void,
        stream: Handle,
    ) -> Result<()>;
}

/// The value that a C function writes through a pointer. `output(|count| get_count(count))` stands
/// for C's `int count; get_count(&count);`.
pub fn output<T: Default>(call: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}

/// The text that a call writes in a buffer of the given length.
pub fn text(call: impl FnOnce(*mut std::ffi::c_char, i32) -> Result<()>) -> Result<String> {
    let mut buffer = [0_u8; 256];
    call(buffer.as_mut_ptr().cast(), buffer.len() as i32 - 1)?;
    let text = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    Ok(text.to_string_lossy().into_owned())
}
