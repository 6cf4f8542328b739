//! perftest's command lines and tables.

use crate::Quantity;
use crate::tool::Tool;
use anyhow::{Context, Result, ensure};
use record::Better::{Higher, Lower};
use std::process::Command;
use std::time::{Duration, Instant};

/// One run of one of perftest's programs, as one end sees it.
pub struct Test {
    pub program: String,
    pub adapter: String,
    /// 0 stands for every size.
    pub bytes: u64,
    pub iterations: u64,
    pub port: u16,
    pub more: Vec<String>,
}

impl Test {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args([
            "-F",
            "--report_gbits",
            &format!("--iters={}", self.iterations),
            &format!("--port={}", self.port),
        ]);
        command
            .arg(format!("--ib-dev={}", self.adapter))
            .args(&self.more);
        command.arg(if self.bytes == 0 {
            "--all".to_owned()
        } else {
            format!("--size={}", self.bytes)
        });
        command
    }

    pub fn serve(&self) -> Result<Tool> {
        Tool::start(&mut self.command())
    }

    /// Runs the client, and gives each size's figure. It tries again while the server `may_be_starting`.
    pub fn connect(
        &self,
        server: &str,
        deadline: Option<Instant>,
        mut may_be_starting: impl FnMut() -> bool,
    ) -> Result<Vec<(u64, f64)>> {
        loop {
            let mut client = Tool::start(self.command().args(["--", server]))?;
            match client.finish(deadline) {
                Err(_) if client.output().contains("Couldn't connect to") && may_be_starting() => {
                    std::thread::sleep(Duration::from_millis(100));
                }
                outcome => {
                    return self
                        .table(&outcome?)
                        .with_context(|| format!("{}'s output is not understood", self.program));
                }
            }
        }
    }

    fn is_bandwidth(&self) -> bool {
        self.program.ends_with("_bw")
    }

    pub fn quantity(&self) -> Quantity {
        if self.is_bandwidth() {
            Quantity("bandwidth", "GB/s", Higher)
        } else {
            Quantity("latency", "us", Lower)
        }
    }

    /// The mean at each size. The heading proves the column and its unit.
    fn table(&self, output: &str) -> Result<Vec<(u64, f64)>> {
        let (heading, scale) = if self.is_bandwidth() {
            ("average[Gb/sec]", 1.0 / 8.0)
        } else {
            ("t_avg[usec]", 1.0)
        };
        let mut lines = output
            .lines()
            .skip_while(|line| !line.trim_start().starts_with("#bytes"));
        let mut headings = lines
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .filter(|&word| word != "BW");
        let column = headings
            .position(|word| word == heading)
            .with_context(|| format!("it has no column {heading}"))?;
        let row = |line: &str| {
            let cells = Vec::from_iter(line.split_whitespace());
            Some((
                cells.first()?.parse().ok()?,
                cells.get(column)?.parse::<f64>().ok()? * scale,
            ))
        };
        let rows: Vec<(u64, f64)> = lines.filter_map(row).collect();
        ensure!(
            !rows.is_empty() && rows.iter().all(|row| row.1.is_normal()),
            "it has no figure"
        );
        Ok(rows)
    }
}
