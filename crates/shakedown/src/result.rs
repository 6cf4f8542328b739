//! `shakedown result`.

use crate::print;
use analysis::rules::{DiagnosisRules, SummaryRules, generate_baseline};
use analysis::{Baseline, Cell, Data, Format, Table, peers, read_baseline};
use anyhow::{Context, Result};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use yaml::Node;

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
    /// A results-summary.jsonl, or a run's folder
    #[arg(short, long, value_name = "DATA")]
    data_file: PathBuf,
    /// Where to write [default: outputs/DATE_TIME]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Decimals, or significant digits below 1; 0 for all
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=17))]
    decimal_place_value: u8,
}

/// How far on the bad side of its peers a part must be.
#[derive(clap::Args)]
pub struct Strictness {
    /// The least shortfall from its peers that makes a part a suspect, as 5% or 0.05
    #[arg(long, value_name = "SHARE", default_value = "5%", value_parser = getranks::text::share)]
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
    /// The values that variance rules compare with
    #[arg(short, long, value_name = "BASELINE", requires = "rule_file")]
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
    #[arg(long, value_name = "FORMAT", default_value = "md", ignore_case = true, value_parser = PossibleValuesParser::new(["excel", "md", "html"]).try_map(|name| Format::from_str(&name, true)))]
    output_file_format: Format,
}

#[derive(clap::Args)]
pub struct GenerateBaseline {
    #[command(flatten)]
    common: Common,
    /// The metrics, and how they are pooled (also -sr)
    #[arg(long, value_name = "RULES")]
    summary_rule_file: PathBuf,
    /// Leave out the values that these rules blame (also -dr)
    #[arg(long, value_name = "RULES")]
    diagnosis_rule_file: Option<PathBuf>,
    /// An earlier baseline, whose values stand
    #[arg(short, long, value_name = "BASELINE")]
    baseline_file: Option<PathBuf>,
}

/// The long form of SuperBench's two-letter flags, which clap cannot declare.
pub fn spell_out(argument: std::ffi::OsString) -> std::ffi::OsString {
    [
        ("-sr", "--summary-rule-file"),
        ("-dr", "--diagnosis-rule-file"),
    ]
    .iter()
    .find(|(short, _)| argument == *short)
    .map_or(argument, |(_, long)| long.into())
}

fn warn(warnings: &[String]) {
    warnings
        .iter()
        .for_each(|warning| eprintln!("shakedown: warning: {warning}"));
}

fn baseline(path: Option<&Path>) -> Result<Baseline> {
    path.map_or(Ok(Baseline::new()), read_baseline)
}

impl Common {
    fn data(&self) -> Result<Data> {
        Data::read(&self.data_file).inspect(|data| warn(&data.warnings))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let folder = self
            .output_dir
            .clone()
            .unwrap_or_else(suite::folder::fresh_path);
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        record::replace(&folder.join(name), bytes)?;
        eprintln!("shakedown: wrote {}", folder.join(name).display());
        Ok(())
    }

    /// A workbook also gets the data.
    fn write_tables(
        &self,
        stem: &str,
        format: Format,
        data: &Data,
        mut tables: Vec<Table>,
    ) -> Result<()> {
        tables.splice(..0, (format == Format::Excel).then(|| Table::of_data(data)));
        self.write(
            &format!("{stem}.{}", format.extension()),
            &format.write(&tables, self.decimal_place_value.into())?,
        )
    }
}

impl Diagnosis {
    /// Says whether there is a suspect.
    fn run(&self, warnings: &mut Vec<String>) -> Result<bool> {
        let rules = self
            .rule_file
            .as_deref()
            .map(|path| DiagnosisRules::read(&Node::read(path)?))
            .transpose()?;
        let data = self.common.data()?;
        let write = |table| {
            self.common.write_tables(
                "diagnosis_summary",
                self.output_file_format.unwrap_or(Format::Excel),
                &data,
                vec![table],
            )
        };
        let Some(rules) = rules else {
            let verdict = peers::diagnose(&data, self.strictness.tolerance);
            print(&verdict);
            if self.output_file_format.is_some() || self.common.output_dir.is_some() {
                write(verdict.table())?;
            }
            return Ok(!verdict.is_clean());
        };
        let table = rules.diagnose(
            &data,
            &baseline(self.baseline_file.as_deref())?,
            self.output_all,
            warnings,
        )?;
        let defective = Vec::from_iter(table.rows.iter().filter_map(|row| match &row[..] {
            [Cell::Text(node), verdict, ..] if *verdict != Cell::Truth(true) => Some(node),
            _ => None,
        }));
        let (count, nodes) = (defective.len(), getranks::hostlist::fold(defective));
        print(format_args!(
            "{count} of {} nodes are defective{}{nodes}\n",
            data.nodes.len(),
            if count > 0 { ": " } else { "" }
        ));
        write(table).map(|()| count > 0)
    }
}

pub fn run(command: &Command) -> Result<ExitCode> {
    let (mut warnings, mut has_failed) = (Vec::new(), false);
    match command {
        Command::Diagnosis(flags) => {
            has_failed = flags.run(&mut warnings)? && flags.strictness.strict
        }
        Command::Summary(Summary {
            common,
            rule_file,
            output_file_format: format,
        }) => {
            let (rules, data) = (SummaryRules::read(&Node::read(rule_file)?)?, common.data()?);
            let tables = rules.summarise(&data, &mut warnings);
            common.write_tables(
                "results-summary",
                *format,
                &data,
                if *format == Format::Excel {
                    vec![SummaryRules::joined(tables)]
                } else {
                    tables
                },
            )?;
        }
        Command::GenerateBaseline(GenerateBaseline {
            common,
            summary_rule_file,
            diagnosis_rule_file,
            baseline_file,
        }) => {
            let summary = SummaryRules::read(&Node::read(summary_rule_file)?)?;
            let diagnosis = diagnosis_rule_file
                .as_deref()
                .map(|path| DiagnosisRules::read(&Node::read(path)?))
                .transpose()?;
            let (old, digits) = (
                baseline(baseline_file.as_deref())?,
                common.decimal_place_value.into(),
            );
            let new = generate_baseline(
                &common.data()?,
                &summary,
                diagnosis.as_ref(),
                &old,
                digits,
                &mut warnings,
            );
            common.write(
                "baseline.json",
                (serde_json::to_string_pretty(&new)? + "\n").as_bytes(),
            )?;
        }
    }
    warn(&warnings);
    Ok(ExitCode::from(u8::from(has_failed)))
}
