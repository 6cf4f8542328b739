//! Reads the folder of a suite's run.

use super::builder::{Builder, Origin, cannot_read};
use super::{Place, Results, Trouble};
use anyhow::{Context, Result, anyhow};
use indexmap::IndexSet;
use itertools::Itertools;
use record::folder::{self, Aliases, Entry, Journal, Outcome, Request, Status};
use record::superbench::{Name, config_key};
use record::{Part, Record};
use std::collections::BTreeMap;
use std::path::Path;

/// What makes two outcomes the same trouble.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TroubleKey {
    status: Status,
    benchmark: String,
    reason: String,
}

/// Only the journal's records count, because a job that was run again may have left others.
pub fn read(path: &Path) -> Result<Results> {
    let mut builder = Builder::default();
    add_nodes(&mut builder, path)?;
    let mut troubles: BTreeMap<TroubleKey, IndexSet<String>> = BTreeMap::new();
    for entry in Journal::read(path)?.entries() {
        let entry = entry?;
        add_records(&mut builder, path, &entry);
        for outcome in entry.outcomes {
            add_outcome(&mut builder, &entry.benchmark, &outcome);
            if outcome.status != Status::Passed {
                let key = TroubleKey {
                    status: outcome.status,
                    benchmark: entry.benchmark.clone(),
                    reason: outcome.reason,
                };
                troubles.entry(key).or_default().insert(outcome.node);
            }
        }
    }

    let results = &mut builder.results;
    for (key, nodes) in troubles {
        let trouble = Trouble {
            status: key.status,
            benchmark: Some(key.benchmark),
            nodes: nodes.into_iter().collect(),
            reason: key.reason,
        };
        if trouble.status.is_failure() {
            results.failures.push(trouble);
        } else {
            results.skips.push(trouble);
        }
    }
    results.lacks_records |= results.setups.is_empty();
    match folder::Soak::read(path) {
        Ok(soak) => results.soak = soak,
        Err(error) => builder.fail(&error),
    }
    if !folder::is_finished(path) {
        builder.fail(&anyhow!("the run did not finish"));
    }
    Ok(builder.finish())
}

fn add_nodes(builder: &mut Builder, path: &Path) -> Result<()> {
    let hosts = Request::read(path)?.hosts;
    let names = hosts.iter().map(|host| host.name.clone());
    builder.results.nodes.extend(names);
    for error in builder.results.read_descriptions(path, &hosts) {
        builder.fail(&error);
    }
    let infos = &builder.results.infos;
    builder.aliases = Aliases::new(hosts.iter().map(|host| (host, infos.get(&host.name))));
    Ok(())
}

fn read_record(path: &Path) -> Result<Record> {
    let record = record::read_text(path).and_then(|text| record::parse(&text));
    record.with_context(|| cannot_read(path))
}

fn add_records(builder: &mut Builder, path: &Path, entry: &Entry) {
    let ran = entry
        .outcomes
        .iter()
        .filter(|outcome| matches!(outcome.status, Status::Passed | Status::Failed));
    let nodes: Vec<&String> = ran.map(|outcome| &outcome.node).unique().collect();
    let job = Part::of_job(&nodes);
    for kept in &entry.records {
        let writer = kept.writer();
        let job = if nodes.is_empty() {
            writer.clone()
        } else {
            job.clone()
        };
        let origin = Origin {
            benchmark: &entry.benchmark,
            writer: Place {
                label: kept.place.clone(),
                part: writer,
            },
            job: &job,
        };
        match read_record(&path.join(&kept.file)) {
            Ok(record) => builder.add_record(&origin, &record),
            Err(error) => {
                builder.fail(&error);
                builder.results.lacks_records = true;
            }
        }
    }
}

fn add_outcome(builder: &mut Builder, benchmark: &str, outcome: &Outcome) {
    // The driver's own suspects are in no record, and each job that one concerns repeats it.
    for suspect in &outcome.suspects {
        let is_the_drivers = suspect.benchmark.as_deref() == Some(folder::RAIL_TRIALS);
        if is_the_drivers && !builder.results.suspects.contains(suspect) {
            builder.results.suspects.push(suspect.clone());
        }
    }
    if outcome.is_excused {
        let keys = builder
            .results
            .excused
            .entry(outcome.node.clone())
            .or_default();
        keys.insert(config_key(benchmark).to_owned());
    }
    // A return code's name tells the benchmark's runs and ranks apart. A skip has none, and neither
    // have the monitor's readings.
    for code in outcome
        .metrics
        .iter()
        .take_while(|metric| Name::parse(&metric.name).is_return_code())
    {
        let failure = if outcome.status.is_failure() {
            Some(format!(
                "{} is {} ({})",
                code.name, code.value, outcome.reason
            ))
        } else {
            None
        };
        builder.add_attempt(&code.name, benchmark, &outcome.node, failure);
    }
}
