//! A benchmark's parameters: the keys that a config may give it, and the values that each takes.

use crate::program::check_flag;
use base::Result;
use base::yaml::{Node, Value};
use record::json;
use regex_lite::Regex;
use serde_json::Value as Json;

/// This is large enough for any size in bytes, and small enough to multiply by a few.
const MAX_INTEGER: i64 = 1 << 48;

/// What every benchmark takes. One that obeys `duration` declares it again, in its own words.
pub const COMMON: &[Parameter] = &[
    Parameter::new(
        "run_count",
        Kind::Integer(1, 1000),
        "1",
        "runs, each in a process of its own",
    ),
    Parameter::new(
        "duration",
        Kind::Integer(0, 1_000_000),
        "0",
        "seconds: the most for an MPI program's case",
    ),
    switch("log_raw_data", "output is always logged").ignored(),
    switch("log_flushing", "output is always logged").ignored(),
    text("bin_dir", "", "tools are found through PATH").ignored(),
    switch("tolerant_fail", "a failure never stops other benchmarks").ignored(),
    count("numa", "", "bind with a prefix").ignored(),
];

/// The values that a parameter takes.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// True or false.
    Switch,
    /// A whole number, from the first to the second.
    Integer(i64, i64),
    /// A finite number.
    Number,
    /// Any text.
    Text,
    /// A file of the machine that reads the config. It is sent to the nodes.
    File(FileDefault),
    /// A folder of the nodes. A relative path starts where the suite was started.
    Folder,
    /// A list or mapping that the benchmark reads by itself, and what to call it.
    Tree(&'static str),
    /// One of these.
    Choice(&'static [&'static str]),
    /// Text that matches a regular expression, and what to call such text.
    Form(&'static str, &'static str),
    /// Whatever an MPI program's flag takes.
    Flag {
        /// Adds the program's flags to a command line.
        flags: fn(clap::Command) -> clap::Command,
        /// The flag's name.
        long: &'static str,
        /// What its parser makes of the text.
        value_type: ValueType,
    },
}

/// What a flag's parser gives.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum ValueType {
    Integer,
    Number,
    Text,
}

/// What a suite sends in place of a file that the config does not name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileDefault {
    /// Nothing.
    None,
    /// The run's `--topology`.
    Topology,
    /// A host file with the node itself and some of the nodes after it.
    Peers,
}

impl Kind {
    /// Whether it is true or false.
    pub fn is_switch(self) -> bool {
        matches!(self, Self::Switch)
    }

    /// What `benchmark list-parameters` calls it.
    pub fn describe(self) -> String {
        let name = match self {
            Self::Switch => "true or false",
            Self::Integer(..)
            | Self::Flag {
                value_type: ValueType::Integer,
                ..
            } => "integer",
            Self::Number
            | Self::Flag {
                value_type: ValueType::Number,
                ..
            } => "number",
            Self::Text | Self::Form(..) | Self::Flag { .. } => "text",
            Self::File(_) => "file",
            Self::Folder => "folder",
            Self::Tree(shape) => shape,
            Self::Choice(names) => return names.join("|"),
        };
        name.to_owned()
    }
}

/// A key under `parameters`.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The key.
    pub name: &'static str,
    /// The values that it takes.
    pub kind: Kind,
    /// Its value when it is not given. This is empty if it has none.
    pub default: &'static str,
    /// What it does, or why it does nothing.
    pub help: &'static str,
    /// Whether it takes several values.
    pub is_list: bool,
    /// Whether it has no effect, and is accepted only so that configs run.
    pub is_ignored: bool,
    /// For an MPI program's parameter: the name of its flag.
    pub flag: Option<&'static str>,
}

/// A truth value, false by default.
pub const fn switch(name: &'static str, help: &'static str) -> Parameter {
    Parameter::new(name, Kind::Switch, "false", help)
}

/// A whole number from 0.
pub const fn count(name: &'static str, default: &'static str, help: &'static str) -> Parameter {
    Parameter::new(name, Kind::Integer(0, MAX_INTEGER), default, help)
}

/// A whole number from 1.
pub const fn positive(name: &'static str, default: &'static str, help: &'static str) -> Parameter {
    Parameter::new(name, Kind::Integer(1, MAX_INTEGER), default, help)
}

/// Any text.
pub const fn text(name: &'static str, default: &'static str, help: &'static str) -> Parameter {
    Parameter::new(name, Kind::Text, default, help)
}

/// A file, which is sent to the nodes.
pub const fn file(name: &'static str, default: FileDefault, help: &'static str) -> Parameter {
    Parameter::new(name, Kind::File(default), "", help)
}

/// One of some names.
pub const fn choice(
    name: &'static str,
    known: &'static [&'static str],
    default: &'static str,
    help: &'static str,
) -> Parameter {
    Parameter::new(name, Kind::Choice(known), default, help)
}

/// A benchmark's own parameters, and then the common ones that it does not declare itself.
pub fn with_common(own: &[Parameter]) -> Vec<Parameter> {
    let mut all = own.to_vec();
    for common in COMMON {
        if !own.iter().any(|own| own.name == common.name) {
            all.push(*common);
        }
    }
    all
}

impl Parameter {
    /// A parameter of one value.
    pub const fn new(
        name: &'static str,
        kind: Kind,
        default: &'static str,
        help: &'static str,
    ) -> Self {
        Self {
            name,
            kind,
            default,
            help,
            is_list: false,
            is_ignored: false,
            flag: None,
        }
    }

    /// The same with several values.
    pub const fn list(self) -> Self {
        Self {
            is_list: true,
            ..self
        }
    }

    /// The same with no effect.
    pub const fn ignored(self) -> Self {
        Self {
            is_ignored: true,
            ..self
        }
    }

    /// Checks a config's value for it.
    pub(crate) fn value(&self, node: &Node) -> Result<Json> {
        if !self.is_list {
            return self.item(node);
        }
        // SuperBench passes a lone value to a command line, where spaces make it several.
        let word = |word: &str| Node {
            place: node.place.clone(),
            value: Value::Scalar(word.to_owned()),
        };
        let items = match &node.value {
            Value::Scalar(text) => text.split_whitespace().map(word).collect(),
            _ => node.items().to_vec(),
        };
        let mut values = Vec::new();
        for item in &items {
            let value = self.item(item)?;
            if values.contains(&value) {
                return Err(item.place.error(format!("{} has {value} twice", self.name)));
            }
            values.push(value);
        }
        Ok(values.into())
    }

    fn item(&self, node: &Node) -> Result<Json> {
        match self.kind {
            Kind::Switch => Ok(json!(node.boolean()?)),
            Kind::Integer(least, most) => Ok(json!(node.integer(least..=most)?)),
            Kind::Number => match node.text()?.parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(json!(number)),
                _ => Err(node.expected("a number")),
            },
            Kind::Text | Kind::File(_) | Kind::Folder => Ok(json!(node.text()?)),
            Kind::Tree(_) => Ok(Json::Null),
            Kind::Choice(known) => Ok(json!(node.choice(self.name, known)?)),
            Kind::Form(pattern, wanted) => {
                let form =
                    Regex::new(&format!("(?i)^(?:{pattern})$")).expect("the pattern is valid");
                if !form.is_match(node.text()?) {
                    return Err(node.expected(wanted));
                }
                Ok(json!(node.text()?))
            }
            Kind::Flag { flags, long, .. } => match check_flag(flags, long, node.text()?) {
                Ok(()) => Ok(json!(node.text()?)),
                Err(cause) => Err(node.place.error(format!("{cause} (in {})", self.name))),
            },
        }
    }
}
