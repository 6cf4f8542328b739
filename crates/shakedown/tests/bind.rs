//! `shakedown bind`, on an invented sysfs.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use testkit::driver::eventually;
use testkit::{Outcome, succeed};

const SHAKEDOWN: &str = env!("CARGO_BIN_EXE_shakedown");
/// As on a DGX A100, each pair of GPUs and adapters is behind a switch, and the NUMA nodes are out
/// of order.
const NUMA_OF_SWITCH: [usize; 4] = [3, 1, 7, 5];

// These are PCI's numbers for vendors and for classes of device.
const NVIDIA: &str = "0x10de";
const AMD: &str = "0x1002";
const MELLANOX: &str = "0x15b3";
const ASPEED: &str = "0x1a03";
const GPU_CLASS: &str = "0x030200";
const DISPLAY_CLASS: &str = "0x030000";
const BRIDGE_CLASS: &str = "0x068000";
const INFINIBAND_CLASS: &str = "0x020700";

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("{text}\n")).unwrap();
}

/// Adds a PCI device behind a switch, and returns its folder.
fn add_device(root: &Path, switch: usize, bus: usize, vendor: &str, class: &str) -> PathBuf {
    let id = format!("0000:{bus:02x}:00.0");
    let path = root.join(format!(
        "devices/pci0000:{switch}0/0000:{switch}0:01.1/0000:{switch}1:{bus:02x}.0/{id}"
    ));
    write(&path.join("vendor"), vendor);
    write(&path.join("class"), class);
    write(&path.join("numa_node"), &NUMA_OF_SWITCH[switch].to_string());
    fs::create_dir_all(root.join("bus/pci/devices")).unwrap();
    symlink(&path, root.join("bus/pci/devices").join(id)).unwrap();
    path
}

fn add_adapter(root: &Path, number: usize, switch: usize, state: &str, rate: &str) {
    let folder = root.join(format!("class/infiniband/mlx5_{number}"));
    write(&folder.join("ports/1/state"), state);
    write(&folder.join("ports/1/rate"), rate);
    let device = add_device(root, switch, 0xc0 + number, MELLANOX, INFINIBAND_CLASS);
    symlink(device, folder.join("device")).unwrap();
}

/// A sysfs tree of 8 GPUs and 8 fast adapters. Only NUMA node 1 has a CPU of this machine.
fn node(root: &Path, vendor: &str) {
    for gpu in 0..8 {
        add_device(root, gpu / 2, 16 * gpu + 10, vendor, GPU_CLASS);
        add_adapter(
            root,
            gpu + 4,
            3 - gpu / 2,
            "4: ACTIVE",
            "200 Gb/sec (4X HDR)",
        );
    }
    for numa_node in 0..8 {
        let cpus = if numa_node == 1 {
            format!("{},900-903", hardware::allowed_cpus()[0])
        } else {
            (1000 + numa_node).to_string()
        };
        let file = format!("devices/system/node/node{numa_node}/cpulist");
        write(&root.join(file), &cpus);
    }
    // No rank may be given any of these.
    add_adapter(root, 0, 0, "4: ACTIVE", "25 Gb/sec (1X EDR)");
    add_adapter(root, 1, 1, "1: DOWN", "200 Gb/sec (4X HDR)");
    add_device(root, 0, 1, ASPEED, DISPLAY_CLASS);
    add_device(root, 0, 2, vendor, BRIDGE_CLASS);
}

/// `variables` are separated by commas and a space.
fn bind(root: &Path, variables: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(SHAKEDOWN);
    command
        .env_clear()
        .env("PATH", format!("{}:/usr/bin:/bin", root.display()))
        .env("SHAKEDOWN_SYSFS", root)
        .env("TMPDIR", root);
    for setting in variables.split(", ") {
        if let Some((name, value)) = setting.split_once('=') {
            command.env(name, value);
        }
    }
    command.arg("bind").args(arguments);
    command
}

fn run(root: &Path, variables: &str, arguments: &[&str]) -> Outcome {
    Outcome::of(&mut bind(root, variables, arguments), root)
}

/// The variables that a dry run prints.
fn settings(root: &Path, variables: &str) -> BTreeMap<String, String> {
    let outcome = run(root, variables, &["--dry-run", "--", "true"]);
    let mut settings = BTreeMap::new();
    for line in outcome.printed(0).lines() {
        let (name, value) = line.split_once('=').unwrap();
        settings.insert(name.to_owned(), value.to_owned());
    }
    settings
}

#[test]
fn each_rank_gets_its_own_gpu_and_the_numa_node_and_adapter_beside_it() {
    for (vendor, visible) in [
        (NVIDIA, "CUDA_VISIBLE_DEVICES"),
        (AMD, "ROCR_VISIBLE_DEVICES"),
    ] {
        let root = testkit::folder();
        node(root.path(), vendor);
        for (rank, adapter) in [10, 11, 8, 9, 6, 7, 4, 5].into_iter().enumerate() {
            let found = settings(root.path(), &format!("SLURM_LOCALID={rank}"));
            let numa_node = NUMA_OF_SWITCH[rank / 2];
            assert_eq!(found[visible], rank.to_string());
            assert_eq!(found["SHAKEDOWN_NUMA_NODE"], numa_node.to_string());
            assert_eq!(found["UCX_NET_DEVICES"], format!("mlx5_{adapter}:1"));
            assert_eq!(
                found["OMPI_MCA_btl_openib_if_include"],
                format!("mlx5_{adapter}")
            );
        }
    }
}

#[test]
fn ranks_that_are_dealt_to_adapters_get_the_gpu_beside_theirs() {
    let root = testkit::folder();
    node(root.path(), NVIDIA);
    // The slow adapter is of the same model as the rest, so a scan must see it.
    let all = [0, 4, 5, 6, 7, 8, 9, 10, 11];
    let gpus = [0, 6, 7, 4, 5, 2, 3, 1, 0];
    for (rank, (adapter, gpu)) in all.into_iter().zip(gpus).enumerate() {
        let variables = format!("SHAKEDOWN_ADAPTERS=all, LOCAL_RANK={rank}");
        let found = settings(root.path(), &variables);
        assert_eq!(found["SHAKEDOWN_ADAPTER"], format!("mlx5_{adapter}"));
        assert_eq!(found["NCCL_IB_HCA"], format!("=mlx5_{adapter}:1"));
        assert_eq!(found["CUDA_VISIBLE_DEVICES"], gpu.to_string());
    }
    let found = settings(
        root.path(),
        "SHAKEDOWN_ADAPTERS=mlx5_9,mlx5_4, LOCAL_RANK=3",
    );
    assert_eq!(found["UCX_NET_DEVICES"], "mlx5_4:1");
    for (list, message) in [
        ("mlx5_1", "none of those is up"),
        ("mlx5_4:1", "give the adapter's name alone"),
    ] {
        run(root.path(), "", &["--adapters", list, "true"]).assert_refused(message);
    }
}

#[test]
fn with_no_gpu_ranks_fill_the_numa_nodes_and_take_their_adapters_in_turn() {
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path();
    // Switch 1 is on NUMA node 1, and switch 0 on node 3.
    for (number, switch) in [(0, 1), (1, 1), (2, 0), (3, 0)] {
        add_adapter(root, number, switch, "4: ACTIVE", "200 Gb/sec (4X HDR)");
    }
    for numa_node in [1, 3] {
        let file = format!("devices/system/node/node{numa_node}/cpulist");
        write(&root.join(file), &hardware::allowed_cpus()[0].to_string());
    }
    for (size, rank, numa_node, adapter) in [
        (2, 0, "1", "mlx5_0:1"),
        (2, 1, "3", "mlx5_3:1"),
        (4, 0, "1", "mlx5_0:1"),
        (4, 1, "1", "mlx5_1:1"),
        (4, 2, "3", "mlx5_2:1"),
        (4, 3, "3", "mlx5_3:1"),
    ] {
        let local = format!("OMPI_COMM_WORLD_LOCAL_RANK={rank}, OMPI_COMM_WORLD_LOCAL_SIZE={size}");
        let settings = settings(root, &local);
        assert_eq!(settings["SHAKEDOWN_NUMA_NODE"], numa_node, "{local}");
        assert_eq!(settings["UCX_NET_DEVICES"], adapter, "{local}");
    }
}

#[test]
fn each_kind_of_network_is_steered_by_its_own_variables() {
    for (family, name, variable, value) in [
        ("InfiniBand", "mlx5_", "FI_VERBS_DEVICE_NAME", "mlx5_1"),
        ("Ethernet", "roce", "UCX_NET_DEVICES", "roce1:1"),
        ("efa", "rdmap", "FI_EFA_IFACE", "rdmap1"),
        ("cxi", "cxi", "FI_CXI_DEVICE_NAME", "cxi1"),
    ] {
        let root = testkit::folder();
        for number in 0..2 {
            let class = if family == "cxi" { "cxi" } else { "infiniband" };
            let folder = root.path().join(format!("class/{class}/{name}{number}"));
            let device = add_device(root.path(), number, 0xc0 + number, MELLANOX, "0x020000");
            write(&folder.join("ports/1/state"), "4: ACTIVE");
            write(&folder.join("ports/1/rate"), "200 Gb/sec");
            write(&folder.join("ports/1/link_layer"), family);
            write(&device.join(format!("net/hsn{number}/mtu")), "9000");
            let state = root.path().join(format!("class/net/hsn{number}/operstate"));
            write(&state, "up");
            symlink(format!("../drivers/{family}"), device.join("driver")).unwrap();
            symlink(device, folder.join("device")).unwrap();
        }
        let found = settings(root.path(), "LOCAL_RANK=1, LOCAL_WORLD_SIZE=2");
        assert_eq!(found[variable], value, "{found:?}");
        let is_for_verbs = matches!(family, "InfiniBand" | "Ethernet");
        assert_eq!(found.contains_key("NCCL_IB_HCA"), is_for_verbs);
    }
}

#[test]
fn the_launcher_and_the_scheduler_decide_which_gpu() {
    let root = testkit::folder();
    node(root.path(), NVIDIA);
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
        assert_eq!(found["CUDA_VISIBLE_DEVICES"], gpu, "{variables}");
        assert_eq!(found["SHAKEDOWN_NUMA_NODE"], numa_node, "{variables}");
    }
    assert!(!settings(root.path(), "CUDA_VISIBLE_DEVICES=").contains_key("CUDA_VISIBLE_DEVICES"));
}

#[test]
fn amd_gpus_are_numbered_as_the_kernel_driver_lists_them() {
    let root = testkit::folder();
    node(root.path(), AMD);
    for (agent, simds, bus) in [(0, 0, 0), (2, 440, 0x7a), (10, 440, 0x0a)] {
        let properties = format!("simd_count {simds}\nlocation_id {}\ndomain 0", bus << 8);
        let file = format!("class/kfd/kfd/topology/nodes/{agent}/properties");
        write(&root.path().join(file), &properties);
    }
    assert_eq!(
        settings(root.path(), "LOCAL_RANK=0")["SHAKEDOWN_NUMA_NODE"],
        "5"
    );
    let found = settings(root.path(), "LOCAL_RANK=0, HIP_VISIBLE_DEVICES=1");
    assert_eq!(found["ROCR_VISIBLE_DEVICES"], "1");
    assert_eq!(found["HIP_VISIBLE_DEVICES"], "0");
    assert_eq!(found["SHAKEDOWN_NUMA_NODE"], "3");
}

#[test]
fn the_runtime_places_gpus_that_a_control_group_has_renumbered() {
    let Some(stand_in) = testkit::gpu::stand_in("cuda") else {
        return;
    };
    let root = testkit::folder();
    node(root.path(), NVIDIA);
    // The stand-in shows the first two of the eight, so four ranks share those.
    let variables = stand_in
        .map(|(name, value)| format!("{name}={value}"))
        .join(", ");
    let found = settings(
        root.path(),
        &format!("{variables}, LOCAL_RANK=3, LOCAL_WORLD_SIZE=4"),
    );
    assert_eq!(found["CUDA_VISIBLE_DEVICES"], "1");
    assert_eq!(found["UCX_NET_DEVICES"], "mlx5_11:1");
}

#[test]
fn the_lists_override_the_machine() {
    let root = testkit::folder();
    let lists = "GPUS=4 5 6 7, NUMAS=3 3 1 1, NICS=mlx5_0 mlx5_1 mlx5_2 mlx5_3";
    for (rank, ranks, gpu, numa_node, adapter) in [
        (0, 4, "4", "3", "mlx5_0:1"),
        (3, 4, "7", "1", "mlx5_3:1"),
        (1, 8, "4", "3", "mlx5_0:1"),
        (4, 8, "6", "1", "mlx5_2:1"),
        (7, 8, "7", "1", "mlx5_3:1"),
    ] {
        let variables = format!("{lists}, SLURM_LOCALID={rank}, SLURM_NTASKS_PER_NODE={ranks}");
        let found = settings(root.path(), &variables);
        assert_eq!(found["CUDA_VISIBLE_DEVICES"], gpu);
        assert_eq!(found["SHAKEDOWN_NUMA_NODE"], numa_node);
        assert_eq!(found["UCX_NET_DEVICES"], adapter);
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
        run(root.path(), variables, &["true"]).assert_refused(message);
    }
}

#[test]
fn the_program_runs_bound_with_its_arguments_and_status() {
    let root = testkit::folder();
    node(root.path(), NVIDIA);
    let script =
        "grep Cpus_allowed_list /proc/self/status; echo \"$CUDA_VISIBLE_DEVICES $1\"; exit 7";
    let arguments = ["--", "sh", "-c", script, "sh", "a  $b"];
    let outcome = run(root.path(), "LOCAL_RANK=2", &arguments);
    let cpu = hardware::allowed_cpus()[0];
    let expected = format!("Cpus_allowed_list:\t{cpu}\n2 a  $b\n");
    assert_eq!(outcome.printed(7), expected);

    let outside = run(root.path(), "LOCAL_RANK=0", &["true"]);
    assert_eq!(outside.status, 0);
    assert!(outside.stderr.contains("granted no CPU of NUMA node 3"));
}

#[test]
fn the_mps_daemon_outlives_every_rank_of_the_node() {
    let folder = testkit::folder();
    let root = folder.path();
    let log = root.join("log");
    // The stand-in logs its argument, or else its input.
    let control = root.join("nvidia-cuda-mps-control");
    write(&control, "#!/bin/sh\necho \"${1:-$(cat)}\" >>log");
    fs::set_permissions(control, fs::Permissions::from_mode(0o755)).unwrap();
    let rank = |script| {
        bind(root, "GPUS=0", &["--mps", "sh", "-c", script])
            .current_dir(root)
            .spawn()
            .unwrap()
    };
    let mut first = rank("echo first >>log; until grep -q second log; do sleep 0.01; done");
    eventually(|| fs::read_to_string(&log).is_ok_and(|text| text.contains("first")));
    let mut second = rank("echo second >>log; exec sleep 60");
    assert!(first.wait().unwrap().success());
    assert_eq!(fs::read_to_string(&log).unwrap(), "-d\nfirst\nsecond\n");
    succeed(Command::new("kill").arg(second.id().to_string()));
    assert_eq!(second.wait().unwrap().code(), Some(143));
    assert_eq!(
        fs::read_to_string(&log).unwrap(),
        "-d\nfirst\nsecond\nquit\n"
    );
}
