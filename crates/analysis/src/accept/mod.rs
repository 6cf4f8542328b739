//! A contract, and the verdict on each of its clauses.

mod draft;
mod foresee;
mod judge;
mod limit;
mod needs;
mod same;
mod units;

use crate::Results;
use crate::peers::{self, Answer};
use anyhow::{Result, anyhow, ensure};
pub use draft::draft;
pub use foresee::{Planned, PlannedFigure};
use limit::Limit;
use record::Part;
use same::Same;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use toml::Spanned;

/// A contract.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    /// Whether a network limit may pass where the nodes are one machine, as in tests.
    #[serde(default)]
    allow_one_machine: bool,
    #[serde(default)]
    no_suspects: bool,
    #[serde(default)]
    limit: Vec<Spanned<Limit>>,
    #[serde(default)]
    same: Vec<Same>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    text: String,
}

/// Whether a clause is met, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Verdict {
    Pass,
    Inconclusive,
    Fail,
}

impl Verdict {
    /// Its word in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        }
    }
}

/// The verdict on one clause, with its grounds.
pub struct Ruling {
    /// The verdict.
    pub verdict: Verdict,
    /// The contract's name for it.
    pub name: Option<String>,
    /// What it is about.
    pub subject: String,
    /// What it demands.
    pub limit: String,
    /// The result that is nearest to failing, or why there is none.
    pub found: String,
    /// The suspect that fails it, whose line then starts `found`.
    pub suspect: Option<record::Suspect>,
    /// How far inside the limit that result lies, as a share of the limit.
    pub margin: Option<f64>,
    /// Every place that fails, from the worst.
    pub failing: Vec<Failing>,
}

/// A place that fails a clause.
pub struct Failing {
    /// The part there.
    pub part: Part,
    /// The figure or the fact.
    pub what: String,
    /// Its value there, with its unit.
    pub value: String,
    /// As for a [`Ruling`].
    pub margin: Option<f64>,
}

impl Ruling {
    fn new(name: &Option<String>, subject: String, limit: String) -> Self {
        Self {
            verdict: Verdict::Fail,
            name: name.clone(),
            subject,
            limit,
            found: String::new(),
            suspect: None,
            margin: None,
            failing: Vec::new(),
        }
    }

    /// Its name, if it has one, and what it is about.
    pub fn title(&self) -> String {
        match &self.name {
            Some(name) => format!("{name}: {}", self.subject),
            None => self.subject.clone(),
        }
    }

    /// Every place that fails, with hosts as one list.
    pub fn failing_places(&self) -> String {
        let parts: std::collections::BTreeSet<&Part> =
            self.failing.iter().map(|one| &one.part).collect();
        let (hosts, others): (Vec<&Part>, Vec<&Part>) = parts
            .into_iter()
            .partition(|part| matches!(part, Part::Host { .. }));
        let mut names = Vec::new();
        if !hosts.is_empty() {
            let hosts = base::hostlist::sorted(hosts.iter().map(|part| part.name()));
            names.push(base::hostlist::fold(hosts));
        }
        names.extend(others.iter().map(ToString::to_string));
        names.join(", ")
    }
}

fn no_suspects(diagnosis: &peers::Verdict) -> Ruling {
    let mut ruling = Ruling::new(
        &None,
        "no_suspects".to_owned(),
        "no part is at fault".to_owned(),
    );
    for findings in diagnosis.by_part() {
        ruling.failing.push(Failing {
            part: findings[0].part.clone(),
            what: "suspect".to_owned(),
            value: peers::Verdict::evidence(findings),
            margin: None,
        });
    }
    ruling.verdict = match diagnosis.answer() {
        Answer::Good => Verdict::Pass,
        Answer::CannotTell => Verdict::Inconclusive,
        Answer::Bad => Verdict::Fail,
    };
    ruling.found = match ruling.failing.len() {
        0 => diagnosis.conclusion(),
        1 => "1 suspect".to_owned(),
        count => format!("{count} suspects"),
    };
    ruling
}

impl Contract {
    /// Reads and checks the text of the contract at a path.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let mut contract: Self = base::text::toml(text).map_err(|error| error.in_file(path))?;
        contract.path = path.to_owned();
        contract.text = text.to_owned();
        ensure!(
            !contract.limit.is_empty() || !contract.same.is_empty() || contract.no_suspects,
            "{} has no [[limit]], [[same]] or no_suspects",
            path.display()
        );
        for limit in &contract.limit {
            if let Err(cause) = limit.get_ref().check_bounds() {
                return Err(contract.refusal(limit, cause));
            }
        }
        for same in &contract.same {
            if same.facts.get_ref().is_empty() {
                return Err(contract.refusal(&same.facts, "it names no facts"));
            }
            for fact in same.facts.get_ref() {
                crate::facts::named(fact.get_ref())
                    .map_err(|cause| contract.refusal(fact, cause))?;
            }
        }
        Ok(contract)
    }

    fn refusal<T>(&self, place: &Spanned<T>, cause: impl std::fmt::Display) -> anyhow::Error {
        let line = base::text::line_of(&self.text, place.span().start);
        anyhow!("{}:{line}: {cause}", self.path.display())
    }

    /// Refuses a limit whose unit suits none of its figures, which have these units.
    fn check_unit(&self, limit: &Limit, of_figures: &[&str]) -> Result<()> {
        match &limit.unit {
            Some(unit) => {
                units::check(unit.get_ref(), of_figures).map_err(|cause| self.refusal(unit, cause))
            }
            None => Ok(()),
        }
    }

    /// Refuses a unit that suits none of its limit's figures in a run.
    pub fn check_units(&self, results: &Results) -> Result<()> {
        for limit in &self.limit {
            let figures = limit.get_ref().matching(results);
            let units: Vec<&str> = figures.iter().map(|figure| &*figure.id.unit).collect();
            self.check_unit(limit.get_ref(), &units)?;
        }
        Ok(())
    }

    /// The verdict on each clause.
    pub fn judge(&self, results: &Results, diagnosis: &peers::Verdict) -> Vec<Ruling> {
        let mut rulings = Vec::new();
        for limit in &self.limit {
            rulings.push(limit.get_ref().judge(results, self.allow_one_machine));
        }
        rulings.extend(self.same.iter().map(|same| same.judge(results)));
        if self.no_suspects {
            rulings.push(no_suspects(diagnosis));
        }
        rulings
    }
}
