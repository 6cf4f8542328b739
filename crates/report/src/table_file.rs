//! The files that hold tables, in SuperBench's formats. Text stays text in every one.

use analysis::{Cell, Row, Table, rounded};
use anyhow::{Result, bail};
use itertools::Itertools;
use record::{Fields, json};
use rust_xlsxwriter::{Format as Style, Workbook, XlsxError};
use serde_json::Value;
use std::io::{self, Write};

const MAX_SHEET_ROWS: usize = 1_048_576;
const MAX_SHEET_COLUMNS: usize = 16_384;
const MAX_CELL_CHARACTERS: usize = 32_767;
/// A page or Markdown has to spell out every empty cell, and takes no more than these.
const MAX_EMPTY_CELLS: usize = 5_000_000;
/// JSON leaves the empty cells out of a table that is mostly empty and has more of them than this.
const EMPTY_CELLS_IN_JSON: usize = 100_000;
const EMPTY: &str = "N/A";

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

impl Format {
    /// Its files' extension.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Excel => "xlsx",
            Self::Json => "json",
            Self::Jsonl => "jsonl",
            Self::Md => "md",
            Self::Html => "html",
        }
    }

    /// Refuses a table of this shape if the format cannot hold it. `instead` is a format that can.
    pub fn require_room(
        self,
        rows: usize,
        columns: usize,
        filled: usize,
        instead: Self,
    ) -> Result<()> {
        let remedy = format!("--output-file-format {} can", instead.extension());
        let empty = (rows * columns).saturating_sub(filled);
        match self {
            Self::Excel if columns > MAX_SHEET_COLUMNS => {
                bail!(
                    "a spreadsheet holds {MAX_SHEET_COLUMNS} columns, and cannot hold these \
                     {columns}; {remedy}"
                )
            }
            Self::Excel if rows >= MAX_SHEET_ROWS => {
                bail!(
                    "a spreadsheet holds {MAX_SHEET_ROWS} rows, and cannot hold these \
                     {rows}; {remedy}"
                )
            }
            Self::Md | Self::Html if empty > MAX_EMPTY_CELLS.max(filled) => {
                bail!(
                    "{} cannot hold a mostly empty table of {rows} rows and {columns} \
                     columns; {remedy}",
                    self.extension()
                )
            }
            _ => Ok(()),
        }
    }

    /// The same for a table that is already made.
    pub fn require_room_for(self, table: &Table, instead: Self) -> Result<()> {
        self.require_room(
            table.rows.len(),
            table.header.len(),
            filled_cells(table),
            instead,
        )
    }

    /// Writes these tables. `digits` rounds the formats that only people read.
    pub fn write(self, tables: &[Table], digits: usize, file: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Excel => file.write_all(&workbook(tables).map_err(io::Error::other)?),
            Self::Json => {
                let rows = tables.iter().flat_map(|table| objects(table, json_name));
                serde::Serializer::collect_seq(
                    &mut serde_json::Serializer::pretty(&mut *file),
                    rows,
                )?;
                writeln!(file)
            }
            Self::Jsonl => {
                for row in tables.iter().flat_map(|table| objects(table, |name| name)) {
                    serde_json::to_writer(&mut *file, &row)?;
                    writeln!(file)?;
                }
                Ok(())
            }
            Self::Md => {
                for table in tables {
                    markdown(table, digits, file)?;
                }
                Ok(())
            }
            Self::Html => {
                file.write_all(page(tables, digits).map_err(io::Error::other)?.as_bytes())
            }
        }
    }
}

fn filled_cells(table: &Table) -> usize {
    table.rows.iter().map(Vec::len).sum()
}

fn cell_text(cell: &Cell, digits: usize) -> String {
    match cell {
        Cell::Text(text) => text.clone(),
        Cell::Truth(true) => "True".to_owned(),
        Cell::Truth(false) => "False".to_owned(),
        Cell::Number(value) => format!("{:?}", rounded(*value, digits)),
        Cell::Share(value) => format!("{:?}%", rounded(100.0 * value, digits)),
    }
}

/// A row's text in every column.
fn row_texts(table: &Table, row: &Row, digits: usize) -> Vec<String> {
    let mut texts = vec![EMPTY.to_owned(); table.header.len()];
    for (column, cell) in row {
        texts[*column] = cell_text(cell, digits);
    }
    texts
}

fn cell_json(cell: &Cell) -> Value {
    match cell {
        Cell::Number(value) | Cell::Share(value) if value.fract() == 0.0 && value.abs() < 1e15 => {
            json!(*value as i64)
        }
        // SuperBench gives ten decimals.
        Cell::Share(value) => json!(format!("{value:.10}").parse().unwrap_or(*value)),
        Cell::Number(value) => json!(value),
        Cell::Truth(truth) => json!(truth),
        Cell::Text(text) => json!(text),
    }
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

/// An object for each row.
fn objects(table: &Table, rename: fn(&str) -> &str) -> impl Iterator<Item = Fields> {
    let filled = filled_cells(table);
    let empty = table.rows.len() * table.header.len() - filled;
    let is_sparse = empty > EMPTY_CELLS_IN_JSON.max(filled);
    // The verdict's own columns stand first, and scripts expect them in every row.
    let verdict_columns = table
        .header
        .iter()
        .skip(1)
        .take_while(|name| json_name(name) != **name)
        .count();
    let always = if is_sparse {
        &table.header[..=verdict_columns]
    } else {
        &table.header[..]
    };
    table.rows.iter().map(move |row| {
        let mut object: Fields = always
            .iter()
            .map(|name| (rename(name).to_owned(), json!(EMPTY)))
            .collect();
        for (column, cell) in row {
            object.insert(rename(table.header[*column]).to_owned(), cell_json(cell));
        }
        object
    })
}

fn escape_markdown(text: &str) -> String {
    text.replace('\\', r"\\")
        .replace('|', r"\|")
        .replace("](", r"\](")
        .replace('<', "&lt;")
        .replace(['\n', '\r'], " ")
}

fn markdown(table: &Table, digits: usize, file: &mut dyn Write) -> io::Result<()> {
    writeln!(file, "## {}", escape_markdown(&table.title))?;
    writeln!(
        file,
        "| {} |",
        table
            .header
            .iter()
            .map(|name| escape_markdown(name))
            .join(" | ")
    )?;
    writeln!(file, "| {} |", vec!["---"; table.header.len()].join(" | "))?;
    for row in &table.rows {
        let texts = row_texts(table, row, digits);
        writeln!(
            file,
            "| {} |",
            texts.iter().map(|text| escape_markdown(text)).join(" | ")
        )?;
    }
    writeln!(file)
}

fn page(tables: &[Table], digits: usize) -> Result<String, minijinja::Error> {
    let mut shown = Vec::new();
    for table in tables {
        let header: Vec<String> = table.header.iter().map(|&name| name.to_owned()).collect();
        let rows: Vec<Vec<String>> = table
            .rows
            .iter()
            .map(|row| row_texts(table, row, digits))
            .collect();
        shown.push((table.title.clone(), header, rows));
    }
    // The name's extension turns escaping on.
    minijinja::Environment::new().render_named_str(
        "tables.html",
        PAGE,
        minijinja::context! { tables => shown },
    )
}

fn workbook(tables: &[Table]) -> Result<Vec<u8>, XlsxError> {
    let mut book = Workbook::new();
    let bold = Style::new().set_bold();
    let percent = Style::new().set_num_format("0.00%");
    for table in tables {
        let sheet = book
            .add_worksheet()
            .set_name(&table.title)?
            .set_freeze_panes(1, 1)?;
        sheet.write_row_with_format(0, 0, table.header.iter().copied(), &bold)?;
        for (index, cells) in table.rows.iter().enumerate() {
            let row = index as u32 + 1;
            for (column, cell) in cells {
                let column = *column as u16;
                match cell {
                    Cell::Text(text) => {
                        sheet.write_string(row, column, format!("{text:.MAX_CELL_CHARACTERS$}"))?
                    }
                    Cell::Truth(truth) => sheet.write_boolean(row, column, *truth)?,
                    Cell::Number(value) => sheet.write_number(row, column, *value)?,
                    Cell::Share(value) => {
                        sheet.write_number_with_format(row, column, *value, &percent)?
                    }
                };
            }
        }
    }
    book.save_to_buffer()
}
