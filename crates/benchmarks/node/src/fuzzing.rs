//! The parsers of other programs' text, for `scripts/fuzz.sh`.

use crate::gpus::{functions, nvbandwidth};
use crate::models::onnx;
use crate::rdma::perftest;

/// The figures that any of them finds in a program's output.
pub fn figures_in(output: &str) -> Vec<f64> {
    let mut values = Vec::new();
    if let Ok(parsed) = nvbandwidth::Output::parse(output) {
        values.extend(parsed.figures.iter().map(|figure| figure.value));
    }
    if let Ok(times) = onnx::mean_and_tail(output, "Latency") {
        values.extend(times);
    }
    for is_bandwidth in [true, false] {
        if let Ok(rows) = perftest::table(output, is_bandwidth) {
            values.extend(rows.iter().map(|row| row.value));
        }
    }
    values
}

/// Whether text is an item of cublas-function's `config_json_str`.
pub fn is_cublas_call(text: &str) -> bool {
    functions::config::parse(text).is_ok()
}
