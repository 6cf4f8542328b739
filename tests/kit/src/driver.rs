//! Runs `shakedown` in a folder of its own, and reads what it leaves there.

use crate::{Outcome, folder, program};
use record::Fields;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// A folder to run in. Its `bin` comes first on the path.
pub struct WorkDir(TempDir);

impl WorkDir {
    /// A folder with a `config.yaml` of these benchmarks, each on a line of its own from line 3.
    pub fn new(benchmarks: &str) -> Self {
        let mut config = "superbench:\n  benchmarks:\n".to_owned();
        for line in benchmarks.trim().lines() {
            config += &format!("    {}\n", line.trim());
        }
        let dir = Self(folder());
        dir.write("config.yaml", &config);
        dir
    }

    /// A path in the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, which is executable if it is a script.
    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
        let mode = if text.starts_with("#!") { 0o755 } else { 0o644 };
        std::fs::set_permissions(self.path(name), std::fs::Permissions::from_mode(mode)).unwrap();
    }

    /// Reads a file.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).expect(name)
    }

    /// A command for `shakedown` with space-separated arguments, outside any allocation.
    pub fn command(&self, arguments: &str) -> Command {
        let own_path = std::env::var("PATH").unwrap();
        let path = format!("{}:{own_path}", self.path("bin").display());
        let mut command = Command::new(program("shakedown"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path())
            .env_remove("SLURM_JOB_ID")
            .env("PATH", path);
        command
    }

    /// Runs a command to its end.
    pub fn finish(&self, command: &mut Command) -> Outcome {
        Outcome::of(command, self.0.path())
    }

    /// Runs `shakedown` with space-separated arguments to its end.
    pub fn shakedown(&self, arguments: &str) -> Outcome {
        self.finish(&mut self.command(arguments))
    }

    /// Runs `config.yaml` into `out`.
    pub fn run(&self, arguments: &str) -> Outcome {
        self.shakedown(&format!("run -c config.yaml --output-dir out {arguments}"))
    }

    /// The lines of `out/results-summary.jsonl`.
    pub fn summary(&self) -> Vec<Fields> {
        self.summary_of("out")
    }

    /// The same for another folder.
    pub fn summary_of(&self, folder: &str) -> Vec<Fields> {
        self.read(&format!("{folder}/results-summary.jsonl"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

/// Waits up to a minute for something to hold.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never held");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The number of processes that have `MARK=<mark>` in their environment.
pub fn marked(mark: &str) -> usize {
    let wanted = format!("MARK={mark}");
    let mut count = 0;
    for process in std::fs::read_dir("/proc").unwrap().flatten() {
        let environment = std::fs::read(process.path().join("environ")).unwrap_or_default();
        let mut variables = environment.split(|&byte| byte == 0);
        if variables.any(|variable| variable == wanted.as_bytes()) {
            count += 1;
        }
    }
    count
}
