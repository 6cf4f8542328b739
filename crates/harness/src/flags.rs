//! The flags that every MPI program takes.

use crate::{Budget, refuse};
use std::path::PathBuf;

/// MPI counts are 32-bit and signed.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;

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
    #[arg(long, value_name = "FILE")]
    pub placement: Option<PathBuf>,
    /// The interconnect; overrides the placement file's
    #[arg(long, value_name = "FILE")]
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

#[derive(Clone, Debug, PartialEq)]
struct Sizes(Vec<usize>);

impl Common {
    /// The sizes that were asked for, or else these.
    pub fn sizes_or(&self, defaults: &[usize]) -> Vec<usize> {
        self.sizes
            .as_ref()
            .map_or(defaults, |sizes| &sizes.0)
            .to_vec()
    }

    /// The same for a bandwidth, which an empty message does not have.
    pub fn bandwidth_sizes_or(&self, default: usize) -> crate::Result<Vec<usize>> {
        let sizes: Vec<usize> = self
            .sizes_or(&[default])
            .into_iter()
            .filter(|&size| size > 0)
            .collect();
        if sizes.is_empty() {
            refuse!("--sizes: an empty message has no bandwidth; give a size of 1 or more");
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

    /// The flags of these kinds that were given.
    pub(crate) fn given(&self, kinds: &[Shared]) -> Vec<&'static str> {
        let flags = [
            ("--placement", Shared::Placement, self.placement.is_some()),
            ("--topology", Shared::Placement, self.topology.is_some()),
            ("--sizes", Shared::Sizes, self.sizes.is_some()),
            ("--warmup", Shared::Pacing, self.warmup.is_some()),
            ("--time", Shared::Pacing, self.time.is_some()),
        ];
        flags
            .into_iter()
            .filter(|(_, kind, given)| *given && kinds.contains(kind))
            .map(|(name, ..)| name)
            .collect()
    }
}

/// Parses a flag that counts ranks, messages or threads.
pub fn count(text: &str) -> Result<usize, &'static str> {
    text.parse()
        .ok()
        .filter(|count| (1..=1_000_000).contains(count))
        .ok_or("expected a whole number, from 1 to 1000000")
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (1e-3..=1e6).contains(seconds))
        .ok_or("expected seconds, from 0.001 to 1000000")
}

fn sizes(list: &str) -> Result<Sizes, String> {
    let mut sizes = Vec::new();
    for item in list.split(',') {
        let (first, last) = item.split_once(':').unwrap_or((item, item));
        let (first, last) = (size(first)?, size(last)?);
        if first > last {
            return Err(format!("the range {item} runs backwards"));
        }
        let doubling = std::iter::successors(Some(first), |size| Some((2 * size).max(1)));
        for size in doubling.take_while(|&size| size < last).chain([last]) {
            sizes.extend(Some(size).filter(|size| !sizes.contains(size)));
        }
    }
    Ok(Sizes(sizes))
}

fn size(text: &str) -> Result<usize, String> {
    let text = text.trim();
    let (digits, suffix) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let shift = match suffix.to_uppercase().as_str() {
        "" | "B" if !digits.is_empty() => 0,
        "K" | "KIB" if !digits.is_empty() => 10,
        "M" | "MIB" if !digits.is_empty() => 20,
        "G" | "GIB" if !digits.is_empty() => 30,
        _ => {
            return Err(format!(
                "{text:?} is not a size: expected a whole number of bytes, or of K, M or G"
            ));
        }
    };
    let bytes = digits
        .parse::<usize>()
        .ok()
        .and_then(|count| count.checked_mul(1 << shift));
    bytes
        .filter(|&bytes| bytes <= MAX_MESSAGE_BYTES)
        .ok_or(format!(
            "{text} is beyond the largest message that MPI can count, {MAX_MESSAGE_BYTES} bytes"
        ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    #[test]
    fn sizes_are_powers_of_1024_and_ranges_double() {
        for (list, expected) in [
            ("0,4K, 1m,1GiB", &[0, 4096, 1 << 20, 1 << 30][..]),
            ("0:8", &[0, 1, 2, 4, 8]),
            ("3:20,6,2147483647", &[3, 6, 12, 20, 2_147_483_647]),
        ] {
            assert_eq!(sizes(list).unwrap().0, expected);
        }
        for bad in [
            "-1",
            "",
            "1,",
            "K",
            "1.5K",
            "4KB",
            "8:1",
            "1:2:3",
            "2G",
            "99999999999999999999",
            "17179869184G",
        ] {
            assert!(sizes(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn any_accepted_list_holds_countable_distinct_sizes() {
        let mut rng = StdRng::seed_from_u64(1);
        let alphabet: Vec<char> = "0129:,KG-é".chars().collect();
        for _ in 0..50_000 {
            let list: String = (0..rng.random_range(0..12))
                .map(|_| alphabet[rng.random_range(0..10)])
                .collect();
            if let Ok(Sizes(all)) = sizes(&list) {
                assert!(
                    (0..all.len())
                        .all(|i| all[i] <= MAX_MESSAGE_BYTES && !all[..i].contains(&all[i])),
                    "{list}"
                );
            }
        }
    }
}
