//! A run with `--duration`, which reads the nodes' health between its intervals.

use analysis::health::{self, Weight};
use anyhow::Result;
use record::folder::Soak;
use record::{NodeInfo, Part};
use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;
use suite::execute::Execution;
use suite::plan::Step;

/// The nodes are loaded for so many times as long as they were last idle for a reading.
const WORK_PER_READING: u32 = 10;
const INTERVALS: u64 = 100;
const LONGEST_INTERVAL: u64 = 300;
const LONGEST_SOAK: u64 = 31 * 86_400;

/// Parses `--duration` into seconds.
pub fn duration(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "" | "s" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        "d" => 86_400.0,
        _ => 0.0,
    };
    let seconds = (unit * number.trim().parse::<f64>().unwrap_or(0.0)).round() as u64;
    if !(1..=LONGEST_SOAK).contains(&seconds) {
        return Err("expected a time such as 90s, 30m, 12h or 2d, of up to 31 days");
    }
    Ok(seconds)
}

/// The seconds that each benchmark gets at a time.
pub fn interval(duration: u64) -> u64 {
    (duration / INTERVALS).clamp(1, LONGEST_INTERVAL)
}

/// A finding that is not new: its check, part and component.
type Known = HashSet<(&'static str, Part, String)>;

/// Reads each node, and adds what is wrong now and was not before.
fn read_health(execution: &Execution, known: &mut Known, soak: &mut Soak) -> Result<()> {
    let judge = |node: usize, now: &NodeInfo| {
        let first = execution.fleet.infos[node].as_ref();
        health::judge(&execution.hosts[node].name, now, first, None).findings
    };
    let by_node = super::health::read_after(execution, judge)?;
    for finding in by_node.into_iter().flatten() {
        let key = (
            finding.check.name,
            finding.part.clone(),
            finding.component.clone(),
        );
        if finding.check.weight == Weight::Fault && known.insert(key) {
            let mut suspect = finding.suspect();
            suspect.evidence = format!("by {}, {}", record::now(), suspect.evidence);
            soak.suspects.push(suspect);
        }
    }
    Ok(())
}

/// Runs the steps in turn, and says whether that lasted as long as was asked.
pub fn run(execution: &Execution, steps: &[Step], asked_seconds: u64) -> Result<bool> {
    let folder = execution.folder;
    let save =
        |soak: &Soak| folder.write(Path::new(Soak::FILE), &serde_json::to_string_pretty(soak)?);
    let mut soak = Soak::read(folder.path())?.unwrap_or_default();
    soak.asked_seconds = asked_seconds;
    save(&soak)?;

    let mut known = Known::new();
    for (host, info) in execution.hosts.iter().zip(&execution.fleet.infos) {
        for finding in info
            .iter()
            .flat_map(|info| health::judge(&host.name, info, None, None).findings)
        {
            known.insert((finding.check.name, finding.part, finding.component));
        }
    }
    let before = soak.seconds;
    let mut next_reading = Instant::now();
    execution.run_in_cycles(steps, asked_seconds as f64 - before, |seconds| {
        soak.seconds = before + seconds;
        if Instant::now() >= next_reading || soak.seconds >= asked_seconds as f64 {
            let began = Instant::now();
            read_health(execution, &mut known, &mut soak)?;
            next_reading = began + WORK_PER_READING * began.elapsed();
        }
        save(&soak)
    })?;
    Ok(soak.seconds >= asked_seconds as f64)
}

#[cfg(test)]
#[test]
fn durations_have_units() {
    for (text, seconds) in [
        ("90", 90),
        ("90s", 90),
        ("30 min", 1800),
        ("1.5H", 5400),
        ("2d", 172_800),
    ] {
        assert_eq!(duration(text), Ok(seconds));
    }
    for text in ["", "h", "0", "-1h", "12x", "32d", "nan", "1h30m"] {
        assert!(duration(text).is_err(), "{text}");
    }
}
