//! A figure that is measured at a reference node, or at every node: what mmps and aggregate share.

mod side_by_side;

pub use side_by_side::{AtEachNode, at_each_node};

use crate::{Budget, Common, Job, Result, Root};
use getranks::{Rank, Star, StarUse, hostlist};
use itertools::Itertools;
use record::{Measurement, Subject, fields, json};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// The default time for one turn of many, and for them all.
const TURN_SECONDS: RangeInclusive<f64> = 0.1..=1.5;
const SURVEY_SECONDS: f64 = 10.0;
const NEIGHBORS_SHOWN: usize = 4;

/// The present reference node and its neighbours, which only rank 0 knows.
pub struct Survey(Option<Star>);

impl Survey {
    /// Starts at the benchmark's own reference.
    pub fn open(job: &mut Job, benchmark: StarUse) -> Result<Self> {
        let mut star = None;
        job.decide(|root| {
            star = Some(root.site.star(benchmark)?);
            Ok(())
        })?;
        Ok(Self(star))
    }

    /// The reference and its neighbours.
    ///
    /// # Panics
    /// On a rank other than 0.
    pub fn star(&self) -> &Star {
        self.0.as_ref().expect("only rank 0 places ranks")
    }

    /// Says which node the reference is.
    pub fn introduce(&self, root: &mut Root) {
        root.note_shared_memory();
        let layout = root.layout();
        if layout.nodes() == 1 {
            return;
        }
        let reference = layout.host_of(self.star().reference[0]);
        let nearest = self.star().neighbors.iter().take(NEIGHBORS_SHOWN);
        let neighbors = hostlist::brief(nearest.map(|ranks| layout.host_of(ranks[0])));
        let note = format!("reference {reference}; first neighbours {neighbors}");
        root.note(note);
    }

    /// Adds to a figure who took part in it. The reference is its first host.
    pub fn describe(&self, root: &Root, pairs: &[[Rank; 2]], figure: &mut Measurement) {
        describe(root, self.star(), pairs, figure);
    }

    /// Measures with each node in turn as the reference, one at a time. Rank 0 gets the figures.
    /// [`at_each_node`] is for large machines.
    pub fn every_node(
        &mut self,
        job: &mut Job,
        common: &Common,
        mut measure: impl FnMut(&mut Job, &Self, Budget) -> Result<Measurement>,
    ) -> Result<Vec<Measurement>> {
        let nodes = job.decide(|root| Ok(root.layout().nodes()))?;
        let mut figures = Vec::new();
        for node in 0..nodes {
            if let Some(root) = job.root() {
                self.0 = Some(root.site.star_at(node));
            }
            let mut figure = measure(job, self, budget_of_a_turn(common, nodes))?;
            if job.rank() == 0 {
                attribute_to_reference(&mut figure);
                figures.push(figure);
            }
        }
        Ok(figures)
    }
}

/// The number of the reference's ranks in some pairs.
pub fn reference_ranks(pairs: &[[Rank; 2]]) -> usize {
    pairs.iter().unique_by(|pair| pair[0]).count()
}

fn budget_of_a_turn(common: &Common, turns: usize) -> Budget {
    let seconds = SURVEY_SECONDS / turns as f64;
    common.budget(seconds.clamp(*TURN_SECONDS.start(), *TURN_SECONDS.end()))
}

fn describe(root: &Root, star: &Star, pairs: &[[Rank; 2]], figure: &mut Measurement) {
    figure.hosts = root.layout().hosts_of(pairs.iter().flatten().copied());
    let by_hand = star.reference_by_hand || star.neighbors_by_hand;
    let details = fields! {"switch_population": star.switch_population, "by_hand": by_hand};
    figure.details.extend(details);
}

/// Makes a figure its reference node's own.
fn attribute_to_reference(figure: &mut Measurement) {
    let reference = figure.hosts[0].clone();
    figure
        .params
        .insert("reference".to_owned(), json!(reference));
    figure.set_subject(Subject::Host(reference));
}

/// Nodes whose figures share a line.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    ppn: u64,
    switch_population: u64,
}

/// Records each node's figure, and prints a line for each group of nodes with the same `ppn` and
/// `switch_population`.
pub fn publish(root: &mut Root, figures: Vec<Measurement>, metric: &str, suffix: &str) {
    let mut by_kind: BTreeMap<Kind, Vec<&Measurement>> = BTreeMap::new();
    for figure in &figures {
        let kind = Kind {
            ppn: figure.params["ppn"].as_u64().unwrap_or(0),
            switch_population: figure.details["switch_population"].as_u64().unwrap_or(0),
        };
        by_kind.entry(kind).or_default().push(figure);
    }
    for (kind, mut group) in by_kind {
        group.sort_by(|a, b| a.value.total_cmp(&b.value));
        let least = group[0];
        let greatest = group[group.len() - 1];
        root.line(format_args!(
            "ppn = {}: Aries {}: nodes {}: min/max {metric}  {:.6} / {:.6}{suffix}",
            kind.ppn,
            kind.switch_population,
            group.len(),
            least.value,
            greatest.value
        ));
        if group.len() > 1 {
            root.note_beside_line(format_args!(
                "least at {}, greatest at {}",
                least.hosts[0], greatest.hosts[0]
            ));
        }
    }
    root.note_unsteady(&figures);
    root.record.results.extend(figures);
}
