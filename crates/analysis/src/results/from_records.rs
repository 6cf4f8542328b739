//! Reads a folder of records that were made by hand.

use super::builder::{Builder, Origin, cannot_read, read_node_info};
use super::{Place, Results, Trouble};
use anyhow::{Context, Result, bail};
use base::hostlist;
use itertools::Itertools;
use record::folder::{NODE_INFO, Status};
use record::{NodeInfo, Part, Record};
use serde_json::Value;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const MAX_DEPTH: usize = 8;

#[derive(Default)]
struct Reader {
    builder: Builder,
    hasher: RandomState,
    /// A copy of a record is no second run, and has the hash of the original.
    hashes: HashSet<u64>,
    /// Each node's description, and the folder that it is in.
    descriptions: Vec<(PathBuf, NodeInfo)>,
}

pub fn read(folder: &Path) -> Result<Results> {
    let mut reader = Reader::default();
    for entry in WalkDir::new(folder)
        .max_depth(MAX_DEPTH)
        .sort_by_file_name()
    {
        let added = match entry {
            Ok(entry) => reader.add_file(entry.path()),
            Err(error) => Err(error.into()),
        };
        if let Err(error) = added {
            reader.builder.fail(&error);
        }
    }
    reader.name_nodes(folder);
    let mut builder = reader.builder;
    if reader.hashes.is_empty() {
        let results = &mut builder.results;
        results.nodes.extend(results.infos.keys().cloned());
    }
    if builder.results.nodes.is_empty() && reader.hashes.is_empty() {
        match builder.results.failures.first() {
            Some(first) => bail!("{} holds no records: {first}", folder.display()),
            None => bail!("{} holds no records", folder.display()),
        }
    }
    builder.results.is_by_hand = true;
    part_unlike_runs(&mut builder);
    Ok(builder.finish())
}

impl Reader {
    /// A node is named by its own name where records have that, and else by its folder.
    fn name_nodes(&mut self, top: &Path) {
        let results = &mut self.builder.results;
        for (folder, info) in self.descriptions.drain(..) {
            let mut name = info.hostname.clone();
            if folder != top && !results.nodes.contains(&name) {
                let of_folder = folder.file_name().unwrap_or_default().display().to_string();
                if !results.infos.contains_key(&of_folder) {
                    name = of_folder;
                }
            }
            results.add_info(&name, info);
        }
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        if path.ends_with(NODE_INFO) {
            let folder = path.parent().unwrap_or(path).to_owned();
            self.descriptions.push((folder, read_node_info(path)?));
            return Ok(());
        }
        let is_json = path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        // macOS keeps a file's attributes beside it, under its name after a dot and an underscore.
        let name = path.file_name().unwrap_or_default();
        if !is_json || !path.is_file() || name.as_encoded_bytes().starts_with(b"._") {
            return Ok(());
        }
        let text = record::read_text(path).with_context(|| cannot_read(path))?;
        let value: Value = record::parse_json(&text).with_context(|| cannot_read(path))?;
        let is_record = value.get("schema").is_some() && value.get("benchmark").is_some();
        let hash = self.hasher.hash_one(value);
        if is_record && !self.hashes.contains(&hash) {
            self.add_record(&record::parse(&text).with_context(|| cannot_read(path))?);
            self.hashes.insert(hash);
        }
        Ok(())
    }

    fn add_record(&mut self, record: &Record) {
        let benchmark = &record.benchmark;
        let hosts = &record.job.hosts;
        let mut failure = None;
        for check in record.failures() {
            let detail = check.detail.as_deref().unwrap_or("no detail");
            let reason = format!("the check {} failed: {detail}", check.name);
            failure.get_or_insert_with(|| format!("{benchmark}: {reason}"));
            self.builder.results.failures.push(Trouble {
                status: Status::Failed,
                benchmark: Some(benchmark.clone()),
                nodes: hosts.clone(),
                reason,
            });
        }
        for host in hosts {
            self.builder
                .add_attempt(benchmark, benchmark, host, failure.clone());
        }

        let job = Part::of_job(hosts);
        let writer = Place {
            label: hostlist::brief(hosts),
            part: job.clone(),
        };
        self.builder.add_record(
            &Origin {
                benchmark,
                writer,
                job: &job,
            },
            record,
        );
    }
}

/// Runs in one place that measured in different ways are not runs of one thing. Each gets a place
/// of its own, whose label says how it differs.
fn part_unlike_runs(builder: &mut Builder) {
    let mut figures = std::mem::take(&mut builder.results.figures);
    let mut ways: HashMap<(String, String), BTreeSet<u32>> = HashMap::new();
    for figure in &figures {
        for sample in &figure.samples {
            let key = (figure.id.benchmark.clone(), sample.place.label.clone());
            ways.entry(key).or_default().insert(sample.conditions);
        }
    }

    let mut marks = HashMap::new();
    for ((benchmark, label), numbers) in ways.into_iter().filter(|(_, numbers)| numbers.len() > 1) {
        let conditions_of = |number: u32| &builder.results.conditions[number as usize];
        let counts = numbers
            .iter()
            .flat_map(|&number| conditions_of(number))
            .counts();
        for &number in &numbers {
            let differing = conditions_of(number)
                .iter()
                .filter(|condition| counts[condition] < numbers.len());
            let mark: String = differing
                .map(|(name, value)| format!(", {name} {value}"))
                .collect();
            marks.insert((benchmark.clone(), label.clone(), number), mark);
        }
    }

    for figure in &mut figures {
        for sample in &mut figure.samples {
            let label = sample.place.label.clone();
            if let Some(mark) = marks.get(&(
                figure.id.benchmark.clone(),
                label.clone(),
                sample.conditions,
            )) {
                sample.place = builder.share(Place {
                    label: label + mark,
                    part: sample.place.part.clone(),
                });
            }
        }
    }
    builder.results.figures = figures;
}
