//! Tables, and the files that hold them. Text stays text in every one.

use crate::Data;
use anyhow::{Context, Result};
use record::{Fields, json};
use rust_xlsxwriter::{Format as Style, Workbook};
use serde_json::Value;

/// What Excel allows in a cell.
const MOST_CELL_CHARACTERS: usize = 32_767;
const PAGE: &str = r#"<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Shakedown</title>
<style>body{font-family:sans-serif}table{border-collapse:collapse}td,th{border:1px solid #bbb;padding:.2em .5em;text-align:left}</style>
{% for title, header, rows in tables %}<h2>{{ title }}</h2>
<table>
<tr>{% for name in header %}<th>{{ name }}</th>{% endfor %}</tr>
{% for row in rows %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}</table>
{% endfor %}</html>
"#;

/// An entry of a table.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// No value.
    Missing,
    /// Text.
    Text(String),
    /// A truth value.
    Truth(bool),
    /// A number.
    Number(f64),
    /// A number that people read as a percentage.
    Share(f64),
}

impl From<Option<f64>> for Cell {
    fn from(value: Option<f64>) -> Self {
        value
            .filter(|value| value.is_finite())
            .map_or(Self::Missing, Self::Number)
    }
}

/// As SuperBench rounds: to so many decimals, or below 1 to so many significant digits. 0 leaves it whole.
pub fn rounded(value: f64, digits: usize) -> f64 {
    match digits {
        0 => Ok(value),
        _ if value.abs() < 1.0 => format!("{value:.*e}", digits - 1).parse(),
        _ => format!("{value:.digits$}").parse(),
    }
    .unwrap_or(value)
}

impl Cell {
    fn text(&self, digits: usize) -> String {
        match self {
            Self::Missing => "N/A".to_owned(),
            Self::Text(text) => text.clone(),
            Self::Truth(truth) => if *truth { "True" } else { "False" }.to_owned(),
            Self::Number(value) => format!("{:?}", rounded(*value, digits)),
            Self::Share(value) => format!("{:?}%", rounded(100.0 * value, digits)),
        }
    }

    fn json(&self) -> Value {
        match *self {
            Self::Number(value) | Self::Share(value)
                if value.fract() == 0.0 && value.abs() < 1e15 =>
            {
                json!(value as i64)
            }
            // SuperBench gives ten decimals. A small value keeps its digits.
            Self::Share(value) => json!(format!("{value:.10}").parse().unwrap_or(value)),
            Self::Number(value) => json!(value),
            Self::Truth(truth) => json!(truth),
            _ => json!(self.text(0)),
        }
    }
}

/// Rows under a header.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// Its heading, or its sheet's name.
    pub title: String,
    /// The columns' names.
    pub header: Vec<String>,
    /// The rows.
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub(crate) fn new<'a>(title: &str, header: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            title: title.to_owned(),
            header: header.into_iter().map(str::to_owned).collect(),
            rows: Vec::new(),
        }
    }

    /// Every value of every node.
    pub fn of_data(data: &Data) -> Self {
        let mut table = Self::new(
            "Raw Data",
            ["index"]
                .into_iter()
                .chain(data.columns.iter().map(|column| column.name.as_str())),
        );
        for (node, name) in data.nodes.iter().enumerate() {
            table.rows.push(
                [Cell::Text(name.clone())]
                    .into_iter()
                    .chain(data.columns.iter().map(|column| column.get(node).into()))
                    .collect(),
            );
        }
        table
    }

    fn objects(&self, rename: fn(&str) -> &str) -> impl Iterator<Item = Fields> {
        self.rows.iter().map(move |row| {
            self.header
                .iter()
                .zip(row)
                .map(|(name, cell)| (rename(name).to_owned(), cell.json()))
                .collect()
        })
    }

    fn markdown(&self, digits: usize) -> String {
        let escape = |text: &str| {
            text.replace('\\', r"\\")
                .replace('|', r"\|")
                .replace("](", r"\](")
                .replace('<', "&lt;")
                .replace(['\n', '\r'], " ")
        };
        let line = |cells: Vec<String>| {
            format!(
                "| {} |\n",
                Vec::from_iter(cells.iter().map(|cell| escape(cell))).join(" | ")
            )
        };
        let rows = self
            .rows
            .iter()
            .map(|row| line(row.iter().map(|cell| cell.text(digits)).collect()));
        let rule = vec!["---".to_owned(); self.header.len()];
        format!(
            "## {}\n{}{}{}\n",
            escape(&self.title),
            line(self.header.clone()),
            line(rule),
            String::from_iter(rows)
        )
    }
}

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A sheet for each table.
    Excel,
    /// A list with an object for each row.
    Json,
    /// A line for each row.
    Jsonl,
    /// Markdown.
    Md,
    /// A page.
    Html,
}

/// SuperBench's names for a diagnosis's columns in JSON.
fn json_name(name: &str) -> &str {
    match name {
        "Accept" => "diagnosis/accept",
        "Number Of Issues" => "diagnosis/issue_num",
        "Category" => "diagnosis/category",
        "Defective Details" => "diagnosis/issue_details",
        _ => name,
    }
}

impl Format {
    /// Its files' extension.
    pub fn extension(self) -> &'static str {
        ["xlsx", "json", "jsonl", "md", "html"][self as usize]
    }

    /// The bytes of a file of these tables. `digits` rounds the formats that only people read.
    pub fn write(self, tables: &[Table], digits: usize) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Excel => {
                return workbook(tables).context(
                    "the results do not fit a spreadsheet; choose another --output-file-format",
                );
            }
            Self::Json => {
                format!(
                    "{:#}\n",
                    json!(Vec::from_iter(
                        tables.iter().flat_map(|table| table.objects(json_name))
                    ))
                )
            }
            Self::Jsonl => tables
                .iter()
                .flat_map(|table| table.objects(|name| name))
                .map(|row| format!("{}\n", json!(row)))
                .collect(),
            Self::Md => tables.iter().map(|table| table.markdown(digits)).collect(),
            Self::Html => {
                let texts = |table: &Table| {
                    Vec::from_iter(
                        table
                            .rows
                            .iter()
                            .map(|row| Vec::from_iter(row.iter().map(|cell| cell.text(digits)))),
                    )
                };
                let tables = Vec::from_iter(
                    tables
                        .iter()
                        .map(|table| (table.title.clone(), table.header.clone(), texts(table))),
                );
                // The name's extension turns escaping on.
                minijinja::Environment::new().render_named_str(
                    "tables.html",
                    PAGE,
                    minijinja::context! { tables },
                )?
            }
        }
        .into_bytes())
    }
}

fn workbook(tables: &[Table]) -> Result<Vec<u8>> {
    let (mut book, bold, percent) = (
        Workbook::new(),
        Style::new().set_bold(),
        Style::new().set_num_format("0.00%"),
    );
    for table in tables {
        let sheet = book
            .add_worksheet()
            .set_name(&table.title)?
            .set_freeze_panes(1, 1)?
            .write_row_with_format(0, 0, &table.header, &bold)?;
        for (cells, row) in table.rows.iter().zip(1..) {
            for (cell, column) in cells.iter().zip(0..) {
                match cell {
                    Cell::Missing => continue,
                    Cell::Text(text) => {
                        sheet.write_string(row, column, format!("{text:.MOST_CELL_CHARACTERS$}"))
                    }
                    Cell::Truth(truth) => sheet.write_boolean(row, column, *truth),
                    Cell::Number(value) => sheet.write_number(row, column, *value),
                    Cell::Share(value) => {
                        sheet.write_number_with_format(row, column, *value, &percent)
                    }
                }?;
            }
        }
    }
    Ok(book.save_to_buffer()?)
}
