//! What knows nothing of benchmarks: host lists and host files, rails, statistics, errors that name
//! their file and line, and the reading of text, TOML and YAML.

mod error;
pub mod hostlist;
pub mod hosts;
pub mod lookalike;
pub mod rails;
pub mod stats;
pub mod text;
pub mod yaml;

pub use error::{Error, Result, quoted};
