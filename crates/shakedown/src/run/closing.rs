//! A run's last lines: its figures, and what did not pass.

use analysis::results::{Figure, Trouble};
use analysis::{Results, digits};
use base::{hostlist, stats};
use itertools::Itertools;
use record::folder::Status;
use record::superbench::Name;

const FIGURES_OF_A_BENCHMARK: usize = 8;
const MAX_WARNINGS: usize = 20;

fn figure_name(figure: &Figure) -> String {
    Name::new(&figure.id.benchmark, &figure.name).to_string()
}

fn figure_line(figure: &Figure, name_width: usize) -> String {
    let value = digits(figure.typical().value, 4);
    let mut line = format!(
        "{:name_width$} {value:>10} {}",
        figure_name(figure),
        figure.id.unit
    );
    let places = figure.by_place();
    if places.len() > 1 {
        let values = stats::sorted(places.iter().map(|sample| sample.value));
        let are_nodes = places
            .iter()
            .all(|sample| sample.place.part.kind() == "host");
        line += &format!(
            "  (median of {} {}, {} to {})",
            values.len(),
            if are_nodes { "nodes" } else { "places" },
            digits(values[0], 4),
            digits(values[values.len() - 1], 4)
        );
    }
    line
}

fn figure_lines(results: &Results) -> Vec<String> {
    let is_shown = |figure: &&Figure| {
        figure.role.is_compared() && figure.samples.iter().any(|sample| sample.is_sound)
    };
    let all: Vec<&Figure> = results.figures.iter().filter(is_shown).collect();
    let mut shown: Vec<&Figure> = Vec::new();
    for figures in all.chunk_by(|a, b| a.id.benchmark == b.id.benchmark) {
        shown.extend(figures.iter().take(FIGURES_OF_A_BENCHMARK));
    }
    let width = shown
        .iter()
        .map(|figure| figure_name(figure).len())
        .max()
        .unwrap_or(0);
    let mut lines: Vec<String> = shown
        .iter()
        .map(|figure| figure_line(figure, width))
        .collect();
    if all.len() > shown.len() {
        let more = all.len() - shown.len();
        lines.push(format!(
            "# and {more} more figures, past the first {FIGURES_OF_A_BENCHMARK} of a benchmark"
        ));
    }
    lines
}

fn warning_lines(results: &Results) -> Vec<String> {
    let remarks = results.remarks();
    let mut lines = Vec::new();
    for (text, benchmarks) in remarks.iter().take(MAX_WARNINGS) {
        lines.push(format!("# {}: {text}", benchmarks.iter().join(", ")));
    }
    if remarks.len() > MAX_WARNINGS {
        lines.push(format!(
            "# and {} more warnings, in jobs.jsonl",
            remarks.len() - MAX_WARNINGS
        ));
    }
    lines
}

fn trouble_line(results: &Results, benchmark: &str, trouble: &Trouble) -> String {
    let nodes = hostlist::brief(&trouble.nodes);
    let reason = &trouble.reason;
    match trouble.status {
        Status::Lost => format!("FAILED {benchmark} on {nodes}: node lost: {reason}"),
        Status::Failed => format!("FAILED {benchmark} on {nodes}: {reason}"),
        _ if trouble.nodes.len() == results.nodes.len() => format!("SKIPPED {benchmark}: {reason}"),
        _ => format!("SKIPPED {benchmark} on {nodes}: {reason}"),
    }
}

pub fn print(results: &Results) {
    let mut lines = figure_lines(results);
    lines.push(String::new());
    lines.extend(warning_lines(results));
    for trouble in results.skips.iter().chain(&results.failures) {
        if let Some(benchmark) = &trouble.benchmark {
            lines.push(trouble_line(results, benchmark, trouble));
        }
    }
    crate::print(format_args!("{}\n", lines.join("\n")));
}
