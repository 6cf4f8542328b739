//! Intel MPI. Its mpiexec descends from Hydra, and gives some of Hydra's flags another meaning.

use crate::{Environment, HOST_FILE, MpiJob, Mpirun, Process, hydra};
use std::path::PathBuf;

/// It names Slurm's PMI library, without which each rank under srun is a world of its own.
const PMI_LIBRARY: &str = "I_MPI_PMI_LIBRARY";

pub fn recognises(mpirun: &Mpirun) -> bool {
    mpirun.version.contains("Intel")
}

/// Adds mpirun's words to a process, and returns the text of its host file.
pub fn start(job: &MpiJob, mpirun: &str, process: &mut Process) -> String {
    // With `-f` it would ignore the counts, and fill the first node's cores.
    process.args([mpirun, "-wdir", "/", "-machinefile"]);
    process.input("", HOST_FILE);
    process.args(["-n", &job.ranks().to_string()]);
    // It ignores `-bind-to`.
    if job.binds_to_cores {
        job.set_unless_given(process, "I_MPI_PIN_DOMAIN", "core");
    } else {
        job.set_unless_given(process, "I_MPI_PIN", "off");
    }
    hydra::host_file(job)
}

/// The variables with which its ranks find each other under srun, unless the user has set them.
pub fn settings_for_srun(environment: &Environment) -> Vec<(String, String)> {
    if environment.get(PMI_LIBRARY).is_some() {
        return Vec::new();
    }
    let Some(library) = slurms_pmi2_library() else {
        return Vec::new();
    };
    vec![
        (PMI_LIBRARY.to_owned(), library.display().to_string()),
        ("I_MPI_PMI".to_owned(), "pmi2".to_owned()),
    ]
}

/// The library that is installed with the srun on the path.
fn slurms_pmi2_library() -> Option<PathBuf> {
    let srun = which::which("srun").ok()?.canonicalize().ok()?;
    let prefix = srun.parent()?.parent()?;
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = ["lib64", "lib", "lib64/slurm", &multiarch];
    let mut files = folders
        .iter()
        .map(|folder| prefix.join(folder).join("libpmi2.so.0"));
    files.find(|file| file.exists())
}
