//! In a download, each MPI program's name is a link to this. It becomes the build that suits the
//! site's MPI, so nothing of it is left when that measures.

use anyhow::{Context, Result};
use launch::{Environment, builds};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const REFUSED: u8 = 2;

#[allow(unsafe_code)]
fn is_installed(library: &str) -> bool {
    // SAFETY: this is an MPI's library, whose initialisers the program would run next.
    let loaded = unsafe { libloading::Library::new(library) };
    // Some cannot be unloaded, and this process is about to be replaced.
    loaded.map(std::mem::forget).is_ok()
}

/// Returns only if it fails.
fn start(name: &str) -> Result<()> {
    let environment = Environment::capture();
    let choice = builds::choose(&environment, is_installed)?;
    let folder = std::env::current_exe()?.with_file_name(builds::FOLDER);
    let program = match name {
        "exec.cpu" | "exec.gpu" => folder.join(choice.family).join("sparkler"),
        _ => folder.join(choice.family).join(name),
    };

    // The library's name differs between sites, so the loader gets the very file. A profiler that
    // the user preloads stays in front of it.
    let mut preloads: Vec<PathBuf> = Vec::from_iter(environment.get("LD_PRELOAD").map(Into::into));
    preloads.push(choice.library);
    preloads.extend(builds::cray_gpu_library(&environment));
    let preloads: Vec<_> = preloads.iter().map(|path| path.as_os_str()).collect();

    let mut arguments = std::env::args_os();
    let error = Command::new(&program)
        .arg0(arguments.next().unwrap_or_default())
        .args(arguments)
        .env("LD_PRELOAD", preloads.join(":".as_ref()))
        .exec();
    Err(error).with_context(|| format!("cannot start {}", program.display()))
}

fn main() -> ExitCode {
    let called = std::env::args_os().next().unwrap_or_default();
    let name = Path::new(&called).file_name().unwrap_or_default();
    let name = name.to_string_lossy();
    if let Err(error) = start(&name) {
        eprintln!("{name}: {error:#}");
    }
    ExitCode::from(REFUSED)
}
