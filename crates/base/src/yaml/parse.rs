//! From text to a tree, within limits.

use super::{Entry, Node, Place, Value};
use crate::{Error, Result, text};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;
use std::path::Path;

const MAX_BYTES: usize = 1 << 20;
/// This limit and the next two apply after aliases are expanded.
const MAX_VALUES: usize = 200_000;
const MAX_TEXT_BYTES: usize = 8 << 20;
const MAX_DEPTH: usize = 32;

impl Node {
    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&text::read(path)?, path)
    }

    /// Reads the text of a file.
    pub fn parse(text: &str, file: &Path) -> Result<Self> {
        Source {
            place: &Place::whole(file),
            has_lines: true,
        }
        .parse(text)
    }

    /// Reads a value from the command line.
    pub fn from_argument(text: &str, place: &Place) -> Result<Self> {
        Source {
            place,
            has_lines: false,
        }
        .parse(text)
    }
}

/// Where a document comes from.
struct Source<'a> {
    place: &'a Place,
    /// Whether messages should name a line, which they do not for a command-line argument.
    has_lines: bool,
}

impl Source<'_> {
    fn parse(&self, text: &str) -> Result<Node> {
        if text.len() > MAX_BYTES {
            return Err(text::too_large(MAX_BYTES).in_file(&self.place.source));
        }
        let options = serde_saphyr::options! {
            // As in PyYAML, a lone N or y is text. `Node::boolean` knows the other spellings.
            strict_booleans: true,
            allow_numeric_underscores: true,
            with_snippet: false,
            budget: serde_saphyr::budget! {
                max_nodes: MAX_VALUES,
                max_total_scalar_bytes: MAX_TEXT_BYTES,
                max_depth: MAX_DEPTH,
                enforce_alias_anchor_ratio: false,
            },
        };
        match serde_saphyr::from_str_with_options(text, options) {
            Ok(document) => Ok(self.node(document)),
            Err(error) => Err(self.refusal(&error, text)),
        }
    }

    /// The place of a line. The parser gives 0 for a line that it does not know.
    fn place_of(&self, line: u64) -> Place {
        let is_known = self.has_lines && line > 0;
        Place {
            source: self.place.source.clone(),
            line: if is_known { Some(line as usize) } else { None },
        }
    }

    fn node(&self, raw: Spanned<Raw>) -> Node {
        let value = match raw.value {
            Raw::Null => Value::Null,
            Raw::Scalar(text) => Value::Scalar(text),
            Raw::List(items) => {
                Value::List(items.into_iter().map(|item| self.node(item)).collect())
            }
            Raw::Map(pairs) => {
                let entries = pairs.into_iter().map(|(key, value)| Entry {
                    place: self.place_of(key.defined.line()),
                    key: key.value,
                    node: self.node(value),
                });
                Value::Map(entries.collect())
            }
        };
        Node {
            place: self.place_of(raw.defined.line()),
            value,
        }
    }

    fn refusal(&self, error: &serde_saphyr::Error, text: &str) -> Error {
        let line = error.location().map_or(0, |at| at.line());
        let column = error.location().map_or(0, |at| at.column());
        let cause = if let serde_saphyr::Error::UnknownAnchor { .. } = error.original_error() {
            let alias = alias_at(text, line, column);
            format!("the alias {alias} has no anchor before it")
        } else if error.budget_breach().is_some() {
            format!(
                "with its aliases expanded, the file is past a limit: {MAX_VALUES} values, \
                 {MAX_DEPTH} levels or {} MiB",
                MAX_TEXT_BYTES >> 20
            )
        } else {
            error.to_string()
        };
        self.place_of(line).error(cause)
    }
}

/// The alias that starts at a line and column, both counted from 1. The parser's error lacks it.
fn alias_at(text: &str, line: u64, column: u64) -> String {
    const MAX_CHARACTERS: usize = 80;
    let line = text.lines().nth(line.saturating_sub(1) as usize);
    line.unwrap_or_default()
        .chars()
        .skip(column.saturating_sub(1) as usize)
        .take_while(|&c| !c.is_whitespace() && !",]}".contains(c))
        .take(MAX_CHARACTERS)
        .collect()
}

/// A value as the parser gives it, with the parser's own record of places.
enum Raw {
    Null,
    Scalar(String),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<String>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

/// Takes whatever serde finds, and makes a [`Raw`] of it.
struct AnyValue;

/// Defines visitor methods that each keep a scalar of one type as its text.
macro_rules! scalars {
    ($($visit:ident $kind:ty),*) => {$(
        fn $visit<E>(self, value: $kind) -> std::result::Result<Raw, E> {
            Ok(Raw::Scalar(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Raw;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a value")
    }

    scalars!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);

    fn visit_unit<E>(self) -> std::result::Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> std::result::Result<Raw, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Raw::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Raw, A::Error> {
        let mut pairs = Vec::new();
        while let Some(pair) = map.next_entry()? {
            pairs.push(pair);
        }
        Ok(Raw::Map(pairs))
    }
}
