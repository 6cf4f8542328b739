//! Figures that differ only in the part that their names hold, such as those of a node's GPUs.

use super::{Figure, FigureId, Results, Sample};
use base::stats;
use indexmap::IndexMap;
use record::Better;

/// One figure, or several of one family.
pub struct Family<'a> {
    /// Its figures' identity, with their family as the case.
    pub id: FigureId,
    /// There is at least one.
    pub figures: Vec<&'a Figure>,
    /// Each place's median run, from the worst place to the best. Runs that failed a check count only
    /// if all did.
    pub places: Vec<&'a Sample>,
    /// The median of those.
    pub median: f64,
}

impl<'a> Family<'a> {
    /// Groups figures, in the order of their first members.
    pub fn group(figures: impl IntoIterator<Item = &'a Figure>) -> Vec<Self> {
        let mut groups: IndexMap<FigureId, Vec<&Figure>> = IndexMap::new();
        for figure in figures {
            let mut id = figure.id.clone();
            if let Some(family) = &figure.family {
                id.case = family.clone();
            }
            groups.entry(id).or_default().push(figure);
        }
        let mut families = Vec::new();
        for (id, figures) in groups {
            let mut places: Vec<&Sample> = Vec::new();
            let is_any_sound = figures
                .iter()
                .flat_map(|one| &one.samples)
                .any(|run| run.is_sound);
            for figure in &figures {
                for runs in figure.places() {
                    places.extend(
                        figure.median(runs.iter().filter(|run| run.is_sound || !is_any_sound)),
                    );
                }
            }
            places.sort_by(|a, b| a.value.total_cmp(&b.value));
            let values: Vec<f64> = places.iter().map(|sample| sample.value).collect();
            if figures[0].better == Better::Lower {
                places.reverse();
            }
            families.push(Self {
                id,
                figures,
                places,
                median: stats::interpolated(&values, 0.5),
            });
        }
        families
    }

    /// Which way it improves.
    pub fn better(&self) -> Better {
        self.figures[0].better
    }

    /// The median place. Of an even count, it is the worse of the middle two.
    pub fn typical(&self) -> &'a Sample {
        self.places[(self.places.len() - 1) / 2]
    }

    /// How many times better a value is than the median.
    pub fn ratio(&self, value: f64) -> f64 {
        self.better().ratio(value, self.median)
    }

    /// What tells it from its benchmark's other figures.
    pub fn label(&self) -> String {
        match &self.figures[0].family {
            Some(family) => family.clone(),
            None => self.figures[0].label(),
        }
    }

    /// Its benchmark and its label.
    pub fn title(&self) -> String {
        format!("{}: {}", self.id.benchmark, self.label())
    }
}

impl Results {
    /// The figures that count in a score, by family.
    pub fn families(&self) -> Vec<Family<'_>> {
        Family::group(self.headlines())
    }
}
