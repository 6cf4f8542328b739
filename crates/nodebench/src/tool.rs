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
        let (name, output) = (
            command.get_program().to_string_lossy().into_owned(),
            NamedTempFile::new()?,
        );
        println!("# {command:?}");
        command
            .stdin(Stdio::null())
            .stdout(output.as_file().try_clone()?)
            .stderr(output.as_file().try_clone()?);
        Ok(Self {
            child: command
                .spawn()
                .with_context(|| format!("cannot start {name}"))?,
            name,
            output,
        })
    }

    /// Whether it has already ended badly.
    pub fn has_failed(&mut self) -> bool {
        self.child
            .try_wait()
            .ok()
            .flatten()
            .is_some_and(|status| !status.success())
    }

    /// What it has printed.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path()).unwrap_or_default()).into_owned()
    }

    /// Waits for it to succeed, and logs and returns what it printed.
    pub fn finish(&mut self, deadline: Option<Instant>) -> Result<String> {
        while self.child.try_wait()?.is_none()
            && deadline.is_none_or(|deadline| Instant::now() < deadline)
        {
            std::thread::sleep(Duration::from_millis(20));
        }
        let output = self.output();
        output.lines().for_each(|line| println!("#   {line}"));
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
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
