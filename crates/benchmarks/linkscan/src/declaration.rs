//! What linkscan is, for its own command line and for a suite.

use clap::ValueHint;
use declare::figure::{BANDWIDTH, LATENCY};
use declare::{Declaration, Figure, Form, InFlight, Needs, Output, Program, Settings};
use record::{Better, NodeInfo};
use std::path::PathBuf;

/// What a pair gets while every node has a partner.
pub const LOADED_BANDWIDTH: Figure = Figure::new("loaded_bandwidth", "GB/s", Better::Higher);

pub const DECLARATION: Declaration = Declaration {
    name: "linkscan",
    about: "every host's cable and the links between switches, and the parts to blame",
    figures: &[LATENCY, BANDWIDTH, LOADED_BANDWIDTH],
    needs: Needs {
        lacks,
        ..Needs::nodes(2)
    },
    seconds: |_| 5.0,
    form: Form::Program(PROGRAM),
};
const PROGRAM: Program = Program {
    has_watchdog: true,
    scans_rails: true,
    cases: &["All pairs", "Hops *", "Rail *", "Across rails"],
    ..Program::new::<Flags>("linkscan")
};

/// It has a name of its own, so that a contract's terms for `linkscan` do not apply to it.
pub const WINDOW: Declaration = Declaration {
    name: "linkscan-window",
    about: "linkscan, with enough messages in flight to fill a link",
    form: Form::Program(Program {
        suite_defaults: &[("window", "auto")],
        ..PROGRAM
    }),
    ..DECLARATION
};

fn lacks(settings: &Settings, node: &NodeInfo) -> Option<String> {
    if !settings.get::<bool>("nccl") {
        return None;
    }
    node.lacks_gpu()
}

#[derive(clap::Args)]
pub struct Flags {
    /// Run at most so many rounds, and confirm what they show [default: as many as cover the cables]
    #[arg(long, value_name = "N", value_parser = declare::count)]
    #[arg(conflicts_with_all = ["infer_topology", "all_pairs"])]
    pub rounds: Option<usize>,
    /// Let every pair of nodes meet, in a round for each node [default: up to 32 nodes]
    #[arg(long)]
    pub all_pairs: bool,
    /// The switches' routing tables, from dump_fts. With a --topology from ibnetdiscover, they name a slow cable's ports
    #[arg(long, value_name = "FILE", value_hint = ValueHint::Other)]
    pub routes: Option<PathBuf>,
    /// How far below its peers' bandwidth a pair is slow, as 15% or 0.15
    #[arg(long, value_name = "SHARE", default_value = "15%", value_parser = base::text::share)]
    pub tolerance: f64,
    /// Send between GPUs through NCCL or RCCL, and not through MPI
    #[arg(long)]
    pub nccl: bool,
    /// Scan all pairs, and write the groups that they show as a topology.conf
    #[arg(long, value_name = "FILE")]
    pub infer_topology: Option<PathBuf>,
    /// Messages in flight between a pair; auto takes as many as fill the link, up to 64
    #[arg(long, value_name = "N", default_value = "1", value_parser = InFlight::parse)]
    pub window: InFlight,
    #[command(flatten)]
    pub output: Output,
}
