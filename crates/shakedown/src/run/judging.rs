//! A run's contract and reference times: checked before it begins, and kept in its folder.

use crate::report::Judging;
use analysis::accept::{Contract, Planned, PlannedFigure};
use analysis::applications::Times;
use anyhow::{Context, Result};
use record::folder::Folder;
use suite::plan::Step;

fn planned(step: &Step) -> Planned {
    let mut planned = Planned {
        name: step.name.clone(),
        cases: Vec::new(),
        figures: Vec::new(),
        // The nodes may have more adapters or GPUs than this machine.
        skip: if step.misfit().is_none() {
            step.skip.clone()
        } else {
            None
        },
    };
    if let Some(declaration) = step.benchmark.known.declaration {
        planned
            .cases
            .extend(declaration.cases().iter().map(|&case| case.to_owned()));
        for figure in declaration.figures {
            planned.figures.push(PlannedFigure {
                case: figure.case.map(str::to_owned),
                metric: figure.metric.to_owned(),
                unit: figure.unit.to_owned(),
            });
        }
    }
    if let Some(command) = &step.benchmark.command {
        planned.cases = command.cases();
        for (name, unit) in command.figures() {
            planned.figures.push(PlannedFigure {
                case: (!planned.cases.is_empty()).then(|| name.to_owned()),
                metric: record::UNNAMED_METRIC.to_owned(),
                unit: unit.to_owned(),
            });
        }
    }
    planned
}

/// The files that the folder is to keep, each as its name there and its text.
pub struct Checked(Vec<(&'static str, String)>);

/// Refuses what would otherwise be refused only after the run.
pub fn check(flags: &Judging, steps: &[Step]) -> Result<Checked> {
    let plan: Vec<Planned> = steps.iter().map(planned).collect();
    let mut files = Vec::new();
    if let Some(path) = &flags.accept {
        let text = base::text::read(path)?;
        for warning in Contract::parse(&text, path)?.foresee(&plan)? {
            crate::warn(warning);
        }
        files.push((report::kept::CONTRACT, text));
    }
    if let Some(path) = &flags.times {
        let text = base::text::read(path)?;
        let keys: Vec<&str> = plan.iter().map(|one| &*one.name).collect();
        Times::parse(&text, path)?.foresee(&keys, &text, path)?;
        files.push((report::kept::TIMES, text));
    }
    if let Some(path) = &flags.prometheus {
        record::Destination::new(path)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(Checked(files))
}

impl Checked {
    pub fn keep(&self, folder: &Folder) -> Result<()> {
        for (name, text) in &self.0 {
            if let Some(warning) = report::kept::keep(&folder.path().join(name), text)? {
                crate::warn(warning);
            }
        }
        Ok(())
    }
}
