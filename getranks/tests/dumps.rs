//! Topology files as sites really have them: every dump of InfiniBand, and all that Slurm takes.

use getranks::topology::{self, Topology};
use itertools::Itertools;

const PORTS: &str = "\
CA 11 1 0x00b1 4x EDR - SW 1 1 0x00a1 ( 'n1 HCA-1' - 'leaf' )
CA 12 1 0x00b2 4x EDR - SW 1 2 0x00a1 ( 'n2 HCA-1' - 'leaf' )
SW  1 1 0x00a1 4x EDR - CA 11 1 0x00b1 ( 'leaf' - 'n1 HCA-1' )
SW  1 2 0x00a1 4x EDR - CA 12 1 0x00b2 ( 'leaf' - 'n2 HCA-1' )
SW  1 3 0x00a1 4x ???                    'leaf'
";
const LINK_INFO: &str = r#"CA: n1 HCA-1:
  0x00b1 11 1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==>  1 1[  ] "leaf" ( )
CA: n2 HCA-1:
  0x00b2 12 1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==>  1 2[  ] "leaf" ( )
Switch: 0x00a1 leaf:
   1 1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==> 11 1[  ] "n1 HCA-1" ( )
   1 2[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==> 12 1[  ] "n2 HCA-1" ( Could be 53.125 Gbps)
   1 3[  ] ==(               Down/ Polling)==>      [  ] "" ( )
"#;
const SEVERAL: &str = "\
- {topology: none, cluster_default: true, flat: true}
- topology: wires
  tree: {switches: [{switch: leaf, nodes: 'n[1-2]'}]}
- topology: racks
  block: {blocks: [{block: a, nodes: 'n[1-3]'}, {block: padding, nodes: ''}]}
";

fn hosts(topology: &Topology) -> String {
    topology.fabric.host_names().join(" ")
}

fn refusal(text: &str) -> String {
    topology::parse(text).unwrap_err().to_string()
}

#[test]
fn each_dump_gives_the_cables_and_their_rates() {
    for text in [PORTS, LINK_INFO] {
        for text in [text, &text.replace('\n', "\r\n\r\n"), &text.to_lowercase()] {
            let topology = topology::parse(text).unwrap();
            assert_eq!(hosts(&topology), "n1 n2");
            assert_eq!(topology.fabric.switches(), 1);
            let rates = topology.fabric.links().iter().map(|link| link.rate);
            assert_eq!(rates.collect_vec(), [100_000; 2]);
            assert!(topology.lists_cables());
        }
        let cut_short = text.lines().take(2).join("\n");
        assert!(refusal(&cut_short).contains("may be cut short"));
        assert!(refusal(&text[..text.len() - 100]).contains("is not a whole"));
        // No damage makes it panic.
        for (index, _) in text.char_indices() {
            let _ = topology::parse(&format!("{}{}", &text[..index], &text[index + 1..]));
        }
    }
}

#[test]
fn a_description_that_starts_with_a_name_is_that_host() {
    let factory = "MT4119 ConnectX5   Mellanox Technologies";
    let named = PORTS
        .replace("n1 HCA-1", &format!("n1 {factory}"))
        .replace("n2 HCA-1", "mt12 mlx5_0");
    assert_eq!(hosts(&topology::parse(&named).unwrap()), "mt12 n1");
    let unnamed = PORTS
        .replace("n1 HCA-1", factory)
        .replace("n2 HCA-1", factory);
    let message = refusal(&unnamed);
    assert!(message.contains("no host names") && message.contains("rdma-ndd"));
}

#[test]
fn an_aggregation_node_need_not_be_described() {
    let text = r#"Switch 2 "S-a1" # "leaf"
[1] "H-b1"[1](b1) # "n1 mlx5_0" lid 2 4xNDR
[2] "H-b2"[1](b2) # "Mellanox Technologies Aggregation Node" lid 3 4xNDR
Ca 1 "H-b1" # "n1 mlx5_0"
"#;
    let topology = topology::parse(text).unwrap();
    assert_eq!(hosts(&topology), "n1");
    assert!(topology.warnings[0].starts_with("1 aggregation nodes"));
}

#[test]
fn one_of_several_topologies_is_chosen_by_its_name() {
    let folder = testkit::folder();
    std::fs::write(folder.path().join("all.yaml"), SEVERAL).unwrap();
    let path = |name: &str| folder.path().join(name);
    let first = topology::read(&path("all.yaml"), None).unwrap();
    assert_eq!(hosts(&first), "n1 n2");
    assert!(first.warnings[0].contains("FILE:NAME"));
    let sent = topology::portable_text(&path("all.yaml:racks")).unwrap();
    assert_eq!(hosts(&topology::parse(&sent).unwrap()), "n1 n2 n3");
    for (name, cause) in [
        ("all.yaml:rack", "nearest is \"racks\""),
        ("all.yaml:none", "is flat"),
    ] {
        let message = topology::read(&path(name), None).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

/// slurmctld 22.05 reads each of these.
#[test]
fn what_slurmctld_takes_is_read() {
    for text in [
        "SwitchName=a Nodes=n[1-4] Nodes=n[1-2]",
        "SwitchName=a Nodes=\"n1 n2\"",
        "SwitchName=a Nodes+=n[1-2] LinkSpeed=UNLIMITED",
        "SwitchName=a Nodes=n[1-2] LinkSpeed=10k",
        "SwitchName=a Nodes=n1,,n2, LinkSpeed=0x10",
        "SwitchName=a\\#1 Nodes=n[1-2] # a comment",
        "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=\"\"\nSwitchName=t Switches=a,b",
    ] {
        assert_eq!(hosts(&topology::parse(text).unwrap()), "n1 n2", "{text}");
    }
}

#[test]
fn included_files_are_read_and_named_in_a_refusal() {
    let folder = testkit::folder();
    let main = folder.path().join("topology.conf");
    let read = |leaves: &str, top: &str| {
        std::fs::write(&main, format!("# ours\nInclude leaves.conf\n{top}\n")).unwrap();
        std::fs::write(folder.path().join("leaves.conf"), leaves).unwrap();
        topology::portable_text(&main).map_err(|error| error.to_string())
    };
    let leaves = "SwitchName=a Nodes=n1\nSwitchName=b Nodes=n2";
    let text = read(leaves, "SwitchName=t Switches=a,b").unwrap();
    assert_eq!(topology::parse(&text).unwrap().fabric.switches(), 3);
    for (leaves, top, cause) in [
        (
            leaves,
            "SwitchName=t Switches=c",
            "topology.conf:3: switch c",
        ),
        (
            "SwitchName=a Nodes=n1\n\nSwitchName=b Node=n2",
            "",
            "leaves.conf:3: unknown key",
        ),
        ("include topology.conf", "", "past a limit"),
        ("include missing.conf", "", "missing.conf: cannot be read"),
    ] {
        let message = read(leaves, top).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}
