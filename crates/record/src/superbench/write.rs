//! Writes a run's summary, and the notes beside it.

use super::{Metric, NOTES_FILE, Name, Note, Notes, SUMMARY_FILE, config_key};
use crate::folder::{FORMAT, Outcome};
use crate::{Fields, NodeInfo, json, replace_with};
use indexmap::IndexMap;
use itertools::Itertools;
use std::collections::HashMap;
use std::io;
use std::path::Path;

/// A number of a node's line.
struct Number {
    name: String,
    value: f64,
    is_figure: bool,
}

/// One node's line, in the order of the plan.
#[derive(Default)]
struct Line {
    numbers: Vec<Number>,
    /// The places of the numbers, such as return codes, of which only the worst is kept.
    worst_kept: HashMap<String, usize>,
}

/// Merges the outcomes of a run's jobs into a line for each node.
pub struct SummaryWriter {
    lines: IndexMap<String, Line>,
    notes: Notes,
}

impl Line {
    fn add(&mut self, metric: Metric) {
        let name = Name::parse(&metric.name);
        if name.is_return_code() || name.is_monitor() || name.keeps_greatest() {
            if let Some(&place) = self.worst_kept.get(&metric.name) {
                let kept = &mut self.numbers[place].value;
                *kept = name.worse(*kept, metric.value);
                return;
            }
            self.worst_kept
                .insert(metric.name.clone(), self.numbers.len());
        }
        self.numbers.push(Number {
            is_figure: metric.sense.is_some(),
            name: metric.name,
            value: metric.value,
        });
    }

    /// Several processes may measure one device. SuperBench then numbers their values.
    fn number_repeats(&mut self, notes: &mut Notes) {
        let places = self
            .numbers
            .iter()
            .enumerate()
            .map(|(place, number)| (number.name.as_str(), place));
        let groups: Vec<Vec<usize>> = places
            .into_group_map()
            .into_values()
            .filter(|places| places.len() > 1)
            .sorted()
            .collect();
        for places in groups {
            for (repeat, place) in places.into_iter().enumerate() {
                let name = &mut self.numbers[place].name;
                let note = notes.of(name).cloned();
                *name += &format!(":{repeat}");
                if let Some(note) = note {
                    notes.metrics.insert(name.clone(), note);
                }
            }
        }
    }

    fn to_json(&self, node: &str) -> Fields {
        let mut fields = crate::fields! {"node": node};
        for number in &self.numbers {
            let is_count = !number.is_figure && number.value.fract() == 0.0;
            let value = if is_count {
                json!(number.value as i64)
            } else {
                json!(number.value)
            };
            fields.insert(number.name.clone(), value);
        }
        fields
    }
}

impl Name<'_> {
    /// Of two return codes, or two of the monitor's samples, the one that the summary keeps.
    pub fn worse(&self, a: f64, b: f64) -> f64 {
        if self.metric.starts_with("gpu_power_limit") {
            a.min(b)
        } else {
            a.max(b)
        }
    }
}

impl SummaryWriter {
    /// A summary with an empty line for each of these nodes, which may have described themselves.
    pub fn new<'a>(nodes: impl IntoIterator<Item = (&'a str, Option<&'a NodeInfo>)>) -> Self {
        let mut writer = Self {
            lines: IndexMap::new(),
            notes: Notes {
                format: FORMAT,
                ..Notes::default()
            },
        };
        for (node, info) in nodes {
            writer.lines.insert(node.to_owned(), Line::default());
            if let Some(info) = info {
                writer.notes.kinds.insert(node.to_owned(), info.kind());
            }
        }
        writer
    }

    /// Adds what one process of a benchmark did on one node.
    pub fn add(&mut self, benchmark: &str, outcome: Outcome) {
        self.notes.suspects.extend(outcome.suspects);
        if outcome.is_excused {
            let skipped = self.notes.skipped.entry(outcome.node.clone()).or_default();
            skipped.insert(config_key(benchmark).to_owned());
        }
        let Some(line) = self.lines.get_mut(&outcome.node) else {
            return;
        };
        for metric in outcome.metrics {
            if let Some((unit, better)) = &metric.sense {
                let key = Name::parse(&metric.name).without_pair();
                self.notes.metrics.entry(key).or_insert_with(|| Note {
                    unit: unit.clone(),
                    better: *better,
                    tags: metric.tags.clone(),
                });
            }
            line.add(metric);
        }
    }

    /// Replaces the two files in a folder.
    pub fn write(mut self, folder: &Path) -> io::Result<()> {
        replace_with(&folder.join(SUMMARY_FILE), |file| {
            for (node, line) in &mut self.lines {
                line.number_repeats(&mut self.notes);
                serde_json::to_writer(&mut *file, &line.to_json(node))?;
                writeln!(file)?;
            }
            Ok(())
        })?;
        replace_with(&folder.join(NOTES_FILE), |file| {
            serde_json::to_writer_pretty(&mut *file, &self.notes)?;
            writeln!(file)
        })
    }
}
