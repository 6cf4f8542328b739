//! perftest's command lines and tables.

use crate::tool::Tool;
use anyhow::{Context, Result, ensure};
use base::rails::Family;
use declare::figure::{BANDWIDTH, Figure, LATENCY};
use std::process::Command;
use std::time::{Duration, Instant};

/// One run of one of perftest's programs, as one end sees it.
pub struct Test {
    pub program: String,
    pub adapter: String,
    /// The size of a message. With 0, it runs at every size.
    pub bytes: u64,
    pub iterations: u64,
    pub port: u16,
    pub more_flags: Vec<String>,
}

/// One row of perftest's table.
pub struct Row {
    pub bytes: u64,
    /// The mean, in the unit of [`Test::kind`].
    pub value: f64,
}

impl Test {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-F", "--report_gbits"]);
        command.arg(format!("--iters={}", self.iterations));
        command.arg(format!("--port={}", self.port));
        command.arg(format!("--ib-dev={}", self.adapter));
        command.args(&self.more_flags);
        // EFA has no reliable connections, which are perftest's default.
        if super::on_network(&self.adapter).is_some_and(|adapter| adapter.family == Family::Efa) {
            command.arg("--connection=SRD");
        }
        if self.bytes == 0 {
            command.arg("--all");
        } else {
            command.arg(format!("--size={}", self.bytes));
        }
        command
    }

    /// Starts the server.
    pub fn serve(&self) -> Result<Tool> {
        Tool::start(&mut self.command())
    }

    /// Runs the client, and gives each size's figure. It tries again while the server
    /// `may_be_starting`.
    pub fn connect(
        &self,
        server: &str,
        deadline: Option<Instant>,
        mut may_be_starting: impl FnMut() -> bool,
    ) -> Result<Vec<Row>> {
        loop {
            let mut client = Tool::start(self.command().args(["--", server]))?;
            let outcome = client.finish(deadline);
            let found_no_server =
                outcome.is_err() && client.output().contains("Couldn't connect to");
            if found_no_server && may_be_starting() {
                std::thread::sleep(Duration::from_millis(100));
                continue;
            }
            let output = outcome?;
            // It then ends well, and prints zeros.
            ensure!(
                !output.contains("Correlation coefficient r^2"),
                "{} could not time the CPU's clock, as happens on a busy CPU; run it again",
                self.program
            );
            let rows = table(&output, self.is_bandwidth());
            return rows.with_context(|| format!("{}'s output is not understood", self.program));
        }
    }

    fn is_bandwidth(&self) -> bool {
        self.program.ends_with("_bw")
    }

    pub fn kind(&self) -> Figure {
        if self.is_bandwidth() {
            BANDWIDTH
        } else {
            LATENCY
        }
    }
}

/// The mean at each size. The heading proves the column and its unit.
pub fn table(output: &str, is_bandwidth: bool) -> Result<Vec<Row>> {
    let (heading, scale) = if is_bandwidth {
        ("average[Gb/sec]", 1.0 / 8.0)
    } else {
        ("t_avg[usec]", 1.0)
    };
    let mut lines = output
        .lines()
        .skip_while(|line| !line.trim_start().starts_with("#bytes"));
    let headings = lines.next().unwrap_or_default();
    // A heading such as `BW average[Gb/sec]` is two words over one column.
    let column = headings
        .split_whitespace()
        .filter(|&word| word != "BW")
        .position(|word| word == heading)
        .with_context(|| format!("it has no column {heading}"))?;
    let rows: Vec<Row> = lines
        .filter_map(|line| Row::parse(line, column, scale))
        .collect();
    let has_figures = !rows.is_empty() && rows.iter().all(|row| row.value.is_normal());
    ensure!(has_figures, "it has no figure");
    Ok(rows)
}

impl Row {
    /// Reads the size and one column of a line, if the line is a row of numbers.
    fn parse(line: &str, column: usize, scale: f64) -> Option<Self> {
        let cells: Vec<&str> = line.split_whitespace().collect();
        let bytes = cells.first()?.parse().ok()?;
        let value: f64 = cells.get(column)?.parse().ok()?;
        Some(Self {
            bytes,
            value: value * scale,
        })
    }
}
