//! A SuperBench config, checked whole before anything runs.

mod mode;

use crate::catalog::{FOREIGN_MODELS, Known};
pub use mode::{Environment, Launch, Mode, Pattern, Processes};
use nodebench::Settings;
use nodebench::parameter::Kind;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use yaml::{Entry, Node, Place, Result};

const BUILT_IN: [(&str, &str); 2] = [
    ("quick", include_str!("../../suites/quick.yaml")),
    ("acceptance", include_str!("../../suites/acceptance.yaml")),
];
const FRAMEWORKS: [&str; 5] = ["none", "pytorch", "onnxruntime", "tf1", "tf2"];
const MOST_SECONDS: i64 = 100_000_000;

/// A config as the command line gives it. A result folder keeps it, so that a run can be resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The file's path, or a built-in suite's name.
    pub name: PathBuf,
    /// Its text.
    pub text: String,
    /// Each `-C key=value`.
    pub overrides: Vec<String>,
    /// The folder that the paths in it are relative to.
    pub directory: PathBuf,
}

impl Source {
    /// Reads a file or, where there is none of that name, takes the built-in suite.
    pub fn read(name: &Path, overrides: Vec<String>) -> Result<Self> {
        let built_in = BUILT_IN
            .iter()
            .find(|(known, _)| name == *known && !name.is_file());
        let text = built_in.map_or_else(
            || getranks::text::read(name),
            |(_, text)| Ok((*text).to_owned()),
        )?;
        Ok(Self {
            name: name.to_owned(),
            text,
            overrides,
            directory: std::env::current_dir().unwrap_or_default(),
        })
    }

    fn document(&self) -> Result<Node> {
        let mut document = Node::parse(&self.text, &self.name)?;
        for setting in &self.overrides {
            let place = Place::whole(format!("-C {setting}"));
            let (path, value) = setting
                .split_once('=')
                .ok_or_else(|| place.error("expected key=value"))?;
            let path = Vec::from_iter(path.split(['.', '[', ']']).filter(|key| !key.is_empty()));
            document.set(&path, Node::from_argument(value, &place)?)?;
        }
        Ok(document)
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

/// What is to run.
#[derive(Debug)]
pub struct Config {
    /// The benchmarks that are enabled, in order.
    pub benchmarks: Vec<Benchmark>,
    /// `superbench.env`.
    pub environment: Environment,
    /// The monitor, if it is enabled.
    pub monitor: Option<Sampling>,
    /// Whether it is not a built-in suite.
    pub is_users: bool,
    /// What will have no effect.
    pub warnings: Vec<String>,
}

/// An entry of `superbench.benchmarks`.
#[derive(Debug)]
pub struct Benchmark {
    /// Its key, which starts its metrics' names.
    pub name: String,
    /// Its key's place.
    pub place: Place,
    /// What it runs.
    pub known: Known,
    /// Its `enable`, if it has one.
    pub enable: Option<bool>,
    /// Its modes, of which there is at least one.
    pub modes: Vec<Mode>,
    /// Its frameworks, of which there is at least one.
    pub frameworks: Vec<&'static str>,
    /// Its models.
    pub models: Vec<&'static str>,
    /// Its parameters.
    pub settings: Settings,
    /// The text of each file that a parameter names, by the parameter's name.
    pub files: BTreeMap<&'static str, String>,
    /// The seconds that each of its processes may take.
    pub timeout: Option<u64>,
}

impl Config {
    /// Checks a config, and reads the files that its enabled benchmarks name.
    pub fn read(source: &Source) -> Result<Self> {
        let document = source.document()?;
        let [_version, superbench] = document.keys(["version", "superbench"])?;
        let superbench =
            superbench.ok_or_else(|| document.place.error("there is no `superbench` key"))?;
        let [enable, monitor, _var, env, benchmarks] =
            superbench.keys(["enable", "monitor", "var", "env", "benchmarks"])?;
        let entries = benchmarks.map_or(Ok(&[][..]), Node::entries)?;
        let names = Vec::from_iter(entries.iter().map(|entry| entry.key.as_str()));
        let chosen = enable
            .map_or(&[][..], Node::items)
            .iter()
            .map(|name| name.choice("benchmark of this config", &names));
        let chosen = chosen.collect::<Result<Vec<_>>>()?;

        let (mut benchmarks, mut warnings) = (Vec::new(), Vec::new());
        for entry in entries {
            let mut own_warnings = Vec::new();
            let mut benchmark = Benchmark::read(entry, &mut own_warnings)?;
            if if chosen.is_empty() {
                benchmark.enable != Some(false)
            } else {
                chosen.contains(&entry.key.as_str())
            } {
                benchmark.read_files(&source.directory)?;
                benchmark.enable = benchmark
                    .enable
                    .filter(|_| chosen.is_empty())
                    .or((!chosen.is_empty()).then_some(true));
                warnings.extend(
                    own_warnings
                        .into_iter()
                        .filter(|_| benchmark.known.is_implemented()),
                );
                benchmarks.push(benchmark);
            }
        }
        if benchmarks.is_empty() {
            return Err(superbench.place.error("no benchmark is enabled"));
        }
        let monitor = monitor.map_or(Ok(None), sampling)?;
        Ok(Self {
            benchmarks,
            environment: mode::environment(env)?,
            monitor,
            is_users: BUILT_IN.iter().all(|(_, text)| *text != source.text),
            warnings,
        })
    }
}

fn sampling(monitor: &Node) -> Result<Option<Sampling>> {
    let [enable, duration, interval] =
        monitor.keys(["enable", "sample_duration", "sample_interval"])?;
    let seconds = |node: Option<&Node>, default| {
        node.map_or(Ok(default), |node| node.integer(1..=MOST_SECONDS))
    };
    let sampling = Sampling {
        duration: seconds(duration, 10)? as u64,
        interval: seconds(interval, 1)? as u64,
    };
    Ok(enable.map_or(Ok(false), Node::boolean)?.then_some(sampling))
}

impl Benchmark {
    fn read(Entry { key, place, node }: &Entry, warnings: &mut Vec<String>) -> Result<Self> {
        let known = Known::find(key).map_err(|cause| place.error(cause))?;
        if key.len() > 80 || key.contains(|c: char| c == '/' || c.is_control()) {
            return Err(place.error("a benchmark's name has at most 80 bytes, and no slash"));
        }
        let [enable, modes, frameworks, models, parameters, timeout] = node.keys([
            "enable",
            "modes",
            "frameworks",
            "models",
            "parameters",
            "timeout",
        ])?;
        let choices = |list: Option<&Node>,
                       kind: &str,
                       known: &[&'static str]|
         -> Result<Vec<&'static str>> {
            let mut chosen = Vec::new();
            for item in list.map_or(&[][..], Node::items) {
                chosen
                    .extend(Some(item.choice(kind, known)?).filter(|name| !chosen.contains(name)));
            }
            Ok(chosen)
        };
        let has_models = known.name() == "model-benchmarks";
        let mut frameworks = choices(frameworks, "framework", &FRAMEWORKS)?;
        if frameworks.is_empty() {
            frameworks.push(if has_models { "pytorch" } else { "none" });
        }
        let models = choices(
            models,
            "model",
            &[nodebench::MODELS, &FOREIGN_MODELS].concat(),
        )?;
        if has_models == models.is_empty() {
            return Err(place.error(if has_models {
                "it has no `models`"
            } else {
                "only a model benchmark takes `models`"
            }));
        }

        let entries = parameters.map_or(Ok(&[][..]), Node::entries)?;
        let is_ours = frameworks.iter().any(|name| FRAMEWORKS[..2].contains(name))
            && (!has_models || models.iter().any(|model| nodebench::MODELS.contains(model)));
        let settings = match known.parameters().filter(|_| is_ours) {
            Some(table) => Settings::read(&table, entries)?,
            None => Settings::read(&[], &[])?,
        };
        for given in settings.given() {
            let name = given.parameter.name;
            let is_timed = matches!(known, Known::Program(program) if !program.threaded)
                || known.name() == "cpu-stream";
            if given.parameter.is_ignored {
                warnings.push(
                    given
                        .place
                        .error(format!("{name} has no effect: {}", given.parameter.help))
                        .to_string(),
                );
            } else if name == "duration" && given.value != 0 && !is_timed && !has_models {
                warnings.push(
                    given
                        .place
                        .error(format!("duration has no effect on {}", known.name()))
                        .to_string(),
                );
            }
        }

        let modes = modes
            .map_or(&[][..], Node::items)
            .iter()
            .map(|mode| Mode::read(mode, known, warnings));
        let mut modes = modes.collect::<Result<Vec<_>>>()?;
        if modes.is_empty() {
            modes.push(Mode::default_for(known, place));
        }
        Ok(Self {
            name: key.clone(),
            place: place.clone(),
            known,
            enable: enable.map(Node::boolean).transpose()?,
            modes,
            frameworks,
            models,
            settings,
            files: BTreeMap::new(),
            timeout: timeout
                .map(|node| node.integer(1..=MOST_SECONDS))
                .transpose()?
                .map(|seconds| seconds as u64),
        })
    }

    fn read_files(&mut self, directory: &Path) -> Result<()> {
        let read = |path: &str, place: &Place| {
            getranks::text::read(&directory.join(path))
                .map_err(|error| place.error(error.to_string()))
        };
        for given in self
            .settings
            .given()
            .iter()
            .filter(|given| given.parameter.kind == Kind::File)
        {
            self.files.insert(
                given.parameter.name,
                read(given.value.as_str().unwrap_or_default(), &given.place)?,
            );
        }
        for mode in &mut self.modes {
            if let Some(Pattern::ByDistance {
                file: Some(file),
                topology,
                ..
            }) = &mut mode.pattern
            {
                *topology = Some(read(file, &mode.place)?);
            }
        }
        Ok(())
    }
}
