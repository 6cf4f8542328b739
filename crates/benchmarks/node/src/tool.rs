//! Another program that a benchmark runs.

use anyhow::{Context, Result, bail};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

/// A running program, which is ended when dropped.
pub struct Tool {
    name: String,
    child: Child,
    output: NamedTempFile,
}

impl Tool {
    /// Starts it, and logs its command.
    pub fn start(command: &mut Command) -> Result<Self> {
        let name = command.get_program().to_string_lossy().into_owned();
        let output = NamedTempFile::new()?;
        println!("# {command:?}");
        command
            .stdin(Stdio::null())
            .stdout(output.as_file().try_clone()?)
            .stderr(output.as_file().try_clone()?);
        let child = command
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        Ok(Self {
            name,
            child,
            output,
        })
    }

    /// Whether it has already ended badly.
    pub fn has_failed(&mut self) -> bool {
        match self.child.try_wait() {
            Ok(Some(status)) => !status.success(),
            Ok(None) | Err(_) => false,
        }
    }

    /// What it has printed.
    pub fn output(&self) -> String {
        let bytes = std::fs::read(self.output.path()).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Waits for it to succeed, and logs and returns what it printed.
    pub fn finish(&mut self, deadline: Option<Instant>) -> Result<String> {
        while self.child.try_wait()?.is_none()
            && deadline.is_none_or(|deadline| Instant::now() < deadline)
        {
            std::thread::sleep(Duration::from_millis(20));
        }
        let output = self.output();
        for line in output.lines() {
            println!("#   {line}");
        }
        let last = output
            .lines()
            .map(str::trim)
            .rfind(|line| !line.is_empty())
            .unwrap_or("no output");
        match self.child.try_wait()? {
            Some(status) if status.success() => Ok(output),
            Some(status) => bail!("{} failed ({status}): {last}", self.name),
            None => bail!("{} did not end in time: {last}", self.name),
        }
    }
}

impl Drop for Tool {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}
