//! Flags that several of the network programs take.

use serde_json::{Value, json};

/// The forms of a program's output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// The program's own lines
    #[default]
    Lines,
    /// Lines that start with #, and then a row for each size
    Table,
    /// The same with commas, and unrounded
    Csv,
}

/// The flag `--format`. A program has it by flattening this into its own flags.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Output {
    /// How to print the figures
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
}

/// The value of `--window`: the messages that a pair has in flight each way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InFlight {
    /// Exactly so many.
    Exactly(usize),
    /// As many as fill the link.
    Auto,
}

impl InFlight {
    /// The most that can be asked for.
    pub const LIMIT: usize = 4096;
    /// The most that `Auto` comes to, which is OSU's window.
    const MOST_AUTO: usize = 64;
    /// A window that takes this long loses half a percent to 10 µs of latency and overhead. A longer
    /// one would only cost time and memory.
    const FULL_SECONDS: f64 = 2e-3;

    /// Parses the flag.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        match text.parse() {
            Ok(count) if (1..=Self::LIMIT).contains(&count) => Ok(Self::Exactly(count)),
            _ => Err(format!(
                "expected auto, or a whole number from 1 to {}",
                Self::LIMIT
            )),
        }
    }

    /// The fewest messages that it can come to.
    pub fn least(self) -> usize {
        match self {
            Self::Exactly(count) => count,
            Self::Auto => 1,
        }
    }

    /// The most messages that it can come to.
    pub fn most(self) -> usize {
        match self {
            Self::Exactly(count) => count,
            Self::Auto => Self::MOST_AUTO,
        }
    }

    /// The window that fills a link on which a lone message takes this long.
    pub fn filling(lone_seconds: f64) -> usize {
        let wanted = (Self::FULL_SECONDS / lone_seconds).clamp(1.0, Self::MOST_AUTO as f64);
        (wanted as usize).next_power_of_two()
    }

    /// Adds it to a figure's parameters. A window of one is ALCF's, whose figures have no such
    /// parameter in their names.
    pub fn add_to(self, params: &mut record::Fields) {
        let value: Value = match self {
            Self::Exactly(1) => return,
            Self::Exactly(count) => json!(count),
            Self::Auto => json!("auto"),
        };
        params.insert("window".to_owned(), value);
    }
}

#[cfg(test)]
#[test]
fn a_fast_link_gets_a_deep_window_and_a_slow_one_a_single_message() {
    let mebibyte_at = |bytes_per_s: f64| 5e-6 + f64::from(1 << 20) / bytes_per_s;
    assert_eq!(InFlight::filling(mebibyte_at(100e9)), 64);
    assert_eq!(InFlight::filling(mebibyte_at(12.5e9)), 32);
    assert_eq!(InFlight::filling(mebibyte_at(0.125e9)), 1);
    assert_eq!(InFlight::filling(0.0), 64);
}
