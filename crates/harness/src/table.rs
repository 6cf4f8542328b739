//! A run's figures as a table with a row for each size, as OSU's and IMB's users plot them.

use declare::Format;
use indexmap::IndexMap;
use itertools::Itertools;
use record::{Measurement, Role};
use std::collections::BTreeSet;

const SIGNIFICANT_DIGITS: i32 = 5;

/// The figures that differ in nothing but their size and their reference node.
type Column<'a> = Vec<&'a Measurement>;

/// A figure whose size is no parameter of it may have it as a detail. Else its messages are empty.
fn bytes_of(figure: &Measurement) -> u64 {
    let size = figure.params.get("size");
    let size = size.or(figure.details.get("message_bytes"));
    size.and_then(|size| size.as_u64()).unwrap_or(0)
}

/// Such as `Nearest latency (us)` or `Max Mrate ppn=4 message_rate (Mmsg/s)`.
fn title_of(figure: &Measurement) -> String {
    let mut title = figure.case.clone();
    for (name, value) in &figure.chosen_params() {
        match name.as_str() {
            "size" => {}
            "operation" => title += &format!(" {}", record::plain(value)),
            _ => title += &format!(" {name}={}", record::plain(value)),
        }
    }
    if figure.params.contains_key("reference") {
        title += " worst node's";
    }
    format!("{title} {} ({})", figure.metric, figure.unit)
}

/// The column's value at a size. Where every node has one, it is the worst.
fn cell(column: &Column, size: u64) -> Option<f64> {
    let mut worst: Option<f64> = None;
    for figure in column.iter().filter(|figure| bytes_of(figure) == size) {
        if worst.is_none_or(|value| figure.better.ratio(figure.value, value) < 1.0) {
            worst = Some(figure.value);
        }
    }
    worst
}

fn rounded(value: f64) -> String {
    let whole_digits = value.abs().max(1e-12).log10().floor() as i32 + 1;
    let decimals = if value == 0.0 {
        0
    } else {
        (SIGNIFICANT_DIGITS - whole_digits).max(0) as usize
    };
    format!("{value:.decimals$}")
}

/// The line of titles and the rows. It is empty if there is no figure.
pub fn render(figures: &[Measurement], format: Format) -> String {
    let mut columns: IndexMap<String, Column> = IndexMap::new();
    let mut sizes = BTreeSet::new();
    for figure in figures {
        if figure.role() != Some(Role::Search) {
            columns.entry(title_of(figure)).or_default().push(figure);
            sizes.insert(bytes_of(figure));
        }
    }
    if columns.is_empty() {
        return String::new();
    }

    let mut text = String::new();
    if format == Format::Csv {
        text += &format!("# bytes,{}\n", columns.keys().join(","));
    } else {
        text += &format!("# {:<8}  {}\n", "bytes", columns.keys().join("  "));
    }
    for size in sizes {
        if format == Format::Csv {
            text += &size.to_string();
        } else {
            text += &format!("{size:<10}");
        }
        for (title, column) in &columns {
            let width = title.chars().count();
            text += &match (format, cell(column, size)) {
                (Format::Csv, Some(value)) => format!(",{value}"),
                (Format::Csv, None) => ",".to_owned(),
                (_, Some(value)) => format!("  {:>width$}", rounded(value)),
                (_, None) => format!("  {:>width$}", "-"),
            };
        }
        text += "\n";
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use declare::figure::{BANDWIDTH, LATENCY};
    use record::fields;

    #[test]
    fn rows_rise_by_size_and_a_cell_has_the_worst_node() {
        let at_node = |node: &str, size: u64, value| Measurement {
            params: fields! {"size": size, "reference": node},
            ..BANDWIDTH.measured("Out", value)
        };
        let mut tried = LATENCY.measured("Tried", 1.0);
        tried.set_role(Role::Search);
        let figures = [
            at_node("n1", 4096, 12.0),
            at_node("n2", 4096, 3.123456),
            at_node("n3", 4096, 11.0),
            at_node("n1", 1, 0.000412349),
            tried,
            LATENCY.measured("In", 123456.7),
        ];
        assert_eq!(
            render(&figures, Format::Csv),
            "# bytes,Out worst node's bandwidth (GB/s),In latency (us)\n\
             0,,123456.7\n1,0.000412349,\n4096,3.123456,\n"
        );
        let table = render(&figures, Format::Table);
        let rows = table.lines().map(|row| row.split_whitespace().join(" "));
        assert_eq!(
            rows.skip(1).collect_vec(),
            ["0 - 123457", "1 0.00041235 -", "4096 3.1235 -"]
        );
    }
}
