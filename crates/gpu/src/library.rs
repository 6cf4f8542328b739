//! Loading the vendors' libraries at run time.

use crate::{Error, Result, Vendor};
use libloading::Library;
use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The major releases of CUDA and of ROCm that this was written for, newest first.
const CUDA_MAJORS: [u32; 2] = [13, 12];
const ROCM_MAJORS: [u32; 2] = [7, 6];

/// The major release of CUDA that the driver runs, or of the HIP runtime, once that has started.
pub fn running_major(vendor: Vendor) -> &'static OnceLock<u32> {
    static NVIDIA: OnceLock<u32> = OnceLock::new();
    static AMD: OnceLock<u32> = OnceLock::new();
    vendor.pick(&NVIDIA, &AMD)
}

/// The major releases whose libraries work here, best first. NVIDIA's driver also runs older ones,
/// and ROCm's libraries need the runtime of their own.
pub fn usable_majors(vendor: Vendor) -> Vec<u32> {
    match (vendor, running_major(vendor).get()) {
        (Vendor::Nvidia, Some(&major)) => (CUDA_MAJORS[1]..=major).rev().collect(),
        (Vendor::Amd, Some(&major)) => vec![major],
        (_, None) => vendor.pick(CUDA_MAJORS, ROCM_MAJORS).to_vec(),
    }
}

/// The folders in which toolkits and Python environments keep a vendor's libraries, as globs.
fn folders(vendor: Vendor) -> Vec<String> {
    const PIP: &str = "/lib/python3*/site-packages/nvidia/*/lib";
    let fixed = |pattern: &str| Some(pattern.to_owned());
    let folders = match vendor {
        Vendor::Nvidia => vec![
            below("CUDA_HOME", "/lib64"),
            below("CUDA_PATH", "/lib64"),
            // The HPC SDK keeps cuBLAS and NCCL apart from the toolkit.
            below("NVHPC_ROOT", "/cuda/*/lib64"),
            below("NVHPC_ROOT", "/math_libs/*/lib64"),
            below("NVHPC_ROOT", "/comm_libs/nccl/lib"),
            fixed("/usr/local/cuda/lib64"),
            below("VIRTUAL_ENV", PIP),
            below("CONDA_PREFIX", PIP),
            below("CONDA_PREFIX", "/lib"),
            fixed("/usr/local/cuda-*/lib64"),
            fixed("/opt/nvidia/hpc_sdk/*/*/cuda/*/lib64"),
            fixed("/opt/nvidia/hpc_sdk/*/*/math_libs/*/lib64"),
        ],
        Vendor::Amd => vec![
            below("ROCM_PATH", "/lib"),
            fixed("/opt/rocm/lib"),
            below("CONDA_PREFIX", "/lib"),
            fixed("/opt/rocm-*/lib"),
        ],
    };
    folders.into_iter().flatten().collect()
}

/// A glob below the folder that an environment variable names, if it is set.
fn below(variable: &str, pattern: &str) -> Option<String> {
    let folder = std::env::var(variable).ok()?;
    Some(glob::Pattern::escape(&folder) + pattern)
}

/// The files that match a glob. What cannot be read is passed over.
fn matching(pattern: &str) -> Vec<PathBuf> {
    match glob::glob(pattern) {
        Ok(paths) => paths.flatten().collect(),
        Err(_) => Vec::new(),
    }
}

/// Loads a library for good. It is never closed: ROCm's libraries abort when they are opened again.
/// The error is the loader's message.
fn load(path: &Path) -> std::result::Result<&'static Library, String> {
    // SAFETY: these are the vendor's libraries, whose initialisers may be run.
    match unsafe { Library::new(path) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(error) => match error.source() {
            Some(message) => Err(message.to_string()),
            None => Err(error.to_string()),
        },
    }
}

/// The first of these files that loads, from the loader's path or else from the vendor's usual
/// folders. If one is there and none loads, the install is broken, which is a failure.
pub fn open(vendor: Vendor, names: &[impl AsRef<str>]) -> Result<&'static Library> {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    let folders = folders(vendor);
    let mut paths: Vec<PathBuf> = names.iter().map(PathBuf::from).collect();
    for folder in &folders {
        for name in &names {
            paths.extend(matching(&format!("{folder}/{name}")));
        }
    }

    let mut broken = None;
    for path in paths {
        let name = path.to_string_lossy();
        match load(&path) {
            Ok(library) => {
                if name.contains("libnvrtc") {
                    load_nvrtc_builtins(&path);
                }
                return Ok(library);
            }
            // The message starts with the file that the loader could not find, or could not use.
            Err(message) if message.starts_with(&format!("{name}: cannot open shared")) => {}
            Err(message) => {
                broken.get_or_insert(format!("{name} is there, and does not load: {message}"));
            }
        }
    }
    if let Some(message) = broken {
        return Err(Error::Failed(message));
    }
    let mut message = format!(
        "cannot load {} from LD_LIBRARY_PATH, the system's folders or {}",
        names.join(" or "),
        folders.join(", ")
    );
    if let Some(major) = running_major(vendor).get() {
        let release = vendor.pick("the driver runs up to CUDA", "the runtime is of ROCm");
        message += &format!("; {release} {major}");
    }
    Err(Error::Unavailable(message))
}

/// NVRTC opens its built-ins by name alone, which finds them off the loader's path only if they are
/// already open.
fn load_nvrtc_builtins(nvrtc: &Path) {
    if nvrtc.is_absolute()
        && let Some(folder) = nvrtc.parent()
    {
        let folder = glob::Pattern::escape(&folder.to_string_lossy());
        for path in matching(&format!("{folder}/libnvrtc-builtins.so.*")) {
            // NVRTC says so itself if it lacks them.
            let _ = load(&path);
        }
    }
}

/// One vendor's form of a library that both vendors have.
pub struct Edition {
    /// The name of its file in a major release of CUDA or ROCm. A name without a number could be
    /// any release's, so none is tried.
    pub file: fn(u32) -> String,
    /// What the names of all its functions start with.
    pub prefix: &'static str,
}

/// Declares a table of the functions that two vendors' libraries have in common. Each returns 0 for
/// success, and becomes an unsafe method that returns a [`Result`].
///
/// The line `fn destroy = ["Destroy"] (library: Handle);` gives a method `destroy`, which calls
/// the function whose name is the vendor's prefix and then `Destroy`. Where the vendors' names
/// differ, the brackets hold NVIDIA's and then AMD's.
///
/// The table must be given a function `error(vendor, function_name, status) -> Error`.
macro_rules! table {
    (
        struct $table:ident;
        nvidia = $nvidia:expr;
        amd = $amd:expr;
        $(fn $method:ident = $names:tt ($($parameter:ident: $type:ty),*);)*
    ) => {
        struct $table {
            vendor: $crate::Vendor,
            $($method: unsafe extern "C" fn($($type),*) -> i32,)*
        }

        #[allow(clippy::too_many_arguments, dead_code)]
        impl $table {
            /// The vendor's table. Loading is tried once, and its outcome is kept.
            fn load(vendor: $crate::Vendor) -> $crate::Result<&'static Self> {
                use std::sync::OnceLock;
                static NVIDIA: OnceLock<$crate::Result<$table>> = OnceLock::new();
                static AMD: OnceLock<$crate::Result<$table>> = OnceLock::new();
                match vendor.pick(&NVIDIA, &AMD).get_or_init(|| Self::look_up(vendor)) {
                    Ok(table) => Ok(table),
                    Err(error) => Err(error.clone()),
                }
            }

            fn look_up(vendor: $crate::Vendor) -> $crate::Result<Self> {
                let majors = $crate::library::usable_majors(vendor);
                let mut files: Vec<String> = majors.into_iter().map(Self::edition(vendor).file).collect();
                files.dedup();
                let library = $crate::library::open(vendor, &files)?;
                $(
                    let name = Self::name(vendor, &$names);
                    // SAFETY: a test holds each signature against the vendors' headers.
                    let Ok($method) = (unsafe { library.get(name.as_str()) }) else {
                        let cause = format!("the library is too old: it has no {name}");
                        return Err($crate::Error::Unavailable(cause));
                    };
                )*
                Ok(Self { vendor, $($method: *$method,)* })
            }

            fn edition(vendor: $crate::Vendor) -> $crate::library::Edition {
                vendor.pick($nvidia, $amd)
            }

            /// `names` holds the name after the prefix: one for both vendors, or one for each.
            fn name(vendor: $crate::Vendor, names: &[&str]) -> String {
                let name = match *names {
                    [nvidia, amd] => vendor.pick(nvidia, amd),
                    _ => names[0],
                };
                format!("{}{name}", Self::edition(vendor).prefix)
            }

            $(unsafe fn $method(&self, $($parameter: $type),*) -> $crate::Result<()> {
                // SAFETY: the arguments are the caller's concern.
                let status = unsafe { (self.$method)($($parameter),*) };
                if status == 0 {
                    return Ok(());
                }
                Err(Self::error(self.vendor, Self::name(self.vendor, &$names), status))
            })*

            /// C++ assertions that the vendor's header gives each function these kinds of
            /// parameter.
            #[cfg(test)]
            fn assertions(vendor: $crate::Vendor) -> String {
                let mut text = String::new();
                $(
                    let name = Self::name(vendor, &$names);
                    text += &testkit::gpu::signature(&name, &[$(stringify!($type)),*]);
                )*
                text
            }
        }
    };
}
pub(crate) use table;
