//! What differs between sites: launchers that are not to be had, moved MPIs, containers, and
//! `shakedown doctor`.

use std::process::Command;
use testkit::driver::WorkDir;
use testkit::node::{Node, Vendor};

const TWO_RANKS: &str = "pingpong: {modes: [{name: mpi, proc_num: 2}], parameters: {sizes: 0}}";

fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[test]
fn each_launcher_gets_its_own_flags() {
    for (version, words) in [
        (
            "Intel(R) MPI Library for Linux* OS, Version 2021.19",
            "mpirun -wdir / -machinefile $IN/hosts -n 6 ",
        ),
        (
            "mpiexec version 1.6.1 revision 8d8a4b1 built Jan 1 2025",
            "mpirun --no-transfer --wdir / --hostfile $IN/hosts -n 6 --ppn 2 --cpu-bind core ",
        ),
        (
            "HYDRA build details:",
            "mpirun -wdir / -f $IN/hosts -n 6 -bind-to core ",
        ),
    ] {
        let dir = WorkDir::new(TWO_RANKS);
        dir.write("bin/mpirun", &format!("#!/bin/sh\necho '{version}'\n"));
        let mut command = dir.command("run -c config.yaml --dry-run -l n[1-3]");
        let outcome = dir.finish(command.env_remove("MPIRUN"));
        assert_holds(&outcome.printed(0).replace('"', ""), &[words]);
        let pins = outcome.stdout.contains("I_MPI_PIN_DOMAIN=core");
        assert_eq!(pins, version.contains("Intel"));
    }
}

/// An ssh that runs its command here, with the bare environment of a login.
const BARE_SSH: &str = "#!/bin/bash\nexec env -i PATH=\"$PATH\" sh -c \"${*: -1}\"\n";

#[test]
fn a_moved_mpis_variables_and_pals_job_reach_the_nodes() {
    let dir = WorkDir::new("");
    let seen = dir.path("seen");
    let benchmark = format!(
        "superbench: {{benchmarks: {{tcp-connectivity: {{parameters: {{port: 1, count: 1}}, \
         modes: [{{prefix: 'env >{};'}}]}}}}}}",
        seen.display()
    );
    dir.write("config.yaml", &benchmark);
    dir.write("bin/ssh", BARE_SSH);
    dir.write("bin/mpirun", "#!/bin/sh\necho mpiexec version 1.6.1\n");
    let forwarded = [
        "OPAL_PREFIX=/opt/hpcx/ompi",
        "PMIX_MCA_gds=hash",
        "LD_PRELOAD=libm.so.6",
        "UCX_IB_PKEY=0x8001",
        "NCCL_NET_TOKEN=unrecorded",
        "PBS_JOBID=7.server",
    ];
    let mut command = dir.command("run -c config.yaml --output-dir out -l far.invalid");
    command.envs(forwarded.map(|setting| setting.split_once('=').unwrap()));
    command.env("AWS_SECRET", "private").env_remove("MPIRUN");
    dir.finish(&mut command);
    assert_holds(&dir.read("seen"), &forwarded);
    assert!(!dir.read("seen").contains("private"));
    let record = dir.read("out/nodes/far.invalid/tcp-connectivity/run0-rank0.json");
    assert!(record.contains("0x8001") && !record.contains("unrecorded"));
}

#[test]
fn an_inventorys_settings_reach_ssh() {
    let dir = WorkDir::new("tcp-connectivity: {parameters: {port: 1, count: 1}}");
    let words = dir.path("words");
    dir.write(
        "bin/ssh",
        &BARE_SSH.replace("exec", &format!("echo \"$*\" >>{words:?}; exec")),
    );
    dir.write(
        "hosts.yml",
        "all:\n  hosts:\n    far: {ansible_host: far.invalid, ansible_port: 2222, \
         ansible_user: ann, ansible_ssh_common_args: -o ProxyJump=gate.invalid}",
    );
    dir.run("-f hosts.yml");
    assert_holds(
        &dir.read("words"),
        &["-o ProxyJump=gate.invalid", "2222", "ann", " far.invalid "],
    );
}

#[test]
fn a_flux_instance_gives_the_nodes_and_starts_their_ranks() {
    let dir = WorkDir::new(
        "pingpong: {modes: [{name: mpi, proc_num: 2}], timeout: 1}
         tcp-connectivity: {parameters: {port: 1, count: 1}}",
    );
    let flux = r#"#!/bin/bash
        echo "${*:1:9}" >>LOG
        case $1 in
            getattr) echo 'f[1-4]' ;;
            exec) [[ $4 != --rank=3 ]] || exit 68; exec "${@:5}" ;;
            submit) echo job7 ;;
            job) sleep 60 ;;
        esac"#;
    let log = dir.path("log").display().to_string();
    dir.write("bin/flux", &flux.replace("LOG", &log));
    let mut command = dir.command("run -c config.yaml --output-dir out");
    let outcome = dir.finish(command.env("FLUX_URI", "local:///instance"));
    // f4 is down, which is no reason to copy the programs.
    assert!(!outcome.stderr.contains("copied"), "{outcome:?}");
    let summary = dir.summary();
    assert_eq!(summary[3]["tcp-connectivity/return_code"], 255);
    assert_eq!(summary[2]["node"], "f3");
    assert_eq!(summary[2]["tcp-connectivity/return_code"], 0);
    assert_holds(
        &dir.read("log"),
        &[
            "exec --quiet --dir=/ --rank=2 sh -c ",
            "cancel job7",
            "submit --cwd=/ --nodes=3 --ntasks=6 --requires=host:f[1-3] --cores-per-task=1 ",
        ],
    );
}

#[test]
fn a_prefix_stands_before_each_rank_of_an_mpi_job() {
    let dir = WorkDir::new(
        "pingpong: {parameters: {sizes: 0, iterations: 5}, \
         modes: [{name: mpi, proc_num: 2, prefix: 'PLACE={proc_rank}/{proc_num} wrap'}]}",
    );
    let seen = dir.path("seen");
    dir.write(
        "bin/wrap",
        &format!("#!/bin/sh\necho $PLACE $PROC_RANK ${{1##*/}} >>{seen:?}\nexec \"$@\"\n"),
    );
    let outcome = dir.run("");
    assert!(!outcome.stderr.contains("no effect"), "{outcome:?}");
    outcome.printed(0);
    let seen = dir.read("seen");
    let mut lines: Vec<&str> = seen.lines().collect();
    lines.sort();
    assert_eq!(lines, ["0/2 0 pingpong", "1/2 1 pingpong"]);
    assert!(dir.summary()[0]["pingpong/intranode_size0_latency"].as_f64() > Some(0.0));
}

#[test]
fn a_cpu_quota_limits_the_ranks_and_draws_a_warning() {
    let dir = WorkDir::new(
        "mmps: {modes: [{name: mpi, proc_num: cores}]}
         cpu-stream: {parameters: {size: 1, num_loops: 1}}",
    );
    let node = Node::new(&dir.path("node"), Vendor::Amd, 0, 0, 2);
    node.set("fs/cgroup/cpu.max", "150000 100000");
    let mut command = dir.command("run -c config.yaml --output-dir out");
    node.show_to(&mut command);
    let outcome = dir.finish(&mut command);
    assert_holds(&outcome.stdout, &["SKIPPED mmps: needs 2 ranks"]);
    assert_holds(&outcome.stdout, &["time for 1, so threads may be held up"]);
}

#[test]
fn where_memory_may_not_be_bound_only_the_far_cells_are_skipped() {
    let dir = WorkDir::new("");
    let mut compiler = Command::new("cc");
    compiler.arg(testkit::in_repository("tests/no_mempolicy.c"));
    testkit::succeed(compiler.arg("-o").arg(dir.path("confine")));
    let node = Node::new(&dir.path("node"), Vendor::Amd, 0, 0, 2);
    node.set("devices/system/node/has_memory", "0-1");
    node.set("devices/system/node/node0/cpulist", "0-1023");
    node.set("devices/system/node/node1/cpulist", "");
    let mut command = Command::new(dir.path("confine"));
    command.arg(testkit::program("shakedown"));
    command.args(["benchmark", "run", "cpu-memory-bw-latency", "num_loops=1"]);
    command.args(["tests=bandwidth_matrix", "--json=record.json"]);
    node.show_to(&mut command);
    let outcome = dir.finish(&mut command);
    let record = outcome.ended(0);
    assert_eq!(record.results.len(), 1);
    assert_eq!(record.results[0].case, "mem_bandwidth_matrix_numa_0_0_bw");
    assert_eq!(record.skipped[0].case, "mem_bandwidth_matrix_numa_0_1");
    assert!(record.skipped[0].reason.contains("CAP_SYS_NICE"));
}

#[test]
fn the_doctor_finds_this_machine_ready() {
    let outcome = WorkDir::new("").shakedown("doctor");
    assert_holds(
        outcome.printed(0),
        &[
            "1 of 1 answer",
            "2 ranks ran where the plan put them",
            "transport  shared memory on ",
            "Ready for `shakedown run`",
        ],
    );
}

#[test]
fn the_doctor_says_what_to_change() {
    let dir = WorkDir::new("");
    let missing = dir.finish(dir.command("doctor").env("MPIRUN", "absent"));
    assert_holds(missing.printed(1), &["load your MPI's module"]);

    dir.write(
        "bin/refuses",
        "#!/bin/sh\n[ $1 = --version ] || { echo no licence >&2; exit 1; }\n",
    );
    let refused = dir.finish(dir.command("doctor").env("MPIRUN", "refuses"));
    assert_holds(
        refused.printed(1),
        &["the MPI job did not work", "no licence"],
    );

    dir.write(
        "bin/ssh",
        "#!/bin/sh\necho Permission denied >&2\nexit 255\n",
    );
    let unreached = dir.shakedown("doctor -l localhost,far.invalid");
    assert_holds(
        unreached.printed(1),
        &["1 of 2 answer", "far.invalid: Permission denied"],
    );
}
