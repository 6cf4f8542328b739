//! NVIDIA's driver API, through cudarc.

use crate::runtime::{Handle, Launch, Properties, Runtime, output, text};
use crate::{Error, Result, Vendor};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use std::ffi::{CStr, c_void};
use std::sync::Mutex;

pub struct Cuda;

/// The primary context of each device that has been used. The MPI library shares it, so it is kept to the end.
static CONTEXTS: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: `start` found the library. Pointers are to live locals, or are the concern of `Runtime`'s caller.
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

impl Runtime for Cuda {
    fn vendor(&self) -> Vendor {
        Vendor::Nvidia
    }

    fn start(&self) -> Result<usize> {
        // SAFETY: it only tries to load the driver. Any other call would panic without it.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::Unavailable(
                "NVIDIA's driver, libcuda.so.1, was not found".to_owned(),
            ));
        }
        // SAFETY: the library is there.
        let count = match unsafe { sys::cuInit(0) } {
            CUresult::CUDA_ERROR_NO_DEVICE => 0,
            CUresult::CUDA_ERROR_STUB_LIBRARY => {
                let cause =
                    "libcuda.so is the toolkit's stub: take its `stubs` folder off LD_LIBRARY_PATH"
                        .to_owned();
                let has_driver = std::path::Path::new("/dev/nvidiactl").exists();
                return Err(if has_driver {
                    Error::Failed(cause)
                } else {
                    Error::Unavailable(cause)
                });
            }
            status => check("cuInit", status)
                .and_then(|()| output(|count| call!(cuDeviceGetCount(count))))?,
        };
        let none = || {
            Error::Unavailable(
                "NVIDIA's driver shows no device (see CUDA_VISIBLE_DEVICES)".to_owned(),
            )
        };
        Some(count as usize)
            .filter(|&count| count > 0)
            .ok_or_else(none)
    }

    fn properties(&self, device: usize) -> Result<Properties> {
        let device = handle(device)?;
        let number = |which| {
            output(|value| call!(cuDeviceGetAttribute(value, which, device))).map(|n: i32| n as u32)
        };
        Ok(Properties {
            name: text(|buffer, length| call!(cuDeviceGetName(buffer, length, device)))?,
            bus_id: text(|buffer, length| call!(cuDeviceGetPCIBusId(buffer, length, device)))?
                .to_lowercase(),
            capability: [
                number(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                number(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ],
            processors: number(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        })
    }

    fn make_current(&self, device: usize) -> Result<()> {
        let context = context(device)?;
        call!(cuCtxSetCurrent(context))
    }

    fn memory(&self) -> Result<[usize; 2]> {
        output(|[free, total]: &mut [usize; 2]| call!(cuMemGetInfo_v2(free, total)))
    }

    fn allocate(&self, bytes: usize) -> Result<*mut c_void> {
        output(|address| call!(cuMemAlloc_v2(address, bytes)))
            .map(|address: u64| address as *mut c_void)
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
        output(|stream| call!(cuStreamCreate(stream, flags)))
            .map(|stream: sys::CUstream| stream.cast())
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
        output(|mapped| call!(cuMemHostGetDevicePointer_v2(mapped, address, 0)))
            .map(|mapped: u64| mapped as *mut c_void)
    }

    unsafe fn unpin(&self, address: *mut c_void) -> Result<()> {
        call!(cuMemHostUnregister(address))
    }

    fn reach(&self, device: usize, peer: usize) -> Result<bool> {
        let (own, other, context) = (handle(device)?, handle(peer)?, context(peer)?);
        if output::<i32>(|can| call!(cuDeviceCanAccessPeer(can, own, other)))? == 0 {
            return Ok(false);
        }
        // SAFETY: the context is kept to the end.
        match unsafe { sys::cuCtxEnablePeerAccess(context, 0) } {
            CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(true),
            status => check("cuCtxEnablePeerAccess", status).map(|()| true),
        }
    }

    fn create_event(&self) -> Result<Handle> {
        output(|event| call!(cuEventCreate(event, 0))).map(|event: sys::CUevent| event.cast())
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        call!(cuEventDestroy_v2(event.cast()))
    }

    unsafe fn record(&self, event: Handle, stream: Handle) -> Result<()> {
        call!(cuEventRecord(event.cast(), stream.cast()))
    }

    unsafe fn milliseconds(&self, start: Handle, end: Handle) -> Result<f32> {
        type Elapsed = unsafe extern "C" fn(*mut f32, Handle, Handle) -> CUresult;
        static ELAPSED: std::sync::OnceLock<Option<Elapsed>> = std::sync::OnceLock::new();
        // SAFETY: that is its signature. cudarc binds only its second version, which drivers before CUDA 12.8 lack.
        let elapsed = ELAPSED.get_or_init(|| unsafe {
            sys::culib()
                .get("cuEventElapsedTime")
                .ok()
                .map(|found| *found)
        });
        let elapsed = elapsed
            .ok_or_else(|| Error::Failed("the driver has no cuEventElapsedTime".to_owned()))?;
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
        let graph = output(|graph| call!(cuStreamEndCapture(stream.cast(), graph)))?;
        let ready: sys::CUgraphExec =
            output(|ready| call!(cuGraphInstantiateWithFlags(ready, graph, 0)))?;
        call!(cuGraphDestroy(graph)).map(|()| ready.cast())
    }

    unsafe fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        call!(cuGraphLaunch(graph.cast(), stream.cast()))
    }

    unsafe fn destroy_graph(&self, graph: Handle) -> Result<()> {
        call!(cuGraphExecDestroy(graph.cast()))
    }

    unsafe fn load_module(&self, image: &[u8]) -> Result<Handle> {
        output(|module| call!(cuModuleLoadData(module, image.as_ptr().cast())))
            .map(|module: sys::CUmodule| module.cast())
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
        let (
            Launch {
                blocks,
                threads,
                shared_bytes,
            },
            extra,
        ) = (launch, std::ptr::null_mut());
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
    if let Some(&(_, context)) = contexts.iter().find(|(known, _)| *known == device) {
        return Ok(context as sys::CUcontext);
    }
    let handle = handle(device)?;
    let context: sys::CUcontext =
        output(|context| call!(cuDevicePrimaryCtxRetain(context, handle)))?;
    contexts.push((device, context as usize));
    Ok(context)
}
