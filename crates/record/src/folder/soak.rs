//! How far a run with a duration has come.

use crate::Suspect;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::path::Path;

/// What a soak has beside its records. It is replaced after each interval.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Soak {
    /// The seconds that were asked for.
    pub asked_seconds: u64,
    /// The seconds of the intervals that have ended.
    pub seconds: f64,
    /// What the nodes' health showed between intervals, each with its time.
    pub suspects: Vec<Suspect>,
}

impl Soak {
    /// Its file in a run's folder.
    pub const FILE: &str = "soak.json";

    /// That of the run in a folder, if it has one.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(Self::FILE);
        if !path.exists() {
            return Ok(None);
        }
        let soak = crate::parse_json(&base::text::read(&path)?);
        soak.with_context(|| format!("{} cannot be read", path.display()))
    }
}
