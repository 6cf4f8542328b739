//! Topology sources, one module a format, all read into a [`Fabric`].

mod cray_ex;
mod cray_xc;
mod hostfile;
mod ibnetdiscover;
mod shapes;
mod slurm;
mod slurm_address;
mod slurm_conf;
mod slurm_yaml;
mod toml_file;

use crate::error::{quoted, refuse};
use crate::{Builder, Fabric, Rates, Result, text};
pub use slurm_address::{SlurmAddress, from_slurm};
use std::path::{Path, PathBuf};

/// An interconnect, and what its source said besides.
#[derive(Clone, Debug)]
pub struct Topology {
    /// The graph.
    pub fabric: Fabric,
    /// The format's name, or `none`.
    pub source: &'static str,
    /// The file that it came from.
    pub file: Option<PathBuf>,
    /// Counts of things in the source that are not switches, such as blocks or cabinets.
    pub facts: Vec<(&'static str, usize)>,
    /// What was left out or assumed.
    pub warnings: Vec<String>,
    wired: bool,
}

impl Topology {
    fn new(source: &'static str, builder: Builder, rates: Rates) -> Result<Self> {
        let partial = builder.rates_are_partial().then(|| {
            "only some links have a rate, so all count alike; give every link one to weigh the cut by rate".to_owned()
        });
        let (fabric, warnings) = (builder.finish(rates)?, partial.into_iter().collect());
        Ok(Self {
            fabric,
            source,
            file: None,
            facts: Vec::new(),
            warnings,
            wired: true,
        })
    }

    /// No knowledge: all hosts on one switch.
    pub fn none(hosts: &[String]) -> Self {
        let fabric = Fabric::flat(hosts);
        Self {
            fabric,
            source: "none",
            file: None,
            facts: Vec::new(),
            warnings: Vec::new(),
            wired: false,
        }
    }

    /// Whether the source says anything about which hosts are near each other.
    pub fn is_known(&self) -> bool {
        self.wired
    }

    /// Notes that the source gives groups of hosts but no cables.
    fn of_groups(mut self, groups: &str) -> Self {
        self.warnings.push(format!(
            "the topology gives {groups} but no switches, so hops and cuts count one assumed switch and link for each"
        ));
        self
    }
}

/// What a reader may need beyond the text.
#[derive(Clone, Copy)]
struct Context<'a> {
    /// The folder that paths in the file are relative to.
    folder: &'a Path,
    /// The job's hosts, for a file that describes a naming scheme.
    job: Option<&'a [String]>,
}

type Recogniser = fn(&str) -> bool;
type Reader = fn(&str, Context) -> Result<Topology>;

/// How to recognise each format and how to read it. The first that recognises a file reads it.
const FORMATS: [(Recogniser, Reader); 6] = [
    (ibnetdiscover::recognises, |text, _| {
        ibnetdiscover::read(text)
    }),
    (cray_xc::recognises, |text, _| cray_xc::read(text)),
    (slurm_yaml::recognises, |text, _| slurm_yaml::read(text)),
    (toml_file::recognises, toml_file::read),
    (slurm_conf::recognises, |text, _| slurm_conf::read(text)),
    (hostfile::recognises, |text, _| hostfile::read(text)),
];

/// Reads a topology file of any known format, which is told from its content.
pub fn read(file: &Path, job: Option<&[String]>) -> Result<Topology> {
    let context = Context {
        folder: file.parent().unwrap_or(Path::new("")),
        job,
    };
    let topology = parse_in(&text::read(file)?, context).map_err(|error| error.in_file(file))?;
    Ok(Topology {
        file: Some(file.to_owned()),
        ..topology
    })
}

/// Reads a topology of any known format from text.
pub fn parse(text: &str) -> Result<Topology> {
    parse_in(
        text,
        Context {
            folder: Path::new(""),
            job: None,
        },
    )
}

fn parse_in(text: &str, context: Context) -> Result<Topology> {
    let Some((number, line)) = text::lines(text).next() else {
        refuse!("the topology is empty")
    };
    match FORMATS.iter().find(|(recognises, _)| recognises(text)) {
        Some((_, read)) => read(text, context),
        None => Err(crate::Error::new(format!(
            "{} does not start a known format: Slurm's topology.conf or topology.yaml, ibnetdiscover, xtprocadmin, \
             Shakedown's TOML, or a host file",
            quoted(line)
        ))
        .at(number)),
    }
}

/// The hosts of a host file: Open MPI's, MPICH's or PBS's.
pub fn read_hosts(file: &Path) -> Result<Vec<String>> {
    hostfile::hosts(&text::read(file)?).map_err(|error| error.in_file(file))
}

/// A pattern that ignores letter case, in which `^` and `$` match at each line.
macro_rules! pattern {
    ($pattern:literal) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new(concat!("(?imR)", $pattern)).expect("the pattern is valid")
        });
        &*PATTERN
    }};
}
use pattern;

/// The start of a text, which is enough to recognise its format.
fn head(text: &str) -> String {
    text::lines(text)
        .take(50)
        .map(|(_, line)| format!("{line:.200}\n"))
        .collect()
}
