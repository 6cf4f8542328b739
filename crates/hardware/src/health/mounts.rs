//! The file systems that jobs use: whether each answers, and how full it is.

use super::in_procfs;
use super::reader::{Reader, Source};
use crate::mounts::Mount;
use record::health::{Component, Key, Kind};
use rustix::io::Errno;
use std::collections::BTreeMap;
use std::path::Path;

/// These file systems are real, though their source is no path.
const NAMED_TYPES: [&str; 5] = ["gpfs", "beegfs", "wekafs", "zfs", "virtiofs"];
/// Jobs write here, whatever the type.
const SCRATCH: [&str; 3] = ["/", "/tmp", "/dev/shm"];
/// Mounts under these come and go with containers and sessions.
const PASSING: [&str; 6] = ["/run", "/snap", "/var/lib", "/var/spool", "/etc", "/proc"];

fn is_for_jobs(mount: &Mount) -> bool {
    let is_real = mount.source.contains('/') || NAMED_TYPES.contains(&mount.kind.as_str());
    let point = Path::new(&mount.point);
    let is_passing = PASSING.iter().any(|folder| point.starts_with(folder));
    SCRATCH.contains(&mount.point.as_str()) || (is_real && !is_passing && mount.kind != "autofs")
}

fn used_percent(total: u64, free: u64) -> f64 {
    if total == 0 {
        return 0.0;
    }
    (100.0 * (1.0 - free as f64 / total as f64)).floor()
}

fn read_mount(reader: &mut Reader, is_read_only: bool) {
    match rustix::fs::statvfs(&reader.component.name) {
        Ok(_) if is_read_only => {}
        Ok(state) => {
            // The blocks that are kept for root are neither used nor to be had.
            let used = state.f_blocks.saturating_sub(state.f_bfree);
            let blocks = used_percent(used + state.f_bavail, state.f_bavail);
            let inodes = used_percent(state.f_files, state.f_ffree);
            reader.set_number(Key::UsedPercent, blocks.max(inodes));
        }
        Err(Errno::ACCESS | Errno::PERM) => reader.skip("file system", "it needs root"),
        Err(error) => {
            let text = std::io::Error::from(error).to_string();
            reader.component.texts.insert(Key::Unusable, text);
        }
    }
}

pub fn sources() -> Vec<Source> {
    let Ok(mounts) = crate::mounts::read(&in_procfs("mounts")) else {
        let table = Component::new(Kind::System, "mount table");
        return vec![Source::new(table, |reader| {
            reader.skip("file systems", "mounts cannot be read")
        })];
    };
    // What is mounted on demand is there only while somebody uses it.
    let on_demand: Vec<&Mount> = mounts.iter().filter(|one| one.kind == "autofs").collect();
    // A later mount hides an earlier one at the same place.
    let mut by_point = BTreeMap::new();
    for mount in &mounts {
        let point = Path::new(&mount.point);
        if is_for_jobs(mount) && !on_demand.iter().any(|one| point.starts_with(&one.point)) {
            by_point.insert(&mount.point, mount.is_read_only);
        }
    }
    let mut sources = Vec::new();
    for (point, is_read_only) in by_point {
        let component = Component::new(Kind::FileSystem, point);
        sources.push(Source::new(component, move |reader| {
            read_mount(reader, is_read_only)
        }));
    }
    sources
}
