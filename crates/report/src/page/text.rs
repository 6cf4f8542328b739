//! A report as plain text.

use super::{Page, Table};

/// A longer cell pushes the rest of its row to the right.
const MAX_COLUMN_WIDTH: usize = 72;

fn table_lines(table: &Table) -> Vec<String> {
    let mut rows: Vec<Vec<&str>> = vec![table.header.clone()];
    for row in &table.rows {
        rows.push(row.cells.iter().map(String::as_str).collect());
    }
    aligned(&rows, &table.numbers)
}

/// Rows as lines, with the columns of numbers flush right.
pub fn aligned(rows: &[Vec<&str>], numbers: &[usize]) -> Vec<String> {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count().min(MAX_COLUMN_WIDTH))
            .max()
    };
    let widths: Vec<usize> = (0..rows[0].len()).filter_map(width).collect();

    let mut lines = Vec::new();
    for row in rows {
        let mut line = String::new();
        for (column, (text, &width)) in row.iter().zip(&widths).enumerate() {
            if numbers.contains(&column) {
                line += &format!("{text:>width$}  ");
            } else {
                line += &format!("{text:width$}  ");
            }
        }
        lines.push(line.trim_end().replace(char::is_control, " "));
    }
    lines
}

impl Page {
    pub fn text(&self) -> String {
        let mut lines = vec![
            format!("Shakedown {}: {}", self.kind, self.name),
            self.subtitle.clone(),
            String::new(),
        ];
        lines.extend(self.headlines.iter().map(|line| line.text.clone()));
        for section in self.sections.iter().filter(|section| section.has_words()) {
            lines.push(String::new());
            lines.push(section.title.to_owned());
            lines.push("-".repeat(section.title.len()));
            lines.extend_from_slice(&section.notes);
            if !section.table.rows.is_empty() {
                lines.extend(table_lines(&section.table));
            }
        }
        // A name must not be able to move a terminal's cursor.
        lines
            .iter()
            .map(|line| line.replace(char::is_control, " ") + "\n")
            .collect()
    }
}
