//! Records on disk.

use crate::details::detail;
use crate::{Record, SCHEMA, json};
use indexmap::IndexSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const MAX_BYTES: u64 = 64 << 20;
/// A value of two bytes can take hundreds in memory.
const MAX_VALUES: usize = 1_500_000;
/// When the figures' lists of hosts have more names in all, each different list is written once.
const MAX_REPEATED_HOSTS: usize = 1_000_000;
/// The most bytes that those lists may take in memory, once each figure has its own again.
const MAX_HOST_BYTES: usize = 768 << 20;

/// A path that was found writable before the run, so that no measurement is lost to a mistyped one.
#[derive(Debug)]
pub struct Destination(PathBuf);

impl Destination {
    /// Checks that a record can be written at `path`, and leaves what is there alone.
    pub fn new(path: &Path) -> io::Result<Self> {
        let destination = match fs::metadata(path) {
            Ok(found) if !found.is_file() => {
                return Err(io::Error::other("it is not a regular file"));
            }
            Ok(_) => {
                File::options().append(true).open(path)?;
                Self(path.canonicalize()?)
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                return Err(io::Error::other("it names a folder"));
            }
            Err(_) => Self(std::path::absolute(path)?),
        };
        destination.sibling()?;
        Ok(destination)
    }

    /// The file's absolute path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Writes the record atomically: a reader sees the old file or the whole new one.
    pub fn write(&self, record: &Record) -> io::Result<()> {
        let repeated: usize = record.results.iter().map(|figure| figure.hosts.len()).sum();
        self.write_with(|file| {
            if repeated > MAX_REPEATED_HOSTS {
                serde_json::to_writer_pretty(&mut *file, &with_shared_hosts(record))?;
            } else {
                serde_json::to_writer_pretty(&mut *file, record)?;
            }
            writeln!(file)
        })
    }

    fn write_with(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let file = self.sibling()?;
        let mut writer = BufWriter::new(file.as_file());
        write(&mut writer)?;
        writer.into_inner()?.sync_all()?;
        file.persist(&self.0)?;
        Ok(())
    }

    fn sibling(&self) -> io::Result<NamedTempFile> {
        let folder = self.0.parent().unwrap_or(Path::new("/"));
        let created = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder);
        // tempfile adds its own file's name to an error, which would only puzzle the user.
        created.map_err(|error| io::Error::other(format!("{}: {}", folder.display(), error.kind())))
    }
}

/// The record with each different list of hosts in `host_lists`, and its number in the figures.
fn with_shared_hosts(record: &Record) -> Record {
    let mut record = record.clone();
    let mut lists = IndexSet::new();
    for figure in &mut record.results {
        let (number, _) = lists.insert_full(std::mem::take(&mut figure.hosts));
        figure.details.insert("host_list".to_owned(), json!(number));
    }
    record.set_detail("host_lists", lists);
    record
}

/// Gives each figure its own list of hosts again.
fn restore_hosts(record: &mut Record) -> io::Result<()> {
    let Some(lists) = detail::<Vec<Vec<String>>>(&record.details, "host_lists") else {
        return Ok(());
    };
    record.details.shift_remove("host_lists");
    let mut bytes = 0;
    for figure in &mut record.results {
        let number: Option<usize> = detail(&figure.details, "host_list");
        let Some(hosts) = number.and_then(|number| lists.get(number)) else {
            continue;
        };
        bytes += hosts
            .iter()
            .map(|host| 2 * size_of::<String>() + host.len())
            .sum::<usize>();
        if bytes > MAX_HOST_BYTES {
            let limit = MAX_HOST_BYTES >> 20;
            return Err(io::Error::other(format!(
                "its figures' hosts are past the limit of {limit} MiB"
            )));
        }
        figure.hosts = hosts.clone();
        figure.details.shift_remove("host_list");
    }
    Ok(())
}

/// Writes a file atomically, and names it in any error.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    replace_with(path, |file| file.write_all(bytes.as_ref()))
}

/// The same for a file that is too large to build in memory first.
pub fn replace_with(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let written = Destination::new(path).and_then(|destination| destination.write_with(write));
    written.map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

/// Parses JSON, unless it has too many values.
pub fn parse_json<T: serde::de::DeserializeOwned>(text: &str) -> io::Result<T> {
    let values = text
        .bytes()
        .filter(|byte| matches!(byte, b',' | b'[' | b'{'))
        .count();
    if values > MAX_VALUES {
        let message = format!("it is past the limit of {MAX_VALUES} values");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(serde_json::from_str(text)?)
}

/// The text of a file that may be a record.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other(format!(
            "it is past the limit of {} MiB",
            MAX_BYTES >> 20
        )));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Parses a record as it is stored. In a very large one the figures' `hosts` are empty.
pub fn parse(text: &str) -> io::Result<Record> {
    let record: Record = parse_json(text)?;
    if record.schema > SCHEMA {
        let schema = record.schema;
        return Err(io::Error::other(format!(
            "schema {schema} is from a later release of Shakedown"
        )));
    }
    Ok(record)
}

/// Reads a record that this release or an earlier one wrote.
pub fn read(path: &Path) -> io::Result<Record> {
    let read = || {
        let mut record = parse(&read_text(path)?)?;
        restore_hosts(&mut record)?;
        Ok(record)
    };
    read().map_err(|error: io::Error| {
        io::Error::other(format!("{} cannot be read: {error}", path.display()))
    })
}
