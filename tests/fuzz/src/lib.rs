//! What must hold for any input to the parsers. `scripts/fuzz.sh` seeks inputs that break it, and
//! `found` keeps those and other hard ones.

use analysis::rules::{Baseline, DiagnosisRules};
use base::yaml::Node;
use clap::{Args, FromArgMatches};
use getranks::{cut, distance, hostlist};
use record::folder::ConfigSource;
use record::superbench::Summary;
use std::collections::BTreeSet;
use suite::config::Config;
use suite::plan::{Site, plan};

/// Gives text to a parser, and uses what it accepts.
pub fn check(parser: &str, text: &str) {
    match parser {
        "topology" => topology(text),
        "hostlist" => host_list(text),
        "sizes" => sizes(text),
        "criteria" => criteria(text),
        "config" => config(text),
        _ => panic!("there is no parser {parser}"),
    }
}

fn topology(text: &str) {
    let Ok(topology) = getranks::topology::parse(text) else {
        return;
    };
    let fabric = topology.fabric;
    if (2..=24).contains(&fabric.hosts()) && fabric.switches() <= 64 {
        let _ = distance::farthest(&fabric);
        let halves = cut::narrowest(&fabric).cut.halves;
        for half in halves {
            assert_eq!(half.len(), fabric.hosts() / 2);
        }
    }
}

fn host_list(text: &str) {
    if let Ok(names) = hostlist::expand(text)
        && (1..10_000).contains(&names.len())
    {
        let again = hostlist::expand(&hostlist::fold(&names)).expect("a folded list expands");
        let before: BTreeSet<String> = names.into_iter().collect();
        let after: BTreeSet<String> = again.into_iter().collect();
        assert_eq!(after, before);
    }
}

fn sizes(text: &str) {
    let command = harness::Common::augment_args(clap::Command::new("fuzz"));
    if let Ok(matches) = command.try_get_matches_from(["fuzz", &format!("--sizes={text}")]) {
        let sizes = harness::Common::from_arg_matches(&matches)
            .expect("the flags were parsed")
            .sizes_or(&[]);
        assert!(!sizes.is_empty() && sizes.iter().all(|&size| i32::try_from(size).is_ok()));
    }
}

fn criteria(text: &str) {
    let lines = "{\"node\": \"a\", \"b/x\": 0}\n{\"node\": \"c\", \"b/x\": -2.5}";
    let summary = Summary::parse(lines.as_bytes(), "").expect("it is JSON");
    let storing = "function: value, criteria: 'lambda x: x < 0', metrics: [b/x], store: true, \
                   categories: C";
    let criteria = text.replace('\'', "''");
    for function in ["function: value, metrics: [b/x]", "function: multi_rules"] {
        let fuzzed = format!("{function}, categories: C, criteria: '{criteria}'");
        let yaml = format!("superbench: {{rules: {{r: {{{storing}}}, s: {{{fuzzed}}}}}}}");
        if let Ok(document) = Node::parse(&yaml, "rules".as_ref())
            && let Ok(rules) = DiagnosisRules::read(&document)
        {
            let _ = rules.diagnose(&summary, &Baseline::new(), false, &mut Vec::new());
        }
    }
}

fn config(text: &str) {
    let source = ConfigSource {
        name: "config".into(),
        text: text.to_owned(),
        overrides: Vec::new(),
        directory: "absent".into(),
    };
    let Ok(config) = Config::read(&source) else {
        return;
    };
    let hosts = base::hosts::from_list("n[1-3]").expect("it is a list");
    let site = Site {
        hosts,
        cores: 2,
        ..Default::default()
    };
    let Ok(steps) = plan(&config, &site) else {
        return;
    };
    for step in steps {
        if step.skip.is_some() || step.rounds() == 0 {
            continue;
        }
        let round = step.round(0);
        for (job, nodes) in round.jobs.iter().enumerate() {
            step.tasks(&round, job, nodes, &Default::default());
        }
    }
}

#[test]
fn what_once_broke_a_parser_does_so_no_more() {
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/found")).unwrap() {
        let file = file.unwrap();
        // A file's name starts with that of its parser.
        let name = file.file_name().into_string().unwrap();
        let parser = name.split('-').next().unwrap();
        let bytes = std::fs::read(file.path()).unwrap();
        check(parser, &String::from_utf8_lossy(&bytes));
    }
}
