//! Runs in which a benchmark or a reading blamed a part. A scan gives no figure for each node, so
//! this is all that shows a slow link's dip.

use super::{Change, Snapshot};
use record::{Part, Suspect};
use std::ops::Range;

/// A part that was a suspect in some runs on end.
pub struct Episode {
    /// What the first of them found.
    pub suspect: Suspect,
    /// From that run to the next that had the part and did not blame it, or past the last.
    pub runs: Range<usize>,
}

fn could_blame(run: &Snapshot, suspect: &Suspect) -> bool {
    let nodes = suspect.part.nodes();
    let has_part = if nodes.is_empty() {
        run.is_of_fleet
    } else {
        nodes.iter().all(|&node| run.members.contains(node))
    };
    has_part
        && suspect
            .benchmark
            .as_ref()
            .is_some_and(|name| run.sources.contains(name))
}

/// The episodes that none of these changes shows already.
pub fn find(runs: &[Snapshot], changes: &[Change]) -> Vec<Episode> {
    let mut episodes: Vec<Episode> = Vec::new();
    for (number, run) in runs.iter().enumerate() {
        let blames = |part: &Part| run.blamed_parts.contains(part);
        for episode in episodes.iter_mut().filter(|one| one.runs.end == runs.len()) {
            if could_blame(run, &episode.suspect) && !blames(&episode.suspect.part) {
                episode.runs.end = number;
            }
        }
        for suspect in &run.blamed {
            let is_open =
                |one: &Episode| one.runs.end == runs.len() && one.suspect.part == suspect.part;
            if !episodes.iter().any(is_open) {
                episodes.push(Episode {
                    suspect: suspect.clone(),
                    runs: number..runs.len(),
                });
            }
        }
    }
    episodes.retain(|episode| {
        let shows = |change: &Change| {
            change.runs == episode.runs && change.parts.contains(&episode.suspect.part)
        };
        !changes.iter().any(shows)
    });
    episodes
}
