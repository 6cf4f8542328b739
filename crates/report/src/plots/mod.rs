//! Charts: lines as SVG, and rows as places along an axis.

mod against_size;
mod against_time;
mod axis;
mod rows;

pub use against_size::{Point, against_size};
pub use against_time::{against_runs, against_time};
use anyhow::Result;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
pub use rows::{Dot, Row, Rows, rows};
use serde::Serialize;

/// Okabe and Ito's colours, which all readers can tell apart. Lines are also numbered, for print.
pub const COLORS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(70, 70, 70),
];
const GRID: RGBColor = RGBColor(226, 230, 235);
const INK: RGBColor = RGBColor(60, 68, 78);
const NUMBER_HEIGHT: i32 = 11;
const FONT: (&str, u32) = ("sans-serif", 15);

/// A colour as a page writes it.
pub fn css(color: RGBColor) -> String {
    format!("#{:02x}{:02x}{:02x}", color.0, color.1, color.2)
}

/// An SVG, and the names of its dots.
#[derive(Serialize)]
pub struct Picture {
    svg: String,
    spots: Vec<Spot>,
}

/// A place in a picture, in percent of its sides.
#[derive(Serialize)]
struct Spot {
    x: f32,
    y: f32,
    name: String,
}

/// The names of a picture's dots, each at its pixel.
type Names = Vec<((i32, i32), String)>;

/// A whole picture, whose coordinates are pixels.
type Area<'svg> = DrawingArea<SVGBackend<'svg>, Shift>;
/// The part of a picture inside the margins, whose coordinates are those of the axes.
type Chart<'a, 'svg> =
    ChartContext<'a, SVGBackend<'svg>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// Draws a picture of this size in pixels.
fn picture(width: u32, height: u32, draw: impl FnOnce(&Area) -> Result<Names>) -> Result<Picture> {
    let mut svg = String::new();
    let names;
    {
        let area = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
        names = draw(&area)?;
        area.present()?;
    }
    let percent = |pixel: i32, side: u32| (1000.0 * pixel as f32 / side as f32).round() / 10.0;
    let spot = |((x, y), name)| Spot {
        x: percent(x, width),
        y: percent(y, height),
        name,
    };
    let spots = names.into_iter().map(spot).collect();
    Ok(Picture { svg, spots })
}

/// The style of a text that is anchored at this side of itself.
fn text_style(horizontal: HPos, vertical: VPos) -> TextStyle<'static> {
    FONT.into_font()
        .color(&INK)
        .pos(Pos::new(horizontal, vertical))
}

/// Draws an upright line of the grid, with a label below it.
fn draw_upright(area: &Area, chart: &mut Chart, x: f64, label: &str) -> Result<()> {
    let heights = chart.y_range();
    let ends = [(x, heights.start), (x, heights.end)];
    chart.draw_series(LineSeries::new(ends, GRID))?;
    let (pixel_x, pixel_y) = chart.backend_coord(&(x, heights.start));
    let style = text_style(HPos::Center, VPos::Top);
    area.draw_text(label, &style, (pixel_x, pixel_y + 8))?;
    Ok(())
}

/// Writes a label so many pixels to the left of the chart, at the height `y`.
fn draw_left_label(area: &Area, chart: &Chart, y: f64, label: &str, gap: i32) -> Result<()> {
    let (pixel_x, pixel_y) = chart.backend_coord(&(chart.x_range().start, y));
    let style = text_style(HPos::Right, VPos::Center);
    area.draw_text(label, &style, (pixel_x - gap, pixel_y))?;
    Ok(())
}

/// Writes each line's number beside its last pixel. Numbers that would overlap are moved down.
fn draw_numbers(area: &Area, ends: &[Option<(i32, i32)>]) -> Result<()> {
    let mut numbers: Vec<(usize, (i32, i32))> = Vec::new();
    for (index, end) in ends.iter().enumerate() {
        numbers.extend(end.map(|end| (index, end)));
    }
    numbers.sort_by_key(|(_, (_, y))| *y);
    let bottom = area.dim_in_pixel().1 as i32 - NUMBER_HEIGHT;
    let mut next_free = 0;
    for (place, (index, (x, y))) in numbers.iter().enumerate() {
        let room_below = NUMBER_HEIGHT * (numbers.len() - place) as i32;
        let y = (*y).max(next_free).min(bottom - room_below);
        next_free = y + NUMBER_HEIGHT;
        let style = text_style(HPos::Left, VPos::Center).color(&COLORS[*index]);
        area.draw_text(&(index + 1).to_string(), &style, (x + 7, y))?;
    }
    Ok(())
}
