//! The hosts that one word of a host file stands for.

use super::Host;
use crate::hostlist::{self, MAX_NAMES, MAX_TOTAL_BYTES};
use crate::{Result, quoted, refuse};
use regex_lite::Regex;
use std::net::Ipv6Addr;
use std::sync::LazyLock;

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// A longer word can only give names that are too long.
const MAX_RANGES: usize = 64;

fn is_ipv6(name: &str) -> bool {
    let (address, _zone) = name.split_once('%').unwrap_or((name, ""));
    address.parse::<Ipv6Addr>().is_ok()
}

/// Splits `names:number`, `[address]:number` or MPICH's `names:number:interface`. A bare IPv6
/// address is left whole.
pub fn split_number(word: &str) -> (&str, Option<&str>) {
    static BRACKETED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\[(.+)\]:(\d+)$").expect("the pattern is valid"));
    static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^((?:[^:\[]|\[[^\]]*\])+):(\d+)(?::[^:]+)?$").expect("the pattern is valid")
    });
    if !word.contains(':') {
        return (word, None);
    }
    match BRACKETED.captures(word).or(NUMBERED.captures(word)) {
        Some(found) => {
            let (_, [names, number]) = found.extract();
            (names, Some(number))
        }
        None => (word, None),
    }
}

/// The texts of Ansible's `[first:last]` or `[first:last:step]`, of numbers or of letters.
fn range(first: &str, last: &str, step: &str) -> Result<Vec<String>> {
    let step: usize = match step {
        "" => 1,
        _ => step.parse().unwrap_or(0),
    };
    let first = if first.is_empty() { "0" } else { first };
    let letter = |text: &str| match text.len() {
        1 => LETTERS.find(text),
        _ => None,
    };
    let mut texts = Vec::new();
    if step == 0 {
        refuse!("a range's step is a number above 0");
    } else if let (Some(from), Some(to)) = (letter(first), letter(last)) {
        for index in (from..=to).step_by(step) {
            texts.push(LETTERS[index..=index].to_owned());
        }
    } else if let (Ok(from), Ok(to)) = (first.parse::<u64>(), last.parse::<u64>()) {
        let width = if first.starts_with('0') {
            first.len().min(255)
        } else {
            0
        };
        for number in (from..=to).step_by(step).take(MAX_NAMES + 1) {
            texts.push(format!("{number:0width$}"));
        }
    }
    if texts.is_empty() {
        refuse!("a range goes up from one number or letter to another");
    }
    Ok(texts)
}

/// Writes out Ansible's ranges. Slurm's are left as they are.
fn expand_ranges(word: &str) -> Result<Vec<String>> {
    static RANGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[(\w*):(\w*)(?::(\w*))?\]").expect("the pattern is valid"));
    let mut names = vec![String::new()];
    let mut end = 0;
    for (index, found) in RANGE.captures_iter(word).enumerate() {
        let whole = found.get(0).expect("a match has a text");
        let step = found.get(3).map_or("", |step| step.as_str());
        let texts = range(&found[1], &found[2], step)?;
        let count = names.len() * texts.len();
        if count > MAX_NAMES || count * word.len() > MAX_TOTAL_BYTES || index == MAX_RANGES {
            refuse!("it expands past the limit of {MAX_NAMES} names");
        }
        let between = &word[end..whole.start()];
        let mut longer = Vec::new();
        for name in &names {
            for text in &texts {
                longer.push(format!("{name}{between}{text}"));
            }
        }
        names = longer;
        end = whole.end();
    }
    for name in &mut names {
        name.push_str(&word[end..]);
    }
    Ok(names)
}

/// Reads names with commas between them. They may hold Slurm's `n[1-4]` or Ansible's `n[1:4]`.
pub fn expand(list: &str) -> Result<Vec<Host>> {
    static SLURM_RANGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[[\d,-]*\]").expect("the pattern is valid"));
    let in_list = |error| crate::Error::new(format!("host list {}: {error}", quoted(list)));
    let mut hosts = Vec::new();
    let mut rest = list;
    while !rest.is_empty() {
        let item = first_item(rest);
        rest = rest.get(item.len() + 1..).unwrap_or_default();
        let item = item.trim();
        let names = if item.is_empty() {
            Vec::new()
        } else if !item.contains('[') {
            vec![item.to_owned()]
        } else if SLURM_RANGE.is_match(item) || !item.contains(':') {
            // Beside Slurm's ranges, only Ansible's plain numbers are known.
            hostlist::expand(&item.replace(':', "-"))?
        } else {
            expand_ranges(item).map_err(in_list)?
        };
        if hosts.len() + names.len() > MAX_NAMES {
            refuse!("the list expands past the limit of {MAX_NAMES} names");
        }
        for name in names {
            hosts.push(Host::named(&name)?);
        }
    }
    Ok(hosts)
}

/// A list's text up to the first comma that stands outside brackets.
fn first_item(list: &str) -> &str {
    let mut in_brackets = false;
    for (index, character) in list.char_indices() {
        match character {
            '[' => in_brackets = true,
            ']' => in_brackets = false,
            ',' if !in_brackets => return &list[..index],
            _ => {}
        }
    }
    list
}

/// The same for a word of a file, where whatever is no name or address is refused.
pub fn expand_strictly(word: &str) -> Result<Vec<Host>> {
    let hosts = expand(word)?;
    for Host { name, .. } in &hosts {
        let is_name = name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "._-".contains(c));
        if !is_name && !is_ipv6(name) {
            refuse!("{} is not a host's name", quoted(name));
        }
    }
    Ok(hosts)
}
