//! The figures as series: one value for each part, from its runs.

use crate::Results;
use crate::results::{Figure, FigureId, Sample};
use indexmap::IndexMap;
use record::superbench::{Name, config_key};
use record::{Better, Part, Role};

/// One part's median over its runs.
pub struct Reading<'a> {
    pub part: &'a Part,
    /// The node that it is in, or the first of its pair.
    pub node: Option<usize>,
    /// The second node of its pair.
    pub partner: Option<usize>,
    pub conditions: u32,
    pub value: f64,
    samples: &'a [Sample],
}

/// One figure, or one family of figures, of many parts.
pub struct Series<'a> {
    /// Its figures' identity, with their family as the case.
    pub id: FigureId,
    /// What evidence calls it.
    pub name: String,
    pub benchmark: &'a str,
    /// The config's key.
    pub key: &'a str,
    pub unit: &'a str,
    pub better: Better,
    pub role: Role,
    /// In the order of their nodes.
    pub readings: Vec<Reading<'a>>,
}

impl<'a> Series<'a> {
    /// The readings above zero. No rate or time of a part that works is less.
    pub fn working(&self) -> impl Iterator<Item = &Reading<'a>> {
        self.readings.iter().filter(|reading| reading.value > 0.0)
    }
    /// A logarithm that is greater for a better value.
    pub fn goodness(&self, value: f64) -> f64 {
        let logarithm = value.max(1e-12).ln();
        match self.better {
            Better::Higher => logarithm,
            Better::Lower => -logarithm,
        }
    }
}

impl Reading<'_> {
    /// The values of its runs, in their order.
    pub fn runs(&self) -> impl Iterator<Item = f64> {
        let sound = self.samples.iter().filter(|sample| sample.is_sound);
        sound.map(|sample| sample.value)
    }
    /// The node that its part is in. A pair or a job is in none.
    pub fn own_node(&self) -> Option<usize> {
        self.part.node()?;
        self.node
    }
}

fn readings<'a>(results: &Results, figure: &'a Figure) -> Vec<Reading<'a>> {
    let mut readings = Vec::new();
    for runs in figure.places() {
        let Some(median) = figure.median(runs.iter().filter(|run| run.is_sound)) else {
            continue;
        };
        let part = &median.place.part;
        let (node, partner) = match part {
            Part::Pair { from, to, .. } => (Some(from.as_str()), Some(to.as_str())),
            _ => (part.node(), None),
        };
        readings.push(Reading {
            part,
            node: node.and_then(|node| results.nodes.get_index_of(node)),
            partner: partner.and_then(|node| results.nodes.get_index_of(node)),
            conditions: median.conditions,
            value: median.value,
            samples: runs,
        });
    }
    readings
}

/// A series for each figure that parts can be judged by, in the order of their names.
pub fn all(results: &Results) -> Vec<Series<'_>> {
    let mut all: IndexMap<FigureId, Series> = IndexMap::new();
    for figure in results
        .figures
        .iter()
        .filter(|figure| figure.role.is_compared())
    {
        let mut id = figure.id.clone();
        if let Some(family) = &figure.family {
            id.case = family.clone();
        }
        let series = all.entry(id.clone()).or_insert_with(|| Series {
            id,
            benchmark: &figure.id.benchmark,
            name: Name::new(
                &figure.id.benchmark,
                figure.family.as_ref().unwrap_or(&figure.name),
            )
            .to_string(),
            key: config_key(&figure.id.benchmark),
            unit: &figure.id.unit,
            better: figure.better,
            role: figure.role,
            readings: Vec::new(),
        });
        series.readings.extend(readings(results, figure));
    }
    let mut all: Vec<Series> = all.into_values().collect();
    all.sort_by(|a, b| a.name.cmp(&b.name));
    for series in &mut all {
        series.readings.sort_by_key(|reading| reading.node);
    }
    all
}
