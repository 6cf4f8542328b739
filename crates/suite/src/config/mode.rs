//! How a benchmark's processes are started.

use super::entries;
use base::Result;
use base::yaml::{Node, Place};
use catalog::Known;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

const MAX_PROCESSES: i64 = 4096;
const MAX_NODES: i64 = 1_000_000;
const MAX_LINKS: i64 = 1000;
/// SuperBench's defaults for `min_dist` and `max_dist`.
const DEFAULT_LINKS: RangeInclusive<u32> = 2..=6;

/// Variables by name. One with no value takes the caller's.
pub type Environment = BTreeMap<String, Option<String>>;

/// What starts the processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launch {
    /// Each is started on its own.
    Local,
    /// mpirun or srun starts them.
    Mpi,
    /// torchrun starts them.
    Torch,
}

/// The processes on each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processes {
    /// A fixed number.
    Count(usize),
    /// One for each core of the node that has fewest.
    Cores,
    /// One for each rail, kept to the node's adapter on it.
    Adapters,
    /// One for each GPU that most nodes have.
    Gpus,
}

/// Which nodes form each MPI job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// One job has all the nodes.
    AllNodes,
    /// Every pair is a job, in rounds.
    PairWise,
    /// Each job has so many nodes.
    Batches(usize),
    /// A round of pairs for each distance.
    ByDistance {
        /// The distances, in links.
        links: RangeInclusive<u32>,
        /// The topology's path.
        file: Option<String>,
        /// The text of that file, once it has been read.
        topology: Option<String>,
    },
}

/// An entry of `modes`.
#[derive(Clone, Debug)]
pub struct Mode {
    /// Its place in the config.
    pub place: Place,
    /// What starts the processes, from the key `name`.
    pub launch: Launch,
    /// The processes on each node, from the key `proc_num`.
    pub processes: Processes,
    /// With fewer than so many, it is skipped. This is the key `min_proc_num`.
    pub fewest_processes: usize,
    /// Shell text before each local process or rank.
    pub prefix: String,
    /// Whether local processes run together.
    pub parallel: bool,
    /// The variables of the key `env`.
    pub environment: Environment,
    /// Open MPI's settings.
    pub mca: BTreeMap<String, String>,
    /// Which nodes form each job, from the key `pattern` or `node_num`.
    pub pattern: Option<Pattern>,
}

fn is_variable_name(key: &str) -> bool {
    key.starts_with(|c: char| !c.is_ascii_digit())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(super) fn environment(mapping: Option<&Node>) -> Result<Environment> {
    let mut environment = Environment::new();
    for entry in entries(mapping)? {
        let value = if entry.node.is_null() {
            None
        } else {
            Some(entry.node.text()?.to_owned())
        };
        if !is_variable_name(&entry.key) {
            let key = base::quoted(&entry.key);
            return Err(entry.place.error(format!("{key} is not a variable's name")));
        }
        environment.insert(entry.key.clone(), value);
    }
    Ok(environment)
}

/// Reads `mca`. A setting with no value is left out.
fn mca_settings(mapping: Option<&Node>) -> Result<BTreeMap<String, String>> {
    let mut settings = BTreeMap::new();
    for (name, value) in environment(mapping)? {
        if let Some(value) = value {
            settings.insert(name, value);
        }
    }
    Ok(settings)
}

fn is_word(node: &Node, word: &str) -> bool {
    node.text()
        .is_ok_and(|text| text.eq_ignore_ascii_case(word))
}

impl Launch {
    const ALL: [Self; 3] = [Self::Local, Self::Mpi, Self::Torch];

    /// The name of its mode in a config.
    fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Mpi => "mpi",
            Self::Torch => "torch.distributed",
        }
    }

    fn read(name: Option<&Node>) -> Result<Self> {
        let Some(name) = name else {
            return Ok(Self::Local);
        };
        match name.choice("mode", &Self::ALL.map(Self::name))? {
            "local" => Ok(Self::Local),
            "mpi" => Ok(Self::Mpi),
            _ => Ok(Self::Torch),
        }
    }

    /// Whether it can start a benchmark. An MPI program runs on its own only if one rank will do.
    fn can_start(self, known: Known) -> bool {
        if known.program().is_none() {
            return true;
        }
        match self {
            Self::Local => known.needs().ranks <= 1,
            Self::Mpi => true,
            Self::Torch => false,
        }
    }

    /// Whether one of a mode's keys has any effect with it.
    fn uses(self, key: &str) -> bool {
        match key {
            "prefix" => self != Self::Torch,
            "parallel" => self == Self::Local,
            "node_num" => self != Self::Local,
            "mca" | "pattern" => self == Self::Mpi,
            _ => true,
        }
    }

    /// A key's value. If the key has no effect, this warns and returns `None`.
    fn used_value<'a>(
        self,
        key: &str,
        value: Option<&'a Node>,
        warnings: &mut Vec<String>,
    ) -> Option<&'a Node> {
        let value = value?;
        if self.uses(key) {
            return Some(value);
        }
        let warning = format!("{key} has no effect in mode {}", self.name());
        warnings.push(value.place.error(warning).to_string());
        None
    }
}

impl Processes {
    fn read(proc_num: Option<&Node>) -> Result<Self> {
        match proc_num {
            Some(node) if is_word(node, "cores") => Ok(Self::Cores),
            Some(node) if is_word(node, "adapters") => Ok(Self::Adapters),
            Some(node) if is_word(node, "gpus") => Ok(Self::Gpus),
            Some(node) => Ok(Self::Count(node.integer(1..=MAX_PROCESSES)? as usize)),
            None => Ok(Self::Count(1)),
        }
    }
}

/// Reads `node_num`. The answer is `None` for a job on all nodes.
fn nodes_per_job(node_num: Option<&Node>) -> Result<Option<usize>> {
    match node_num {
        Some(node) if !is_word(node, "all") => Ok(Some(node.integer(1..=MAX_NODES)? as usize)),
        _ => Ok(None),
    }
}

/// Reads `min_dist` or `max_dist`.
fn links(distance: Option<&Node>, default: u32) -> Result<u32> {
    match distance {
        Some(node) => Ok(node.integer(0..=MAX_LINKS)? as u32),
        None => Ok(default),
    }
}

fn is_node_by_node(known: Known) -> bool {
    known
        .program()
        .is_some_and(|program| program.is_node_by_node)
}

impl Mode {
    pub(super) fn default_for(known: Known, place: &Place) -> Self {
        let launch = if known.program().is_some() {
            Launch::Mpi
        } else {
            Launch::Local
        };
        let needs = known.needs();
        let is_node_by_node = is_node_by_node(known);
        let processes = match known.program() {
            _ if is_node_by_node => Processes::Cores,
            Some(program) if program.scans_rails => Processes::Adapters,
            _ => Processes::Count(needs.ranks.div_ceil(needs.nodes)),
        };
        Self {
            place: place.clone(),
            launch,
            processes,
            fewest_processes: 1,
            prefix: String::new(),
            parallel: true,
            environment: Environment::new(),
            mca: BTreeMap::new(),
            pattern: is_node_by_node.then_some(Pattern::Batches(1)),
        }
    }

    pub(super) fn read(node: &Node, known: Known, warnings: &mut Vec<String>) -> Result<Self> {
        let [
            name,
            proc_num,
            min_proc_num,
            node_num,
            prefix,
            parallel,
            env,
            mca,
            pattern,
        ] = node.keys([
            "name",
            "proc_num",
            "min_proc_num",
            "node_num",
            "prefix",
            "parallel",
            "env",
            "mca",
            "pattern",
        ])?;
        let launch = Launch::read(name)?;
        if !launch.can_start(known) {
            let cause = format!("{} needs the mode mpi", known.name);
            return Err(node.place.error(cause));
        }
        let prefix = launch.used_value("prefix", prefix, warnings);
        let parallel = launch.used_value("parallel", parallel, warnings);
        let node_num = launch.used_value("node_num", node_num, warnings);
        let mca = launch.used_value("mca", mca, warnings);
        let pattern = launch.used_value("pattern", pattern, warnings);

        let processes = Processes::read(proc_num)?;
        let fewest_processes = match min_proc_num {
            Some(node) => node.integer(1..=MAX_PROCESSES)? as usize,
            None => 1,
        };
        let nodes_per_job = nodes_per_job(node_num)?;
        if launch == Launch::Local && is_node_by_node(known) {
            if processes != Processes::Count(1) || prefix.is_some() {
                let warning = "proc_num and prefix have no effect here; use the mode mpi";
                warnings.push(node.place.error(warning).to_string());
            }
            return Ok(Self {
                environment: environment(env)?,
                ..Self::default_for(known, &node.place)
            });
        }
        Ok(Self {
            place: node.place.clone(),
            launch,
            processes,
            fewest_processes,
            mca: mca_settings(mca)?,
            prefix: prefix.map_or(Ok(""), Node::text)?.trim().to_owned(),
            parallel: parallel.map_or(Ok(true), Node::boolean)?,
            environment: environment(env)?,
            pattern: Pattern::choose(pattern, nodes_per_job)?,
        })
    }
}

impl Pattern {
    /// The pattern that `pattern` and `node_num` come to.
    fn choose(pattern: Option<&Node>, nodes_per_job: Option<usize>) -> Result<Option<Self>> {
        // As in SuperBench, a job on each node comes before any pattern.
        if nodes_per_job == Some(1) {
            return Ok(Some(Self::Batches(1)));
        }
        match pattern {
            Some(pattern) => Ok(Some(Self::read(pattern)?)),
            None => Ok(nodes_per_job.map(Self::Batches)),
        }
    }

    fn read(node: &Node) -> Result<Self> {
        let [kind, batch, min_dist, max_dist, ibnetdiscover, _ibstat] = node.keys([
            "type",
            "batch",
            "min_dist",
            "max_dist",
            "ibnetdiscover",
            "ibstat",
        ])?;
        let kind = kind.ok_or_else(|| node.place.error("the pattern has no `type`"))?;
        let kinds = ["all-nodes", "pair-wise", "k-batch", "topo-aware"];
        match kind.choice("pattern", &kinds)? {
            "all-nodes" => Ok(Self::AllNodes),
            "pair-wise" => Ok(Self::PairWise),
            "k-batch" => {
                let batch = batch.ok_or_else(|| node.place.error("k-batch needs `batch`"))?;
                Ok(Self::Batches(batch.integer(1..=MAX_NODES)? as usize))
            }
            _ => {
                let nearest = links(min_dist, *DEFAULT_LINKS.start())?;
                let farthest = links(max_dist, *DEFAULT_LINKS.end())?;
                let file = ibnetdiscover.map(Node::text).transpose()?;
                Ok(Self::ByDistance {
                    links: nearest..=farthest,
                    file: file.map(str::to_owned),
                    topology: None,
                })
            }
        }
    }
}
