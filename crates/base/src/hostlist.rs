//! Slurm-style host lists, such as `r04-[09-10],cab[0-1]_sled[0-1]`.
//!
//! The crates for this sort or merge what they expand, set no limit on it, and cannot fold.

use crate::{Error, Result, quoted, refuse};
use itertools::Itertools;
use std::fmt;

/// The most names that one list may expand to.
pub const MAX_NAMES: usize = 1_000_000;
const MAX_NAME_BYTES: usize = 255;
/// The most bytes in all the names of a list, or of a topology's lists.
pub const MAX_TOTAL_BYTES: usize = 32 << 20;
/// Longer runs of digits are part of a name, not a number.
const MAX_DIGITS: usize = 18;
/// [`brief`] cuts a list after this many characters.
const BRIEF_CHARACTERS: usize = 200;

/// Consecutive numbers, such as `09-12`, which are padded with zeros to `width` digits.
struct Range {
    first: u64,
    last: u64,
    width: usize,
}

impl Range {
    fn count(&self) -> u64 {
        self.last - self.first + 1
    }

    fn padded(&self, number: u64) -> String {
        format!("{number:0width$}", width = self.width)
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.padded(self.first))?;
        if self.last != self.first {
            write!(f, "-{}", self.padded(self.last))?;
        }
        Ok(())
    }
}

/// A part of a pattern. `cab[0-1]_sled` has three: text, numbers and text.
enum Piece<'a> {
    Text(&'a str),
    Numbers(Vec<Range>),
}

impl Piece<'_> {
    /// The number of texts that the piece stands for.
    fn count(&self) -> u64 {
        match self {
            Self::Text(_) => 1,
            Self::Numbers(ranges) => ranges.iter().map(Range::count).fold(0, u64::saturating_add),
        }
    }

    /// The length of the longest of those texts.
    fn longest_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Numbers(ranges) => {
                let lengths = ranges.iter().map(|range| range.padded(range.last).len());
                lengths.max().unwrap_or(0)
            }
        }
    }

    /// Each of those texts, with `prefix` before it.
    fn after(&self, prefix: &str) -> Vec<String> {
        match self {
            Self::Text(text) => vec![format!("{prefix}{text}")],
            Self::Numbers(ranges) => {
                let mut names = Vec::new();
                for &Range { first, last, width } in ranges {
                    for number in first..=last {
                        names.push(format!("{prefix}{number:0width$}"));
                    }
                }
                names
            }
        }
    }
}

/// The names in a list, in its order and with its repeats.
pub fn expand(list: &str) -> Result<Vec<String>> {
    expand_patterns(list)
        .map_err(|error| Error::new(format!("host list {}: {error}", quoted(list))))
}

fn expand_patterns(list: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut total_bytes = 0;
    for pattern in patterns(list) {
        let pieces = parse_pattern(pattern, MAX_NAMES - names.len())?;
        let count: u64 = pieces.iter().map(Piece::count).product();
        let longest_bytes: usize = pieces.iter().map(Piece::longest_bytes).sum();
        total_bytes += count as usize * longest_bytes;
        if total_bytes > MAX_TOTAL_BYTES {
            refuse!(
                "its names are past the limit of {} MiB",
                MAX_TOTAL_BYTES >> 20
            );
        }
        let mut expanded = vec![String::new()];
        for piece in &pieces {
            expanded = expanded
                .iter()
                .flat_map(|prefix| piece.after(prefix))
                .collect();
        }
        names.extend(expanded);
    }
    if names.is_empty() {
        refuse!("it is empty");
    }
    Ok(names)
}

/// The parts of a list between the commas and spaces that stand outside brackets.
fn patterns(list: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    let is_separator = move |c: char| {
        match c {
            '[' => in_brackets = true,
            ']' => in_brackets = false,
            _ => {}
        }
        !in_brackets && (c == ',' || c.is_whitespace())
    };
    list.split(is_separator)
        .filter(|pattern| !pattern.is_empty())
}

/// The pieces of a pattern, which may stand for at most `max_names` names.
fn parse_pattern(mut pattern: &str, max_names: usize) -> Result<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    let mut count = 1_u64;
    let mut name_bytes = 0;
    while !pattern.is_empty() {
        let (piece, rest) = first_piece(pattern)?;
        count = count.saturating_mul(piece.count());
        if count > max_names as u64 {
            refuse!("it expands past the limit of {MAX_NAMES} names");
        }
        name_bytes += piece.longest_bytes();
        if name_bytes > MAX_NAME_BYTES {
            refuse!("a name is longer than the limit of {MAX_NAME_BYTES} bytes");
        }
        pieces.push(piece);
        pattern = rest;
    }
    Ok(pieces)
}

/// The piece that a pattern starts with, and the rest of the pattern.
fn first_piece(pattern: &str) -> Result<(Piece<'_>, &str)> {
    if let Some(after_bracket) = pattern.strip_prefix('[') {
        let Some((inside, rest)) = after_bracket.split_once(']') else {
            refuse!("a [ is never closed")
        };
        let ranges = inside.split(',').map(parse_range).try_collect()?;
        return Ok((Piece::Numbers(ranges), rest));
    }
    let end = pattern.find('[').unwrap_or(pattern.len());
    let (text, rest) = pattern.split_at(end);
    if let Some(bad) = text.chars().find(|&c| c == ']' || c.is_control()) {
        refuse!("{bad:?} cannot be part of a name");
    }
    Ok((Piece::Text(text), rest))
}

fn parse_range(text: &str) -> Result<Range> {
    let (from, to) = text.split_once('-').unwrap_or((text, text));
    let (Some(first), Some(last)) = (parse_number(from.trim()), parse_number(to.trim())) else {
        refuse!(
            "{} is not a number of at most {MAX_DIGITS} digits, or a range of them",
            quoted(text)
        )
    };
    if first > last {
        refuse!("the range {text} runs backwards");
    }
    let width = from.trim().len();
    Ok(Range { first, last, width })
}

fn parse_number(digits: &str) -> Option<u64> {
    if digits.len() > MAX_DIGITS || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    digits.parse().ok()
}

/// Consecutive names that differ only in the number that they end in. A name that ends in no
/// number is a group of its own, with no ranges.
struct Group {
    prefix: String,
    ranges: Vec<Range>,
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let prefix = &self.prefix;
        match &self.ranges[..] {
            [] => write!(f, "{prefix}"),
            [only] if only.count() == 1 => write!(f, "{prefix}{only}"),
            ranges => write!(f, "{prefix}[{}]", ranges.iter().join(",")),
        }
    }
}

/// A short list that [`expand`] turns back into the same names in the same order.
pub fn fold(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut groups: Vec<Group> = Vec::new();
    for name in names {
        let name = name.as_ref();
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &name[prefix.len()..];
        let Some(number) = parse_number(digits) else {
            groups.push(Group {
                prefix: name.to_owned(),
                ranges: Vec::new(),
            });
            continue;
        };
        let alone = Range {
            first: number,
            last: number,
            width: digits.len(),
        };
        if let Some(group) = groups.last_mut()
            && group.prefix == prefix
            && let Some(range) = group.ranges.last_mut()
        {
            if range.padded(range.last + 1) == digits {
                range.last = number;
            } else {
                group.ranges.push(alone);
            }
        } else {
            groups.push(Group {
                prefix: prefix.to_owned(),
                ranges: vec![alone],
            });
        }
    }
    groups.iter().join(",")
}

/// A key that sorts names as people do, with `n9` before `n10` and `r2n5` before `r10n1`.
pub fn natural_order(name: &str) -> Vec<(usize, &[u8])> {
    let mut key = Vec::new();
    for run in name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
    {
        let digits = run.iter().filter(|byte| byte.is_ascii_digit()).count();
        key.push((digits, run));
    }
    key
}

/// Each of these names once, in [`natural_order`].
pub fn sorted<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut names: Vec<T> = names.into_iter().collect();
    names.sort_by(|a, b| natural_order(a.as_ref()).cmp(&natural_order(b.as_ref())));
    names.dedup_by(|a, b| a.as_ref() == b.as_ref());
    names
}

/// [`fold`], cut short for a line that a person reads.
pub fn brief(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let list = fold(names);
    match list.char_indices().nth(BRIEF_CHARACTERS) {
        Some((end, _)) => format!("{}...", &list[..end]),
        None => list,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    #[test]
    fn lists_expand_as_slurm_expands_them() {
        let long = format!("n{}", "1234567890".repeat(3));
        for (list, names) in [
            ("r04-[09-10]", "r04-09 r04-10"),
            ("k1,k01", "k1 k01"),
            (
                "cab[0-1]_sled[0-1]",
                "cab0_sled0 cab0_sled1 cab1_sled0 cab1_sled1",
            ),
            ("ib[46,49-51]", "ib46 ib49 ib50 ib51"),
            (
                "n[9-11].hall, 10.0.0.[1, 2],",
                "n9.hall n10.hall n11.hall 10.0.0.1 10.0.0.2",
            ),
            (&long, &long),
        ] {
            assert_eq!(expand(list).unwrap().join(" "), names);
        }
    }

    #[test]
    fn bad_lists_are_refused_with_their_cause() {
        for (list, cause) in [
            ("n[1-", "never closed"),
            ("n1]", "cannot be part"),
            ("n[3-1]", "backwards"),
            ("n[a]", "not a number"),
            ("n[]", "not a number"),
            ("n[[1]]", "not a number"),
            (" ,", "empty"),
            ("n[0-999999999999999999]", "limit of 1000000"),
            ("a[0-999]b[0-999]c[0-999]", "limit of 1000000"),
            (&"[1]".repeat(256), "255 bytes"),
        ] {
            let error = expand(list).unwrap_err().to_string();
            assert!(error.contains(cause), "{list}: {error}");
        }
    }

    /// One of few enough names that those in a list often share a prefix and follow each other.
    fn random_name(rng: &mut StdRng) -> String {
        let prefix = ["n", "n", "n", "r04-", "10.0.0.", ""][rng.random_range(0..6)];
        let width = [0, 0, 2, 3, 25][rng.random_range(0..5)];
        let number = rng.random_range(7..13);
        let suffix = ["", "", "", "x"][rng.random_range(0..4)];
        format!("{prefix}{number:0width$}{suffix}")
    }

    #[test]
    fn folding_and_expanding_gives_the_names_back() {
        assert_eq!(
            fold(["n1", "n2", "n3", "n5", "m09", "m10", "login"]),
            "n[1-3,5],m[09-10],login"
        );
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let count = rng.random_range(1..12);
            let names = (0..count).map(|_| random_name(&mut rng)).collect_vec();
            assert_eq!(expand(&fold(&names)).unwrap(), names);
        }
    }

    #[test]
    fn no_text_panics() {
        let mut rng = StdRng::seed_from_u64(2);
        let alphabet: Vec<char> = "[]-,019né ".chars().collect();
        for _ in 0..20_000 {
            let list: String = (0..rng.random_range(0..9))
                .map(|_| alphabet[rng.random_range(0..alphabet.len())])
                .collect();
            if let Ok(names) = expand(&list) {
                assert_eq!(expand(&fold(&names)).unwrap(), names, "{list}");
            }
        }
    }
}
