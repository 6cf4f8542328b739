//! Puts files' contents into a component, and notes each file that cannot be had.

use record::health::{Component, Counters, Key};
use std::io::ErrorKind;
use std::path::Path;

/// A part, and the way to read it.
pub struct Source {
    pub component: Component,
    pub read: Box<dyn FnOnce(&mut Reader) + Send>,
    /// It gets so many times the usual time.
    pub patience: u32,
}

impl Source {
    pub fn new(component: Component, read: impl FnOnce(&mut Reader) + Send + 'static) -> Self {
        Self {
            component,
            read: Box::new(read),
            patience: 1,
        }
    }
}

/// What has been read of one part.
pub struct Reader {
    pub component: Component,
    /// What could not be read, and why.
    pub unchecked: Vec<String>,
    /// The other parts that the same source tells of.
    pub others: Vec<Reader>,
}

/// The number that a text starts with, as in `16.0 GT/s PCIe`.
pub fn leading_number(text: &str) -> Option<f64> {
    let number: f64 = text.split_whitespace().next()?.parse().ok()?;
    if number.is_finite() && number >= 0.0 {
        Some(number)
    } else {
        None
    }
}

/// A text that is a count and nothing else.
pub fn count(text: &str) -> Option<u64> {
    text.parse().ok()
}

/// Any text but an empty one.
pub fn words(text: &str) -> Option<String> {
    if text.is_empty() {
        return None;
    }
    Some(text.to_owned())
}

impl Reader {
    pub fn new(component: Component) -> Self {
        Self {
            component,
            unchecked: Vec::new(),
            others: Vec::new(),
        }
    }

    /// Notes that a check cannot be made.
    pub fn skip(&mut self, check: &str, why: impl std::fmt::Display) {
        let text = format!("{check} ({why})");
        if !self.unchecked.contains(&text) {
            self.unchecked.push(text);
        }
    }

    /// What `parse` makes of a file. Without a value, the check is noted as not made.
    pub fn file<T>(
        &mut self,
        check: &str,
        path: &Path,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<T> {
        let why = match std::fs::read_to_string(path) {
            Ok(text) => match parse(text.trim()) {
                Some(value) => return Some(value),
                None => "has no valid value",
            },
            Err(error) => match error.kind() {
                ErrorKind::NotFound => "is missing",
                ErrorKind::PermissionDenied => "needs root",
                _ => "cannot be read",
            },
        };
        let name = path.file_name().unwrap_or_default().display();
        self.skip(check, format_args!("{name} {why}"));
        None
    }

    /// Keeps a file's text.
    pub fn text(&mut self, check: &str, key: Key, path: &Path) {
        if let Some(text) = self.file(check, path, words) {
            self.component.texts.insert(key, text);
        }
    }

    pub fn set_number(&mut self, key: Key, value: impl Into<f64>) {
        self.component.numbers.insert(key, value.into());
    }

    /// Keeps a group of counters, if every one was read. A count that is absent stands for zero, so
    /// part of a group would later seem to have grown.
    pub fn set_counters(&mut self, key: Key, counts: Vec<(String, Option<u64>)>) {
        let mut counters = Counters::new();
        for (name, count) in counts {
            match count {
                None => return,
                Some(0) => {}
                Some(count) => {
                    let total = counters.entry(name).or_default();
                    *total = total.saturating_add(count);
                }
            }
        }
        self.component.counters.insert(key, counters);
    }

    /// Keeps those of these counter files that the driver has. It is to have at least one.
    pub fn counter_files(&mut self, check: &str, key: Key, folder: &Path, files: &[&str]) {
        let mut counts = Vec::new();
        for file in files {
            let path = folder.join(file);
            if path.exists() {
                let name = file.rsplit('/').next().unwrap_or(file);
                counts.push((name.to_owned(), self.file(check, &path, count)));
            }
        }
        if counts.is_empty() {
            self.skip(check, "the driver has no such counters");
        } else {
            self.set_counters(key, counts);
        }
    }
}
