//! The job's own folder: whether it can be had, and how much may go in it.

use crate::data::{TRANSFER_BYTES, open};
use crate::declaration::Flags;
use crate::janitor;
use base::hostlist;
use harness::{Job, Refusal, Result, Root, refuse};
use record::Storage;
use serde::{Deserialize, Serialize};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

/// A rank that has room for fewer transfers than this measures nothing.
const FEWEST_TRANSFERS: u64 = 4;
const FEWEST_FILES: u64 = 16;
/// Direct I/O passes no cache of these, or none that can be relied on.
const CACHED_TYPES: [&str; 3] = ["tmpfs", "ramfs", "zfs"];

/// What every rank knows of the folder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scratch {
    pub folder: PathBuf,
    /// The bytes and the files that the whole job may have at once.
    pub bytes: u64,
    pub files: u64,
    pub has_direct_io: bool,
    /// Whether direct I/O reaches the storage itself.
    pub is_direct_uncached: bool,
    pub is_one_machine: bool,
    /// It makes this job's data unlike any earlier one's.
    pub seed: u64,
}

fn check_directory(root: &Root, given: &Path) -> Result<PathBuf> {
    let host = root.layout().host_of(0);
    match given.canonicalize() {
        Ok(path) if path.is_dir() => Ok(path),
        Ok(_) => refuse!("--directory {} is a file", given.display()),
        Err(error) => refuse!("--directory {} on {host}: {error}", given.display()),
    }
}

/// The bytes and files that may be used.
fn room(directory: &Path, flags: &Flags, ranks: u64) -> Result<(u64, u64)> {
    let share = flags.space;
    let name = directory.display();
    let state = rustix::fs::statvfs(directory)
        .map_err(|error| Refusal(format!("cannot tell how full {name} is: {error}")))?;
    if state.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY) {
        refuse!("{name} is on a read-only file system");
    }
    let free = state.f_bavail.saturating_mul(state.f_frsize);
    let bytes = (share * free as f64) as u64;
    let needed = ranks * FEWEST_TRANSFERS * TRANSFER_BYTES as u64;
    if bytes < needed {
        refuse!(
            "{name} is too full: {ranks} ranks need {} MB, and --space allows {} of the {} MB that \
             are free",
            needed / 1_000_000,
            bytes / 1_000_000,
            free / 1_000_000
        );
    }
    // A file system that makes inodes as it goes has no count of them.
    let allowed = match state.f_files {
        0 => u64::MAX,
        _ => (share * state.f_favail as f64) as u64,
    };
    if allowed < ranks * FEWEST_FILES {
        refuse!("{name} is too full: it has {} inodes left", state.f_favail);
    }
    Ok((
        bytes,
        allowed.min(u64::from(flags.files).max(ranks * FEWEST_FILES)),
    ))
}

/// Some file systems refuse direct I/O only at the first write.
fn tries_direct_io(folder: &Path) -> bool {
    let path = folder.join("direct");
    let works = || {
        let page = memmap2::MmapMut::map_anon(64 << 10)?;
        std::io::Write::write_all(&mut open(&path, true, true)?, &page)
    };
    let has_worked = works().is_ok();
    let _ = std::fs::remove_file(&path);
    has_worked
}

fn make(root: &mut Root, flags: &Flags) -> Result<Scratch> {
    let directory = check_directory(root, &flags.directory)?;
    let (bytes, files) = room(&directory, flags, root.layout().size() as u64)?;
    let cannot = |error| {
        Refusal(format!(
            "cannot make a folder in {}: {error}",
            directory.display()
        ))
    };
    let folder = tempfile::Builder::new()
        .prefix("shakedown-")
        .tempdir_in(&directory);
    let folder = folder.map_err(cannot)?;
    janitor::hire(folder.path()).map_err(cannot)?;
    let folder = folder.keep();

    let mount = hardware::mounts::holding(&directory).unwrap_or_default();
    let is_cached = CACHED_TYPES.contains(&mount.kind.as_str());
    root.record.add_storage(&Storage {
        path: directory.display().to_string(),
        mount: mount.point,
        kind: mount.kind,
    });
    let has_direct_io = tries_direct_io(&folder);
    Ok(Scratch {
        folder,
        bytes,
        files,
        has_direct_io,
        is_direct_uncached: has_direct_io && !is_cached,
        is_one_machine: root.is_one_machine(),
        seed: RandomState::new().hash_one(0),
    })
}

impl Scratch {
    /// Makes the folder, and refuses a job whose nodes cannot all write in it.
    pub fn make(job: &mut Job, flags: &Flags) -> Result<Self> {
        let scratch = job.decide(|root| make(root, flags))?;
        let folder = &scratch.folder;
        let watching = janitor::stop_on_signals(folder.clone());
        job.agree(watching.map_err(|error| error.to_string()))?;

        let is_first = job.local_place().local_rank == 0;
        let mut blind = Vec::new();
        job.collect(&(is_first && !folder.is_dir()), |_, all| {
            blind.extend((0..all.len()).filter(|&rank| all[rank]));
        });
        let name = flags.directory.display();
        job.decide(|root| {
            if blind.is_empty() {
                return Ok(());
            }
            refuse!(
                "the nodes do not share {name}: a folder that {} made is not seen on {}; to test \
                 each node's own disk, run a job on each (node_num: 1)",
                root.layout().host_of(0),
                hostlist::brief(root.layout().hosts_of(blind))
            )
        })?;
        let made = std::fs::create_dir(scratch.folder_of(job.rank()));
        job.agree(made.map_err(|error| format!("cannot write in {name}: {error}")))?;
        Ok(scratch)
    }

    /// A rank's own folder.
    pub fn folder_of(&self, rank: usize) -> PathBuf {
        self.folder.join(rank.to_string())
    }
}
