//! Placements, derived and by hand, through the library and the `getranks` program.

use getranks::{Inputs, Layout, PairCase, Result, Site, StarUse};
use serde_json::{Value, json};
use std::fs;
use std::process::{Command, Output};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");
/// Consecutive ranks lie on different leaves of `tree.conf`.
const MISLEADING: &str = "n1 n5 n2 n6 n3 n7 n4 n8";

/// A job on `tree.conf` with one rank for each word of `hosts`, and this text as its placement
/// file.
fn open(hosts: &str, placement: &str) -> Result<Site> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("placement.toml");
    fs::write(&file, placement).unwrap();
    let inputs = Inputs {
        placement: Some(file),
        topology: Some(format!("{EXAMPLES}/tree.conf").into()),
        slurm: vec![],
    };
    Site::open(Layout::new(hosts.split(' ')), &inputs)
}

fn getranks(arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_getranks"));
    command
        .args(arguments)
        .env_remove("SHAKEDOWN_PLACEMENT")
        .output()
        .unwrap()
}

fn json_of(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap()
}

fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}

/// Places every benchmark, to meet whichever choice is refused.
fn place_everything(hosts: &str, placement: &str) -> Result<()> {
    let site = open(hosts, placement)?;
    for case in PairCase::ALL {
        let _ = site.pair(case, &[])?;
    }
    site.star(StarUse::Mmps)?;
    site.bisection()?;
    site.splits()?;
    Ok(())
}

#[test]
fn a_topology_names_rails_and_a_placement_names_adapters() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("placement.toml");
    let topology = format!("{EXAMPLES}/rails.toml");
    let plan = |placement: &str| {
        fs::write(&file, placement).unwrap();
        let placement = file.to_str().unwrap();
        getranks(&[
            "--topology",
            &topology,
            "--placement",
            placement,
            "--ppn",
            "2",
            "--json",
        ])
    };
    let found = json_of(&plan("[pingpong]\nnearest = ['n1:mlx5_1', 'n3:mlx5_1']"));
    let second = json!({"adapter": "mlx5_1", "hosts": 4, "switches": ["rail1"]});
    assert_eq!(found["rails"][1], second);
    assert_eq!(found["nearest"]["hosts"], json!(["n1", "n3"]));

    let refused = plan("[pingpong]\nnearest = ['n1:mlx5_7', 'n3']");
    assert_contains(
        &String::from_utf8_lossy(&refused.stderr),
        "placement.toml:2: no rank is kept to the adapter n1:mlx5_7",
    );
}

#[test]
fn a_partner_is_moved_to_the_rail_of_its_pair() {
    let mut layout = Layout::new("n1 n1 n2 n2".split(' '));
    layout.set_adapters(["a", "b", "b", "a"].map(|name| Some(name.into())).to_vec());
    let site = Site::open(layout, &Inputs::default()).unwrap();
    assert_eq!(site.along_rails(&[[0, 2], [1, 2]]), [[0, 3], [1, 2]]);
}

#[test]
fn derived_placements_follow_the_topology_and_not_rank_order() {
    let site = open(MISLEADING, "").unwrap();
    let pair = |case| site.pair(case, &[]).unwrap();
    assert_eq!(pair(PairCase::Intranode), Err("needs 2 ranks on one node"));
    let nearest = pair(PairCase::Nearest).unwrap();
    assert_eq!(nearest.ranks, [0, 2]);
    assert_eq!(nearest.hops, Some(1));
    let farthest = pair(PairCase::Farthest).unwrap();
    assert_eq!(farthest.ranks, [0, 1]);
    assert_eq!(farthest.hops, Some(3));
    assert_eq!(
        site.bisection().unwrap().pairs,
        [[0, 1], [2, 3], [4, 5], [6, 7]]
    );
    assert_eq!(site.splits().unwrap().halves, [[0, 2, 4, 6], [1, 3, 5, 7]]);
    let star = site.star(StarUse::Mmps).unwrap();
    assert_eq!(star.fan_out(1, 3), [[0, 2], [0, 4], [0, 6]]);
    assert_eq!(star.switch_population, 4);
}

#[test]
fn odd_and_uneven_jobs_are_placed() {
    let site = open("n1 n1 n1 n2 n5 n6 n6 n7", "").unwrap();
    let bisection = site.bisection().unwrap();
    let cut = bisection.cut.unwrap();
    assert_eq!(cut.halves, [[0, 1], [2, 3]]);
    assert_eq!(cut.spare, Some(4));
    assert_eq!(cut.links.len(), 1);
    assert_eq!(bisection.pairs, [[0, 4], [3, 5], [1, 6]]);
    let star = site.star(StarUse::Aggregate).unwrap();
    assert_eq!(star.spread(5), [[0, 3], [1, 4], [2, 5], [0, 7], [1, 6]]);
    assert_eq!(star.fan_out(2, 2), [[0, 3], [0, 4], [1, 3], [1, 4]]);

    let site = open("n1 n1 n1", "").unwrap();
    assert_eq!(site.bisection().unwrap().pairs, [[0, 1]]);
    assert_eq!(
        site.star(StarUse::Mmps).unwrap().fan_out(2, 1),
        [[0, 2], [1, 2]]
    );
    assert_eq!(
        site.splits().unwrap().quarters,
        [vec![0], vec![1], vec![2], vec![]]
    );
}

#[test]
fn choices_that_are_not_the_worst_case_run_with_a_warning() {
    let text = "\u{feff}[PingPong]\r\nFarthest = 'N[1-2]'\r\nnearest = [1, 'n6.hall']\r\n\
                [bisection]\r\nhalf = 'n[1-2,5-6]'\r\n";
    let site = open(MISLEADING, text).unwrap();
    let nearest = site.pair(PairCase::Nearest, &[]).unwrap().unwrap();
    assert_eq!(nearest.ranks, [1, 3]);
    assert_eq!(nearest.warning, None);
    let farthest = site.pair(PairCase::Farthest, &[]).unwrap().unwrap();
    assert_eq!(farthest.ranks, [0, 2]);
    assert_contains(
        &farthest.warning.unwrap(),
        "n1 and n2 have a path of 1 hops, n1 and n5 one of 3",
    );
    assert_contains(
        &site.bisection().unwrap().warning.unwrap(),
        "their cut is 4 links, and the narrowest, around n[1-4], is 1 link",
    );

    let worst_case = open(MISLEADING, "[bisection]\nhalf = 'n[5-8]'").unwrap();
    assert_eq!(worst_case.bisection().unwrap().warning, None);
}

#[test]
fn the_predicted_rate_is_the_cuts_in_gigabytes() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("ring.toml");
    let ring = "hosts = 'n[1-8]'\nlink_gbps = 100\nhost_gbps = 400\ntorus.dimensions = [8]";
    fs::write(&file, ring).unwrap();
    let inputs = Inputs {
        topology: Some(file),
        ..Inputs::default()
    };
    let site = Site::imagine(None, 1, &inputs).unwrap();
    let bisection = site.bisection().unwrap();
    // Halving a ring cuts two links.
    assert_eq!(
        site.describe(&bisection.cut.unwrap()),
        "2 links, 200 Gbit/s"
    );
    assert_eq!(bisection.one_way_gbytes_per_s, Some(25.0));
}

#[test]
fn choices_that_break_a_rule_are_refused_with_file_line_and_rule() {
    for (text, message) in [
        (
            "[pingpong]\nintranode = [0, 2]",
            "must be on one node, but rank 0 is on n1 and rank 2 on n2",
        ),
        ("[pingpong]\nintranode = [1, 1]", "two distinct ranks"),
        ("[pingpong]\nnearest = [0, 1]", "two distinct nodes"),
        (
            "[pingpong]\nnearest = 'n[1-2,5]'",
            "needs 2 ranks or hosts, and this names 3",
        ),
        (
            "[pingpong]\nfarthest = ['n1', 'n8']",
            "host n8 is outside the job",
        ),
        ("[pingpong]\nfarthest = [0, 8]", "rank 8 is outside the job"),
        ("[pingpong]\nfarthest = [0, -1]", "-1 is not a rank"),
        ("[pingpong]\nfarthest = 1.5", "found float"),
        ("[pingpong]\nfurthest = [0, 2]", "unknown field `furthest`"),
        ("[pingpong]\nfarthest = [0, 2", "array"),
        ("[pingpong]\n[PINGPONG]", "given twice"),
        ("[mmps]\nreference = 'n[1-2]'", "the reference is one node"),
        (
            "[mmps]\nneighbors = 'n[1-2]'\nreference = 'n1'",
            "other nodes than the reference",
        ),
        ("[mmps]\nneighbors = 'n[1-2,5-6]'", "leave no node"),
        ("[bisection]\nhalf = 'n1'", "the halves must be equal"),
        ("[bisection]\nhalf = 'n1,n1'", "named twice"),
        ("[bisection]\nhalf = [0, 2]", "whole nodes"),
        (
            "[collectives]\nhalf = [0, 1, 2]",
            "the halves must be equal",
        ),
        ("[collectives]\nhalf = []", "empty"),
    ] {
        let error = place_everything("n1 n1 n2 n2 n5 n5 n6 n6", text)
            .unwrap_err()
            .to_string();
        assert_contains(&error, "placement.toml:2: ");
        assert_contains(&error, message);
    }
    let error = open("n1 n9 n10", "").unwrap_err().to_string();
    assert_contains(
        &error,
        "tree.conf: the job runs on n[9-10], which the topology lacks",
    );
}

#[test]
fn the_program_prints_the_plan_as_json() {
    let output = getranks(&["--topology", &format!("{EXAMPLES}/tree.conf"), "--json"]);
    let plan = json_of(&output);
    assert_eq!(plan["nodes"], 8);
    assert_eq!(plan["switches"], 3);
    assert_eq!(plan["nearest"], json!({"hosts": ["n1", "n2"], "hops": 1}));
    assert_eq!(plan["farthest"], json!({"hosts": ["n1", "n5"], "hops": 3}));
    assert_eq!(
        plan["bisection"]["halves"],
        json!([["n1", "n2", "n3", "n4"], ["n5", "n6", "n7", "n8"]])
    );
    assert_eq!(plan["bisection"]["cut"], 1);

    let output = getranks(&[
        "--placement",
        &format!("{EXAMPLES}/placement.toml"),
        "--json",
    ]);
    assert_eq!(json_of(&output)["farthest"]["hosts"], json!(["n1", "n8"]));
    assert_eq!(
        getranks(&["--topology", "missing.conf"]).status.code(),
        Some(2)
    );
}

#[test]
fn a_written_placement_gives_the_same_plan_and_is_never_replaced() {
    for (example, hosts) in [
        ("links.toml", "n[1-8]"),
        ("tree.conf", "n[2-8]"),
        ("torus.toml", "n[001-100]"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let in_folder = |name| folder.path().join(name).to_str().unwrap().to_owned();
        let placement = in_folder("p.toml");
        let dot = in_folder("f.dot");
        let topology = format!("{EXAMPLES}/{example}");
        let write = [
            "--topology",
            &topology,
            "--hosts",
            hosts,
            "--json",
            "--write-placement",
            &placement,
            "--dot",
            &dot,
        ];
        let derived = getranks(&write);
        let drawn_over = getranks(&["--topology", &topology, "--dot", &placement]);
        assert_eq!(drawn_over.status.code(), Some(2));
        let reread = getranks(&["--placement", &placement, "--hosts", hosts, "--json"]);
        assert!(
            reread.status.success() && reread.stderr.is_empty(),
            "{reread:?}"
        );
        let derived = json_of(&derived);
        let reread = json_of(&reread);
        for key in ["nearest", "farthest", "bisection", "mmps", "aggregate"] {
            assert!(derived[key].is_object(), "{key}");
            assert_eq!(derived[key], reread[key]);
        }
        let drawing = fs::read_to_string(&dot).unwrap();
        let red_lines = drawing.matches("color=red").count();
        assert_eq!(red_lines, derived["bisection"]["cut"]);
        assert_eq!(getranks(&write).status.code(), Some(2));
    }
}

#[test]
fn a_refused_topology_names_the_placement_that_asked_for_it() {
    let folder = tempfile::tempdir().unwrap();
    let placement = folder.path().join("p.toml");
    fs::write(folder.path().join("t.conf"), "SwitchName=s Nodes=a,b\n").unwrap();
    for topology in ["t.conf", "absent.conf"] {
        fs::write(&placement, format!("topology = '{topology}'")).unwrap();
        let output = getranks(&["--placement", placement.to_str().unwrap(), "--hosts", "x,y"]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(said.contains("p.toml names that topology"), "{said}");
    }
}
