//! The files that a folder is judged by, of which it keeps copies.

use anyhow::{Context, Result};
use std::path::Path;

/// The folder's copy of the contract that it was last judged by.
pub const CONTRACT: &str = "accepted-contract.toml";
/// Likewise, its copy of the applications' reference times.
pub const TIMES: &str = "reference-times.toml";

/// What a file says, and its text.
pub(crate) struct Read<T> {
    pub value: T,
    pub text: String,
}

/// Reads the file that was given, or else the folder's copy if it has one.
pub(crate) fn read<T>(
    copy: &Path,
    given: Option<&Path>,
    parse: fn(&str, &Path) -> Result<T>,
) -> Result<Option<Read<T>>> {
    let path = match given {
        Some(path) => path,
        None if copy.exists() => copy,
        None => return Ok(None),
    };
    let text = base::text::read(path)?;
    let value = parse(&text, path)?;
    Ok(Some(Read { value, text }))
}

/// Makes this text the folder's copy. Another that was there stays under the first free number, as
/// `NAME.1.toml`, and the result is then a warning that says so.
pub fn keep(copy: &Path, text: &str) -> Result<Option<String>> {
    if base::text::read(copy).is_ok_and(|before| before == text) {
        return Ok(None);
    }
    let mut warning = None;
    if copy.exists() {
        let mut numbered = (1..).map(|number| copy.with_extension(format!("{number}.toml")));
        let earlier = numbered.find(|path| !path.exists()).expect("one is free");
        std::fs::copy(copy, &earlier)
            .with_context(|| format!("cannot write {}", earlier.display()))?;
        warning = Some(format!(
            "this replaces a report that was judged by other terms; those are kept as {}",
            earlier.display()
        ));
    }
    record::replace(copy, text)?;
    Ok(warning)
}
