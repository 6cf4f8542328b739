//! Loading the vendors' libraries at run time.

use crate::{Error, Result, Vendor};
use libloading::Library;
use std::path::PathBuf;

/// Where toolkits and Python environments keep a vendor's libraries, as (variable or empty, pattern).
fn folders(vendor: Vendor) -> Vec<String> {
    let pip = "/lib/python3*/site-packages/nvidia/*/lib";
    let nvidia = [
        ("CUDA_HOME", "/lib64"),
        ("CUDA_PATH", "/lib64"),
        ("", "/usr/local/cuda/lib64"),
        ("VIRTUAL_ENV", pip),
        ("CONDA_PREFIX", pip),
    ];
    let places: &[_] = vendor.pick(&nvidia, &[("ROCM_PATH", "/lib"), ("", "/opt/rocm/lib")]);
    let prefix = |variable: &str| {
        if variable.is_empty() {
            Some(String::new())
        } else {
            std::env::var(variable).ok()
        }
    };
    places
        .iter()
        .filter_map(|(variable, pattern)| Some(glob::Pattern::escape(&prefix(variable)?) + pattern))
        .collect()
}

/// The first of these files on the loader's path, or else in the vendor's usual folders.
///
/// It is never closed: ROCm's libraries abort when they are opened again.
pub fn open(vendor: Vendor, names: &[&str]) -> Result<&'static Library> {
    let folders = folders(vendor);
    let patterns = folders
        .iter()
        .flat_map(|folder| names.iter().map(move |name| format!("{folder}/{name}")));
    let found = patterns.flat_map(|pattern| glob::glob(&pattern).into_iter().flatten().flatten());
    // SAFETY: these are the vendor's libraries, whose initialisers may be run.
    let load = |path: PathBuf| {
        unsafe { Library::new(&path) }
            .ok()
            .map(|library| (library, path))
    };
    let Some((library, path)) = names.iter().map(PathBuf::from).chain(found).find_map(load) else {
        let (names, folders) = (names.join(" or "), folders.join(", "));
        return Err(Error::Unavailable(format!(
            "cannot load {names} from LD_LIBRARY_PATH, the system's folders or {folders}"
        )));
    };
    // NVRTC opens its built-ins by name alone, which finds them off the loader's path only if they are already open.
    if let Some(folder) = path
        .parent()
        .filter(|_| path.is_absolute() && names[0].contains("nvrtc"))
    {
        let pattern = format!(
            "{}/libnvrtc-builtins.so.*",
            glob::Pattern::escape(&folder.to_string_lossy())
        );
        glob::glob(&pattern)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(load)
            .for_each(std::mem::forget);
    }
    Ok(Box::leak(Box::new(library)))
}

/// Declares a table of the functions that two vendors' libraries have in common. Each returns 0 for success, and
/// becomes an unsafe method that returns a [`Result`].
macro_rules! table {
    ($table:ident, $files:expr, $prefixes:expr; $(fn $method:ident = $names:tt ($($parameter:ident: $type:ty),*);)*) => {
        struct $table {
            vendor: $crate::Vendor,
            $($method: unsafe extern "C" fn($($type),*) -> i32,)*
        }

        #[allow(clippy::too_many_arguments, dead_code)]
        impl $table {
            fn load(vendor: $crate::Vendor) -> $crate::Result<&'static Self> {
                static TABLES: [std::sync::OnceLock<$crate::Result<$table>>; 2] = [const { std::sync::OnceLock::new() }; 2];
                let load = || {
                    let files: [&[&str]; 2] = $files;
                    let library = $crate::library::open(vendor, files[vendor as usize])?;
                    Ok(Self { vendor, $($method: {
                        let name = Self::name(vendor, &$names);
                        // SAFETY: a test holds each signature against the vendors' headers.
                        let found = unsafe { library.get(name.as_str()) };
                        *found.map_err(|_| $crate::Error::Unavailable(format!("the library is too old: it has no {name}")))?
                    },)* })
                };
                TABLES[vendor as usize].get_or_init(load).as_ref().map_err(Clone::clone)
            }

            /// `names` holds the name after the prefix: one for both vendors, or one for each.
            fn name(vendor: $crate::Vendor, names: &[&str]) -> String {
                format!("{}{}", $prefixes[vendor as usize], names[vendor as usize % names.len()])
            }

            $(unsafe fn $method(&self, $($parameter: $type),*) -> $crate::Result<()> {
                // SAFETY: the caller's concern.
                match unsafe { (self.$method)($($parameter),*) } {
                    0 => Ok(()),
                    status => Err(Self::error(self.vendor, Self::name(self.vendor, &$names), status)),
                }
            })*

            /// C++ assertions that the vendor's header gives each function these kinds of parameter.
            #[cfg(test)]
            fn assertions(vendor: $crate::Vendor) -> String {
                [$(testkit::gpu::signature(&Self::name(vendor, &$names), &[$(stringify!($type)),*]),)*].concat()
            }
        }
    };
}
pub(crate) use table;
