//! The output of `iblinkinfo`, in blocks or with `--line`. It names a cable's far end by its LID.

use super::infiniband::{self, Cable, Device, Port};
use super::{Topology, head, pattern};
use crate::{Error, Result};
use base::quoted;
use indexmap::IndexMap;
use std::collections::HashMap;

pub fn recognises(text: &str) -> bool {
    pattern!(r"\]\s*==\(.*\)==>").is_match(&head(text))
}

/// The line of a port that has a link.
struct Row<'a> {
    line: usize,
    /// These two are from the block's heading, unless the line has its own.
    guid: &'a str,
    description: &'a str,
    /// A listing by lines does not say.
    is_switch: Option<bool>,
    lid: &'a str,
    port: &'a str,
    rate: Option<u64>,
    far_lid: &'a str,
    far_port: &'a str,
    far_description: &'a str,
}

/// A block's first line, as `Switch: 0xa1 leaf:` or `CA: n1 mlx5_0:`.
#[derive(Clone, Copy)]
struct Heading<'a> {
    is_switch: bool,
    guid: Option<&'a str>,
    description: &'a str,
}

fn parse_heading(line: &str) -> Option<Heading<'_>> {
    let shape = pattern!(r"^(Switch|CA|Router|RT):?\s+(?:(0x\w+)\s+)?(.*):$");
    let found = shape.captures(line)?;
    Some(Heading {
        is_switch: !found[1].eq_ignore_ascii_case("CA"),
        guid: found.get(2).map(|guid| guid.as_str()),
        description: found.get(3)?.as_str().trim(),
    })
}

/// The payload rate of a link such as `4X 25.78125 Gbps`.
fn rate(state: &str) -> Option<u64> {
    let found = pattern!(r"(\d+)X\s+(\d+)[.\d]*\s+Gbps( \(FDR10\))?").captures(state)?;
    let generation = match &found[2] {
        "2" => "SDR",
        "5" => "DDR",
        "10" if found.get(3).is_some() => "FDR10",
        "10" => "QDR",
        "14" => "FDR",
        "25" => "EDR",
        "53" => "HDR",
        "106" => "NDR",
        "212" => "XDR",
        _ => return None,
    };
    infiniband::rate(&found[1], generation)
}

fn parse_row<'a>(line: &'a str, number: usize, heading: Option<Heading<'a>>) -> Option<Row<'a>> {
    let (near, rest) = line.split_once("==(")?;
    let (state, far) = rest.split_once(")==>")?;
    let near_shape = pattern!(r#"^(?:(0x\w+)\s+)?(?:"(.*)"\s+)?(\d+)\s+(\d+)\[[^\]]*\]\s*$"#);
    let far_shape = pattern!(r#"^\s*(?:0x\w+\s+)?(\d+)\s+(\d+)\[[^\]]*\]\s+"(.*)"\s+\(.*\)$"#);
    let near = near_shape.captures(near)?;
    let [far_lid, far_port, far_description] = far_shape.captures(far)?.extract().1;
    let field = |index| near.get(index).map(|text| text.as_str().trim());
    Some(Row {
        line: number,
        guid: field(1).or(heading.and_then(|heading| heading.guid))?,
        description: field(2).or(heading.map(|heading| heading.description))?,
        is_switch: heading.map(|heading| heading.is_switch),
        lid: field(3)?,
        port: field(4)?,
        rate: rate(state),
        far_lid,
        far_port,
        far_description,
    })
}

fn parse(text: &str) -> Result<Vec<Row<'_>>> {
    let mut rows = Vec::new();
    let mut heading = None;
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if let Some(new) = parse_heading(line) {
            heading = Some(new);
        } else if pattern!(r"^\d").is_match(line) && !pattern!(r"\bDown/").is_match(line) {
            let Some(row) = parse_row(line, number, heading) else {
                let cause = format!("{} is not a whole iblinkinfo line", quoted(line));
                return Err(Error::new(cause).at(number));
            };
            rows.push(row);
        }
    }
    Ok(rows)
}

pub fn read(text: &str) -> Result<Topology> {
    let rows = parse(text)?;
    // Each port of an adapter has a GUID of its own, and those of a switch share one.
    let mut ports_of_guid: HashMap<&str, usize> = HashMap::new();
    for line in text.lines() {
        let guid = line.split_whitespace().next().unwrap_or_default();
        *ports_of_guid.entry(guid).or_default() += 1;
    }
    let mut devices = IndexMap::new();
    // A port that has no subnet manager yet has LID 0, so a port is known by its cable's two ends.
    let mut device_at = HashMap::new();
    let mut ids = Vec::new();
    for row in &rows {
        let is_switch = row
            .is_switch
            .unwrap_or_else(|| ports_of_guid.get(row.guid).is_some_and(|&ports| ports > 1));
        let id = infiniband::id(is_switch, row.guid);
        let device = Device {
            is_switch,
            id: id.clone(),
            description: row.description,
        };
        devices.insert(id.clone(), device);
        if device_at
            .insert([row.lid, row.port, row.far_lid, row.far_port], id.clone())
            .is_some_and(|other| other != id)
        {
            let cause = "two devices have one LID; start the subnet manager, or use ibnetdiscover";
            return Err(Error::new(cause).at(row.line));
        }
        ids.push(id);
    }

    let mut cables = Vec::new();
    for (row, id) in rows.iter().zip(ids) {
        let far = device_at.get(&[row.far_lid, row.far_port, row.lid, row.port]);
        let is_switch = devices[&id].is_switch;
        cables.push(Cable {
            line: row.line,
            near: Port {
                device: id,
                number: row.port,
            },
            far: Port {
                device: far.cloned().unwrap_or(format!("LID {}", row.far_lid)),
                number: row.far_port,
            },
            far_description: row.far_description,
            rate: row.rate,
            lid: if is_switch {
                None
            } else {
                row.lid.parse().ok()
            },
        });
    }
    infiniband::topology("iblinkinfo", devices.into_values().collect(), &cables)
}
