//! A run's last lines: a few figures of each benchmark, and the clauses that did not pass.

use analysis::accept::{Ruling, Verdict};
use analysis::results::Family;
use analysis::{Results, digits, percent};
use itertools::Itertools;
use record::Better;

const FIGURES_OF_A_BENCHMARK: usize = 4;
const MAX_LIST_CHARACTERS: usize = 400;
/// SuperBench's endings, and what people say.
const WORDS: [(&str, &str); 6] = [
    ("bw", "bandwidth"),
    ("lat", "latency"),
    ("flops", "rate"),
    ("iops", "rate"),
    ("numa", "NUMA"),
    ("gpu", "GPU"),
];

fn size_name(bytes: u64) -> String {
    for (unit, name) in [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")] {
        if bytes > 0 && bytes.is_multiple_of(unit) {
            return format!("{} {name}", bytes / unit);
        }
    }
    format!("{bytes} B")
}

fn plain_label(family: &Family) -> String {
    let figure = family.figures[0];
    let label = match &figure.family {
        Some(name) => name.clone(),
        None => figure.label_without("size"),
    };
    let plain = |word| {
        WORDS
            .iter()
            .find(|(short, _)| *short == word)
            .map_or(word, |(_, long)| *long)
    };
    let mut text = label.clone();
    // Only a name of SuperBench's kind is all in small letters.
    if !label.contains(char::is_uppercase) {
        text = label.split('_').map(plain).join(" ");
    }
    if let Some(bytes) = family.id.params.get("size").and_then(|size| size.as_u64()) {
        text += &format!(" at {}", size_name(bytes));
    }
    text
}

/// A latency is known by its smallest size, and a rate by its largest.
fn stands_for_its_sweep(family: &Family, all: &[Family]) -> bool {
    let Some(own) = family.figures[0].on_sweep() else {
        return true;
    };
    let mut sweeps = all.iter().filter_map(|other| other.figures[0].on_sweep());
    !sweeps.any(|other| {
        other.line == own.line
            && match family.better() {
                Better::Higher => other.bytes > own.bytes,
                Better::Lower => other.bytes < own.bytes,
            }
    })
}

fn row(family: &Family, benchmark: &str) -> [String; 5] {
    let typical = family.typical();
    let mut worst = String::new();
    if let [place, _, ..] = family.places[..] {
        let count = family.places.len();
        worst = format!(
            "{} on {}, of {count}",
            digits(place.value, 4),
            place.place.part.name()
        );
    }
    let unit = family.id.unit.clone() + &typical.context();
    [
        benchmark.to_owned(),
        plain_label(family),
        digits(typical.value, 4),
        unit,
        worst,
    ]
}

/// A table of the figures that say most.
pub fn figures(results: &Results) -> Vec<String> {
    let sound = results.figures.iter().filter(|figure| {
        figure.role.is_compared() && figure.samples.iter().any(|sample| sample.is_sound)
    });
    let families = Family::group(sound);
    let mut rows = Vec::new();
    for own in families.chunk_by(|a, b| a.id.benchmark == b.id.benchmark) {
        let shown = own
            .iter()
            .filter(|family| stands_for_its_sweep(family, own));
        let mut name = &*own[0].id.benchmark;
        for family in shown.take(FIGURES_OF_A_BENCHMARK) {
            rows.push(row(family, name));
            // Only the first row names the benchmark.
            name = "";
        }
    }
    if rows.is_empty() {
        return Vec::new();
    }
    let more = families.len() - rows.len();
    let has_places = rows.iter().any(|row| !row[4].is_empty());
    let header = if has_places {
        ["Median", "Worst"]
    } else {
        ["Value", ""]
    };
    rows.insert(
        0,
        ["Benchmark", "Figure", header[0], "Unit", header[1]].map(str::to_owned),
    );
    let rows: Vec<Vec<&str>> = rows
        .iter()
        .map(|row| row.iter().map(String::as_str).collect())
        .collect();
    let mut lines = crate::page::aligned(&rows, &[2]);
    if more > 0 {
        lines.push(format!("# and {more} more figures, in the report"));
    }
    lines
}

/// A clause's margin, and the places that fail it in up to so many characters.
pub(crate) fn shortfall(ruling: &Ruling, most: usize) -> Option<String> {
    let mut parts = Vec::new();
    parts.extend(
        ruling
            .margin
            .map(|margin| format!("the margin is {}", percent(margin))),
    );
    if !ruling.failing.is_empty() {
        parts.push(format!("it fails on {}", places(ruling, most)));
    }
    if parts.is_empty() {
        return None;
    }
    Some(parts.join(", and "))
}

/// The places that fail a clause, in about so many characters.
pub(crate) fn places(ruling: &Ruling, most: usize) -> String {
    let list = ruling.failing_places();
    let Some((end, _)) = list.char_indices().nth(most) else {
        return list;
    };
    let whole = list[..end].rsplit_once(',').map_or("", |(whole, _)| whole);
    format!("{whole}, …; failing.csv has all {}", ruling.failing.len())
}

/// The lines about the clauses that did not pass.
pub(crate) fn clauses(rulings: &[Ruling]) -> Vec<String> {
    let mut lines = Vec::new();
    for ruling in rulings
        .iter()
        .filter(|ruling| ruling.verdict != Verdict::Pass)
    {
        let Ruling { limit, found, .. } = ruling;
        lines.push(format!(
            "# {}: {}, {limit}: {found}",
            ruling.verdict.name(),
            ruling.title()
        ));
        lines.extend(shortfall(ruling, MAX_LIST_CHARACTERS).map(|text| format!("#   {text}")));
    }
    lines
        .iter()
        .map(|line| line.replace(char::is_control, " "))
        .collect()
}
