//! The single-node benchmarks.

use std::process::Command;
use testkit::Outcome;
use testkit::cluster::can;
use testkit::driver::WorkDir;

fn run(dir: &WorkDir, arguments: &str) -> Outcome {
    dir.shakedown(&format!("benchmark run {arguments} --json record.json"))
}

fn value(record: &record::Record, name: &str) -> Option<f64> {
    record
        .results
        .iter()
        .find(|figure| figure.case == name)
        .map(|figure| figure.value)
}

#[test]
fn stream_counts_bytes_as_mccalpin_does() {
    let dir = WorkDir::new("");
    let outcome = run(&dir, "cpu-stream size=1 num_loops=2");
    let record = outcome.ended(0);
    for (name, arrays) in [("copy", 2.0), ("scale", 2.0), ("add", 3.0), ("triad", 3.0)] {
        let figure = |what| value(record, &format!("{name}_{what}")).unwrap();
        let bytes = arrays * record.details["array_bytes"].as_f64().unwrap();
        // The rate is that of the fastest round, in MB/s.
        let bytes_moved = figure("throughput") * 1e6 * figure("time_min");
        assert!((bytes_moved / bytes - 1.0).abs() < 1e-9, "{name}");
        assert!(figure("time_min") <= figure("time_avg"), "{name}");
        assert!(figure("time_avg") <= figure("time_max"), "{name}");
    }
    assert!(run(&dir, "cpu-stream cores=8000").printed(1).is_empty());
    assert!(
        run(&dir, "cpu-stream size=200000000000000")
            .stderr
            .contains("MiB are available")
    );
}

#[test]
fn the_memory_tests_reach_main_memory() {
    let outcome = run(
        &WorkDir::new(""),
        "cpu-memory-bw-latency tests=[latency_matrix,bandwidth_matrix,max_bandwidth] \
         num_warm_up=1 num_loops=2",
    );
    let record = outcome.ended(0);
    // No cache is this slow.
    assert!(
        value(record, "mem_latency_matrix_numa_0_0_lat") > Some(40.0),
        "{record:?}"
    );
    for name in [
        "bandwidth_matrix_numa_0_0",
        "max_bandwidth_all_reads",
        "max_bandwidth_3_1_reads-writes",
        "max_bandwidth_stream-triad_like",
    ] {
        assert!(
            value(record, &format!("mem_{name}_bw")).is_some_and(f64::is_normal),
            "{name}"
        );
    }
}

#[test]
fn a_host_that_refuses_connections_has_no_time() {
    let dir = WorkDir::new("");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    dir.write("hosts", "127.0.0.1\r\n127.0.0.2\r\n");
    let outcome = run(
        &dir,
        &format!("tcp-connectivity hostfile=hosts count=3 port={port}"),
    );
    let record = outcome.ended(0);
    assert_eq!(value(record, "127.0.0.1_successed_count"), Some(3.0));
    assert_eq!(value(record, "127.0.0.1_success_rate"), Some(100.0));
    assert!(value(record, "127.0.0.1_time_min").unwrap() > 0.0);
    assert_eq!(value(record, "127.0.0.2_failed_count"), Some(3.0));
    assert_eq!(value(record, "127.0.0.2_success_rate"), Some(0.0));
    assert_eq!(value(record, "127.0.0.2_time_avg"), None);
}

const DISK: &str = "seq_read_runtime=0 rand_read_runtime=1 rand_read_ramp_time=0 \
                    seq_write_runtime=1 seq_write_ramp_time=0";

#[test]
fn fio_runs_in_a_directory_and_leaves_it_as_it_was() {
    if !can("fio --version", "disk-benchmark: it needs fio") {
        return;
    }
    let dir = WorkDir::new("");
    // The usual temporary folder may be in memory, which has no direct I/O.
    let parent = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let folder = parent.path().join("a:b");
    std::fs::create_dir(&folder).unwrap();
    let outcome = run(
        &dir,
        &format!(
            "disk-benchmark block_devices={} file_size=8388608 verify=crc32c {DISK}",
            folder.display()
        ),
    );
    let record = outcome.ended(0);
    let figure = |name| value(record, name).unwrap();
    assert!(figure("a:b_seq_write_write_iops") > 0.0);
    let of_blocks = figure("a:b_seq_write_write_iops") * 0.131_072;
    assert!((figure("a:b_seq_write_write_bw") / of_blocks - 1.0).abs() < 0.1);
    let tested = &record.storage()[0].path;
    assert_eq!(tested, folder.canonicalize().unwrap().to_str().unwrap());
    assert_eq!(value(record, "a:b_seq_write_read_iops"), None);
    assert!(figure("a:b_rand_read_read_lat_ns_99.9") >= figure("a:b_rand_read_read_lat_ns_95.0"));
    assert_eq!(record.details["facts"]["a:b_rand_read_bs"], 4096);
    assert_eq!(folder.read_dir().unwrap().count(), 0);
}

#[test]
fn a_block_device_is_written_only_when_allowed_and_blank() {
    if !can(
        "fio --version && losetup --find && mkswap --version",
        "raw writes: they need fio, root and a loop device",
    ) {
        return;
    }
    let dir = WorkDir::new("");
    let script = format!(
        r#"
        truncate -s 16M image
        device=$(losetup --find --show image)
        trap 'losetup -d $device' EXIT
        try() {{
            before=$(cksum <$device)
            $0 benchmark run disk-benchmark block_devices=$device {DISK} "$@" 2>&1 |
                grep -o -e 'needs --allow-raw-writes' -e 'holds a file system' -e 'mounted or in use'
            blockdev --flushbufs $device
            [ "$before" = "$(cksum <$device)" ] && echo kept || echo written
        }}
        try

        mkswap -q $device
        try --allow-raw-writes
        wipefs -qa $device

        hold="import os,time; os.open('$device', os.O_EXCL); print(flush=True); time.sleep(60)"
        exec 3< <(python3 -c "$hold")
        read <&3
        try --allow-raw-writes
        kill $!
        wait $!

        try --allow-raw-writes"#
    );
    let outcome = dir.finish(
        Command::new("bash")
            .args(["-c", &script])
            .arg(testkit::program("shakedown")),
    );
    assert_eq!(
        outcome.stdout,
        "needs --allow-raw-writes\nkept\nholds a file system\nkept\n\
         mounted or in use\nkept\nwritten\n",
        "{outcome:?}"
    );
}

/// A node with two InfiniBand adapters and one for Ethernet, and the command that runs its config.
fn with_adapters(benchmarks: &str) -> (WorkDir, Command) {
    let dir = WorkDir::new(benchmarks);
    let port = |adapter| format!("sys/class/infiniband/{adapter}/ports/1");
    for adapter in ["mlx5_2", "mlx5_10"] {
        dir.write(&format!("{}/state", port(adapter)), "4: ACTIVE");
        dir.write(&format!("{}/link_layer", port(adapter)), "InfiniBand\n");
    }
    dir.write(&format!("{}/link_layer", port("mlx5_0")), "Ethernet\n");
    dir.write(
        "hosts",
        "a ansible_connection=local\nb ansible_connection=local\nc ansible_connection=local\n",
    );
    let mut command = dir.command("run -c config.yaml --output-dir out");
    command.env("SHAKEDOWN_SYSFS", dir.path("sys"));
    (dir, command)
}

#[test]
fn perftests_tables_give_superbenchs_metrics() {
    let (dir, mut command) = with_adapters(
        "ib-loopback: {modes: [{proc_num: 3, prefix: 'IB_DEVICES=1,0,1'}], parameters: {msg_size: 4096}}
         ib-traffic: {modes: [{name: mpi, proc_num: 2}], parameters: {command: [ib_write_bw, ib_read_lat], ib_dev: mlx5_$LOCAL_RANK, direction: cpu-to-cpu}}",
    );
    let stand_in = include_str!("../../../tests/perftest.sh");
    dir.write("bin/ib_write_bw", stand_in);
    dir.write("bin/ib_read_lat", stand_in);
    dir.finish(command.args(["-f", "hosts", "--max-parallel", "1"]))
        .printed(0);
    let lines = dir.summary();
    // The stand-in's rate is 100 Gbit/s and the adapter's number.
    assert_eq!(lines[0]["ib-loopback/ib_write_bw_4096:0"], 102.0 / 8.0);
    assert_eq!(lines[0]["ib-loopback/ib_write_bw_4096:1:0"], 110.0 / 8.0);
    assert_eq!(lines[0]["ib-loopback/ib_write_bw_4096:1:1"], 110.0 / 8.0);
    assert_eq!(
        lines[2]["ib-traffic/ib_write_bw_8388608_cpu-to-cpu_0_0:b_c:1"],
        101.0 / 8.0
    );
    assert_eq!(
        lines[1]["ib-traffic/ib_read_lat_8388608_cpu-to-cpu_1_0:a_b:0"],
        1.25
    );
    // There are three pairs of nodes, two commands and two ranks.
    let names = lines.iter().flat_map(|line| line.keys());
    let of_pairs = names.filter(|name| name.contains("cpu-to-cpu"));
    assert_eq!(of_pairs.count(), 3 * 2 * 2);
}

#[test]
fn a_perftest_that_could_not_time_the_clock_gives_no_figure() {
    let (dir, mut command) = with_adapters("ib-loopback: {}");
    let stand_in = include_str!("../../../tests/perftest.sh");
    let complaint = "echo 'Correlation coefficient r^2: 0.651573 < 0.9' >&2";
    dir.write("bin/ib_write_bw", &format!("{stand_in}{complaint}\n"));
    let outcome = dir.finish(&mut command);
    let wanted = "ib_write_bw could not time the CPU's clock";
    assert!(outcome.printed(1).contains(wanted), "{outcome:?}");
}

#[test]
fn the_real_perftest_takes_the_flags_and_its_failure_is_reported() {
    if !can(
        "command -v ib_write_bw && ! ls /sys/class/infiniband/*",
        "perftest's flags: they need perftest and no adapter",
    ) {
        return;
    }
    let (dir, mut command) = with_adapters("ib-loopback: {}");
    let outcome = dir.finish(&mut command);
    assert!(
        outcome.printed(1).contains("ib_write_bw failed"),
        "{outcome:?}"
    );
    assert!(
        outcome.stdout.contains("the Infiniband/RoCE device"),
        "{outcome:?}"
    );
}
