//! What a run says and keeps of its rails.

use crate::warn;
use anyhow::{Context, Result, ensure};
use record::folder::{Folder, RAILS, Request};
use serde::{Deserialize, Serialize};
use std::path::Path;
use suite::plan::Rails;

/// What decides a plan's jobs, and so what their numbers in the journal mean.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Shape {
    rails: Vec<String>,
    are_apart: bool,
}

pub fn warn_of_unused(request: &Request, rails: &Rails) {
    if let Some(list) = &request.adapters
        && rails.all.is_empty()
    {
        warn(format_args!(
            "--adapters {list:.100}: the nodes have no such rail, so the MPI will pick its adapters"
        ));
    }
    if request.hosts.len() > 1 {
        for reason in &rails.left_out {
            warn(format_args!(
                "{reason}, and is left out; if it should be a rail, name them all with --adapters"
            ));
        }
    }
}

/// Keeps the rails' shape in the folder. A run that is resumed must have the same.
pub fn keep(folder: &Folder, rails: &Rails) -> Result<()> {
    let mut now = Shape::default();
    if rails.need_steering() {
        now.rails = rails.all.iter().map(|rail| rail.name.clone()).collect();
        now.are_apart = rails.are_apart;
    }
    let file = folder.path().join(RAILS);
    if file.exists() {
        let before: Shape = record::parse_json(&base::text::read(&file)?)
            .with_context(|| file.display().to_string())?;
        ensure!(
            before == now,
            "the rails have changed since {} was written, so its jobs are not these; start a new run",
            file.display()
        );
    } else if !now.rails.is_empty() {
        folder.write(Path::new(RAILS), &(serde_json::to_string(&now)? + "\n"))?;
    }
    Ok(())
}
