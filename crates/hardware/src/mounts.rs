//! The kernel's table of mounts.

use std::path::Path;

/// A line of `/proc/mounts`.
#[derive(Clone, Debug, Default)]
pub struct Mount {
    /// The device or server.
    pub source: String,
    /// Where it is mounted.
    pub point: String,
    /// Its type, such as `lustre`.
    pub kind: String,
    /// Whether it is mounted read-only.
    pub is_read_only: bool,
}

fn parse(line: &str) -> Option<Mount> {
    let mut fields = line.split(' ');
    Some(Mount {
        source: fields.next()?.to_owned(),
        point: fields.next()?.replace("\\040", " "),
        kind: fields.next()?.to_owned(),
        is_read_only: fields.next()?.split(',').any(|option| option == "ro"),
    })
}

pub(crate) fn read(table: &Path) -> std::io::Result<Vec<Mount>> {
    let bytes = std::fs::read(table)?;
    Ok(String::from_utf8_lossy(&bytes)
        .lines()
        .filter_map(parse)
        .collect())
}

/// The mount that a path without links lies in. A later mount hides an earlier one.
pub fn holding(path: &Path) -> Option<Mount> {
    let mounts = read(Path::new("/proc/self/mounts")).ok()?;
    let above = mounts
        .into_iter()
        .filter(|mount| path.starts_with(&mount.point));
    above.max_by_key(|mount| mount.point.len())
}
