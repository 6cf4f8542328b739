//! The rules for counters.

use super::{Case, Outcome};
use record::health::{Counters, Key};

/// So many of a part's counters are named.
const COUNTERS_SHOWN: usize = 3;

/// InfiniBand's error counters have 16, 8 or 4 bits, and stop at their top.
fn top(counter: &str) -> Option<u64> {
    match counter {
        "symbol_error" | "port_rcv_errors" | "port_xmit_discards" => Some(65535),
        "port_rcv_remote_physical_errors" => Some(65535),
        "link_error_recovery" | "link_downed" => Some(255),
        "local_link_integrity_errors" | "excessive_buffer_overrun_errors" => Some(15),
        _ => None,
    }
}

fn first_few(mut texts: Vec<String>) -> String {
    if texts.len() > COUNTERS_SHOWN {
        let more = texts.len() - COUNTERS_SHOWN;
        texts.truncate(COUNTERS_SHOWN);
        texts.push(format!("and {more} more"));
    }
    texts.join(", ")
}

fn list(counters: &Counters) -> String {
    let texts = counters
        .iter()
        .map(|(name, count)| format!("{name} is at {count}"));
    first_few(texts.collect())
}

pub fn never(case: &Case, check: &str, key: Key) -> Outcome {
    match case.now.counters.get(&key) {
        None => Outcome::NotRead,
        Some(counters) if counters.is_empty() => Outcome::Good,
        Some(counters) => Outcome::Bad(format!("has {check}: {}", list(counters))),
    }
}

pub fn no_growth(case: &Case, check: &str, key: Key) -> Outcome {
    let Some(now) = case.now.counters.get(&key) else {
        return Outcome::NotRead;
    };
    let earlier = case.earlier.and_then(|part| part.counters.get(&key));
    if let Some(earlier) = earlier {
        let mut grown = Vec::new();
        for (name, &count) in now {
            let before = earlier.get(name).copied().unwrap_or(0);
            if count > before {
                grown.push(format!("{name} grew from {before} to {count}"));
            }
        }
        if !grown.is_empty() {
            return Outcome::Bad(format!("has new {check}: {}", first_few(grown)));
        }
    }

    let mut stopped = now.clone();
    stopped.retain(|name, count| top(name) == Some(*count));
    if !stopped.is_empty() {
        return Outcome::Warning(format!(
            "has counters that have stopped at their top, and hide growth: {}; perfquery -R \
             clears them",
            list(&stopped)
        ));
    }
    let was_cleared = |(name, count): (&String, &u64)| now.get(name) < Some(count);
    match earlier {
        Some(earlier) if earlier.iter().any(was_cleared) => {
            Outcome::CannotTell("the counters were cleared in between")
        }
        _ if !now.is_empty() => Outcome::Note(format!("has old {check}: {}", list(now))),
        Some(_) => Outcome::Good,
        None if case.is_first => Outcome::NotRead,
        None => Outcome::CannotTell("it was not read before"),
    }
}
