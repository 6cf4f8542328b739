//! The plan as `--dry-run` shows it.

use super::{Step, Style};
use crate::catalog::Known;
use getranks::hostlist;
use nodebench::NodeInfo;
use std::io::{self, Write};
use std::path::Path;

/// A pattern's jobs grow with the square of the nodes, so only the first are shown.
const MOST_JOBS: usize = 1000;

impl Step<'_> {
    /// Writes its commands under the nodes that run them. `here` describes this machine, if the run is on it alone.
    pub fn print(
        &self,
        out: &mut impl Write,
        here: Option<&NodeInfo>,
        programs: &Path,
    ) -> io::Result<()> {
        writeln!(out, "{}", self.name)?;
        if self.benchmark.enable.is_none() && self.config.is_users {
            writeln!(
                out,
                "  # enabled, as the schema says of a benchmark without `enable`; SuperBench's code skips it"
            )?;
        }
        if let Some(reason) = self.skip.clone().or_else(|| self.lacks(here?)) {
            writeln!(out, "  # would be skipped: {reason}")?;
        }
        if matches!(self.benchmark.known, Known::Foreign(_)) {
            return Ok(());
        }
        if self.runs > 1 {
            writeln!(out, "  # {} runs of this", self.runs)?;
        }
        let (rounds, mut shown) = (self.rounds() / self.runs, 0);
        for index in 0..rounds {
            if shown >= MOST_JOBS {
                return writeln!(out, "  # and {} more rounds", rounds - index);
            }
            let round = self.round(index);
            // Nodes that run the same commands stand together.
            let mut blocks: Vec<(Vec<&str>, String)> = Vec::new();
            for (job, nodes) in round.jobs.iter().enumerate() {
                let names = || Vec::from_iter(nodes.iter().map(|&node| self.host(node)));
                if let Some(reason) = self.too_small(nodes.len()).filter(|_| self.skip.is_none()) {
                    blocks.push((names(), format!("    # would be skipped: {reason}\n")));
                    continue;
                }
                for task in self.tasks(&round, job, nodes) {
                    let lines = task
                        .processes
                        .iter()
                        .map(|(process, _)| format!("    {}\n", process.display(programs)));
                    let (text, names) = (
                        String::from_iter(lines),
                        if self.style == Style::Mpi {
                            names()
                        } else {
                            vec![self.host(task.node)]
                        },
                    );
                    match blocks
                        .last_mut()
                        .filter(|(_, last)| *last == text && nodes.len() == 1)
                    {
                        Some((earlier, _)) => earlier.extend(names),
                        None => blocks.push((names, text)),
                    }
                }
            }
            for (names, text) in &blocks {
                let when = if rounds > 1 {
                    format!("round {} of {rounds}, ", index + 1)
                } else {
                    String::new()
                };
                write!(out, "  {when}on {}:\n{text}", hostlist::fold(names))?;
            }
            shown += if self.turns() > 1 { blocks.len() } else { 0 };
        }
        Ok(())
    }
}
