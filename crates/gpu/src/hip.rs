//! AMD's HIP runtime, through hip-sys.

use crate::runtime::{Handle, Launch, Properties, Runtime, output, text};
use crate::{Error, Result, Vendor};
use hip_sys::hiprt::{self as sys, hipError_t};
use std::ffi::{CStr, c_char, c_void};

/// hipBLASLt before ROCm 6 has the same function names with other constants.
const OLDEST_VERSION: i32 = 60_000_000;

pub struct Hip;

/// A function of hip-sys, retyped to return its status as a number. The bindings' enum dates from ROCm 5.4, and a
/// newer runtime's code would be an invalid value of it.
trait Numbered {
    type Function;
    fn numbered(self) -> Self::Function;
}

macro_rules! numbered {
    ($([$($argument:ident)*])*) => {$(
        impl<$($argument),*> Numbered for unsafe extern "C" fn($($argument),*) -> hipError_t {
            type Function = unsafe extern "C" fn($($argument),*) -> u32;
            fn numbered(self) -> Self::Function {
                // SAFETY: the enum is `repr(u32)`, and in C both are the same function.
                unsafe { std::mem::transmute::<Self, Self::Function>(self) }
            }
        }
    )*};
}
numbered!([A] [A B] [A B C] [A B C D] [A B C D E] [A B C D E F G H I J K]);

macro_rules! status {
    (@any $argument:expr) => { _ };
    ($function:ident($($argument:expr),*)) => {{
        let function: unsafe extern "C" fn($(status!(@any $argument)),*) -> hipError_t = sys::$function;
        let function = function.numbered();
        // SAFETY: pointers are to live locals, or are the concern of `Runtime`'s caller.
        unsafe { function($($argument),*) }
    }};
}

macro_rules! call {
    ($function:ident $arguments:tt) => { check(stringify!($function), status!($function $arguments)) };
}

fn check(function: &str, status: u32) -> Result<()> {
    type Name<Code> = unsafe extern "C" fn(Code) -> *const c_char;
    if status == hipError_t::hipSuccess as u32 {
        return Ok(());
    }
    // SAFETY: retyped as in `Numbered`. The runtime gives a static string for any code.
    let name = unsafe {
        CStr::from_ptr(std::mem::transmute::<Name<hipError_t>, Name<u32>>(
            sys::hipGetErrorName,
        )(status))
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
        match output(|version| call!(hipRuntimeGetVersion(version)))? {
            OLDEST_VERSION.. => Ok(count as usize),
            old => Err(Error::Failed(format!(
                "HIP {}.{} is too old: ROCm 6 or later is needed",
                old / 10_000_000,
                old / 100_000 % 100
            ))),
        }
    }

    fn properties(&self, device: usize) -> Result<Properties> {
        let (device, processors) = (
            device as i32,
            sys::hipDeviceAttribute_t::hipDeviceAttributeMultiprocessorCount,
        );
        let capability = output(|[major, minor]: &mut [i32; 2]| {
            call!(hipDeviceComputeCapability(major, minor, device))
        })?;
        Ok(Properties {
            name: text(|buffer, length| call!(hipDeviceGetName(buffer, length, device)))?,
            bus_id: text(|buffer, length| call!(hipDeviceGetPCIBusId(buffer, length, device)))?
                .to_lowercase(),
            capability: capability.map(|number| number as u32),
            processors: output::<i32>(|count| {
                call!(hipDeviceGetAttribute(count, processors, device))
            })? as u32,
        })
    }

    fn make_current(&self, device: usize) -> Result<()> {
        call!(hipSetDevice(device as i32))
    }

    fn memory(&self) -> Result<[usize; 2]> {
        output(|[free, total]: &mut [usize; 2]| call!(hipMemGetInfo(free, total)))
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
        output(|stream| call!(hipStreamCreateWithFlags(stream, flags)))
            .map(|stream: sys::hipStream_t| stream.cast())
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
        if output::<i32>(|can| call!(hipDeviceCanAccessPeer(can, device as i32, peer as i32)))? == 0
        {
            return Ok(false);
        }
        match status!(hipDeviceEnablePeerAccess(peer as i32, 0)) {
            status if status == hipError_t::hipErrorPeerAccessAlreadyEnabled as u32 => Ok(true),
            status => check("hipDeviceEnablePeerAccess", status).map(|()| true),
        }
    }

    fn create_event(&self) -> Result<Handle> {
        output(|event| call!(hipEventCreate(event))).map(|event: sys::hipEvent_t| event.cast())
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
        let graph = output(|graph| call!(hipStreamEndCapture(stream.cast(), graph)))?;
        let (no_node, no_log) = (std::ptr::null_mut(), std::ptr::null_mut());
        let ready: sys::hipGraphExec_t =
            output(|ready| call!(hipGraphInstantiate(ready, graph, no_node, no_log, 0)))?;
        call!(hipGraphDestroy(graph)).map(|()| ready.cast())
    }

    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        call!(hipGraphLaunch(graph.cast(), stream.cast()))
    }

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()> {
        call!(hipGraphExecDestroy(graph.cast()))
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle> {
        output(|module| call!(hipModuleLoadData(module, image.as_ptr().cast())))
            .map(|module: sys::hipModule_t| module.cast())
    }

    unsafe fn function(&self, module: Handle, name: &CStr, _: u32) -> Result<Handle> {
        output(|found| call!(hipModuleGetFunction(found, module.cast(), name.as_ptr())))
            .map(|found: sys::hipFunction_t| found.cast())
    }

    unsafe fn launch(
        &self,
        function: Handle,
        launch: Launch,
        arguments: *mut *mut c_void,
        stream: Handle,
    ) -> Result<()> {
        let (
            Launch {
                blocks,
                threads,
                shared_bytes,
            },
            extra,
        ) = (launch, std::ptr::null_mut());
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
