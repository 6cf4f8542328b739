//! Tables that take room only for the cells that they have.

use record::superbench::Summary;

/// An entry of a table.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// Text.
    Text(String),
    /// A truth value.
    Truth(bool),
    /// A number.
    Number(f64),
    /// A number that people read as a percentage.
    Share(f64),
}

/// The cells that a row has, each after the number of its column, in order.
pub type Row = Vec<(usize, Cell)>;

/// Rows under a header.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table<'a> {
    /// Its heading, or its sheet's name.
    pub title: String,
    /// The columns' names.
    pub header: Vec<&'a str>,
    /// The rows.
    pub rows: Vec<Row>,
}

impl<'a> Table<'a> {
    /// A table with no rows yet.
    pub fn new(title: &str, header: &[&'a str]) -> Self {
        Self {
            title: title.to_owned(),
            header: header.to_vec(),
            rows: Vec::new(),
        }
    }

    /// Adds a row whose cells start at the first column.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().enumerate().collect());
    }

    /// Every value of every node. `reserved` names columns to leave empty after the node's name.
    pub fn of_summary(summary: &'a Summary, reserved: &[&'a str]) -> Self {
        let mut table = Self::new("Raw Data", &["index"]);
        table.header.extend(reserved);
        let first = table.header.len();
        table
            .header
            .extend(summary.metrics.iter().map(|name| &**name));
        for (node, entries) in summary.nodes.iter().zip(&summary.rows) {
            let mut row = Vec::with_capacity(first + entries.len());
            row.push((0, Cell::Text(node.clone())));
            for entry in entries {
                row.push((first + entry.metric, Cell::Number(entry.value)));
            }
            table.rows.push(row);
        }
        table
    }
}
