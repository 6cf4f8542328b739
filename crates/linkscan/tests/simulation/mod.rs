//! A two-level fat tree with noise and planted faults. Each pair keeps to one spine, as with static routing.

use getranks::{Builder, Fabric, Rates};
use linkscan::{Diagnosis, Figures, Scan, Suspect, diagnose};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

pub struct Machine {
    pub per_leaf: usize,
    pub spines: usize,
    /// What each part can carry, where 1 is healthy. A host has a figure for sending and one for receiving.
    pub hosts: Vec<[f64; 2]>,
    pub leaves: Vec<f64>,
    /// By leaf, then spine.
    pub uplinks: Vec<f64>,
    /// What is left to a pair that crosses a spine while a round is running.
    pub contention: f64,
    pub extra_latency: Vec<f64>,
    pub rng: StdRng,
}

impl Machine {
    pub fn new(leaves: usize, per_leaf: usize, spines: usize, seed: u64) -> Self {
        let (hosts, uplinks) = (
            vec![[1.0; 2]; leaves * per_leaf],
            vec![1.0; leaves * spines],
        );
        let (extra_latency, rng) = (vec![0.0; hosts.len()], StdRng::seed_from_u64(seed));
        Self {
            per_leaf,
            spines,
            hosts,
            leaves: vec![1.0; leaves],
            uplinks,
            contention: 1.0,
            extra_latency,
            rng,
        }
    }

    pub fn fabric(&self) -> Fabric {
        let mut builder = Builder::default();
        for leaf in 0..self.leaves.len() {
            let switch = builder.switch(&format!("leaf{leaf}")).unwrap();
            (0..self.per_leaf).for_each(|host| {
                builder
                    .attach(&format!("n{}", leaf * self.per_leaf + host), switch, None)
                    .unwrap()
            });
        }
        for (leaf, spine) in
            (0..self.uplinks.len()).map(|link| (link / self.spines, link % self.spines))
        {
            let ends = [format!("leaf{leaf}"), format!("spine{spine}")]
                .map(|name| builder.switch(&name).unwrap());
            builder.link(ends[0], ends[1], None).unwrap();
        }
        builder.finish(Rates::Unknown).unwrap()
    }

    /// Slows hosts, leaves and uplinks by 20% to 80%, the first by just 20%. None is behind another, which would hide it.
    pub fn plant(&mut self, count: usize) -> Vec<String> {
        let mut leaves = Vec::from_iter(0..self.leaves.len());
        leaves.shuffle(&mut self.rng);
        let plant = |(index, &leaf): (usize, &usize)| {
            let left = if index == 0 {
                0.8
            } else {
                self.rng.random_range(0.2..0.8)
            };
            let (host, spine) = (
                leaf * self.per_leaf + self.rng.random_range(0..self.per_leaf),
                self.rng.random_range(0..self.spines),
            );
            let (part, name) = match self.rng.random_range(0..3) {
                0 => (&mut self.hosts[host][..], format!("host n{host}")),
                1 => (&mut self.leaves[leaf..=leaf], format!("switch leaf{leaf}")),
                _ => (
                    &mut self.uplinks[leaf * self.spines + spine..][..1],
                    format!("link leaf{leaf}--spine{spine}"),
                ),
            };
            part.fill(left);
            name
        };
        leaves[..count].iter().enumerate().map(plant).collect()
    }

    /// A factor with a standard deviation of 3%, close to normal.
    fn noise(&mut self) -> f64 {
        let bytes = self.rng.random::<u64>().to_le_bytes().map(f64::from);
        1.0 + 0.03 * (bytes.iter().sum::<f64>() - 1020.0) / 209.0
    }

    fn measure(&mut self, [a, b]: [usize; 2], contention: f64) -> Figures {
        let [x, y] = [a, b].map(|host| host / self.per_leaf);
        let spine = (a + b) % self.spines;
        let across = self.uplinks[x * self.spines + spine]
            .min(self.uplinks[y * self.spines + spine])
            * contention;
        let path = self.leaves[x]
            .min(self.leaves[y])
            .min(if x == y { 1.0 } else { across });
        let ways =
            [[a, b], [b, a]].map(|[from, to]| path.min(self.hosts[from][0]).min(self.hosts[to][1]));
        let latency =
            if x == y { 1.0 } else { 1.6 } + self.extra_latency[a] + self.extra_latency[b];
        Figures {
            latency_us: latency * self.noise(),
            gbytes_per_s: ways.map(|way| 25.0 * way * self.noise()),
            is_corrupt: false,
        }
    }

    pub fn scan(&mut self, rounds: usize, declared: Option<&Fabric>) -> Diagnosis {
        let mut scan = Scan::new(self.hosts.len());
        while !scan.is_whole() && scan.rounds() < rounds {
            scan.add_round(&Vec::from_iter(
                scan.next_pairs()
                    .into_iter()
                    .map(|pair| self.measure(pair, self.contention)),
            ));
        }
        let hosts = Vec::from_iter((0..self.hosts.len()).map(|host| format!("n{host}")));
        diagnose(&mut scan, &hosts, declared, 0.15, &mut |pair| {
            Some(self.measure(pair, 1.0))
        })
    }
}

/// Plants 1 to 10 faults in each of these machines. Gives the faults planted, the suspects, and those that are right.
pub fn trial(
    leaves: usize,
    per_leaf: usize,
    rounds: usize,
    seeds: std::ops::Range<u64>,
) -> [usize; 3] {
    let mut totals = [0; 3];
    for seed in seeds {
        let mut machine = Machine::new(leaves, per_leaf, [1, 4, 16][seed as usize % 3], seed);
        let (planted, fabric) = (machine.plant(1 + seed as usize % 10), machine.fabric());
        let suspects = machine.scan(rounds, Some(&fabric)).suspects;
        // No two faults are alike, so a suspect is right when it covers exactly one.
        let covers = |s: &Suspect, fault: &String| {
            format!("{} {}", s.kind, s.name) == *fault || s.or.contains(fault)
        };
        let is_right = |s: &&Suspect| planted.iter().filter(|fault| covers(s, fault)).count() == 1;
        let right = planted
            .iter()
            .filter(|fault| suspects.iter().filter(is_right).any(|s| covers(s, fault)))
            .count();
        if right < planted.len().max(suspects.len()) {
            eprintln!("seed {seed}: planted {planted:?}, and found {suspects:?}");
        }
        totals = [
            totals[0] + planted.len(),
            totals[1] + suspects.len(),
            totals[2] + right,
        ];
    }
    totals
}
