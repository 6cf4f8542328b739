//! Sparkler: the rate of `C = AᵀA` for a 0/1 matrix, on CPUs or on tensor cores. `docs/sparkler.md` gives the method.
//!
//! [`Problem`] is the arithmetic, an [`engine::Engine`] does one rank's work on one device, and [`main`] is the program.

pub mod engine;
mod flags;
mod problem;
mod report;
mod run;
mod select;

pub use flags::Sizes;
pub use problem::{Problem, Step};
pub use run::main;
