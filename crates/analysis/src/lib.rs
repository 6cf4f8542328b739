//! From records to suspects, verdicts and a score.
//!
//! [`Results`] holds a folder's figures, whichever benchmarks gave them. [`peers`], [`health`],
//! [`accept`], [`score`] and [`compare`] are pure functions of it. [`rules`] applies SuperBench's
//! rule files, which speak of flat names, to a summary.

pub mod accept;
pub mod applications;
pub mod compare;
pub mod facts;
pub mod health;
pub mod history;
mod number;
pub mod peers;
pub mod results;
pub mod retest;
pub mod rules;
mod sag;
pub mod score;
mod table;

pub use number::{digits, percent, rounded};
pub use results::Results;
pub use table::{Cell, Row, Table};
