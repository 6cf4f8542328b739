//! What the flags leave open: each rank's cores, and the problem.

use crate::declaration::{DEFAULT_SECONDS, Flags, GridSize, MOST_N, SUPERBENCH_SECONDS};
use crate::input;
use crate::problem::{Problem, choose_block, choose_grid, stride_for};
use crate::team::Team;
use dense::{Blas, Block, BlockMut};
use hardware::{Sysfs, machine};
use harness::{Common, IS_SIMULATED, Job, Result, Root, refuse};
use itertools::Itertools;
use mpi::collective::SystemOperation;
use mpi::traits::*;
use std::time::Instant;

const DEFAULT_MEMORY_SHARE: f64 = 0.8;
/// A run is expected to reach this share of the rate of its products.
const EFFICIENCY: f64 = 0.8;
const TRIAL_SIDE: usize = 1024;
const TRIAL_DEPTH: usize = 256;

/// Deals cores to the ranks that may run on the same ones. Where they are too few, each gets none.
fn deal_cores(offers: Vec<(String, Vec<usize>)>) -> Vec<Vec<usize>> {
    let mut shares = vec![Vec::new(); offers.len()];
    for ((_, cores), ranks) in offers.iter().zip(0..).into_group_map() {
        let each = cores.len() / ranks.len();
        for (place, rank) in ranks.into_iter().enumerate() {
            shares[rank] = cores[place * each..][..each].to_vec();
        }
    }
    shares
}

/// A rank's threads, and whether they have a core each. Collective.
pub fn team(job: &mut Job, flags: &Flags, blas: Blas) -> Result<(Team, bool)> {
    if IS_SIMULATED {
        return Ok((job.agree(Team::new(blas, 1, Vec::new()))?, true));
    }
    let allowed = Sysfs::here().one_of_each_core(&hardware::allowed_cpus());
    let mut offers = Vec::new();
    job.collect(&(machine::identity(), allowed), |_, all| offers = all);
    let mut cores: Vec<usize> = job.assign(|_| Ok(deal_cores(offers)))?;
    // The place's share heeds a container's quota.
    let by_default = cores.len().min(job.local_place().threads).max(1);
    let threads = flags.threads.map_or(by_default, usize::from);
    let has_cores = threads <= cores.len();
    if !has_cores {
        cores.clear();
    }
    Ok((job.agree(Team::new(blas, threads, cores))?, has_cores))
}

/// The operations a second of the slowest rank's products. Collective.
fn slowest_rate(job: &Job, team: &Team) -> f64 {
    let side = TRIAL_SIDE * team.threads().isqrt();
    let operand = vec![1.0; side * TRIAL_DEPTH];
    let operand = Block::new(&operand, side, TRIAL_DEPTH, side);
    let mut result = vec![0.0; side * side];
    let mut seconds = f64::INFINITY;
    job.world().barrier();
    for _ in 0..3 {
        let start = Instant::now();
        team.subtract_product(
            operand,
            operand,
            BlockMut::new(&mut result, side, side, side),
        );
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    let own = (2 * side * side * TRIAL_DEPTH) as f64 / seconds;
    let mut least = 0.0;
    job.world()
        .all_reduce_into(&own, &mut least, SystemOperation::min());
    least
}

fn require_room(root: &Root, problem: &Problem, share: f64) -> Result<()> {
    let purpose = format!("N = {}", problem.n);
    root.require_memory(&purpose, |rank| {
        (problem.bytes(rank) as f64 / share) as u128
    })?;
    let [rows, columns] = problem.axes(0);
    let longest = rows.before(problem.n).max(columns.before(problem.n)) + problem.nb + 1;
    if problem.nb * stride_for(longest + 1) > i32::MAX as usize {
        refuse!(
            "{purpose} with NB = {} makes a panel too large for MPI; lower NB",
            problem.nb
        );
    }
    Ok(())
}

/// The greatest N, up to `most`, for which `fits` holds.
fn greatest(most: usize, fits: impl Fn(usize) -> bool) -> usize {
    let mut low = 1;
    let mut high = most;
    while low < high {
        let middle = (low + high).div_ceil(2);
        if fits(middle) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    low
}

/// `most_flops` is what the time allows.
fn from_flags(root: &Root, flags: &Flags, most_flops: f64) -> Result<Problem> {
    let ranks = root.layout().size();
    let GridSize([p, q]) = flags.grid.unwrap_or(GridSize(choose_grid(ranks)));
    if p * q != ranks {
        refuse!("--grid: {}", input::mismatch([p, q], ranks));
    }
    let of_side = |n: usize| Problem {
        n,
        nb: flags.nb.map_or(choose_block(n, [p, q]), |nb| nb as usize),
        p,
        q,
        is_column_major: false,
    };
    if let Some(n) = flags.n {
        return Ok(of_side(n as usize));
    }
    let share = flags.memory.unwrap_or(DEFAULT_MEMORY_SHARE);
    let fits =
        |n| of_side(n).flops() <= most_flops && require_room(root, &of_side(n), share).is_ok();
    let mut problem = of_side(greatest(MOST_N as usize, fits));
    if problem.n > problem.nb {
        problem.n -= problem.n % problem.nb;
    }
    Ok(problem)
}

/// The problems to solve, all of which fit. Collective.
pub fn problems(
    job: &mut Job,
    common: &Common,
    flags: &Flags,
    team: &Team,
) -> Result<Vec<Problem>> {
    let is_sized = flags.n.is_some() || flags.input.is_some();
    let limit = common.budget(0.0).limit;
    let seconds = match (limit, flags.memory) {
        _ if is_sized => None,
        (Some(seconds), _) => Some(seconds),
        (None, Some(_)) => None,
        (None, None) if flags.superbench => Some(SUPERBENCH_SECONDS),
        (None, None) => Some(DEFAULT_SECONDS),
    };
    let most_flops = match seconds {
        Some(seconds) => seconds * EFFICIENCY * job.size() as f64 * slowest_rate(job, team),
        None => f64::INFINITY,
    };
    job.decide(|root| {
        if is_sized && limit.is_some() {
            root.warn("--time has no effect when N is given".to_owned());
        }
        let problems = match &flags.input {
            Some(path) => input::problems(&base::text::read(path)?, root.layout().size())
                .map_err(|error| error.in_file(path))?,
            None => vec![from_flags(root, flags, most_flops)?],
        };
        for problem in &problems {
            require_room(root, problem, 1.0)?;
        }
        Ok(problems)
    })
}

#[cfg(test)]
#[test]
fn cores_go_only_to_the_ranks_that_share_them() {
    let offer = |machine: &str, cores: &[usize]| (machine.to_owned(), cores.to_vec());
    let all = [0, 1, 2, 3, 4];
    let offers = vec![
        offer("a", &all),
        offer("b", &[7]),
        offer("a", &all),
        offer("b", &[7]),
    ];
    assert_eq!(deal_cores(offers), [vec![0, 1], vec![], vec![2, 3], vec![]]);
}
