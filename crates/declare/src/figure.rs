//! The kinds of figure that a benchmark gives.

use record::{Better, Fields, Measurement, Role};

/// The time of one operation.
pub const LATENCY: Figure = Figure::new("latency", "us", Better::Lower);
/// 10⁹ bytes a second.
pub const BANDWIDTH: Figure = Figure::new("bandwidth", "GB/s", Better::Higher);
/// 2²⁰ bytes a second from each rank.
pub const RANK_BANDWIDTH: Figure = Figure::new("bandwidth", "MiB/s/rank", Better::Higher);
/// 10⁶ messages a second.
pub const MESSAGE_RATE: Figure = Figure::new("message_rate", "Mmsg/s", Better::Higher);

/// A kind of figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Figure {
    /// What is measured, such as `latency`.
    pub metric: &'static str,
    /// Its unit.
    pub unit: &'static str,
    /// Which way it improves.
    pub better: Better,
    /// What it is for.
    pub role: Role,
    /// The one case that has it. With `None`, any case may.
    pub case: Option<&'static str>,
    /// The parameters that a search finds, and that may differ in another run.
    pub found_params: &'static [&'static str],
}

impl Figure {
    /// A headline figure of any case.
    pub const fn new(metric: &'static str, unit: &'static str, better: Better) -> Self {
        Self {
            metric,
            unit,
            better,
            role: Role::Headline,
            case: None,
            found_params: &[],
        }
    }

    /// The same in another role.
    pub const fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// The same for one case only.
    pub const fn of_case(self, case: &'static str) -> Self {
        Self {
            case: Some(case),
            ..self
        }
    }

    /// The same with parameters that a search finds.
    pub const fn with_found_params(self, found_params: &'static [&'static str]) -> Self {
        Self {
            found_params,
            ..self
        }
    }

    /// A measurement of this kind, with no parameters, hosts, statistics or tags yet.
    pub fn measured(&self, case: &str, value: f64) -> Measurement {
        Measurement {
            case: case.to_owned(),
            metric: self.metric.to_owned(),
            unit: self.unit.to_owned(),
            better: self.better,
            params: Fields::new(),
            value,
            hosts: Vec::new(),
            stats: None,
            details: Fields::new(),
        }
    }

    /// Whether a measurement is of this kind.
    pub fn describes(&self, figure: &Measurement) -> bool {
        self.metric == figure.metric
            && self.unit == figure.unit
            && self.case.is_none_or(|case| case == figure.case)
    }

    /// Gives a measurement this kind's tags. A role that it already has stands.
    pub fn tag(&self, figure: &mut Measurement) {
        if figure.role().is_none() {
            figure.set_role(self.role);
        }
        if !self.found_params.is_empty() {
            figure.set_found_params(self.found_params);
        }
    }
}
