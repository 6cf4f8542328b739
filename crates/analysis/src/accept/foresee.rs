//! Checks a contract against a plan, so that a wrong name costs no machine time.

use super::Contract;
use super::limit::Limit;
use anyhow::Result;
use base::text::fits;
use base::yaml::position;
use itertools::Itertools;
use record::superbench::without_tag;

/// What is known of a benchmark before it runs.
pub struct Planned {
    /// Its name in the config.
    pub name: String,
    /// Its cases, in which a `*` stands for any text. The list is empty where only a run can tell.
    pub cases: Vec<String>,
    /// The kinds of figure that it gives.
    pub figures: Vec<PlannedFigure>,
    /// Why it will run nowhere, if it will not.
    pub skip: Option<String>,
}

/// A kind of figure.
pub struct PlannedFigure {
    /// The one case that has it, if only one has.
    pub case: Option<String>,
    /// What is measured.
    pub metric: String,
    /// Its unit.
    pub unit: String,
}

/// Refuses a name that is not among some benchmarks' cases or these others. Says whether that could
/// be checked.
fn check_name(kind: &str, name: &str, own: &[&Planned], others: &[&str]) -> Result<bool, String> {
    let mut known = others.to_vec();
    known.extend(own.iter().flat_map(|one| &one.cases).map(String::as_str));
    if known.iter().any(|form| fits(name, form)) {
        return Ok(true);
    }
    if own.iter().any(|one| one.cases.is_empty()) {
        return Ok(false);
    }
    position(kind, name, &known).map(|_| true)
}

/// The units that a limit's figures may have. The error is its wrong name.
fn units<'a>(
    limit: &Limit,
    plan: &'a [Planned],
    warnings: &mut Vec<String>,
) -> Result<Vec<&'a str>, String> {
    let own: Vec<&Planned> = plan.iter().filter(|one| limit.names(&one.name)).collect();
    if own.is_empty() {
        let names = plan
            .iter()
            .flat_map(|one| [&*one.name, without_tag(&one.name)]);
        position(
            "benchmark of this config",
            &limit.benchmark,
            &names.collect_vec(),
        )?;
        return Err(format!("the config has no plain {}", limit.benchmark));
    }
    if let Some(reason) = own.iter().find_map(|one| one.skip.as_ref()) {
        warnings.push(format!(
            "{} will be skipped, so this cannot pass: {reason}",
            limit.benchmark
        ));
    }
    let mut figures: Vec<&PlannedFigure> = own.iter().flat_map(|one| &one.figures).collect();
    let metrics: Vec<&str> = figures.iter().map(|figure| &*figure.metric).collect();
    for (kind, name, others) in [
        ("case", &limit.case, &[][..]),
        ("metric", &limit.metric, &metrics),
    ] {
        if let Some(name) = name
            && !check_name(kind, name, &own, others)?
        {
            warnings.push(format!(
                "only the run can tell whether {} has {name}",
                limit.benchmark
            ));
        }
    }
    if let Some(metric) = &limit.metric
        && metrics.iter().any(|known| fits(metric, known))
    {
        figures.retain(|figure| fits(metric, &figure.metric));
    }
    if let Some(case) = &limit.case {
        figures.retain(|figure| figure.case.as_ref().is_none_or(|own| fits(case, own)));
    }
    Ok(figures.iter().map(|figure| &*figure.unit).collect())
}

impl Contract {
    /// Refuses a limit that no run of this plan could meet, and returns warnings.
    pub fn foresee(&self, plan: &[Planned]) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for limit in &self.limit {
            let mut own = Vec::new();
            let units = units(limit.get_ref(), plan, &mut own)
                .map_err(|cause| self.refusal(limit, cause))?;
            self.check_unit(limit.get_ref(), &units)?;
            warnings.extend(own.iter().map(|text| self.refusal(limit, text).to_string()));
        }
        Ok(warnings)
    }
}
