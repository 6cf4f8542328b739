//! Matching one source's host names to another's.

use crate::Result;
use base::refuse;
use std::collections::HashMap;

/// Finds names whatever their letter case, and a short name for a full one (or the reverse) where
/// that is unambiguous.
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

fn has_domain(name: &str) -> bool {
    short(name) != name
}

impl<'a> Directory<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let mut exact = HashMap::with_capacity(names.len());
        let mut by_short_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, name) in names.iter().enumerate() {
            exact.insert(name.as_str(), index);
            let key = short(name).to_lowercase();
            by_short_name.entry(key).or_default().push(index);
        }
        Self {
            names,
            exact,
            by_short_name,
        }
    }

    /// The index of the name that `name` stands for. It is refused if there could be several.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        if let Some(&index) = self.exact.get(name) {
            return Ok(Some(index));
        }
        let Some(alike) = self.by_short_name.get(&short(name).to_lowercase()) else {
            return Ok(None);
        };
        let mut found = alike.clone();
        found.retain(|&index| self.names[index].eq_ignore_ascii_case(name));
        if found.is_empty() {
            // Two names that both have a domain are of different hosts, since the domains differ.
            found = alike.clone();
            found.retain(|&index| !has_domain(&self.names[index]) || !has_domain(name));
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
        let ambiguous = directory.find("a").unwrap_err().to_string();
        assert!(ambiguous.contains("a.east or a.west"), "{ambiguous}");
    }
}
