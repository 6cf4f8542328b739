//! Results and their analysis, as a page, text, CSV and JUnit; and SuperBench's table files.
//!
//! The answers of `analysis` become sections, and two templates turn the same sections into a page
//! and into text.

mod csv_file;
mod disclosure;
mod heatmap;
mod junit;
pub mod kept;
mod lookup;
mod page;
mod plots;
mod prometheus;
mod table_file;
pub mod terminal;

use analysis::accept::{self, Contract, Ruling};
use analysis::applications::{self, Times};
use analysis::score::{Score, score};
use analysis::{Results, peers};
use anyhow::Result;
use disclosure::Statement;
use launch::draining::Draining;
pub use page::history::{HistoryPage, history};
use std::path::{Path, PathBuf};
pub use table_file::Format;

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
    /// Where to write the figures and suspects for Prometheus.
    pub prometheus: Option<PathBuf>,
    /// What the benchmark of a name measures, in a line.
    pub about: fn(&str) -> Option<&'static str>,
}

/// A report that has been written.
pub struct Written {
    /// Its first lines, and the clauses that did not pass.
    pub headlines: Vec<String>,
    /// What it says of the applications and the contract, with the contract's verdict last.
    pub closing: Vec<String>,
    /// What it has replaced.
    pub warnings: Vec<String>,
    /// The diagnosis.
    pub verdict: peers::Verdict,
    /// Whether every limit passed, and any score is valid.
    pub is_good: bool,
}

/// All that a report says.
struct Report<'a> {
    folder: &'a Path,
    about: fn(&str) -> Option<&'static str>,
    draining: Draining,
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
    verdict: peers::Verdict,
    tolerance: f64,
}

impl Reference {
    fn read(folder: &Path, against: &Results, tolerance: f64) -> Result<Self> {
        let results = Results::read(folder)?;
        Ok(Self {
            statement: disclosure::read_statement(folder, None)?,
            verdict: peers::diagnose_folder(folder, &results, tolerance)?,
            tolerance,
            score: score(against, &results),
            results,
        })
    }
}

/// The commands of the scheduler that a folder's run was under.
pub fn draining(folder: &Path) -> Draining {
    let request = record::folder::Request::read(folder).ok();
    Draining::of(request.and_then(|request| request.scheduler).as_deref())
}

fn write_verdicts(folder: &Path, rulings: Option<&[Ruling]>) -> Result<()> {
    let junit_file = folder.join("junit.xml");
    let failing_file = folder.join("failing.csv");
    match rulings {
        Some(rulings) => {
            record::replace(&junit_file, junit::text(rulings)?)?;
            record::replace_with(&failing_file, |file| csv_file::write_failing(rulings, file))?;
        }
        // An earlier verdict must not stand beside a report that has none.
        None => {
            for file in [junit_file, failing_file]
                .iter()
                .filter(|file| file.exists())
            {
                std::fs::remove_file(file)?;
            }
        }
    }
    Ok(())
}

/// Writes `report.html`, `report.txt` and `results.csv` in the folder that the results are from,
/// and with a contract, `junit.xml` and `failing.csv`.
pub fn write(folder: &Path, results: &Results, options: &Options) -> Result<Written> {
    let contract = kept::read(
        &folder.join(kept::CONTRACT),
        options.accept.as_deref(),
        Contract::parse,
    )?;
    let times = kept::read(
        &folder.join(kept::TIMES),
        options.times.as_deref(),
        Times::parse,
    )?;
    let verdict = peers::diagnose_folder(folder, results, options.tolerance)?;
    let mut report = Report {
        folder,
        about: options.about,
        draining: draining(folder),
        results,
        statement: disclosure::read_statement(folder, options.disclosure.as_deref())?,
        reference: None,
        applications: None,
        rulings: None,
        verdict,
    };
    if let Some(path) = &options.reference {
        report.reference = Some(Reference::read(path, results, options.tolerance)?);
    }
    let mut warnings = Vec::new();
    if let Some(contract) = contract {
        // A run that is over gets its report, whatever is wrong with the contract that it kept.
        if options.accept.is_some() {
            contract.value.check_units(results)?;
        }
        report.rulings = Some(contract.value.judge(results, &report.verdict));
        warnings.extend(kept::keep(&folder.join(kept::CONTRACT), &contract.text)?);
    }
    if let Some(times) = times {
        report.applications = Some(times.value.table(results));
        warnings.extend(kept::keep(&folder.join(kept::TIMES), &times.text)?);
    }

    let page = page::build(&report)?;
    record::replace(&folder.join("report.html"), page.html()?)?;
    record::replace(&folder.join("report.txt"), page.text())?;
    record::replace_with(&folder.join("results.csv"), |file| {
        csv_file::write(results, file)
    })?;
    write_verdicts(folder, report.rulings.as_deref())?;
    if let Some(path) = &options.prometheus {
        record::replace(path, prometheus::text(&report))?;
    }

    let rulings = report.rulings.as_deref().unwrap_or_default();
    let mut headlines: Vec<String> = page.headlines.into_iter().map(|line| line.text).collect();
    let mut closing: Vec<String> = report
        .applications
        .iter()
        .map(page::applications_line)
        .collect();
    closing.extend(terminal::clauses(rulings));
    if report.rulings.is_some() {
        closing.push(headlines[0].clone());
    }
    headlines.extend(terminal::clauses(rulings));
    let is_good = rulings
        .iter()
        .all(|ruling| ruling.verdict == accept::Verdict::Pass)
        && report
            .reference
            .is_none_or(|reference| reference.score.value.is_some())
        && report
            .applications
            .is_none_or(|table| table.value.is_some());
    Ok(Written {
        headlines,
        closing,
        warnings,
        verdict: report.verdict,
        is_good,
    })
}
