//! A SuperBench config, checked whole before anything runs.

mod benchmark;
mod mode;

use base::Result;
use base::yaml::{Node, Place};
pub(crate) use benchmark::takes_duration;
pub use benchmark::{Benchmark, Variant};
pub use mode::{Environment, Launch, Mode, Pattern, Processes};
use record::folder::ConfigSource;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const BUILT_IN: [(&str, &str); 3] = [
    ("quick", include_str!("../../suites/quick.yaml")),
    ("acceptance", include_str!("../../suites/acceptance.yaml")),
    ("soak", include_str!("../../suites/soak.yaml")),
];
const MAX_SECONDS: i64 = 100_000_000;

/// Whether a file is a program. The suite `soak` has the name of one, which a build leaves in the
/// repository's root.
fn is_program(file: &Path) -> bool {
    let mut magic = [0; 4];
    let read = File::open(file).and_then(|mut file| file.read_exact(&mut magic));
    read.is_ok() && magic == *b"\x7fELF"
}

/// Reads a config's file or, where there is none of that name, takes the built-in suite.
pub fn read_source(name: &Path, overrides: Vec<String>) -> Result<ConfigSource> {
    let text = match BUILT_IN.iter().find(|(known, _)| name == *known) {
        Some((_, text)) if !name.is_file() || is_program(name) => (*text).to_owned(),
        _ if name.extension().is_none() && !name.exists() => {
            let names = BUILT_IN.map(|(known, _)| known).join(", ");
            let cause = format!(
                "cannot be read: there is no such file, and the built-in suites are {names}"
            );
            return Err(base::Error::new(cause).in_file(name));
        }
        _ => base::text::read(name)?,
    };
    let directory = std::env::current_dir().unwrap_or_default();
    Ok(ConfigSource {
        name: name.to_owned(),
        text,
        overrides,
        directory,
    })
}

/// The config's YAML, with its overrides applied.
fn document(source: &ConfigSource) -> Result<Node> {
    let mut document = Node::parse(&source.text, &source.name)?;
    for setting in &source.overrides {
        let place = Place::whole(format!("-C {setting}"));
        let Some((path, value)) = setting.split_once('=') else {
            return Err(place.error("expected key=value"));
        };
        let path: Vec<&str> = path
            .split(['.', '[', ']'])
            .filter(|key| !key.is_empty())
            .collect();
        document.set(&path, Node::from_argument(value, &place)?)?;
    }
    Ok(document)
}

/// A list's items. A key that is absent has none.
fn items(list: Option<&Node>) -> &[Node] {
    list.map_or(&[], Node::items)
}

/// A mapping's entries. A key that is absent has none.
fn entries(mapping: Option<&Node>) -> Result<&[base::yaml::Entry]> {
    mapping.map_or(Ok(&[]), Node::entries)
}

fn seconds(node: Option<&Node>) -> Result<Option<u64>> {
    match node {
        Some(node) => Ok(Some(node.integer(1..=MAX_SECONDS)? as u64)),
        None => Ok(None),
    }
}

/// How often the monitor samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sampling {
    /// The seconds that a sample covers.
    pub duration: u64,
    /// The seconds from one sample's start to the next one's, if that is longer.
    pub interval: u64,
}

impl Sampling {
    /// Reads `superbench.monitor`. The answer is `None` unless it is enabled.
    fn read(monitor: Option<&Node>) -> Result<Option<Self>> {
        let Some(monitor) = monitor else {
            return Ok(None);
        };
        let [enable, duration, interval] =
            monitor.keys(["enable", "sample_duration", "sample_interval"])?;
        let sampling = Self {
            duration: seconds(duration)?.unwrap_or(10),
            interval: seconds(interval)?.unwrap_or(1),
        };
        match enable {
            Some(enable) if enable.boolean()? => Ok(Some(sampling)),
            _ => Ok(None),
        }
    }
}

/// What is to run.
#[derive(Debug)]
pub struct Config {
    /// The benchmarks that are enabled, in order.
    pub benchmarks: Vec<Benchmark>,
    /// The variables of `superbench.env`.
    pub environment: Environment,
    /// The monitor, if it is enabled.
    pub monitor: Option<Sampling>,
    /// Where the suite was started.
    pub directory: PathBuf,
    /// Whether it is one of the built-in suites.
    pub is_built_in: bool,
    /// The settings that will have no effect.
    pub warnings: Vec<String>,
}

impl Config {
    /// Checks a config, and reads the files that its enabled benchmarks name.
    pub fn read(source: &ConfigSource) -> Result<Self> {
        if !source.text.to_lowercase().contains("superbench")
            && let Some(kind) = base::lookalike::guess(&source.text)
        {
            return Err(Place::whole(&source.name).error(format!(
                "this looks like {}, not a config; start from one of SuperBench's, or give quick \
                 or acceptance",
                kind.name
            )));
        }
        let document = document(source)?;
        let [_version, superbench] = document.keys(["version", "superbench"])?;
        let Some(superbench) = superbench else {
            return Err(document.place.error("there is no `superbench` key"));
        };
        let [enable, monitor, _var, env, all] =
            superbench.keys(["enable", "monitor", "var", "env", "benchmarks"])?;
        let all = entries(all)?;
        let keys: Vec<&str> = all.iter().map(|entry| entry.key.as_str()).collect();
        let mut chosen = Vec::new();
        for key in items(enable) {
            chosen.push(key.choice("benchmark of this config", &keys)?);
        }

        let mut benchmarks = Vec::new();
        let mut warnings = Vec::new();
        for entry in all {
            let mut own_warnings = Vec::new();
            let mut benchmark = Benchmark::read(entry, &mut own_warnings)?;
            // A list under `superbench.enable` overrules each benchmark's own `enable`.
            if !chosen.is_empty() {
                benchmark.enable = Some(chosen.contains(&entry.key.as_str()));
            }
            if benchmark.enable == Some(false) {
                continue;
            }
            benchmark.read_files(&source.directory)?;
            if benchmark.known.declaration.is_some() {
                warnings.extend(own_warnings);
            }
            benchmarks.push(benchmark);
        }
        if benchmarks.is_empty() {
            return Err(superbench.place.error("no benchmark is enabled"));
        }
        Ok(Self {
            benchmarks,
            monitor: Sampling::read(monitor)?,
            environment: mode::environment(env)?,
            directory: source.directory.clone(),
            is_built_in: BUILT_IN.iter().any(|(_, text)| *text == source.text),
            warnings,
        })
    }
}
