//! Sparkler: the rate of `C = AᵀA` for a 0/1 matrix, on CPUs or on tensor cores. `docs/benchmarks/sparkler.md`
//! gives the method.
//!
//! [`Problem`] is the arithmetic, an [`engine::Engine`] does one rank's work on one device, and
//! [`main`] is the program.

mod agreement;
#[allow(dead_code, reason = "the name for suites is for the catalog")]
mod declaration;
pub mod engine;
mod problem;
mod report;
mod run;
mod select;

pub use declaration::Sizes;
pub use problem::{PanelSize, Problem, Step, Vectors};
pub use run::main;
