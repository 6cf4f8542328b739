//! Applies a command's rules to its output, a line at a time.

use crate::config::{FigureRule, MAX_NAME_BYTES, Rules, TAKEN_NAMES, Take, compile};
use record::{Better, Fields, Measurement, Role, json};
use regex::{Captures, Regex};
use std::collections::BTreeMap;
use std::sync::LazyLock;

const MAX_FIGURES: usize = 2000;

struct Matcher<'a> {
    rule: &'a FigureRule,
    pattern: Regex,
    after: Option<Regex>,
    until: Option<Regex>,
    is_open: bool,
    has_matched: bool,
    /// The smallest size that has had a figure.
    least_size: Option<u64>,
}

/// A figure's name and size.
type Key = (String, Option<u64>);

struct Found<'a> {
    rule: &'a FigureRule,
    value: f64,
    /// Whether another line gave it another value.
    is_ambiguous: bool,
}

/// What the lines so far have shown.
pub struct Reading<'a> {
    unmet: Vec<Regex>,
    rejected: Vec<Regex>,
    matchers: Vec<Matcher<'a>>,
    found: BTreeMap<Key, Found<'a>>,
    /// The first line that a `reject` matched.
    pub rejection: Option<String>,
    misreading: Option<String>,
}

/// The figures of an output that met its rules.
pub struct Figures {
    /// One for each name and size.
    pub measurements: Vec<Measurement>,
    /// What was doubtful in the output.
    pub warnings: Vec<String>,
}

fn checked(pattern: impl AsRef<str>) -> Regex {
    compile(pattern.as_ref()).expect("the config was checked")
}

fn brief(line: &str) -> String {
    let words: Vec<&str> = line.split_whitespace().collect();
    format!("{:.200}", words.join(" "))
}

/// Whether a group took only part of a number, such as of `1.5e+03` or `1,234.5`.
fn is_part_of_number(before: &str, taken: &str, after: &str) -> bool {
    static BEFORE: LazyLock<Regex> = LazyLock::new(|| checked(r"\d(\.|[eEdD][+-]?)?$"));
    static AFTER: LazyLock<Regex> = LazyLock::new(|| checked(r"^(\.|[eEdD][+-]?)?\d"));
    static THOUSANDS: LazyLock<Regex> = LazyLock::new(|| checked(r"(^|[^\d.])\d{1,3}$"));
    static GROUP: LazyLock<Regex> = LazyLock::new(|| checked(r"^\d{3}(\D|$)"));
    let is_grouped = |left: Option<&str>, right: Option<&str>| {
        left.is_some_and(|left| THOUSANDS.is_match(left))
            && right.is_some_and(|right| GROUP.is_match(right))
    };
    BEFORE.is_match(before)
        || AFTER.is_match(after)
        || is_grouped(before.strip_suffix(','), Some(taken))
        || is_grouped(Some(taken), after.strip_prefix(','))
}

fn number(pattern: &Regex, captures: &Captures, line: &str) -> Result<f64, String> {
    let unnamed = pattern
        .capture_names()
        .skip(1)
        .position(|name| name.is_none());
    let group = match captures.name("value") {
        Some(group) => Some(group),
        None => unnamed.and_then(|index| captures.get(index + 1)),
    };
    let group = group.ok_or("its group took nothing")?;
    let text = group.as_str().trim();
    if is_part_of_number(&line[..group.start()], text, &line[group.end()..]) {
        return Err(format!(
            "its group took {text}, which is only part of a number"
        ));
    }
    // Fortran marks a double's exponent with a D.
    match text.replace(['D', 'd'], "e").parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(value),
        _ => Err(format!(
            "its group took {}, which is no number",
            base::quoted(text)
        )),
    }
}

fn key(rule: &FigureRule, captures: &Captures) -> Result<Key, String> {
    let mut name = rule.name.clone();
    if let Some(group) = captures.name("name") {
        let text = group.as_str().trim().to_lowercase();
        name = text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if name.is_empty() || name.len() > MAX_NAME_BYTES || TAKEN_NAMES.contains(&&*name) {
            return Err(format!("{} cannot name a figure", base::quoted(&text)));
        }
    }
    match captures.name("size").map(|group| group.as_str().parse()) {
        None => Ok((name, None)),
        Some(Ok(size)) => Ok((name, Some(size))),
        Some(Err(_)) => Err("its size is no whole number".to_owned()),
    }
}

impl Found<'_> {
    fn add(&mut self, value: f64) {
        self.is_ambiguous |= value != self.value;
        let is_better = match self.rule.better {
            Better::Higher => value > self.value,
            Better::Lower => value < self.value,
        };
        let replaces = match self.rule.take {
            Some(Take::First) => false,
            Some(Take::Last) | None => true,
            Some(Take::Best) => is_better,
            Some(Take::Worst) => !is_better,
        };
        if replaces {
            self.value = value;
        }
    }

    fn measurement(&self, (name, size): Key) -> Measurement {
        let mut figure = Measurement {
            case: name.clone(),
            metric: record::UNNAMED_METRIC.to_owned(),
            unit: self.rule.unit.clone(),
            better: self.rule.better,
            params: Fields::new(),
            value: self.value,
            hosts: Vec::new(),
            stats: None,
            details: Fields::new(),
        };
        figure.set_role(Role::Headline);
        match size {
            Some(size) => {
                figure.params.insert("size".to_owned(), json!(size));
                figure.add_to_summary(&format!("{name}_size{size}"), self.value)
            }
            None => figure.add_to_summary(&name, self.value),
        };
        figure
    }
}

impl<'a> Reading<'a> {
    /// A reading of no lines yet.
    pub fn new(rules: &'a Rules) -> Self {
        let matcher = |rule: &'a FigureRule| Matcher {
            rule,
            pattern: checked(&rule.pattern),
            after: rule.after.as_ref().map(checked),
            until: rule.until.as_ref().map(checked),
            is_open: rule.after.is_none(),
            has_matched: false,
            least_size: None,
        };
        Self {
            unmet: rules.expect.iter().map(checked).collect(),
            rejected: rules.reject.iter().map(checked).collect(),
            matchers: rules.figures.iter().map(matcher).collect(),
            found: BTreeMap::new(),
            rejection: None,
            misreading: None,
        }
    }

    /// Takes the output's next line.
    pub fn add_line(&mut self, line: &str) {
        self.unmet.retain(|pattern| !pattern.is_match(line));
        if self.rejection.is_none() && self.rejected.iter().any(|one| one.is_match(line)) {
            self.rejection = Some(format!("it printed: {}", brief(line)));
        }
        for index in 0..self.matchers.len() {
            if let Err(cause) = self.apply(index, line) {
                let name = &self.matchers[index].rule.name;
                self.misreading
                    .get_or_insert_with(|| format!("{name}: {cause}, in: {}", brief(line)));
            }
        }
    }

    fn apply(&mut self, index: usize, line: &str) -> Result<(), String> {
        let matcher = &mut self.matchers[index];
        let holds =
            |pattern: &Option<Regex>| pattern.as_ref().is_some_and(|one| one.is_match(line));
        if holds(&matcher.after) {
            matcher.is_open = true;
        } else if holds(&matcher.until) {
            matcher.is_open = false;
        }
        if !matcher.is_open || !matcher.pattern.is_match(line) {
            return Ok(());
        }
        let rule = matcher.rule;
        let captures = matcher.pattern.captures(line).expect("it matches");
        let value = number(&matcher.pattern, &captures, line)?;
        let key = key(rule, &captures)?;
        // A tiny size's rate may round to zero. Past a size that had a rate, a zero is a result.
        let is_past_a_rate = matcher.least_size.is_some() && key.1 > matcher.least_size;
        if value == 0.0 && rule.omits_zero && !is_past_a_rate {
            return Ok(());
        }
        matcher.has_matched = true;
        matcher.least_size = matcher.least_size.into_iter().chain(key.1).min();
        let is_full = self.found.len() == MAX_FIGURES;
        match self.found.get_mut(&key) {
            Some(found) if found.rule.name == rule.name => found.add(value),
            Some(_) => return Err(format!("another pattern gives {} too", key.0)),
            None if is_full => return Err(format!("there are over {MAX_FIGURES} figures")),
            None => {
                let found = Found {
                    rule,
                    value,
                    is_ambiguous: false,
                };
                self.found.insert(key, found);
            }
        }
        Ok(())
    }

    fn failure(&self) -> Option<String> {
        if let Some(failure) = self.rejection.as_ref().or(self.misreading.as_ref()) {
            return Some(failure.clone());
        }
        if let Some(pattern) = self.unmet.first() {
            return Some(format!("no line matches what is expected: {pattern}"));
        }
        let is_of_preset = |matcher: &&Matcher| matcher.rule.is_of_preset;
        let (of_preset, own): (Vec<_>, Vec<_>) = self.matchers.iter().partition(is_of_preset);
        if let Some(matcher) = own.iter().find(|matcher| !matcher.has_matched) {
            let FigureRule { name, pattern, .. } = matcher.rule;
            return Some(format!("no line matches the pattern of {name}: {pattern}"));
        }
        if !of_preset.is_empty() && !of_preset.iter().any(|matcher| matcher.has_matched) {
            return Some("no line has one of the preset's figures".to_owned());
        }
        None
    }

    /// The error says which rule the output broke.
    pub fn finish(self) -> Result<Figures, String> {
        if let Some(failure) = self.failure() {
            return Err(failure);
        }
        let mut measurements = Vec::new();
        let mut warnings = Vec::new();
        for (key, found) in self.found {
            if found.is_ambiguous && found.rule.take.is_none() {
                warnings.push(format!(
                    "several lines give {}, and the last counts; `take` chooses another",
                    key.0
                ));
            }
            measurements.push(found.measurement(key));
        }
        warnings.dedup();
        Ok(Figures {
            measurements,
            warnings,
        })
    }
}

#[cfg(test)]
#[path = "reading_tests.rs"]
mod tests;
