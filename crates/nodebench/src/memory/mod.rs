//! Main memory's bandwidth and latency.

mod crew;
#[allow(unsafe_code)]
mod kernels;
mod matrix;
mod stream;

pub use matrix::BANDWIDTH_AND_LATENCY;
pub use stream::STREAM;

use crate::Quantity;

const MEGABYTES_PER_S: Quantity = Quantity("bandwidth", "MB/s", record::Better::Higher);
