//! Reads a summary or a baseline, ours or SuperBench's.

use super::{NOTES_FILE, Notes, SUMMARY_FILE};
use crate::{Fields, parse_json};
use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use regex_lite::{Captures, Regex};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::Path;
use std::sync::LazyLock;

const MAX_LINE_BYTES: u64 = 64 << 20;
/// So many values fit in 1 GiB.
const MAX_VALUES: usize = 48_000_000;
/// A metric's name takes the room of so many values, and of one more for every 16 of its bytes.
const VALUES_PER_NAME: usize = 5;
const MAX_WARNINGS: usize = 20;

/// One value of a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    /// The number of its metric in [`Summary::metrics`].
    pub metric: usize,
    /// The value.
    pub value: f64,
}

/// A fleet's values. It is sparse: a node takes room only for the metrics that it has.
#[derive(Debug, Default)]
pub struct Summary {
    /// The nodes, in the order of the file.
    pub nodes: IndexSet<String>,
    /// The metrics' names, in the order of their first mention.
    pub metrics: IndexSet<Box<str>>,
    /// Each node's values, in the order of the metrics.
    pub rows: Vec<Vec<Entry>>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
    /// The notes that stood beside the file.
    pub notes: Option<Notes>,
}

/// Python writes `NaN` and `Infinity` for numbers that are not finite. They are read as null.
fn without_non_numbers(line: &str) -> Cow<'_, str> {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|-?Infinity|NaN"#).expect("the pattern is valid")
    });
    if !line.contains("NaN") && !line.contains("Infinity") {
        return line.into();
    }
    TOKENS.replace_all(line, |found: &Captures| {
        let is_string = found[0].starts_with('"');
        if is_string {
            found[0].to_owned()
        } else {
            "null".to_owned()
        }
    })
}

/// A summary that is being read.
struct Reader<'a> {
    summary: Summary,
    file: &'a str,
    line_number: usize,
    warnings: usize,
    /// The room that is taken so far, in values.
    room: usize,
}

impl Reader<'_> {
    fn warn(&mut self, warning: &str) {
        self.warnings += 1;
        if self.warnings <= MAX_WARNINGS {
            self.summary
                .warnings
                .push(format!("{}:{}: {warning}", self.file, self.line_number));
        }
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        let fields: Fields = match parse_json(&without_non_numbers(line)) {
            Ok(fields) => fields,
            Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                bail!("line {}: {error}", self.line_number)
            }
            Err(_) => {
                self.warn("the line is cut off or is not a JSON object, and is left out");
                return Ok(());
            }
        };
        let named = fields
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case("node"));
        let Some((node_key, Value::String(node))) = named else {
            self.warn("the line names no node, and is left out");
            return Ok(());
        };

        let mut row = Vec::with_capacity(fields.len());
        for (name, value) in fields.iter().filter(|(key, _)| *key != node_key) {
            let metric = self.number_of(name);
            match value.as_f64() {
                Some(value) => row.push(Entry { metric, value }),
                None => self.warn(&format!(
                    "{name:?} of {node:?} is not a finite number, and counts as missing"
                )),
            }
        }
        self.room += fields.len() + VALUES_PER_NAME;
        self.add_row(node, row);
        Ok(())
    }

    fn number_of(&mut self, name: &str) -> usize {
        if let Some(number) = self.summary.metrics.get_index_of(name) {
            return number;
        }
        self.room += VALUES_PER_NAME + name.len() / 16;
        self.summary.metrics.insert_full(name.into()).0
    }

    fn add_row(&mut self, name: &str, row: Vec<Entry>) {
        let (node, is_new) = self.summary.nodes.insert_full(name.to_owned());
        if is_new {
            self.summary.rows.push(row);
        } else {
            self.warn(&format!(
                "{name:?} has an earlier line; where both have a metric, this one stands"
            ));
            self.summary.rows[node].extend(row);
        }
    }

    fn finish(self) -> Result<Summary> {
        let mut summary = self.summary;
        if self.warnings > MAX_WARNINGS {
            let more = self.warnings - MAX_WARNINGS;
            summary
                .warnings
                .push(format!("{}: and {more} more like those", self.file));
        }
        if summary.nodes.is_empty() {
            match summary.warnings.first() {
                Some(first) => bail!("it has no node's results: {first}"),
                None => bail!("it has no node's results"),
            }
        }
        for row in &mut summary.rows {
            // The sort keeps equal metrics in order, so after the reversal the latest value stands.
            row.reverse();
            row.sort_by_key(|entry| entry.metric);
            row.dedup_by_key(|entry| entry.metric);
        }
        Ok(summary)
    }
}

impl Summary {
    /// Reads a summary, or the one in a folder.
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() {
            path.join(SUMMARY_FILE)
        } else {
            path.to_owned()
        };
        let name = path.display().to_string();
        ensure!(
            path.exists(),
            "there is no {name}; for a folder of records made by hand, use `shakedown report`"
        );
        let file = File::open(&path).context(name.clone())?;
        let mut summary = Self::parse(BufReader::new(file), &name).context(name)?;

        let notes = path.with_file_name(NOTES_FILE);
        if notes.exists() && path.ends_with(SUMMARY_FILE) {
            let file = BufReader::new(File::open(&notes)?);
            summary.notes =
                Some(serde_json::from_reader(file).with_context(|| notes.display().to_string())?);
        }
        Ok(summary)
    }

    /// Reads lines of JSON. A line or a value that cannot be used is left out with a warning.
    pub fn parse(mut input: impl BufRead, file: &str) -> Result<Self> {
        let limit = match std::env::var("SHAKEDOWN_MAX_VALUES") {
            Ok(text) => text.parse().context("SHAKEDOWN_MAX_VALUES")?,
            Err(_) => MAX_VALUES,
        };
        let mut reader = Reader {
            summary: Self::default(),
            file,
            line_number: 0,
            warnings: 0,
            room: 0,
        };
        let mut bytes = Vec::new();
        while (&mut input)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut bytes)?
            > 0
        {
            reader.line_number += 1;
            ensure!(
                bytes.len() < MAX_LINE_BYTES as usize,
                "line {} is past the limit of {} MiB",
                reader.line_number,
                MAX_LINE_BYTES >> 20
            );
            let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
            if !text.trim().is_empty() {
                reader.add_line(text.trim())?;
            }
            ensure!(
                reader.room <= limit,
                "it has more than the limit of {limit} values; SHAKEDOWN_MAX_VALUES raises that"
            );
            bytes.clear();
        }
        reader.finish()
    }
}

/// Reads a JSON object of numbers. A value that is null or not finite is left out.
pub fn read_baseline(path: &Path) -> Result<BTreeMap<String, f64>> {
    let text = base::text::read(path)?;
    let fields: Fields =
        parse_json(&without_non_numbers(&text)).with_context(|| path.display().to_string())?;
    let mut baseline = BTreeMap::new();
    for (name, value) in fields {
        let number = match &value {
            Value::Null => continue,
            // SuperBench quotes the numbers that it prints with an exponent.
            Value::String(text) => text.parse().ok(),
            other => other.as_f64(),
        };
        match number {
            Some(number) if number.is_finite() => baseline.insert(name, number),
            _ => bail!("{}: {name:?} is not a number", path.display()),
        };
    }
    Ok(baseline)
}
