//! Everything that the MPI programs share: the job, its buffers, the timing loops and errors.
//!
//! A benchmark is a declaration, a traffic pattern and its lines. It hands [`start`] a function
//! that every rank runs, and which:
//!
//! 1. asks rank 0's [`Root`] for a placement, through [`Job::decide`] or [`Job::assign`];
//! 2. makes its [`Buffer`]s, and times its pattern on a [`Team`] while the other ranks sleep;
//! 3. gives the figures to [`Root::publish`], which prints each line from the record's own entry.
//!
//! Every method of [`Job`] that returns a [`Result`] is collective, and fails on all ranks or none.

pub mod adapters;
#[allow(unsafe_code)]
mod buffer;
mod census;
pub mod deadline;
mod exchange;
#[allow(unsafe_code)]
mod exposed;
#[allow(unsafe_code)]
mod gpu_aware;
mod job;
pub mod pairs;
mod pattern;
mod root;
mod simulated;
mod start;
pub mod survey;
mod table;
pub mod timing;
mod transport;
#[allow(unsafe_code)]
mod window;
mod wire;

pub use buffer::Buffer;
pub use census::{LocalPlace, LocalPlace as Seat};
pub use declare::{Common, Device, Format, InFlight, Refusal, Shared, count};
pub use exchange::{Direction, Traffic};
pub use exposed::Exposed;
pub use getranks::Layout;
pub use hardware::machine::{available_memory, cpu_model};
pub use job::Job;
pub use pattern::Pattern;
pub use root::Root;
pub use simulated::{IS_SIMULATED, simulate_work};
pub use start::{Program, abort, main, start};
pub use timing::{Budget, Clock, Team, Timing, Unit};
pub use window::Window;

/// A value, or a [`Refusal`].
pub type Result<T> = std::result::Result<T, Refusal>;

/// Returns a formatted [`Refusal`].
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Refusal(format!($($message)*))) };
}

/// A number of bytes for a message, such as `1.5 GiB`.
pub fn gibibytes(bytes: u128) -> String {
    format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30))
}
