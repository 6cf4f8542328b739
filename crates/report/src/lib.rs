//! A report to sign off on, from a folder of records.
//!
//! A [`Run`] is what the folder holds. Score, acceptance, comparison and disclosure are pure functions of runs. Their
//! answers become sections, and two templates turn the same sections into a page and into text.

mod accept;
mod compare;
mod disclosure;
mod figures;
mod heatmap;
mod page;
mod plots;
mod run;
mod score;

use accept::{Limits, Verdict};
use anyhow::Result;
use run::Run;
use std::path::{Path, PathBuf};

/// What a report takes beyond its run.
#[derive(Clone, Debug)]
pub struct Options {
    /// The run to score against and compare with.
    pub reference: Option<PathBuf>,
    /// The contract's limits.
    pub accept: Option<PathBuf>,
    /// What cannot be detected, such as the sponsor. By default, the folder's `disclosure.toml` if it has one.
    pub disclosure: Option<PathBuf>,
    /// The least shortfall from its peers that makes a part a suspect.
    pub tolerance: f64,
}

/// A report that has been written.
pub struct Written {
    /// Its first lines, and the limits that did not pass.
    pub headlines: Vec<String>,
    /// The diagnosis.
    pub verdict: analysis::peers::Verdict,
    /// Whether every limit passed, and any score is valid.
    pub is_good: bool,
}

/// Writes `report.html`, `report.txt` and `results.csv` in a folder of results, and with limits, `junit.xml`.
pub fn write(folder: &Path, options: &Options) -> Result<Written> {
    let limits = options.accept.as_deref().map(Limits::read).transpose()?;
    let read = |folder, stated: Option<&Path>| Run::read(folder, stated, options.tolerance);
    let run = read(folder, options.disclosure.as_deref())?;
    let reference = options
        .reference
        .as_deref()
        .map(|folder| read(folder, None))
        .transpose()?;
    let rulings = limits.map(|limits| limits.judge(&run));
    let score = reference
        .as_ref()
        .map(|reference| score::score(&run, reference));

    let page = page::build(
        &run,
        reference.as_ref().zip(score.as_ref()),
        rulings.as_deref(),
    )?;
    record::replace(&folder.join("report.html"), page.html()?)?;
    record::replace(&folder.join("report.txt"), page.text()?)?;
    record::replace(&folder.join("results.csv"), figures::csv(&run)?)?;
    match (&rulings, folder.join("junit.xml")) {
        (Some(rulings), file) => record::replace(&file, accept::junit(rulings)?)?,
        // An earlier verdict must not stand beside a report that has none.
        (None, file) if file.exists() => std::fs::remove_file(file)?,
        (None, _) => {}
    }
    let is_good = rulings
        .iter()
        .flatten()
        .all(|ruling| ruling.verdict == Verdict::Pass)
        && score.is_none_or(|score| score.value.is_some());
    let unmet = rulings
        .iter()
        .flatten()
        .filter(|ruling| ruling.verdict != Verdict::Pass);
    let unmet = unmet.map(|ruling| {
        format!(
            "# {}: {}, {}: {}",
            ruling.verdict.name(),
            ruling.subject,
            ruling.limit,
            ruling.found
        )
    });
    let headlines = page
        .headlines
        .into_iter()
        .map(|line| line.text)
        .chain(unmet)
        .collect();
    Ok(Written {
        verdict: run.verdict,
        headlines,
        is_good,
    })
}

/// So many significant digits, or all those before the point.
pub fn digits(value: f64, count: usize) -> String {
    let decimals = if value == 0.0 {
        0.0
    } else {
        count as f64 - 1.0 - value.abs().log10().floor()
    };
    format!("{value:.*}", decimals.clamp(0.0, 12.0) as usize)
}
