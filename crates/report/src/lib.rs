//! Results and their analysis, as a page, text, CSV and JUnit; and SuperBench's table files.
//!
//! The answers of `analysis` become sections, and two templates turn the same sections into a page
//! and into text.

mod csv_file;
mod disclosure;
mod heatmap;
mod junit;
mod page;
mod plots;
mod table_file;

use analysis::accept::{self, Limits, Ruling};
use analysis::applications::{self, Times};
use analysis::score::{Score, score};
use analysis::{Results, peers};
use anyhow::Result;
use disclosure::Statement;
use std::path::{Path, PathBuf};
pub use table_file::Format;

/// The folder's copy of the contract that it was last judged by.
const KEPT_CONTRACT: &str = "accepted-contract.toml";
/// Likewise, its copy of the applications' reference times.
const KEPT_TIMES: &str = "reference-times.toml";

/// What a report takes beyond its run.
#[derive(Clone, Debug)]
pub struct Options {
    /// The run to score against and compare with.
    pub reference: Option<PathBuf>,
    /// The contract's limits. By default they are those that the folder was last judged by.
    pub accept: Option<PathBuf>,
    /// The applications' reference times. By default they are those that the folder last had.
    pub times: Option<PathBuf>,
    /// What cannot be detected, such as the sponsor. By default it is the folder's
    /// `disclosure.toml`, if it has one.
    pub disclosure: Option<PathBuf>,
    /// The least shortfall from its peers that makes a part a suspect.
    pub tolerance: f64,
}

/// A report that has been written.
pub struct Written {
    /// Its first lines, and the limits that did not pass.
    pub headlines: Vec<String>,
    /// The diagnosis.
    pub verdict: peers::Verdict,
    /// Whether every limit passed, and any score is valid.
    pub is_good: bool,
}

/// All that a report says.
struct Report<'a> {
    results: &'a Results,
    statement: Statement,
    verdict: peers::Verdict,
    rulings: Option<Vec<Ruling>>,
    reference: Option<Reference>,
    applications: Option<applications::Table>,
}

/// Another run, and this one's score against it.
struct Reference {
    results: Results,
    statement: Statement,
    score: Score,
}

impl Reference {
    fn read(folder: &Path, against: &Results) -> Result<Self> {
        let results = Results::read(folder)?;
        Ok(Self {
            statement: disclosure::read_statement(folder, None)?,
            score: score(against, &results),
            results,
        })
    }
}

/// Reads a file of which the folder keeps a copy, or else the copy that it has kept.
fn read_and_keep<T>(
    kept: &Path,
    given: Option<&Path>,
    parse: fn(&str, &Path) -> Result<T>,
) -> Result<Option<T>> {
    match given {
        Some(path) => {
            let text = base::text::read(path)?;
            let value = parse(&text, path)?;
            record::replace(kept, text)?;
            Ok(Some(value))
        }
        None if kept.exists() => Ok(Some(parse(&base::text::read(kept)?, kept)?)),
        None => Ok(None),
    }
}

/// Writes `report.html`, `report.txt` and `results.csv` in the folder that the results are from,
/// and with limits, `junit.xml`.
pub fn write(folder: &Path, results: &Results, options: &Options) -> Result<Written> {
    let limits = read_and_keep(
        &folder.join(KEPT_CONTRACT),
        options.accept.as_deref(),
        Limits::parse,
    )?;
    let times = read_and_keep(
        &folder.join(KEPT_TIMES),
        options.times.as_deref(),
        Times::parse,
    )?;
    let report = Report {
        results,
        statement: disclosure::read_statement(folder, options.disclosure.as_deref())?,
        reference: options
            .reference
            .as_deref()
            .map(|path| Reference::read(path, results))
            .transpose()?,
        verdict: peers::diagnose_folder(folder, results, options.tolerance)?,
        applications: times.map(|times| times.table(results)),
        rulings: limits.map(|limits| limits.judge(results)),
    };

    let page = page::build(&report)?;
    record::replace(&folder.join("report.html"), page.html()?)?;
    record::replace(&folder.join("report.txt"), page.text())?;
    record::replace_with(&folder.join("results.csv"), |file| {
        csv_file::write(results, file)
    })?;
    let junit_file = folder.join("junit.xml");
    if let Some(rulings) = &report.rulings {
        record::replace(&junit_file, junit::text(rulings)?)?;
    } else if junit_file.exists() {
        // An earlier verdict must not stand beside a report that has none.
        std::fs::remove_file(junit_file)?;
    }

    let mut headlines: Vec<String> = page.headlines.into_iter().map(|line| line.text).collect();
    let mut is_good = report
        .reference
        .is_none_or(|reference| reference.score.value.is_some());
    is_good &= report
        .applications
        .is_none_or(|table| table.value.is_some());
    for Ruling {
        verdict,
        subject,
        limit,
        found,
        ..
    } in report.rulings.into_iter().flatten()
    {
        if verdict != accept::Verdict::Pass {
            headlines.push(format!("# {}: {subject}, {limit}: {found}", verdict.name()));
            is_good = false;
        }
    }
    Ok(Written {
        headlines,
        verdict: report.verdict,
        is_good,
    })
}
