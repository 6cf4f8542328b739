//! What filesystem is, for its own command line and for a suite.

use clap::ValueHint;
use declare::{Declaration, Figure, Form, Needs, Program, Settings, Shared};
use record::{Better, NodeInfo, Role};
use std::path::PathBuf;

/// For each case that writes or creates. The others take as long as they need for the same count.
pub const DEFAULT_SECONDS: f64 = 2.0;
/// 10⁶ bytes a second.
pub const BANDWIDTH: Figure = Figure::new("bandwidth", "MB/s", Better::Higher);
pub const RATE: Figure = Figure::new("rate", "op/s", Better::Higher);
/// A busy server does not share itself out evenly, so a node is not judged by these.
pub const NODE_BANDWIDTH: Figure =
    Figure::new("node_bandwidth", "MB/s", Better::Higher).with_role(Role::Fact);
pub const NODE_RATE: Figure =
    Figure::new("node_rate", "op/s", Better::Higher).with_role(Role::Fact);

pub const DECLARATION: Declaration = Declaration {
    name: "filesystem",
    about: "a file system's rates for data and for empty files, and its slow clients",
    figures: &[BANDWIDTH, RATE, NODE_BANDWIDTH, NODE_RATE],
    needs: Needs::hardware(lacks),
    seconds: |settings| 12.0 * settings.time().unwrap_or(DEFAULT_SECONDS),
    form: Form::Program(Program {
        ignores: &[Shared::Placement, Shared::Sizes],
        threaded: true,
        waits_for_storage: true,
        cases: &[
            "write",
            "read",
            "shared write",
            "shared read",
            "create",
            "stat",
            "remove",
            "shared create",
            "shared stat",
            "shared remove",
            "write alone",
            "read alone",
        ],
        ..Program::new::<Flags>("filesystem")
    }),
};

fn lacks(settings: &Settings, _: &NodeInfo) -> Option<String> {
    match settings.find("directory") {
        Some(_) => None,
        None => Some("it needs --directory".to_owned()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Cases {
    /// write and read, with a file for each rank
    Own,
    /// shared write and shared read
    Shared,
    /// create, stat and remove
    Metadata,
    /// Each node by itself, to name a slow client
    Alone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Io {
    /// Direct on one machine, and buffered on several
    Auto,
    Direct,
    Buffered,
}

#[derive(clap::Args)]
pub struct Flags {
    /// Where to test. It writes only in a new folder there, and removes that
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub directory: PathBuf,
    /// What is measured
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "own,shared,metadata,alone")]
    pub cases: Vec<Cases>,
    /// How write and read go
    #[arg(long, default_value = "auto", ignore_case = true)]
    pub io: Io,
    /// The share of the free space, and of the free inodes, that it may use
    #[arg(long, value_name = "SHARE", default_value = "50%", value_parser = base::text::share)]
    pub space: f64,
    /// The most empty files that the job has at once
    #[arg(long, value_name = "N", default_value_t = 4_000_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub files: u32,
    /// With more nodes than this, several take their turn alone together
    #[arg(long, value_name = "N", default_value_t = 64)]
    #[arg(value_parser = clap::value_parser!(u32).range(2..))]
    pub turns: u32,
    /// Name a client that is this much slower than the others
    #[arg(long, value_name = "SHARE", default_value = "20%", value_parser = base::text::share)]
    pub tolerance: f64,
}
