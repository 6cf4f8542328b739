//! Topology sources, one module a format, all read into a [`Fabric`].

mod cray_ex;
mod cray_xc;
mod hostfile;
mod ib_ports;
mod iblinkinfo;
mod ibnetdiscover;
mod infiniband;
mod shapes;
mod slurm;
mod slurm_address;
mod slurm_conf;
mod slurm_yaml;
mod source;
mod toml_file;

use crate::{Builder, Error, Fabric, Rates, Result, text};
use base::{quoted, refuse};
pub use slurm_address::{SlurmAddress, from_slurm};
use std::path::{Path, PathBuf};

const ADVICE: &str = "`ibnetdiscover` or `scontrol show topology` gives one";

/// An interconnect, and what its source said besides.
#[derive(Clone, Debug)]
pub struct Topology {
    /// The hosts, switches and links.
    pub fabric: Fabric,
    /// The format's name, or `none`.
    pub source: &'static str,
    /// The file that it came from.
    pub file: Option<PathBuf>,
    /// Counts of things in the source that are not switches, such as blocks or cabinets.
    pub facts: Vec<(&'static str, usize)>,
    /// What was left out or assumed.
    pub warnings: Vec<String>,
    is_known: bool,
}

impl Topology {
    fn new(source: &'static str, builder: Builder, rates: Rates) -> Result<Self> {
        let mut warnings = Vec::new();
        if builder.rates_are_partial() {
            warnings.push(
                "only some links have a rate, so all count alike; give every link one to weigh the \
                 cut by rate"
                    .to_owned(),
            );
        }
        Ok(Self {
            fabric: builder.finish(rates)?,
            source,
            file: None,
            facts: Vec::new(),
            warnings,
            is_known: true,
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
            is_known: false,
        }
    }

    /// Whether the source says anything about which hosts are near each other.
    pub fn is_known(&self) -> bool {
        self.is_known
    }

    /// Whether each of its links is one cable. In other sources a link may stand for many.
    pub fn lists_cables(&self) -> bool {
        ["ibnetdiscover", "iblinkinfo", "toml"].contains(&self.source)
    }

    /// Notes that the source gives groups of hosts but no cables.
    fn warn_of_groups(&mut self, groups: &str) {
        self.warnings.push(format!(
            "the topology gives {groups} but no switches, so hops and cuts count one assumed \
             switch and link for each"
        ));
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

struct Format {
    recognises: fn(&str) -> bool,
    read: fn(&str, Context) -> Result<Topology>,
}

/// The first format that recognises a file reads it.
const FORMATS: [Format; 8] = [
    Format {
        recognises: iblinkinfo::recognises,
        read: |text, _| iblinkinfo::read(text),
    },
    Format {
        recognises: ib_ports::recognises,
        read: |text, _| ib_ports::read(text),
    },
    Format {
        recognises: ibnetdiscover::recognises,
        read: |text, _| ibnetdiscover::read(text),
    },
    Format {
        recognises: cray_xc::recognises,
        read: |text, _| cray_xc::read(text),
    },
    Format {
        recognises: slurm_yaml::recognises,
        read: |text, _| slurm_yaml::read(text),
    },
    Format {
        recognises: toml_file::recognises,
        read: toml_file::read,
    },
    Format {
        recognises: slurm_conf::recognises,
        read: |text, _| slurm_conf::read(text),
    },
    Format {
        recognises: hostfile::recognises,
        read: |text, _| hostfile::read(text),
    },
];

/// Reads a topology file of any known format, which is told from its content.
pub fn read(file: &Path, job: Option<&[String]>) -> Result<Topology> {
    let context = Context {
        folder: file.parent().unwrap_or(Path::new("")),
        job,
    };
    let source = source::Source::read(file)?;
    let mut topology = parse_in(&source.text, context).map_err(|error| source.locate(error))?;
    topology.file = Some(file.to_owned());
    Ok(topology)
}

/// A topology file's text in a form that needs no other file, for [`parse`] on another node.
pub fn portable_text(file: &Path) -> Result<String> {
    let source = source::Source::read(file)?;
    parse(&source.text).map_err(|error| source.locate(error))?;
    Ok(source.text)
}

/// Reads a topology of any known format from text.
pub fn parse(text: &str) -> Result<Topology> {
    let context = Context {
        folder: Path::new(""),
        job: None,
    };
    parse_in(text, context)
}

fn parse_in(text: &str, context: Context) -> Result<Topology> {
    let Some((number, line)) = text::lines(text).next() else {
        refuse!("the topology is empty")
    };
    let format = FORMATS.iter().find(|format| (format.recognises)(text));
    let outcome = format.map(|format| (format.read)(text, context));
    let lookalike = base::lookalike::guess(text).filter(|kind| !kind.is_topology);
    match (outcome, lookalike) {
        (Some(Ok(topology)), _) => return Ok(topology),
        (_, Some(kind)) => refuse!("this looks like {}, not a topology; {ADVICE}", kind.name),
        (Some(Err(error)), None) => return Err(error),
        (None, None) => {}
    }
    let cause = format!(
        "{} does not start a known format: Slurm's topology.conf or topology.yaml, ibnetdiscover, \
         iblinkinfo, xtprocadmin, Shakedown's TOML, or a host file; {ADVICE}",
        quoted(line)
    );
    Err(Error::new(cause).at(number))
}

/// The hosts of a host file: Open MPI's, MPICH's, PBS's, or an Ansible inventory.
pub fn read_hosts(file: &Path) -> Result<Vec<String>> {
    Ok(base::hosts::names(&base::hosts::from_file(file)?))
}

/// A regular expression that is compiled once. It ignores letter case, and `^` and `$` match at
/// each line.
macro_rules! pattern {
    ($pattern:literal) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new(concat!("(?imR)", $pattern)).expect("the pattern is valid")
        });
        &*PATTERN
    }};
}
use pattern;

/// The start of a text's first lines, without comments, which is enough to recognise its format.
fn head(text: &str) -> String {
    text::lines(text)
        .take(50)
        .map(|(_, line)| format!("{line:.200}\n"))
        .collect()
}
