//! YAML documents whose values know their lines, so that a config or a rule file is refused with
//! the place and the cause.
//!
//! Anchors, aliases and merge keys are resolved on reading. Keys and choices match in any letter
//! case.

mod parse;

use crate::{Error, Result, quoted};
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

    /// A line of the same source.
    pub fn at(&self, line: usize) -> Self {
        Self {
            source: self.source.clone(),
            line: Some(line),
        }
    }

    /// A refusal of what stands here.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        let mut error = Error::new(cause);
        if let Some(line) = self.line {
            error = error.at(line);
        }
        error.in_file(&self.source)
    }
}

/// A value, and where it stands.
#[derive(Clone, Debug)]
pub struct Node {
    /// Where the value stands. For an alias, that is the place of the anchored value.
    pub place: Place,
    /// The value, with all that is nested in it.
    pub value: Value,
}

/// What a [`Node`] holds.
#[derive(Clone, Debug)]
pub enum Value {
    /// No value: `null`, `~`, or a key with nothing after it.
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
    /// The key, in the letter case that it was written in.
    pub key: String,
    /// Where the key stands, which may be a line above its value.
    pub place: Place,
    /// The key's value.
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
            if found[index].is_some() {
                return Err(place.error(format!("{} is given twice", quoted(key))));
            }
            found[index] = Some(node);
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
        let text = self.text().unwrap_or_default();
        match text.to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(self.expected("true or false")),
        }
    }

    /// A whole number in a range.
    pub fn integer(&self, range: RangeInclusive<i64>) -> Result<i64> {
        if let Ok(text) = self.text()
            && let Ok(number) = text.parse()
            && range.contains(&number)
        {
            return Ok(number);
        }
        let wanted = format!("a whole number from {} to {}", range.start(), range.end());
        Err(self.expected(&wanted))
    }

    /// The one of these names that it holds. `kind` says what they name.
    pub fn choice<'a>(&self, kind: &str, known: &[&'a str]) -> Result<&'a str> {
        match position(kind, self.text()?, known) {
            Ok(index) => Ok(known[index]),
            Err(cause) => Err(self.place.error(cause)),
        }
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
            Value::List(items) => match key.parse::<usize>() {
                Ok(index) => items.get_mut(index),
                Err(_) => None,
            },
            Value::Map(entries) => Some(find_or_add(entries, key, &new.place)),
            _ => None,
        };
        let Some(inner) = inner else {
            let cause = format!("the value there has no item {}", quoted(key));
            return Err(new.place.error(cause));
        };
        inner.set(rest, new)
    }
}

/// The value of a key. A missing key is added with no value, as if it stood at `place`.
fn find_or_add<'a>(entries: &'a mut Vec<Entry>, key: &str, place: &Place) -> &'a mut Node {
    let found = entries
        .iter()
        .position(|entry| entry.key.eq_ignore_ascii_case(key));
    let index = found.unwrap_or(entries.len());
    if found.is_none() {
        entries.push(Entry {
            key: key.to_owned(),
            place: place.clone(),
            node: Node {
                place: place.clone(),
                value: Value::Null,
            },
        });
    }
    &mut entries[index].node
}

/// The index of a name among the known ones, in any letter case. The error names the nearest.
pub fn position(
    kind: &str,
    name: &str,
    known: &[impl AsRef<str>],
) -> std::result::Result<usize, String> {
    let mut names = known.iter().map(AsRef::as_ref);
    if let Some(index) = names.position(|other| other.eq_ignore_ascii_case(name)) {
        return Ok(index);
    }
    let hint = match nearest(name, known) {
        Some(nearest) => format!("the nearest is {}", quoted(nearest)),
        None => "there are none".to_owned(),
    };
    Err(format!("unknown {kind} {}; {hint}", quoted(name)))
}

/// The known name that is most like `name`.
pub fn nearest<'a>(name: &str, known: &'a [impl AsRef<str>]) -> Option<&'a str> {
    // The measures take time in proportion to the length, so only 100 characters are compared.
    let typed = format!("{name:.100}").to_lowercase();
    // Jaro's measure finds a shortened name, and the count of edits tells similar ones apart.
    let likeness = |other: &str| {
        let other = other.to_lowercase();
        strsim::jaro_winkler(&typed, &other)
            + strsim::normalized_damerau_levenshtein(&typed, &other)
    };
    let names = known.iter().map(AsRef::as_ref);
    names.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
