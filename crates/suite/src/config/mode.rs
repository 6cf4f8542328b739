//! How a benchmark's processes are started.

use crate::catalog::Known;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use yaml::{Node, Place, Result};

const MOST_PROCESSES: i64 = 4096;
const MOST_NODES: i64 = 1_000_000;

/// Variables. One with no value takes the caller's.
pub type Environment = BTreeMap<String, Option<String>>;

/// What starts the processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launch {
    /// Nothing: each is on its own.
    Local,
    /// mpirun or srun.
    Mpi,
    /// torchrun.
    Torch,
}

/// The processes on each node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processes {
    /// So many.
    Count(usize),
    /// One for each core of the node that has fewest.
    Cores,
}

/// Which nodes form each MPI job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// All in one.
    AllNodes,
    /// Every pair, in rounds.
    PairWise,
    /// Groups of so many.
    Batches(usize),
    /// A round of pairs for each distance.
    ByDistance {
        /// The distances, in links.
        links: RangeInclusive<u32>,
        /// The topology's path.
        file: Option<String>,
        /// Its text.
        topology: Option<String>,
    },
}

/// An entry of `modes`.
#[derive(Clone, Debug)]
pub struct Mode {
    /// Where it stands.
    pub place: Place,
    /// `name`.
    pub launch: Launch,
    /// `proc_num`.
    pub processes: Processes,
    /// Shell text before each local process.
    pub prefix: String,
    /// Whether local processes run together.
    pub parallel: bool,
    /// `env`.
    pub environment: Environment,
    /// Open MPI's settings.
    pub mca: BTreeMap<String, String>,
    /// `pattern`, or what `node_num` comes to.
    pub pattern: Option<Pattern>,
}

fn name_of<'a>(key: &'a str, place: &Place) -> Result<&'a str> {
    let is_name = key.starts_with(|c: char| !c.is_ascii_digit())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name
        .then_some(key)
        .ok_or_else(|| place.error(format!("{} is not a variable's name", yaml::quoted(key))))
}

pub(super) fn environment(node: Option<&Node>) -> Result<Environment> {
    let entries = node
        .map_or(Ok(&[][..]), Node::entries)?
        .iter()
        .map(|entry| {
            let value = (!entry.node.is_null())
                .then(|| entry.node.text().map(str::to_owned))
                .transpose()?;
            Ok((name_of(&entry.key, &entry.place)?.to_owned(), value))
        });
    entries.collect()
}

impl Mode {
    pub(super) fn default_for(known: Known, place: &Place) -> Self {
        let (launch, processes) = match known {
            Known::Program(program) => (Launch::Mpi, program.least[1].div_ceil(program.least[0])),
            _ => (Launch::Local, 1),
        };
        Self {
            place: place.clone(),
            launch,
            processes: Processes::Count(processes),
            prefix: String::new(),
            parallel: true,
            environment: Environment::new(),
            mca: BTreeMap::new(),
            pattern: None,
        }
    }

    pub(super) fn read(node: &Node, known: Known, warnings: &mut Vec<String>) -> Result<Self> {
        let [
            name,
            proc_num,
            node_num,
            prefix,
            parallel,
            env,
            mca,
            pattern,
        ] = node.keys([
            "name", "proc_num", "node_num", "prefix", "parallel", "env", "mca", "pattern",
        ])?;
        let name = name.map_or(Ok("local"), |name| {
            name.choice("mode", &["local", "mpi", "torch.distributed"])
        })?;
        let launch = match name {
            "local" => Launch::Local,
            "mpi" => Launch::Mpi,
            _ => Launch::Torch,
        };
        if let Known::Program(program) = known
            && (launch == Launch::Torch || (launch == Launch::Local && program.least[1] > 1))
        {
            return Err(node
                .place
                .error(format!("{} needs the mode mpi", program.name)));
        }
        let mut only = |applies: bool, key: &str, value: Option<&Node>| {
            let unused = value.filter(|_| !applies);
            warnings.extend(unused.map(|value| {
                value
                    .place
                    .error(format!("{key} has no effect in mode {name}"))
                    .to_string()
            }));
            applies
        };
        let prefix = prefix.filter(|_| only(launch == Launch::Local, "prefix", prefix));
        let parallel = parallel.filter(|_| only(launch == Launch::Local, "parallel", parallel));
        let node_num = node_num.filter(|_| only(launch != Launch::Local, "node_num", node_num));
        let mca = mca.filter(|_| only(launch == Launch::Mpi, "mca", mca));
        let pattern = pattern.filter(|_| only(launch == Launch::Mpi, "pattern", pattern));

        let says = |node: &Node, word: &str| {
            node.text()
                .is_ok_and(|text| text.eq_ignore_ascii_case(word))
        };
        let processes = match proc_num {
            Some(node) if says(node, "cores") => Processes::Cores,
            Some(node) => Processes::Count(node.integer(1..=MOST_PROCESSES)? as usize),
            None => Processes::Count(1),
        };
        let batches = node_num
            .filter(|node| !says(node, "all"))
            .map(|node| node.integer(1..=MOST_NODES))
            .transpose()?;
        let mca = environment(mca)?
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        Ok(Self {
            place: node.place.clone(),
            launch,
            processes,
            prefix: prefix.map_or(Ok(""), Node::text)?.trim().to_owned(),
            parallel: parallel.map_or(Ok(true), Node::boolean)?,
            environment: environment(env)?,
            mca: mca.collect(),
            pattern: match batches {
                // As in SuperBench, a job on each node comes before any pattern.
                Some(1) => Some(Pattern::Batches(1)),
                _ => pattern
                    .map(Pattern::read)
                    .transpose()?
                    .or(batches.map(|nodes| Pattern::Batches(nodes as usize))),
            },
        })
    }
}

impl Pattern {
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
        let links = |node: Option<&Node>, default| {
            node.map_or(Ok(default), |node| node.integer(0..=1000))
                .map(|n| n as u32)
        };
        Ok(
            match kind.choice(
                "pattern",
                &["all-nodes", "pair-wise", "k-batch", "topo-aware"],
            )? {
                "all-nodes" => Self::AllNodes,
                "pair-wise" => Self::PairWise,
                "k-batch" => {
                    let batch = batch.ok_or_else(|| node.place.error("k-batch needs `batch`"))?;
                    Self::Batches(batch.integer(1..=MOST_NODES)? as usize)
                }
                _ => Self::ByDistance {
                    links: links(min_dist, 2)?..=links(max_dist, 6)?,
                    file: ibnetdiscover
                        .map(Node::text)
                        .transpose()?
                        .map(str::to_owned),
                    topology: None,
                },
            },
        )
    }
}
