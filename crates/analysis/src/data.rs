//! A fleet's results, as a column of values for each metric.

use anyhow::{Context, Result, bail, ensure};
use record::{Better, Fields};
use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::Path;
use std::sync::LazyLock;

const MOST_LINE_BYTES: u64 = 64 << 20;
/// Nodes times metrics, which fit 1 GiB. A metric's name takes as much room as so many values.
const MOST_VALUES: usize = 16_000_000;
const VALUES_PER_NAME: usize = 12;
const MOST_WARNINGS: usize = 20;

/// Expected values, by metric.
pub type Baseline = BTreeMap<String, f64>;

/// The values of one metric, for the nodes that have one.
#[derive(Clone, Debug, Default)]
pub struct Column {
    pub name: String,
    /// By node, in order.
    pub values: Vec<(usize, f64)>,
}

impl Column {
    pub fn get(&self, node: usize) -> Option<f64> {
        let direct = self
            .values
            .get(node)
            .filter(|entry| entry.0 == node)
            .map(|entry| entry.1);
        direct.or_else(|| {
            self.values
                .binary_search_by_key(&node, |entry| entry.0)
                .ok()
                .map(|at| self.values[at].1)
        })
    }
}

/// What `shakedown run` knows beyond the numbers: `results-notes.json`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub metrics: HashMap<String, Sense>,
    /// Each node's kind of hardware.
    pub kinds: HashMap<String, String>,
    /// The parts that benchmarks blamed.
    pub suspects: Vec<Blamed>,
    /// The benchmarks that each node could not run.
    pub skipped: HashMap<String, Vec<String>>,
}

#[derive(Debug, Deserialize)]
pub struct Sense {
    pub unit: String,
    pub better: Better,
}

/// A part that a benchmark's record blames.
#[derive(Debug, Deserialize)]
pub struct Blamed {
    /// Only the notes have it.
    #[serde(default)]
    pub(crate) benchmark: String,
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) evidence: String,
    #[serde(default)]
    pub(crate) or: Vec<String>,
}

/// A fleet's results.
#[derive(Debug, Default)]
pub struct Data {
    /// The nodes, in the order of the file.
    pub nodes: Vec<String>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
    pub(crate) columns: Vec<Column>,
    pub(crate) notes: Option<Notes>,
}

/// Python writes these words for numbers that are not finite. They are read as null.
fn without_non_numbers(line: &str) -> Cow<'_, str> {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|-?Infinity|NaN"#).expect("the pattern is valid")
    });
    if !line.contains("NaN") && !line.contains("Infinity") {
        return line.into();
    }
    TOKENS.replace_all(line, |found: &regex_lite::Captures| {
        if found[0].starts_with('"') {
            found[0].to_owned()
        } else {
            "null".to_owned()
        }
    })
}

impl Data {
    /// Reads a `results-summary.jsonl`, or the one in a folder, and the notes beside it.
    pub fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() {
            path.join("results-summary.jsonl")
        } else {
            path.to_owned()
        };
        let name = path.display().to_string();
        ensure!(
            path.exists(),
            "there is no {name}; for a folder of records made by hand, use `shakedown report`"
        );
        let mut data = Self::parse(
            BufReader::new(std::fs::File::open(&path).context(name.clone())?),
            &name,
        )
        .context(name)?;
        let notes = path.with_file_name("results-notes.json");
        if notes.exists() && path.ends_with("results-summary.jsonl") {
            data.notes = Some(
                serde_json::from_slice(&std::fs::read(&notes)?)
                    .with_context(|| notes.display().to_string())?,
            );
        }
        Ok(data)
    }

    /// Reads lines of JSON. A line or a value that cannot be used is left out with a warning.
    pub fn parse(mut reader: impl BufRead, file: &str) -> Result<Self> {
        let (mut data, mut bytes, mut count, mut troubles) = (Self::default(), Vec::new(), 0, 0);
        let (mut nodes, mut columns) = (
            HashMap::<String, usize>::new(),
            HashMap::<String, usize>::new(),
        );
        let most = std::env::var("SHAKEDOWN_MAX_VALUES")
            .map_or(Ok(MOST_VALUES), |most| most.parse())
            .context("SHAKEDOWN_MAX_VALUES")?;
        for number in 1.. {
            bytes.clear();
            if (&mut reader)
                .take(MOST_LINE_BYTES)
                .read_until(b'\n', &mut bytes)?
                == 0
            {
                break;
            }
            ensure!(
                bytes.len() < MOST_LINE_BYTES as usize,
                "line {number} is past the limit of {} MiB",
                MOST_LINE_BYTES >> 20
            );
            let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
            let line = text.trim();
            let mut warn = |warning: String| {
                troubles += 1;
                data.warnings.extend(
                    (troubles <= MOST_WARNINGS).then(|| format!("{file}:{number}: {warning}")),
                );
            };
            if line.is_empty() {
                continue;
            }
            let fields: Fields = match record::parse_json(&without_non_numbers(line)) {
                Ok(fields) => fields,
                Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                    bail!("line {number}: {error}")
                }
                Err(_) => {
                    warn("the line is cut off or is not a JSON object, and is left out".to_owned());
                    continue;
                }
            };
            let Some((node_key, Value::String(name))) = fields
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case("node"))
            else {
                warn("the line names no node, and is left out".to_owned());
                continue;
            };
            let node = *nodes.entry(name.clone()).or_insert(data.nodes.len());
            if node == data.nodes.len() {
                data.nodes.push(name.clone());
            } else {
                warn(format!(
                    "{name:?} has an earlier line; where both have a metric, this one stands"
                ));
            }
            for (metric, value) in fields.iter().filter(|(key, _)| *key != node_key) {
                let column = columns.get(metric).copied().unwrap_or_else(|| {
                    data.columns.push(Column {
                        name: metric.clone(),
                        values: Vec::new(),
                    });
                    *columns
                        .entry(metric.clone())
                        .or_insert(data.columns.len() - 1)
                });
                match value.as_f64() {
                    Some(value) => data.columns[column].values.push((node, value)),
                    None => warn(format!(
                        "{metric:?} of {name:?} is not a finite number, and counts as missing"
                    )),
                }
            }
            count += fields.len();
            ensure!(
                count + VALUES_PER_NAME * columns.len() <= most,
                "it has more than the limit of {most} values; SHAKEDOWN_MAX_VALUES raises that"
            );
        }
        data.warnings.extend(
            (troubles > MOST_WARNINGS)
                .then(|| format!("{file}: and {} more like those", troubles - MOST_WARNINGS)),
        );
        ensure!(
            !data.nodes.is_empty(),
            "it has no node's results{}",
            data.warnings
                .first()
                .map_or(String::new(), |first| format!(": {first}"))
        );
        for column in &mut data.columns {
            column.values.reverse();
            column.values.sort_by_key(|entry| entry.0);
            column.values.dedup_by_key(|entry| entry.0);
        }
        Ok(data)
    }
}

/// Reads a JSON object of numbers. A value that is null or not finite is left out.
pub fn read_baseline(path: &Path) -> Result<Baseline> {
    let text = getranks::text::read(path)?;
    let fields: Fields = record::parse_json(&without_non_numbers(&text))
        .with_context(|| path.display().to_string())?;
    let entry = |(name, value): (String, Value)| {
        // SuperBench quotes those that it prints with an exponent.
        let number = value
            .as_f64()
            .or_else(|| value.as_str()?.parse().ok())
            .filter(|number| number.is_finite());
        Ok((
            name.clone(),
            number.with_context(|| format!("{}: {name:?} is not a number", path.display()))?,
        ))
    };
    fields
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(entry)
        .collect()
}
