//! What soak is, for its own command line and for a suite.

use declare::figure::BANDWIDTH;
use declare::{Declaration, Figure, Form, Needs, Program, Settings, Shared};
use record::{Better, NodeInfo, Role};

pub const DEFAULT_SECONDS: f64 = 20.0;
pub const TEMPERATURE: Figure =
    Figure::new("temperature", "°C", Better::Lower).with_role(Role::Fact);

pub const DECLARATION: Declaration = Declaration {
    name: "soak",
    about: "one interval of checked load on the CPUs, memory, GPUs and network of every node at once",
    figures: &[
        Figure::new("rate", "GFLOPS", Better::Higher),
        Figure::new("rate", "GIOPS", Better::Higher),
        BANDWIDTH,
        TEMPERATURE,
    ],
    needs: Needs::hardware(lacks),
    seconds: |settings| settings.time().unwrap_or(DEFAULT_SECONDS),
    form: Form::Program(Program {
        ignores: &[Shared::Placement, Shared::Sizes],
        threaded: true,
        scans_rails: true,
        ..Program::new::<Flags>("soak")
    }),
};

fn lacks(settings: &Settings, node: &NodeInfo) -> Option<String> {
    if settings.get::<Vec<String>>("loads") == ["gpu"] && node.gpus.is_empty() {
        return Some("no GPU".to_owned());
    }
    None
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Load {
    Cpu,
    Memory,
    Gpu,
    Network,
}

#[derive(clap::Args)]
pub struct Flags {
    /// What is loaded at once
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "cpu,memory,gpu,network")]
    pub loads: Vec<Load>,
    /// The share of the available memory to test
    #[arg(long, value_name = "SHARE", default_value = "80%", value_parser = base::text::share)]
    pub memory: f64,
    /// The side of the GPUs' matrices
    #[arg(long, value_name = "N", default_value_t = 8192)]
    #[arg(value_parser = clap::value_parser!(u32).range(8..=65536))]
    pub gpu_size: u32,
}
