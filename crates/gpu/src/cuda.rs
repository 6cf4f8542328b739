//! NVIDIA's driver API, through cudarc.

use crate::runtime::{Handle, Launch, Properties, Runtime, output, text};
use crate::{Error, Result, Vendor, library};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::{Mutex, OnceLock};

pub struct Cuda;

/// The primary context of each device that has been used. The MPI library shares it, so it is kept
/// to the end. It is held as an address, because a static cannot hold a pointer.
static CONTEXTS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// Calls a function of the driver, and gives its status as a [`Result`] that names the function.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: `start` found the library. Pointers are to live locals, or are the concern of
        // `Runtime`'s caller.
        check(stringify!($function), unsafe { sys::$function($($argument),*) })
    };
}

fn check(function: &str, status: CUresult) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut name = std::ptr::null();
    // SAFETY: the driver gives a static string, or leaves null for a code that it does not know.
    let name = unsafe {
        sys::cuGetErrorName(status, &mut name);
        if name.is_null() {
            c"an unknown error"
        } else {
            CStr::from_ptr(name)
        }
    };
    Err(Error::Failed(format!(
        "{function}: {}",
        name.to_string_lossy()
    )))
}

fn handle(device: usize) -> Result<sys::CUdevice> {
    output(|handle| call!(cuDeviceGet(handle, device as i32)))
}

fn attribute(device: sys::CUdevice, which: Attribute) -> Result<u32> {
    let value: i32 = output(|value| call!(cuDeviceGetAttribute(value, which, device)))?;
    Ok(value as u32)
}

/// The error for a stub in place of the driver. It is a fault only where there is a real driver.
fn stub_error() -> Error {
    let cause = "libcuda.so is the toolkit's stub: take its `stubs` folder off LD_LIBRARY_PATH";
    if std::path::Path::new("/dev/nvidiactl").exists() {
        Error::Failed(cause.to_owned())
    } else {
        Error::Unavailable(cause.to_owned())
    }
}

type ElapsedTime = unsafe extern "C" fn(*mut f32, Handle, Handle) -> CUresult;

/// Finds `cuEventElapsedTime`. cudarc binds only its second version, which drivers before CUDA 12.8
/// lack.
fn find_elapsed_time() -> Option<ElapsedTime> {
    // SAFETY: that is its signature.
    let found = unsafe { sys::culib().get("cuEventElapsedTime") }.ok()?;
    Some(*found)
}

impl Runtime for Cuda {
    fn vendor(&self) -> Vendor {
        Vendor::Nvidia
    }

    fn start(&self) -> Result<usize> {
        // SAFETY: it only tries to load the driver. Any other call would panic without it.
        if !unsafe { sys::is_culib_present() } {
            if let Err(Error::Failed(broken)) = library::open(Vendor::Nvidia, &["libcuda.so.1"]) {
                return Err(Error::Failed(broken));
            }
            return Err(Error::Unavailable(
                "NVIDIA's driver, libcuda.so.1, was not found".to_owned(),
            ));
        }
        // SAFETY: the library is there.
        let count = match unsafe { sys::cuInit(0) } {
            CUresult::CUDA_ERROR_NO_DEVICE => 0,
            CUresult::CUDA_ERROR_STUB_LIBRARY => return Err(stub_error()),
            status => {
                check("cuInit", status)?;
                output(|count| call!(cuDeviceGetCount(count)))?
            }
        };
        if count == 0 {
            return Err(Error::Unavailable(
                "NVIDIA's driver shows no device (see CUDA_VISIBLE_DEVICES)".to_owned(),
            ));
        }
        // The driver gives its version as major × 1000 + minor × 10.
        let version: i32 = output(|version| call!(cuDriverGetVersion(version)))?;
        let major = version as u32 / 1000;
        if major < 12 {
            return Err(Error::Failed(format!(
                "the driver runs only CUDA {major}: one for CUDA 12 or later is needed"
            )));
        }
        library::running_major(Vendor::Nvidia).get_or_init(|| major);
        Ok(count as usize)
    }

    fn properties(&self, device: usize) -> Result<Properties> {
        let device = handle(device)?;
        let name = text(|buffer, length| call!(cuDeviceGetName(buffer, length, device)))?;
        let bus_id = text(|buffer, length| call!(cuDeviceGetPCIBusId(buffer, length, device)))?;
        let major = attribute(
            device,
            Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        )?;
        let minor = attribute(
            device,
            Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )?;
        let processors = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        Ok(Properties {
            name,
            bus_id: bus_id.to_lowercase(),
            capability: [major, minor],
            processors,
        })
    }

    fn identity(&self, device: usize) -> Result<String> {
        let device = handle(device)?;
        let mut uuid = sys::CUuuid { bytes: [0; 16] };
        // Only the second version tells the instances of one GPU apart.
        call!(cuDeviceGetUuid_v2(&mut uuid, device))?;
        Ok(uuid
            .bytes
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect())
    }

    fn peak_memory_rate(&self, device: usize) -> Result<Option<f64>> {
        let device = handle(device)?;
        let kilohertz = attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        let bits = attribute(
            device,
            Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
        )?;
        // The bus moves data on both edges of the clock.
        let rate = 2.0 * 1e3 * f64::from(kilohertz) * f64::from(bits) / 8.0;
        Ok(if rate > 0.0 { Some(rate) } else { None })
    }

    fn make_current(&self, device: usize) -> Result<()> {
        let context = context(device)?;
        call!(cuCtxSetCurrent(context))
    }

    fn memory(&self) -> Result<[usize; 2]> {
        let mut free = 0;
        let mut total = 0;
        call!(cuMemGetInfo_v2(&mut free, &mut total))?;
        Ok([free, total])
    }

    fn allocate(&self, bytes: usize) -> Result<*mut c_void> {
        let address: u64 = output(|address| call!(cuMemAlloc_v2(address, bytes)))?;
        Ok(address as *mut c_void)
    }

    unsafe fn free(&self, address: *mut c_void) -> Result<()> {
        call!(cuMemFree_v2(address as u64))
    }

    unsafe fn copy(
        &self,
        to: *mut c_void,
        from: *const c_void,
        bytes: usize,
        stream: Handle,
    ) -> Result<()> {
        call!(cuMemcpyAsync(to as u64, from as u64, bytes, stream.cast()))
    }

    unsafe fn fill(&self, to: *mut c_void, byte: u8, bytes: usize, stream: Handle) -> Result<()> {
        call!(cuMemsetD8Async(to as u64, byte, bytes, stream.cast()))
    }

    fn create_stream(&self) -> Result<Handle> {
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        let stream: sys::CUstream = output(|stream| call!(cuStreamCreate(stream, flags)))?;
        Ok(stream.cast())
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        call!(cuStreamDestroy_v2(stream.cast()))
    }

    unsafe fn synchronize(&self, stream: Handle) -> Result<()> {
        call!(cuStreamSynchronize(stream.cast()))
    }

    unsafe fn pin(&self, address: *mut c_void, bytes: usize) -> Result<*mut c_void> {
        call!(cuMemHostRegister_v2(
            address,
            bytes,
            sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP
        ))?;
        let mapped: u64 = output(|mapped| call!(cuMemHostGetDevicePointer_v2(mapped, address, 0)))?;
        Ok(mapped as *mut c_void)
    }

    unsafe fn unpin(&self, address: *mut c_void) -> Result<()> {
        call!(cuMemHostUnregister(address))
    }

    fn reach(&self, device: usize, peer: usize) -> Result<bool> {
        let own = handle(device)?;
        let other = handle(peer)?;
        let peer_context = context(peer)?;
        let can_reach: i32 = output(|can| call!(cuDeviceCanAccessPeer(can, own, other)))?;
        if can_reach == 0 {
            return Ok(false);
        }
        // SAFETY: the context is kept to the end.
        let status = unsafe { sys::cuCtxEnablePeerAccess(peer_context, 0) };
        if status != CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED {
            check("cuCtxEnablePeerAccess", status)?;
        }
        Ok(true)
    }

    fn create_event(&self) -> Result<Handle> {
        let event: sys::CUevent = output(|event| call!(cuEventCreate(event, 0)))?;
        Ok(event.cast())
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        call!(cuEventDestroy_v2(event.cast()))
    }

    unsafe fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        call!(cuEventRecord(event.cast(), stream.cast()))
    }

    unsafe fn milliseconds(&self, start: Handle, end: Handle) -> Result<f32> {
        static ELAPSED_TIME: OnceLock<Option<ElapsedTime>> = OnceLock::new();
        let Some(elapsed) = ELAPSED_TIME.get_or_init(find_elapsed_time) else {
            return Err(Error::Failed(
                "the driver has no cuEventElapsedTime".to_owned(),
            ));
        };
        call!(cuEventSynchronize(end.cast()))?;
        // SAFETY: the events are the caller's concern.
        output(|time| check("cuEventElapsedTime", unsafe { elapsed(time, start, end) }))
    }

    unsafe fn begin_capture(&self, stream: Handle) -> Result<()> {
        call!(cuStreamBeginCapture_v2(
            stream.cast(),
            sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        ))
    }

    unsafe fn end_capture(&self, stream: Handle) -> Result<Handle> {
        let graph: sys::CUgraph = output(|graph| call!(cuStreamEndCapture(stream.cast(), graph)))?;
        Ok(graph.cast())
    }

    unsafe fn instantiate(&self, captured: Handle) -> Result<Handle> {
        let ready: sys::CUgraphExec =
            output(|ready| call!(cuGraphInstantiateWithFlags(ready, captured.cast(), 0)))?;
        Ok(ready.cast())
    }

    unsafe fn destroy_captured(&self, captured: Handle) -> Result<()> {
        call!(cuGraphDestroy(captured.cast()))
    }

    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        call!(cuGraphLaunch(graph.cast(), stream.cast()))
    }

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()> {
        call!(cuGraphExecDestroy(graph.cast()))
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle> {
        let module: sys::CUmodule =
            output(|module| call!(cuModuleLoadData(module, image.as_ptr().cast())))?;
        Ok(module.cast())
    }

    unsafe fn function(&self, module: Handle, name: &CStr, shared_bytes: u32) -> Result<Handle> {
        let function: sys::CUfunction =
            output(|found| call!(cuModuleGetFunction(found, module.cast(), name.as_ptr())))?;
        if shared_bytes > 0 {
            let limit = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            call!(cuFuncSetAttribute(function, limit, shared_bytes as i32))?;
        }
        Ok(function.cast())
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
        call!(cuLaunchKernel(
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

fn context(device: usize) -> Result<sys::CUcontext> {
    let mut contexts = CONTEXTS.lock().expect("no thread panics here");
    if let Some(&context) = contexts.get(&device) {
        return Ok(context as sys::CUcontext);
    }
    let handle = handle(device)?;
    let context: sys::CUcontext =
        output(|context| call!(cuDevicePrimaryCtxRetain(context, handle)))?;
    contexts.insert(device, context as usize);
    Ok(context)
}
