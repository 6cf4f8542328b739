//! The results table of a site's applications.

use super::{Line, Row, Section, Tone};
use analysis::applications::Table;
use analysis::digits;

/// The median run is always among those shown.
const MOST_RUNS: usize = 9;

pub fn headline(table: &Table) -> Line {
    let Some(value) = table.value else {
        return Line {
            text: format!("No valid result for the applications: {}", table.flaws[0]),
            tone: Tone::Bad,
        };
    };
    let tuning = if table.peak_reasons.is_empty() {
        "base"
    } else {
        "peak"
    };
    let mut line = Line {
        text: format!("Applications {} ({tuning})", digits(value, 3)),
        tone: Tone::Plain,
    };
    if table.is_estimate() {
        line.text += ", an estimate from fewer than 3 runs";
        line.tone = Tone::Doubt;
    }
    line
}

pub fn section(table: &Table) -> Section {
    let counts = table.applications.iter().map(|one| one.runs.len());
    let runs = counts.max().unwrap_or(0).min(MOST_RUNS);
    let mut header = vec!["Application", "Ranks", "Reference"];
    header.extend(["Seconds", "Ratio"].repeat(runs));
    let mut section = Section::with_table("Applications", &header, &header[1..]);
    section.notes.push(
        "A ratio is the reference time over a run's. Runs are in their order, and * marks the \
         median. The result is the geometric mean of the medians' ratios. It is not a SPEC result."
            .to_owned(),
    );
    for (label, texts) in [("Not valid", &table.flaws), ("Peak", &table.peak_reasons)] {
        for text in texts {
            section.notes.push(format!("{label}: {text}."));
        }
    }
    for application in &table.applications {
        let reference = digits(application.reference, 3);
        let mut cells = vec![
            application.name.clone(),
            application.ranks.clone(),
            reference,
        ];
        let mut others = 0;
        for run in &application.runs {
            if !run.is_median {
                others += 1;
            }
            if run.is_median || others < runs {
                let mark = if run.is_median { "*" } else { "" };
                cells.push(format!("{mark}{}", digits(run.seconds, 3)));
                cells.push(format!("{mark}{}", digits(run.ratio, 3)));
            }
        }
        if application.runs.len() > runs {
            let (name, count) = (&application.name, application.runs.len());
            section
                .notes
                .push(format!("{runs} of {name}'s {count} runs are shown."));
        }
        cells.resize(header.len(), String::new());
        section.table.rows.push(Row {
            tone: Tone::Plain,
            cells,
            is_of_node: false,
        });
    }
    section
}
