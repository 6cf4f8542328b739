//! The communicators: the world, its copy, its halves and its quarters.

use getranks::Rank;
use harness::{Job, Result};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;

/// One way to cover the job with communicators, which run at the same time. Lanes take turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    World,
    Copy,
    Halves,
    Quarters,
}

impl Lane {
    /// The lanes whose every part has a rank, in a job of this size.
    pub fn all(ranks: usize) -> &'static [Self] {
        &[Self::World, Self::Copy, Self::Halves, Self::Quarters][..if ranks < 4 { 3 } else { 4 }]
    }

    /// ALCF's name for one of its parts.
    pub fn part_name(self, index: usize) -> String {
        match self {
            Self::World => "MPI_COMM_WORLD".to_owned(),
            Self::Copy => "Copy of MPI_COMM_WORLD".to_owned(),
            Self::Halves => format!("2Half{index} of WORLD"),
            Self::Quarters => format!("4Half{index} of WORLD"),
        }
    }
}

/// A communicator, as rank 0 knows it.
pub struct Part {
    pub lane: Lane,
    pub name: String,
    pub ranks: Vec<Rank>,
    pub by_hand: bool,
}

/// This rank's communicator in each lane and, on rank 0, all the parts.
pub fn split(job: &mut Job) -> Result<(Vec<SimpleCommunicator>, Vec<Part>)> {
    let (size, mut parts) = (job.size(), Vec::new());
    let colors: [i32; 4] = job.assign(|root| {
        let (splits, world) = (root.site.splits()?, [Vec::from_iter(0..size)]);
        let mut colors = vec![[0; 4]; size];
        for (&lane, members) in
            Lane::all(size)
                .iter()
                .zip([&world[..], &world, &splits.halves, &splits.quarters])
        {
            for (index, ranks) in members.iter().enumerate() {
                ranks
                    .iter()
                    .for_each(|&rank| colors[rank][lane as usize] = index as i32);
                let by_hand = splits.by_hand && members.len() > 1;
                parts.push(Part {
                    lane,
                    name: lane.part_name(index),
                    ranks: ranks.clone(),
                    by_hand,
                });
            }
        }
        Ok(colors)
    })?;
    let comm = |&lane: &Lane| match lane {
        Lane::World => SimpleCommunicator::world(),
        Lane::Copy => job.world().duplicate(),
        _ => job
            .world()
            .split_by_color(Color::with_value(colors[lane as usize]))
            .expect("every rank has a colour"),
    };
    Ok((Lane::all(size).iter().map(comm).collect(), parts))
}
