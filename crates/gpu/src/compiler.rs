//! NVRTC and hipRTC.

use crate::library::{Edition, table};
use crate::runtime::{Handle, output};
use crate::{Error, Result, Vendor};
use std::ffi::{CStr, CString, c_char};
use std::ptr::null;

table! {
    struct Compiler;
    nvidia = Edition {
        file: |major| format!("libnvrtc.so.{major}"),
        prefix: "nvrtc",
    };
    amd = Edition {
        file: |major| format!("libhiprtc.so.{major}"),
        prefix: "hiprtc",
    };
    fn create = ["CreateProgram"] (
        program: *mut Handle, source: *const c_char, name: *const c_char,
        headers: i32, contents: *const *const c_char, names: *const *const c_char
    );
    fn compile = ["CompileProgram"] (program: Handle, count: i32, options: *const *const c_char);
    fn log_size = ["GetProgramLogSize"] (program: Handle, bytes: *mut usize);
    fn log = ["GetProgramLog"] (program: Handle, log: *mut c_char);
    fn code_size = ["GetCUBINSize", "GetCodeSize"] (program: Handle, bytes: *mut usize);
    fn code = ["GetCUBIN", "GetCode"] (program: Handle, code: *mut c_char);
    fn destroy = ["DestroyProgram"] (program: *mut Handle);
}

impl Compiler {
    fn error(_: Vendor, function: String, status: i32) -> Error {
        Error::Failed(format!("{function}: status {status}"))
    }
}

/// A source text in the compiler's hands.
struct Program {
    compiler: &'static Compiler,
    handle: Handle,
}

impl Program {
    fn new(compiler: &'static Compiler, source: &CStr) -> Result<Self> {
        let name = c"kernels.cu";
        // SAFETY: the strings outlive the call, and there are no headers.
        let handle = output(|handle| unsafe {
            compiler.create(handle, source.as_ptr(), name.as_ptr(), 0, null(), null())
        })?;
        Ok(Self { compiler, handle })
    }

    fn machine_code(&self, options: &[CString]) -> Result<Vec<u8>> {
        let Self { compiler, handle } = *self;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the strings outlive the calls, and the buffer has the size that the library asked
        // for.
        unsafe {
            compiler.compile(handle, options.len() as i32, options.as_ptr())?;
            let bytes = output(|bytes| compiler.code_size(handle, bytes))?;
            let mut code = vec![0_u8; bytes];
            compiler.code(handle, code.as_mut_ptr().cast())?;
            Ok(code)
        }
    }

    /// The compiler's messages, or nothing if they cannot be had.
    fn log(&self) -> String {
        let Self { compiler, handle } = *self;
        // SAFETY: it only writes the size.
        let bytes = output(|bytes| unsafe { compiler.log_size(handle, bytes) }).unwrap_or(0);
        let mut log = vec![0_u8; bytes + 1];
        // SAFETY: the buffer has the size that the library asked for, and room for a NUL besides.
        let _ = unsafe { compiler.log(handle, log.as_mut_ptr().cast()) };
        let log = String::from_utf8_lossy(&log);
        log.trim_end_matches(['\0', '\n']).to_owned()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the program.
        let _ = unsafe { self.compiler.destroy(&mut self.handle) };
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("source text has no NUL")
}

/// Compiles CUDA C++ that includes nothing to machine code, for an architecture such as `sm_90` or
/// `gfx942`. With no architecture, hipRTC takes the current device's.
///
/// Machine code, unlike PTX, loads on a driver that is older than the compiler.
pub fn compile(vendor: Vendor, source: &str, architecture: Option<&str>) -> Result<Vec<u8>> {
    let compiler = Compiler::load(vendor)?;
    let mut options = vec![c_string("-std=c++17")];
    if let Some(architecture) = architecture {
        let flag = vendor.pick("--gpu-architecture", "--offload-arch");
        options.push(c_string(&format!("{flag}={architecture}")));
    }
    let source = c_string(source);
    let program = Program::new(compiler, &source)?;
    program.machine_code(&options).map_err(|error| {
        let target = architecture.unwrap_or("this GPU");
        let log = program.log();
        Error::Failed(format!("cannot compile for {target}: {error}: {log}"))
    })
}

#[cfg(test)]
#[test]
fn signatures_are_the_headers() {
    for (vendor, header) in [(Vendor::Nvidia, "nvrtc.h"), (Vendor::Amd, "hip/hiprtc.h")] {
        testkit::gpu::check_header(header, &Compiler::assertions(vendor));
    }
}
