//! Switches and links: again and again, the part whose fault makes the slow pairs likeliest.

use super::judge::{Judge, WITNESSES};
use super::{Alone, MOST_PAIR_SUSPECTS, Suspect};
use crate::routes::Part;
use crate::scan::{Metric, Pair};
use std::collections::BTreeMap;

/// The chance that a pair is slow for no reason, and that one which crosses a faulty part is.
const STRAY: f64 = 1e-3;
const CAUGHT: f64 = 0.9;
/// The least gain in log-likelihood for a part: more than two slow pairs give.
const LEAST_GAIN: f64 = 14.0;
const MOST_PARTS: usize = 64;
/// Each search starts from the parts on the paths of so many cells.
const SEEDS: usize = 4;
/// Where nearly every host has a switch of its own, a sample of the cells serves.
const MOST_CELLS: usize = 200_000;

/// The pairs between two sites, which all have the same paths.
struct Cell {
    sites: [usize; 2],
    shortest: (u16, f32),
    /// A pair below this level is slow.
    least: f64,
    fine: f64,
    slow: f64,
    slow_levels: f64,
    witnesses: Vec<Pair>,
    /// The chance of a slow pair, given the parts found so far.
    chance: f64,
    is_tried: bool,
}

impl Cell {
    fn chance_with(&self, more: f64) -> f64 {
        (1.0 - (1.0 - self.chance) * (1.0 - more)).min(1.0 - STRAY)
    }

    /// The slow pairs beyond what chance gives, in standard deviations.
    fn surprise(&self) -> f64 {
        let pairs = self.fine + self.slow;
        (self.slow - pairs * self.chance) / (pairs * self.chance * (1.0 - self.chance)).sqrt()
    }
}

fn cells(judge: &Judge, pairs: impl Iterator<Item = Pair>) -> Vec<Cell> {
    let (routes, mut cells) = (judge.routes, Vec::new());
    let one_in = (routes.sites().pow(2) / 2)
        .min(judge.norms.iter().map(|norm| norm.pairs).sum())
        .div_ceil(MOST_CELLS)
        .max(1);
    let mut places = vec![u32::MAX; routes.sites().pow(2).div_ceil(one_in)];
    for pair in pairs {
        let [a, b] = pair.nodes.map(|node| routes.site_of[node]);
        let sites = [a.min(b), a.max(b)];
        let number = sites[0] * routes.sites() + sites[1];
        if !number.is_multiple_of(one_in) {
            continue;
        }
        let place = &mut places[number / one_in];
        if *place == u32::MAX {
            *place = cells.len() as u32;
            let (shortest, least, witnesses) =
                (routes.shortest(sites), judge.norm(pair).least, Vec::new());
            cells.push(Cell {
                sites,
                shortest,
                least,
                fine: 0.0,
                slow: 0.0,
                slow_levels: 0.0,
                witnesses,
                chance: STRAY,
                is_tried: false,
            });
        }
        let cell = &mut cells[*place as usize];
        if judge.is_slow(pair) {
            cell.slow += 1.0;
            cell.slow_levels += judge.level(pair);
            cell.witnesses
                .extend((cell.witnesses.len() < WITNESSES).then_some(pair));
        } else {
            cell.fine += 1.0;
        }
    }
    cells
}

/// The cells that may cross a part, and that would show it at this level; each with its share of paths.
fn crossing<'a>(
    judge: &'a Judge,
    cells: &'a [Cell],
    part: Part,
    level: f64,
) -> impl Iterator<Item = (usize, f32)> + 'a {
    let share = move |cell: &Cell| {
        if cell.least > level {
            judge.routes.share(part, cell.sites, cell.shortest)
        } else {
            0.0
        }
    };
    cells
        .iter()
        .map(share)
        .enumerate()
        .filter(|&(_, share)| share > 0.0)
}

/// A part that might be at fault.
struct Candidate {
    part: Part,
    level: f64,
    /// The gain in log-likelihood, and the pairs that it comes from.
    gain: f64,
    pairs: f64,
}

impl Candidate {
    fn new(judge: &Judge, cells: &[Cell], part: Part, level: f64) -> Self {
        let (mut gain, mut pairs) = (0.0, 0.0);
        for (index, share) in crossing(judge, cells, part, level) {
            let (cell, chance) = (
                &cells[index],
                cells[index].chance_with(CAUGHT * f64::from(share)),
            );
            gain += cell.slow * (chance / cell.chance).ln()
                + cell.fine * ((1.0 - chance) / (1.0 - cell.chance)).ln();
            pairs += cell.slow + cell.fine;
        }
        Self {
            part,
            level,
            gain,
            pairs,
        }
    }
}

/// The best part on the paths of the most surprising cells, then the parts that the same pairs cross; and its level.
fn search(judge: &Judge, cells: &mut [Cell]) -> Option<(Vec<Part>, f64)> {
    for _ in 0..MOST_PARTS {
        let mut seeds = Vec::from_iter(
            (0..cells.len())
                .filter(|&index| !cells[index].is_tried && cells[index].surprise() > 3.0),
        );
        seeds.sort_by(|&a, &b| cells[b].surprise().total_cmp(&cells[a].surprise()));
        seeds.truncate(SEEDS);
        let mut levels = BTreeMap::new();
        for seed in seeds.iter().map(|&seed| &cells[seed]) {
            judge
                .routes
                .parts(seed.sites)
                .into_iter()
                .for_each(|part| _ = levels.entry(part).or_insert(seed.slow_levels / seed.slow));
        }
        let mut all = Vec::from_iter(
            levels
                .into_iter()
                .map(|(part, level)| Candidate::new(judge, cells, part, level)),
        );
        all.retain(|one| one.gain >= LEAST_GAIN);
        // A spine lies on the paths of several bad leaves, and gains from them all, but little for each of its pairs.
        let sharpest = all
            .iter()
            .map(|one| one.gain / one.pairs)
            .fold(0.0, f64::max);
        let sharp = all
            .iter()
            .rev()
            .filter(|one| one.gain / one.pairs >= sharpest / 2.0);
        if let Some(best) = sharp.max_by(|a, b| a.gain.total_cmp(&b.gain)) {
            let paths = |part| crossing(judge, cells, part, best.level);
            let is_alike = |one: &&Candidate| {
                let mut both = paths(one.part).zip(paths(best.part));
                one.pairs == best.pairs
                    && both.all(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() <= 1e-4 * b.1)
            };
            return Some((
                all.iter().filter(is_alike).map(|one| one.part).collect(),
                best.level,
            ));
        }
        if seeds.is_empty() {
            break;
        }
        seeds.iter().for_each(|&seed| cells[seed].is_tried = true);
    }
    None
}

/// Names the switches and links that explain the slow pairs of healthy hosts, and then the pairs that nothing explains.
pub fn blame(judge: &Judge, is_blamed: &[bool], alone: Alone) -> Vec<Suspect> {
    let mut cells = cells(
        judge,
        judge
            .scan
            .pairs()
            .filter(|pair| !pair.nodes.iter().any(|&node| is_blamed[node])),
    );
    let (mut suspects, mut seen) = (Vec::new(), Vec::new());
    // With one site there is one switch, which has no peer.
    for _ in (0..MOST_PARTS).filter(|_| judge.routes.sites() > 1) {
        let Some((parts, level)) = search(judge, &mut cells) else {
            break;
        };
        let crossed = Vec::from_iter(crossing(judge, &cells, parts[0], level));
        // Its witnesses are pairs that no earlier part accounts for, where there are such.
        let least_chance = crossed
            .iter()
            .map(|&(index, _)| &cells[index])
            .filter(|cell| cell.slow > 0.0)
            .map(|cell| cell.chance)
            .fold(1.0, f64::min);
        let (mut slow, mut all, mut witnesses) = (0.0, 0.0, Vec::new());
        for (index, share) in crossed {
            let cell = &mut cells[index];
            witnesses.extend(
                cell.witnesses
                    .iter()
                    .filter(|_| cell.chance <= 2.0 * least_chance),
            );
            (slow, all, cell.chance) = (
                slow + cell.slow,
                all + cell.slow + cell.fine,
                cell.chance_with(share.into()),
            );
        }
        if !seen.contains(&parts[0])
            && let Some(how) = judge.confirm(&witnesses, alone)
        {
            let (kind, name) = judge.routes.name(parts[0]);
            let or = parts[1..]
                .iter()
                .map(|&part| judge.routes.name(part))
                .map(|(kind, name)| format!("{kind} {name}"));
            let evidence = format!(
                "{slow} of {all} pairs that may cross it {how}{}",
                one_way(judge, &witnesses)
            );
            suspects.push(Suspect {
                kind,
                name,
                evidence,
                or: or.collect(),
            });
        }
        seen.extend(parts);
    }

    let strays = cells
        .iter()
        .filter(|cell| cell.chance == STRAY && judge.metric == Metric::Bandwidth)
        .flat_map(|cell| &cell.witnesses);
    for &pair in strays.take(MOST_PAIR_SUSPECTS) {
        let [a, b] = pair.nodes.map(|node| &judge.hosts[node]);
        let suspect = |how: String| {
            Suspect::new(
                "pair",
                &format!("{a} {b}"),
                format!("{how}{}", one_way(judge, &[pair])),
            )
        };
        suspects.extend(judge.confirm(&[pair], alone).map(suspect));
    }
    suspects
}

fn one_way(judge: &Judge, pairs: &[Pair]) -> &'static str {
    let both = pairs
        .iter()
        .filter(|&&pair| judge.slow_ways(&[pair]) == [true; 2])
        .count();
    if 2 * both < pairs.len() {
        ", one way"
    } else {
        ""
    }
}
