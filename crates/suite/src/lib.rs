//! From a config to a plan, launched processes and collected records.
//!
//! [`config`] reads the input, and [`plan`] turns it into commands without touching anything.
//! [`execute`] then sends each node's commands through the [`fleet`] to an [`agent`], and keeps
//! what comes back in the run's folder.

pub mod agent;
pub mod config;
pub mod execute;
pub mod fleet;
pub mod plan;
pub mod progress;
