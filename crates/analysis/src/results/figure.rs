//! A figure: one thing, measured in several places and runs.

use base::stats;
use record::{Better, Fields, Part, Role, Sweep, plain};
use std::rc::Rc;

/// What another run's figure has too, if it is the same figure.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FigureId {
    /// The benchmark's name in the config, or else the program's.
    pub benchmark: String,
    /// What was measured, such as `Farthest`.
    pub case: String,
    /// The kind of figure, such as `latency`.
    pub metric: String,
    /// The settings that tell it from the others of its case.
    pub params: Fields,
    /// The unit of its values.
    pub unit: String,
}

/// Where a figure was measured. The samples of one place are runs of one thing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// What people are shown.
    pub label: String,
    /// The part that the figure is of.
    pub part: Part,
}

/// The median, 99th percentile and greatest of single operations.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Tail {
    pub p50: f64,
    pub p99: f64,
    pub max: f64,
}

/// What some samples have beside their value.
#[derive(Clone, Debug, Default)]
pub struct Extras {
    /// The 95% interval within its launch.
    pub interval: Option<[f64; 2]>,
    /// The spread of single operations.
    pub tail: Option<Tail>,
    /// The traffic, in MiB/s, that loaded the network meanwhile.
    pub load_mib_per_s: Option<f64>,
    /// The operations that were timed, or 0.
    pub iterations: u64,
    /// Whether its interval came within 1%.
    pub is_steady: bool,
    /// The nodes that it was taken on, if they are one or two.
    pub hosts: Box<str>,
}

/// One measurement of a figure.
#[derive(Clone, Debug)]
pub struct Sample {
    /// Where it was measured.
    pub place: Rc<Place>,
    /// Its value.
    pub value: f64,
    /// The number of its record's conditions in
    /// [`Results::conditions`](super::Results::conditions).
    pub conditions: u32,
    /// When its record's run began, in seconds since 1970, or 0.
    pub started: u32,
    /// Whether its record's checks passed.
    pub is_sound: bool,
    /// Whether it is meant to be of a network, and its traffic stayed in one machine.
    pub lacks_network: bool,
    /// A large fleet has millions of samples, and most of them have none of these.
    pub extras: Option<Box<Extras>>,
}

impl Sample {
    /// The 95% interval within its launch.
    pub fn interval(&self) -> Option<[f64; 2]> {
        self.extras.as_ref()?.interval
    }

    /// Its interval, or its value twice where it has none.
    pub fn range(&self) -> [f64; 2] {
        self.interval().unwrap_or([self.value; 2])
    }

    /// The spread of single operations.
    pub fn tail(&self) -> Option<Tail> {
        self.extras.as_ref()?.tail
    }

    /// What must be read beside its value.
    pub fn context(&self) -> String {
        match self
            .extras
            .as_ref()
            .and_then(|extras| extras.load_mib_per_s)
        {
            Some(load) => format!(", under a load of {load:.1} MiB/s"),
            None => String::new(),
        }
    }
}

/// One thing, measured in several places and runs.
#[derive(Debug)]
pub struct Figure {
    /// Its identity.
    pub id: FigureId,
    /// Its name in a summary, without the benchmark, run, pair and rank.
    pub name: String,
    /// Which way it improves.
    pub better: Better,
    /// What it is for.
    pub role: Role,
    /// What it has in common with the figures of other parts, where its case names its part.
    pub family: Option<String>,
    /// Its place in a plot against size, where its case names its size.
    pub sweep: Option<Sweep>,
    /// There is at least one. Those of one place stand together, in the order of their runs.
    pub samples: Vec<Sample>,
}

impl Figure {
    /// Whether it counts in a score.
    pub fn is_headline(&self) -> bool {
        self.role == Role::Headline
    }

    /// What tells it from its benchmark's other figures, without one of its parameters.
    pub fn label_without(&self, left_out: &str) -> String {
        let mut label = self.id.case.clone();
        // A case that is the figure's whole name says what is measured.
        if self.name != self.id.case && self.id.metric != record::UNNAMED_METRIC {
            label += &format!(" {}", self.id.metric.replace('_', " "));
        }
        for (key, value) in &self.id.params {
            if key != left_out {
                label += &format!(", {key} {}", plain(value));
            }
        }
        label
    }

    /// What tells it from its benchmark's other figures.
    pub fn label(&self) -> String {
        self.label_without("")
    }

    /// Its benchmark and its label.
    pub fn title(&self) -> String {
        format!("{}: {}", self.id.benchmark, self.label())
    }

    /// Its place in a plot against size, if it has a size.
    pub fn on_sweep(&self) -> Option<Sweep> {
        match self.id.params.get("size").and_then(|size| size.as_u64()) {
            Some(bytes) => Some(Sweep {
                line: self.label_without("size"),
                bytes,
            }),
            None => self.sweep.clone(),
        }
    }

    /// The runs in each place.
    pub fn places(&self) -> impl Iterator<Item = &[Sample]> {
        self.samples.chunk_by(|a, b| a.place == b.place)
    }

    /// The median of some of its samples. Of an even count, it is the worse of the middle two.
    pub fn median<'a>(&self, samples: impl IntoIterator<Item = &'a Sample>) -> Option<&'a Sample> {
        stats::median_by(samples, |sample| sample.value, self.better.worse())
    }

    /// Each place's median run.
    pub fn by_place(&self) -> Vec<&Sample> {
        self.places().filter_map(|runs| self.median(runs)).collect()
    }

    /// The median place's median run, which is the figure's value.
    pub fn typical(&self) -> &Sample {
        self.median(self.by_place()).expect("a figure has a sample")
    }

    /// The fewest runs in any place.
    pub fn runs(&self) -> usize {
        self.places().map(<[Sample]>::len).min().unwrap_or(0)
    }
}
