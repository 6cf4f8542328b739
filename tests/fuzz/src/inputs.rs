//! What users write: topologies, hosts, placements, configs and rules.

use analysis::rules::{Baseline, DiagnosisRules};
use base::yaml::Node;
use clap::{Args, FromArgMatches};
use getranks::forwarding::Tables;
use getranks::{Inputs, StarUse, cut, distance, hostlist};
use record::folder::ConfigSource;
use record::superbench::Summary;
use std::collections::BTreeSet;
use suite::config::Config;
use suite::plan::{Site, plan};

pub fn topology(text: &str) -> bool {
    let Ok(topology) = getranks::topology::parse(text) else {
        return false;
    };
    let fabric = topology.fabric;
    if (2..=24).contains(&fabric.hosts()) && fabric.switches() <= 64 {
        let _ = distance::farthest(&fabric);
        let halves = cut::narrowest(&fabric).cut.halves;
        for half in halves {
            assert_eq!(half.len(), fabric.hosts() / 2);
        }
    }
    true
}

pub fn host_list(text: &str) -> bool {
    let Ok(names) = hostlist::expand(text) else {
        return false;
    };
    if (1..10_000).contains(&names.len()) {
        let again = hostlist::expand(&hostlist::fold(&names)).expect("a folded list expands");
        let before: BTreeSet<String> = names.into_iter().collect();
        let after: BTreeSet<String> = again.into_iter().collect();
        assert_eq!(after, before);
    }
    true
}

pub fn sizes(text: &str) -> bool {
    let command = harness::Common::augment_args(clap::Command::new("fuzz"));
    let Ok(matches) = command.try_get_matches_from(["fuzz", &format!("--sizes={text}")]) else {
        return false;
    };
    let sizes = harness::Common::from_arg_matches(&matches)
        .expect("the flags were parsed")
        .sizes_or(&[]);
    assert!(!sizes.is_empty() && sizes.iter().all(|&size| i32::try_from(size).is_ok()));
    true
}

pub fn criteria(text: &str) -> bool {
    let lines = "{\"node\": \"a\", \"b/x\": 0}\n{\"node\": \"c\", \"b/x\": -2.5}";
    let summary = Summary::parse(lines.as_bytes(), "").expect("it is JSON");
    let storing = "function: value, criteria: 'lambda x: x < 0', metrics: [b/x], store: true, \
                   categories: C";
    let criteria = text.replace('\'', "''");
    let mut is_accepted = false;
    for function in ["function: value, metrics: [b/x]", "function: multi_rules"] {
        let fuzzed = format!("{function}, categories: C, criteria: '{criteria}'");
        let yaml = format!("superbench: {{rules: {{r: {{{storing}}}, s: {{{fuzzed}}}}}}}");
        if let Ok(document) = Node::parse(&yaml, "rules".as_ref())
            && let Ok(rules) = DiagnosisRules::read(&document)
        {
            let _ = rules.diagnose(&summary, &Baseline::new(), false, &mut Vec::new());
            is_accepted = true;
        }
    }
    is_accepted
}

pub fn config(text: &str) -> bool {
    let source = ConfigSource {
        name: "config".into(),
        text: text.to_owned(),
        overrides: Vec::new(),
        directory: "absent".into(),
    };
    let Ok(config) = Config::read(&source) else {
        return false;
    };
    let hosts = base::hosts::from_list("n[1-3]").expect("it is a list");
    let site = Site {
        hosts,
        cores: 2,
        ..Default::default()
    };
    let Ok(steps) = plan(&config, &site) else {
        return false;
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
    true
}

pub fn host_file(text: &str) -> bool {
    let Ok(hosts) = base::hosts::parse(text) else {
        return false;
    };
    let names: BTreeSet<&str> = hosts.iter().map(|host| host.name.as_str()).collect();
    assert_eq!(names.len(), hosts.len());
    // ssh would take such an address for a flag.
    for host in &hosts {
        assert!(!host.name.is_empty() && !host.address.starts_with('-'));
    }
    true
}

pub fn placement(text: &str) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let placement = folder.path().join("placement.toml");
    std::fs::write(&placement, text).unwrap();
    // This takes the place of any topology that the text names.
    let topology = crate::in_repository("getranks/examples/tree.conf");
    let inputs = Inputs {
        placement: Some(placement),
        topology: Some(topology),
        slurm: Vec::new(),
    };
    let Ok(site) = getranks::Site::imagine(None, 2, &inputs) else {
        return false;
    };
    let _ = site.splits();
    for benchmark in [StarUse::Mmps, StarUse::Aggregate] {
        let _ = site.star(benchmark);
    }
    site.bisection().is_ok()
}

pub fn routes(text: &str) -> bool {
    let wiring = include_str!("../samples/topology/two-switches");
    let fabric = getranks::topology::parse(wiring).unwrap().fabric;
    let Ok(tables) = Tables::parse(text, &fabric) else {
        return false;
    };
    for (from, to) in [(0, 1), (1, 0)] {
        assert!(!tables.route(from, to).is_empty());
    }
    true
}

pub fn hpl_file(text: &str) -> bool {
    let Ok(problems) = hpl::input::problems(text, 4) else {
        return false;
    };
    for problem in problems {
        assert!(problem.p * problem.q == 4 && problem.n > 0 && problem.nb > 0);
    }
    true
}
