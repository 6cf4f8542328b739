//! The flags that every MPI program takes.

use crate::values::{Sizes, seconds, sizes};
use crate::{Budget, Refusal};
use clap::ValueHint;
use std::path::PathBuf;

/// Where buffers live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Device {
    /// Main memory and the CPU
    #[value(alias = "cpu")]
    Host,
    /// The rank's GPU
    Gpu,
    /// Sparkler only: the GPU if there is one
    Auto,
}

/// The flags that every MPI program takes.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// Write the record to this file
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// The offeror's choices [default: $SHAKEDOWN_PLACEMENT, then ./placement.toml if present]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub placement: Option<PathBuf>,
    /// The interconnect; overrides the placement file's
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub topology: Option<PathBuf>,
    /// Message sizes in bytes, such as 0,4K,1M; 1:4M doubles from one to the other. K, M and G are powers of 1024
    #[arg(long, value_name = "LIST", value_parser = sizes, allow_hyphen_values = true)]
    sizes: Option<Sizes>,
    /// Time exactly this many operations [default: until the figure is steady]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), allow_hyphen_values = true)]
    pub iterations: Option<u64>,
    /// Run this many operations first, untimed [default: a few milliseconds' worth]
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    warmup: Option<u64>,
    /// The most that one case may take
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_hyphen_values = true)]
    time: Option<f64>,
    /// End the job when it has made no progress for this long [default: 600; for a pair of linkscan, 60]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    pub deadline: Option<u64>,
    /// Where buffers live [default: host; for Sparkler, auto]
    #[arg(long, ignore_case = true)]
    pub device: Option<Device>,
}

/// A common flag that some program has no use for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shared {
    /// `--placement` and `--topology`
    Placement,
    /// `--sizes`
    Sizes,
    /// `--warmup` and `--time`
    Pacing,
}

impl Shared {
    /// The names of its flags.
    pub(crate) fn names(self) -> &'static [&'static str] {
        match self {
            Self::Placement => &["placement", "topology"],
            Self::Sizes => &["sizes"],
            Self::Pacing => &["warmup", "time"],
        }
    }
}

impl Common {
    /// The sizes that were asked for, or else these.
    pub fn sizes_or(&self, defaults: &[usize]) -> Vec<usize> {
        match &self.sizes {
            Some(Sizes(sizes)) => sizes.clone(),
            None => defaults.to_vec(),
        }
    }

    /// The same for a bandwidth, which an empty message does not have.
    pub fn bandwidth_sizes_or(&self, default: usize) -> Result<Vec<usize>, Refusal> {
        let mut sizes = self.sizes_or(&[default]);
        sizes.retain(|&size| size > 0);
        if sizes.is_empty() {
            let message = "--sizes: an empty message has no bandwidth; give a size of 1 or more";
            return Err(Refusal(message.to_owned()));
        }
        Ok(sizes)
    }

    /// How long a case runs. `default_seconds` applies when neither a time nor a count was given.
    pub fn budget(&self, default_seconds: f64) -> Budget {
        Budget {
            iterations: self.iterations,
            warmup: self.warmup,
            limit: self.time,
            default_seconds,
        }
    }

    /// The names of the flags of these kinds that were given.
    pub fn given(&self, kinds: &[Shared]) -> Vec<&'static str> {
        let is_given = |name: &&str| match *name {
            "placement" => self.placement.is_some(),
            "topology" => self.topology.is_some(),
            "sizes" => self.sizes.is_some(),
            "warmup" => self.warmup.is_some(),
            _ => self.time.is_some(),
        };
        kinds
            .iter()
            .flat_map(|kind| kind.names())
            .copied()
            .filter(is_given)
            .collect()
    }
}
