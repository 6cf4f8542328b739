//! Which ranks talk. This crate reads what a site has (a topology, and perhaps an offeror's
//! placement file), and answers the benchmarks' questions: the nearest and farthest pair, a node's
//! neighbours, the worst-case halves.
//!
//! It does not link MPI, and every answer is a pure function of a [`Layout`] and the files.
//! [`Site`] is the way in.

mod adapters;
mod builder;
pub mod cut;
pub mod distance;
mod fabric;
pub mod forwarding;
mod layout;
mod names;
mod placement;
mod plan;
pub mod probe;
pub mod rounds;
pub mod topology;
pub mod waves;

pub use base::{Error, Result, hostlist, quoted, text};
pub use builder::{Builder, Vertex};
pub use fabric::{Fabric, Link, Plug, Rates};
pub use layout::{Layout, Rank};
pub use placement::default_path as default_placement;
pub use plan::{Bisection, Inputs, Pair, PairCase, Site, Splits, Star, StarUse};
