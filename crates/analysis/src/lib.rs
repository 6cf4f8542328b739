//! From results to a summary, a baseline or a diagnosis.
//!
//! [`Data`] is a `results-summary.jsonl`. [`rules`] applies SuperBench's rule files to it, and [`peers`] needs no rules.
//! Each gives [`Table`]s, which [`Format`] writes.

mod data;
pub mod peers;
pub mod rules;
mod table;

pub use data::{Baseline, Blamed, Data, read_baseline};
pub use table::{Cell, Format, Table, rounded};
