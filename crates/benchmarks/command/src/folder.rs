//! Where a command runs.
//!
//! One whose results are in files runs in a new folder of links to its directory's entries. An
//! earlier run's files cannot then be taken for its own, nor those of a job on another node.

use anyhow::{Context, Error, Result, ensure};
use launch::task::TOKEN_VARIABLE;
use serde::{Deserialize, Serialize};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

const PREFIX: &str = ".shakedown-";
const MAX_LINKS: usize = 1000;

/// A command's directory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Directory {
    /// Its full path.
    pub path: PathBuf,
    /// Whether the config named it. A node that lacks any other runs the command where it is.
    pub is_required: bool,
}

impl Directory {
    fn here(&self) -> Result<&Path> {
        if self.path.is_dir() {
            return Ok(&self.path);
        }
        let host = hardware::machine::host_name();
        ensure!(
            !self.is_required,
            "{host} has no directory {}",
            self.path.display()
        );
        Ok(Path::new("."))
    }

    /// The folder of this process and its ranks, which all have the same token.
    fn own_folder(&self) -> Result<PathBuf> {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let name = format!("{PREFIX}{}", variable(TOKEN_VARIABLE));
        Ok(self.here()?.join(name + &variable(FOLDER_NUMBER)))
    }
}

/// It tells apart the processes that a node starts side by side in the mode `local`.
pub const FOLDER_NUMBER: &str = "SHAKEDOWN_FOLDER";

/// A folder that is removed when dropped.
pub struct OwnFolder {
    path: PathBuf,
    patterns: Vec<glob::Pattern>,
}

impl OwnFolder {
    /// Makes it, with no link to what these patterns match.
    pub fn make(directory: &Directory, files: &[String]) -> Result<Self> {
        let parent = directory.here()?;
        let cannot = || format!("cannot make a folder to run in under {}", parent.display());
        let path = directory.own_folder()?;
        std::fs::create_dir(&path).with_context(cannot)?;
        let patterns = files.iter().map(|text| glob::Pattern::new(text));
        let folder = Self {
            path,
            patterns: patterns.collect::<Result<_, _>>()?,
        };
        let mut links = 0;
        for entry in parent.read_dir().with_context(cannot)? {
            let name = entry?.file_name();
            let text = name.to_string_lossy();
            if text.starts_with(PREFIX) || folder.is_result(&text) {
                continue;
            }
            links += 1;
            ensure!(
                links <= MAX_LINKS,
                "{} has over {MAX_LINKS} entries; give a `directory` with just the inputs",
                parent.display()
            );
            std::os::unix::fs::symlink(Path::new("..").join(&name), folder.path.join(&name))
                .with_context(cannot)?;
        }
        Ok(folder)
    }

    fn is_result(&self, name: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches(name))
    }

    /// The files that the patterns match, in the order of their names.
    pub fn results(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for entry in self.path.read_dir()? {
            let entry = entry?;
            if entry.file_type()?.is_file() && self.is_result(&entry.file_name().to_string_lossy())
            {
                paths.push(entry.path());
            }
        }
        paths.sort();
        Ok(paths)
    }
}

impl Drop for OwnFolder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.path);
    }
}

/// Becomes the program, in its directory. It returns only if that fails.
pub fn enter(directory: &Directory, words: &[String]) -> Result<()> {
    let own = directory.own_folder()?;
    let folder = if own.is_dir() {
        &own
    } else {
        directory.here()?
    };
    std::env::set_current_dir(folder)
        .with_context(|| format!("cannot enter {}", folder.display()))?;
    let (program, arguments) = words.split_first().context("there is no program")?;
    let mut command = std::process::Command::new(program);
    let error = command
        .args(arguments)
        .env("PWD", std::env::current_dir()?)
        .exec();
    let host = hardware::machine::host_name();
    Err(Error::new(error).context(format!("cannot start {program} on {host}")))
}
