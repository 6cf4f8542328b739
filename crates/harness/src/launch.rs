//! What the launcher says about this process, through its environment.

use std::collections::BTreeMap;

/// (launcher, its variable for the job's size, its variable for the rank). An inner launcher comes before an outer.
const LAUNCHERS: [(&str, &str, &str); 4] = [
    (
        "mpirun (Open MPI)",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_RANK",
    ),
    ("jsrun", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_RANK"),
    ("mpiexec (PMI)", "PMI_SIZE", "PMI_RANK"),
    ("srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
];

/// The environment as it was before MPI added to it.
pub struct Launch(BTreeMap<String, String>);

impl Launch {
    pub fn capture() -> Self {
        let text = |value: std::ffi::OsString| value.to_string_lossy().into_owned();
        Self(
            std::env::vars_os()
                .map(|(name, value)| (text(name), text(value)))
                .collect(),
        )
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    }

    fn number(&self, name: &str) -> Option<usize> {
        self.get(name)?.parse().ok()
    }

    fn innermost(&self) -> Option<(&'static str, &'static str, &'static str)> {
        LAUNCHERS
            .into_iter()
            .find(|(_, size, _)| self.number(size).is_some())
    }

    /// Whether srun started this very process. Other launchers copy the batch host's Slurm variables to every node.
    pub fn by_srun(&self, rank: usize, size: usize) -> bool {
        let other = ["OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS", "PALS_RANKID"]
            .iter()
            .any(|name| self.get(name).is_some());
        !other
            && self.number("SLURM_PROCID") == Some(rank)
            && self.number("SLURM_STEP_NUM_TASKS") == Some(size)
    }

    pub fn launcher(&self, rank: usize, size: usize) -> &'static str {
        match self.innermost() {
            _ if self.by_srun(rank, size) => "srun",
            _ if self.get("PALS_RANKID").is_some() => "mpiexec (PALS)",
            Some((launcher, ..)) if launcher != "srun" => launcher,
            _ => "unknown",
        }
    }

    /// For a process that is a world of one: the variable that says more were started, its value, and our rank there.
    pub fn larger_job(&self) -> Option<(&'static str, usize, usize)> {
        let (_, size, rank) = self.innermost()?;
        Some((
            size,
            self.number(size).filter(|&size| size > 1)?,
            self.number(rank).unwrap_or(0),
        ))
    }

    /// The name that the environment gives this rank's node, and the variable that it is from.
    pub fn host(&self, by_srun: bool) -> Option<(&str, &'static str)> {
        let names = ["SHAKEDOWN_HOST"]
            .into_iter()
            .chain(by_srun.then_some("SLURMD_NODENAME"));
        names
            .into_iter()
            .find_map(|name| Some((self.get(name)?, name)))
    }

    /// `SLURM_TOPOLOGY_ADDR` and its pattern.
    pub fn slurm_address(&self, by_srun: bool) -> Option<[String; 2]> {
        let address = [
            self.get("SLURM_TOPOLOGY_ADDR")?,
            self.get("SLURM_TOPOLOGY_ADDR_PATTERN")?,
        ];
        by_srun.then(|| address.map(str::to_owned))
    }

    pub fn settings(&self) -> BTreeMap<String, String> {
        self.0
            .iter()
            .filter(|(name, _)| record::is_setting(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(variables: &str) -> Launch {
        let pairs = variables
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='));
        Launch(
            pairs
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
        )
    }

    const STEP: &str = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURMD_NODENAME=n7 \
                        SLURM_TOPOLOGY_ADDR=s.n7 SLURM_TOPOLOGY_ADDR_PATTERN=switch.node";

    #[test]
    fn slurm_is_believed_only_when_srun_started_the_rank() {
        for (more, rank, believed) in [
            ("", 1, true),
            ("PMI_SIZE=2", 1, true),
            ("", 0, false),
            ("OMPI_COMM_WORLD_SIZE=2", 1, false),
            ("PMI_SIZE=2 MPI_LOCALNRANKS=1", 1, false),
        ] {
            let launch = launch(&format!("{STEP} {more}"));
            let by_srun = launch.by_srun(rank, 2);
            assert_eq!(
                launch.host(by_srun),
                believed.then_some(("n7", "SLURMD_NODENAME")),
                "{more}"
            );
            assert_eq!(launch.slurm_address(by_srun).is_some(), believed);
        }
        assert_eq!(
            launch(&format!("{STEP} SHAKEDOWN_HOST=box")).host(true),
            Some(("box", "SHAKEDOWN_HOST"))
        );
    }

    #[test]
    fn the_innermost_launcher_gives_the_size() {
        assert_eq!(
            launch(STEP).larger_job(),
            Some(("SLURM_STEP_NUM_TASKS", 2, 1))
        );
        assert_eq!(
            launch(&format!("{STEP} OMPI_COMM_WORLD_SIZE=1")).larger_job(),
            None
        );
        assert_eq!(launch("SLURM_NTASKS=8").larger_job(), None);
    }

    #[test]
    fn only_known_settings_are_recorded() {
        let all = "UCX_TLS=rc AWS_SECRET=x HOME=/ FI_PROVIDER=cxi NCCL_NET_TOKEN=x OMPI_MCA_orte_precondition_transports=x";
        assert_eq!(
            Vec::from_iter(launch(all).settings().into_keys()),
            ["FI_PROVIDER", "UCX_TLS"]
        );
    }
}
