//! A topology's text, with what its path and its `Include` lines add to it.

use super::{pattern, slurm_yaml};
use crate::{Error, Result, text};
use std::path::{Path, PathBuf};

/// A file that includes itself would go on for ever.
const MAX_DEPTH: usize = 8;
const MAX_INCLUDES: usize = 10_000;
const MAX_BYTES: usize = 64 << 20;

/// A run of lines from one file.
struct Stretch {
    /// Its first line's number in the whole text.
    start: usize,
    file: PathBuf,
    /// The same line's number in that file.
    line: usize,
}

#[derive(Default)]
pub struct Source {
    pub text: String,
    lines: usize,
    stretches: Vec<Stretch>,
}

impl Source {
    /// Reads `FILE`, or `FILE:NAME` for one of the topologies of a `topology.yaml`.
    pub fn read(path: &Path) -> Result<Self> {
        let mut source = Self::default();
        if !path.exists()
            && let Some((file, name)) = path.to_str().and_then(|path| path.rsplit_once(':'))
            && Path::new(file).is_file()
        {
            source.add(Path::new(file), 0)?;
            if !slurm_yaml::recognises(&source.text) {
                let cause = "only a topology.yaml has topologies to choose from by name";
                return Err(Error::new(cause).in_file(path));
            }
            source.text += &slurm_yaml::choice(name);
        } else {
            source.add(path, 0)?;
        }
        Ok(source)
    }

    fn start_stretch(&mut self, file: &Path, line: usize) {
        self.stretches.push(Stretch {
            start: self.lines + 1,
            file: file.to_owned(),
            line,
        });
    }

    fn add(&mut self, file: &Path, depth: usize) -> Result<()> {
        self.start_stretch(file, 1);
        for (number, line) in (1..).zip(text::read(file)?.lines()) {
            let Some(name) = included(line) else {
                self.text += line;
                self.text.push('\n');
                self.lines += 1;
                continue;
            };
            let is_too_much =
                self.stretches.len() > 2 * MAX_INCLUDES || self.text.len() > MAX_BYTES;
            if depth == MAX_DEPTH || is_too_much {
                let cause = format!(
                    "the includes are past a limit: {MAX_DEPTH} levels, {MAX_INCLUDES} files or {} MiB",
                    MAX_BYTES >> 20
                );
                return Err(Error::new(cause).at(number).in_file(file));
            }
            self.add(&file.with_file_name(name), depth + 1)?;
            self.start_stretch(file, number + 1);
        }
        Ok(())
    }

    /// Gives a refusal of the whole text the file and the line that it came from.
    pub fn locate(&self, error: Error) -> Error {
        let line = error.line_of_text();
        let mut stretches = self.stretches.iter();
        match stretches.rfind(|stretch| line.is_some_and(|line| stretch.start <= line)) {
            Some(stretch) => {
                let line = line.unwrap_or(0) - stretch.start + stretch.line;
                error.moved_to(line).in_file(&stretch.file)
            }
            None => error.in_file(&self.stretches[0].file),
        }
    }
}

/// The file that a line of Slurm's `Include FILE` names.
fn included(line: &str) -> Option<&str> {
    if !line.starts_with(['i', 'I']) {
        return None;
    }
    let found = pattern!(r"^include\s+([^\s#=]+)\s*(#.*)?$").captures(line)?;
    Some(found.get(1)?.as_str())
}
