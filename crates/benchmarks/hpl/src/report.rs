//! The record, and the lines that scripts know from netlib's HPL.

use crate::declaration::{Flags, RATE, TIME};
use crate::laggard::{self, Pace};
use crate::problem::Problem;
use crate::solve::THRESHOLD;
use harness::Root;
use record::{Fields, Suspect, fields, json};

const RULE_WIDTH: usize = 80;

/// What came of one problem.
pub struct Solved {
    pub problem: Problem,
    /// The slowest rank's time to factor and solve.
    pub seconds: f64,
    pub residual: f64,
}

/// What came of them all.
#[derive(Default)]
pub struct Tally {
    passed: usize,
    failures: Vec<String>,
    /// It is `None` unless some run could be judged.
    suspects: Option<Vec<Suspect>>,
}

/// A number as C's `%e` prints it.
fn scientific(value: f64, digits: usize) -> String {
    let text = format!("{value:.digits$e}");
    match text
        .split_once('e')
        .map(|(head, tail)| (head, tail.parse::<i32>()))
    {
        Some((head, Ok(exponent))) => format!("{head}e{exponent:+03}"),
        _ => text.to_lowercase(),
    }
}

/// The settings that were asked for. Those that the program chose do not make it another figure.
fn asked(flags: &Flags, problem: &Problem) -> Fields {
    let mut params = Fields::new();
    let has_file = flags.input.is_some();
    if has_file || flags.n.is_some() {
        params.insert("n".to_owned(), json!(problem.n));
    }
    if has_file || flags.nb.is_some() {
        params.insert("nb".to_owned(), json!(problem.nb));
    }
    if has_file || flags.grid.is_some() {
        params.insert(
            "grid".to_owned(),
            json!(format!("{}x{}", problem.p, problem.q)),
        );
    }
    params
}

impl Tally {
    pub fn add(&mut self, root: &mut Root, flags: &Flags, solved: &Solved) {
        let Solved {
            problem,
            seconds,
            residual,
        } = *solved;
        let Problem { n, nb, p, q, .. } = problem;
        let passes = residual < THRESHOLD;
        let residual_text = scientific(residual, 8);
        root.line("=".repeat(RULE_WIDTH));
        if passes {
            self.passed += 1;
            root.line(
                "T/V                N    NB     P     Q               Time                 Gflops",
            );
            root.line("-".repeat(RULE_WIDTH));
            let mut figure = RATE.measured("HPL", problem.flops() / seconds / 1e9);
            figure.params = asked(flags, &problem);
            figure.hosts = root.layout().hosts().to_vec();
            figure.details = fields! {"n": n, "nb": nb, "p": p, "q": q, "seconds": seconds, "residual": residual};
            if flags.superbench {
                let rate = figure.value;
                figure.add_to_summary("throughput", rate);
            }
            // A look-ahead of one, and a right-looking panel that is halved down to four columns.
            let variant = if problem.is_column_major {
                "WC10R2L4"
            } else {
                "WR10R2L4"
            };
            root.publish(figure, |figure| {
                let rate = scientific(figure.value, 4);
                format!("{variant}{n:12} {nb:5} {p:5} {q:5} {seconds:18.2} {rate:>22}")
            });
            if flags.superbench {
                let time = root.record.results.push_mut(TIME.measured("HPL", seconds));
                time.add_to_summary("time", seconds);
            }
        } else {
            self.failures.push(format!(
                "with N = {n}, NB = {nb} on {p}x{q} it is {residual_text}, and must be below \
                 {THRESHOLD}; cpu-burn looks for the core or the memory"
            ));
        }
        root.line("-".repeat(RULE_WIDTH));
        let verdict = if passes { "PASSED" } else { "FAILED" };
        root.line(format_args!(
            "||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)= {residual_text:>16} ...... {verdict}"
        ));
    }

    /// Says which ranks held the run back. With `is_crowded`, some had no cores of their own.
    pub fn judge(&mut self, root: &mut Root, paces: &[Pace], tolerance: f64, is_crowded: bool) {
        let rates: Vec<f64> = paces.iter().map(Pace::rate).collect();
        let slowest = (0..rates.len()).min_by(|&a, &b| rates[a].total_cmp(&rates[b]));
        let slowest = slowest.expect("a job has a rank");
        if rates[slowest] > 0.0 {
            let note = format!(
                "each rank's own products: median {:.1} Gflop/s, least {:.1} (rank {slowest} on {})",
                laggard::usual(rates.iter().copied()),
                rates[slowest],
                root.layout().host_of(slowest)
            );
            root.note(note);
        }
        root.record.set_detail("product_rates", rates);
        let slow = if is_crowded {
            Err("ranks share cores")
        } else {
            laggard::slow_ranks(paces, tolerance)
        };
        match slow {
            Err(reason) => root.note(format_args!("cannot tell whether a rank is slow: {reason}")),
            Ok(slow) => {
                let known = self.suspects.get_or_insert_default();
                for suspect in laggard::suspects(root.layout(), paces, &slow) {
                    root.line(suspect.line());
                    if !known.iter().any(|other| other.part == suspect.part) {
                        known.push(suspect);
                    }
                }
            }
        }
    }

    pub fn conclude(self, root: &mut Root, flags: &Flags) {
        let (passed, failed) = (self.passed, self.failures.len());
        root.line("=".repeat(RULE_WIDTH));
        root.line(format_args!(
            "\nFinished {:6} tests with the following results:\n\
             {passed:15} tests completed and passed residual checks,\n\
             {failed:15} tests completed and failed residual checks,\n\
             {:15} tests skipped because of illegal input values.",
            passed + failed,
            0
        ));
        root.check("residual", self.failures.into_iter().next());
        if flags.superbench {
            root.record.add_fact("tests_pass", passed);
        }
        if let Some(suspects) = self.suspects {
            root.record.set_suspects(&suspects);
        }
    }
}
