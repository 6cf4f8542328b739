//! `shakedown node`.

use anyhow::{Context, Result};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print this node's hardware and software as JSON
    Info {
        /// Write sys_info.json in this folder instead
        #[arg(long, value_name = "DIR")]
        output_dir: Option<PathBuf>,
    },
}

pub fn run(Command::Info { output_dir }: &Command) -> Result<ExitCode> {
    let text = serde_json::to_string_pretty(&nodebench::NodeInfo::here())? + "\n";
    match output_dir {
        None => crate::print(text),
        Some(folder) => {
            std::fs::create_dir_all(folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
            record::replace(&folder.join("sys_info.json"), text)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
