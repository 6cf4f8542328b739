//! Files as text, and text as TOML.

use crate::{Error, Result};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const MAX_FILE_BYTES: usize = 64 << 20;
const MAX_LINE_BYTES: usize = 4096;
/// Parsed TOML and YAML take many times the size of their text.
pub const MAX_DOCUMENT_BYTES: usize = 2 << 20;

/// A file's text, without its byte-order mark.
pub fn read(path: &Path) -> Result<String> {
    let bytes = match read_at_most(path, MAX_FILE_BYTES + 1) {
        Ok(bytes) => bytes,
        Err(error) => return Err(Error::new(format!("cannot be read: {error}")).in_file(path)),
    };
    if bytes.len() > MAX_FILE_BYTES {
        return Err(too_large(MAX_FILE_BYTES).in_file(path));
    }
    // A byte-order mark overrides the encoding, so UTF-16 is read too.
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}

/// Gives `take` each line of a file that may be too large to hold, trimmed. A refusal from `take`
/// gets the file's name and the line's number.
pub fn each_line(
    path: &Path,
    limit_bytes: usize,
    mut take: impl FnMut(&str) -> Result<()>,
) -> Result<()> {
    let unreadable = |error| Error::new(format!("cannot be read: {error}")).in_file(path);
    let file = File::open(path).map_err(unreadable)?;
    let mut size = file.metadata().map_err(unreadable)?.len() as usize;
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(file);
    let mut reader = BufReader::new(decoded);
    let mut line = String::new();
    let mut bytes_read = 0;
    for number in 1.. {
        // A pipe has no size, so what was read counts too.
        size = size.max(bytes_read);
        if size > limit_bytes {
            return Err(too_large(limit_bytes).in_file(path));
        }
        line.clear();
        let mut one_line = reader.by_ref().take(MAX_LINE_BYTES as u64 + 1);
        bytes_read += one_line.read_line(&mut line).map_err(unreadable)?;
        if line.is_empty() {
            break;
        }
        if line.len() > MAX_LINE_BYTES {
            let cause = format!("the line is longer than the limit of {MAX_LINE_BYTES} bytes");
            return Err(Error::new(cause).at(number).in_file(path));
        }
        take(line.trim()).map_err(|error| error.at(number).in_file(path))?;
    }
    Ok(())
}

fn read_at_most(path: &Path, limit: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(limit as u64)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The refusal of a file of more than `limit` bytes.
pub fn too_large(limit: usize) -> Error {
    Error::new(format!("is larger than the limit of {} MiB", limit >> 20))
}

/// The lines that hold more than a `#` comment, trimmed and numbered from 1.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let bare = text.lines().map(|line| without_comment(line).trim());
    (1..).zip(bare).filter(|(_, line)| !line.is_empty())
}

fn without_comment(line: &str) -> &str {
    match line.split_once('#') {
        Some((before, _)) => before,
        None => line,
    }
}

/// A share below 1, from `15%` or `0.15`.
pub fn share(text: &str) -> std::result::Result<f64, &'static str> {
    let parse = |number: &str| number.trim().parse::<f64>();
    let parsed = match text.strip_suffix('%') {
        Some(percent) => parse(percent).map(|percent| percent / 100.0),
        None => parse(text),
    };
    match parsed {
        Ok(share) if share > 0.0 && share < 1.0 => Ok(share),
        _ => Err("expected a share between 0 and 1, such as 15% or 0.15"),
    }
}

/// The number of the line that holds a byte.
pub fn line_of(text: &str, offset: usize) -> usize {
    let before = text.bytes().take(offset);
    1 + before.filter(|&byte| byte == b'\n').count()
}

/// A number of bytes, such as `4K`. K, M and G are powers of 1024.
pub fn bytes(text: &str) -> Option<u128> {
    let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let count: u64 = text[..text.len() - suffix.len()].parse().ok()?;
    let unit: u128 = match suffix.to_uppercase().as_str() {
        "" | "B" => 1,
        "K" | "KIB" => 1 << 10,
        "M" | "MIB" => 1 << 20,
        "G" | "GIB" => 1 << 30,
        _ => return None,
    };
    Some(u128::from(count) * unit)
}

/// Whether a name fits a form in any letter case. One `*` in the form stands for any text.
pub fn fits(name: &str, form: &str) -> bool {
    let name = name.to_lowercase();
    match form.to_lowercase().split_once('*') {
        Some((start, end)) => name
            .strip_prefix(start)
            .is_some_and(|rest| rest.ends_with(end)),
        None => name == form.to_lowercase(),
    }
}

/// serde lists every key that it knows, between backquotes. The nearest is more help.
fn with_nearest_key(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field `")
        && let Some((key, expected)) = rest.rsplit_once("`, expected")
    {
        let known: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
        if let Some(nearest) = crate::yaml::nearest(key, &known) {
            return format!("unknown field `{key:.100}`; the nearest is `{nearest}`");
        }
    }
    message.to_owned()
}

/// Reads TOML whose keys may be in any case.
pub fn toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    if text.len() > MAX_DOCUMENT_BYTES {
        return Err(too_large(MAX_DOCUMENT_BYTES));
    }
    let located = |error: toml::de::Error| {
        let refusal = Error::new(with_nearest_key(error.message().trim_end()));
        match error.span() {
            Some(span) => refusal.at(line_of(text, span.start)),
            None => refusal,
        }
    };
    let mut document = DeTable::parse(text).map_err(located)?;
    lowercase_keys(document.get_mut(), text)?;
    T::deserialize(toml::de::Deserializer::from(document)).map_err(located)
}

fn lowercase_keys(table: &mut DeTable, text: &str) -> Result<()> {
    // The keys go back in the order of the file, so that a repeat is refused at its second place.
    let entries = std::mem::take(table).into_iter();
    for (key, mut value) in entries.sorted_by_key(|(key, _)| key.span().start) {
        match value.get_mut() {
            DeValue::Table(inner) => lowercase_keys(inner, text)?,
            DeValue::Array(items) => {
                for item in items.iter_mut() {
                    if let DeValue::Table(inner) = item.get_mut() {
                        lowercase_keys(inner, text)?;
                    }
                }
            }
            _ => {}
        }
        let lower = Spanned::new(key.span(), key.get_ref().to_lowercase().into());
        if table.insert(lower, value).is_some() {
            let line = line_of(text, key.span().start);
            return Err(Error::new(format!("`{key}` is given twice")).at(line));
        }
    }
    Ok(())
}
