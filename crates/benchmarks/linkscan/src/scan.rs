//! A scan in progress: what was asked for, and what has been measured.

use crate::Groups;
use crate::evidence::Evidence;
use crate::figures::{Figures, Metric, Pair, ordered};
use crate::matrix::{Map, Matrix};
use crate::network::{Detail, Network};
use crate::norms::Norms;
use getranks::Fabric;
use getranks::forwarding::Tables;
use indexmap::IndexSet;

/// Up to this many hosts all pairs meet, and every one that a neighbour may have slowed is measured
/// again alone.
pub const FEW_HOSTS: usize = 32;

/// What measures pairs: MPI, or a model.
pub trait Bench {
    /// Measures disjoint pairs at once, and gives their figures in order. `so_far` is what can be
    /// saved if this round never ends.
    fn measure(&mut self, pairs: &[Pair], so_far: &Scan) -> Vec<Figures>;
}

/// A topology whose hosts are the job's.
#[derive(Clone, Copy)]
pub struct Declared<'a> {
    /// The hosts, switches and links.
    pub fabric: &'a Fabric,
    /// Whether its links are single cables.
    pub detail: Detail,
    /// The routes, if they are known.
    pub tables: Option<&'a Tables>,
}

/// What a scan is to do.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The job's hosts.
    pub hosts: &'a [String],
    /// The topology, if one is known.
    pub declared: Option<Declared<'a>>,
    /// How far below its peers' bandwidth a pair is slow.
    pub tolerance: f64,
    /// The most rounds, without those that confirm what they show.
    pub most_rounds: Option<usize>,
    /// Whether every pair is to meet, however large the job.
    pub all_pairs: bool,
}

impl Request<'_> {
    /// Whether every pair will meet.
    pub fn is_of_all_pairs(&self) -> bool {
        let hosts = self.hosts.len();
        match self.most_rounds {
            Some(most) => most >= getranks::rounds::count(hosts),
            None => self.all_pairs || hosts <= FEW_HOSTS,
        }
    }
}

/// Why a round is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It is one of the scan's own.
    Survey,
    /// It checks what those have shown.
    Check,
}

/// A scan's state.
pub struct Scan<'a> {
    pub(crate) request: Request<'a>,
    pub(crate) network: Network<'a>,
    pub(crate) evidence: Evidence,
    /// Every pair's figures, in a scan of all pairs.
    pub(crate) matrix: Option<Matrix>,
    pub(crate) groups: Option<Groups>,
    /// The pairs whose payload arrived changed.
    pub(crate) corrupt: IndexSet<Pair>,
    pub(crate) purpose: Purpose,
    pub(crate) survey_rounds: usize,
    pub(crate) check_rounds: usize,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(request: Request<'a>) -> Self {
        let network = match request.declared {
            Some(declared) => {
                Network::new(declared.fabric.clone(), declared.detail, declared.tables)
            }
            None => Network::new(Fabric::flat(request.hosts), Detail::None, None),
        };
        Self {
            request,
            network,
            evidence: Evidence::default(),
            matrix: None,
            groups: None,
            corrupt: IndexSet::new(),
            purpose: Purpose::Survey,
            survey_rounds: 0,
            check_rounds: 0,
        }
    }

    /// The finished rounds of the scan itself.
    pub fn rounds(&self) -> usize {
        self.survey_rounds
    }

    /// The finished rounds that checked what those showed.
    pub fn check_rounds(&self) -> usize {
        self.check_rounds
    }

    /// Whether the present round is such a check.
    pub fn is_checking(&self) -> bool {
        self.purpose == Purpose::Check
    }

    /// A pair between which wrong data arrived, if there is one.
    pub fn corrupt_pair(&self) -> Option<Pair> {
        self.corrupt.first().copied()
    }

    /// The groups of hosts that the figures show, if any.
    pub fn groups(&self) -> Option<&Groups> {
        self.groups.as_ref()
    }

    /// The figures so far, with the hosts in the order of the topology or else of their groups.
    pub fn map(&self) -> record::PairMap {
        let order = self.network.fabric.hosts_by_locality();
        let mut map = Map::new(&order, self.request.hosts);
        for (pair, figures) in self.pairs() {
            map.add(pair, figures);
        }
        map.finish()
    }

    /// Every pair that has been measured, with its best figures.
    pub(crate) fn pairs(&self) -> Box<dyn Iterator<Item = (Pair, Figures)> + '_> {
        match &self.matrix {
            Some(all) => Box::new(all.pairs()),
            None => Box::new(self.evidence.samples().map(|one| (one.pair, one.best))),
        }
    }

    pub(crate) fn norms(&self, metric: Metric) -> Norms<'_> {
        Norms::new(
            &self.network,
            &self.evidence,
            metric,
            self.request.tolerance,
        )
    }

    /// Runs a round whose figures are no evidence of what a pair can do, because pairs collide.
    pub(crate) fn run_crowded(
        &mut self,
        bench: &mut dyn Bench,
        pairs: &[Pair],
        purpose: Purpose,
    ) -> Vec<Figures> {
        self.purpose = purpose;
        let figures = bench.measure(pairs, self);
        match purpose {
            Purpose::Survey => self.survey_rounds += 1,
            Purpose::Check => self.check_rounds += 1,
        }
        for (&pair, figures) in pairs.iter().zip(&figures) {
            if figures.is_corrupt {
                self.corrupt.insert(ordered(pair));
            }
        }
        figures
    }

    /// Runs a round, and keeps its figures as evidence.
    pub(crate) fn run(
        &mut self,
        bench: &mut dyn Bench,
        pairs: &[Pair],
        purpose: Purpose,
    ) -> Vec<Figures> {
        let figures = self.run_crowded(bench, pairs, purpose);
        for (&pair, &figures) in pairs.iter().zip(&figures) {
            self.keep(pair, figures, pairs.len() == 1);
        }
        figures
    }

    /// Adds to the evidence, and says whether the pair has done clearly better than before.
    pub(crate) fn keep(&mut self, pair: Pair, figures: Figures, is_alone: bool) -> bool {
        let has_improved = self.evidence.add(pair, figures, is_alone);
        if let (Some(matrix), Some(sample)) = (&mut self.matrix, self.evidence.get(pair)) {
            matrix.set(sample.pair, sample.best);
        }
        has_improved
    }
}
