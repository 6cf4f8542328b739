//! What a measurement is for, and which part it is of.
//!
//! The summary, the diagnosis, limits and plots go by these tags, and never by a figure's name.

use crate::details::detail;
use crate::{Fields, Measurement, Part, Record, format1, json};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// What a figure is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// It is compared with its peers, scored and plotted.
    #[default]
    Headline,
    /// It says whether something works, and 0 means that it does not. It is compared with its
    /// peers, and not scored.
    Check,
    /// It is one of the settings that a search tried. The search's best is the headline.
    Search,
    /// It is an extreme or a percentile, which varies too much between healthy parts to judge by.
    Tail,
    /// It describes the run, and says nothing of the machine's speed.
    Fact,
}

impl Role {
    /// Whether a part can be judged by such a figure.
    pub fn is_compared(self) -> bool {
        matches!(self, Self::Headline | Self::Check)
    }
}

/// The part that a figure is of, as the process that measured it can know.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Subject {
    /// Whatever wrote the record: an MPI job, a node, or one of a node's processes.
    #[default]
    Process,
    /// The same, where each of a node's processes has a GPU of its own.
    ProcessGpu,
    /// All the processes that measured together.
    Job,
    /// One of the job's nodes.
    Host(String),
    /// One of this node's GPUs.
    Gpu(usize),
    /// One of this node's cores, by the number of its first CPU.
    Core(usize),
    /// One of this node's adapters.
    Adapter(String),
    /// The path from this node to another.
    Peer(String),
    /// The path between the ranks of this number on the job's two nodes.
    RankPair(usize),
    /// Any part, of any of the job's nodes.
    Part(Part),
}

impl Subject {
    /// The node on whose line of a summary the figure stands, if it names one.
    pub fn node(&self) -> Option<&str> {
        match self {
            Self::Host(host) | Self::Part(Part::Pair { to: host, .. }) => Some(host),
            Self::Part(part) => part.node(),
            _ => None,
        }
    }

    /// The part itself, given the process that wrote the record and the job that it was in.
    pub fn part(&self, process: &Part, job: &Part) -> Part {
        let node = process.node().map(str::to_owned);
        match (self, node, process, job) {
            (Self::Job, ..) => job.clone(),
            (Self::Host(host), ..) => Part::host(host),
            (Self::Part(part), ..) => part.clone(),
            (Self::ProcessGpu, Some(host), Part::Rank { rank, .. }, _) => {
                Part::Gpu { host, index: *rank }
            }
            (Self::Gpu(index), Some(host), ..) => Part::Gpu {
                host,
                index: *index,
            },
            (Self::Core(cpu), Some(host), ..) => Part::Core { host, cpu: *cpu },
            (Self::Adapter(name), Some(host), ..) => Part::Adapter {
                host,
                name: name.clone(),
            },
            (Self::Peer(to), Some(from), ..) => Part::pair(&from, to),
            (Self::RankPair(rank), _, _, Part::Pair { from, to, .. }) => Part::Pair {
                from: from.clone(),
                to: to.clone(),
                rank: Some(*rank),
            },
            _ => process.clone(),
        }
    }
}

/// A figure's place in a plot against message size.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sweep {
    /// The name of its line.
    pub line: String,
    /// The size in bytes.
    pub bytes: u64,
}

/// All that generic code knows of a measurement beyond its identity and value.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Tags {
    /// What it is for.
    pub role: Role,
    /// The part that it is of.
    pub subject: Subject,
    /// Its case, without any name of a pair that a first release put there.
    pub case: String,
    /// For a case that names its part, such as `gpu_3_flops`: what the other parts' cases have in
    /// common with it, such as `gpu_flops`. Parts are compared within a family.
    pub family: Option<String>,
    /// For a case that names its size: where it is plotted.
    pub sweep: Option<Sweep>,
    /// Its names and values in a suite's summary, where they do not follow from its identity.
    pub summary: IndexMap<String, f64>,
    /// Whether the offeror placed its ranks by hand.
    pub by_hand: bool,
    /// Whether a network benchmark means it to stay inside one node.
    pub is_within_node: bool,
    /// The traffic, in MiB/s, that loaded the network while it was measured.
    pub load_mib_per_s: Option<f64>,
}

impl Record {
    /// The tags of one of its measurements.
    pub fn tags(&self, figure: &Measurement) -> Tags {
        let details = &figure.details;
        let loads: Option<IndexMap<String, f64>> = detail(details, "load_mib_per_s");
        let mut tags = Tags {
            role: figure.role().unwrap_or_default(),
            subject: detail(details, "of").unwrap_or_default(),
            case: figure.case.clone(),
            family: detail(details, "family"),
            sweep: detail(details, "sweep"),
            summary: detail(details, "summary").unwrap_or_default(),
            by_hand: detail(details, "by_hand").unwrap_or(false),
            is_within_node: detail(details, "within_node").unwrap_or(false),
            load_mib_per_s: loads.map(|loads| loads.values().sum()),
        };
        if figure.role().is_none() {
            format1::add_tags(self, figure, &mut tags);
        }
        tags
    }
}

impl Measurement {
    fn set(&mut self, key: &str, value: impl Serialize) -> &mut Self {
        self.details.insert(key.to_owned(), json!(value));
        self
    }

    /// Its role, if it has been given one.
    pub fn role(&self) -> Option<Role> {
        detail(&self.details, "role")
    }

    /// Sets [`Tags::role`].
    pub fn set_role(&mut self, role: Role) -> &mut Self {
        self.set("role", role)
    }

    /// Sets [`Tags::subject`].
    pub fn set_subject(&mut self, subject: Subject) -> &mut Self {
        self.set("of", subject)
    }

    /// Sets [`Tags::family`].
    pub fn set_family(&mut self, family: &str) -> &mut Self {
        self.set("family", family)
    }

    /// Sets [`Tags::sweep`].
    pub fn set_sweep(&mut self, line: &str, bytes: u64) -> &mut Self {
        self.set(
            "sweep",
            Sweep {
                line: line.to_owned(),
                bytes,
            },
        )
    }

    /// Sets [`Tags::by_hand`].
    pub fn set_by_hand(&mut self, by_hand: bool) -> &mut Self {
        self.set("by_hand", by_hand)
    }

    /// Sets [`Tags::is_within_node`].
    pub fn set_within_node(&mut self) -> &mut Self {
        self.set("within_node", true)
    }

    /// Sets the MiB/s of each kind of traffic that makes up [`Tags::load_mib_per_s`].
    pub fn set_loads(&mut self, loads: &[(&str, f64)]) -> &mut Self {
        let loads: IndexMap<&str, f64> = loads.iter().copied().collect();
        self.set("load_mib_per_s", loads)
    }

    /// Adds to [`Tags::summary`]. The first name is that of the measurement's own value.
    pub fn add_to_summary(&mut self, name: &str, value: f64) -> &mut Self {
        self.details.entry("summary").or_insert(json!({}))[name] = json!(value);
        self
    }

    /// Names the parameters that a search found, and that may differ in another run.
    pub fn set_found_params(&mut self, names: &[&str]) -> &mut Self {
        self.set("found", names)
    }

    /// The parameters that make it the same figure in another run: not where it was taken, nor what
    /// a search found.
    pub fn chosen_params(&self) -> Fields {
        let found: Vec<String> = match self.role() {
            Some(_) => detail(&self.details, "found").unwrap_or_default(),
            None => format1::found_params(self),
        };
        let mut params = self.params.clone();
        params.retain(|name, _| name != "reference" && !found.contains(name));
        params
    }
}
