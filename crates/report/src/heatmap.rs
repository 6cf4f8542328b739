//! Figures between all pairs of nodes, as pictures with a pixel for each cell.

use analysis::digits;
use anyhow::Result;
use base::stats::{self, Pick};
use base64::Engine;
use record::{Better, PairMap};
use serde::Serialize;

const MAX_LABELS: usize = 16;
const MAX_SIDE_WITH_VALUES: usize = 64;
const SCALE_STEPS: usize = 64;
const UNMEASURED: [u8; 3] = [255; 3];

#[derive(Serialize)]
pub struct Heatmap {
    caption: String,
    /// A PNG, in base 64.
    cells: String,
    /// The colour scale, in the same form.
    scale: String,
    /// The scale's bad end and its good one.
    ends: [String; 2],
    /// The name that starts each band of rows, and the rows in that band.
    labels: Vec<(String, usize)>,
    /// The names of its rows, and its values, as JSON for the page's script.
    data: String,
}

/// Each pixel is a share from bad to good. Viridis grows lighter all along, so it reads in grey
/// too.
fn picture(width: usize, pixels: &[Option<f64>]) -> Result<String> {
    let mut colors = Vec::new();
    for pixel in pixels {
        match pixel {
            Some(share) => colors.extend(colorous::VIRIDIS.eval_continuous(*share).as_array()),
            None => colors.extend(UNMEASURED),
        }
    }
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, (pixels.len() / width) as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&colors)?;
    Ok(base64::engine::general_purpose::STANDARD.encode(bytes))
}

/// The picture of one of a map's matrices, unless it is empty or has the wrong shape.
fn heatmap(
    map: &PairMap,
    title: &str,
    rows: &[Vec<Option<f32>>],
    better: Better,
) -> Result<Option<Heatmap>> {
    let side = map.hosts.len().div_ceil(map.per_cell.max(1));
    let cells: Vec<Option<f64>> = rows
        .iter()
        .flatten()
        .map(|cell| cell.map(f64::from))
        .collect();
    let sorted = stats::sorted(cells.iter().flatten().copied());
    if sorted.is_empty() || rows.len() != side || rows.iter().any(|row| row.len() != side) {
        return Ok(None);
    }
    // The scale reaches zero, so that noise looks as small as it is. The usual latency is kept far
    // from the dark end.
    let greatest = sorted[sorted.len() - 1];
    let bad = match better {
        Better::Higher => 0.0,
        Better::Lower => greatest.max(4.0 * stats::percentile(&sorted, 0.5, Pick::Upper)),
    };
    let good = match better {
        Better::Higher => greatest,
        Better::Lower => 0.0,
    };
    let shares: Vec<Option<f64>> = cells
        .iter()
        .map(|cell| cell.map(|value| (value - bad) / (good - bad)))
        .collect();
    let steps: Vec<Option<f64>> = (0..SCALE_STEPS)
        .map(|step| Some(step as f64 / (SCALE_STEPS - 1) as f64))
        .collect();

    let mut caption = title.to_owned();
    if map.per_cell > 1 {
        caption += &format!(
            " A cell has the worst pair of {0} by {0} nodes.",
            map.per_cell
        );
    }
    let names: Vec<String> = map
        .hosts
        .chunks(map.per_cell.max(1))
        .map(base::hostlist::fold)
        .collect();
    let step = side.div_ceil(MAX_LABELS);
    let label = |row: usize| {
        (
            map.hosts[row * map.per_cell.max(1)].clone(),
            step.min(side - row),
        )
    };
    let mut values = Vec::new();
    if side <= MAX_SIDE_WITH_VALUES {
        values.extend(cells.iter().map(|cell| cell.map(|value| digits(value, 3))));
    }
    Ok(Some(Heatmap {
        caption,
        cells: picture(side, &shares)?,
        scale: picture(SCALE_STEPS, &steps)?,
        ends: [digits(bad, 3), digits(good, 3)],
        labels: (0..side).step_by(step).map(label).collect(),
        data: crate::lookup::to_json(&(names, values)),
    }))
}

/// The pictures of a map's bandwidth and latency.
pub fn of(map: &PairMap) -> Result<Vec<Heatmap>> {
    let bandwidth = heatmap(
        map,
        "Bandwidth in GB/s, from row to column.",
        &map.bandwidth,
        Better::Higher,
    )?;
    let latency = heatmap(map, "Latency in µs.", &map.latency, Better::Lower)?;
    Ok([bandwidth, latency].into_iter().flatten().collect())
}
