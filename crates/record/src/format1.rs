//! What the first releases left unsaid in their files, and their readers worked out from names.
//!
//! This module is frozen with those releases. No new benchmark belongs in it.

use crate::details::detail;
use crate::superbench::{self, Name};
use crate::{Fields, Measurement, Part, Record, Role, Subject, Tags, plain};
use base::hostlist;

/// The parameters of a measurement with no tags that a search found.
pub fn found_params(figure: &Measurement) -> Vec<String> {
    let mut found = vec!["window".to_owned()];
    if figure.case == "Every node" {
        found.extend(["ppn".to_owned(), "xnbors".to_owned()]);
    }
    found
}

/// Whether a record says in other words that its traffic crossed no network.
pub fn is_on_one_machine(record: &Record) -> bool {
    let says_so = |warning: &String| warning.contains(" are one machine: ");
    detail(&record.details, "shared_memory") == Some(true) || record.warnings.iter().any(says_so)
}

/// Works out the tags of a measurement that has none.
pub fn add_tags(record: &Record, figure: &Measurement, tags: &mut Tags) {
    // A node benchmark's case was SuperBench's name for the figure.
    let is_node_benchmark = record.details.contains_key("parameters")
        || (figure.params.is_empty() && !figure.case.starts_with(char::is_uppercase));
    if is_node_benchmark {
        let name = Name::parse_metric(&record.benchmark, &figure.case);
        superbench::guess_tags(&name, tags);
        match (name.pair, name.rank) {
            (Some(_), rank) => {
                tags.case = name.metric.to_owned();
                tags.subject = Subject::RankPair(rank.unwrap_or(0));
            }
            (None, Some(adapter)) => {
                tags.family = Some(name.metric.to_owned());
                tags.subject = Subject::Adapter(adapter.to_string());
            }
            (None, None) => {}
        }
        tags.summary.insert(figure.case.clone(), figure.value);
    }

    tags.is_within_node = figure.case == "Intranode";
    if figure.case == "Mrate" {
        tags.role = Role::Search;
    } else if detail(&figure.details, "ranks") == Some(1) {
        tags.role = Role::Fact;
    }
    if let Some(host) = figure.params.get("reference") {
        tags.subject = Subject::Host(plain(host));
    } else if figure.details.contains_key("of_job") {
        tags.subject = Subject::Job;
    }
    if let Some(cut) = detail::<Fields>(&record.details, "bisection") {
        tags.by_hand |= detail(&cut, "by_hand") == Some(true);
    }
}

/// The part that a suspect's kind and name stand for.
pub fn suspect_part(kind: &str, name: &str) -> Part {
    match (kind, name.split_once(' '), name.split_once("--")) {
        ("host" | "miscabled", ..) => Part::host(name),
        ("switch", ..) => Part::Switch {
            name: name.to_owned(),
        },
        ("pair", Some((from, to)), _) => Part::pair(from, to),
        ("link", _, Some((from, to))) => Part::Link {
            ports: None,
            from: from.to_owned(),
            to: to.to_owned(),
        },
        _ => Part::Other {
            kind: kind.to_owned(),
            name: name.to_owned(),
        },
    }
}

/// The part that a journal's `place` stands for: a list of hosts, and perhaps a colon and a rank.
pub fn place_part(place: &str) -> Part {
    let (list, rank) = superbench::split_rank(place);
    match (hostlist::expand(list).as_deref(), rank) {
        (Ok([host]), Some(rank)) => Part::Rank {
            host: host.clone(),
            rank,
        },
        (Ok(hosts @ ([_] | [_, _])), _) => Part::of_job(hosts),
        _ => Part::Job {
            hosts: list.to_owned(),
        },
    }
}
