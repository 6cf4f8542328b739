//! Loading the vendors' libraries at run time.

use crate::{Error, Result, Vendor};
use libloading::Library;
use std::path::{Path, PathBuf};

/// The folders in which toolkits and Python environments keep a vendor's libraries, as globs.
fn folders(vendor: Vendor) -> Vec<String> {
    const PIP: &str = "/lib/python3*/site-packages/nvidia/*/lib";
    let folders = match vendor {
        Vendor::Nvidia => vec![
            below("CUDA_HOME", "/lib64"),
            below("CUDA_PATH", "/lib64"),
            Some("/usr/local/cuda/lib64".to_owned()),
            below("VIRTUAL_ENV", PIP),
            below("CONDA_PREFIX", PIP),
        ],
        Vendor::Amd => vec![below("ROCM_PATH", "/lib"), Some("/opt/rocm/lib".to_owned())],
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
fn load(path: &Path) -> Option<&'static Library> {
    // SAFETY: these are the vendor's libraries, whose initialisers may be run.
    let library = unsafe { Library::new(path) }.ok()?;
    Some(Box::leak(Box::new(library)))
}

/// The first of these files on the loader's path, or else in the vendor's usual folders.
pub fn open(vendor: Vendor, names: &[&str]) -> Result<&'static Library> {
    for name in names {
        if let Some(library) = load(Path::new(name)) {
            return Ok(library);
        }
    }
    let folders = folders(vendor);
    for folder in &folders {
        for name in names {
            for path in matching(&format!("{folder}/{name}")) {
                if let Some(library) = load(&path) {
                    if name.contains("nvrtc") {
                        load_nvrtc_builtins(&path);
                    }
                    return Ok(library);
                }
            }
        }
    }
    Err(Error::Unavailable(format!(
        "cannot load {} from LD_LIBRARY_PATH, the system's folders or {}",
        names.join(" or "),
        folders.join(", ")
    )))
}

/// NVRTC opens its built-ins by name alone, which finds them off the loader's path only if they are
/// already open.
fn load_nvrtc_builtins(nvrtc: &Path) {
    if nvrtc.is_absolute()
        && let Some(folder) = nvrtc.parent()
    {
        let folder = glob::Pattern::escape(&folder.to_string_lossy());
        for path in matching(&format!("{folder}/libnvrtc-builtins.so.*")) {
            load(&path);
        }
    }
}

/// One vendor's form of a library that both vendors have.
pub struct Edition {
    /// The names that its file may have, in the order in which they are tried.
    pub files: &'static [&'static str],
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
                let library = $crate::library::open(vendor, Self::edition(vendor).files)?;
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
