//! The switches' forwarding tables, as `dump_fts`, `ibroute` and OpenSM's `opensm-lfts.dump` print
//! them. With the output of `ibnetdiscover` they give the cables of every route.

use crate::{Error, Fabric, Result, quoted, text};
use base::refuse;
use std::collections::HashMap;
use std::path::Path;

/// A line for each switch and address takes 400 MiB at 10,000 nodes.
const MAX_FILE_BYTES: usize = 8 << 30;
/// The port of a table's entry that leads nowhere.
const NO_PORT: u8 = 255;
/// InfiniBand's own limit.
const MAX_HOPS: usize = 64;

/// One direction of a cable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hop {
    /// Its number among [`Fabric::links`].
    pub link: usize,
    /// The end of the link that it leaves from, 0 or 1.
    pub from_end: usize,
}

/// The routes between the hosts of one fabric. A host with several cables is reached by its first.
#[derive(Clone, Debug)]
pub struct Tables {
    /// By vertex and host: the port that leads there. It is empty for a vertex with no table.
    ports: Vec<Vec<u8>>,
    /// By vertex and port: the cable there, and the vertex at its other end.
    exits: Vec<Vec<Option<(Hop, usize)>>>,
    /// By host: the vertex that its cable leads to.
    first_switch: Vec<usize>,
}

/// A file on its way to becoming tables.
struct Reader {
    tables: Tables,
    switch_of_guid: HashMap<u64, usize>,
    /// By address.
    hosts: Vec<Option<usize>>,
    /// The switch whose table is being read, unless the fabric lacks it.
    switch: Option<usize>,
    has_seen_table: bool,
}

impl Reader {
    fn new(fabric: &Fabric) -> Result<Self> {
        let vertices = fabric.names().len();
        let mut exits = vec![Vec::new(); vertices];
        let mut first_switch = vec![None; fabric.hosts()];
        let mut switch_of_guid = HashMap::new();
        let mut hosts = vec![None; usize::from(u16::MAX) + 1];
        for (number, link) in fabric.links().iter().enumerate() {
            let Some(plugs) = fabric.plugs(number) else {
                refuse!("routes need the ports and addresses of a topology from ibnetdiscover");
            };
            for (from_end, plug) in plugs.into_iter().enumerate() {
                let vertex = link.ends[from_end];
                let far = link.ends[1 - from_end];
                if !fabric.is_host(vertex) {
                    switch_of_guid.insert(plug.guid, vertex);
                    let port = usize::from(plug.port);
                    let ports = exits[vertex].len().max(port + 1);
                    exits[vertex].resize(ports, None);
                    let link = number;
                    exits[vertex][port] = Some((Hop { link, from_end }, far));
                } else if let (None, Some(lid)) = (first_switch[vertex], plug.lid) {
                    first_switch[vertex] = Some(far);
                    hosts[usize::from(lid)] = Some(vertex);
                }
            }
        }
        if let Some(host) = first_switch.iter().position(Option::is_none) {
            refuse!("the topology gives no LID for {}", fabric.names()[host]);
        }
        Ok(Self {
            tables: Tables {
                ports: vec![Vec::new(); vertices],
                exits,
                first_switch: first_switch.into_iter().flatten().collect(),
            },
            switch_of_guid,
            hosts,
            switch: None,
            has_seen_table: false,
        })
    }

    /// Other lines than a table's heading and its entries hold titles, counts and warnings.
    fn take(&mut self, line: &str) -> Result<()> {
        let mut words = line.split_whitespace();
        let first = words.next().unwrap_or_default();
        if first.eq_ignore_ascii_case("Unicast") {
            let mut from_guid = words.skip_while(|word| !word.eq_ignore_ascii_case("guid"));
            let Some(guid) = from_guid.nth(1).and_then(hexadecimal) else {
                refuse!("{} does not give a switch's guid", quoted(line));
            };
            self.switch = self.switch_of_guid.get(&guid).copied();
            self.has_seen_table = true;
        } else if first.eq_ignore_ascii_case("Multicast") {
            self.switch = None;
        } else if let (Some(lid), Some(switch)) = (hexadecimal(first), self.switch) {
            let port = words.next().and_then(|word| word.parse::<u8>().ok());
            let (Some(port), Some(&host)) = (port, self.hosts.get(lid as usize)) else {
                refuse!("{} is not a LID and a port", quoted(line));
            };
            if let Some(host) = host {
                let table = &mut self.tables.ports[switch];
                table.resize(self.tables.first_switch.len(), NO_PORT);
                table[host] = port;
            }
        }
        Ok(())
    }

    /// Follows every route once, so that none can fail later.
    fn finish(self, fabric: &Fabric) -> Result<Tables> {
        if !self.has_seen_table {
            refuse!("holds no forwarding table; it should be the output of dump_fts");
        }
        let tables = self.tables;
        let mut starts = tables.first_switch.clone();
        starts.sort_unstable();
        starts.dedup();
        for start in starts {
            for host in 0..fabric.hosts() {
                if let Err(last) = tables.follow(start, host, |_| {}) {
                    let names = fabric.names();
                    refuse!(
                        "the route from {} to {} is lost at {}; take this file and the topology \
                         at the same time",
                        names[start],
                        names[host],
                        names[last]
                    );
                }
            }
        }
        Ok(tables)
    }
}

fn hexadecimal(word: &str) -> Option<u64> {
    let digits = word.strip_prefix("0x").or(word.strip_prefix("0X"))?;
    u64::from_str_radix(digits, 16).ok()
}

impl Tables {
    /// Reads the tables of a fabric's switches. They must lead from each of its hosts to each other.
    pub fn read(file: &Path, fabric: &Fabric) -> Result<Self> {
        let in_file = |error: Error| error.in_file(file);
        let mut reader = Reader::new(fabric).map_err(in_file)?;
        text::each_line(file, MAX_FILE_BYTES, |line| reader.take(line))?;
        reader.finish(fabric).map_err(in_file)
    }

    /// The same from text.
    pub fn parse(text: &str, fabric: &Fabric) -> Result<Self> {
        let mut reader = Reader::new(fabric)?;
        for (number, line) in (1..).zip(text.lines()) {
            reader.take(line).map_err(|error| error.at(number))?;
        }
        reader.finish(fabric)
    }

    /// The cables between switches that a message crosses from one host to another, in order.
    pub fn route(&self, from: usize, to: usize) -> Vec<Hop> {
        let mut hops = Vec::new();
        self.follow(self.first_switch[from], to, |hop| hops.push(hop))
            .expect("every route was followed when the tables were read");
        hops
    }

    /// Visits the hops from a switch to a host's switch. An error holds the vertex at which the
    /// route is lost.
    fn follow(
        &self,
        start: usize,
        host: usize,
        mut visit: impl FnMut(Hop),
    ) -> std::result::Result<(), usize> {
        let mut vertex = start;
        for _ in 0..MAX_HOPS {
            let port = self.ports[vertex].get(host).copied().unwrap_or(NO_PORT);
            let Some(&Some((hop, next))) = self.exits[vertex].get(usize::from(port)) else {
                break;
            };
            if next == host {
                return Ok(());
            }
            visit(hop);
            vertex = next;
        }
        Err(vertex)
    }
}
