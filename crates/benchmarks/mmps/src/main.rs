//! Millions of messages a second at a reference node. They are empty, unless sizes are given.

mod declaration;

use declaration::{DECLARATION, Flags};
use getranks::{Rank, Star, StarUse};
use harness::survey::{self, AtEachNode, Survey};
use harness::{Budget, Common, Direction, Job, Result, Root, Timing, Traffic, Unit, refuse};
use record::{Fields, Measurement, fields};
use serde::{Deserialize, Serialize};

const WINDOWS: [usize; 7] = [1, 2, 4, 8, 16, 32, 64];
const MOST_NEIGHBORS: usize = 3;
/// The requests that one rank may have in flight each way.
const MOST_REQUESTS: usize = 1 << 16;
/// The default time for one row, and for all rows together.
const ROW_SECONDS: f64 = 1.5;
const TABLE_SECONDS: f64 = 14.0;
/// The time for a trial of one window.
const TRIAL_SECONDS: f64 = 0.04;

/// What the search does not vary.
#[derive(Clone, Copy)]
struct Messages {
    bytes: usize,
    direction: Direction,
}

#[derive(Clone, Copy)]
struct Setting {
    messages: Messages,
    ppn: usize,
    xnbors: usize,
    window: usize,
}

/// The values of PPN, XNBORS and WIN to try.
#[derive(Serialize, Deserialize)]
struct Candidates {
    ppns: Vec<usize>,
    neighbor_counts: Vec<usize>,
    windows: Vec<usize>,
}

/// Every rank gets the same value. Only rank 0's figure names the hosts.
#[derive(Clone)]
struct Row {
    setting: Setting,
    figure: Measurement,
}

struct Search<'a> {
    survey: &'a Survey,
    candidates: &'a Candidates,
    messages: Messages,
    /// For one row.
    budget: Budget,
}

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    job.use_format(&flags.output);
    job.use_device(common)?;
    let survey = Survey::open(job, StarUse::Mmps)?;
    let candidates = job.decide(|_| candidates(flags, survey.star()))?;
    let sizes = common.sizes_or(&[0]);
    let direction = Direction::from_flag(flags.unidirectional);
    let bytes = sizes.iter().copied().max().unwrap_or(0);
    let heaviest = candidates.greatest(Messages { bytes, direction });
    job.decide(|root| {
        let pairs = heaviest.pairs(survey.star());
        heaviest.traffic().require_memory(root, &pairs)
    })?;
    if let Some(root) = job.root() {
        survey.introduce(root);
    }

    let row_count = candidates.ppns.len() * candidates.neighbor_counts.len();
    for &bytes in &sizes {
        if let Some(root) = job.root()
            && (sizes != [0] || flags.unidirectional)
        {
            root.note_beside_line(format_args!("{}, msize {bytes}", direction.name()));
        }
        let search = Search {
            survey: &survey,
            candidates: &candidates,
            messages: Messages { bytes, direction },
            budget: common.budget(ROW_SECONDS.min(TABLE_SECONDS / row_count as f64)),
        };
        let mut rows = Vec::new();
        for &ppn in &candidates.ppns {
            rows.extend(search.table(job, ppn)?);
        }
        if flags.every_node {
            let setting = best(&rows).setting;
            let figures = survey::at_each_node(job, common, setting.traffic(), &setting)?;
            if let Some(root) = job.root() {
                survey::publish(root, figures, "mmps", "");
            }
        }
    }
    Ok(())
}

impl Messages {
    /// Adds them to a figure's parameters. ALCF's are empty and go both ways, and the names of its
    /// figures say neither.
    fn add_to(self, params: &mut Fields) {
        if self.bytes > 0 {
            params.extend(fields! {"size": self.bytes});
        }
        if self.direction == Direction::OneWay {
            params.extend(fields! {"direction": "out"});
        }
    }
}

impl Candidates {
    /// The setting that takes the most buffers.
    fn greatest(&self, messages: Messages) -> Setting {
        let last = |values: &[usize]| values[values.len() - 1];
        Setting {
            messages,
            ppn: last(&self.ppns),
            xnbors: last(&self.neighbor_counts),
            window: last(&self.windows),
        }
    }
}

fn candidates(flags: &Flags, star: &Star) -> Result<Candidates> {
    let ranks = star.reference.len();
    let partners = star.partner_ranks();
    let ppns = match flags.ppn {
        Some(ppn) if ppn > ranks => {
            refuse!("--ppn {ppn}: the reference has only {ranks} of the job's ranks")
        }
        Some(ppn) => vec![ppn],
        None => {
            let powers = (0..).map(|power| 1 << power);
            powers
                .take_while(|&ppn| ppn < ranks)
                .chain([ranks])
                .collect()
        }
    };
    let neighbor_counts = match flags.xnbors {
        Some(xnbors) if xnbors > partners => refuse!(
            "--xnbors {xnbors}: only {partners} of the job's ranks can be partners of the reference"
        ),
        Some(xnbors) => vec![xnbors],
        None => (1..=partners.min(MOST_NEIGHBORS)).collect(),
    };
    let windows = match flags.window {
        Some(window) => vec![window],
        None => WINDOWS.to_vec(),
    };
    let requests = neighbor_counts[neighbor_counts.len() - 1] * windows[windows.len() - 1];
    if requests > MOST_REQUESTS {
        refuse!(
            "--xnbors and --window ask for {requests} messages in flight from a rank; the limit is \
             {MOST_REQUESTS}"
        );
    }
    Ok(Candidates {
        ppns,
        neighbor_counts,
        windows,
    })
}

fn best(rows: &[Row]) -> &Row {
    let by_rate = |a: &&Row, b: &&Row| a.figure.value.total_cmp(&b.figure.value);
    rows.iter().max_by(by_rate).expect("there is a row")
}

impl Search<'_> {
    /// Measures and prints the rows for one number of ranks, and then the best of them.
    fn table(&self, job: &mut Job, ppn: usize) -> Result<Vec<Row>> {
        if let Some(root) = job.root() {
            root.line("PPN   XNBORS   WIN   MMPS\n-------------------------");
        }
        let mut rows = Vec::new();
        for &xnbors in &self.candidates.neighbor_counts {
            // The winner is measured afresh, so that the search's luck is not in its figure.
            let setting = self.best_window(job, ppn, xnbors)?;
            let row = self.measure(job, setting, self.budget)?;
            if let Some(root) = job.root() {
                let window = setting.window;
                root.publish(row.figure.clone(), |figure| {
                    format!("{ppn:3}   {xnbors:6}   {window:3}   {:.2}", figure.value)
                });
            }
            rows.push(row);
        }

        // The greatest of several rows owes something to luck too.
        let mut winner = best(&rows).clone();
        if rows.len() > 1 {
            winner = self.measure(job, winner.setting, self.budget)?;
        }
        if let Some(root) = job.root() {
            let mut figure = winner.figure;
            figure.case = declaration::BEST.to_owned();
            figure.params = fields! {"ppn": ppn};
            self.messages.add_to(&mut figure.params);
            let rate = figure.value;
            root.line(format_args!("Max Mrate for ppn {ppn:3}: {rate:.2}"));
            if rows.iter().all(|row| rate < row.figure.value) {
                root.note_beside_line(format_args!(
                    "the best row gave {:.4}, and {rate:.4} when it was measured again, which is \
                     below every row",
                    best(&rows).figure.value
                ));
            }
            root.record.results.push(figure);
        }
        Ok(rows)
    }

    fn best_window(&self, job: &mut Job, ppn: usize, xnbors: usize) -> Result<Setting> {
        let with_window = |window| Setting {
            messages: self.messages,
            ppn,
            xnbors,
            window,
        };
        if let [window] = self.candidates.windows[..] {
            return Ok(with_window(window));
        }
        // Simulated time is dear, and has no noise to wait out.
        let budget = if harness::IS_SIMULATED {
            self.budget
        } else {
            self.budget.trial(TRIAL_SECONDS)
        };
        let mut trials = Vec::new();
        for &window in &self.candidates.windows {
            trials.push(self.measure(job, with_window(window), budget)?);
        }
        Ok(best(&trials).setting)
    }

    fn measure(&self, job: &mut Job, setting: Setting, budget: Budget) -> Result<Row> {
        let pairs = match job.root() {
            Some(_) => setting.pairs(self.survey.star()),
            None => Vec::new(),
        };
        let timing = setting.traffic().measure(job, budget, &pairs)?;
        let mut figure = setting.rate(declaration::ROW, &timing);
        if let Some(root) = job.root() {
            self.survey.describe(root, &pairs, &mut figure);
        }
        Ok(Row { setting, figure })
    }
}

impl Setting {
    fn traffic(&self) -> Traffic {
        Traffic {
            bytes: self.messages.bytes,
            window: self.window,
            direction: self.messages.direction,
        }
    }

    fn rate(&self, case: &str, timing: &Timing) -> Measurement {
        let messages = self.traffic().messages(self.ppn * self.xnbors);
        let params = fields! {"ppn": self.ppn, "xnbors": self.xnbors, "window": self.window};
        let mut figure = timing.figure(Unit::MessageRate(messages), case, params, Vec::new());
        figure.details = fields! {"setting": figure.params};
        self.messages.add_to(&mut figure.params);
        figure
    }
}

/// A node with fewer ranks or partners than the setting asks for uses those that it has.
impl AtEachNode for Setting {
    fn most_neighbors(&self, _: &Root) -> usize {
        self.xnbors
    }

    fn pairs(&self, star: &Star) -> Vec<[Rank; 2]> {
        star.fan_out(self.ppn, self.xnbors.min(star.partner_ranks()))
    }

    fn figure(&self, pairs: &[[Rank; 2]], timing: &Timing) -> Measurement {
        let ppn = survey::reference_ranks(pairs);
        let fitted = Self {
            ppn,
            xnbors: pairs.len() / ppn,
            ..*self
        };
        fitted.rate(declaration::EVERY_NODE, timing)
    }
}
