//! `shakedown node`.

use anyhow::{Context, Result};
use nodebench::info::Extent;
use record::NodeInfo;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{self, ExitCode, Stdio};
use std::time::Duration;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print this node's hardware, software and health readings as JSON
    Info {
        /// Write sys_info.json in this folder instead
        #[arg(long, value_name = "DIR")]
        output_dir: Option<PathBuf>,
        #[command(flatten)]
        reading: Reading,
    },
    /// Print the same in one line, for the process that started this one
    #[command(hide = true)]
    Read {
        #[command(flatten)]
        reading: Reading,
        #[arg(long)]
        health_only: bool,
    },
}

/// How a node is read.
#[derive(Clone, Copy, clap::Args)]
pub struct Reading {
    /// Copy to each GPU while its PCIe link is read, since an idle GPU slows its link
    #[arg(long)]
    load_gpus: bool,
    /// A device or a mount is stuck after so long, and a GPU's driver after four times as long
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_SECONDS)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    timeout: u16,
}

const DEFAULT_SECONDS: u16 = 5;

impl Default for Reading {
    fn default() -> Self {
        Self {
            load_gpus: false,
            timeout: DEFAULT_SECONDS,
        }
    }
}

impl Reading {
    /// Describes this node. A thread that is stuck in the kernel keeps its process from ending, so
    /// another process does the reading, and is not waited for.
    pub fn take(self, extent: Extent) -> Result<NodeInfo> {
        let mut command = process::Command::new(std::env::current_exe()?);
        command.args(["node", "read", &format!("--timeout={}", self.timeout)]);
        if self.load_gpus {
            command.arg("--load-gpus");
        }
        if extent == Extent::Health {
            command.arg("--health-only");
        }
        command.stdin(Stdio::null()).stderr(Stdio::null());
        let mut child = command.stdout(Stdio::piped()).spawn()?;

        let stdout = BufReader::new(child.stdout.take().expect("stdout is a pipe"));
        // A driver's library may print lines of its own.
        let mut lines = stdout.lines().map_while(Result::ok);
        let line = lines.find(|line| line.starts_with("{\"hostname\""));
        let _ = child.kill();
        std::thread::spawn(move || child.wait());
        let line = line.context("the process that reads this node ended without an answer")?;
        Ok(serde_json::from_str(&line)?)
    }
}

pub fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::Info {
            output_dir,
            reading,
        } => {
            let text = serde_json::to_string_pretty(&reading.take(Extent::Whole)?)? + "\n";
            match output_dir {
                None => crate::print(text),
                Some(folder) => {
                    std::fs::create_dir_all(folder)
                        .with_context(|| format!("cannot make {}", folder.display()))?;
                    record::replace(&folder.join(record::folder::NODE_INFO), text)?;
                }
            }
        }
        Command::Read {
            reading,
            health_only,
        } => {
            let extent = if *health_only {
                Extent::Health
            } else {
                Extent::Whole
            };
            let limit = Duration::from_secs(reading.timeout.into());
            let info = nodebench::info::here(extent, limit, reading.load_gpus);
            writeln!(std::io::stdout(), "\n{}", serde_json::to_string(&info)?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
