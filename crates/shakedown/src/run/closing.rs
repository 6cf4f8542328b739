//! A run's last lines: its figures, and what did not pass.

use getranks::hostlist;
use std::collections::{BTreeMap, HashMap};
use suite::folder::Folder;
use suite::hosts::Host;
use suite::outcome::Status;
use suite::summary::{Summary, troubles};

/// For each benchmark.
const MOST_FIGURES: usize = 8;
const MOST_WARNINGS: usize = 20;

fn figures(summary: &Summary) -> String {
    let (mut shown, mut rows) = (HashMap::<&str, usize>::new(), Vec::new());
    for (metric, mut values) in summary.figures() {
        let Some((unit, better)) = metric
            .sense
            .as_ref()
            .filter(|_| analysis::peers::is_judged(&metric.name))
        else {
            continue;
        };
        let count = shown
            .entry(metric.name.split('/').next().unwrap_or_default())
            .or_default();
        *count += 1;
        if *count <= MOST_FIGURES {
            values.sort_by(f64::total_cmp);
            let [least, median, greatest] = [0, better.middle(values.len()), values.len() - 1]
                .map(|at| report::digits(values[at], 4));
            let spread = if values.len() > 1 {
                format!(
                    "  (median of {} nodes, {least} to {greatest})",
                    values.len()
                )
            } else {
                String::new()
            };
            rows.push((&metric.name, format!("{median:>10} {unit}{spread}")));
        }
    }
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let more: usize = shown
        .values()
        .map(|count| count.saturating_sub(MOST_FIGURES))
        .sum();
    let more = (more > 0).then(|| {
        format!("# and {more} more figures, past the first {MOST_FIGURES} of a benchmark\n")
    });
    rows.iter()
        .map(|(name, rest)| format!("{name:width$} {rest}\n"))
        .chain(more)
        .collect()
}

/// Prints them, and says whether anything failed.
pub fn print(folder: &Folder, hosts: &[Host]) -> bool {
    let journal = folder.journal();
    let mut text = figures(&Summary::new(
        hosts.iter().map(|host| host.name.as_str()),
        journal.entries.values(),
    )) + "\n";
    let mut warnings = BTreeMap::<&str, Vec<&str>>::new();
    for entry in journal.entries.values() {
        for warning in entry.outcomes.iter().flat_map(|outcome| &outcome.warnings) {
            let benchmarks = warnings.entry(warning).or_default();
            benchmarks
                .extend(Some(entry.benchmark.as_str()).filter(|name| !benchmarks.contains(name)));
        }
    }
    text.extend(
        warnings
            .iter()
            .take(MOST_WARNINGS)
            .map(|(warning, names)| format!("# {}: {warning}\n", names.join(", "))),
    );
    if warnings.len() > MOST_WARNINGS {
        text += &format!(
            "# and {} more warnings, in jobs.jsonl\n",
            warnings.len() - MOST_WARNINGS
        );
    }
    let troubles = troubles(journal.entries.values());
    for ((status, benchmark, reason), nodes) in &troubles {
        let place = if nodes.len() == hosts.len() && *status == Status::Skipped {
            String::new()
        } else {
            format!(" on {}", hostlist::brief(nodes))
        };
        text += &match status {
            Status::Lost => format!("FAILED {benchmark}{place}: node lost: {reason}\n"),
            Status::Failed => format!("FAILED {benchmark}{place}: {reason}\n"),
            _ => format!("SKIPPED {benchmark}{place}: {reason}\n"),
        };
    }
    crate::print(format_args!(
        "{text}All figures are in {}\n",
        folder.path().join("results-summary.jsonl").display()
    ));
    troubles
        .keys()
        .any(|(status, ..)| *status >= Status::Failed)
}
