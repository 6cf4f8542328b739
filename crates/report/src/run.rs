//! What a folder holds: a suite's results, or records of runs made by hand.

use crate::figures::{self, Figure};
use analysis::peers::Verdict;
use anyhow::{Context, Result, ensure};
use getranks::hostlist;
use nodebench::NodeInfo;
use record::{Record, plain};
use serde::Deserialize;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use suite::folder;
use suite::outcome::Status;

const MOST_DEPTH: usize = 8;

/// A record, and where it belongs.
pub struct Found {
    /// Its name in the config, or else the program's.
    pub benchmark: String,
    /// What it was measured on. Records with the same benchmark and place are runs of one thing.
    pub place: String,
    pub record: Record,
}

/// Something that went wrong or did not run.
pub struct Trouble {
    /// `None` when it may concern any.
    pub benchmark: Option<String>,
    pub text: String,
}

#[derive(Default)]
pub struct Run {
    /// The folder's name.
    pub name: String,
    pub records: Vec<Found>,
    pub figures: Vec<Figure>,
    pub infos: BTreeMap<String, NodeInfo>,
    pub hosts: BTreeSet<String>,
    /// Failed checks and jobs, and files that cannot be read.
    pub failures: Vec<Trouble>,
    pub skips: Vec<Trouble>,
    pub verdict: Verdict,
    /// What its tester states.
    pub stated: BTreeMap<String, String>,
}

fn stated(path: &Path) -> Result<BTreeMap<String, String>> {
    let table: toml::Table =
        getranks::text::toml(&getranks::text::read(path)?).map_err(|error| error.in_file(path))?;
    let text = |value: toml::Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    Ok(table
        .into_iter()
        .map(|(key, value)| (key, text(value)))
        .collect())
}

fn json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    record::parse_json(&getranks::text::read(path)?)
        .with_context(|| format!("{} cannot be read", path.display()))
}

impl Found {
    /// How it measured: what must agree for two records' figures to mean the same.
    pub fn method(&self) -> Vec<(String, String)> {
        let Record { job, details, .. } = &self.record;
        let detail =
            |key: &str, otherwise: &str| details.get(key).map_or(otherwise.to_owned(), plain);
        let sizes = [("ranks", job.ranks), ("nodes", job.hosts.len())]
            .map(|(name, count)| (name, count.to_string()));
        let choices = [
            ("device", detail("device", "host")),
            ("method", detail("method", "none")),
        ];
        let parameters = details
            .get("parameters")
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        let parameters =
            parameters.filter(|(name, _)| !["hostfile", "run_count"].contains(&name.as_str()));
        let all = sizes
            .into_iter()
            .chain(choices)
            .chain(parameters.map(|(name, value)| (&name[..], plain(value))));
        all.map(|(name, value)| (name.to_owned(), value)).collect()
    }
}

impl Run {
    pub fn read(folder: &Path, statement: Option<&Path>, tolerance: f64) -> Result<Self> {
        let name = folder
            .canonicalize()
            .with_context(|| folder.display().to_string())?;
        let own_statement = folder.join("disclosure.toml");
        let statement = statement.or(own_statement.exists().then_some(&own_statement));
        let mut run = Self {
            name: name
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            stated: statement.map(stated).transpose()?.unwrap_or_default(),
            ..Self::default()
        };
        if folder.join("run.json").exists() {
            run.add_suite(folder, tolerance)
        } else {
            run.add_by_hand(folder)
        }?;
        run.figures = figures::gather(&run.records);
        Ok(run)
    }

    /// The skips of benchmarks that other nodes ran.
    pub fn gaps(&self) -> impl Iterator<Item = &Trouble> {
        self.skips.iter().filter(|skip| {
            self.figures
                .iter()
                .any(|figure| Some(&figure.benchmark) == skip.benchmark.as_ref())
        })
    }

    fn note(&mut self, outcome: Result<()>) {
        self.failures.extend(outcome.err().map(|error| Trouble {
            benchmark: None,
            text: format!("{error:#}"),
        }));
    }

    /// Only the journal's records count. A job that was run again may have left others.
    fn add_suite(&mut self, path: &Path, tolerance: f64) -> Result<()> {
        for host in folder::Request::read(path)?
            .hosts
            .into_iter()
            .map(|host| host.name)
        {
            let file = path.join(folder::place_of(&host, "", folder::NODE_INFO));
            if file.exists() {
                let outcome = json(&file).map(|info| _ = self.infos.insert(host.clone(), info));
                self.note(outcome);
            }
            self.hosts.insert(host);
        }
        let entries = folder::read_journal(path)?;
        for (entry, kept) in entries
            .values()
            .flat_map(|entry| entry.records.iter().map(move |kept| (entry, kept)))
        {
            let found = |record| Found {
                benchmark: entry.benchmark.clone(),
                place: kept.place.clone(),
                record,
            };
            let outcome =
                record::read(&path.join(&kept.file)).map(|record| self.records.push(found(record)));
            self.note(outcome.map_err(Into::into));
        }
        for ((status, benchmark, reason), nodes) in suite::summary::troubles(entries.values()) {
            let list = if status == Status::Skipped {
                &mut self.skips
            } else {
                &mut self.failures
            };
            let text = format!("{benchmark} on {}: {reason}", hostlist::brief(nodes));
            list.push(Trouble {
                benchmark: Some(benchmark.to_owned()),
                text,
            });
        }
        self.note(
            folder::is_finished(path)
                .then_some(())
                .context("the run did not finish"),
        );
        if path.join("results-summary.jsonl").exists() {
            self.verdict = analysis::peers::diagnose(&analysis::Data::read(path)?, tolerance);
        }
        Ok(())
    }

    fn add_by_hand(&mut self, folder: &Path) -> Result<()> {
        for entry in walkdir::WalkDir::new(folder)
            .max_depth(MOST_DEPTH)
            .sort_by_file_name()
        {
            let outcome = entry
                .map_err(Into::into)
                .and_then(|entry| self.add_file(entry.path()));
            self.note(outcome);
        }
        let why = self
            .failures
            .first()
            .map_or(String::new(), |first| format!(": {}", first.text));
        ensure!(
            !self.records.is_empty(),
            "{} holds no records{why}",
            folder.display()
        );

        // Runs that measured in different ways are not runs of one thing.
        let mut values = BTreeMap::<_, HashSet<String>>::new();
        for found in &self.records {
            for (name, value) in found.method() {
                values
                    .entry((found.benchmark.clone(), found.place.clone(), name))
                    .or_default()
                    .insert(value);
            }
        }
        for found in &mut self.records {
            let varies = |name: &String| {
                values[&(found.benchmark.clone(), found.place.clone(), name.clone())].len() > 1
            };
            let own = found.method().into_iter().filter(|(name, _)| varies(name));
            let marks = String::from_iter(own.map(|(name, value)| format!(", {name} {value}")));
            found.place += &marks;
        }
        self.verdict
            .notes
            .push("records made by hand are not compared with their peers".to_owned());
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        if path.ends_with(folder::NODE_INFO) {
            let info: NodeInfo = json(path)?;
            self.infos.insert(info.hostname.clone(), info);
        } else if path.is_file()
            && path
                .extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        {
            let is_record = json::<Value>(path)
                .map(|value| value.get("schema").and(value.get("benchmark")).is_some())?;
            if is_record {
                self.add_record(record::read(path)?);
            }
        }
        Ok(())
    }

    fn add_record(&mut self, record: Record) {
        // A copy of a record is no second run.
        if self.records.iter().any(|found| found.record == record) {
            return;
        }
        let (benchmark, place) = (record.benchmark.clone(), hostlist::brief(&record.job.hosts));
        self.hosts.extend(record.job.hosts.iter().cloned());
        for check in record.checks.iter().filter(|check| !check.passed) {
            let detail = check.detail.as_deref().unwrap_or("no detail");
            let text = format!(
                "{benchmark} on {place}: the check {} failed: {detail}",
                check.name
            );
            self.failures.push(Trouble {
                benchmark: Some(benchmark.clone()),
                text,
            });
        }
        let blamed = record
            .details
            .get("suspects")
            .and_then(|all| Vec::<analysis::Blamed>::deserialize(all).ok());
        self.verdict.suspects.extend(
            blamed
                .iter()
                .flatten()
                .map(|blamed| blamed.suspect(&benchmark)),
        );
        self.records.push(Found {
            benchmark,
            place,
            record,
        });
    }
}
