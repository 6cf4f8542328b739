//! How the ranks of a suite's job show the driver that they are alive.

/// The variable that holds an order's token in each of its processes.
pub const TOKEN_VARIABLE: &str = "SHAKEDOWN_TASK";
/// The name of a thread that each rank starts before `MPI_Init`.
pub const WATCH_THREAD: &str = "shakedown-watch";
/// A file beside the record. Rank 0 writes it when all ranks have started, and changes it while the
/// job makes progress.
pub const PROGRESS_FILE: &str = "progress";
