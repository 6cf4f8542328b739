//! A benchmark's parameters, and the values that a config gives them.

use record::{Fields, json};
use regex_lite::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use yaml::{Entry, Node, Place, Result, Value};

/// Large enough for any size in bytes, and small enough to multiply by a few.
const MOST: i64 = 1 << 48;

/// What every benchmark takes.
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
        "seconds: the least for cpu-stream, the most for an MPI program's case",
    ),
    switch("log_raw_data", "output is always logged").ignored(),
    switch("log_flushing", "output is always logged").ignored(),
    text("bin_dir", "", "tools are found through PATH").ignored(),
    switch("tolerant_fail", "a failure never stops other benchmarks").ignored(),
    count("numa", "", "bind with a prefix").ignored(),
];

/// The values that a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// True or false.
    Switch,
    /// A whole number, from the first to the second.
    Integer(i64, i64),
    /// A finite number.
    Number,
    /// Any text.
    Text,
    /// A file of the machine that reads the config.
    File,
    /// One of these.
    Choice(&'static [&'static str]),
    /// Text that matches an expression, and what to call such text.
    Form(&'static str, &'static str),
}

/// A key under `parameters`.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The key.
    pub name: &'static str,
    /// Its values.
    pub kind: Kind,
    /// Its value when it is not given, if it has one.
    pub default: &'static str,
    /// What it does, or why it does nothing.
    pub help: &'static str,
    /// Whether it takes several values.
    pub is_list: bool,
    /// Whether it is accepted only so that SuperBench's configs run.
    pub is_ignored: bool,
}

/// A truth value, false by default.
pub const fn switch(name: &'static str, help: &'static str) -> Parameter {
    Parameter::new(name, Kind::Switch, "false", help)
}

/// A whole number from 0.
pub const fn count(name: &'static str, default: &'static str, help: &'static str) -> Parameter {
    Parameter::new(name, Kind::Integer(0, MOST), default, help)
}

/// A whole number from 1.
pub const fn positive(name: &'static str, default: &'static str, help: &'static str) -> Parameter {
    Parameter::new(name, Kind::Integer(1, MOST), default, help)
}

/// Any text.
pub const fn text(name: &'static str, default: &'static str, help: &'static str) -> Parameter {
    Parameter::new(name, Kind::Text, default, help)
}

/// A file, which is sent to the nodes.
pub const fn file(name: &'static str, help: &'static str) -> Parameter {
    Parameter::new(name, Kind::File, "", help)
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

    fn value(&self, node: &Node) -> Result<Json> {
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
        Ok(match self.kind {
            Kind::Switch => json!(node.boolean()?),
            Kind::Integer(least, most) => json!(node.integer(least..=most)?),
            Kind::Number => {
                let number = node
                    .text()?
                    .parse::<f64>()
                    .ok()
                    .filter(|number| number.is_finite());
                json!(number.ok_or_else(|| node.expected("a number"))?)
            }
            Kind::Text | Kind::File => json!(node.text()?),
            Kind::Choice(known) => json!(node.choice(self.name, known)?),
            Kind::Form(pattern, wanted) => {
                let form =
                    Regex::new(&format!("(?i)^(?:{pattern})$")).expect("the pattern is valid");
                json!(
                    Some(node.text()?)
                        .filter(|text| form.is_match(text))
                        .ok_or_else(|| node.expected(wanted))?
                )
            }
        })
    }
}

/// A parameter that was given.
#[derive(Clone, Debug)]
pub struct Given {
    /// Which.
    pub parameter: Parameter,
    /// Its checked value.
    pub value: Json,
    /// Where.
    pub place: Place,
}

/// Checked values for a benchmark's parameters.
#[derive(Clone, Debug)]
pub struct Settings {
    table: Vec<Parameter>,
    given: Vec<Given>,
}

/// A benchmark's own parameters, and then the common ones that it does not redefine.
pub fn with_common(own: &[Parameter]) -> Vec<Parameter> {
    let common = COMMON
        .iter()
        .filter(|common| own.iter().all(|own| own.name != common.name));
    own.iter().chain(common).copied().collect()
}

impl Settings {
    /// Checks a config's entries against a benchmark's own parameters and the common ones.
    pub fn read(own: &[Parameter], entries: &[Entry]) -> Result<Self> {
        let (table, mut given) = (with_common(own), Vec::<Given>::new());
        let names = Vec::from_iter(table.iter().map(|parameter| parameter.name));
        for Entry { key, place, node } in entries {
            let parameter = table
                [yaml::position("parameter", key, &names).map_err(|cause| place.error(cause))?];
            if given
                .iter()
                .any(|earlier| earlier.parameter.name == parameter.name)
            {
                return Err(place.error(format!("{} is given twice", parameter.name)));
            }
            if !node.is_null() {
                given.push(Given {
                    parameter,
                    value: parameter.value(node)?,
                    place: place.clone(),
                });
            }
        }
        Ok(Self { table, given })
    }

    /// The same for `KEY=VALUE` arguments. A value in brackets is a list, and any other is text.
    pub fn from_arguments(own: &[Parameter], arguments: &[String]) -> Result<Self> {
        let entry = |argument: &String| {
            let place = Place::whole(argument);
            let (key, value) = argument
                .split_once('=')
                .ok_or_else(|| place.error("expected KEY=VALUE"))?;
            let is_list =
                value.starts_with('[') && own.iter().any(|own| own.is_list && own.name == key);
            let node = match is_list {
                true => Node::from_argument(value, &place)?,
                false => Node {
                    place: place.clone(),
                    value: Value::Scalar(value.to_owned()),
                },
            };
            Ok(Entry {
                key: key.to_owned(),
                place,
                node,
            })
        };
        Self::read(
            own,
            &arguments.iter().map(entry).collect::<Result<Vec<_>>>()?,
        )
    }

    /// The parameters that were given.
    pub fn given(&self) -> &[Given] {
        &self.given
    }

    /// The one of that name, if it was given.
    pub fn find(&self, name: &str) -> Option<&Given> {
        self.given.iter().find(|given| given.parameter.name == name)
    }

    fn value(&self, parameter: &Parameter) -> Json {
        let default = Node {
            place: Place::whole(parameter.name),
            value: Value::Scalar(parameter.default.to_owned()),
        };
        match self.find(parameter.name) {
            Some(given) => given.value.clone(),
            None if parameter.default.is_empty() && !parameter.is_list => Json::Null,
            None => parameter.value(&default).expect("a default is valid"),
        }
    }

    /// A parameter's value or default. Take one that has no default as an `Option`.
    ///
    /// # Panics
    /// When the table has no such parameter, or gives it another type.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> T {
        let parameter = self
            .table
            .iter()
            .find(|parameter| parameter.name == name)
            .expect("the table has the name");
        serde_json::from_value(self.value(parameter)).expect("the table gives that type")
    }

    /// The value or default of each parameter that has an effect.
    pub fn all(&self) -> Fields {
        let used = self.table.iter().filter(|parameter| !parameter.is_ignored);
        used.map(|parameter| (parameter.name.to_owned(), self.value(parameter)))
            .collect()
    }
}
