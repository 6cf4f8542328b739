//! What one pair of hosts measures.

/// Two hosts, by their numbers in the job.
pub type Pair = [usize; 2];

/// The same pair with the lower number first.
pub fn ordered([a, b]: Pair) -> Pair {
    [a.min(b), a.max(b)]
}

/// What one pair measured.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    /// Half a round trip.
    pub latency_us: f64,
    /// From the first host to the second, and back.
    pub gbytes_per_s: [f64; 2],
    /// Whether a payload arrived changed.
    pub is_corrupt: bool,
}

impl Figures {
    /// The figures of a pair, as they stand when the lower host is first.
    pub(crate) fn for_ordered(mut self, [a, b]: Pair) -> Self {
        if a > b {
            self.gbytes_per_s.reverse();
        }
        self
    }

    /// The bandwidth of the slower direction, which is the pair's.
    pub(crate) fn bandwidth(&self) -> f64 {
        self.gbytes_per_s[0].min(self.gbytes_per_s[1])
    }
}

/// What is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    Bandwidth,
    Latency,
}

impl Metric {
    pub const BOTH: [Self; 2] = [Self::Bandwidth, Self::Latency];

    /// A figure for which greater is better. Way 0 is from the pair's first host to its second.
    pub fn score(self, figures: &Figures, way: usize) -> f64 {
        match self {
            Self::Bandwidth => figures.gbytes_per_s[way],
            Self::Latency => 1.0 / figures.latency_us,
        }
    }

    /// The score of a pair's worse direction.
    pub fn worse_score(self, figures: &Figures) -> f64 {
        self.score(figures, 0).min(self.score(figures, 1))
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    base::stats::median(values, base::stats::Pick::Upper)
}
