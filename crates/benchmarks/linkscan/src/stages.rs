//! A scan from start to end.

use crate::blame::{self, Blame, Judge};
use crate::figures::{Figures, Metric, Pair, median};
use crate::load::{self, Loads};
use crate::matrix::Matrix;
use crate::network::{Detail, Network};
use crate::peers::{self, Loaded, Peers};
use crate::scan::{Bench, FEW_HOSTS, Purpose, Request, Scan};
use crate::schedule::{self, LinkPlan, Pool};
use crate::{Coverage, Groups, cabling, confirm};
use getranks::rounds;
use itertools::Itertools;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use record::Suspect;

/// In a large scan of all pairs, so many of the slowest are measured again.
const SLOWEST_PAIRS: usize = 200;
/// Covering H uplinks takes about 7 H rounds. A scan that would need more stops here.
const MOST_LINK_ROUNDS: usize = 400;
/// The passes that send more flows where slow ones went.
const MOST_REVISITS: usize = 6;
const MORE_LOAD_PASSES: usize = 3;
/// The pairs of each class that are measured alone, and the most for all classes together.
const REFERENCES: usize = 5;
const MOST_REFERENCES: usize = 100;

/// What a scan shows.
pub struct Diagnosis<'a> {
    /// All that was measured.
    pub scan: Scan<'a>,
    /// The parts at fault.
    pub suspects: Vec<Suspect>,
    /// The median figures, nearest pairs first.
    pub peers: Vec<Peers>,
    /// What was crossed.
    pub coverage: Coverage,
    /// The leaves that were compared with each other under load.
    pub loaded_leaves: usize,
    /// How far below its peers a pair had to be: the tolerance, or more in noise.
    pub margin: f64,
    /// The slow pairs that there was no time to measure again. They may hide a fault.
    pub unsettled_pairs: usize,
}

/// Scans a machine. The same request on the same machine measures the same pairs.
pub fn scan<'a>(request: Request<'a>, bench: &mut dyn Bench) -> Diagnosis<'a> {
    let stages = Stages {
        scan: Scan::new(request),
        bench,
        rng: StdRng::seed_from_u64(0),
        purpose: Purpose::Survey,
    };
    stages.run()
}

struct Stages<'a, 'b> {
    scan: Scan<'a>,
    bench: &'b mut dyn Bench,
    rng: StdRng,
    /// What the planned rounds count as. After all pairs have met, they are only checks.
    purpose: Purpose,
}

impl<'a> Stages<'a, '_> {
    fn run(mut self) -> Diagnosis<'a> {
        let request = self.scan.request;
        let is_small = request.is_of_all_pairs() && request.hosts.len() <= FEW_HOSTS;
        let mut crowded = Vec::new();
        if request.is_of_all_pairs() {
            crowded = self.meet_all_pairs(is_small);
            self.purpose = Purpose::Check;
        } else {
            self.meet_neighbors();
        }
        self.measure_references();
        self.settle();
        self.find_groups();
        let mut suspects = Vec::new();
        if request.declared.is_some() {
            suspects = cabling::correct(&mut self.scan, self.bench);
        }

        // The matrix of a large scan holds collided figures until its pairs are measured again.
        let mut loaded = peers::tally(&self.scan.network, crowded.into_iter());
        if !is_small {
            if let Some(matrix) = &self.scan.matrix {
                loaded = peers::tally(&self.scan.network, matrix.pairs());
                self.doubt_slowest_pairs();
                self.meet_neighbors();
            }
            self.try_doubtful_hosts();
            self.cross_links();
        }
        let pool = self.pool();
        let mut loads = Loads::new(&self.scan.network, &pool);
        if self.rounds_left() > load::ROUNDS {
            loads.measure(
                &mut self.scan,
                self.bench,
                &pool,
                self.purpose,
                &mut self.rng,
            );
        }
        if self.scan.matrix.is_none() && self.rounds_left() > 0 {
            loaded = self.crowd();
        }

        let mut blame = self.blame(is_small);
        confirm::hear_witnesses(
            &mut self.scan,
            self.bench,
            &mut blame.findings,
            &mut self.rng,
        );
        let is_explained = blame.explained_sites(&self.scan.network);
        for _ in 0..MORE_LOAD_PASSES {
            if !loads.has_doubts(&is_explained) {
                break;
            }
            loads.measure(
                &mut self.scan,
                self.bench,
                &pool,
                Purpose::Check,
                &mut self.rng,
            );
        }
        let scan = self.scan;
        suspects.extend(blame::corrupt_parts(&scan));
        suspects.extend(blame.findings.iter().map(blame::Finding::suspect));
        suspects.extend(loads.suspects(&scan.network, &is_explained));
        suspects.extend(blame::underrated_cables(&scan.network));
        let judge = Judge::new(&scan, Metric::Bandwidth);
        Diagnosis {
            suspects: suspects
                .into_iter()
                .unique_by(|suspect| (suspect.fault, suspect.part.clone()))
                .collect(),
            peers: peers::peers(&scan, &loaded),
            coverage: Coverage::new(&judge, &blame.is_blamed),
            loaded_leaves: loads.leaves(&is_explained),
            margin: judge.norms.margin,
            unsettled_pairs: confirm::unsettled_pairs(&scan),
            scan,
        }
    }

    /// The planned rounds that `--rounds` still allows.
    fn rounds_left(&self) -> usize {
        match (self.scan.request.most_rounds, self.purpose) {
            (Some(most), Purpose::Survey) => most.saturating_sub(self.scan.rounds()),
            _ => usize::MAX,
        }
    }

    fn settle(&mut self) {
        confirm::settle(&mut self.scan, self.bench, &mut self.rng);
    }

    /// Every pair once, in rounds of disjoint pairs. A small job's figures are all evidence, and
    /// are returned too, as they were under load.
    fn meet_all_pairs(&mut self, is_small: bool) -> Vec<(Pair, Figures)> {
        let hosts = self.scan.network.hosts();
        let mut order: Vec<usize> = (0..hosts).collect();
        order.shuffle(&mut self.rng);
        self.scan.matrix = Some(Matrix::new(hosts));
        let mut crowded = Vec::new();
        for round in 0..rounds::count(hosts) {
            let pairs: Vec<Pair> = rounds::pairs(hosts, round)
                .map(|places| places.map(|place| order[place]))
                .collect();
            if is_small {
                let figures = self.scan.run(self.bench, &pairs, Purpose::Survey);
                if pairs.len() > 1 {
                    crowded.extend(pairs.into_iter().zip(figures));
                }
                continue;
            }
            let figures = self.scan.run_crowded(self.bench, &pairs, Purpose::Survey);
            let matrix = self.scan.matrix.as_mut().expect("it was made above");
            for (pair, figures) in pairs.into_iter().zip(figures) {
                matrix.set(pair, figures);
            }
        }
        crowded
    }

    fn doubt_slowest_pairs(&mut self) {
        let Some(matrix) = &self.scan.matrix else {
            return;
        };
        let slowest = matrix.pairs().k_smallest_by(SLOWEST_PAIRS, |a, b| {
            a.1.bandwidth().total_cmp(&b.1.bandwidth())
        });
        for (pair, figures) in slowest.collect::<Vec<_>>() {
            if self.scan.evidence.get(pair).is_none() {
                self.scan.evidence.add(pair, figures, false);
            }
        }
    }

    /// Crosses every host's cable. A short scan leaves half of its rounds for the other cables.
    fn meet_neighbors(&mut self) {
        let rounds = schedule::host_rounds(&self.scan.network);
        for round in rounds.iter().take(self.rounds_left().div_ceil(2)) {
            self.scan.run(self.bench, round, self.purpose);
        }
    }

    /// Shows what each class of pairs does alone, and that there are pairs at every distance.
    fn measure_references(&mut self) {
        // With 2 or 3 hosts, every round has one pair.
        if self.scan.network.hosts() < 4 && self.scan.matrix.is_some() {
            return;
        }
        let by_class = schedule::class_samples(&self.scan.network, &mut self.rng);
        let each = (MOST_REFERENCES / by_class.len()).clamp(1, REFERENCES);
        for pairs in by_class.values().take(MOST_REFERENCES) {
            for &pair in pairs.iter().take(each) {
                self.scan.run(self.bench, &[pair], Purpose::Check);
                self.scan.evidence.mark_reference(pair);
            }
        }
    }

    /// With no topology, the groups stand in for switches from here on.
    fn find_groups(&mut self) {
        let scan = &mut self.scan;
        let tolerance = scan.request.tolerance;
        if let Some(matrix) = &scan.matrix {
            scan.groups = Groups::of_all_pairs(matrix, tolerance);
        } else if scan.request.declared.is_none() {
            let references = scan.evidence.samples().filter(|one| one.is_reference);
            let far_us = median(references.map(|one| one.best.latency_us)).unwrap_or(0.0);
            let row = &scan.network.sites[0].hosts;
            scan.groups = Groups::of_neighbors(&scan.evidence, row, far_us, tolerance);
        }
        if scan.request.declared.is_none()
            && let Some(groups) = &scan.groups
            && let Ok(fabric) = groups.fabric(scan.request.hosts)
        {
            scan.network = Network::new(fabric, Detail::Outline, None);
            scan.network.is_inferred = true;
            self.measure_references();
        }
    }

    /// The hosts, without those that have yet to show that they are fine.
    fn pool(&self) -> Pool {
        let judge = Judge::new(&self.scan, Metric::Bandwidth);
        Pool::new(&self.scan.network, &blame::hosts::in_doubt(&judge))
    }

    /// Plans rounds that send so many more flows through each lane.
    fn link_rounds(&mut self, needs: Vec<f64>, most: usize) -> Vec<Vec<Pair>> {
        if !needs.iter().any(|&need| need > 0.0) {
            return Vec::new();
        }
        let met = self.scan.evidence.samples().map(|one| one.pair).collect();
        let pool = self.pool();
        LinkPlan::new(&self.scan.network, pool, needs, met, &mut self.rng).rounds(most)
    }

    fn cross_links(&mut self) {
        let network = &self.scan.network;
        let needs = (0..network.lane_count())
            .map(|lane| schedule::flows_to_cover(network.cables_in(lane)))
            .collect();
        for round in self.link_rounds(needs, MOST_LINK_ROUNDS.min(self.rounds_left())) {
            self.scan.run(self.bench, &round, self.purpose);
        }
    }

    /// One round in which every host has a random partner.
    fn crowd(&mut self) -> Loaded {
        let pairs = schedule::crowded_round(&self.scan.network, &mut self.rng);
        let figures = self.scan.run_crowded(self.bench, &pairs, Purpose::Survey);
        peers::tally(&self.scan.network, pairs.into_iter().zip(figures))
    }

    /// Gives the hosts that have yet to show that they are fine partners that have.
    fn try_doubtful_hosts(&mut self) {
        for metric in Metric::BOTH {
            let judge = Judge::new(&self.scan, metric);
            let pairs = blame::hosts::more_partners(&judge, &mut self.rng);
            confirm::measure_thinly(&mut self.scan, self.bench, &pairs);
        }
        self.settle();
    }

    /// Blames what the evidence shows, after measuring whatever more that takes.
    fn blame(&mut self, is_small: bool) -> Blame {
        self.settle();
        if is_small {
            return Blame::new(&self.scan);
        }
        self.try_doubtful_hosts();

        let mut blame = Blame::new(&self.scan);
        for passes in 0..MOST_REVISITS {
            let mut needs = vec![0.0; self.scan.network.lane_count()];
            for lane in blame.lanes_to_revisit(&self.scan.network, passes) {
                needs[lane] = schedule::flows_to_cover(self.scan.network.cables_in(lane));
            }
            // As many rounds are kept for settling what these show.
            let most = self.scan.rounds().min(confirm::rounds_left(&self.scan) / 2);
            let rounds = self.link_rounds(needs, most.min(MOST_LINK_ROUNDS));
            if rounds.is_empty() {
                break;
            }
            for round in rounds {
                self.scan.run(self.bench, &round, Purpose::Check);
            }
            self.settle();
            blame = Blame::new(&self.scan);
        }
        blame
    }
}
