//! Each topology format: small fixtures of our own, and the public corpus where `SHAKEDOWN_CORPUS` names it.

use getranks::topology::{self, SlurmAddress, Topology};
use getranks::{Rates, cut, distance};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::collections::BTreeMap;
use std::path::Path;

const TREE: &str = "SwitchName=leaf1 Nodes=n[1-2]\nSwitchName=leaf2 Nodes=n[3-4]\nSwitchName=top Switches=leaf[1-2]\n";
const YAML: &str = "- topology: other\n  flat: true\n- topology: main\n  cluster_default: true\n  tree:\n    switches:
      - switch: top\n        children: leaf[1-2]\n      - switch: leaf1\n        nodes: n[1-2]
      - switch: leaf2\n        nodes: n[3-4]\n";
const TORUS_YAML: &str = "- topology: t\n  torus3d:\n    toruses:\n      - name: pod\n        dims: {x: 4, y: 4, z: 1}
        regions:\n          - {anchor: {x: 0, y: 0, z: 0}, dims: {x: 2, y: 1, z: 1}, nodes: 'a[1-2]'}
          - {anchor: {x: 2, y: 1, z: 0}, dims: {x: 1, y: 2, z: 1}, nodes: 'b[1-2]'}\n";
const XC: &str =
    "NID (HEX) NODENAME TYPE STATUS MODE\n0 0x0 c0-0c0s0n0 service up batch\n1 0x1 c0-0c0s0n1 compute up batch
2 0x2 c0-0c0s0n2 compute up batch\n4 0x4 c0-0c0s1n0 compute up batch\n200 0xc8 c1-0c0s2n0 compute up batch\n";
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

/// (text, hosts, longest path, links in the narrowest cut)
const SAMPLES: [(&str, usize, u32, usize); 16] = [
    (TREE, 4, 3, 1),
    (
        "SwitchName = leaf1 \\\n  Nodes=n[1-2],\\\nn3 # c\nNodes=\"n4\" SwitchName=b\nSwitchName=t Switches=leaf1, b",
        4,
        3,
        2,
    ),
    (
        "SwitchName=a Level=0 Nodes=n[1-2]\nSwitchName=b Level=0 Nodes=n[3-4]\nSwitchName=t Level=1 Nodes=n[1-4] Switches=a,b",
        4,
        3,
        1,
    ),
    (
        "BlockName=a Nodes=n[1-2]\nBlockName=b Nodes=n[3-4]\nBlockName=c Nodes=n[5-6]\nBlockName=d Nodes=n[7-8]\nBlockSizes=2,4",
        8,
        5,
        1,
    ),
    ("RingName=r Nodes=n[1-8]", 8, 5, 2),
    (YAML, 4, 3, 1),
    (TORUS_YAML, 4, 5, 2),
    (XC, 4, 3, 2),
    (IB, 2, 2, 1),
    (
        "a slots=2\nb:4\nb\nuser@c.example.com max_slots=4\n10.0.0.1\n",
        4,
        1,
        2,
    ),
    (
        "x1000c0s0b0n0\nx1000c1s0b0n0\nx1001c0s0b0n0\nx1001c0s1b0n0.hsn.example\n",
        4,
        5,
        1,
    ),
    (include_str!("../examples/torus.toml"), 128, 9, 32),
    (include_str!("../examples/dragonfly.toml"), 256, 4, 32),
    (include_str!("../examples/fat-tree.toml"), 128, 3, 32),
    (include_str!("../examples/links.toml"), 8, 2, 1),
    (include_str!("../examples/cray-ex.toml"), 32, 7, 1),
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
    let utf16 = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    texts
        .into_iter()
        .map(String::into_bytes)
        .chain([utf16])
        .collect()
}

fn read_variants(text: &str) -> impl Iterator<Item = Topology> {
    variants(text).into_iter().map(|bytes| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        topology::read(file.path(), None).unwrap_or_else(|error| panic!("{error}"))
    })
}

#[test]
fn every_format_gives_its_facts_however_it_was_saved() {
    for (text, hosts, hops, links) in SAMPLES {
        for Topology { fabric, .. } in read_variants(text) {
            let found = (
                fabric.hosts(),
                distance::farthest(&fabric).unwrap().hops,
                cut::narrowest(&fabric).cut.links.len(),
            );
            assert_eq!(found, (hosts, hops, links), "{text}");
        }
    }
}

#[test]
fn rates_weigh_the_cut() {
    let found = topology::parse(IB).unwrap();
    assert_eq!(
        (
            found.fabric.rates(),
            cut::narrowest(&found.fabric).cut.capacity
        ),
        (Rates::Megabits, 100_000)
    );
    assert!(found.warnings[0].contains("1 unnamed adapters"));

    let fast_uplinks = TREE
        .replace("Nodes", "LinkSpeed=10 Nodes")
        .replace("Switches", "LinkSpeed=100 Switches");
    let found = cut::narrowest(&topology::parse(&fast_uplinks).unwrap().fabric).cut;
    assert_eq!(
        (found.links.len(), found.capacity, found.halves),
        (2, 20, [vec![0, 1], vec![2, 3]])
    );

    let partial = topology::parse(&TREE.replace("Nodes", "LinkSpeed=10 Nodes")).unwrap();
    assert!(
        partial.fabric.rates() == Rates::Unknown && partial.warnings[0].contains("only some links")
    );
}

#[test]
fn slurm_addresses_give_the_tree() {
    let read = |pattern: &str, addresses: &[&str]| {
        let address = |(index, address): (usize, &&str)| SlurmAddress {
            host: format!("n{index}.hall"),
            address: format!("{address}n{index}.hall"),
            pattern: pattern.to_owned(),
        };
        let found = topology::from_slurm(
            &addresses
                .iter()
                .enumerate()
                .map(address)
                .collect::<Vec<_>>(),
        )
        .unwrap();
        found.map(|found| {
            (
                distance::hops_from(&found.fabric, 0),
                found.fabric.switches(),
            )
        })
    };
    let tree = read(
        "switch.switch.node",
        &["s[1-2].a.", "s[1-2].b.", "s[1-2].a.", ".c."],
    );
    assert_eq!(tree, Some((vec![None, Some(3), Some(1), None], 5)));
    assert_eq!(
        read("ring:position.node", &["r:0.", "r:1.", "q:0."]),
        Some((vec![None, Some(1), Some(3)], 3))
    );
    assert_eq!(read("node", &["", ""]), None);
    assert_eq!(
        read("switch.switch.node", &["sw.2.1.sw.1.1.", "sw.2.1.sw.1.2."]),
        None
    );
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
        ("SwitchName=a Nodes=", "line 1: \"Nodes\" has no value"),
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
        let error = topology::parse(text).map(|_| ()).unwrap_err().to_string();
        assert!(error.contains(message), "{text}: {error}");
    }
}

#[test]
fn no_damaged_file_panics() {
    let mut rng = StdRng::seed_from_u64(1);
    let noise: Vec<char> = "[]=-,:\"#\\\n 019xé".chars().collect();
    let mut accepted = 0;
    for (text, ..) in SAMPLES.iter().cycle().take(3200) {
        let mut text: Vec<char> = text.chars().collect();
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..text.len());
            let replacement = (0..rng.random_range(0..2))
                .map(|_| noise[rng.random_range(0..noise.len())])
                .collect::<Vec<_>>();
            text.splice(at..at + rng.random_range(0..2), replacement);
        }
        if let Ok(Topology { fabric, .. }) = topology::parse(&String::from_iter(text)) {
            accepted += 1;
            assert!(distance::nearest(&fabric) <= distance::farthest(&fabric));
        }
    }
    assert!((100..3100).contains(&accepted));
}

/// (file, hosts, switches or facts, pairs by hops with 0 for those that have no path)
type Truth = (
    &'static str,
    usize,
    &'static [(&'static str, usize)],
    &'static [(u32, usize)],
);

const CORPUS: [Truth; 22] = [
    (
        "theta-xtprocadmin.txt",
        3240,
        &[("service nodes", 116)],
        &[],
    ),
    (
        "tree-circe.conf",
        79,
        &[("switches", 5)],
        &[(0, 2441), (1, 640)],
    ),
    ("tree-tara.conf", 10, &[("switches", 5)], &[(1, 9), (3, 36)]),
    (
        "tree-slurm-doc-4spines.conf",
        16,
        &[("switches", 8)],
        &[(1, 24), (3, 96)],
    ),
    (
        "tree-slurm-test-large.conf",
        10_000,
        &[("switches", 529)],
        &[
            (1, 95_000),
            (3, 1_860_000),
            (5, 23_040_000),
            (7, 25_000_000),
        ],
    ),
    (
        "tree-slurm-test-disconnected.conf",
        40,
        &[("switches", 7)],
        &[(0, 512), (1, 140), (3, 128)],
    ),
    ("block-topograph.conf", 96, &[("blocks", 12)], &[]),
    ("block-slurm-man.conf", 128, &[("blocks", 4)], &[]),
    ("ring-slurm-man.conf", 16, &[("rings", 2)], &[]),
    (
        "topology-slurm-man.yaml",
        4,
        &[("switches", 3), ("topologies", 6)],
        &[(1, 2), (3, 4)],
    ),
    (
        "scontrol-spartan-physical.txt",
        87,
        &[("switches", 5)],
        &[(1, 1113), (3, 2628)],
    ),
    (
        "scontrol-local.txt",
        4,
        &[("switches", 3)],
        &[(1, 2), (3, 4)],
    ),
    (
        "ibnetdiscover-ndr-dgx.txt",
        120,
        &[
            ("switches", 40),
            ("adapters", 582),
            ("aggregation nodes", 40),
            ("unnamed adapters", 69),
            ("adapters with a default name", 5),
        ],
        &[(1, 872), (3, 6268)],
    ),
    (
        "ibnetdiscover-edr-loops.txt",
        5,
        &[("switches", 2), ("adapters", 6)],
        &[(1, 4), (2, 6)],
    ),
    (
        "ibnetdiscover-fattree-128.txt",
        128,
        &[("switches", 80)],
        &[(1, 192), (3, 768), (5, 7168)],
    ),
    ("hosts-mpich.txt", 31, &[], &[]),
    ("hosts-nodefile.txt", 8, &[], &[]),
    ("hosts-openmpi-comments.txt", 2, &[], &[]),
    ("hosts-openmpi-maxslots.txt", 3, &[], &[]),
    (
        "xnames-aurora.txt",
        14,
        &[("cabinets", 10), ("chassis", 11)],
        &[],
    ),
    (
        "xnames-csm.txt",
        29,
        &[("cabinets", 3), ("chassis", 3)],
        &[],
    ),
    (
        "xnames-polaris-derived.txt",
        560,
        &[("cabinets", 40), ("chassis", 40)],
        &[],
    ),
];

#[test]
fn the_corpus_gives_its_stated_facts() {
    let Some(corpus) = std::env::var_os("SHAKEDOWN_CORPUS") else {
        return testkit::skipped("the topology corpus: SHAKEDOWN_CORPUS is not set");
    };
    for (file, hosts, facts, pairs) in CORPUS {
        let text = std::fs::read_to_string(Path::new(&corpus).join("topology").join(file)).unwrap();
        for (
            variant,
            Topology {
                fabric,
                facts: mut found,
                ..
            },
        ) in read_variants(&text).enumerate()
        {
            found.push(("switches", fabric.switches()));
            assert_eq!(fabric.hosts(), hosts, "{file}");
            assert!(
                facts.iter().all(|fact| found.contains(fact)),
                "{file}: {found:?}"
            );
            let Some(&(longest, _)) = pairs.last() else {
                continue;
            };
            assert_eq!(distance::farthest(&fabric).unwrap().hops, longest, "{file}");
            if variant == 0 {
                let mut counts = BTreeMap::new();
                for host in 0..hosts {
                    for hops in &distance::hops_from(&fabric, host)[host + 1..] {
                        *counts.entry(hops.unwrap_or(0)).or_insert(0) += 1;
                    }
                }
                assert_eq!(Vec::from_iter(counts), pairs, "{file}");
            }
        }
    }
}
