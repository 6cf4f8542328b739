//! `shakedown result`.

use crate::{exit_status, print, warn};
use analysis::rules::{Baseline, DiagnosisRules, SummaryRules, generate_baseline};
use analysis::{Results, Table, health, peers};
use anyhow::{Context, Result, ensure};
use base::yaml::Node;
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use record::superbench::{self, SUMMARY_FILE};
use report::Format;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// A diagnosis's table has at most so many columns before those of the metrics.
const VERDICT_COLUMNS: usize = 5;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Name the faulty parts: against their peers, or by SuperBench's rules
    Diagnosis(Diagnosis),
    /// Write statistics over the nodes
    Summary(Summary),
    /// Write a baseline from a fleet's results
    GenerateBaseline(GenerateBaseline),
}

#[derive(clap::Args)]
struct Common {
    /// A results-summary.jsonl, or a run's folder; without rules, also any folder of records or
    /// of NODE/sys_info.json
    #[arg(short, long, value_name = "DATA")]
    data_file: PathBuf,
    /// Where to write [default: outputs/DATE_TIME]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Decimals, or significant digits below 1; 0 for all
    #[arg(long, value_name = "N", default_value_t = 2)]
    #[arg(value_parser = clap::value_parser!(u8).range(0..=17))]
    decimal_place_value: u8,
}

/// How far on the bad side of its peers a part must be.
#[derive(clap::Args)]
pub struct Strictness {
    /// The least shortfall from its peers that makes a part a suspect, as 5% or 0.05
    #[arg(long, value_name = "SHARE", default_value = "5%", value_parser = base::text::share)]
    pub tolerance: f64,
    /// Exit with status 1 when there is a suspect
    #[arg(long)]
    pub strict: bool,
}

#[derive(clap::Args)]
pub struct Diagnosis {
    #[command(flatten)]
    common: Common,
    /// SuperBench's diagnosis rules [default: none; each part is compared with its peers]
    #[arg(short, long, value_name = "RULES")]
    rule_file: Option<PathBuf>,
    /// The values that variance rules compare with; without rules, a baseline of health
    #[arg(short, long, value_name = "BASELINE")]
    baseline_file: Option<PathBuf>,
    /// Write every node and all its values
    #[arg(long, requires = "rule_file")]
    output_all: bool,
    /// [default: excel; without rules, a file is written only when this or --output-dir is given]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    output_file_format: Option<Format>,
    #[command(flatten)]
    strictness: Strictness,
}

#[derive(clap::Args)]
pub struct Summary {
    #[command(flatten)]
    common: Common,
    /// SuperBench's summary rules
    #[arg(short, long, value_name = "RULES")]
    rule_file: PathBuf,
    #[arg(long, value_name = "FORMAT", default_value = "md", ignore_case = true)]
    #[arg(value_parser = summary_formats())]
    output_file_format: Format,
}

/// A parser for the formats that a summary can have.
fn summary_formats() -> impl TypedValueParser<Value = Format> {
    let ignore_case = true;
    PossibleValuesParser::new(["excel", "md", "html"])
        .try_map(move |name| Format::from_str(&name, ignore_case))
}

#[derive(clap::Args)]
pub struct GenerateBaseline {
    #[command(flatten)]
    common: Common,
    /// The metrics, and how they are pooled (also -sr) [default: none; the baseline is of the
    /// nodes' health]
    #[arg(long, value_name = "RULES")]
    summary_rule_file: Option<PathBuf>,
    /// Leave out the values that these rules blame (also -dr)
    #[arg(long, value_name = "RULES", requires = "summary_rule_file")]
    diagnosis_rule_file: Option<PathBuf>,
    /// An earlier baseline, whose values stand
    #[arg(short, long, value_name = "BASELINE", requires = "summary_rule_file")]
    baseline_file: Option<PathBuf>,
}

/// The long form of SuperBench's two-letter flags, which clap cannot declare.
pub fn spell_out(argument: OsString) -> OsString {
    match argument.to_str() {
        Some("-sr") => "--summary-rule-file".into(),
        Some("-dr") => "--diagnosis-rule-file".into(),
        _ => argument,
    }
}

fn read_baseline(path: Option<&Path>) -> Result<Baseline> {
    match path {
        Some(path) => superbench::read_baseline(path),
        None => Ok(Baseline::new()),
    }
}

fn read_diagnosis_rules(path: &Path) -> Result<DiagnosisRules> {
    Ok(DiagnosisRules::read(&Node::read(path)?)?)
}

/// Refuses, before any work, a format that cannot hold every value of every node.
fn require_room_for_all(
    format: Format,
    summary: &superbench::Summary,
    instead: Format,
) -> Result<()> {
    let values = summary.rows.iter().map(Vec::len).sum();
    format.require_room(
        summary.nodes.len(),
        VERDICT_COLUMNS + summary.metrics.len(),
        values,
        instead,
    )
}

impl Common {
    fn read_summary(&self) -> Result<superbench::Summary> {
        let summary = superbench::Summary::read(&self.data_file)?;
        for warning in &summary.warnings {
            warn(warning);
        }
        Ok(summary)
    }

    /// A summary's figures, and the nodes' readings if it lies in its run's folder.
    fn read_summary_with_health(&self) -> Result<Results> {
        let mut results = Results::from_summary(&self.read_summary()?);
        if self.data_file.ends_with(SUMMARY_FILE)
            && let Some(folder) = self.data_file.parent()
            && let Ok(request) = record::folder::Request::read(folder)
        {
            for error in results.read_descriptions(folder, &request.hosts) {
                warn(format_args!("{error:#}"));
            }
        }
        Ok(results)
    }

    fn write_baseline(&self, baseline: &impl serde::Serialize) -> Result<()> {
        self.write("baseline.json", |file| {
            serde_json::to_writer_pretty(&mut *file, baseline)?;
            writeln!(file)
        })
    }

    fn write(
        &self,
        name: &str,
        contents: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let folder = self
            .output_dir
            .clone()
            .unwrap_or_else(record::folder::fresh_path);
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        record::replace_with(&folder.join(name), contents)?;
        eprintln!("shakedown: wrote {}", folder.join(name).display());
        Ok(())
    }

    fn write_tables(
        &self,
        stem: &str,
        format: Format,
        tables: &[Table],
        instead: Format,
    ) -> Result<()> {
        for table in tables {
            format.require_room_for(table, instead)?;
        }
        let name = format!("{stem}.{}", format.extension());
        self.write(&name, |file| {
            format.write(tables, self.decimal_place_value.into(), file)
        })
    }
}

impl Diagnosis {
    fn format(&self) -> Format {
        self.output_file_format.unwrap_or(Format::Excel)
    }

    /// A workbook gets the data too, where there is a summary.
    fn write(&self, table: Table, summary: Option<&superbench::Summary>) -> Result<()> {
        let mut tables = vec![table];
        if let Some(summary) = summary
            && self.format() == Format::Excel
        {
            tables.insert(0, Table::of_summary(summary, &[]));
        }
        self.common
            .write_tables("diagnosis_summary", self.format(), &tables, Format::Jsonl)
    }

    /// Says whether anything is wrong.
    fn against_peers(&self) -> Result<bool> {
        let path = &self.common.data_file;
        let writes_file = self.output_file_format.is_some() || self.common.output_dir.is_some();
        let has_summary = !path.is_dir() || path.join(SUMMARY_FILE).exists();
        let mut for_workbook = None;
        if writes_file && has_summary && self.format() == Format::Excel {
            let summary = superbench::Summary::read(path)?;
            require_room_for_all(Format::Excel, &summary, Format::Jsonl)?;
            for_workbook = Some(summary);
        }

        let tolerance = self.strictness.tolerance;
        let is_folder = record::folder::holds_run(path) || !has_summary;
        let mut results = if is_folder {
            Results::read(path)?
        } else {
            self.common.read_summary_with_health()?
        };
        if let Some(file) = &self.baseline_file {
            results.health_baseline = Some(health::Baseline::read(file)?);
            ensure!(
                !results.infos.is_empty(),
                "{} has no sys_info.json to compare with the baseline; figures need --rule-file",
                path.display()
            );
        }
        let verdict = if is_folder {
            peers::diagnose_folder(path, &results, tolerance)?
        } else {
            peers::diagnose(&results, tolerance)
        };
        print(&verdict);
        if writes_file {
            self.write(verdict.table(), for_workbook.as_ref())?;
        }
        Ok(!verdict.is_clean())
    }

    /// Says whether a node is defective.
    fn by_rules(&self, rule_file: &Path, warnings: &mut Vec<String>) -> Result<bool> {
        let rules = read_diagnosis_rules(rule_file)?;
        let summary = self.common.read_summary()?;
        if self.output_all || self.format() == Format::Excel {
            require_room_for_all(self.format(), &summary, Format::Jsonl)?;
        }
        let baseline = read_baseline(self.baseline_file.as_deref())?;
        let diagnosis = rules.diagnose(&summary, &baseline, self.output_all, warnings)?;

        let count = diagnosis.defective.len();
        let mut line = format!("{count} of {} nodes are defective", summary.nodes.len());
        if count > 0 {
            line += &format!(": {}", base::hostlist::fold(diagnosis.defective));
        }
        print(format_args!("{line}\n"));
        self.write(diagnosis.table, Some(&summary))?;
        Ok(count > 0)
    }
}

impl Summary {
    fn run(&self, warnings: &mut Vec<String>) -> Result<()> {
        let format = self.output_file_format;
        let rules = SummaryRules::read(&Node::read(&self.rule_file)?)?;
        let summary = self.common.read_summary()?;
        if format == Format::Excel {
            require_room_for_all(format, &summary, Format::Md)?;
        }
        let mut tables = rules.summarise(&summary, warnings);
        if format == Format::Excel {
            tables = vec![
                Table::of_summary(&summary, &[]),
                SummaryRules::joined(tables),
            ];
        }
        self.common
            .write_tables("results-summary", format, &tables, Format::Md)
    }
}

impl GenerateBaseline {
    fn of_health(&self, warnings: &mut Vec<String>) -> Result<()> {
        let path = &self.common.data_file;
        ensure!(
            path.is_dir(),
            "{}: a baseline of figures needs --summary-rule-file, and one of health needs a run's \
             folder",
            path.display()
        );
        let results = Results::read(path)?;
        let baseline = health::Baseline::of(results.infos.values())
            .with_context(|| path.display().to_string())?;
        for tie in baseline.kinds.values().flat_map(|norm| &norm.ties) {
            warnings.push(format!("the {tie} is left out: no value is the commonest"));
        }
        self.common.write_baseline(&baseline)
    }

    fn of_figures(&self, rule_file: &Path, warnings: &mut Vec<String>) -> Result<()> {
        let summary_rules = SummaryRules::read(&Node::read(rule_file)?)?;
        let diagnosis_rules = self
            .diagnosis_rule_file
            .as_deref()
            .map(read_diagnosis_rules)
            .transpose()?;
        let old = read_baseline(self.baseline_file.as_deref())?;
        let summary = self.common.read_summary()?;
        let digits = self.common.decimal_place_value.into();
        let new = generate_baseline(
            &summary,
            &summary_rules,
            diagnosis_rules.as_ref(),
            &old,
            digits,
            warnings,
        );
        self.common.write_baseline(&new)
    }
}

pub fn run(command: &Command) -> Result<ExitCode> {
    let mut warnings = Vec::new();
    let mut has_failed = false;
    match command {
        Command::Diagnosis(flags) => {
            let found_fault = match &flags.rule_file {
                Some(rule_file) => flags.by_rules(rule_file, &mut warnings)?,
                None => flags.against_peers()?,
            };
            has_failed = found_fault && flags.strictness.strict;
        }
        Command::Summary(flags) => flags.run(&mut warnings)?,
        Command::GenerateBaseline(flags) => match &flags.summary_rule_file {
            Some(rule_file) => flags.of_figures(rule_file, &mut warnings)?,
            None => flags.of_health(&mut warnings)?,
        },
    }
    for warning in &warnings {
        warn(warning);
    }
    Ok(exit_status(has_failed))
}
