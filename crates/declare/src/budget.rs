//! How long a case may run.

/// How long a case may run.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// A fixed number of timed operations.
    pub iterations: Option<u64>,
    /// A fixed number of untimed operations before them.
    pub warmup: Option<u64>,
    /// The user's limit in seconds, which cuts even a fixed count short.
    pub limit: Option<f64>,
    /// The limit for what has no fixed count, when the user gave none.
    pub default_seconds: f64,
}

impl Budget {
    /// The budget of a short trial whose figure only guides a choice: these seconds, or fewer if
    /// the user asked for less.
    pub fn trial(self, seconds: f64) -> Self {
        Self {
            iterations: None,
            warmup: None,
            limit: None,
            default_seconds: seconds.min(self.limit.unwrap_or(seconds)),
        }
    }

    /// Another name for [`Self::trial`].
    pub fn glance(self, seconds: f64) -> Self {
        self.trial(seconds)
    }

    /// The time for one of several passes that have this budget between them.
    pub fn share(self, passes: usize) -> Self {
        Self {
            limit: self.limit.map(|seconds| seconds / passes as f64),
            default_seconds: self.default_seconds / passes as f64,
            ..self
        }
    }

    /// The user's limit, or else the default.
    pub fn seconds(&self) -> f64 {
        self.limit.unwrap_or(self.default_seconds)
    }
}
