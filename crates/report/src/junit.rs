//! The verdicts on a contract's limits, as JUnit's XML.

use analysis::accept::{Ruling, Verdict};
use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

/// A test case for each limit. An inconclusive one counts as a failure.
pub fn text(rulings: &[Ruling]) -> Result<String> {
    let mut suite = TestSuite::new("acceptance");
    for ruling in rulings {
        let mut status = match ruling.verdict {
            Verdict::Pass => TestCaseStatus::success(),
            _ => TestCaseStatus::non_success(NonSuccessKind::Failure),
        };
        status
            .set_type(ruling.verdict.name())
            .set_message(ruling.found.clone());
        let mut case = TestCase::new(format!("{}: {}", ruling.title(), ruling.limit), status);
        let mut lines = vec![ruling.found.clone()];
        lines.extend(crate::terminal::shortfall(ruling, usize::MAX));
        case.set_classname("acceptance")
            .set_system_out(lines.join("\n"));
        suite.add_test_case(case);
    }
    Ok(Report::new("shakedown").add_test_suite(suite).to_string()?)
}
