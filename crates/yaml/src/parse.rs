//! From text to a tree, within limits.

use crate::{Entry, Node, Place, Result, Value};
use getranks::text;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;
use std::path::Path;

const MAX_BYTES: usize = 1 << 20;
/// Counted after aliases are expanded.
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
        parse(text, &Place::whole(file), true)
    }

    /// Reads a value from the command line.
    pub fn from_argument(text: &str, place: &Place) -> Result<Self> {
        parse(text, place, false)
    }
}

fn parse(text: &str, source: &Place, has_lines: bool) -> Result<Node> {
    if text.len() > MAX_BYTES {
        return Err(text::too_large(MAX_BYTES).in_file(&source.source));
    }
    let place = |line: u64| Place {
        line: Some(line as usize).filter(|&line| has_lines && line > 0),
        ..source.clone()
    };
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
    let document: Spanned<Raw> = serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let (line, column) = error.location().map_or((0, 0), |at| (at.line(), at.column()));
        place(line).error(match error.original_error() {
            serde_saphyr::Error::UnknownAnchor { .. } => {
                let rest = text.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default().chars();
                let rest = rest.skip(column.saturating_sub(1) as usize);
                let alias: String = rest.take_while(|&c| !c.is_whitespace() && !",]}".contains(c)).take(80).collect();
                format!("the alias {alias} has no anchor before it")
            }
            _ if error.budget_breach().is_some() => format!(
                "with its aliases expanded, the file is past a limit: {MAX_VALUES} values, {MAX_DEPTH} levels or {} MiB",
                MAX_TEXT_BYTES >> 20
            ),
            _ => error.to_string(),
        })
    })?;
    Ok(placed(document, &place))
}

fn placed(raw: Spanned<Raw>, place: &impl Fn(u64) -> Place) -> Node {
    let entry = |(key, value): (Spanned<String>, _)| Entry {
        place: place(key.defined.line()),
        key: key.value,
        node: placed(value, place),
    };
    let value = match raw.value {
        Raw::Null => Value::Null,
        Raw::Scalar(text) => Value::Scalar(text),
        Raw::List(items) => {
            Value::List(items.into_iter().map(|item| placed(item, place)).collect())
        }
        Raw::Map(entries) => Value::Map(entries.into_iter().map(entry).collect()),
    };
    Node {
        place: place(raw.defined.line()),
        value,
    }
}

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

struct AnyValue;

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

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<std::result::Result<_, _>>()
            .map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Raw, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose())
            .collect::<std::result::Result<_, _>>()
            .map(Raw::Map)
    }
}
