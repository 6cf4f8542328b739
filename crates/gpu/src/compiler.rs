//! NVRTC and hipRTC.

use crate::library::table;
use crate::runtime::{Handle, output};
use crate::{Error, Result, Vendor};
use std::ffi::{CString, c_char};
use std::ptr::null;

table! {
    Compiler,
    [&["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"], &["libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so"]],
    ["nvrtc", "hiprtc"];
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

/// Compiles CUDA C++ that includes nothing to machine code, for an architecture such as `sm_90` or `gfx942`.
/// With no architecture, hipRTC takes the current device's.
///
/// Machine code, unlike PTX, loads on a driver that is older than the compiler.
pub fn compile(vendor: Vendor, source: &str, architecture: Option<&str>) -> Result<Vec<u8>> {
    let library = Compiler::load(vendor)?;
    let text = |text: &str| CString::new(text).expect("source text has no NUL");
    let target = architecture.map(|name| {
        format!(
            "{}={name}",
            vendor.pick("--gpu-architecture", "--offload-arch")
        )
    });
    let options = Vec::from_iter(
        ["-std=c++17".to_owned()]
            .into_iter()
            .chain(target)
            .map(|option| text(&option)),
    );
    let (source, pointers) = (
        text(source),
        Vec::from_iter(options.iter().map(|option| option.as_ptr())),
    );
    // SAFETY: the strings outlive the calls, and each buffer has the size that the library asked for.
    unsafe {
        let mut program = output(|program| {
            library.create(
                program,
                source.as_ptr(),
                c"kernels.cu".as_ptr(),
                0,
                null(),
                null(),
            )
        })?;
        let code = library
            .compile(program, pointers.len() as i32, pointers.as_ptr())
            .and_then(|()| {
                let mut code = vec![0_u8; output(|bytes| library.code_size(program, bytes))?];
                library
                    .code(program, code.as_mut_ptr().cast())
                    .map(|()| code)
            });
        let mut log = vec![0_u8; output(|bytes| library.log_size(program, bytes)).unwrap_or(0) + 1];
        let _ = (
            library.log(program, log.as_mut_ptr().cast()),
            library.destroy(&mut program),
        );
        code.map_err(|error| {
            let (target, log) = (
                architecture.unwrap_or("this GPU"),
                String::from_utf8_lossy(&log),
            );
            Error::Failed(format!(
                "cannot compile for {target}: {error}: {}",
                log.trim_end_matches(['\0', '\n'])
            ))
        })
    }
}

#[cfg(test)]
#[test]
fn signatures_are_the_headers() {
    for (vendor, header) in [(Vendor::Nvidia, "nvrtc.h"), (Vendor::Amd, "hip/hiprtc.h")] {
        testkit::gpu::check_header(header, &Compiler::assertions(vendor));
    }
}
