//! Placements, derived and by hand, through the library and the `getranks` program.

use getranks::{Inputs, Layout, PairCase, Result, Site, StarUse};
use serde_json::{Value, json};
use std::fs;
use std::process::{Command, Output};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");
/// Consecutive ranks lie on different leaves of `tree.conf`.
const MISLEADING: &str = "n1 n5 n2 n6 n3 n7 n4 n8";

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

#[test]
fn derived_placements_follow_the_topology_and_not_rank_order() {
    let site = open(MISLEADING, "").unwrap();
    let pair = |case| {
        site.pair(case, &[])
            .unwrap()
            .map(|pair| (pair.ranks, pair.hops))
    };
    assert_eq!(
        PairCase::ALL.map(pair),
        [
            Err("needs 2 ranks on one node"),
            Ok(([0, 2], Some(1))),
            Ok(([0, 1], Some(3)))
        ]
    );
    assert_eq!(
        site.bisection().unwrap().pairs,
        [[0, 1], [2, 3], [4, 5], [6, 7]]
    );
    assert_eq!(site.splits().unwrap().halves, [[0, 2, 4, 6], [1, 3, 5, 7]]);
    let star = site.star(StarUse::Mmps).unwrap();
    assert_eq!(
        (star.fan_out(1, 3), star.switch_population),
        (vec![[0, 2], [0, 4], [0, 6]], 4)
    );
}

#[test]
fn odd_and_uneven_jobs_are_placed() {
    let site = open("n1 n1 n1 n2 n5 n6 n6 n7", "").unwrap();
    let bisection = site.bisection().unwrap();
    let cut = bisection.cut.unwrap();
    assert_eq!(
        (cut.halves, cut.spare, cut.links.len()),
        ([vec![0, 1], vec![2, 3]], Some(4), 1)
    );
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
fn choices_that_flatter_run_with_a_warning() {
    let text = "\u{feff}[PingPong]\r\nFarthest = 'N[1-2]'\r\nnearest = [1, 'n6.hall']\r\n[bisection]\r\nhalf = 'n[1-2,5-6]'\r\n";
    let site = open(MISLEADING, text).unwrap();
    let [nearest, farthest] =
        [PairCase::Nearest, PairCase::Farthest].map(|case| site.pair(case, &[]).unwrap().unwrap());
    assert_eq!(
        (nearest.ranks, nearest.warning, farthest.ranks),
        ([1, 3], None, [0, 2])
    );
    assert!(
        farthest
            .warning
            .unwrap()
            .contains("n1 and n2 have a path of 1 hops, n1 and n5 one of 3")
    );
    assert!(
        site.bisection()
            .unwrap()
            .warning
            .unwrap()
            .contains("their cut is 4 links, and the narrowest, around n[1-4], is 1 link")
    );
    assert_eq!(
        open(MISLEADING, "[bisection]\nhalf = 'n[5-8]'")
            .unwrap()
            .bisection()
            .unwrap()
            .warning,
        None
    );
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
        let everything = |site: Site| {
            PairCase::ALL
                .into_iter()
                .try_for_each(|case| site.pair(case, &[]).map(drop))?;
            site.star(StarUse::Mmps)
                .and(site.bisection())
                .and(site.splits())
        };
        let error = open("n1 n1 n2 n2 n5 n5 n6 n6", text)
            .and_then(everything)
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("placement.toml:2: ") && error.contains(message),
            "{text}: {error}"
        );
    }
    let error = open("n1 n9 n10", "").unwrap_err().to_string();
    assert!(
        error.contains("tree.conf: the job runs on n[9-10], which the topology lacks"),
        "{error}"
    );
}

#[test]
fn the_program_prints_the_plan_as_json() {
    let output = getranks(&["--topology", &format!("{EXAMPLES}/tree.conf"), "--json"]);
    let plan: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((&plan["nodes"], &plan["switches"]), (&json!(8), &json!(3)));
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
    assert_eq!(
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["farthest"]["hosts"],
        json!(["n1", "n8"])
    );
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
        let [placement, dot] =
            ["p.toml", "f.dot"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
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
        assert_eq!(
            getranks(&["--topology", &topology, "--dot", &placement])
                .status
                .code(),
            Some(2)
        );
        let reread = getranks(&["--placement", &placement, "--hosts", hosts, "--json"]);
        assert!(
            reread.status.success() && reread.stderr.is_empty(),
            "{reread:?}"
        );
        let [derived, reread] = [derived, reread]
            .map(|output| serde_json::from_slice::<Value>(&output.stdout).unwrap());
        for key in ["nearest", "farthest", "bisection", "mmps", "aggregate"] {
            assert_eq!(derived[key], reread[key]);
        }
        assert_eq!(
            fs::read_to_string(&dot)
                .unwrap()
                .matches("color=red")
                .count(),
            derived["bisection"]["cut"]
        );
        assert_eq!(getranks(&write).status.code(), Some(2));
    }
}
