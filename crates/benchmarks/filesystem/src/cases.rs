//! The cases that the whole job runs together.

use crate::data::{self, RECORD_BYTES, Records, TRANSFER_BYTES};
use crate::metadata::{self, Files, Operation};
use crate::pace::{Done, Limit};
use crate::report::{self, Unit};
use crate::scratch::Scratch;
use harness::{Budget, Job, Layout};
use record::{Fault, Part, Suspect};

/// A rank has failed, which the record now says, and nothing more is measured.
pub struct Failed;

/// What a rank needs for the cases.
pub struct Bench<'a> {
    pub job: &'a mut Job,
    pub scratch: Scratch,
    pub budget: Budget,
    /// The rank whose files this one reads, and the rank whose files that one reads.
    pub sources: [usize; 2],
}

/// For each rank, the rank whose files it reads and that one's. Each is on another node wherever no
/// node has more than half of the ranks.
pub fn sources(layout: &Layout) -> Vec<[usize; 2]> {
    let nodes = (0..layout.nodes()).map(|node| layout.ranks_on(node));
    let shift = match layout.nodes() {
        1 => 1,
        _ => nodes.clone().map(<[usize]>::len).max().unwrap_or(1),
    };
    let by_node: Vec<usize> = nodes.flatten().copied().collect();
    let mut sources = vec![[0; 2]; by_node.len()];
    for (place, &rank) in by_node.iter().enumerate() {
        sources[rank] = [1, 2].map(|steps| by_node[(place + steps * shift) % by_node.len()]);
    }
    sources
}

impl Bench<'_> {
    /// The limit of a case that has room for so many operations of each rank.
    pub fn limit(&self, room: u64) -> Limit {
        match self.budget.iterations {
            Some(count) => Limit {
                seconds: self.budget.limit,
                most: count.min(room),
            },
            None => Limit {
                seconds: Some(self.budget.seconds()),
                most: room,
            },
        }
    }

    /// How many records of a size each rank has room for.
    pub fn room_for(&self, bytes: usize) -> u64 {
        self.scratch.bytes / (self.job.size() * bytes) as u64
    }

    /// The transfers in a rank's own file.
    pub fn own_file(&self, rank: usize, is_direct: bool) -> Records {
        Records {
            path: self.scratch.folder_of(rank).join("data"),
            bytes: TRANSFER_BYTES,
            writers: 1,
            place: 0,
            seed: self.scratch.seed.wrapping_add((rank as u64 + 1) << 40),
            is_direct,
        }
    }

    /// Waits for all ranks, and fails if one of them has. `source` is the rank whose files it used.
    pub fn settle(&mut self, case: &str, done: &Done, source: Option<usize>) -> Result<(), Failed> {
        self.job.rest(true);
        let Some(failure) = self.job.first(done.failure.clone()) else {
            return Ok(());
        };
        self.job
            .collect(&(done.failure.is_some(), source), |root, all| {
                let layout = root.layout();
                let ranks = (0..all.len()).filter(|&rank| all[rank].0);
                let first = ranks.clone().next().expect("one has failed");
                let host = layout.host_of(first);
                let text = format!("{case}, rank {first} on {host}: {failure}");
                if layout.hosts_of(ranks).len() == 1 && layout.nodes() > 2 {
                    // Nothing tells a writer that spoils its data from a reader that does.
                    let suspect = match all[first].1.map(|rank| layout.host_of(rank)) {
                        Some(writer) if writer != host => {
                            Suspect::new(Part::pair(writer, host), text.clone())
                                .with_fault(Fault::Unexplained)
                        }
                        _ => Suspect::new(Part::host(host), text.clone()),
                    };
                    root.line(suspect.line());
                    root.record.set_suspects(&[suspect]);
                }
                root.check("io", Some(text));
            });
        Err(Failed)
    }

    fn publish(
        &mut self,
        case: &str,
        unit: Unit,
        done: &Done,
        source: usize,
    ) -> Result<(), Failed> {
        self.settle(case, done, Some(source))?;
        self.job
            .collect(done, |root, all| report::publish(root, case, unit, &all));
        Ok(())
    }

    /// A burst may fit in a server's cache, so a case that had under half its time settles no limit.
    fn note_lack_of_room(&mut self, case: &str, done: &Done, room: u64) {
        let is_fixed = self.budget.iterations.is_some_and(|count| count <= room);
        if done.count == room && !is_fixed && done.seconds < self.budget.seconds() / 2.0 {
            let text = format!(
                "{case} ended after {:.1} s, at the most that --space and --files allow",
                done.seconds
            );
            self.job.report(|root| root.caution(Some(text)));
        }
    }

    /// Writes some records, and then reads another rank's.
    fn write_and_read(
        &mut self,
        cases: [&str; 2],
        own: &Records,
        other: &Records,
    ) -> Result<(), Failed> {
        let [writing, reading] = cases;
        let unit = Unit::Bytes(own.bytes);
        let room = self.room_for(own.bytes);
        let written = data::write(self.job.world(), own, self.limit(room));
        self.publish(writing, unit, &written, self.job.rank())?;
        self.note_lack_of_room(writing, &written, room);

        if own.writers == 1 || self.job.local_place().local_rank == 0 {
            data::forget(&other.path);
        }
        self.job.rest(true);
        let read = data::read(self.job.world(), other, written.count);
        self.publish(reading, unit, &read, self.sources[0])?;
        let is_uncached = own.is_direct && self.scratch.is_direct_uncached;
        if self.scratch.is_one_machine && !is_uncached {
            self.job.collect(&read, |root, all| {
                if report::was_cached(&all, own.bytes) {
                    let text = format!("{reading} measured this machine's memory or cache");
                    root.caution(Some(text));
                }
            });
        }
        // The next case needs the room, and must not be timed while that is freed.
        if own.place == 0 {
            let _ = std::fs::remove_file(&own.path);
        }
        self.job.rest(true);
        Ok(())
    }

    pub fn own_files(&mut self, is_direct: bool) -> Result<(), Failed> {
        let own = self.own_file(self.job.rank(), is_direct);
        let other = self.own_file(self.sources[0], is_direct);
        self.write_and_read(["write", "read"], &own, &other)
    }

    /// Its records fall between the sectors that direct I/O needs, so they are always buffered.
    pub fn shared_file(&mut self) -> Result<(), Failed> {
        let records = |place| Records {
            path: self.scratch.folder.join("shared"),
            bytes: RECORD_BYTES,
            writers: self.job.size(),
            place,
            seed: self.scratch.seed,
            is_direct: false,
        };
        let own = records(self.job.rank());
        let other = records(self.sources[0]);
        self.write_and_read(["shared write", "shared read"], &own, &other)
    }

    /// A rank stats the files that another node made, and removes those that a third made.
    pub fn empty_files(&mut self, is_shared: bool) -> Result<(), Failed> {
        // Each rank's folder takes an inode too.
        let room = self.scratch.files / self.job.size() as u64 - 1;
        let mut limit = self.limit(room);
        for (name, operation, owner) in [
            ("create", Operation::Create, self.job.rank()),
            ("stat", Operation::Stat, self.sources[0]),
            ("remove", Operation::Remove, self.sources[1]),
        ] {
            let (case, folder) = if is_shared {
                (format!("shared {name}"), self.scratch.folder.clone())
            } else {
                (name.to_owned(), self.scratch.folder_of(owner))
            };
            let files = Files {
                operation,
                folder,
                owner,
            };
            let done = metadata::run(self.job.world(), files, limit);
            self.publish(&case, Unit::Files, &done, owner)?;
            if operation == Operation::Create {
                self.note_lack_of_room(&case, &done, room);
            }
            limit = Limit::exactly(done.count);
        }
        if self.scratch.is_one_machine {
            self.job.report(|root| {
                root.warn("on one machine, stat measures the cache".to_owned());
            });
        }
        Ok(())
    }
}

#[cfg(test)]
#[test]
fn each_ranks_files_are_read_once_and_on_another_node() {
    for hosts in [
        "a b",
        "a a b b",
        "a b c a b c",
        "a a a b b c",
        "c a a b b b c",
    ] {
        let layout = Layout::new(hosts.split(' '));
        let sources = sources(&layout);
        for (rank, [first, second]) in sources.iter().enumerate() {
            assert_ne!(layout.node_of(rank), layout.node_of(*first), "{hosts}");
            assert_eq!(sources[*first][0], *second);
            assert_eq!(sources.iter().filter(|other| other[0] == rank).count(), 1);
        }
    }
}
