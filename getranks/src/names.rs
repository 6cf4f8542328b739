//! Matching one source's host names to another's.

use crate::Result;
use crate::error::refuse;
use std::collections::HashMap;

/// Finds names whatever their letter case, and a short name for a full one (or the reverse) where that is unambiguous.
pub struct Directory<'a> {
    names: &'a [String],
    exact: HashMap<&'a str, usize>,
    by_short_name: HashMap<String, Vec<usize>>,
}

/// A name without its domain. An address has none.
fn short(name: &str) -> &str {
    if name.parse::<std::net::IpAddr>().is_ok() {
        name
    } else {
        name.split('.').next().unwrap_or(name)
    }
}

impl<'a> Directory<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let mut by_short_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, name) in names.iter().enumerate() {
            by_short_name
                .entry(short(name).to_lowercase())
                .or_default()
                .push(index);
        }
        Self {
            names,
            exact: names.iter().map(String::as_str).zip(0..).collect(),
            by_short_name,
        }
    }

    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        if let Some(&index) = self.exact.get(name) {
            return Ok(Some(index));
        }
        let alike = self
            .by_short_name
            .get(&short(name).to_lowercase())
            .map_or(&[][..], Vec::as_slice);
        let those = |test: &dyn Fn(&str) -> bool| -> Vec<usize> {
            alike
                .iter()
                .copied()
                .filter(|&index| test(&self.names[index]))
                .collect()
        };
        let mut found = those(&|known| known.eq_ignore_ascii_case(name));
        if found.is_empty() {
            found = those(&|known| short(known) == known || short(name) == name);
        }
        match found[..] {
            [] => Ok(None),
            [index] => Ok(Some(index)),
            [a, b, ..] => refuse!(
                "{name} could be {} or {}; give its full name",
                self.names[a],
                self.names[b]
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_match_only_where_unambiguous() {
        let names = [
            "gx1-204.hall",
            "gx1-205.hall",
            "10.0.0.1",
            "10.0.0.2",
            "a.east",
            "a.west",
            "b",
        ]
        .map(String::from);
        let directory = Directory::new(&names);
        for (name, found) in [
            ("gx1-205", Some(1)),
            ("GX1-204.Hall", Some(0)),
            ("gx1-204.other", None),
            ("10.0.0.2", Some(3)),
            ("10.0.0.3", None),
            ("10", None),
            ("A.WEST", Some(5)),
            ("b.hall", Some(6)),
        ] {
            assert_eq!(directory.find(name), Ok(found), "{name}");
        }
        assert!(
            directory
                .find("a")
                .unwrap_err()
                .to_string()
                .contains("a.east or a.west")
        );
    }
}
