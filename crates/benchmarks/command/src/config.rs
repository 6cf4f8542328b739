//! A command's parameters, checked before anything runs.

use crate::{Directory, presets};
use base::Result;
use base::yaml::{Entry, Node, Place, Value};
use declare::Settings;
use record::Better;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use std::path::Path;

const MAX_PATTERNS: usize = 100;
const MAX_PATTERN_PROGRAM_BYTES: usize = 1 << 20;
pub const MAX_NAME_BYTES: usize = 80;
/// Every command's line of a summary has these already.
pub const TAKEN_NAMES: [&str; 2] = [record::WALL_TIME, "return_code"];

/// A program, and how to read what it prints.
#[derive(Clone, Debug)]
pub struct Command {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Whether each rank is bound to a core, if the config says.
    pub binds_cores: Option<bool>,
    /// How its output is read.
    pub rules: Rules,
    directory: Option<String>,
}

/// What a program's output must hold, and its figures.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    pub(crate) expect: Vec<String>,
    pub(crate) reject: Vec<String>,
    pub(crate) figures: Vec<FigureRule>,
    pub(crate) files: Vec<String>,
}

/// Which counts, of several lines that give one figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Take {
    First,
    Last,
    Best,
    Worst,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FigureRule {
    pub name: String,
    pub pattern: String,
    /// The pattern applies from a line that matches this, and until one that matches the next.
    pub after: Option<String>,
    pub until: Option<String>,
    pub unit: String,
    pub better: Better,
    pub take: Option<Take>,
    /// Whether 0 means that it was not measured.
    pub omits_zero: bool,
    /// A preset knows all that its program can print, and a run need give only some of that.
    pub is_of_preset: bool,
}

pub fn compile(pattern: &str) -> std::result::Result<Regex, regex::Error> {
    RegexBuilder::new(pattern)
        .size_limit(MAX_PATTERN_PROGRAM_BYTES)
        .build()
}

fn regex(node: &Node) -> Result<Regex> {
    let text = node.text()?;
    if text.contains('\n') || text.replace(r"\\", "").contains(r"\n") {
        return Err(node.place.error("a pattern sees one line at a time, so it cannot hold a line break; `after` names an earlier line"));
    }
    compile(text).map_err(|error| {
        // The lines before the last repeat the pattern and point into it.
        let message = error.to_string();
        let cause = message.lines().last().unwrap_or_default();
        let cause = cause.trim_start_matches("error: ");
        let text = base::quoted(text);
        node.place
            .error(format!("the pattern {text} is not valid: {cause}"))
    })
}

fn pattern(node: &Node) -> Result<String> {
    Ok(regex(node)?.as_str().to_owned())
}

/// A figure's pattern has one group for its number. Named groups may give its size and its name.
fn figure_pattern(node: &Node) -> Result<String> {
    let regex = regex(node)?;
    let names: Vec<Option<&str>> = regex.capture_names().skip(1).collect();
    for name in names.iter().flatten() {
        base::yaml::position("group", name, &["value", "size", "name"])
            .map_err(|cause| node.place.error(cause))?;
    }
    let unnamed = names.iter().filter(|name| name.is_none()).count();
    if !names.contains(&Some("value")) && unnamed != 1 {
        return Err(node.place.error(format!(
            "the pattern has {unnamed} groups, and needs one around the number; write any others \
             as (?:...)"
        )));
    }
    Ok(regex.as_str().to_owned())
}

fn check_name(entry: &Entry) -> Result<()> {
    let name = &entry.key;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.chars().all(is_plain) {
        return Err(entry.place.error(format!(
            "a figure's name has up to {MAX_NAME_BYTES} letters, digits, dots, dashes and underscores"
        )));
    }
    if TAKEN_NAMES.contains(&name.to_lowercase().as_str()) {
        return Err(entry.place.error(format!(
            "every command has {name} already; choose another name"
        )));
    }
    Ok(())
}

fn take(node: &Node) -> Result<Take> {
    Ok(
        match node.choice("take", &["first", "last", "best", "worst"])? {
            "first" => Take::First,
            "last" => Take::Last,
            "best" => Take::Best,
            _ => Take::Worst,
        },
    )
}

impl FigureRule {
    fn read(entry: &Entry, is_of_preset: bool) -> Result<Self> {
        check_name(entry)?;
        let keys = [
            "pattern",
            "unit",
            "better",
            "take",
            "after",
            "until",
            "omit_zero",
        ];
        let [own_pattern, unit, better, own_take, after, until, omit_zero] =
            entry.node.keys(keys)?;
        let lacks = |what: &str| entry.place.error(format!("{} needs {what}", entry.key));
        let own_pattern = figure_pattern(own_pattern.ok_or_else(|| lacks("a `pattern`"))?)?;
        let better = better.ok_or_else(|| lacks("`better: higher` or `better: lower`"))?;
        Ok(Self {
            name: entry.key.clone(),
            pattern: own_pattern,
            after: after.map(pattern).transpose()?,
            until: until.map(pattern).transpose()?,
            unit: unit.map_or(Ok(""), Node::text)?.to_owned(),
            better: match better.choice("better", &["higher", "lower"])? {
                "higher" => Better::Higher,
                _ => Better::Lower,
            },
            take: own_take.map(take).transpose()?,
            omits_zero: omit_zero.map_or(Ok(false), Node::boolean)?,
            is_of_preset,
        })
    }
}

fn file_name(node: &Node) -> Result<String> {
    let name = node.text()?;
    if name.contains('/') || glob::Pattern::new(name).is_err() {
        return Err(node.expected("the name of a file in its directory, such as out*.txt"));
    }
    Ok(name.to_owned())
}

impl Rules {
    /// Adds the rules among these parameters. A figure replaces a preset's of the same name.
    fn add(&mut self, entries: &[Entry], is_of_preset: bool) -> Result<()> {
        for Entry { key, place, node } in entries {
            let figures = if key.eq_ignore_ascii_case("figures") {
                node.entries()?
            } else {
                &[]
            };
            let is_rule = ["expect", "reject", "files"].contains(&key.to_lowercase().as_str());
            if figures.len() > MAX_PATTERNS || (is_rule && node.items().len() > MAX_PATTERNS) {
                return Err(place.error(format!("{key} has more than {MAX_PATTERNS} patterns")));
            }
            for item in node.items() {
                match key.to_lowercase().as_str() {
                    "expect" => self.expect.push(pattern(item)?),
                    "reject" => self.reject.push(pattern(item)?),
                    "files" => self.files.push(file_name(item)?),
                    _ => {}
                }
            }
            for entry in figures {
                let rule = FigureRule::read(entry, is_of_preset)?;
                self.figures.retain(|other| other.name != rule.name);
                self.figures.push(rule);
            }
        }
        Ok(())
    }

    /// A preset's rules, if one is named, with these entries of a config on top.
    pub fn read(preset: Option<&str>, entries: &[Entry]) -> Result<Self> {
        let mut rules = Self::default();
        if let Some(name) = preset {
            let document = Node::parse(presets::text(name), Path::new(name))?;
            rules.add(document.entries()?, true)?;
        }
        rules.add(entries, false)?;
        Ok(rules)
    }

    /// Whether the program writes files that are read, and so runs in a folder of its own.
    pub fn has_files(&self) -> bool {
        !self.files.is_empty()
    }
}

fn words(node: &Node) -> Result<Vec<String>> {
    if let Value::Scalar(text) = &node.value
        && text.contains(char::is_whitespace)
    {
        return Err(node.expected("a list of words, such as [ior, -w], since no shell splits them"));
    }
    let mut words = Vec::new();
    for item in node.items() {
        words.push(item.text()?.to_owned());
    }
    Ok(words)
}

impl Command {
    /// Reads the parameters of the benchmark at a place. Their names are checked already.
    pub fn read(settings: &Settings, entries: &[Entry], place: &Place) -> Result<Self> {
        let run = entries
            .iter()
            .find(|entry| entry.key.eq_ignore_ascii_case("run"));
        let words = run.map_or(Ok(Vec::new()), |entry| words(&entry.node))?;
        if words.first().is_none_or(String::is_empty) {
            return Err(place.error("a command needs the parameter `run`, such as [ior, -w]"));
        }
        let preset: Option<String> = settings.get("preset");
        Ok(Self {
            words,
            binds_cores: settings.get("bind_cores"),
            rules: Rules::read(preset.as_deref(), entries)?,
            directory: settings.get("directory"),
        })
    }

    /// The names of its figures. The list is empty where its output gives names.
    pub fn cases(&self) -> Vec<String> {
        let mut cases = vec![record::WALL_TIME.to_owned()];
        for rule in &self.rules.figures {
            let pattern = compile(&rule.pattern).expect("it was checked");
            if pattern.capture_names().any(|name| name == Some("name")) {
                return Vec::new();
            }
            cases.push(rule.name.clone());
        }
        cases
    }

    /// The name and the unit of each figure that it reads from its output.
    pub fn figures(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rules
            .figures
            .iter()
            .map(|rule| (&*rule.name, &*rule.unit))
    }

    /// Where it runs, in a suite that was started in this folder.
    pub fn directory(&self, start: &Path) -> Directory {
        Directory {
            path: match &self.directory {
                Some(given) => start.join(given),
                None => start.to_owned(),
            },
            is_required: self.directory.is_some(),
        }
    }
}
