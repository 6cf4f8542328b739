//! Runs Shakedown's programs under a real `mpirun`, for tests.
//!
//! `MPIRUN` and `MPICC` choose the MPI, as they do for the scripts.

pub mod cluster;
pub mod disk;
pub mod driver;
pub mod fleet;
pub mod gpu;
pub mod node;

use record::Record;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use tempfile::TempDir;

/// Two leaves of four hosts, `n1` to `n8`.
pub const TREE: &str = include_str!("../../../getranks/examples/tree.conf");

/// With these Open MPI runs as root, starts more ranks than there are cores, and ends a job at
/// once.
pub const OPEN_MPI_SETTINGS: [(&str, &str); 5] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
];

/// Jobs take turns, so that one's spinning ranks do not starve another's.
static TURN: Mutex<()> = Mutex::new(());

/// Says that a test did not run, in a way that the test runner does not hide.
pub fn skipped(what: &str) {
    let _ = writeln!(std::io::stderr(), "SKIPPED {what}");
}

/// Runs a command that must succeed.
#[track_caller]
pub fn succeed(command: &mut Command) {
    let status = command.status().unwrap();
    assert!(status.success(), "{command:?} failed with {status}");
}

/// An empty folder that is removed when dropped.
pub fn folder() -> TempDir {
    tempfile::tempdir().unwrap()
}

/// Another package's program, which `cargo test --workspace` has built.
pub fn program(name: &str) -> PathBuf {
    // A test is in the folder `deps`, which is beside the programs.
    let test = std::env::current_exe().unwrap();
    let deps = test.parent().unwrap();
    let path = deps.parent().unwrap().join(name);
    assert!(path.exists(), "{name} is not built: test with --workspace");
    path
}

/// A path under `SHAKEDOWN_CORPUS`. Without that, says that the test was skipped.
pub fn in_corpus(path: &str) -> Option<PathBuf> {
    let Some(corpus) = std::env::var_os("SHAKEDOWN_CORPUS") else {
        skipped(&format!("{path}: SHAKEDOWN_CORPUS is not set"));
        return None;
    };
    Some(Path::new(&corpus).join(path))
}

/// Builds `tests/faults.c` in a folder, and gives the library's path.
pub fn fault_library(folder: &Path) -> PathBuf {
    let library = folder.join("faults.so");
    let mut compiler = Command::new(std::env::var("MPICC").unwrap_or("mpicc".into()));
    compiler
        .args(["-shared", "-fPIC", "-O2", "-Wall", "-Werror", "-o"])
        .arg(&library)
        .arg(in_repository("tests/faults.c"));
    succeed(&mut compiler);
    library
}

/// Builds `tests/faulty_blas.c` in a folder, and gives the library's path. Without OpenBLAS, says
/// that the test was skipped.
pub fn faulty_blas(folder: &Path) -> Option<String> {
    if !cluster::can(
        "/sbin/ldconfig -p | grep libopenblas.so.0",
        "a faulty BLAS: it needs OpenBLAS",
    ) {
        return None;
    }
    let library = folder.join("faulty_blas.so");
    let mut compiler = Command::new("cc");
    compiler
        .args(["-shared", "-fPIC", "-O2", "-Wall", "-Werror", "-o"])
        .arg(&library);
    succeed(
        compiler
            .arg(in_repository("tests/faulty_blas.c"))
            .arg("-ldl"),
    );
    Some(library.display().to_string())
}

/// Whether the tests' MPI is Open MPI.
pub fn is_open_mpi() -> bool {
    let mut command = Command::new("sh");
    command
        .args(["-c", cluster::OPEN_MPI])
        .output()
        .unwrap()
        .status
        .success()
}

/// A path in the repository.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// A job, with a folder of its own to run in.
pub struct Job {
    program: String,
    /// For each rank, the name that it takes as its host's, if it is given one.
    hosts: Vec<Option<String>>,
    arguments: Vec<String>,
    environment: Vec<String>,
    folder: TempDir,
}

impl Job {
    /// A job of so many ranks on this machine.
    pub fn new(program: &str, ranks: usize) -> Self {
        Self {
            program: program.to_owned(),
            hosts: vec![None; ranks],
            arguments: Vec::new(),
            environment: Vec::new(),
            folder: folder(),
        }
    }

    /// A rank for each of these space-separated names, which it takes as its host's.
    pub fn on_hosts(program: &str, hosts: &str) -> Self {
        Self {
            hosts: hosts.split(' ').map(|host| Some(host.to_owned())).collect(),
            ..Self::new(program, 0)
        }
    }

    /// Adds space-separated arguments.
    pub fn args(mut self, arguments: &str) -> Self {
        self.arguments
            .extend(arguments.split_whitespace().map(str::to_owned));
        self
    }

    /// Sets a variable for every rank. A second `LD_PRELOAD` adds to the first.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        if name == "LD_PRELOAD" {
            for setting in &mut self.environment {
                if setting.starts_with("LD_PRELOAD=") {
                    *setting += &format!(":{value}");
                    return self;
                }
            }
        }
        self.environment.push(format!("{name}={value}"));
        self
    }

    /// Gives each host two of the stand-in's GPUs; `None` when the stand-in cannot be built.
    pub fn on_stand_in(mut self, back_end: &str) -> Option<Self> {
        for (name, value) in gpu::stand_in(back_end)? {
            self = self.env(name, &value);
        }
        Some(self)
    }

    /// Writes a file in the job's folder.
    pub fn file(self, name: &str, text: &str) -> Self {
        std::fs::write(self.folder.path().join(name), text).unwrap();
        self
    }

    /// Gives the job [`TREE`] as its topology.
    pub fn on_tree(self) -> Self {
        self.file("topology.conf", TREE)
            .args("--topology topology.conf")
    }

    /// Injects one of the faults of `tests/faults.c` through MPI's profiling interface.
    pub fn fault(self, fault: &str) -> Self {
        let library = fault_library(self.folder.path());
        self.env("LD_PRELOAD", library.to_str().unwrap())
            .env("FAULT", fault)
    }

    /// Runs the job to its end, asking for a record unless the arguments already do.
    pub fn run(mut self) -> Outcome {
        if !self.arguments.iter().any(|argument| argument == "--json") {
            self = self.args("--json record.json");
        }
        let mpirun = std::env::var("MPIRUN").unwrap_or("mpirun".into());
        let mut command = Command::new("timeout");
        command.args(["--kill-after=10", "120", &mpirun]);
        // Each rank is an application of its own, so that it can have its own variables.
        for (rank, host) in self.hosts.iter().enumerate() {
            if rank > 0 {
                command.arg(":");
            }
            command.args(["-n", "1", "env"]).args(&self.environment);
            if let Some(host) = host {
                command.arg(format!("SHAKEDOWN_HOST={host}"));
            }
            command.arg(&self.program).args(&self.arguments);
        }
        command
            .envs(OPEN_MPI_SETTINGS)
            .env_remove("SHAKEDOWN_PLACEMENT");
        Outcome::of(&mut command, self.folder.path())
    }
}

/// How a job ended.
#[derive(Debug)]
pub struct Outcome {
    /// The launcher's exit status.
    pub status: i32,
    /// What it printed.
    pub stdout: String,
    /// Its messages, and the launcher's.
    pub stderr: String,
    /// Its `record.json`, if it wrote one.
    pub record: Option<Record>,
}

impl Outcome {
    /// Runs a command in a folder.
    pub fn of(command: &mut Command, folder: &Path) -> Self {
        let _turn = TURN.lock();
        let output = command
            .current_dir(folder)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let record_file = folder.join("record.json");
        let record = if record_file.exists() {
            Some(record::read(&record_file).unwrap())
        } else {
            None
        };
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            record,
        }
    }

    /// The record of a job that must have ended with this status.
    #[track_caller]
    pub fn ended(&self, status: i32) -> &Record {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self.record.as_ref().expect("the job wrote no record")
    }

    /// The stdout of a command that must have ended with this status.
    #[track_caller]
    pub fn printed(&self, status: i32) -> &str {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        &self.stdout
    }

    /// The lines of stdout that are not `#` context.
    pub fn lines(&self) -> Vec<&str> {
        self.stdout
            .lines()
            .filter(|line| !line.starts_with('#'))
            .collect()
    }

    /// Asserts exit status 2, no figures, and this message exactly once.
    #[track_caller]
    pub fn assert_refused(&self, message: &str) {
        assert_eq!(self.status, 2, "{message}: {self:#?}");
        let count = self.stderr.matches(message).count();
        assert_eq!(count, 1, "{message}: {self:#?}");
        assert!(self.record.is_none(), "{self:#?}");
        assert!(self.lines().is_empty(), "{self:#?}");
    }
}
