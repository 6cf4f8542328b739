//! GPCNeT's tests: their sizes, their names, and how a time becomes a figure.

use harness::{Timing, Unit};
use record::{Better, Measurement, fields};

/// The size of a message for a latency.
pub const SMALL_BYTES: usize = 8;
/// The size of a message for a bandwidth.
pub const LARGE_BYTES: usize = 128 << 10;
/// The large messages in flight to each neighbour.
pub const WINDOW: usize = 8;
/// What each rank sends to each other rank in an alltoall.
pub const ALLTOALL_BYTES: usize = 4096;
/// The heading of the columns of [`line()`].
pub const HEADING: &str = "Name                                          Avg           99%  Units";

/// A pattern of traffic that is measured.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Test {
    /// A small message to and from each neighbour in a random ring.
    Latency,
    /// A small one-sided read from each neighbour in a random ring.
    GetLatency,
    /// A window of large messages to and from each neighbour in a random ring.
    Bandwidth,
    /// The same, with a barrier after each window.
    BandwidthWithBarrier,
    /// The same as `Bandwidth`, in a ring that follows the order of the nodes.
    NaturalBandwidth,
    Allreduce,
    Alltoall,
}

impl Test {
    pub const ALL: [Self; 7] = [
        Self::Latency,
        Self::GetLatency,
        Self::Bandwidth,
        Self::BandwidthWithBarrier,
        Self::NaturalBandwidth,
        Self::Allreduce,
        Self::Alltoall,
    ];
    pub const UNDER_LOAD: [Self; 3] = [Self::Latency, Self::BandwidthWithBarrier, Self::Allreduce];

    /// GPCNeT's name for it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Latency => "RR Two-sided Lat (8 B)",
            Self::GetLatency => "RR Get Lat (8 B)",
            Self::Bandwidth => "RR Two-sided BW (131072 B)",
            Self::BandwidthWithBarrier => "RR Two-sided BW+Sync (131072 B)",
            Self::NaturalBandwidth => "Nat Two-sided BW (131072 B)",
            Self::Allreduce => "Multiple Allreduce (8 B)",
            Self::Alltoall => "Multiple Alltoall (4096 B)",
        }
    }

    /// SuperBench's name for it.
    pub fn metric(self) -> &'static str {
        match self {
            Self::Latency => "rr_two-sided_lat",
            Self::GetLatency => "rr_get_lat",
            Self::Bandwidth => "rr_two-sided_bw",
            Self::BandwidthWithBarrier => "rr_two-sided+sync_bw",
            Self::NaturalBandwidth => "nat_two-sided_bw",
            Self::Allreduce => "multiple_allreduce_time",
            Self::Alltoall => "multiple_alltoall_bw",
        }
    }

    /// The most operations that are timed on one ring.
    pub fn most_in_batch(self) -> u64 {
        match self {
            Self::Latency | Self::GetLatency | Self::Allreduce => 200,
            Self::Alltoall => 64,
            Self::Bandwidth | Self::BandwidthWithBarrier | Self::NaturalBandwidth => 8,
        }
    }

    /// Its figure on so many nodes. The `network` was either `quiet` or `loaded`.
    pub fn figure(self, timing: &Timing, nodes: usize, network: &str) -> Measurement {
        let unit = match self {
            Self::Latency | Self::GetLatency => Unit::HalfRoundTrip,
            Self::Allreduce => Unit::Latency,
            Self::Alltoall => Unit::RankBandwidth((ALLTOALL_BYTES * (nodes - 1)) as f64),
            Self::Bandwidth | Self::BandwidthWithBarrier | Self::NaturalBandwidth => {
                Unit::RankBandwidth((2 * WINDOW * LARGE_BYTES) as f64)
            }
        };
        let params = fields! {"network": network};
        let mut figure = timing.figure(unit, self.title(), params, Vec::new());
        figure.details = fields! {"message_bytes": self.bytes()};
        figure
    }

    /// The size of its messages.
    pub fn bytes(self) -> usize {
        match self {
            Self::Latency | Self::GetLatency | Self::Allreduce => SMALL_BYTES,
            Self::Alltoall => ALLTOALL_BYTES,
            Self::Bandwidth | Self::BandwidthWithBarrier | Self::NaturalBandwidth => LARGE_BYTES,
        }
    }

    /// Says what a suite's summary calls a figure's mean and tail.
    pub fn add_superbench_names(self, figure: &mut Measurement) {
        figure.add_to_summary(&format!("{}_avg", self.metric()), figure.value);
        figure.add_to_summary(&format!("{}_99%", self.metric()), tail(figure));
    }
}

/// The 99th percentile on a figure's bad side.
pub fn tail(figure: &Measurement) -> f64 {
    let Some(stats) = &figure.stats else {
        return 0.0;
    };
    match figure.better {
        Better::Lower => stats.percentiles.p99,
        Better::Higher => stats.percentiles.p1,
    }
}

/// A figure's line in the table.
pub fn line(figure: &Measurement) -> String {
    format!(
        "{:35} {:13.3} {:13.3}  {}",
        figure.case,
        figure.value,
        tail(figure),
        figure.unit
    )
}
