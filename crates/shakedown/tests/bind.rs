#![allow(missing_docs)]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use testkit::Outcome;

const SHAKEDOWN: &str = env!("CARGO_BIN_EXE_shakedown");
/// As on a DGX A100, each pair of GPUs and adapters is behind a switch, and the NUMA nodes are out of order.
const NUMA_OF_SWITCH: [usize; 4] = [3, 1, 7, 5];

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("{text}\n")).unwrap();
}

/// A sysfs tree of 8 GPUs and 8 fast adapters. Only NUMA node 1 has a CPU of this machine.
fn node(root: &Path, vendor: &str) {
    let device = |switch: usize, bus: usize, vendor: &str, class: &str| {
        let id = format!("0000:{bus:02x}:00.0");
        let path = root.join(format!(
            "devices/pci0000:{switch}0/0000:{switch}0:01.1/0000:{switch}1:{bus:02x}.0/{id}"
        ));
        for (file, text) in [
            ("vendor", vendor),
            ("class", class),
            ("numa_node", &NUMA_OF_SWITCH[switch].to_string()),
        ] {
            write(&path.join(file), text);
        }
        fs::create_dir_all(root.join("bus/pci/devices")).unwrap();
        symlink(&path, root.join("bus/pci/devices").join(id)).unwrap();
        path
    };
    let adapter = |number: usize, switch: usize, state, rate| {
        let folder = root.join(format!("class/infiniband/mlx5_{number}"));
        write(&folder.join("ports/1/state"), state);
        write(&folder.join("ports/1/rate"), rate);
        symlink(
            device(switch, 0xc0 + number, "0x15b3", "0x020700"),
            folder.join("device"),
        )
        .unwrap();
    };
    for gpu in 0..8 {
        device(gpu / 2, 16 * gpu + 10, vendor, "0x030200");
        adapter(gpu + 4, 3 - gpu / 2, "4: ACTIVE", "200 Gb/sec (4X HDR)");
        let cpus = if gpu == 1 {
            format!("{},900-903", hardware::allowed_cpus()[0])
        } else {
            (1000 + gpu).to_string()
        };
        write(
            &root.join(format!("devices/system/node/node{gpu}/cpulist")),
            &cpus,
        );
    }
    adapter(0, 0, "4: ACTIVE", "25 Gb/sec (1X EDR)");
    adapter(1, 1, "1: DOWN", "200 Gb/sec (4X HDR)");
    device(0, 1, "0x1a03", "0x030000");
    device(0, 2, vendor, "0x068000");
}

/// `variables` are separated by commas and a space.
fn bind(root: &Path, variables: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(SHAKEDOWN);
    command
        .env_clear()
        .env("PATH", format!("{}:/usr/bin:/bin", root.display()))
        .env("SHAKEDOWN_SYSFS", root)
        .env("TMPDIR", root);
    command
        .envs(
            variables
                .split(", ")
                .filter_map(|setting| setting.split_once('=')),
        )
        .arg("bind")
        .args(arguments);
    command
}

fn settings(root: &Path, variables: &str) -> BTreeMap<String, String> {
    let outcome = Outcome::of(
        &mut bind(root, variables, &["--dry-run", "--", "true"]),
        root,
    );
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome
        .stdout
        .lines()
        .map(|line| line.split_once('=').unwrap())
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

#[test]
fn each_rank_gets_its_own_gpu_and_the_numa_node_and_adapter_beside_it() {
    for (vendor, visible) in [
        ("0x10de", "CUDA_VISIBLE_DEVICES"),
        ("0x1002", "ROCR_VISIBLE_DEVICES"),
    ] {
        let root = testkit::folder();
        node(root.path(), vendor);
        for (rank, adapter) in [10, 11, 8, 9, 6, 7, 4, 5].into_iter().enumerate() {
            let found = settings(root.path(), &format!("SLURM_LOCALID={rank}"));
            assert_eq!(
                [&found[visible], &found["SHAKEDOWN_NUMA_NODE"]],
                [&rank.to_string(), &NUMA_OF_SWITCH[rank / 2].to_string()]
            );
            assert_eq!(found["UCX_NET_DEVICES"], format!("mlx5_{adapter}:1"));
            assert_eq!(
                found["OMPI_MCA_btl_openib_if_include"],
                format!("mlx5_{adapter}")
            );
        }
    }
}

#[test]
fn the_launcher_and_the_scheduler_decide_which_gpu() {
    let root = testkit::folder();
    node(root.path(), "0x10de");
    for (variables, gpu, numa_node) in [
        ("", "0", "3"),
        (
            "LOCAL_RANK=2, OMPI_COMM_WORLD_LOCAL_RANK=4, SLURM_LOCALID=0",
            "2",
            "1",
        ),
        ("MPI_LOCALRANKID=5, MPI_LOCALNRANKS=16", "2", "1"),
        ("PALS_LOCAL_RANKID=11, PALS_LOCAL_SIZE=12", "7", "5"),
        (
            "SLURM_LOCALID=9, SLURM_NODEID=2, SLURM_STEP_TASKS_PER_NODE=32(x2),16",
            "4",
            "7",
        ),
        ("SLURM_LOCALID=1, CUDA_VISIBLE_DEVICES=3,6", "6", "5"),
        ("SLURM_LOCALID=3, CUDA_VISIBLE_DEVICES=4", "4", "7"),
    ] {
        let found = settings(root.path(), variables);
        assert_eq!(
            [
                &found["CUDA_VISIBLE_DEVICES"],
                &found["SHAKEDOWN_NUMA_NODE"]
            ],
            [gpu, numa_node],
            "{variables}"
        );
    }
    assert!(!settings(root.path(), "CUDA_VISIBLE_DEVICES=").contains_key("CUDA_VISIBLE_DEVICES"));
}

#[test]
fn amd_gpus_are_numbered_as_the_kernel_driver_lists_them() {
    let root = testkit::folder();
    node(root.path(), "0x1002");
    for (agent, simds, bus) in [(0, 0, 0), (2, 440, 0x7a), (10, 440, 0x0a)] {
        let properties = format!("simd_count {simds}\nlocation_id {}\ndomain 0", bus << 8);
        write(
            &root
                .path()
                .join(format!("class/kfd/kfd/topology/nodes/{agent}/properties")),
            &properties,
        );
    }
    assert_eq!(
        settings(root.path(), "LOCAL_RANK=0")["SHAKEDOWN_NUMA_NODE"],
        "5"
    );
    let found = settings(root.path(), "LOCAL_RANK=0, HIP_VISIBLE_DEVICES=1");
    assert_eq!(
        [
            "ROCR_VISIBLE_DEVICES",
            "HIP_VISIBLE_DEVICES",
            "SHAKEDOWN_NUMA_NODE"
        ]
        .map(|name| &found[name]),
        ["1", "0", "3"]
    );
}

#[test]
fn the_runtime_places_gpus_that_a_control_group_has_renumbered() {
    let (root, Some(stand_in)) = (testkit::folder(), testkit::gpu::stand_in("cuda")) else {
        return;
    };
    node(root.path(), "0x10de");
    // The stand-in shows the first two of the eight, so four ranks share those.
    let variables = stand_in
        .map(|(name, value)| format!("{name}={value}"))
        .join(", ");
    let found = settings(
        root.path(),
        &format!("{variables}, LOCAL_RANK=3, LOCAL_WORLD_SIZE=4"),
    );
    assert_eq!(
        [&found["CUDA_VISIBLE_DEVICES"], &found["UCX_NET_DEVICES"]],
        ["1", "mlx5_11:1"]
    );
}

#[test]
fn the_lists_override_the_machine() {
    let (root, lists) = (
        testkit::folder(),
        "GPUS=4 5 6 7, NUMAS=3 3 1 1, NICS=mlx5_0 mlx5_1 mlx5_2 mlx5_3",
    );
    for (rank, ranks, slot) in [(0, 4, 0), (3, 4, 3), (1, 8, 0), (4, 8, 2), (7, 8, 3)] {
        let found = settings(
            root.path(),
            &format!("{lists}, SLURM_LOCALID={rank}, SLURM_NTASKS_PER_NODE={ranks}"),
        );
        let expected = [
            (4 + slot).to_string(),
            [3, 3, 1, 1][slot].to_string(),
            format!("mlx5_{slot}:1"),
        ];
        assert_eq!(
            [
                "CUDA_VISIBLE_DEVICES",
                "SHAKEDOWN_NUMA_NODE",
                "UCX_NET_DEVICES"
            ]
            .map(|name| found[name].clone()),
            expected
        );
    }
    for (variables, message) in [
        ("GPUS=0 1, NICS=mlx5_0, LOCAL_RANK=1", "NICS has 1 entries"),
        ("NUMAS=x", "NUMAS: x is not a number"),
        (
            "GPUS=0 1, CUDA_VISIBLE_DEVICES=1",
            "GPUS names 0, which is outside",
        ),
        ("GPUS=0 1, LOCAL_RANK=2", "among how many ranks"),
        ("LOCAL_RANK=-1", "LOCAL_RANK=-1 is not a count"),
    ] {
        Outcome::of(&mut bind(root.path(), variables, &["true"]), root.path())
            .assert_refused(message);
    }
}

#[test]
fn the_program_runs_bound_with_its_arguments_and_status() {
    let root = testkit::folder();
    node(root.path(), "0x10de");
    let script =
        "grep Cpus_allowed_list /proc/self/status; echo \"$CUDA_VISIBLE_DEVICES $1\"; exit 7";
    let outcome = Outcome::of(
        &mut bind(
            root.path(),
            "LOCAL_RANK=2",
            &["--", "sh", "-c", script, "sh", "a  $b"],
        ),
        root.path(),
    );
    assert_eq!(
        (outcome.status, outcome.stdout),
        (
            7,
            format!(
                "Cpus_allowed_list:\t{}\n2 a  $b\n",
                hardware::allowed_cpus()[0]
            )
        )
    );
    let outside = Outcome::of(
        &mut bind(root.path(), "LOCAL_RANK=0", &["true"]),
        root.path(),
    );
    assert!(outside.status == 0 && outside.stderr.contains("granted no CPU of NUMA node 3"));
}

#[test]
fn the_mps_daemon_outlives_every_rank_of_the_node() {
    let folder = testkit::folder();
    let (root, log) = (folder.path(), folder.path().join("log"));
    write(
        &root.join("nvidia-cuda-mps-control"),
        "#!/bin/sh\necho \"${1:-$(cat)}\" >>log",
    );
    fs::set_permissions(
        root.join("nvidia-cuda-mps-control"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    let rank = |script| {
        bind(root, "GPUS=0", &["--mps", "sh", "-c", script])
            .current_dir(root)
            .spawn()
            .unwrap()
    };
    let mut first = rank("echo first >>log; until grep -q second log; do sleep 0.01; done");
    while !fs::read_to_string(&log).is_ok_and(|text| text.contains("first")) {
        std::thread::yield_now();
    }
    let mut second = rank("echo second >>log; exec sleep 60");
    assert!(first.wait().unwrap().success());
    assert_eq!(fs::read_to_string(&log).unwrap(), "-d\nfirst\nsecond\n");
    Command::new("kill")
        .arg(second.id().to_string())
        .status()
        .unwrap();
    assert_eq!(second.wait().unwrap().code(), Some(143));
    assert_eq!(
        fs::read_to_string(&log).unwrap(),
        "-d\nfirst\nsecond\nquit\n"
    );
}
