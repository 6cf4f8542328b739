//! Files as text, and text as TOML.

use crate::{Error, Result};
use serde::de::DeserializeOwned;
use std::io::Read;
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const MAX_FILE_BYTES: u64 = 64 << 20;
/// Parsed TOML and YAML take many times the size of their text.
pub const MAX_DOCUMENT_BYTES: usize = 2 << 20;

/// A file's text, without its byte-order mark.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let opened = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match opened {
        Err(error) => Err(Error::new(format!("cannot be read: {error}")).in_file(path)),
        Ok(size) if size as u64 > MAX_FILE_BYTES => {
            Err(too_large(MAX_FILE_BYTES as usize).in_file(path))
        }
        Ok(_) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
    }
}

/// The refusal of a file of more than `limit` bytes.
pub fn too_large(limit: usize) -> Error {
    Error::new(format!("is larger than the limit of {} MiB", limit >> 20))
}

/// The lines that hold more than a `#` comment, trimmed and numbered from 1.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let bare = text
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default().trim());
    (1..).zip(bare).filter(|(_, line)| !line.is_empty())
}

/// A share below 1, from `15%` or `0.15`.
pub fn share(text: &str) -> std::result::Result<f64, &'static str> {
    let (number, whole) = text
        .strip_suffix('%')
        .map_or((text, 1.0), |percent| (percent, 100.0));
    let share = number
        .trim()
        .parse::<f64>()
        .ok()
        .map(|number| number / whole);
    share
        .filter(|&share| share > 0.0 && share < 1.0)
        .ok_or("expected a share between 0 and 1, such as 15% or 0.15")
}

/// The number of the line that holds a byte.
pub fn line_of(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|&byte| byte == b'\n')
        .count()
}

/// Reads TOML whose keys may be in any case.
pub fn toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    if text.len() > MAX_DOCUMENT_BYTES {
        return Err(too_large(MAX_DOCUMENT_BYTES));
    }
    let located = |error: toml::de::Error| {
        let refusal = Error::new(error.message().trim_end());
        error.span().map_or(refusal.clone(), |span| {
            refusal.at(line_of(text, span.start))
        })
    };
    let mut document = DeTable::parse(text).map_err(located)?;
    lowercase_keys(document.get_mut(), text)?;
    T::deserialize(toml::de::Deserializer::from(document)).map_err(located)
}

fn lowercase_keys(table: &mut DeTable, text: &str) -> Result<()> {
    let mut entries = Vec::from_iter(std::mem::take(table));
    entries.sort_by_key(|(key, _)| key.span().start);
    for (key, mut value) in entries {
        let values = match value.get_mut() {
            DeValue::Array(items) => items.iter_mut().map(Spanned::get_mut).collect(),
            other => vec![other],
        };
        for value in values {
            if let DeValue::Table(inner) = value {
                lowercase_keys(inner, text)?;
            }
        }
        let lower = Spanned::new(key.span(), key.get_ref().to_lowercase().into());
        if table.insert(lower, value).is_some() {
            return Err(
                Error::new(format!("`{key}` is given twice")).at(line_of(text, key.span().start))
            );
        }
    }
    Ok(())
}
