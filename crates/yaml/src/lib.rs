//! YAML documents whose values know their lines, so that a config or a rule file is refused with the place and the cause.
//!
//! Anchors, aliases and merge keys are resolved on reading. Keys and choices match in any letter case.

mod parse;

pub use getranks::{Error, Result, quoted};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

/// Where a key or a value stands: a line of a file, or a flag of the command line.
#[derive(Clone, Debug)]
pub struct Place {
    source: Arc<Path>,
    line: Option<usize>,
}

impl Place {
    /// A source that has no lines.
    pub fn whole(source: impl AsRef<Path>) -> Self {
        Self {
            source: source.as_ref().into(),
            line: None,
        }
    }

    /// A refusal of what stands here.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        self.line
            .into_iter()
            .fold(Error::new(cause), Error::at)
            .in_file(&self.source)
    }
}

/// A value, and where it stands.
#[derive(Clone, Debug)]
pub struct Node {
    /// For an alias, the place of the anchored value.
    pub place: Place,
    /// What it holds.
    pub value: Value,
}

/// What a [`Node`] holds.
#[derive(Clone, Debug)]
pub enum Value {
    /// Nothing.
    Null,
    /// A number, a truth value or text. The reader of a key decides which it should be.
    Scalar(String),
    /// A sequence.
    List(Vec<Node>),
    /// A mapping, in the order of the file.
    Map(Vec<Entry>),
}

/// A key of a mapping, and its value.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The key.
    pub key: String,
    /// The key's place.
    pub place: Place,
    /// Its value.
    pub node: Node,
}

impl Node {
    /// Whether it holds nothing.
    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// The refusal of this value, where `wanted` should stand.
    pub fn expected(&self, wanted: &str) -> Error {
        let found = match &self.value {
            Value::Null => "nothing".to_owned(),
            Value::Scalar(text) => quoted(text),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a mapping".to_owned(),
        };
        self.place
            .error(format!("expected {wanted}, found {found}"))
    }

    /// A mapping's entries. Nothing counts as an empty mapping.
    pub fn entries(&self) -> Result<&[Entry]> {
        match &self.value {
            Value::Map(entries) => Ok(entries),
            Value::Null => Ok(&[]),
            _ => Err(self.expected("a mapping of `key: value`")),
        }
    }

    /// The value of each of these keys, unless it is absent or null. Any other key is refused.
    pub fn keys<const N: usize>(&self, known: [&str; N]) -> Result<[Option<&Self>; N]> {
        let mut found = [None; N];
        for Entry { key, place, node } in self.entries()? {
            let index = position("key", key, &known).map_err(|cause| place.error(cause))?;
            if found[index].replace(node).is_some() {
                return Err(place.error(format!("{} is given twice", quoted(key))));
            }
        }
        Ok(found.map(|node| node.filter(|node| !node.is_null())))
    }

    /// A list's items. A lone value counts as a list of one, and nothing as an empty list.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            Value::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// Any single value, as text.
    pub fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Scalar(text) if !text.contains('\0') => Ok(text),
            _ => Err(self.expected("text")),
        }
    }

    /// A truth value, in any of YAML 1.1's spellings.
    pub fn boolean(&self) -> Result<bool> {
        match self.text().map(str::to_lowercase).as_deref() {
            Ok("true" | "yes" | "on") => Ok(true),
            Ok("false" | "no" | "off") => Ok(false),
            _ => Err(self.expected("true or false")),
        }
    }

    /// A whole number in a range.
    pub fn integer(&self, range: RangeInclusive<i64>) -> Result<i64> {
        let number = self
            .text()
            .ok()
            .and_then(|text| text.parse().ok())
            .filter(|number| range.contains(number));
        number.ok_or_else(|| {
            self.expected(&format!(
                "a whole number from {} to {}",
                range.start(),
                range.end()
            ))
        })
    }

    /// The one of these names that it holds. `kind` says what they name.
    pub fn choice<'a>(&self, kind: &str, known: &[&'a str]) -> Result<&'a str> {
        Ok(known[position(kind, self.text()?, known).map_err(|cause| self.place.error(cause))?])
    }

    /// Sets the value at a path of keys and list indices, and adds the keys that are missing.
    pub fn set(&mut self, path: &[&str], new: Self) -> Result<()> {
        let Some((&key, rest)) = path.split_first() else {
            *self = new;
            return Ok(());
        };
        if self.is_null() {
            self.value = Value::Map(Vec::new());
        }
        let inner = match &mut self.value {
            Value::List(items) => key
                .parse()
                .ok()
                .and_then(|index: usize| items.get_mut(index)),
            Value::Map(entries) => {
                let index = entries
                    .iter()
                    .position(|entry| entry.key.eq_ignore_ascii_case(key))
                    .unwrap_or_else(|| {
                        let node = Self {
                            place: new.place.clone(),
                            value: Value::Null,
                        };
                        entries.push(Entry {
                            key: key.to_owned(),
                            place: new.place.clone(),
                            node,
                        });
                        entries.len() - 1
                    });
                Some(&mut entries[index].node)
            }
            _ => None,
        };
        inner
            .ok_or_else(|| {
                new.place
                    .error(format!("the value there has no item {}", quoted(key)))
            })?
            .set(rest, new)
    }
}

/// The index of a name among the known ones, in any letter case. The error names the nearest.
pub fn position(
    kind: &str,
    name: &str,
    known: &[impl AsRef<str>],
) -> std::result::Result<usize, String> {
    let names = || known.iter().map(AsRef::as_ref);
    names()
        .position(|other| other.eq_ignore_ascii_case(name))
        .ok_or_else(|| {
            let typed = format!("{name:.100}").to_lowercase();
            // Jaro's measure finds a shortened name, and the count of edits tells similar ones apart.
            let likeness = |other: &&str| {
                let other = other.to_lowercase();
                strsim::jaro_winkler(&typed, &other)
                    + strsim::normalized_damerau_levenshtein(&typed, &other)
            };
            match names().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
                Some(nearest) => format!(
                    "unknown {kind} {}; the nearest is {}",
                    quoted(name),
                    quoted(nearest)
                ),
                None => format!("unknown {kind} {}; there are none", quoted(name)),
            }
        })
}
