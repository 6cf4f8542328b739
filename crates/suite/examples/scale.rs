//! Times planning, and the merging of invented results, for fleets of several sizes.
//!
//!     cargo run --release -p suite --example scale -- CONFIG

use std::time::Instant;
use suite::config::{Config, Source};
use suite::outcome::{Entry, Metric, Outcome};
use suite::plan::{Site, plan};
use suite::summary::Summary;

/// For each job on each node.
const METRICS: usize = 10;

fn main() -> anyhow::Result<()> {
    let name = std::env::args().nth(1).unwrap_or("acceptance".to_owned());
    let config = Config::read(&Source::read(name.as_ref(), Vec::new())?)?;
    for nodes in [1000, 4000, 16000] {
        let site = Site {
            hosts: suite::hosts::from_list(&format!("n[1-{nodes}]"))?,
            cores: 64,
            ..Site::default()
        };
        let start = Instant::now();
        let steps = plan(&config, &site)?;
        steps
            .iter()
            .try_for_each(|step| step.print(&mut std::io::sink(), None, "".as_ref()))?;
        let planning = start.elapsed();

        let mut entries = Vec::new();
        for (step, host) in steps
            .iter()
            .flat_map(|step| site.hosts.iter().map(move |host| (step, host)))
        {
            let metric = |number| Metric {
                name: format!("{}/figure{number}", step.name),
                value: 0.1,
                sense: None,
            };
            let outcome = Outcome {
                node: host.name.clone(),
                metrics: (0..METRICS).map(metric).collect(),
                ..Outcome::default()
            };
            entries.push(Entry {
                outcomes: vec![outcome],
                ..Entry::default()
            });
        }
        let start = Instant::now();
        let bytes = Summary::new(site.hosts.iter().map(|host| host.name.as_str()), &entries)
            .lines()
            .len();
        println!(
            "{nodes} nodes: planning {planning:.2?}, merging {:.2?} into {} MB",
            start.elapsed(),
            bytes / 1_000_000
        );
    }
    Ok(())
}
