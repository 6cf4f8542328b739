//! A figure that is measured at a reference node, or at each node in turn: what mmps and aggregate share.

use crate::{Budget, Common, Job, Result, Root};
use getranks::{Rank, Star, StarUse, hostlist};
use record::{Measurement, fields, json};
use std::collections::BTreeMap;

/// The default time for one node of many, and for them all.
const NODE_SECONDS: std::ops::RangeInclusive<f64> = 0.1..=1.5;
const SURVEY_SECONDS: f64 = 10.0;

/// The present reference node and its neighbours, which only rank 0 knows.
pub struct Survey(Option<Star>);

impl Survey {
    /// Starts at the benchmark's own reference.
    pub fn open(job: &mut Job, benchmark: StarUse) -> Result<Self> {
        let mut star = None;
        job.decide(|root| Ok(root.site.star(benchmark).map(|found| star = Some(found))?))?;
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
        let (layout, star) = (root.layout(), self.star());
        if layout.nodes() > 1 {
            let neighbors = hostlist::brief(
                star.neighbors
                    .iter()
                    .take(4)
                    .map(|ranks| layout.host_of(ranks[0])),
            );
            let note = format!(
                "reference {}; first neighbours {neighbors}",
                layout.host_of(star.reference[0])
            );
            root.note(note);
        }
    }

    /// Adds to a figure who took part in it. The reference is its first host.
    pub fn describe(&self, root: &Root, pairs: &[[Rank; 2]], figure: &mut Measurement) {
        let star = self.star();
        figure.hosts = root.layout().hosts_of(pairs.iter().flatten().copied());
        let by_hand = star.reference_by_hand || star.neighbors_by_hand;
        figure
            .details
            .extend(fields! {"switch_population": star.switch_population, "by_hand": by_hand});
    }

    /// Measures with each node in turn as the reference. Rank 0 gets the figures.
    pub fn every_node(
        &mut self,
        job: &mut Job,
        common: &Common,
        mut measure: impl FnMut(&mut Job, &Self, Budget) -> Result<Measurement>,
    ) -> Result<Vec<Measurement>> {
        let nodes = job.decide(|root| Ok(root.layout().nodes()))?;
        let budget = common.budget(
            (SURVEY_SECONDS / nodes as f64).clamp(*NODE_SECONDS.start(), *NODE_SECONDS.end()),
        );
        let mut figures = Vec::new();
        for node in 0..nodes {
            job.report(|root| self.0 = Some(root.site.star_at(node)));
            let mut figure = measure(job, self, budget)?;
            job.report(|_| {
                figure
                    .params
                    .insert("reference".to_owned(), json!(figure.hosts[0]));
                figures.push(figure);
            });
        }
        Ok(figures)
    }
}

/// Records each node's figure, and prints a line for each group of nodes with the same `ppn` and `switch_population`.
pub fn publish(root: &mut Root, figures: Vec<Measurement>, metric: &str, suffix: &str) {
    let mut groups: BTreeMap<[Option<u64>; 2], Vec<&Measurement>> = BTreeMap::new();
    for figure in &figures {
        groups
            .entry(
                [&figure.params["ppn"], &figure.details["switch_population"]].map(|n| n.as_u64()),
            )
            .or_default()
            .push(figure);
    }
    for (key, mut group) in groups {
        group.sort_by(|a, b| a.value.total_cmp(&b.value));
        let ([ppn, population], least, greatest) = (
            key.map(Option::unwrap_or_default),
            group[0],
            group[group.len() - 1],
        );
        root.line(format_args!(
            "ppn = {ppn}: Aries {population}: nodes {}: min/max {metric}  {:.6} / {:.6}{suffix}",
            group.len(),
            least.value,
            greatest.value
        ));
        if group.len() > 1 {
            root.note(format_args!(
                "least at {}, greatest at {}",
                least.hosts[0], greatest.hosts[0]
            ));
        }
    }
    root.note_unsteady(&figures);
    root.record.results.extend(figures);
}
