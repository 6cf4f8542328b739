//! Slurm's `topology.conf`, and the output of `scontrol show topology`.

use super::slurm::{self, Entry};
use super::{Topology, head, pattern};
use crate::{Error, Result, text};
use base::{quoted, refuse};

const SOURCE: &str = "topology.conf";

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
    for (number, line) in joined_lines(text) {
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
        if value.is_empty() {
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

fn number(key: &str, value: &str) -> Result<u64> {
    match value.trim().parse::<u32>() {
        Ok(number) => Ok(number.into()),
        Err(_) => refuse!("{key} takes a whole number, not {}", quoted(value)),
    }
}

/// A host list. scontrol prints `(null)` for none.
fn list(value: &str) -> Option<String> {
    match value {
        "(null)" => None,
        _ => Some(value.to_owned()),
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
            if seen.contains(&lower) {
                refuse!("{key} is given twice");
            }
            match lower.as_str() {
                name if kind.is_none() && kind_named_by(name).is_some() => {
                    kind = kind_named_by(name);
                    entry.name = value.to_owned();
                }
                "nodes" => entry.nodes = list(value),
                "switches" => entry.switches = list(value),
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
