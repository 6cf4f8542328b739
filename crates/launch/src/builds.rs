//! A download has each MPI program twice, once for each family of binary interface. This picks the
//! family, and the library, for a rank.

use crate::{Environment, Mpirun, hydra, open_mpi, pals};
use base::{Result, refuse};
use std::path::{Path, PathBuf};

/// The folder, beside the programs, that has a folder of builds for each family.
pub const FOLDER: &str = "builds";
/// It names a family, and overrides the choice.
const VARIABLE: &str = "SHAKEDOWN_MPI";
/// A rank is this many processes below its launcher at most.
const MAX_ANCESTORS: usize = 8;

/// MPIs that share a binary interface.
#[derive(Debug, PartialEq, Eq)]
pub struct Family {
    /// The name of its folder.
    pub name: &'static str,
    /// The names that its library has at different sites.
    pub libraries: &'static [&'static str],
}

/// Open MPI 3 to 5 and HPC-X; then MPICH, Intel MPI, MVAPICH and Cray's MPICH.
pub const FAMILIES: [Family; 2] = [
    Family {
        name: "openmpi",
        libraries: &["libmpi.so.40"],
    },
    Family {
        name: "mpich",
        // Debian's MPICH has the second, and MVAPICH 4 the third.
        libraries: &["libmpi.so.12", "libmpich.so.12", "libmpi.so.0"],
    },
];

/// The build that a rank runs, and the library that it loads.
#[derive(Debug)]
pub struct Choice {
    /// The family's name.
    pub family: &'static str,
    /// A path, or a name that the system's loader finds.
    pub library: PathBuf,
}

/// The families that can work with what started this process.
fn families(environment: &Environment) -> Result<&'static [Family]> {
    let [of_open_mpi, of_mpich] = [&FAMILIES[..1], &FAMILIES[1..]];
    if let Some(name) = environment.get(VARIABLE) {
        return match name.to_lowercase().as_str() {
            "openmpi" => Ok(of_open_mpi),
            "mpich" => Ok(of_mpich),
            _ => refuse!("{VARIABLE} is openmpi or mpich, not {}", base::quoted(name)),
        };
    }
    if environment.has_mark(&open_mpi::LAUNCHER) {
        Ok(of_open_mpi)
    } else if environment.has_mark(&hydra::LAUNCHER) || environment.has_mark(&pals::LAUNCHER) {
        Ok(of_mpich)
    } else {
        Ok(&FAMILIES)
    }
}

/// The program of the MPI's own that started this process, if one did.
fn launcher_above() -> Option<PathBuf> {
    let mut process = std::os::unix::process::parent_id().to_string();
    for _ in 0..MAX_ANCESTORS {
        let program = std::fs::read_link(format!("/proc/{process}/exe")).ok()?;
        let name = program.file_name()?.to_string_lossy();
        if crate::is_helper(&name) || open_mpi::FRONT_ENDS.contains(&&*name) {
            return Some(program);
        }
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        process = parent.trim().to_owned();
    }
    None
}

/// The folders that may hold the libraries of an MPI with this program.
fn folders_beside(program: &Path) -> Vec<PathBuf> {
    let Some(prefix) = program.ancestors().nth(2) else {
        return Vec::new();
    };
    let folders = ["lib", "lib64", "lib/release"];
    folders.map(|folder| prefix.join(folder)).to_vec()
}

/// Picks by the launcher and then by the first library: on `LD_LIBRARY_PATH`, beside the launcher,
/// or else one of which `is_installed` says that the loader finds it.
pub fn choose(environment: &Environment, is_installed: impl Fn(&str) -> bool) -> Result<Choice> {
    let mut families: Vec<&Family> = families(environment)?.iter().collect();
    let path = environment.get("LD_LIBRARY_PATH").unwrap_or_default();
    let mut folders: Vec<PathBuf> = std::env::split_paths(path).collect();
    let launcher = launcher_above().or_else(|| Mpirun::locate()?.canonicalize().ok());
    if let Some(launcher) = &launcher {
        folders.extend(folders_beside(launcher));
        // A distribution may have both families in one folder.
        if launcher.to_string_lossy().contains("hydra") {
            families.reverse();
        }
    }

    let mut candidates = Vec::new();
    for family in families {
        candidates.extend(family.libraries.iter().map(|&name| (family.name, name)));
    }
    for folder in folders.iter().filter(|folder| folder.is_absolute()) {
        for &(family, name) in &candidates {
            let library = folder.join(name);
            if library.exists() {
                return Ok(Choice { family, library });
            }
        }
    }
    for &(family, name) in &candidates {
        if is_installed(name) {
            let library = name.into();
            return Ok(Choice { family, library });
        }
    }
    let names: Vec<&str> = candidates.iter().map(|&(_, name)| name).collect();
    refuse!(
        "found no {} on LD_LIBRARY_PATH, beside the launcher or in the system; load your MPI's \
         module (on a Cray, cray-mpich-abi), or build from source",
        names.join(" or ")
    )
}

/// Cray's library for GPU buffers, if the modules ask for it. `MPI_Init` aborts without it.
pub fn cray_gpu_library(environment: &Environment) -> Option<PathBuf> {
    if environment.get("MPICH_GPU_SUPPORT_ENABLED") != Some("1") {
        return None;
    }
    let target = environment.get("CRAY_ACCEL_TARGET")?;
    let folder = environment.get(&format!("PE_MPICH_GTL_DIR_{target}"))?;
    let name = environment.get(&format!("PE_MPICH_GTL_LIBS_{target}"))?;
    let file = format!("lib{}.so", name.strip_prefix("-l")?);
    Some(Path::new(folder.strip_prefix("-L")?).join(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crays_library_for_gpu_buffers_is_that_of_the_modules_target() {
        let modules = "CRAY_ACCEL_TARGET=amd_gfx90a PE_MPICH_GTL_DIR_amd_gfx90a=-L/gtl/lib \
                       PE_MPICH_GTL_LIBS_amd_gfx90a=-lmpi_gtl_hsa";
        assert_eq!(cray_gpu_library(&Environment::of(modules)), None);
        let enabled = Environment::of(&format!("{modules} MPICH_GPU_SUPPORT_ENABLED=1"));
        let library = cray_gpu_library(&enabled).unwrap();
        assert_eq!(library, Path::new("/gtl/lib/libmpi_gtl_hsa.so"));
    }
}
