//! Slurm's `topology.conf`, and the output of `scontrol show topology`.

use super::slurm::{self, Entry};
use super::{Topology, head, pattern};
use crate::error::{quoted, refuse};
use crate::{Error, Result, text};

const SOURCE: &str = "topology.conf";

pub fn recognises(text: &str) -> bool {
    pattern!(r"\b(SwitchName|BlockName|BlockSizes|RingName|TorusName|Nodes|Switches)\s*=")
        .is_match(&head(text))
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
            .map_err(|e| e.at(file.block_sizes_line)),
        ([], [], rings) => slurm::rings(SOURCE, rings),
        (switches, blocks, rings) => {
            let last = [switches, blocks, rings]
                .iter()
                .filter_map(|kind| Some(kind.first()?.line))
                .max();
            Err(
                Error::new("a file declares switches, blocks or rings, not a mixture")
                    .at(last.unwrap_or(1)),
            )
        }
    }
}

/// The lines, with each that ends in a backslash joined to the next.
fn joined_lines(text: &str) -> Vec<(usize, String)> {
    let (mut lines, mut continues) = (Vec::<(usize, String)>::new(), false);
    for (number, line) in text::lines(text) {
        let bare = line.strip_suffix('\\').unwrap_or(line);
        match lines.last_mut().filter(|_| continues) {
            // An indented key is a new word; anything else goes on with the value.
            Some((_, joined)) if pattern!(r"^\w+\s*=").is_match(bare) => {
                *joined += &format!(" {bare}")
            }
            Some((_, joined)) => *joined += bare,
            None => lines.push((number, bare.to_owned())),
        }
        continues = line.ends_with('\\');
    }
    lines
}

/// The `Key=value` pairs of a line. A value runs up to the next key.
fn pairs(line: &str) -> Result<Vec<(&str, &str)>> {
    let (mut pieces, mut pairs) = (line.split('=').map(str::trim).peekable(), Vec::new());
    let mut key = pieces.next().unwrap_or_default();
    while let Some(piece) = pieces.next() {
        let (value, next_key) = match pieces.peek() {
            Some(_) => piece
                .rsplit_once(char::is_whitespace)
                .unwrap_or(("", piece)),
            None => (piece, ""),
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
    let parsed = value.trim().parse::<u32>().map(u64::from);
    parsed.map_err(|_| Error::new(format!("{key} takes a whole number, not {}", quoted(value))))
}

impl File {
    fn add(&mut self, line: usize, text: &str) -> Result<()> {
        let (mut entry, mut kind, mut seen) = (
            Entry {
                line,
                ..Entry::default()
            },
            None,
            Vec::new(),
        );
        for (key, value) in pairs(text)? {
            let lower = key.to_lowercase();
            if seen.contains(&lower) {
                refuse!("{key} is given twice");
            }
            match lower.as_str() {
                "switchname" | "blockname" | "ringname" if kind.is_none() => {
                    (entry.name, kind) = (value.to_owned(), Some(lower.clone()));
                }
                "nodes" => entry.nodes = Some(value.to_owned()).filter(|list| list != "(null)"),
                "switches" => {
                    entry.switches = Some(value.to_owned()).filter(|list| list != "(null)")
                }
                "linkspeed" => {
                    entry.link_speed = Some(number(key, value)?).filter(|&speed| speed > 0)
                }
                "blocksizes" => {
                    self.block_sizes = value
                        .split(',')
                        .map(|size| number(key, size))
                        .collect::<Result<_>>()?;
                    self.block_sizes_line = line;
                }
                // What scontrol adds follows from the rest.
                "level" | "blockindex" | "blocksize" | "ringindex" | "ringsize" => {}
                "aggregatedblock" => return Ok(()),
                "torusname" => refuse!(
                    "scontrol does not print a torus's coordinates; give topology.yaml instead"
                ),
                _ => refuse!(
                    "unknown key {}; expected one of SwitchName, BlockName and RingName, with Nodes, Switches, \
                     LinkSpeed or BlockSizes",
                    quoted(key)
                ),
            }
            seen.push(lower);
        }
        match kind.as_deref() {
            Some("switchname") => self.switches.push(entry),
            Some(_) if entry.switches.is_some() => refuse!("only a switch has Switches"),
            Some("blockname") => self.blocks.push(entry),
            Some(_) => self.rings.push(entry),
            None if seen == ["blocksizes"] => {}
            None => refuse!("the line has no SwitchName, BlockName or RingName"),
        }
        Ok(())
    }
}
