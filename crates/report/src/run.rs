//! What a folder holds: a suite's results, or records of runs made by hand.

use crate::figures::{self, Figure};
use analysis::peers::{Suspect, Verdict};
use anyhow::{Context, Result, ensure};
use getranks::hostlist;
use nodebench::NodeInfo;
use percent_encoding::percent_decode_str;
use record::Record;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use suite::outcome::Status;

const MOST_DEPTH: usize = 8;
const MOST_FILE_BYTES: u64 = 256 << 20;

/// A record, and what its place in the folder says.
pub struct Found {
    /// Its name in the config, or else the program's.
    pub benchmark: String,
    /// What it was measured on. Records with the same benchmark and place are runs of one thing.
    pub place: String,
    pub record: Record,
}

pub struct Run {
    /// The folder's name.
    pub name: String,
    pub records: Vec<Found>,
    pub figures: Vec<Figure>,
    pub infos: BTreeMap<String, NodeInfo>,
    pub hosts: BTreeSet<String>,
    /// Failed checks and jobs, and files that cannot be read.
    pub failures: Vec<String>,
    pub skips: Vec<String>,
    pub verdict: Verdict,
    /// What its tester states.
    pub stated: BTreeMap<String, String>,
}

/// Under a suite's `nodes`: the node, the benchmark, and the file's stem.
fn in_suite(folder: &Path, file: &Path) -> Option<[String; 3]> {
    let parts = file
        .strip_prefix(folder.join("nodes"))
        .ok()?
        .iter()
        .map(|part| percent_decode_str(&part.to_string_lossy()).decode_utf8_lossy().into_owned());
    let parts = Vec::from_iter(parts);
    let [node, benchmark @ .., name] = &parts[..] else { return None };
    Some([node.clone(), benchmark.join("/"), name.trim_end_matches(".json").to_owned()])
}

fn stated(path: &Path) -> Result<BTreeMap<String, String>> {
    let table: toml::Table =
        toml::from_str(&getranks::text::read(path)?).with_context(|| path.display().to_string())?;
    Ok(table
        .into_iter()
        .map(|(key, value)| (key, value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        .collect())
}

impl Run {
    pub fn read(folder: &Path, statement: Option<&Path>, tolerance: f64) -> Result<Self> {
        let name = folder.canonicalize().with_context(|| folder.display().to_string())?;
        let (is_suite, own_statement) = (folder.join("run.json").exists(), folder.join("disclosure.toml"));
        let statement = statement.or(own_statement.exists().then_some(&own_statement));
        let mut run = Self {
            name: name.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            records: Vec::new(),
            figures: Vec::new(),
            infos: BTreeMap::new(),
            hosts: BTreeSet::new(),
            failures: Vec::new(),
            skips: Vec::new(),
            verdict: Verdict::default(),
            stated: statement.map(stated).transpose()?.unwrap_or_default(),
        };
        // A reference may lie inside a suite's folder, but not among its nodes.
        let root = if is_suite { folder.join("nodes") } else { folder.to_owned() };
        for entry in
            walkdir::WalkDir::new(root).max_depth(MOST_DEPTH).sort_by_file_name().into_iter().filter_map(Result::ok)
        {
            let path = entry.path();
            if path.extension().is_some_and(|extension| extension == "json") && path.is_file() {
                let outcome = run.add_file(path, in_suite(folder, path).filter(|_| is_suite));
                run.failures.extend(outcome.err().map(|error| format!("{} cannot be read: {error}", path.display())));
            }
        }
        if is_suite {
            run.add_suite(folder, tolerance)?;
        } else {
            ensure!(
                !run.records.is_empty(),
                "{} holds no records{}",
                folder.display(),
                run.failures.first().map_or(String::new(), |why| format!(": {why}"))
            );
            run.add_own_checks();
        }
        run.figures = figures::gather(&run.records);
        Ok(run)
    }

    fn add_file(&mut self, path: &Path, in_suite: Option<[String; 3]>) -> Result<()> {
        ensure!(path.metadata()?.len() <= MOST_FILE_BYTES, "it is past the limit of {} MiB", MOST_FILE_BYTES >> 20);
        let value: Value = serde_json::from_str(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'))?;
        if path.ends_with("sys_info.json") {
            let info: NodeInfo = serde_json::from_value(value)?;
            self.infos.insert(in_suite.map_or(info.hostname.clone(), |[node, ..]| node), info);
        } else if value.get("schema").is_some() && value.get("benchmark").is_some() {
            let record: Record = serde_json::from_value(value)?;
            ensure!(record.schema <= record::SCHEMA, "it is from a later release of Shakedown");
            let hosts = hostlist::brief(&record.job.hosts);
            let (benchmark, place) = match in_suite {
                Some([node, benchmark, stem]) => {
                    let rank = stem.rsplit_once("-rank").map(|(_, rank)| rank).filter(|&rank| rank != "0");
                    (
                        benchmark,
                        if record.job.hosts.len() > 1 { hosts } else { node }
                            + &rank.map(|rank| format!(":{rank}")).unwrap_or_default(),
                    )
                }
                None => {
                    self.hosts.extend(record.job.hosts.iter().cloned());
                    (record.benchmark.clone(), hosts)
                }
            };
            self.records.push(Found { benchmark, place, record });
        }
        Ok(())
    }

    fn add_suite(&mut self, folder: &Path, tolerance: f64) -> Result<()> {
        self.hosts.extend(suite::folder::Request::read(folder)?.hosts.into_iter().map(|host| host.name));
        let entries = suite::folder::read_journal(folder)?;
        for ((status, benchmark, reason), nodes) in suite::summary::troubles(entries.values()) {
            let list = if status == Status::Skipped { &mut self.skips } else { &mut self.failures };
            list.push(format!("{benchmark} on {}: {reason}", hostlist::brief(nodes)));
        }
        self.failures.extend((!suite::folder::is_finished(folder)).then(|| "the run did not finish".to_owned()));
        if folder.join("results-summary.jsonl").exists() {
            self.verdict = analysis::peers::diagnose(&analysis::Data::read(folder)?, tolerance);
        }
        Ok(())
    }

    fn add_own_checks(&mut self) {
        for Found { benchmark, place, record } in &self.records {
            let failed = record.checks.iter().filter(|check| !check.passed);
            self.failures.extend(failed.map(|check| {
                format!(
                    "{benchmark} on {place}: the check {} failed: {}",
                    check.name,
                    check.detail.as_deref().unwrap_or("no detail")
                )
            }));
            for suspect in record.details.get("suspects").and_then(Value::as_array).into_iter().flatten() {
                let [kind, name, evidence] =
                    ["kind", "name", "evidence"].map(|key| suspect[key].as_str().unwrap_or_default().to_owned());
                let host = (kind == "host").then(|| name.clone());
                self.verdict.suspects.push(Suspect {
                    kind,
                    name,
                    host,
                    evidence: vec![format!("{benchmark}: {evidence}")],
                });
            }
        }
        self.verdict.notes.push("records made by hand are not compared with their peers".to_owned());
    }
}
