//! Slurm's `topology.conf`, and the output of `scontrol show topology`.

use super::slurm::{self, Entry};
use super::{Topology, head, pattern};
use crate::{Error, Result, text};
use base::{quoted, refuse};
use itertools::Itertools;

const SOURCE: &str = "topology.conf";
/// It stands for `\#` while comments are removed.
const ESCAPED_HASH: &str = "\u{e000}";

pub fn recognises(text: &str) -> bool {
    pattern!(r"\b(SwitchName|BlockName|BlockSizes|RingName|TorusName|Nodes|Switches)\s*=")
        .is_match(&head(text))
}

/// What a line declares.
#[derive(Clone, Copy)]
enum Kind {
    Switch,
    Block,
    Ring,
}

#[derive(Default)]
struct File {
    switches: Vec<Entry>,
    blocks: Vec<Entry>,
    rings: Vec<Entry>,
    block_sizes: Vec<u64>,
    block_sizes_line: usize,
}

pub fn read(text: &str) -> Result<Topology> {
    let mut file = File::default();
    for (number, line) in joined_lines(&text.replace("\\#", ESCAPED_HASH)) {
        let line = plainly_written(&line).replace(ESCAPED_HASH, "#");
        file.add(number, &line).map_err(|error| error.at(number))?;
    }
    match (&file.switches[..], &file.blocks[..], &file.rings[..]) {
        (switches, [], []) => slurm::tree(SOURCE, switches),
        ([], blocks, []) => slurm::blocks(SOURCE, blocks, &file.block_sizes)
            .map_err(|error| error.at(file.block_sizes_line)),
        ([], [], rings) => slurm::rings(SOURCE, rings),
        (switches, blocks, rings) => {
            // The refusal names the line at which the last of the kinds first appears.
            let firsts = [switches.first(), blocks.first(), rings.first()];
            let line = firsts.iter().flatten().map(|entry| entry.line).max();
            let error = Error::new("a file declares switches, blocks or rings, not a mixture");
            Err(error.at(line.unwrap_or(1)))
        }
    }
}

/// The lines and their numbers, with each that ends in a backslash joined to the next.
fn joined_lines(text: &str) -> Vec<(usize, String)> {
    let mut lines: Vec<(usize, String)> = Vec::new();
    let mut continues = false;
    for (number, line) in text::lines(text) {
        let bare = line.strip_suffix('\\').unwrap_or(line);
        if continues && let Some((_, joined)) = lines.last_mut() {
            // An indented key is a new word; anything else goes on with the value.
            if pattern!(r"^\w+\s*=").is_match(bare) {
                joined.push(' ');
            }
            joined.push_str(bare);
        } else {
            lines.push((number, bare.to_owned()));
        }
        continues = line.ends_with('\\');
    }
    lines
}

/// A line with commas for the spaces in its quoted values, and `=` for Slurm's `+=` and the like.
fn plainly_written(line: &str) -> String {
    if !line.contains('"') && !pattern!(r"[-+*/]=").is_match(line) {
        return line.to_owned();
    }
    let sign_and_quotation = pattern!(r#"[-+*/]?=(?:\s*"([^"]*)")?"#);
    let plain = |found: &regex_lite::Captures| {
        let quotation = found.get(1).map_or("", |text| text.as_str());
        format!("={}", quotation.split_whitespace().join(","))
    };
    sign_and_quotation.replace_all(line, plain).into_owned()
}

/// The `Key=value` pairs of a line. A value runs up to the next key.
fn pairs(line: &str) -> Result<Vec<(&str, &str)>> {
    let mut pairs = Vec::new();
    let mut pieces = line.split('=').map(str::trim).peekable();
    let mut key = pieces.next().unwrap_or_default();
    while let Some(piece) = pieces.next() {
        // Between two `=` stand a value and then, as the last word, the next key.
        let is_last = pieces.peek().is_none();
        let (value, next_key) = if is_last {
            (piece, "")
        } else {
            piece
                .rsplit_once(char::is_whitespace)
                .unwrap_or(("", piece))
        };
        let value = value.trim_end().trim_matches('"');
        let is_list = key.eq_ignore_ascii_case("nodes") || key.eq_ignore_ascii_case("switches");
        if value.is_empty() && !is_list {
            refuse!("{} has no value", quoted(key));
        }
        // A word after a space is more likely a key that lost its `=` than another host.
        if let Some(stray) = pattern!(r"[^,\s]\s+([^,\s]+)").captures(value) {
            refuse!(
                "{} is not Key=value; separate names with commas",
                quoted(&stray[1])
            );
        }
        pairs.push((key, value));
        key = next_key;
    }
    if pairs.is_empty() {
        refuse!("expected Key=value, found {}", quoted(line));
    }
    Ok(pairs)
}

/// A number as Slurm reads it, which may be in hexadecimal, or have `k` for 1024.
fn number(key: &str, value: &str) -> Result<u64> {
    let text = value.trim().to_lowercase();
    let parsed = if text == "unlimited" || text == "infinite" {
        Some(u32::MAX)
    } else if let Some(digits) = text.strip_prefix("0x") {
        u32::from_str_radix(digits, 16).ok()
    } else if let Some(digits) = text.strip_suffix('k') {
        digits.parse().ok().and_then(|k: u32| k.checked_mul(1024))
    } else {
        text.parse().ok()
    };
    match parsed {
        Some(number) => Ok(number.into()),
        None => refuse!("{key} takes a whole number, not {}", quoted(value)),
    }
}

/// The kind of thing that a key, in lower case, gives the name of.
fn kind_named_by(key: &str) -> Option<Kind> {
    match key {
        "switchname" => Some(Kind::Switch),
        "blockname" => Some(Kind::Block),
        "ringname" => Some(Kind::Ring),
        _ => None,
    }
}

impl File {
    fn add(&mut self, line: usize, text: &str) -> Result<()> {
        let mut entry = Entry {
            line,
            ..Entry::default()
        };
        let mut kind = None;
        let mut seen = Vec::new();
        for (key, value) in pairs(text)? {
            let lower = key.to_lowercase();
            // Of any other key, Slurm takes the last value.
            if seen.contains(&lower) && kind_named_by(&lower).is_some() {
                refuse!("{key} is given twice");
            }
            match lower.as_str() {
                name if kind.is_none() && kind_named_by(name).is_some() => {
                    kind = kind_named_by(name);
                    entry.name = value.to_owned();
                }
                "nodes" => entry.nodes = slurm::list(value),
                "switches" => entry.switches = slurm::list(value),
                "linkspeed" => {
                    let speed = number(key, value)?;
                    if speed > 0 {
                        entry.link_speed = Some(speed);
                    }
                }
                "blocksizes" => {
                    let sizes = value.split(',').map(|size| number(key, size));
                    self.block_sizes = sizes.collect::<Result<_>>()?;
                    self.block_sizes_line = line;
                }
                // What scontrol adds follows from the rest.
                "level" | "blockindex" | "blocksize" | "ringindex" | "ringsize" => {}
                "aggregatedblock" => return Ok(()),
                "torusname" => refuse!(
                    "scontrol does not print a torus's coordinates; give topology.yaml instead"
                ),
                _ => refuse!(
                    "unknown key {}; expected one of SwitchName, BlockName and RingName, with \
                     Nodes, Switches, LinkSpeed or BlockSizes",
                    quoted(key)
                ),
            }
            seen.push(lower);
        }
        match kind {
            Some(Kind::Switch) => self.switches.push(entry),
            Some(_) if entry.switches.is_some() => refuse!("only a switch has Switches"),
            Some(Kind::Block) => self.blocks.push(entry),
            Some(Kind::Ring) => self.rings.push(entry),
            None if seen == ["blocksizes"] => {}
            None => refuse!("the line has no SwitchName, BlockName or RingName"),
        }
        Ok(())
    }
}
