//! The communicators: the world, its copy, its halves and its quarters.

use getranks::Rank;
use harness::{Job, Result, Root};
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
    /// The lanes that run in a job of this size. Every part has a rank.
    pub fn all(ranks: usize, is_world_only: bool) -> &'static [Self] {
        if is_world_only {
            &[Self::World]
        } else if ranks < 4 {
            &[Self::World, Self::Copy, Self::Halves]
        } else {
            &[Self::World, Self::Copy, Self::Halves, Self::Quarters]
        }
    }

    /// Its place in [`Self::all`], and in every list that has an element for each lane.
    pub fn index(self) -> usize {
        self as usize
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
    /// Its number among the parts of its lane, which is its colour in `MPI_Comm_split`.
    color: usize,
    pub name: String,
    pub ranks: Vec<Rank>,
    /// Whether the placement file chose its ranks.
    pub by_hand: bool,
}

/// This rank's communicator in each lane and, on rank 0, all the parts.
pub fn split(job: &mut Job, lanes: &[Lane]) -> Result<(Vec<SimpleCommunicator>, Vec<Part>)> {
    // The parts grow with the job, so they stay on rank 0. Each rank gets only its own colours.
    let mut parts = Vec::new();
    let color_in_lane = job.assign(|root| {
        parts = choose_parts(root, lanes)?;
        Ok(colors_of_ranks(&parts, root.layout().size()))
    })?;
    let mut comms = Vec::new();
    for &lane in lanes {
        let comm = match lane {
            Lane::World => SimpleCommunicator::world(),
            Lane::Copy => job.world().duplicate(),
            Lane::Halves | Lane::Quarters => {
                let color = Color::with_value(color_in_lane[lane.index()]);
                job.world()
                    .split_by_color(color)
                    .expect("every rank has a colour")
            }
        };
        comms.push(comm);
    }
    Ok((comms, parts))
}

fn choose_parts(root: &Root, lanes: &[Lane]) -> Result<Vec<Part>> {
    let size = root.layout().size();
    let splits = root.site.splits()?;
    let mut parts = Vec::new();
    for &lane in lanes {
        let groups: Vec<Vec<Rank>> = match lane {
            Lane::World | Lane::Copy => vec![(0..size).collect()],
            Lane::Halves => splits.halves.to_vec(),
            Lane::Quarters => splits.quarters.to_vec(),
        };
        let by_hand = splits.by_hand && groups.len() > 1;
        for (color, ranks) in groups.into_iter().enumerate() {
            parts.push(Part {
                lane,
                color,
                name: lane.part_name(color),
                ranks,
                by_hand,
            });
        }
    }
    Ok(parts)
}

/// For each rank, its colour in each of the four lanes.
fn colors_of_ranks(parts: &[Part], size: usize) -> Vec<[i32; 4]> {
    let mut colors = vec![[0; 4]; size];
    for part in parts {
        for &rank in &part.ranks {
            colors[rank][part.lane.index()] = part.color as i32;
        }
    }
    colors
}
