//! A scan's node-by-node map, as a picture with a pixel for each cell.

use crate::digits;
use anyhow::Result;
use base64::Engine;
use record::Record;
use serde::{Deserialize, Serialize};

const MOST_LABELS: usize = 16;

/// The record's `map`.
#[derive(Deserialize)]
struct Map {
    hosts: Vec<String>,
    per_cell: usize,
    bandwidth: Vec<Vec<Option<f64>>>,
    latency: Vec<Vec<Option<f64>>>,
}

#[derive(Serialize)]
pub struct Heatmap {
    caption: String,
    /// PNG, in base 64.
    cells: String,
    scale: String,
    /// The scale's bad end and its good one.
    ends: [String; 2],
    /// Each label, and how far along the axes it stands, in percent.
    labels: Vec<(String, f64)>,
}

/// Each pixel is a share from bad to good. Viridis grows lighter all along, so it reads in grey too.
fn picture(width: usize, pixels: Vec<Option<f64>>) -> Result<String> {
    let color = |share: &Option<f64>| {
        share.map_or([255; 3], |share| {
            colorous::VIRIDIS.eval_continuous(share).as_array()
        })
    };
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, (pixels.len() / width) as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder
        .write_header()?
        .write_image_data(&Vec::from_iter(pixels.iter().flat_map(color)))?;
    Ok(base64::engine::general_purpose::STANDARD.encode(bytes))
}

/// The maps of a record, if it has any.
pub fn of(record: &Record) -> Result<Vec<Heatmap>> {
    let Some(Ok(map)) = record.details.get("map").map(Map::deserialize) else {
        return Ok(Vec::new());
    };
    let side = map.hosts.len().div_ceil(map.per_cell.max(1));
    let label = |cell: usize| {
        (
            map.hosts[cell * map.per_cell].clone(),
            100.0 * (cell as f64 + 0.5) / side as f64,
        )
    };
    let pooled = if map.per_cell > 1 {
        format!(
            " A cell has the worst pair of {0} by {0} nodes.",
            map.per_cell
        )
    } else {
        String::new()
    };
    let mut maps = Vec::new();
    for (title, rows, is_rate) in [
        (
            "Bandwidth in GB/s, from row to column.",
            &map.bandwidth,
            true,
        ),
        ("Latency in µs.", &map.latency, false),
    ] {
        let Some(top) = rows
            .iter()
            .flatten()
            .flatten()
            .copied()
            .reduce(f64::max)
            .filter(|_| rows.len() == side && rows.iter().all(|row| row.len() == side))
        else {
            continue;
        };
        // The scale starts at zero, so that noise looks as small as it is. The usual latency is far from its dark end.
        let mut all = Vec::from_iter(rows.iter().flatten().flatten().copied());
        all.sort_by(f64::total_cmp);
        let top = if is_rate {
            top
        } else {
            top.max(4.0 * all[all.len() / 2])
        };
        let share = |value: f64| {
            if is_rate {
                value / top
            } else {
                1.0 - value / top
            }
        };
        let ends = if is_rate { [0.0, top] } else { [top, 0.0] };
        maps.push(Heatmap {
            caption: format!("{title}{pooled}"),
            cells: picture(
                side,
                rows.iter().flatten().map(|cell| cell.map(share)).collect(),
            )?,
            scale: picture(
                64,
                (0..64).map(|step| Some(f64::from(step) / 63.0)).collect(),
            )?,
            ends: ends.map(|end| digits(end, 3)),
            labels: (0..side)
                .step_by(side.div_ceil(MOST_LABELS))
                .map(label)
                .collect(),
        });
    }
    Ok(maps)
}
