//! AMD's HIP runtime, with the types of hip-sys. It is loaded at run time, so that a program starts
//! on a node without ROCm.

use crate::runtime::{Handle, Launch, Properties, Runtime, output, text};
use crate::{Error, Result, Vendor};
use hip_sys::hiprt::{self as sys, hipError_t};
use libloading::Library;
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

/// HIP gives its version as major × 10,000,000 + minor × 100,000 + patch.
const MAJOR_UNIT: i32 = 10_000_000;
const MINOR_UNIT: i32 = 100_000;
/// hipBLASLt before ROCm 6 has the same function names with other constants.
const OLDEST_VERSION: i32 = 6 * MAJOR_UNIT;

const FILES: &[&str] = &[
    "libamdhip64.so",
    "libamdhip64.so.7",
    "libamdhip64.so.6",
    "libamdhip64.so.5",
];

pub struct Hip;

fn runtime_library() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Result<&'static Library>> = OnceLock::new();
    LIBRARY
        .get_or_init(|| crate::library::open(Vendor::Amd, FILES))
        .clone()
}

/// The address of one of the runtime's functions, or 0.
fn address_of(name: &str) -> usize {
    let Ok(library) = runtime_library() else {
        return 0;
    };
    // SAFETY: only the address is taken.
    let symbol = unsafe { library.get::<*const c_void>(name) };
    symbol.map_or(0, |symbol| *symbol as usize)
}

/// A function of hip-sys, retyped to return its status as a number. The bindings' enum dates from
/// ROCm 5.4, and a newer runtime's code would be an invalid value of it.
trait Numbered {
    type Function;
}

/// Implements [`Numbered`] for functions with as many parameters as each list has letters.
macro_rules! numbered {
    ($([$($argument:ident)*])*) => {$(
        impl<$($argument),*> Numbered for unsafe extern "C" fn($($argument),*) -> hipError_t {
            type Function = unsafe extern "C" fn($($argument),*) -> u32;
        }
    )*};
}
numbered!([A] [A B] [A B C] [A B C D] [A B C D E] [A B C D E F G H I J K]);

/// The function at an address, with the type of the binding that `_declared` names. That closure is
/// never called, so the program is not linked with the binding.
///
/// # Safety
/// The address must be 0, or that function's.
unsafe fn typed<F: Numbered>(address: usize, _declared: impl FnOnce() -> F) -> Option<F::Function> {
    if address == 0 {
        return None;
    }
    // SAFETY: the status is `repr(u32)`, so in C both types are the same function.
    Some(unsafe { std::mem::transmute_copy(&address) })
}

/// Calls a function of the runtime, and gives its status as a number.
macro_rules! status {
    // This rule writes one `_` in the function's type for each argument.
    (@any $argument:expr) => { _ };
    ($function:ident($($argument:expr),*)) => {{
        static ADDRESS: OnceLock<usize> = OnceLock::new();
        let address = *ADDRESS.get_or_init(|| address_of(stringify!($function)));
        let declared = || -> unsafe extern "C" fn($(status!(@any $argument)),*) -> hipError_t {
            sys::$function
        };
        // SAFETY: the address is that of the name.
        match unsafe { typed(address, declared) } {
            // SAFETY: pointers are to live locals, or are the concern of `Runtime`'s caller.
            Some(function) => unsafe { function($($argument),*) },
            None => hipError_t::hipErrorSharedObjectSymbolNotFound as u32,
        }
    }};
}

/// Calls a function of the runtime, and gives its status as a [`Result`] that names the function.
macro_rules! call {
    ($function:ident $arguments:tt) => {
        check(stringify!($function), status!($function $arguments))
    };
}

fn check(function: &str, status: u32) -> Result<()> {
    type NameOf = unsafe extern "C" fn(u32) -> *const c_char;
    if status == hipError_t::hipSuccess as u32 {
        return Ok(());
    }
    // SAFETY: retyped as in `Numbered`. The runtime gives a static string for any code.
    let name = unsafe {
        match runtime_library()?.get::<NameOf>("hipGetErrorName") {
            Ok(name_of) => CStr::from_ptr(name_of(status)),
            Err(_) => c"error",
        }
    };
    Err(Error::Failed(format!(
        "{function}: {} ({status})",
        name.to_string_lossy()
    )))
}

impl Runtime for Hip {
    fn vendor(&self) -> Vendor {
        Vendor::Amd
    }

    fn start(&self) -> Result<usize> {
        runtime_library()?;
        let mut count = 0;
        let status = status!(hipGetDeviceCount(&mut count));
        if status != hipError_t::hipErrorNoDevice as u32 {
            check("hipGetDeviceCount", status)?;
        }
        if count == 0 {
            return Err(Error::Unavailable(
                "AMD's libamdhip64 shows no device (see ROCR_VISIBLE_DEVICES)".to_owned(),
            ));
        }
        let version: i32 = output(|version| call!(hipRuntimeGetVersion(version)))?;
        if version < OLDEST_VERSION {
            let major = version / MAJOR_UNIT;
            let minor = version % MAJOR_UNIT / MINOR_UNIT;
            return Err(Error::Failed(format!(
                "HIP {major}.{minor} is too old: ROCm 6 or later is needed"
            )));
        }
        crate::library::running_major(Vendor::Amd).get_or_init(|| (version / MAJOR_UNIT) as u32);
        Ok(count as usize)
    }

    fn properties(&self, device: usize) -> Result<Properties> {
        let device = device as i32;
        let mut major = 0;
        let mut minor = 0;
        call!(hipDeviceComputeCapability(&mut major, &mut minor, device))?;
        let name = text(|buffer, length| call!(hipDeviceGetName(buffer, length, device)))?;
        let bus_id = text(|buffer, length| call!(hipDeviceGetPCIBusId(buffer, length, device)))?;
        let attribute = sys::hipDeviceAttribute_t::hipDeviceAttributeMultiprocessorCount;
        let processors: i32 =
            output(|count| call!(hipDeviceGetAttribute(count, attribute, device)))?;
        Ok(Properties {
            name,
            bus_id: bus_id.to_lowercase(),
            capability: [major as u32, minor as u32],
            processors: processors as u32,
        })
    }

    fn identity(&self, device: usize) -> Result<String> {
        // Each partition of one of AMD's GPUs has a PCI function of its own.
        Ok(self.properties(device)?.bus_id)
    }

    fn peak_memory_rate(&self, _: usize) -> Result<Option<f64>> {
        // The transfers in each cycle of the clock that HIP gives differ between kinds of HBM.
        Ok(None)
    }

    fn make_current(&self, device: usize) -> Result<()> {
        call!(hipSetDevice(device as i32))
    }

    fn memory(&self) -> Result<[usize; 2]> {
        let mut free = 0;
        let mut total = 0;
        call!(hipMemGetInfo(&mut free, &mut total))?;
        Ok([free, total])
    }

    fn allocate(&self, bytes: usize) -> Result<*mut c_void> {
        output(|address| call!(hipMalloc(address, bytes)))
    }

    unsafe fn free(&self, address: *mut c_void) -> Result<()> {
        call!(hipFree(address))
    }

    unsafe fn copy(
        &self,
        to: *mut c_void,
        from: *const c_void,
        bytes: usize,
        stream: Handle,
    ) -> Result<()> {
        call!(hipMemcpyAsync(
            to,
            from,
            bytes,
            sys::hipMemcpyKind::hipMemcpyDefault,
            stream.cast()
        ))
    }

    unsafe fn fill(&self, to: *mut c_void, byte: u8, bytes: usize, stream: Handle) -> Result<()> {
        call!(hipMemsetAsync(to, byte.into(), bytes, stream.cast()))
    }

    fn create_stream(&self) -> Result<Handle> {
        let flags = sys::hipStreamNonBlocking;
        let stream: sys::hipStream_t =
            output(|stream| call!(hipStreamCreateWithFlags(stream, flags)))?;
        Ok(stream.cast())
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        call!(hipStreamDestroy(stream.cast()))
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        call!(hipStreamSynchronize(stream.cast()))
    }

    unsafe fn pin(&self, address: *mut c_void, bytes: usize) -> Result<*mut c_void> {
        call!(hipHostRegister(
            address,
            bytes,
            sys::hipHostRegisterPortable | sys::hipHostRegisterMapped
        ))?;
        output(|mapped| call!(hipHostGetDevicePointer(mapped, address, 0)))
    }

    unsafe fn unpin(&self, address: *mut c_void) -> Result<()> {
        call!(hipHostUnregister(address))
    }

    fn reach(&self, device: usize, peer: usize) -> Result<bool> {
        let can_reach: i32 =
            output(|can| call!(hipDeviceCanAccessPeer(can, device as i32, peer as i32)))?;
        if can_reach == 0 {
            return Ok(false);
        }
        let status = status!(hipDeviceEnablePeerAccess(peer as i32, 0));
        if status != hipError_t::hipErrorPeerAccessAlreadyEnabled as u32 {
            check("hipDeviceEnablePeerAccess", status)?;
        }
        Ok(true)
    }

    fn create_event(&self) -> Result<Handle> {
        let event: sys::hipEvent_t = output(|event| call!(hipEventCreate(event)))?;
        Ok(event.cast())
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        call!(hipEventDestroy(event.cast()))
    }

    unsafe fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        call!(hipEventRecord(event.cast(), stream.cast()))
    }

    unsafe fn milliseconds(&self, start: Handle, end: Handle) -> Result<f32> {
        call!(hipEventSynchronize(end.cast()))?;
        output(|time| call!(hipEventElapsedTime(time, start.cast(), end.cast())))
    }

    unsafe fn begin_capture(&self, stream: Handle) -> Result<()> {
        call!(hipStreamBeginCapture(
            stream.cast(),
            sys::hipStreamCaptureMode::hipStreamCaptureModeThreadLocal
        ))
    }

    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle> {
        let graph: sys::hipGraph_t =
            output(|graph| call!(hipStreamEndCapture(stream.cast(), graph)))?;
        Ok(graph.cast())
    }

    unsafe fn instantiate(&self, captured: Handle) -> Result<Handle> {
        let graph = captured.cast();
        let no_node = std::ptr::null_mut();
        let no_log = std::ptr::null_mut();
        let ready: sys::hipGraphExec_t =
            output(|ready| call!(hipGraphInstantiate(ready, graph, no_node, no_log, 0)))?;
        Ok(ready.cast())
    }

    unsafe fn destroy_captured(&self, captured: Handle) -> Result<()> {
        call!(hipGraphDestroy(captured.cast()))
    }

    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        call!(hipGraphLaunch(graph.cast(), stream.cast()))
    }

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()> {
        call!(hipGraphExecDestroy(graph.cast()))
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle> {
        let module: sys::hipModule_t =
            output(|module| call!(hipModuleLoadData(module, image.as_ptr().cast())))?;
        Ok(module.cast())
    }

    unsafe fn function(&self, module: Handle, name: &CStr, _: u32) -> Result<Handle> {
        let found: sys::hipFunction_t =
            output(|found| call!(hipModuleGetFunction(found, module.cast(), name.as_ptr())))?;
        Ok(found.cast())
    }

    unsafe fn launch(
        &self,
        function: Handle,
        launch: Launch,
        arguments: *mut *mut c_void,
        stream: Handle,
    ) -> Result<()> {
        let Launch {
            blocks,
            threads,
            shared_bytes,
        } = launch;
        let extra = std::ptr::null_mut();
        call!(hipModuleLaunchKernel(
            function.cast(),
            blocks,
            1,
            1,
            threads,
            1,
            1,
            shared_bytes,
            stream.cast(),
            arguments,
            extra
        ))
    }
}
