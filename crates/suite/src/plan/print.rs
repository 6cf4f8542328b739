//! The plan as `--dry-run` shows it.

use super::{Round, SilentAdapters, Step, Style};
use base::hostlist;
use record::NodeInfo;
use std::io::{self, Write};
use std::path::Path;

/// A pattern's jobs grow with the square of the nodes, so only the first are shown.
const MAX_JOBS: usize = 1000;

/// Lines of the plan, and the nodes that they stand under.
struct Block<'a> {
    hosts: Vec<&'a str>,
    text: String,
}

impl Step<'_> {
    /// Writes its commands under the nodes that run them. `here` describes this machine, if the run
    /// is on it alone.
    pub fn print(
        &self,
        out: &mut impl Write,
        here: Option<&NodeInfo>,
        programs: &Path,
    ) -> io::Result<()> {
        writeln!(out, "{}", self.name)?;
        let can_run = self.benchmark.known.declaration.is_some();
        if self.benchmark.enable.is_none() && can_run && !self.config.is_built_in {
            writeln!(
                out,
                "  # enabled, as the schema says of a benchmark without `enable`; \
                 SuperBench's code skips it"
            )?;
        }
        if let (Some(need), None) = (self.misfit(), here) {
            writeln!(out, "  # {need}, which only the nodes can tell")?;
        } else if let Some(reason) = self.foreseen_skip(here) {
            writeln!(out, "  # would be skipped: {reason}")?;
        }
        if self.benchmark.known.declaration.is_none() {
            return Ok(());
        }
        if self.runs > 1 {
            writeln!(out, "  # {} runs of this", self.runs)?;
        }
        self.print_first_run(out, programs)
    }

    /// Why it would be skipped, as far as that is known without asking other nodes.
    fn foreseen_skip(&self, here: Option<&NodeInfo>) -> Option<String> {
        if self.skip.is_some() {
            return self.skip.clone();
        }
        self.lacks(here?)
    }

    fn print_first_run(&self, out: &mut impl Write, programs: &Path) -> io::Result<()> {
        let rounds = self.rounds() / self.runs;
        let mut jobs_shown = 0;
        for index in 0..rounds {
            if jobs_shown >= MAX_JOBS {
                return writeln!(out, "  # and {} more rounds", rounds - index);
            }
            let when = if rounds > 1 {
                format!("round {} of {rounds}, ", index + 1)
            } else {
                String::new()
            };
            let blocks = self.blocks(&self.round(index), programs);
            for block in &blocks {
                let hosts = hostlist::fold(&block.hosts);
                write!(out, "  {when}on {hosts}:\n{}", block.text)?;
            }
            if self.turns() > 1 {
                jobs_shown += blocks.len();
            }
        }
        Ok(())
    }

    /// A block for each task of a round. Jobs of one node share a block if they have the same
    /// commands.
    fn blocks(&self, round: &Round, programs: &Path) -> Vec<Block<'_>> {
        let mut blocks = Vec::new();
        for (job, nodes) in round.jobs.iter().enumerate() {
            if self.skip.is_none()
                && let Some(reason) = self.too_small(nodes.len())
            {
                blocks.push(Block {
                    hosts: self.host_names(nodes),
                    text: format!("    # would be skipped: {reason}\n"),
                });
                continue;
            }
            for task in self.tasks(round, job, nodes, &SilentAdapters::new()) {
                let mut text = String::new();
                for planned in &task.processes {
                    text += &format!("    {}\n", planned.process.display(programs));
                }
                let hosts = if self.style == Style::Mpi {
                    self.host_names(nodes)
                } else {
                    self.host_names(&[task.node])
                };
                match blocks.last_mut() {
                    Some(last) if nodes.len() == 1 && last.text == text => last.hosts.extend(hosts),
                    _ => blocks.push(Block { hosts, text }),
                }
            }
        }
        blocks
    }

    fn host_names(&self, nodes: &[usize]) -> Vec<&str> {
        nodes.iter().map(|&node| self.host(node)).collect()
    }
}
