//! Each topology format: small fixtures of our own, and the public corpus where `SHAKEDOWN_CORPUS`
//! names it.

use getranks::topology::{self, SlurmAddress, Topology};
use getranks::{Fabric, Rates, cut, distance};
use itertools::Itertools;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::collections::BTreeMap;
use std::path::Path;

const TREE: &str = "\
SwitchName=leaf1 Nodes=n[1-2]
SwitchName=leaf2 Nodes=n[3-4]
SwitchName=top Switches=leaf[1-2]
";
const LOOSELY_WRITTEN: &str = r#"SwitchName = leaf1 \
  Nodes=n[1-2],\
n3 # c
Nodes="n4" SwitchName=b
SwitchName=t Switches=leaf1, b"#;
const SCONTROL: &str = "\
SwitchName=a Level=0 Nodes=n[1-2]
SwitchName=b Level=0 Nodes=n[3-4]
SwitchName=t Level=1 Nodes=n[1-4] Switches=a,b";
const BLOCKS: &str = "\
BlockName=a Nodes=n[1-2]
BlockName=b Nodes=n[3-4]
BlockName=c Nodes=n[5-6]
BlockName=d Nodes=n[7-8]
BlockSizes=2,4";
const YAML: &str = "\
- topology: other
  flat: true
- topology: main
  cluster_default: true
  tree:
    switches:
      - switch: top
        children: leaf[1-2]
      - switch: leaf1
        nodes: n[1-2]
      - switch: leaf2
        nodes: n[3-4]
";
const TORUS_YAML: &str = "\
- topology: t
  torus3d:
    toruses:
      - name: pod
        dims: {x: 4, y: 4, z: 1}
        regions:
          - {anchor: {x: 0, y: 0, z: 0}, dims: {x: 2, y: 1, z: 1}, nodes: 'a[1-2]'}
          - {anchor: {x: 2, y: 1, z: 0}, dims: {x: 1, y: 2, z: 1}, nodes: 'b[1-2]'}
";
const XC: &str = "\
NID (HEX) NODENAME TYPE STATUS MODE
0 0x0 c0-0c0s0n0 service up batch
1 0x1 c0-0c0s0n1 compute up batch
2 0x2 c0-0c0s0n2 compute up batch
4 0x4 c0-0c0s1n0 compute up batch
200 0xc8 c1-0c0s2n0 compute up batch
";
const IB: &str = r#"vendid=0x2c9
Switch 36 "S-1" # "left" base port 0 lid 1 lmc 0
[1] "H-1"[1](11) # "n1 HCA-1" lid 3 4xHDR
[2] "S-2"[2] # "right" lid 2 4xEDR
[3] "H-3"[1](31) # "MT4123 ConnectX6 Mellanox Technologies" lid 5 4xHDR
Switch 36 "S-2" # "right" base port 0 lid 2 lmc 0
[1] "H-2"[1](21) # "n2 mlx5_0" lid 4 4xHDR
[2] "S-1"[2] # "left" lid 1 4xEDR
Ca 1 "H-1" # "n1 HCA-1"
[1](11) "S-1"[1] # lid 3 lmc 0 "left" lid 1 4xHDR
Ca 1 "H-2" # "n2 mlx5_0"
[1](21) "S-2"[1] # lid 4 lmc 0 "right" lid 2 4xHDR
Ca 1 "H-3" # "MT4123 ConnectX6 Mellanox Technologies"
[1](31) "S-1"[3] # lid 5 lmc 0 "left" lid 1 4xHDR
"#;

struct Sample {
    text: &'static str,
    hosts: usize,
    longest_path_hops: u32,
    narrowest_cut_links: usize,
}

const SAMPLES: [Sample; 16] = [
    Sample {
        text: TREE,
        hosts: 4,
        longest_path_hops: 3,
        narrowest_cut_links: 1,
    },
    Sample {
        text: LOOSELY_WRITTEN,
        hosts: 4,
        longest_path_hops: 3,
        narrowest_cut_links: 2,
    },
    Sample {
        text: SCONTROL,
        hosts: 4,
        longest_path_hops: 3,
        narrowest_cut_links: 1,
    },
    Sample {
        text: BLOCKS,
        hosts: 8,
        longest_path_hops: 5,
        narrowest_cut_links: 1,
    },
    Sample {
        text: "RingName=r Nodes=n[1-8]",
        hosts: 8,
        longest_path_hops: 5,
        narrowest_cut_links: 2,
    },
    Sample {
        text: YAML,
        hosts: 4,
        longest_path_hops: 3,
        narrowest_cut_links: 1,
    },
    Sample {
        text: TORUS_YAML,
        hosts: 4,
        longest_path_hops: 5,
        narrowest_cut_links: 2,
    },
    Sample {
        text: XC,
        hosts: 4,
        longest_path_hops: 3,
        narrowest_cut_links: 2,
    },
    Sample {
        text: IB,
        hosts: 2,
        longest_path_hops: 2,
        narrowest_cut_links: 1,
    },
    Sample {
        text: "a slots=2\nb:4\nb\nuser@c.example.com max_slots=4\n10.0.0.1\n",
        hosts: 4,
        longest_path_hops: 1,
        narrowest_cut_links: 2,
    },
    Sample {
        text: "x1000c0s0b0n0\nx1000c1s0b0n0\nx1001c0s0b0n0\nx1001c0s1b0n0.hsn.example\n",
        hosts: 4,
        longest_path_hops: 5,
        narrowest_cut_links: 1,
    },
    Sample {
        text: include_str!("../examples/torus.toml"),
        hosts: 128,
        longest_path_hops: 9,
        narrowest_cut_links: 32,
    },
    Sample {
        text: include_str!("../examples/dragonfly.toml"),
        hosts: 256,
        longest_path_hops: 4,
        narrowest_cut_links: 32,
    },
    Sample {
        text: include_str!("../examples/fat-tree.toml"),
        hosts: 128,
        longest_path_hops: 3,
        narrowest_cut_links: 32,
    },
    Sample {
        text: include_str!("../examples/links.toml"),
        hosts: 8,
        longest_path_hops: 2,
        narrowest_cut_links: 1,
    },
    Sample {
        text: include_str!("../examples/cray-ex.toml"),
        hosts: 32,
        longest_path_hops: 7,
        narrowest_cut_links: 1,
    },
];

/// The file as other tools and people save it.
fn variants(text: &str) -> Vec<Vec<u8>> {
    let key = regex_lite::Regex::new(r"\w+ ?=|\w+:[ \n]|(?m)^\[+[a-z_]+\]|^(Switch|Ca)\s").unwrap();
    let recased = |change: fn(&str) -> String| {
        key.replace_all(text, |found: &regex_lite::Captures| change(&found[0]))
            .into_owned()
    };
    let texts = [
        text.to_owned(),
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        format!("\n\n{}", text.trim_end()),
        recased(str::to_uppercase),
        recased(str::to_lowercase),
    ];
    let mut variants = texts.map(String::into_bytes).to_vec();
    let marked = format!("\u{feff}{text}");
    variants.push(marked.encode_utf16().flat_map(u16::to_le_bytes).collect());
    variants
}

fn read_variants(text: &str) -> Vec<Topology> {
    let mut topologies = Vec::new();
    for bytes in variants(text) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        topologies.push(topology::read(file.path(), None).unwrap());
    }
    topologies
}

#[test]
fn every_format_gives_its_facts_however_it_was_saved() {
    for sample in SAMPLES {
        let text = sample.text;
        for Topology { fabric, .. } in read_variants(text) {
            assert_eq!(fabric.hosts(), sample.hosts, "{text}");
            let farthest = distance::farthest(&fabric).unwrap();
            assert_eq!(farthest.hops, sample.longest_path_hops, "{text}");
            let cut = cut::narrowest(&fabric).cut;
            assert_eq!(cut.links.len(), sample.narrowest_cut_links, "{text}");
        }
    }
}

#[test]
fn rates_weigh_the_cut() {
    let found = topology::parse(IB).unwrap();
    assert_eq!(found.fabric.rates(), Rates::Megabits);
    assert_eq!(cut::narrowest(&found.fabric).cut.capacity, 100_000);
    assert!(found.warnings[0].contains("1 unnamed adapters"));

    let fast_uplinks = TREE
        .replace("Nodes", "LinkSpeed=10 Nodes")
        .replace("Switches", "LinkSpeed=100 Switches");
    let found = cut::narrowest(&topology::parse(&fast_uplinks).unwrap().fabric).cut;
    assert_eq!(found.links.len(), 2);
    assert_eq!(found.capacity, 20);
    assert_eq!(found.halves, [[0, 1], [2, 3]]);

    let partial = topology::parse(&TREE.replace("Nodes", "LinkSpeed=10 Nodes")).unwrap();
    assert_eq!(partial.fabric.rates(), Rates::Unknown);
    assert!(partial.warnings[0].contains("only some links"));
}

/// The fabric of nodes `n0.hall`, `n1.hall` and so on, whose addresses start with these prefixes.
fn from_slurm(pattern: &str, prefixes: &[&str]) -> Option<Fabric> {
    let mut addresses = Vec::new();
    for (index, prefix) in prefixes.iter().enumerate() {
        addresses.push(SlurmAddress {
            host: format!("n{index}.hall"),
            address: format!("{prefix}n{index}.hall"),
            pattern: pattern.to_owned(),
        });
    }
    let topology = topology::from_slurm(&addresses).unwrap()?;
    Some(topology.fabric)
}

#[test]
fn slurm_addresses_give_the_tree() {
    let prefixes = ["s[1-2].a.", "s[1-2].b.", "s[1-2].a.", ".c."];
    let tree = from_slurm("switch.switch.node", &prefixes).unwrap();
    assert_eq!(
        distance::hops_from(&tree, 0),
        [None, Some(3), Some(1), None]
    );
    assert_eq!(tree.switches(), 5);

    let rings = from_slurm("ring:position.node", &["r:0.", "r:1.", "q:0."]).unwrap();
    assert_eq!(distance::hops_from(&rings, 0), [None, Some(1), Some(3)]);
    assert_eq!(rings.switches(), 3);

    assert!(from_slurm("node", &["", ""]).is_none());
    let dotted_names = ["sw.2.1.sw.1.1.", "sw.2.1.sw.1.2."];
    assert!(from_slurm("switch.switch.node", &dotted_names).is_none());
}

#[test]
fn broken_files_are_refused_with_line_and_cause() {
    let torus = |hosts: &str, rest: &str| format!("hosts = \"{hosts}\"\n[torus]\n{rest}");
    for (text, message) in [
        ("# nothing\n", "empty"),
        (
            "\n{\"json\": 1}",
            "line 2: \"{\\\"json\\\": 1}\" does not start a known format",
        ),
        (
            "SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2",
            "line 2: switch a was already declared on line 1",
        ),
        (
            "SwitchName=a Nodes=n1\nSwitchName=b Switches=a,c",
            "line 2: switch c is never declared",
        ),
        (
            "SwitchName=l Nodes=n1\nSwitchName=a Switches=l,b\nSwitchName=b Switches=a",
            "line 2: switch a is its own ancestor",
        ),
        (
            "SwitchName=l Nodes=n1\nSwitchName=a Switches=a",
            "line 2: switch a is its own ancestor",
        ),
        ("SwitchName=a Node=n1", "line 1: unknown key \"Node\""),
        (
            "SwitchName=a Nodes n1",
            "line 1: \"Nodes\" is not Key=value",
        ),
        ("SwitchName= Nodes=a", "line 1: \"SwitchName\" has no value"),
        ("NodeName=n[1-4] CPUs=2", "looks like slurm.conf"),
        ("Ca : 0xb1 ports 1 \"n1 HCA-1\"", "`ibnetdiscover` or"),
        ("CA 'mlx5_0'\n\tCA type: MT4123", "the output of ibstat"),
        ("<system version=\"1\">", "looks like XML"),
        (
            "SwitchName=a Nodes=n1 LinkSpeed=fast",
            "line 1: LinkSpeed takes a whole number",
        ),
        (
            "SwitchName=a Nodes=n[1-99999999999]",
            "line 1: host list \"n[1-99999999999]\": it expands past the limit",
        ),
        (
            "SwitchName=a Nodes=n1\nSwitchName=b Switches=a Nodes=n2",
            "line 2: switch b has both",
        ),
        (
            "SwitchName=a Nodes=n1\nRingName=b Nodes=n2",
            "line 2: a file declares switches, blocks or rings",
        ),
        (
            "BlockName=a Nodes=n1\nBlockSizes=2,6",
            "line 2: each block size must be a power of two",
        ),
        (
            &YAML.replace("children", "childs"),
            "line 8: unknown field `childs`",
        ),
        (
            &TORUS_YAML.replace("x: 2, y: 1, z: 0", "x: 4, y: 1, z: 0"),
            "line 4: 2 nodes at [4, 1, 0] do not fit",
        ),
        (
            &XC.replace("c1-0c0s2n0", "c1-0c7s2n0"),
            "line 6: expected a row",
        ),
        (
            &IB[..IB.find("Ca 1 \"H-2\"").unwrap()],
            "line 5: \"H-3\" is cabled here but never described",
        ),
        ("n1\nn2 n3", "line 2: expected `host`"),
        (
            &torus("n[1-9]", "dimensions = [2, 4]"),
            "line 2: the shape has room for 8 hosts",
        ),
        (
            &torus("n1,n1", "dimensions = [2]"),
            "line 1: host n1 is named twice",
        ),
        (
            &torus("n1", "dimensions = [99999, 99999]"),
            "line 2: the dimensions are past the limit",
        ),
        (
            &torus("n1", "dimension = [2]"),
            "line 3: unknown field `dimension`",
        ),
        ("hosts = \"n1\"\nlink_gbps = -1", "line 2: a rate is from"),
        (
            "hosts = \"x3001c0s1b0n0\"\n[cray_ex]\ncabinets_per_group = 4",
            "line 2: say where a row's groups start",
        ),
    ] {
        let error = topology::parse(text).unwrap_err().to_string();
        assert!(error.contains(message), "{text}: {error}");
    }
}

#[test]
fn no_damaged_file_panics() {
    let mut rng = StdRng::seed_from_u64(1);
    let noise: Vec<char> = "[]=-,:\"#\\\n 019xé".chars().collect();
    let mut accepted = 0;
    for sample in SAMPLES.iter().cycle().take(3200) {
        let mut text = sample.text.chars().collect_vec();
        for _ in 0..rng.random_range(1..4) {
            // At one place, up to one character is taken out and up to one is put in.
            let at = rng.random_range(0..text.len());
            let replacement = (0..rng.random_range(0..2))
                .map(|_| noise[rng.random_range(0..noise.len())])
                .collect_vec();
            text.splice(at..at + rng.random_range(0..2), replacement);
        }
        let text: String = text.into_iter().collect();
        if let Ok(Topology { fabric, .. }) = topology::parse(&text) {
            accepted += 1;
            assert!(distance::nearest(&fabric) <= distance::farthest(&fabric));
        }
    }
    assert!((100..3100).contains(&accepted));
}

/// What the corpus states about one of its files.
struct Truth {
    file: &'static str,
    hosts: usize,
    /// Some of the topology's facts, among which the number of switches counts as one.
    facts: &'static [(&'static str, usize)],
    /// The number of pairs of hosts at each distance, where 0 hops stands for no path. It is empty
    /// where the corpus does not say.
    pairs_by_hops: &'static [(u32, usize)],
}

const CORPUS: [Truth; 22] = [
    Truth {
        file: "theta-xtprocadmin.txt",
        hosts: 3240,
        facts: &[("service nodes", 116)],
        pairs_by_hops: &[],
    },
    Truth {
        file: "tree-circe.conf",
        hosts: 79,
        facts: &[("switches", 5)],
        pairs_by_hops: &[(0, 2441), (1, 640)],
    },
    Truth {
        file: "tree-tara.conf",
        hosts: 10,
        facts: &[("switches", 5)],
        pairs_by_hops: &[(1, 9), (3, 36)],
    },
    Truth {
        file: "tree-slurm-doc-4spines.conf",
        hosts: 16,
        facts: &[("switches", 8)],
        pairs_by_hops: &[(1, 24), (3, 96)],
    },
    Truth {
        file: "tree-slurm-test-large.conf",
        hosts: 10_000,
        facts: &[("switches", 529)],
        pairs_by_hops: &[
            (1, 95_000),
            (3, 1_860_000),
            (5, 23_040_000),
            (7, 25_000_000),
        ],
    },
    Truth {
        file: "tree-slurm-test-disconnected.conf",
        hosts: 40,
        facts: &[("switches", 7)],
        pairs_by_hops: &[(0, 512), (1, 140), (3, 128)],
    },
    Truth {
        file: "block-topograph.conf",
        hosts: 96,
        facts: &[("blocks", 12)],
        pairs_by_hops: &[],
    },
    Truth {
        file: "block-slurm-man.conf",
        hosts: 128,
        facts: &[("blocks", 4)],
        pairs_by_hops: &[],
    },
    Truth {
        file: "ring-slurm-man.conf",
        hosts: 16,
        facts: &[("rings", 2)],
        pairs_by_hops: &[],
    },
    Truth {
        file: "topology-slurm-man.yaml",
        hosts: 4,
        facts: &[("switches", 3), ("topologies", 6)],
        pairs_by_hops: &[(1, 2), (3, 4)],
    },
    Truth {
        file: "scontrol-spartan-physical.txt",
        hosts: 87,
        facts: &[("switches", 5)],
        pairs_by_hops: &[(1, 1113), (3, 2628)],
    },
    Truth {
        file: "scontrol-local.txt",
        hosts: 4,
        facts: &[("switches", 3)],
        pairs_by_hops: &[(1, 2), (3, 4)],
    },
    Truth {
        file: "ibnetdiscover-ndr-dgx.txt",
        hosts: 120,
        facts: &[
            ("switches", 40),
            ("adapters", 582),
            ("aggregation nodes", 40),
            ("unnamed adapters", 69),
            ("adapters with a default name", 5),
        ],
        pairs_by_hops: &[(1, 872), (3, 6268)],
    },
    Truth {
        file: "ibnetdiscover-edr-loops.txt",
        hosts: 5,
        facts: &[("switches", 2), ("adapters", 6)],
        pairs_by_hops: &[(1, 4), (2, 6)],
    },
    Truth {
        file: "ibnetdiscover-fattree-128.txt",
        hosts: 128,
        facts: &[("switches", 80)],
        pairs_by_hops: &[(1, 192), (3, 768), (5, 7168)],
    },
    Truth {
        file: "hosts-mpich.txt",
        hosts: 31,
        facts: &[],
        pairs_by_hops: &[],
    },
    Truth {
        file: "hosts-nodefile.txt",
        hosts: 8,
        facts: &[],
        pairs_by_hops: &[],
    },
    Truth {
        file: "hosts-openmpi-comments.txt",
        hosts: 2,
        facts: &[],
        pairs_by_hops: &[],
    },
    Truth {
        file: "hosts-openmpi-maxslots.txt",
        hosts: 3,
        facts: &[],
        pairs_by_hops: &[],
    },
    Truth {
        file: "xnames-aurora.txt",
        hosts: 14,
        facts: &[("cabinets", 10), ("chassis", 11)],
        pairs_by_hops: &[],
    },
    Truth {
        file: "xnames-csm.txt",
        hosts: 29,
        facts: &[("cabinets", 3), ("chassis", 3)],
        pairs_by_hops: &[],
    },
    Truth {
        file: "xnames-polaris-derived.txt",
        hosts: 560,
        facts: &[("cabinets", 40), ("chassis", 40)],
        pairs_by_hops: &[],
    },
];

fn count_pairs_by_hops(fabric: &Fabric) -> Vec<(u32, usize)> {
    let mut counts = BTreeMap::new();
    for host in 0..fabric.hosts() {
        for hops in &distance::hops_from(fabric, host)[host + 1..] {
            *counts.entry(hops.unwrap_or(0)).or_insert(0) += 1;
        }
    }
    counts.into_iter().collect()
}

#[test]
fn the_corpus_gives_its_stated_facts() {
    let Some(corpus) = std::env::var_os("SHAKEDOWN_CORPUS") else {
        return testkit::skipped("the topology corpus: SHAKEDOWN_CORPUS is not set");
    };
    for truth in CORPUS {
        let file = truth.file;
        let text = std::fs::read_to_string(Path::new(&corpus).join("topology").join(file)).unwrap();
        let variants = read_variants(&text);
        for Topology { fabric, facts, .. } in &variants {
            assert_eq!(fabric.hosts(), truth.hosts, "{file}");
            let mut facts = facts.clone();
            facts.push(("switches", fabric.switches()));
            for fact in truth.facts {
                assert!(facts.contains(fact), "{file}: {facts:?}");
            }
            if let Some(&(longest, _)) = truth.pairs_by_hops.last() {
                assert_eq!(distance::farthest(fabric).unwrap().hops, longest, "{file}");
            }
        }
        // Counting all pairs is slow, so it is done for the file as it stands and no variant.
        if !truth.pairs_by_hops.is_empty() {
            assert_eq!(
                count_pairs_by_hops(&variants[0].fabric),
                truth.pairs_by_hops,
                "{file}"
            );
        }
    }
}
