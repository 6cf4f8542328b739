//! What the launcher and the scheduler say about this process, through its environment.

use crate::{LAUNCHERS, Launcher, SCHEDULERS, slurm};
use base::{Result, refuse};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// A copy of a process's variables.
pub struct Environment(BTreeMap<String, String>);

/// What the launcher says to a process that MPI takes for a world of one.
#[derive(Debug, PartialEq, Eq)]
pub struct LargerJob {
    /// The variable that gives the size.
    pub variable: &'static str,
    /// The number of processes that were started.
    pub size: usize,
    /// This one's number among them.
    pub rank: usize,
}

/// A rank's place among those of its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalRank {
    /// Its number on the node.
    pub rank: usize,
    /// The number of ranks on the node, if the launcher says.
    pub size: Option<usize>,
}

impl Environment {
    /// This process's variables as they are now. MPI adds some when it starts.
    pub fn capture() -> Self {
        let mut variables = BTreeMap::new();
        for (name, value) in std::env::vars_os() {
            variables.insert(name.display().to_string(), value.display().to_string());
        }
        Self(variables)
    }

    /// Every variable.
    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.0
    }

    /// A variable's value, unless it is unset or blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        let value = self.0.get(name)?.trim();
        if value.is_empty() { None } else { Some(value) }
    }

    /// A variable's value as a count. Anything else in it is refused.
    pub fn count(&self, name: &str) -> Result<Option<usize>> {
        let Some(text) = self.get(name) else {
            return Ok(None);
        };
        match text.parse::<u32>() {
            Ok(count) => Ok(Some(count as usize)),
            Err(_) => refuse!("{name}={text} is not a count"),
        }
    }

    pub(crate) fn number(&self, name: &str) -> Option<usize> {
        self.get(name)?.parse().ok()
    }

    pub(crate) fn has_mark(&self, launcher: &Launcher) -> bool {
        launcher.mark.is_some_and(|mark| self.get(mark).is_some())
    }

    fn job_size(&self, launcher: &Launcher) -> Option<usize> {
        self.number(launcher.size?)
    }

    /// The innermost launcher that gives the job's size.
    fn innermost(&self) -> Option<&'static Launcher> {
        LAUNCHERS
            .into_iter()
            .find(|launcher| self.job_size(launcher).is_some())
    }

    /// Whether srun started this very rank. Other launchers copy the batch host's Slurm variables
    /// to every node, where they are wrong.
    pub fn by_srun(&self, rank: usize, size: usize) -> bool {
        !LAUNCHERS.iter().any(|launcher| self.has_mark(launcher))
            && self.number(slurm::LAUNCHER.rank) == Some(rank)
            && self.job_size(&slurm::LAUNCHER) == Some(size)
    }

    /// The name of what started this rank, for the record.
    pub fn launcher(&self, rank: usize, size: usize) -> &'static str {
        if self.by_srun(rank, size) {
            return slurm::LAUNCHER.name;
        }
        let marked = LAUNCHERS
            .into_iter()
            .find(|launcher| self.has_mark(launcher));
        match marked.or(self.innermost()) {
            Some(launcher) if launcher.name != slurm::LAUNCHER.name => launcher.name,
            _ => "unknown",
        }
    }

    /// The job that this process was started in, if it has more than one.
    pub fn larger_job(&self) -> Option<LargerJob> {
        let launcher = self.innermost()?;
        let size = self.job_size(launcher)?;
        if size <= 1 {
            return None;
        }
        Some(LargerJob {
            variable: launcher.size?,
            size,
            rank: self.number(launcher.rank).unwrap_or(0),
        })
    }

    /// This process's number in its job, for a program that has no MPI to ask.
    pub fn rank(&self) -> Result<usize> {
        for launcher in LAUNCHERS {
            if let Some(rank) = self.count(launcher.rank)? {
                return Ok(rank);
            }
        }
        Ok(0)
    }

    /// This rank's place on its node. With no launcher it is the only rank.
    pub fn local_rank(&self) -> Result<LocalRank> {
        for launcher in LAUNCHERS {
            if let Some(local) = self.local_rank_by(launcher)? {
                return Ok(local);
            }
        }
        Ok(LocalRank {
            rank: 0,
            size: Some(1),
        })
    }

    pub(crate) fn local_rank_by(&self, launcher: &Launcher) -> Result<Option<LocalRank>> {
        let Some(rank) = launcher.local_rank else {
            return Ok(None);
        };
        let Some(rank) = self.count(rank)? else {
            return Ok(None);
        };
        let size = match (slurm::tasks_on_this_node(self), launcher.local_size) {
            (Some(tasks), _) if launcher.name == slurm::LAUNCHER.name => Some(tasks),
            (_, Some(size)) => self.count(size)?,
            (_, None) => None,
        };
        Ok(Some(LocalRank { rank, size }))
    }

    /// The scheduler's name for the job that this runs in.
    pub fn job_id(&self) -> Option<&str> {
        SCHEDULERS
            .iter()
            .find_map(|scheduler| self.get(scheduler.job_id))
    }

    /// The name of the scheduler whose job this runs in.
    pub fn scheduler(&self) -> Option<&'static str> {
        let mut all = SCHEDULERS.iter();
        Some(
            all.find(|scheduler| self.get(scheduler.job_id).is_some())?
                .name,
        )
    }

    /// The file in which the scheduler lists the job's nodes.
    pub fn host_file(&self) -> Option<PathBuf> {
        let path = SCHEDULERS
            .iter()
            .find_map(|scheduler| self.get(scheduler.host_file?))?;
        Some(PathBuf::from(path))
    }
}

#[cfg(test)]
impl Environment {
    /// From settings such as `A=1 B=2`.
    pub(crate) fn of(settings: &str) -> Self {
        let pairs = settings
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='));
        Self(
            pairs
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: &str = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";

    #[test]
    fn slurm_is_believed_only_when_srun_started_the_rank() {
        for (more, rank, launcher) in [
            ("", 1, "srun"),
            ("PMI_SIZE=2", 1, "srun"),
            ("", 0, "unknown"),
            ("OMPI_COMM_WORLD_SIZE=2", 1, "mpirun (Open MPI)"),
            ("PMI_SIZE=2 MPI_LOCALNRANKS=1", 1, "mpiexec (PMI)"),
            ("PMI_SIZE=2 FLUX_TASK_RANK=1", 1, "flux run"),
            ("PMI_SIZE=2 PALS_RANKID=1", 1, "mpiexec (PALS)"),
        ] {
            let environment = Environment::of(&format!("{STEP} {more}"));
            assert_eq!(environment.launcher(rank, 2), launcher, "{more}");
            assert_eq!(environment.by_srun(rank, 2), launcher == "srun", "{more}");
        }
    }

    #[test]
    fn a_rank_of_flux_knows_its_place_within_a_step_of_slurms() {
        let environment = Environment::of("SLURM_LOCALID=0 FLUX_TASK_LOCAL_ID=3");
        assert_eq!(environment.local_rank().unwrap().rank, 3);
    }

    #[test]
    fn the_innermost_launcher_gives_the_size() {
        let step = LargerJob {
            variable: "SLURM_STEP_NUM_TASKS",
            size: 2,
            rank: 1,
        };
        assert_eq!(Environment::of(STEP).larger_job(), Some(step));
        assert_eq!(
            Environment::of(&format!("{STEP} OMPI_COMM_WORLD_SIZE=1")).larger_job(),
            None
        );
        assert_eq!(Environment::of("SLURM_NTASKS=8").larger_job(), None);
    }
}
