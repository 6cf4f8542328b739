//! The values that a config or a command line gives a benchmark's parameters.

use crate::parameter::{Parameter, with_common};
use base::Result;
use base::yaml::{self, Entry, Node, Place, Value};
use record::Fields;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

/// A parameter that was given.
#[derive(Clone, Debug)]
pub struct Given {
    /// The parameter.
    pub parameter: Parameter,
    /// Its checked value.
    pub value: Json,
    /// The line or argument that gave it.
    pub place: Place,
}

/// Checked values for a benchmark's parameters.
#[derive(Clone, Debug)]
pub struct Settings {
    table: Vec<Parameter>,
    given: Vec<Given>,
}

impl Settings {
    /// Checks a config's entries against a benchmark's own parameters and the common ones.
    pub fn read(own: &[Parameter], entries: &[Entry]) -> Result<Self> {
        let mut settings = Self {
            table: with_common(own),
            given: Vec::new(),
        };
        let names: Vec<&str> = settings
            .table
            .iter()
            .map(|parameter| parameter.name)
            .collect();
        for Entry { key, place, node } in entries {
            let index =
                yaml::position("parameter", key, &names).map_err(|cause| place.error(cause))?;
            let parameter = settings.table[index];
            if settings.find(parameter.name).is_some() {
                return Err(place.error(format!("{} is given twice", parameter.name)));
            }
            if !node.is_null() {
                settings.given.push(Given {
                    parameter,
                    value: parameter.value(node)?,
                    place: place.clone(),
                });
            }
        }
        Ok(settings)
    }

    /// The same for `KEY=VALUE` arguments. A value in brackets is a list, and any other is text.
    pub fn from_arguments(own: &[Parameter], arguments: &[String]) -> Result<Self> {
        let mut entries = Vec::new();
        for argument in arguments {
            let place = Place::whole(argument);
            let Some((key, value)) = argument.split_once('=') else {
                return Err(place.error("expected KEY=VALUE"));
            };
            let takes_list = own.iter().any(|own| own.is_list && own.name == key);
            let node = if takes_list && value.starts_with('[') {
                Node::from_argument(value, &place)?
            } else {
                Node {
                    place: place.clone(),
                    value: Value::Scalar(value.to_owned()),
                }
            };
            entries.push(Entry {
                key: key.to_owned(),
                place,
                node,
            });
        }
        Self::read(own, &entries)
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
        if let Some(given) = self.find(parameter.name) {
            return given.value.clone();
        }
        if parameter.default.is_empty() && !parameter.is_list {
            return Json::Null;
        }
        let default = Node {
            place: Place::whole(parameter.name),
            value: Value::Scalar(parameter.default.to_owned()),
        };
        parameter.value(&default).expect("a default is valid")
    }

    /// A parameter's value or default. Take one that has no default as an `Option`.
    ///
    /// # Panics
    /// When the table has no such parameter, or gives it another type.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> T {
        let parameter = self.table.iter().find(|parameter| parameter.name == name);
        let value = self.value(parameter.expect("the table has the name"));
        serde_json::from_value(value).expect("the table gives that type")
    }

    /// The seconds that an MPI program is given, by `time` or by `duration`.
    pub fn time(&self) -> Option<f64> {
        let given = self.find("time").or(self.find("duration"))?;
        crate::values::seconds(&record::plain(&given.value)).ok()
    }

    /// The value or default of each parameter that has an effect.
    pub fn all(&self) -> Fields {
        let used = self.table.iter().filter(|parameter| !parameter.is_ignored);
        used.map(|parameter| (parameter.name.to_owned(), self.value(parameter)))
            .collect()
    }
}
