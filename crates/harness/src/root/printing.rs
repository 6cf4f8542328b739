//! What rank 0 prints: the program's own lines as it goes, or else a table at the end.

use super::Root;
use crate::{Format, table};
use record::{Measurement, Stats};
use std::fmt::Display;
use std::io::Write;

impl Root {
    pub(crate) fn use_format(&mut self, format: Format) {
        self.format = format;
        if format != Format::Lines {
            let job = &self.record.job;
            let heading = format!(
                "Shakedown {} {}: {} ranks on {}, {}",
                env!("CARGO_PKG_VERSION"),
                self.program.name,
                job.ranks,
                getranks::hostlist::brief(&job.hosts),
                job.mpi
            );
            self.note(heading);
        }
    }

    /// Writes text to stdout at once. A reader that has gone away costs the run nothing.
    pub fn print(&mut self, text: impl Display) {
        self.show_warnings();
        let mut stdout = std::io::stdout();
        let _ = write!(stdout, "{text}").and_then(|()| stdout.flush());
    }

    /// Prints one of the program's own lines, unless a table takes their place.
    pub fn line(&mut self, line: impl Display) {
        if self.format == Format::Lines {
            self.print(format_args!("{line}\n"));
        }
    }

    /// Prints a line that holds a verdict. Above a table it is a note.
    pub fn verdict(&mut self, line: impl Display) {
        match self.format {
            Format::Lines => self.line(line),
            Format::Table | Format::Csv => self.note(line),
        }
    }

    /// Prints a line of context.
    pub fn note(&mut self, note: impl Display) {
        self.print(format_args!("# {note}\n"));
    }

    /// Prints context that has no meaning without the line beside it.
    pub fn note_beside_line(&mut self, note: impl Display) {
        self.line(format_args!("# {note}"));
    }

    /// Prints a line on stderr.
    pub fn tell(&self, message: impl Display) {
        // One write keeps the line whole among the lines of other ranks.
        let line = format!("{}: {message}\n", self.program.name);
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    /// Says which of these figures did not settle to ±1%, if any.
    pub fn note_unsteady(&mut self, figures: &[Measurement]) {
        if let [figure] = figures {
            if let Some(stats) = unsteady_stats(figure) {
                let interval = match stats.ci95 {
                    Some([low, high]) => {
                        format!("95% interval {low:.4} to {high:.4} {}", figure.unit)
                    }
                    None => "too few batches for an interval".to_owned(),
                };
                self.note_beside_line(format_args!(
                    "not steady to 1% after {} iterations: {interval}",
                    stats.iterations
                ));
            }
            return;
        }
        if let Some(note) = unsteady_count(figures) {
            self.note_beside_line(note);
        }
    }

    pub(super) fn show_warnings(&mut self) {
        for warning in &self.record.warnings[self.warnings_shown..] {
            self.tell(format_args!("warning: {warning}"));
        }
        self.warnings_shown = self.record.warnings.len();
    }

    pub(super) fn print_table(&mut self) {
        if self.format == Format::Lines {
            return;
        }
        if let Some(note) = unsteady_count(&self.record.results) {
            self.note(note);
        }
        self.print(table::render(&self.record.results, self.format));
    }
}

/// Says how many of these figures did not settle, if any.
fn unsteady_count(figures: &[Measurement]) -> Option<String> {
    let unsteady = figures.iter().filter_map(unsteady_stats).count();
    if unsteady == 0 {
        return None;
    }
    Some(format!(
        "{unsteady} of {} figures were not steady to 1%; --json has the intervals",
        figures.len()
    ))
}

/// A figure's statistics, if it has them and did not settle.
fn unsteady_stats(figure: &Measurement) -> Option<&Stats> {
    figure.stats.as_ref().filter(|stats| !stats.steady)
}
