//! An entry of `superbench.benchmarks`.

use super::{Mode, Pattern, entries, items, seconds};
use base::Result;
use base::yaml::{Entry, Node, Place};
use catalog::Known;
use command::Command;
use declare::parameter::Kind;
use declare::{Parameter, Settings};
use std::collections::BTreeMap;
use std::path::Path;

const FRAMEWORKS: [&str; 5] = ["none", "pytorch", "onnxruntime", "tf1", "tf2"];
/// SuperBench's configs name one of these for the benchmarks that are implemented here.
const OUR_FRAMEWORKS: [&str; 2] = ["none", "pytorch"];
const MAX_KEY_BYTES: usize = 80;

/// An entry of `superbench.benchmarks`.
#[derive(Debug)]
pub struct Benchmark {
    /// The place of its key.
    pub place: Place,
    /// What it runs.
    pub known: Known,
    /// Its `enable`, if it has one.
    pub enable: Option<bool>,
    /// Its modes, of which there is at least one.
    pub modes: Vec<Mode>,
    /// One variant for each model and framework, or else just one.
    pub variants: Vec<Variant>,
    /// Its parameters' values.
    pub settings: Settings,
    /// Its own parameters, without the common ones.
    pub parameters: Vec<Parameter>,
    /// The text of each file that a parameter names, by the parameter's name.
    pub files: BTreeMap<&'static str, String>,
    /// The site's own program that it runs, if it is such a benchmark.
    pub command: Option<Command>,
    /// The seconds that each of its processes may take.
    pub timeout: Option<u64>,
}

/// A benchmark with one of its models, if it has any.
#[derive(Debug)]
pub struct Variant {
    /// The start of its metrics' names.
    pub name: String,
    /// The model.
    pub model: Option<&'static str>,
    /// Whether it can run.
    pub is_implemented: bool,
}

/// The names in a list, each once. `kind` says what they name.
fn choices(list: Option<&Node>, kind: &str, known: &[&'static str]) -> Result<Vec<&'static str>> {
    let mut chosen = Vec::new();
    for item in items(list) {
        let name = item.choice(kind, known)?;
        if !chosen.contains(&name) {
            chosen.push(name);
        }
    }
    Ok(chosen)
}

fn variants(
    entry: &Entry,
    known: Known,
    frameworks: Option<&Node>,
    models: Option<&Node>,
) -> Result<Vec<Variant>> {
    let mut frameworks = choices(frameworks, "framework", &FRAMEWORKS)?;
    let Some(declared) = known.models() else {
        if !items(models).is_empty() {
            return Err(entry.place.error("only a model benchmark takes `models`"));
        }
        let is_ours =
            frameworks.is_empty() || frameworks.iter().any(|name| OUR_FRAMEWORKS.contains(name));
        let is_implemented = is_ours && known.declaration.is_some();
        return Ok(vec![Variant {
            name: entry.key.clone(),
            model: None,
            is_implemented,
        }]);
    };

    let models = choices(
        models,
        "model",
        &[declared.implemented, declared.foreign].concat(),
    )?;
    if models.is_empty() {
        return Err(entry.place.error("it has no `models`"));
    }
    if frameworks.is_empty() {
        frameworks.push(declared.framework);
    }
    let mut variants = Vec::new();
    for framework in frameworks {
        for &model in &models {
            variants.push(Variant {
                name: format!("{}/{framework}-{model}", entry.key),
                model: Some(model),
                is_implemented: OUR_FRAMEWORKS.contains(&framework)
                    && declared.implemented.contains(&model),
            });
        }
    }
    Ok(variants)
}

/// The parameter that `duration` sets: the benchmark's own of that name, or a program's `--time`.
pub(crate) fn takes_duration(parameter: &Parameter) -> bool {
    !parameter.is_ignored && (parameter.name == "duration" || parameter.flag == Some("time"))
}

/// Checks the parameters, and warns of those that will have no effect.
fn settings(
    known: Known,
    own: &[Parameter],
    given: &[Entry],
    warnings: &mut Vec<String>,
) -> Result<Settings> {
    let settings = Settings::read(own, given)?;
    for given in settings.given() {
        let name = given.parameter.name;
        let warning = if given.parameter.is_ignored {
            format!("{name} has no effect: {}", given.parameter.help)
        } else if name == "duration" && given.value != 0 && !own.iter().any(takes_duration) {
            format!("duration has no effect on {}", known.name)
        } else {
            continue;
        };
        warnings.push(given.place.error(warning).to_string());
    }
    Ok(settings)
}

impl Benchmark {
    pub(super) fn read(entry: &Entry, warnings: &mut Vec<String>) -> Result<Self> {
        let Entry { key, place, node } = entry;
        let known = catalog::find(key).map_err(|cause| place.error(cause))?;
        if key.len() > MAX_KEY_BYTES || key.contains(|c: char| c == '/' || c.is_control()) {
            return Err(place.error(format!(
                "a benchmark's name has at most {MAX_KEY_BYTES} bytes, and no slash"
            )));
        }
        let [enable, mode_list, frameworks, models, parameters, timeout] = node.keys([
            "enable",
            "modes",
            "frameworks",
            "models",
            "parameters",
            "timeout",
        ])?;
        let variants = variants(entry, known, frameworks, models)?;

        // The parameters of what is not implemented are not known, and so are not checked.
        let mut parameters = entries(parameters)?;
        if !variants.iter().any(|variant| variant.is_implemented) {
            parameters = &[];
        }
        let own = known
            .declaration
            .map(|declaration| declaration.parameters())
            .unwrap_or_default();
        let settings = settings(known, &own, parameters, warnings)?;
        let mut command = None;
        if known.is_command() && variants[0].is_implemented {
            command = Some(Command::read(&settings, parameters, place)?);
        }

        let mut modes = Vec::new();
        for mode in items(mode_list) {
            modes.push(Mode::read(mode, known, warnings)?);
        }
        if modes.is_empty() {
            modes.push(Mode::default_for(known, place));
        }
        Ok(Self {
            place: place.clone(),
            known,
            enable: enable.map(Node::boolean).transpose()?,
            modes,
            variants,
            settings,
            parameters: own,
            files: BTreeMap::new(),
            command,
            timeout: seconds(timeout)?,
        })
    }

    pub(super) fn read_files(&mut self, directory: &Path) -> Result<()> {
        let read = |path: &str, place: &Place| {
            base::text::read(&directory.join(path)).map_err(|error| place.error(error.to_string()))
        };
        for given in self.settings.given() {
            if let Kind::File(_) = given.parameter.kind {
                let text = read(&record::plain(&given.value), &given.place)?;
                self.files.insert(given.parameter.name, text);
            }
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
