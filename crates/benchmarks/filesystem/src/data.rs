//! Writes and reads files. A second thread makes and checks the data, so the first only waits for
//! the file system.

use crate::pace::{self, Done, Limit, Work};
use memmap2::{MmapMut, MmapOptions};
use mpi::topology::SimpleCommunicator;
use rustix::fs::{Advice, OFlags};
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};

pub const TRANSFER_BYTES: usize = 2 << 20;
pub const RECORD_BYTES: usize = 47_008;
const WORD_BYTES: usize = 8;

/// One rank's records in a file.
#[derive(Clone)]
pub struct Records {
    pub path: PathBuf,
    pub bytes: usize,
    /// The ranks whose records take turns in the file, and this one's place among them.
    pub writers: usize,
    pub place: usize,
    /// It differs from file to file.
    pub seed: u64,
    pub is_direct: bool,
}

/// The word at a position of a file. No two are alike, so nothing compresses.
fn word(seed: u64, position: u64) -> u64 {
    let mut mixed = seed
        .wrapping_add(position)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^= mixed >> 32;
    mixed = mixed.wrapping_mul(0xd6e8_feb8_6659_fd93);
    (mixed ^ (mixed >> 32)).to_le()
}

impl Records {
    fn offset(&self, index: u64) -> u64 {
        (index * self.writers as u64 + self.place as u64) * self.bytes as u64
    }

    fn per_buffer(&self) -> u64 {
        (TRANSFER_BYTES / self.bytes) as u64
    }

    /// Where a record lies in the buffer that holds it.
    fn in_buffer(&self, index: u64) -> std::ops::Range<usize> {
        let start = (index % self.per_buffer()) as usize * self.bytes;
        start..start + self.bytes
    }

    fn fill(&self, index: u64, buffer: &mut [u8]) {
        let first = self.offset(index) / WORD_BYTES as u64;
        let words: &mut [u64] = bytemuck::cast_slice_mut(&mut buffer[self.in_buffer(index)]);
        for (position, slot) in (first..).zip(words) {
            *slot = word(self.seed, position);
        }
    }

    /// The offset in the file of the record's first wrong byte.
    fn first_wrong_byte(&self, index: u64, buffer: &[u8]) -> Option<u64> {
        let first = self.offset(index) / WORD_BYTES as u64;
        let words: &[u64] = bytemuck::cast_slice(&buffer[self.in_buffer(index)]);
        for (position, found) in (first..).zip(words) {
            let difference = u64::from_le(found ^ word(self.seed, position));
            if difference != 0 {
                return Some(
                    position * WORD_BYTES as u64 + u64::from(difference.trailing_zeros() / 8),
                );
            }
        }
        None
    }
}

pub fn open(path: &Path, writes: bool, is_direct: bool) -> io::Result<File> {
    let flags = if is_direct {
        OFlags::DIRECT
    } else {
        OFlags::empty()
    };
    let mut options = File::options();
    options
        .read(!writes)
        .write(writes)
        .create(writes)
        .truncate(false);
    options.custom_flags(flags.bits() as i32).open(path)
}

/// Drops what this node has cached of a file that has been flushed.
pub fn forget(path: &Path) {
    if let Ok(file) = File::open(path) {
        let _ = rustix::fs::fadvise(&file, 0, None, Advice::DontNeed);
    }
}

/// A buffer that starts on a page, as direct I/O needs.
fn buffer() -> MmapMut {
    let mut options = MmapOptions::new();
    options
        .len(TRANSFER_BYTES)
        .populate()
        .map_anon()
        .expect("there are 2 MiB")
}

struct Writer<'a> {
    records: &'a Records,
    file: File,
    current: MmapMut,
    full: Receiver<MmapMut>,
    spent: Sender<MmapMut>,
}

impl Work for Writer<'_> {
    fn operate(&mut self, index: u64) -> io::Result<()> {
        if index.is_multiple_of(self.records.per_buffer()) {
            let next = self.full.recv().expect("the filler lasts as long");
            let _ = self.spent.send(std::mem::replace(&mut self.current, next));
        }
        let record = &self.current[self.records.in_buffer(index)];
        self.file.write_all_at(record, self.records.offset(index))
    }

    fn is_buffered(&self) -> bool {
        !self.records.is_direct
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.sync_all()
    }
}

fn fill_buffers(records: &Records, spent: Receiver<MmapMut>, full: Sender<MmapMut>) {
    for (number, mut buffer) in (0..).zip(spent) {
        for index in number * records.per_buffer()..(number + 1) * records.per_buffer() {
            records.fill(index, &mut buffer);
        }
        let _ = full.send(buffer);
    }
}

/// Collective.
pub fn write(comm: &SimpleCommunicator, records: &Records, limit: Limit) -> Done {
    let (spent, to_fill) = channel();
    let (filled, full) = channel();
    let _ = spent.send(buffer());
    let current = buffer();
    std::thread::scope(|scope| {
        scope.spawn(|| fill_buffers(records, to_fill, filled));
        let start = pace::start_together(comm);
        let writer = open(&records.path, true, records.is_direct).map(|file| Writer {
            records,
            file,
            current,
            full,
            spent,
        });
        Done::now(start, pace::run(comm, start, limit, writer))
    })
}

/// Records that have been read.
struct Batch {
    buffer: MmapMut,
    indices: std::ops::Range<u64>,
}

fn check_batches(
    records: &Records,
    batches: Receiver<Batch>,
    free: Sender<MmapMut>,
) -> Option<u64> {
    let mut first_wrong = None;
    for Batch { buffer, indices } in batches {
        for index in indices {
            first_wrong = first_wrong.or_else(|| records.first_wrong_byte(index, &buffer));
        }
        let _ = free.send(buffer);
    }
    first_wrong
}

fn bytes_from_storage() -> u64 {
    let text = std::fs::read_to_string("/proc/self/io").unwrap_or_default();
    let value = text
        .lines()
        .find_map(|line| line.strip_prefix("read_bytes: "));
    value.and_then(|value| value.parse().ok()).unwrap_or(0)
}

/// Reads and checks so many records. Collective.
pub fn read(comm: &SimpleCommunicator, records: &Records, count: u64) -> Done {
    let (to_check, batches) = channel();
    let (checked, free) = channel();
    let _ = checked.send(buffer());
    let mut current = buffer();
    let bytes_before = bytes_from_storage();
    std::thread::scope(|scope| {
        let checker = scope.spawn(|| check_batches(records, batches, checked));
        let start = pace::start_together(comm);
        let opened = open(&records.path, false, records.is_direct);
        let reader = opened.map(|file| {
            move |index: u64| {
                file.read_exact_at(
                    &mut current[records.in_buffer(index)],
                    records.offset(index),
                )?;
                let place = index % records.per_buffer();
                if place + 1 == records.per_buffer() || index + 1 == count {
                    let next = free.recv().expect("the checker lasts as long");
                    let _ = to_check.send(Batch {
                        buffer: std::mem::replace(&mut current, next),
                        indices: index - place..index + 1,
                    });
                }
                Ok(())
            }
        });
        let mut done = Done::now(start, pace::run(comm, start, Limit::exactly(count), reader));
        if let Some(offset) = checker.join().expect("a panic ends the job") {
            let name = records.path.display();
            done.failure = Some(format!("byte {offset} of {name} is not what was written"));
        }
        done.bytes_from_storage = bytes_from_storage() - bytes_before;
        done
    })
}

#[cfg(test)]
#[test]
fn every_flipped_bit_of_a_record_is_found_at_its_byte_and_no_word_repeats() {
    let records = Records {
        path: PathBuf::new(),
        bytes: RECORD_BYTES,
        writers: 3,
        place: 2,
        seed: 7,
        is_direct: false,
    };
    let mut buffer = buffer();
    for index in 44..88 {
        records.fill(index, &mut buffer);
    }
    let words: &[u64] = bytemuck::cast_slice(&buffer[..44 * RECORD_BYTES]);
    let distinct: std::collections::HashSet<&u64> = words.iter().collect();
    assert_eq!(distinct.len(), words.len());
    assert_eq!(records.first_wrong_byte(45, &buffer), None);
    assert!(records.first_wrong_byte(1, &buffer).is_some());
    for byte in (0..RECORD_BYTES).step_by(101) {
        buffer[RECORD_BYTES + byte] ^= 1 << (byte % 8);
        let expected = ((45 * 3 + 2) * RECORD_BYTES + byte) as u64;
        assert_eq!(records.first_wrong_byte(45, &buffer), Some(expected));
        buffer[RECORD_BYTES + byte] ^= 1 << (byte % 8);
    }
}
