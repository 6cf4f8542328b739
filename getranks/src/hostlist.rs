//! Slurm-style host lists, such as `r04-[09-10],cab[0-1]_sled[0-1]`.
//!
//! The crates for this sort or merge what they expand, set no limit on it, and cannot fold.

use crate::error::{quoted, refuse};
use crate::{Error, Result};

/// The most names that one list may expand to.
pub const MAX_NAMES: usize = 1_000_000;
const MAX_NAME_BYTES: usize = 255;
/// The most bytes in all the names of a list, or of a topology's lists.
pub const MAX_TOTAL_BYTES: usize = 32 << 20;
/// Longer runs of digits are part of a name, not a number.
const MAX_DIGITS: usize = 18;

struct Range {
    first: u64,
    last: u64,
    width: usize,
}

enum Piece<'a> {
    Text(&'a str),
    Numbers(Vec<Range>),
}

impl Piece<'_> {
    fn count(&self) -> u64 {
        match self {
            Self::Text(_) => 1,
            Self::Numbers(ranges) => ranges
                .iter()
                .fold(0, |sum, r| sum.saturating_add(r.last - r.first + 1)),
        }
    }

    fn longest(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Numbers(ranges) => ranges
                .iter()
                .map(|r| r.width.max(r.last.to_string().len()))
                .max()
                .unwrap_or(0),
        }
    }

    fn after(&self, prefix: &str) -> Vec<String> {
        let numbered = |&Range { first, last, width }| {
            (first..=last).map(move |n| format!("{prefix}{n:0width$}"))
        };
        match self {
            Self::Text(text) => vec![format!("{prefix}{text}")],
            Self::Numbers(ranges) => ranges.iter().flat_map(numbered).collect(),
        }
    }
}

/// The names in a list, in its order and with its repeats.
pub fn expand(list: &str) -> Result<Vec<String>> {
    let in_list = |error: Error| Error::new(format!("host list {}: {error}", quoted(list)));
    let (mut names, mut bytes) = (Vec::new(), 0);
    let mut inside = false;
    let separates = |c: char| {
        inside = c == '[' || inside && c != ']';
        !inside && (c == ',' || c.is_whitespace())
    };
    for pattern in list.split(separates).filter(|pattern| !pattern.is_empty()) {
        let pieces = parse(pattern, MAX_NAMES - names.len()).map_err(in_list)?;
        bytes += pieces.iter().map(Piece::count).product::<u64>() as usize
            * pieces.iter().map(Piece::longest).sum::<usize>();
        if bytes > MAX_TOTAL_BYTES {
            return Err(in_list(Error::new(format!(
                "its names are past the limit of {} MiB",
                MAX_TOTAL_BYTES >> 20
            ))));
        }
        let extend = |prefixes: Vec<String>, piece: &Piece| {
            prefixes.iter().flat_map(|p| piece.after(p)).collect()
        };
        names.extend(pieces.iter().fold(vec![String::new()], extend));
    }
    if names.is_empty() {
        return Err(in_list(Error::new("it is empty")));
    }
    Ok(names)
}

fn parse(mut pattern: &str, room: usize) -> Result<Vec<Piece<'_>>> {
    let (mut pieces, mut count, mut length) = (Vec::new(), 1_u64, 0);
    while !pattern.is_empty() {
        let piece;
        if let Some(rest) = pattern.strip_prefix('[') {
            let Some((ranges, rest)) = rest.split_once(']') else {
                refuse!("a [ is never closed")
            };
            (piece, pattern) = (
                Piece::Numbers(ranges.split(',').map(range).collect::<Result<_>>()?),
                rest,
            );
        } else {
            let (text, rest) = pattern.split_at(pattern.find('[').unwrap_or(pattern.len()));
            if let Some(bad) = text.chars().find(|&c| c == ']' || c.is_control()) {
                refuse!("{bad:?} cannot be part of a name");
            }
            (piece, pattern) = (Piece::Text(text), rest);
        }
        (count, length) = (
            count.saturating_mul(piece.count()),
            length + piece.longest(),
        );
        if count > room as u64 {
            refuse!("it expands past the limit of {MAX_NAMES} names");
        }
        if length > MAX_NAME_BYTES {
            refuse!("a name is longer than the limit of {MAX_NAME_BYTES} bytes");
        }
        pieces.push(piece);
    }
    Ok(pieces)
}

fn range(text: &str) -> Result<Range> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last) = (first.trim(), last.trim());
    match (number(first), number(last)) {
        (Some(a), Some(b)) if a <= b => Ok(Range {
            first: a,
            last: b,
            width: first.len(),
        }),
        (Some(_), Some(_)) => refuse!("the range {text} runs backwards"),
        _ => refuse!(
            "{} is not a number of at most {MAX_DIGITS} digits, or a range of them",
            quoted(text)
        ),
    }
}

fn number(digits: &str) -> Option<u64> {
    let plain = digits.len() <= MAX_DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|_| plain)
}

/// A short list that [`expand`] turns back into the same names in the same order.
pub fn fold(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut groups: Vec<(String, Vec<Range>)> = Vec::new();
    for name in names {
        let name = name.as_ref();
        let (prefix, digits) =
            name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let Some(value) = number(digits) else {
            groups.push((name.to_owned(), Vec::new()));
            continue;
        };
        let alone = Range {
            first: value,
            last: value,
            width: digits.len(),
        };
        match groups.last_mut() {
            Some((shared, ranges)) if shared == prefix && !ranges.is_empty() => {
                match ranges.last_mut() {
                    Some(run) if format!("{:01$}", run.last + 1, run.width) == digits => {
                        run.last = value
                    }
                    _ => ranges.push(alone),
                }
            }
            _ => groups.push((prefix.to_owned(), vec![alone])),
        }
    }
    let spell = |&Range { first, last, width }: &Range| {
        if first == last {
            format!("{first:0width$}")
        } else {
            format!("{first:0width$}-{last:0width$}")
        }
    };
    let patterns = groups.iter().map(|(prefix, ranges)| match &ranges[..] {
        [] => prefix.clone(),
        [only] if only.first == only.last => format!("{prefix}{}", spell(only)),
        _ => format!(
            "{prefix}[{}]",
            ranges.iter().map(spell).collect::<Vec<_>>().join(",")
        ),
    });
    patterns.collect::<Vec<_>>().join(",")
}

/// [`fold`], cut short for a line that a person reads.
pub fn brief(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let list = fold(names);
    match list.char_indices().nth(200) {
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

    #[test]
    fn folding_and_expanding_gives_the_names_back() {
        assert_eq!(
            fold(["n1", "n2", "n3", "n5", "m09", "m10", "login"]),
            "n[1-3,5],m[09-10],login"
        );
        let mut rng = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let names: Vec<String> = (0..rng.random_range(1..12))
                .map(|_| {
                    let prefix = ["n", "n", "n", "r04-", "10.0.0.", ""][rng.random_range(0..6)];
                    let width = [0, 0, 2, 3, 25][rng.random_range(0..5)];
                    format!(
                        "{prefix}{:0width$}{}",
                        rng.random_range(7..13),
                        ["", "", "", "x"][rng.random_range(0..4)]
                    )
                })
                .collect();
            assert_eq!(expand(&fold(&names)).unwrap(), names);
        }
    }

    #[test]
    fn no_text_panics() {
        let mut rng = StdRng::seed_from_u64(2);
        let alphabet: Vec<char> = "[]-,019né ".chars().collect();
        for _ in 0..20_000 {
            let list: String = (0..rng.random_range(0..9))
                .map(|_| alphabet[rng.random_range(0..10)])
                .collect();
            if let Ok(names) = expand(&list) {
                assert_eq!(expand(&fold(&names)).unwrap(), names, "{list}");
            }
        }
    }
}
