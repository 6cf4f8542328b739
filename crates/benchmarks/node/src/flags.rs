//! The flags of `shakedown benchmark run` that the benchmarks read.

use crate::models::MODELS;
use anyhow::Result;
use clap::builder::PossibleValuesParser;

/// What a run is told beyond its parameters.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Flags {
    /// Let disk-benchmark's write tests destroy the data on block devices that are unused and hold
    /// no file system
    #[arg(long)]
    pub allow_raw_writes: bool,
    /// For model-benchmarks: the model
    #[arg(long, value_name = "NAME", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(MODELS))]
    pub model: Option<String>,
    /// For processes that measure together: where the first of them listens
    #[arg(long, value_name = "HOST:PORT", hide = true)]
    pub meet: Option<String>,
    /// The nodes of those processes
    #[arg(long, default_value_t = 1, hide = true)]
    pub nodes: usize,
    /// The processes on each of those nodes
    #[arg(long, default_value_t = 1, hide = true)]
    pub per_node: usize,
    /// For ib-traffic: the node that serves. Without it, this process serves
    #[arg(long, value_name = "HOST", hide = true)]
    pub server: Option<String>,
    /// For ib-traffic: the pair's number in its round
    #[arg(long, value_name = "N", default_value_t = 0, hide = true)]
    pub pair: usize,
    /// For ib-traffic: the pair's part of each metric's name
    #[arg(long, default_value = "", hide = true)]
    pub label: String,
    /// Whether it prints nothing
    #[arg(skip)]
    pub is_quiet: bool,
}

impl Flags {
    /// This process's number among those that measure together.
    pub fn process(&self) -> Result<usize> {
        if self.meet.is_none() {
            return Ok(0);
        }
        Ok(launch::Environment::capture().rank()?)
    }
}
