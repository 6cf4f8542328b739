//! What a benchmark declares, once: its name, what it measures, its parameters, its figures and
//! what it needs. Flags, config parameters, the plan and the tags on its figures follow from that.
//!
//! This crate does not link MPI, so the driver can read the MPI programs' declarations too.

mod budget;
mod common;
pub mod figure;
mod network;
pub mod parameter;
mod program;
mod settings;
mod values;

pub use budget::Budget;
pub use common::{Common, Device, Shared};
pub use figure::Figure;
pub use network::{Format, InFlight, Output};
pub use parameter::Parameter;
pub use program::Program;
pub use settings::{Given, Settings};
pub use values::count;

use record::NodeInfo;

/// A benchmark.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    /// Its name in a config and in its records.
    pub name: &'static str,
    /// What it measures, in a line.
    pub about: &'static str,
    /// The kinds of figure that it gives.
    pub figures: &'static [Figure],
    /// What it needs in order to run.
    pub needs: Needs,
    /// About how many seconds one run takes.
    pub seconds: fn(&Settings) -> f64,
    /// How it is started, and its parameters.
    pub form: Form,
}

/// What a benchmark needs in order to run. A suite skips it where that is lacking.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// The fewest nodes.
    pub nodes: usize,
    /// The fewest ranks.
    pub ranks: usize,
    /// Says why a node cannot run it, if it cannot.
    pub lacks: fn(&Settings, &NodeInfo) -> Option<String>,
}

impl Needs {
    /// One process on any node.
    pub const NOTHING: Self = Self::ranks(1);

    /// So many ranks, which may share a node.
    pub const fn ranks(ranks: usize) -> Self {
        Self {
            nodes: 1,
            ranks,
            lacks: |_, _| None,
        }
    }

    /// So many nodes, with a rank on each.
    pub const fn nodes(nodes: usize) -> Self {
        Self {
            nodes,
            ..Self::ranks(nodes)
        }
    }

    /// One process on a node that lacks nothing.
    pub const fn hardware(lacks: fn(&Settings, &NodeInfo) -> Option<String>) -> Self {
        Self {
            lacks,
            ..Self::NOTHING
        }
    }
}

/// The forms of benchmark.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// An MPI program of its own.
    Program(Program),
    /// A benchmark without MPI, which `shakedown benchmark run` runs.
    Node(Node),
    /// A program of the site's own, which these parameters name and describe.
    Command(&'static [Parameter]),
}

/// How a node benchmark's processes work together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Teamwork {
    /// Each measures by itself.
    Alone,
    /// All the processes of a launch meet and measure together.
    Joint,
    /// Servers on one node measure with clients on another. Its parameters `pattern`, `config`,
    /// `ibnetdiscover`, `min_dist` and `max_dist` choose the pairs.
    Pairs,
}

/// A benchmark without MPI.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// Its own parameters, beside [`parameter::COMMON`].
    pub parameters: &'static [Parameter],
    /// Its cases, as for [`Program::cases`].
    pub cases: &'static [&'static str],
    /// How its processes work together.
    pub teamwork: Teamwork,
    /// Whether each of a node's processes has a GPU of its own.
    pub ranks_are_gpus: bool,
    /// Whether its figures' names say which device they are of, and so get no rank after them.
    pub names_devices: bool,
    /// Whether it can destroy data on a block device, and so takes `--allow-raw-writes`.
    pub writes_devices: bool,
    /// The models that it runs one at a time, if it is a benchmark of models.
    pub models: Option<Models>,
}

/// The models of a benchmark.
#[derive(Clone, Copy, Debug)]
pub struct Models {
    /// A config's key that ends in this also names the benchmark.
    pub key_suffix: &'static str,
    /// The framework that runs them.
    pub framework: &'static str,
    /// The models that run.
    pub implemented: &'static [&'static str],
    /// SuperBench's other models, which a config may name and which are skipped.
    pub foreign: &'static [&'static str],
}

impl Node {
    /// A benchmark whose processes each measure the node by themselves.
    pub const fn new(parameters: &'static [Parameter]) -> Self {
        Self {
            parameters,
            cases: &[],
            teamwork: Teamwork::Alone,
            ranks_are_gpus: false,
            names_devices: false,
            writes_devices: false,
            models: None,
        }
    }
}

impl Declaration {
    /// Its own parameters in a config.
    pub fn parameters(&self) -> Vec<Parameter> {
        match &self.form {
            Form::Program(program) => program.parameters(),
            Form::Node(node) => node.parameters.to_vec(),
            Form::Command(parameters) => parameters.to_vec(),
        }
    }

    /// Its cases. The list is empty where only a run can tell.
    pub fn cases(&self) -> &'static [&'static str] {
        match &self.form {
            Form::Program(program) => program.cases,
            Form::Node(node) => node.cases,
            Form::Command(_) => &[],
        }
    }

    /// Whether it may give a case of this name.
    pub fn has_case(&self, case: &str) -> bool {
        let cases = self.cases();
        cases.is_empty() || cases.iter().any(|form| base::text::fits(case, form))
    }

    /// The MPI program that it is, if it is one.
    pub fn program(&self) -> Option<&Program> {
        match &self.form {
            Form::Program(program) => Some(program),
            _ => None,
        }
    }

    /// The node benchmark that it is, if it is one.
    pub fn node(&self) -> Option<&Node> {
        match &self.form {
            Form::Node(node) => Some(node),
            _ => None,
        }
    }
}

/// Why a program will not run: bad usage or input. Rank 0 prints it, and every rank exits with
/// status 2.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Refusal(pub String);

impl From<base::Error> for Refusal {
    fn from(error: base::Error) -> Self {
        Self(error.to_string())
    }
}
