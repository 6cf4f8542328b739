//! Forwarding tables: a fixture of our own, and what the real tools print of a simulated fabric.

use getranks::forwarding::Tables;
use getranks::{Fabric, topology};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use std::process::{Command, Stdio};

/// Two switches with a host each, and two cables between them.
const TOPOLOGY: &str = r#"
Switch 3 "S-00a1" # "left" base port 0 lid 1 lmc 0
[1] "H-00b1"[1](b1) # "n1 HCA-1" lid 11 4xHDR
[2] "S-00a2"[3] # "right" lid 2 4xHDR
[3] "S-00a2"[2] # "right" lid 2 4xHDR
Switch 3 "S-00a2" # "right" base port 0 lid 2 lmc 0
[1] "H-00b2"[1](b2) # "n2 HCA-1" lid 12 4xHDR
Ca 1 "H-00b1" # "n1 HCA-1"
[1](b1) "S-00a1"[1] # lid 11 lmc 0 "left" lid 1 4xHDR
Ca 1 "H-00b2" # "n2 HCA-1"
[1](b2) "S-00a2"[1] # lid 12 lmc 0 "right" lid 2 4xHDR
"#;
const TABLES: &str = "\
Unicast lids [0x0-0xc] of switch Lid 1 guid 0x00000000000000a1 (left):
  Lid  Out   Destination
0x000b 001 : (Channel Adapter portguid 0x00000000000000b1: 'n1 HCA-1')
0x000c 002 : (Channel Adapter portguid 0x00000000000000b2: 'n2 HCA-1')
2 valid lids dumped
Unicast lids [0x0-0xc] of switch Lid 2 guid 0x00000000000000a2 (right):
0x000b 002
0x000c 001
";

fn fabric() -> Fabric {
    topology::parse(TOPOLOGY).unwrap().fabric
}

/// A route as the switch and port at each end of each cable.
fn describe(fabric: &Fabric, tables: &Tables, from: usize, to: usize) -> String {
    let mut words = Vec::new();
    for hop in tables.route(from, to) {
        for end in [hop.from_end, 1 - hop.from_end] {
            let switch = &fabric.names()[fabric.links()[hop.link].ends[end]];
            let port = fabric.plugs(hop.link).unwrap()[end].port;
            words.push(format!("{switch}:{port}"));
        }
    }
    words.join(" ")
}

#[test]
fn each_direction_takes_its_own_cable_however_the_file_was_saved() {
    let folder = testkit::folder();
    let file = folder.path().join("routes");
    let wide = format!("\u{feff}{TABLES}");
    for bytes in [
        TABLES.as_bytes().to_vec(),
        format!("\u{feff}{}", TABLES.replace('\n', "\r\n\r\n")).into_bytes(),
        TABLES.to_uppercase().trim_end().as_bytes().to_vec(),
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        std::fs::write(&file, bytes).unwrap();
        // The job has the hosts in another order than the file.
        let job = fabric().for_job(&["n2".into(), "n1".into()]).unwrap();
        let tables = Tables::read(&file, &job).unwrap();
        assert_eq!(describe(&job, &tables, 1, 0), "left:2 right:3");
        assert_eq!(describe(&job, &tables, 0, 1), "right:2 left:3");
    }
}

#[test]
fn tables_that_do_not_fit_are_refused_with_the_cause() {
    let folder = testkit::folder();
    let file = folder.path().join("routes");
    let refusal = |text: &str, fabric: &Fabric| {
        std::fs::write(&file, text).unwrap();
        Tables::read(&file, fabric).unwrap_err().to_string()
    };
    let lost = "the route from left to n2 is lost at";
    for (old, new, cause) in [
        ("0x000c 001", "0x000c 255", lost),
        ("0x000c 001", "0x000c 002", lost),
        ("0x000c 002", "0x000c 001", lost),
        ("00a2 (right)", "00a3 (other)", lost),
        ("0x000b 002", "0x000b", "routes:7: "),
        ("0x000b 002", "0x1000b 002", "is not a LID and a port"),
        ("Lid 2 guid", "Lid 2", "routes:6: "),
        (TABLES, "", "holds no forwarding table"),
        (TABLES, &"x".repeat(5000), "longer than the limit"),
    ] {
        let message = refusal(&TABLES.replace(old, new), &fabric());
        assert!(message.contains(cause), "{message}");
        assert!(message.contains("routes"), "{message}");
    }
    let slurm = topology::parse("SwitchName=a Nodes=n[1-2]").unwrap().fabric;
    assert!(refusal(TABLES, &slurm).contains("from ibnetdiscover"));
}

#[test]
fn damaged_tables_are_refused_or_lead_everywhere() {
    let mut rng = StdRng::seed_from_u64(1);
    let fabric = fabric();
    let mut accepted = 0;
    for _ in 0..3000 {
        let mut bytes = TABLES.as_bytes().to_vec();
        for _ in 0..3 {
            let place = rng.random_range(0..bytes.len());
            bytes[place] = b"0123bcx \n"[rng.random_range(0..9)];
        }
        if let Ok(tables) = Tables::parse(str::from_utf8(&bytes).unwrap(), &fabric) {
            assert_eq!(tables.route(0, 1).len(), 1);
            assert_eq!(tables.route(1, 0).len(), 1);
            accepted += 1;
        }
    }
    assert!((100..2900).contains(&accepted), "{accepted}");
}

/// ibsim's description of 3 leaves with 4 hosts each, and 2 cables from each leaf to each of 2 spines.
fn simulated_tree() -> String {
    let mut text = String::new();
    let mut spines = [0, 1].map(|spine| format!("Switch 8 \"spine{spine}\"\n"));
    for leaf in 0..3 {
        let mut switch = format!("Switch 8 \"leaf{leaf}\"\n");
        for port in 1..=4 {
            let host = format!("n{} HCA-1", 4 * leaf + port - 1);
            text += &format!("Hca 1 \"{host}\"\n[1] \"leaf{leaf}\"[{port}]\n\n");
            switch += &format!("[{port}] \"{host}\"[1]\n");
        }
        for uplink in 0..4 {
            let spine = uplink / 2;
            let spine_port = 2 * leaf + uplink % 2 + 1;
            switch += &format!("[{}] \"spine{spine}\"[{spine_port}]\n", 5 + uplink);
            spines[spine] += &format!("[{spine_port}] \"leaf{leaf}\"[{}]\n", 5 + uplink);
        }
        text += &(switch + "\n");
    }
    text + &spines.join("\n")
}

#[test]
fn the_routes_are_those_that_ibtracert_follows_under_a_real_subnet_manager() {
    let folder = testkit::folder();
    std::fs::write(folder.path().join("net"), simulated_tree()).unwrap();
    let command = |program: &str| {
        let mut command = Command::new(program);
        let path = std::env::var("PATH").unwrap() + ":/usr/sbin";
        command.current_dir(folder.path()).env("PATH", path);
        command.env("IBSIM_SOCKNAME", format!("shakedown{}", std::process::id()));
        command.env("OSM_TMP_DIR", ".").env("OSM_CACHE_DIR", ".");
        command.stdin(Stdio::null());
        command
    };
    let simulator = command("timeout")
        .args("60 ibsim -s -n net".split(' '))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    let mut simulator = simulator.unwrap();
    let tool = |line: &str| {
        let mut run = command("timeout");
        let output = run.args(["30", "ibsim-run"]).args(line.split(' ')).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    tool("opensm -o -f log -D 0x43 -R ftree --dump_files_dir .");
    if simulator.try_wait().unwrap().is_some() {
        return testkit::skipped("a real subnet manager: ibsim was not found");
    }

    let fabric = topology::parse(&tool("ibnetdiscover")).unwrap().fabric;
    let other_dumps = ["ibnetdiscover -p", "iblinkinfo", "iblinkinfo --line"]
        .map(|line| topology::parse(&tool(line)).unwrap().fabric);
    for other in &other_dumps {
        assert_eq!(other.host_names(), fabric.host_names());
        assert_eq!(other.links().len(), fabric.links().len());
        assert_eq!(other.links()[0].rate, fabric.links()[0].rate);
    }
    let lid = |host: usize| {
        let mut links = fabric.links().iter();
        let link = links.position(|link| link.ends.contains(&host)).unwrap();
        let [near, far] = fabric.plugs(link).unwrap();
        near.lid.or(far.lid).unwrap()
    };
    let dumped = std::fs::read_to_string(folder.path().join("opensm-lfts.dump")).unwrap();
    let texts = [tool("dump_fts"), tool("dump_fts -n -a"), dumped];
    for (from, to) in [(0, 5), (5, 0), (3, 11), (9, 6), (7, 2)] {
        // A hop reads `[5] -> switch port {0x200003}[1] lid 6-6 "spine0"`.
        let trace = tool(&format!("ibtracert {} {}", lid(from), lid(to)));
        let mut expected = Vec::new();
        let mut previous = "";
        for line in trace.lines().filter(|line| line.contains("-> switch")) {
            let pieces: Vec<&str> = line.split(['[', ']', '"']).collect();
            if !previous.is_empty() {
                expected.push(format!(
                    "{previous}:{} {}:{}",
                    pieces[1], pieces[5], pieces[3]
                ));
            }
            previous = pieces[5];
        }
        assert_eq!(expected.len(), 2, "{trace}");
        for text in &texts {
            let tables = Tables::parse(text, &fabric).unwrap();
            assert_eq!(describe(&fabric, &tables, from, to), expected.join(" "));
        }
        for other in &other_dumps {
            let tables = Tables::parse(&texts[0], other).unwrap();
            assert_eq!(describe(other, &tables, from, to), expected.join(" "));
        }
    }
    let stopped = Command::new("kill")
        .arg(simulator.id().to_string())
        .status();
    assert!(stopped.unwrap().success());
    simulator.wait().unwrap();
}
