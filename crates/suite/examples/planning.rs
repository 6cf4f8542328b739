//! Times planning for fleets of several sizes.
//!
//!     cargo run --release -p suite --example planning -- CONFIG

use std::time::Instant;
use suite::config::{Config, read_source};
use suite::plan::{Site, plan};

fn main() -> anyhow::Result<()> {
    let name = std::env::args().nth(1).unwrap_or("acceptance".to_owned());
    let config = Config::read(&read_source(name.as_ref(), Vec::new())?)?;
    for nodes in [1000, 4000, 16000] {
        let hosts = base::hosts::from_list(&format!("n[1-{nodes}]"))?;
        let site = Site {
            hosts,
            cores: 64,
            ..Site::default()
        };
        let start = Instant::now();
        for step in plan(&config, &site)? {
            step.print(&mut std::io::sink(), None, "".as_ref())?;
        }
        println!("{nodes} nodes: {:.2?}", start.elapsed());
    }
    Ok(())
}
