//! Records on disk.

use crate::{Record, SCHEMA};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const MOST_BYTES: u64 = 64 << 20;
/// A value of two bytes can take hundreds in memory.
const MOST_VALUES: usize = 1_500_000;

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
        self.write_bytes((serde_json::to_string_pretty(record)? + "\n").as_bytes())
    }

    fn write_bytes(&self, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.sibling()?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(&self.0)?;
        Ok(())
    }

    fn sibling(&self) -> io::Result<NamedTempFile> {
        let folder = self.0.parent().unwrap_or(Path::new("/"));
        // tempfile adds its own file's name to an error, which would only puzzle the user.
        let created = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder);
        created.map_err(|error| io::Error::other(format!("{}: {}", folder.display(), error.kind())))
    }
}

/// Writes a file atomically, and names it in any error.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let written =
        Destination::new(path).and_then(|destination| destination.write_bytes(bytes.as_ref()));
    written.map_err(|error| io::Error::other(format!("cannot write {}: {error}", path.display())))
}

/// Parses JSON, unless it has too many values.
pub fn parse_json<T: serde::de::DeserializeOwned>(text: &str) -> io::Result<T> {
    if text.bytes().filter(|byte| b",[{".contains(byte)).count() > MOST_VALUES {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is past the limit of {MOST_VALUES} values"),
        ));
    }
    Ok(serde_json::from_str(text)?)
}

/// Reads a record that this release or an earlier one wrote.
pub fn read(path: &Path) -> io::Result<Record> {
    let read = || {
        let mut bytes = Vec::new();
        if File::open(path)?
            .take(MOST_BYTES + 1)
            .read_to_end(&mut bytes)? as u64
            > MOST_BYTES
        {
            return Err(io::Error::other(format!(
                "it is past the limit of {} MiB",
                MOST_BYTES >> 20
            )));
        }
        match parse_json(&encoding_rs::UTF_8.decode(&bytes).0)? {
            Record { schema, .. } if schema > SCHEMA => Err(io::Error::other(format!(
                "schema {schema} is from a later release of Shakedown"
            ))),
            record => Ok(record),
        }
    };
    read().map_err(|error| io::Error::other(format!("{} cannot be read: {error}", path.display())))
}
