//! Main memory's bandwidth and latency.

#[allow(unsafe_code)]
mod kernels;
mod matrix;
mod stream;
mod threads;

pub use matrix::BANDWIDTH_AND_LATENCY;
pub use stream::STREAM;

use declare::Figure;

const MEGABYTES_PER_S: Figure = Figure::new("bandwidth", "MB/s", record::Better::Higher);
