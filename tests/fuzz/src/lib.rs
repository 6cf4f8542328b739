//! What must hold for any input to the parsers. `scripts/fuzz.sh` seeks inputs that break it, and `found` keeps those and other hard ones.

use analysis::rules::DiagnosisRules;
use clap::{Args, FromArgMatches};
use getranks::{cut, distance, hostlist};
use std::collections::BTreeSet;
use suite::config::{Config, Source};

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
    let Ok(getranks::topology::Topology { fabric, .. }) = getranks::topology::parse(text) else {
        return;
    };
    if (2..=24).contains(&fabric.hosts()) && fabric.switches() <= 64 {
        let _ = distance::farthest(&fabric);
        let halves = cut::narrowest(&fabric).cut.halves;
        assert_eq!(halves.each_ref().map(Vec::len), [fabric.hosts() / 2; 2]);
    }
}

fn host_list(text: &str) {
    if let Ok(names) = hostlist::expand(text)
        && (1..10_000).contains(&names.len())
    {
        let again = hostlist::expand(&hostlist::fold(&names)).expect("a folded list expands");
        assert_eq!(BTreeSet::from_iter(again), BTreeSet::from_iter(names));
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
    let data = analysis::Data::parse(
        &b"{\"node\": \"a\", \"b/x\": 0}\n{\"node\": \"c\", \"b/x\": -2.5}"[..],
        "",
    )
    .expect("it is JSON");
    let first = "r: {function: value, criteria: 'lambda x: x < 0', metrics: [b/x], store: true, categories: C}";
    for rule in ["function: value, metrics: [b/x]", "function: multi_rules"] {
        let criteria = text.replace('\'', "''");
        let rules = format!(
            "superbench: {{rules: {{{first}, s: {{{rule}, categories: C, criteria: '{criteria}'}}}}}}"
        );
        if let Ok(Ok(rules)) = yaml::Node::parse(&rules, "rules".as_ref())
            .as_ref()
            .map(DiagnosisRules::read)
        {
            let _ = rules.diagnose(&data, &analysis::Baseline::new(), false, &mut Vec::new());
        }
    }
}

fn config(text: &str) {
    let source = Source {
        name: "config".into(),
        text: text.to_owned(),
        overrides: Vec::new(),
        directory: "absent".into(),
    };
    let Ok(config) = Config::read(&source) else {
        return;
    };
    let hosts = suite::hosts::from_list("n[1-3]").expect("it is a list");
    let site = suite::plan::Site {
        hosts,
        cores: 2,
        ..Default::default()
    };
    for step in suite::plan::plan(&config, &site)
        .iter()
        .flatten()
        .filter(|step| step.skip.is_none() && step.rounds() > 0)
    {
        let round = step.round(0);
        round
            .jobs
            .iter()
            .enumerate()
            .for_each(|(job, nodes)| drop(step.tasks(&round, job, nodes)));
    }
}

#[test]
fn what_once_broke_a_parser_does_so_no_more() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/found"))
        .unwrap()
        .map(Result::unwrap);
    for file in files {
        let name = file.file_name().into_string().unwrap();
        check(
            name.split('-').next().unwrap(),
            &String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()),
        );
    }
}
