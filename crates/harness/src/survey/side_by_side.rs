//! Every node as the reference, many at once, in a time that does not grow with the nodes.

use super::{attribute_to_reference, budget_of_a_turn, describe};
use crate::{Budget, Common, Job, Result, Root, Timing, Traffic};
use base::stats::{Pick, median};
use getranks::{Rank, Star};
use itertools::Itertools;
use record::Measurement;

/// Up to so many nodes are measured one at a time. More are spread over about so many waves.
const WAVES: usize = 32;
/// A node that had company and is below this share of the median is measured again, with less.
const LOW: f64 = 0.9;

/// What a benchmark measures at a node. Only rank 0 calls the methods.
pub trait AtEachNode {
    /// The most nodes that are partners of one reference.
    fn most_neighbors(&self, root: &Root) -> usize;

    /// The pairs of a reference rank and a partner.
    fn pairs(&self, star: &Star) -> Vec<[Rank; 2]>;

    /// The figure for the time of one repetition of those pairs.
    fn figure(&self, pairs: &[[Rank; 2]], timing: &Timing) -> Measurement;
}

/// One node's measurement.
struct Task {
    /// It has no neighbours, since the pairs say who takes part.
    star: Star,
    pairs: Vec<[Rank; 2]>,
    figure: Option<Measurement>,
    had_company: bool,
}

/// Every rank has one. Only rank 0's has tasks.
struct Campaign<'a, B> {
    benchmark: &'a B,
    traffic: Traffic,
    /// By node.
    tasks: Vec<Task>,
}

/// Measures with each node as the reference, and saves the record as it goes. Rank 0 gets the
/// figures, in the order of the nodes.
pub fn at_each_node(
    job: &mut Job,
    common: &Common,
    traffic: Traffic,
    benchmark: &impl AtEachNode,
) -> Result<Vec<Measurement>> {
    let mut campaign = Campaign {
        benchmark,
        traffic,
        tasks: Vec::new(),
    };
    if let Some(root) = job.root() {
        let most_neighbors = benchmark.most_neighbors(root);
        for node in 0..root.layout().nodes() {
            let mut star = root.site.small_star_at(node, most_neighbors);
            let pairs = benchmark.pairs(&star);
            // With many ranks on a node, the neighbours of every node would not fit in memory.
            star.neighbors = Vec::new();
            campaign.tasks.push(Task {
                star,
                pairs,
                figure: None,
                had_company: false,
            });
            crate::deadline::progress();
        }
    }
    let all: Vec<usize> = (0..campaign.tasks.len()).collect();
    let waves = campaign.waves(job, &all)?;
    let budget = budget_of_a_turn(common, waves.len());
    campaign.run(job, &waves, budget)?;

    // A topology may not show every cable that two groups share.
    let waves = campaign.waves(job, &campaign.low_nodes())?;
    campaign.run(job, &waves, budget)?;
    let still_low = campaign.low_nodes().len();
    if let Some(root) = job.root()
        && still_low > 0
        && !root.site.topology().is_known()
    {
        root.caution(Some(format!(
            "{still_low} low nodes were measured beside others, and may have shared links with \
             them; give a --topology"
        )));
    }
    let tasks = campaign.tasks.into_iter();
    Ok(tasks.filter_map(|task| task.figure).collect())
}

impl<B: AtEachNode> Campaign<'_, B> {
    /// Deals these nodes into waves. Other ranks than 0 get as many waves, all empty.
    fn waves(&self, job: &mut Job, nodes: &[usize]) -> Result<Vec<Vec<usize>>> {
        let mut waves: Vec<Vec<usize>> = Vec::new();
        let count = job.decide(|root| {
            let members = |&node: &usize| {
                let ranks = self.tasks[node].pairs.iter().flatten();
                let members = ranks.map(|&rank| root.layout().node_of(rank));
                members.unique().collect()
            };
            let groups: Vec<Vec<usize>> = nodes.iter().map(members).collect();
            for wave in getranks::waves::deal(&root.site.topology().fabric, &groups, WAVES) {
                waves.push(wave.into_iter().map(|group| nodes[group]).collect());
            }
            Ok(waves.len())
        })?;
        waves.resize(count, Vec::new());
        Ok(waves)
    }

    fn run(&mut self, job: &mut Job, waves: &[Vec<usize>], budget: Budget) -> Result<()> {
        for wave in waves {
            let groups: Vec<_> = wave
                .iter()
                .map(|&node| &self.tasks[node].pairs[..])
                .collect();
            let timings = self.traffic.measure_groups(job, budget, &groups)?;
            let Some(root) = job.root() else {
                continue;
            };
            for (&node, timing) in wave.iter().zip(timings) {
                let task = &mut self.tasks[node];
                let mut figure = self.benchmark.figure(&task.pairs, &timing);
                describe(root, &task.star, &task.pairs, &mut figure);
                attribute_to_reference(&mut figure);
                task.figure = Some(figure);
                task.had_company = wave.len() > 1;
            }
            if root.is_save_due() {
                self.save(root);
            }
        }
        Ok(())
    }

    fn figures(&self) -> impl Iterator<Item = &Measurement> {
        self.tasks.iter().filter_map(|task| task.figure.as_ref())
    }

    fn save(&self, root: &mut Root) {
        let earlier = root.record.results.len();
        root.record.results.extend(self.figures().cloned());
        let done = root.record.results.len() - earlier;
        root.save_progress(&format!(
            "only {done} of {} nodes had run",
            self.tasks.len()
        ));
        root.record.results.truncate(earlier);
    }

    fn low_nodes(&self) -> Vec<usize> {
        let usual = median(self.figures().map(|figure| figure.value), Pick::Upper);
        let is_low = |figure: &Measurement| figure.value < LOW * usual.unwrap_or(0.0);
        let tasks = self.tasks.iter();
        tasks
            .positions(|task| task.had_company && task.figure.as_ref().is_some_and(is_low))
            .collect()
    }
}
