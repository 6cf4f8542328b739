//! `jobs.jsonl`, which has a line for each finished job.
//!
//! A pattern on a thousand nodes has half a million jobs, so only the lines' places stay in memory.

use super::{Entry, JobKey};
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const FILE: &str = "jobs.jsonl";

/// Where a line is in the file.
#[derive(Clone, Copy)]
struct Line {
    number: usize,
    offset: u64,
    bytes: usize,
}

/// The part of a line that the index needs.
#[derive(Deserialize)]
struct Keyed {
    #[serde(default)]
    key: JobKey,
}

/// The jobs that are done.
pub struct Journal {
    path: PathBuf,
    file: File,
    /// The latest line for each job.
    lines: BTreeMap<JobKey, Line>,
    line_count: usize,
    /// The length of the lines that are whole.
    length: u64,
}

impl Journal {
    /// Opens a folder's journal for reading.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let file = File::open(&path).with_context(|| path.display().to_string())?;
        Self::index(path, file)
    }

    /// Opens or starts a folder's journal, and keeps other runs out of it.
    pub(super) fn open_for_run(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let opened = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path);
        let file = opened.with_context(|| format!("cannot write {}", path.display()))?;
        // Some parallel file systems have no locks, which is no reason to refuse.
        let is_in_use = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        ensure!(!is_in_use, "another run is using {}", folder.display());
        let journal = Self::index(path, file)?;
        journal.file.set_len(journal.length)?;
        Ok(journal)
    }

    fn index(path: PathBuf, file: File) -> Result<Self> {
        let mut reader = BufReader::new(file.try_clone()?);
        let mut journal = Self {
            path,
            file,
            lines: BTreeMap::new(),
            line_count: 0,
            length: 0,
        };
        loop {
            let mut bytes = Vec::new();
            reader.read_until(b'\n', &mut bytes)?;
            // A line that a kill or a full disk cut short is of a job that is not done.
            if !bytes.ends_with(b"\n") {
                return Ok(journal);
            }
            let Keyed { key } = journal.parse(&bytes, journal.line_count + 1)?;
            journal.note_line(key, bytes.len());
        }
    }

    fn parse<'a, T: Deserialize<'a>>(&self, bytes: &'a [u8], number: usize) -> Result<T> {
        serde_json::from_slice(bytes).with_context(|| format!("{}:{number}", self.path.display()))
    }

    fn note_line(&mut self, key: JobKey, bytes: usize) {
        self.line_count += 1;
        self.lines.insert(
            key,
            Line {
                number: self.line_count,
                offset: self.length,
                bytes,
            },
        );
        self.length += bytes as u64;
    }

    fn entry_at(&self, line: Line) -> Result<Entry> {
        let mut bytes = vec![0; line.bytes];
        self.file.read_exact_at(&mut bytes, line.offset)?;
        self.parse(&bytes, line.number)
    }

    /// The latest entry for a job, if it has one.
    pub fn entry(&self, key: JobKey) -> Result<Option<Entry>> {
        self.lines
            .get(&key)
            .map(|&line| self.entry_at(line))
            .transpose()
    }

    /// The latest entry for each job, in the order of the plan.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry>> {
        self.lines.values().map(|&line| self.entry_at(line))
    }

    /// Marks a job as done.
    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        let line = serde_json::to_string(entry)? + "\n";
        if let Err(error) = self.file.write_all(line.as_bytes()) {
            let _ = self.file.set_len(self.length);
            bail!("cannot write {}: {error}", self.path.display());
        }
        self.note_line(entry.key, line.len());
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        Ok(self.file.sync_data()?)
    }
}
