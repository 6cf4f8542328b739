//! nvbandwidth: NVIDIA's own program, whose matrices become figures under SuperBench's names.

use crate::tool::Tool;
use crate::{Benchmark, Run};
use anyhow::{Context, Result, bail, ensure};
use declare::figure::BANDWIDTH;
use declare::parameter::{Kind, positive, switch};
use declare::{Declaration, Figure, Form, Needs, Node, Parameter, Settings};
use record::{Better, NodeInfo};
use std::process::Command;

const LATENCY: Figure = Figure::new("latency", "ns", Better::Lower);

pub const NVBANDWIDTH: Benchmark = Benchmark {
    declaration: Declaration {
        name: "nvbandwidth",
        about: "NVIDIA's nvbandwidth, if it is installed",
        figures: &[BANDWIDTH, LATENCY],
        needs: Needs::hardware(lacks),
        seconds: |_| 60.0,
        form: Form::Node(Node::new(PARAMETERS)),
    },
    run,
};

const PARAMETERS: &[Parameter] = &[
    positive("buffer_size", "64", "MiB in a copy"),
    Parameter::new(
        "test_cases",
        Kind::Form(r"[a-z]\w*", "a name from nvbandwidth -l"),
        "",
        "by default all",
    )
    .list(),
    positive("num_loops", "3", "samples of each"),
    switch("skip_verification", "do not check the data"),
    switch("disable_affinity", "do not bind to a GPU's CPUs"),
    switch("use_mean", "give the mean, and not the median"),
];

fn lacks(settings: &Settings, node: &NodeInfo) -> Option<String> {
    super::lacks(settings, node).or_else(|| node.lacks_tool("nvbandwidth"))
}

/// One number of a matrix, or its sum.
pub struct Reading {
    name: String,
    pub value: f64,
    kind: Figure,
}

/// What the program printed.
#[derive(Default)]
pub struct Output {
    pub figures: Vec<Reading>,
    /// The tests that it started.
    started: Vec<String>,
    /// How many tests this machine cannot do. It does not say which.
    waived: usize,
}

/// The matrix that is being read.
struct Matrix {
    kind: Figure,
    /// What its rows and its columns are of: `cpu` or `gpu`.
    rows_of: String,
    columns_of: String,
    columns: Vec<String>,
}

impl Matrix {
    /// Reads a title such as `memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)`.
    fn titled(line: &str) -> Option<Self> {
        let marked = |mark| {
            let word = line
                .split_whitespace()
                .find_map(|word| word.strip_suffix(mark));
            word.map(str::to_lowercase)
        };
        Some(Self {
            kind: if line.contains("bandwidth") {
                BANDWIDTH
            } else {
                LATENCY
            },
            rows_of: marked("(row)")?,
            columns_of: marked("(column)")?,
            columns: Vec::new(),
        })
    }

    fn ending(&self) -> &'static str {
        if self.kind == BANDWIDTH { "bw" } else { "lat" }
    }
}

fn number(word: &str) -> Result<f64> {
    match word.parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(value),
        _ => bail!("{word} is not a number"),
    }
}

impl Output {
    pub fn parse(text: &str) -> Result<Self> {
        let mut output = Self::default();
        let mut test = "";
        let mut matrix = None;
        for (line_number, line) in (1..).zip(text.lines()) {
            let line = line.trim();
            if let Some(name) = line.strip_prefix("Running ") {
                test = name.trim_end_matches('.');
                output.started.push(test.to_owned());
                matrix = None;
            } else if line.starts_with("Waiv") {
                output.waived += 1;
            } else if line.starts_with("ERROR") {
                bail!("nvbandwidth says {line}");
            } else if let Some(titled) = Matrix::titled(line) {
                matrix = Some(titled);
            } else if let Some(open) = &mut matrix {
                let place = || format!("line {line_number} of nvbandwidth's output");
                output.add_line(test, open, line).with_context(place)?;
                // As in SuperBench, a test's figures end with its first sum.
                if line.starts_with("SUM") {
                    matrix = None;
                }
            }
        }
        Ok(output)
    }

    fn add_line(&mut self, test: &str, matrix: &mut Matrix, line: &str) -> Result<()> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let ending = matrix.ending();
        if let ["SUM", _, sum] = words[..] {
            self.figures.push(Reading {
                name: format!("{test}_sum_{ending}"),
                value: number(sum)?,
                kind: matrix.kind,
            });
        } else if !line.starts_with(|first: char| first.is_ascii_digit()) {
            return Ok(());
        } else if matrix.columns.is_empty() {
            matrix.columns = words.iter().map(|&word| word.to_owned()).collect();
        } else {
            ensure!(
                words.len() == 1 + matrix.columns.len(),
                "a row does not fit the columns"
            );
            let row = format!("{}{}", matrix.rows_of, words[0]);
            for (column, &word) in matrix.columns.iter().zip(&words[1..]) {
                if word != "N/A" {
                    let name = format!("{test}_{row}_{}{column}_{ending}", matrix.columns_of);
                    self.figures.push(Reading {
                        name,
                        value: number(word)?,
                        kind: matrix.kind,
                    });
                }
            }
        }
        Ok(())
    }
}

fn run(run: &mut Run) -> Result<()> {
    let settings = run.settings;
    let mut command = Command::new("nvbandwidth");
    for (flag, parameter) in [
        ("--bufferSize", "buffer_size"),
        ("--testSamples", "num_loops"),
    ] {
        command
            .arg(flag)
            .arg(settings.get::<u64>(parameter).to_string());
    }
    for (flag, parameter) in [
        ("--skipVerification", "skip_verification"),
        ("--disableAffinity", "disable_affinity"),
        ("--useMean", "use_mean"),
    ] {
        if settings.get(parameter) {
            command.arg(flag);
        }
    }
    let tests: Vec<String> = settings.get("test_cases");
    if !tests.is_empty() {
        command.arg("--testcase").args(&tests);
    }

    let output = Output::parse(&Tool::start(&mut command)?.finish(None)?)?;
    ensure!(
        !output.figures.is_empty() || output.waived > 0,
        "nvbandwidth printed no figure"
    );
    for test in tests.iter().filter(|test| !output.started.contains(test)) {
        ensure!(output.waived > 0, "nvbandwidth did not run {test}");
        run.skip(test, "nvbandwidth waived it on this machine");
    }
    if tests.is_empty() && output.waived > 0 {
        let tests = format!("{} tests", output.waived);
        run.skip(&tests, "nvbandwidth waived them on this machine");
    }
    for Reading { name, value, kind } in output.figures {
        run.figure(&name, value, kind);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    #[test]
    fn any_text_gives_finite_figures_or_an_error() {
        let pieces = [
            "Running a.\n",
            "CPU(row) -> GPU(column) bandwidth\n",
            "GPU(row) GPU(column)\r\n",
            "SUM",
            "SUM a ",
            "0",
            " 1",
            " 2.5",
            " N/A",
            " nan",
            " 1e999",
            "\n",
            "\n",
            "Waived:\n",
            "é",
            "(row)",
        ];
        let mut rng = StdRng::seed_from_u64(1);
        let mut figures = 0;
        for _ in 0..20_000 {
            let mut text = String::new();
            for _ in 0..rng.random_range(0..20) {
                text += pieces.choose(&mut rng).unwrap();
            }
            if let Ok(output) = Output::parse(&text) {
                assert!(
                    output.figures.iter().all(|one| one.value.is_finite()),
                    "{text}"
                );
                figures += output.figures.len();
            }
        }
        assert!(figures > 0);
    }
}
