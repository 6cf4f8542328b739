//! Why input was refused, and where.

use std::fmt;
use std::path::{Path, PathBuf};

/// A value, or the reason for a refusal.
pub type Result<T> = std::result::Result<T, Error>;

/// A refusal. It prints as `file:line: cause`, with the parts that are known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    file: Option<PathBuf>,
    line: Option<usize>,
    cause: String,
}

impl Error {
    /// A refusal with no place yet.
    pub fn new(cause: impl Into<String>) -> Self {
        Self {
            file: None,
            line: None,
            cause: cause.into(),
        }
    }

    /// Names the line, unless the error already has a line or a file.
    pub fn at(mut self, line: usize) -> Self {
        if self.file.is_none() && self.line.is_none() {
            self.line = Some(line);
        }
        self
    }

    /// The line, as long as the error has no file.
    pub fn line_of_text(&self) -> Option<usize> {
        match self.file {
            Some(_) => None,
            None => self.line,
        }
    }

    /// Names another line.
    pub fn moved_to(mut self, line: usize) -> Self {
        self.line = Some(line);
        self
    }

    /// Adds a remark after the cause.
    pub fn with_remark(mut self, remark: impl fmt::Display) -> Self {
        self.cause += &format!("; {remark}");
        self
    }

    /// Names the file, unless the error already has one.
    pub fn in_file(mut self, file: &Path) -> Self {
        if self.file.is_none() {
            self.file = Some(file.to_owned());
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}

/// Returns from the enclosing function with an [`Error`], whose cause is written as for `format!`.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Error::new(format!($($message)*))) };
}

/// A user's text as it can stand in a message: quoted, escaped and short.
pub fn quoted(text: &str) -> String {
    const MAX_CHARACTERS: usize = 60;
    let short: String = text.chars().take(MAX_CHARACTERS).collect();
    if short.len() < text.len() {
        format!("{short:?}...")
    } else {
        format!("{short:?}")
    }
}
