//! The part of linkscan that needs no MPI: which pairs to measure, and the parts to blame.
//!
//! [`scan`] is a function of the topology and of a [`Bench`] that measures pairs, so it is tested
//! on simulated machines of any size. `docs/benchmarks/linkscan.md` gives the method.

mod blame;
mod cabling;
mod confirm;
mod coverage;
mod evidence;
mod figures;
mod groups;
mod load;
mod matrix;
mod network;
mod norms;
mod peers;
pub mod rails;
mod scan;
mod schedule;
mod stages;

pub use coverage::Coverage;
pub use figures::{Figures, Pair};
pub use groups::Groups;
pub use network::Detail;
pub use peers::Peers;
pub use scan::{Bench, Declared, Request, Scan};
pub use stages::{Diagnosis, scan};
