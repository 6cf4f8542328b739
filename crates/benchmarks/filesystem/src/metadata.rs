//! Creates, stats and removes empty files.

use crate::pace::{self, Done, Limit, Work};
use mpi::topology::SimpleCommunicator;
use std::fs::File;
use std::io;
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Create,
    Stat,
    Remove,
}

/// One operation on the files of one rank.
pub struct Files {
    pub operation: Operation,
    pub folder: PathBuf,
    /// The rank that creates them.
    pub owner: usize,
}

impl Work for Files {
    fn operate(&mut self, index: u64) -> io::Result<()> {
        let path = self.folder.join(format!("{}.{index}", self.owner));
        match self.operation {
            Operation::Create => File::create_new(path).map(drop),
            Operation::Stat => match path.metadata()?.len() {
                0 => Ok(()),
                _ => Err(io::Error::other(format!("{} is not empty", path.display()))),
            },
            Operation::Remove => std::fs::remove_file(path),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.operation == Operation::Stat {
            return Ok(());
        }
        match File::open(&self.folder)?.sync_all() {
            // Such a file system has nothing to flush for a folder.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
            outcome => outcome,
        }
    }
}

/// Collective.
pub fn run(comm: &SimpleCommunicator, files: Files, limit: Limit) -> Done {
    let start = pace::start_together(comm);
    Done::now(start, pace::run(comm, start, limit, Ok(files)))
}
