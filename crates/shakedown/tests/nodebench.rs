//! The single-node benchmarks.

use std::process::Command;
use testkit::Outcome;
use testkit::cluster::can;
use testkit::driver::Desk;

fn run(desk: &Desk, arguments: &str) -> Outcome {
    desk.finish(&mut desk.command(&format!("benchmark run {arguments} --json record.json")))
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
    let desk = Desk::new("");
    let outcome = run(&desk, "cpu-stream size=1 num_loops=2");
    let record = outcome.ended(0);
    for (name, arrays) in [("copy", 2.0), ("scale", 2.0), ("add", 3.0), ("triad", 3.0)] {
        let [rate, least, most] = ["throughput", "time_min", "time_max"]
            .map(|what| value(record, &format!("{name}_{what}")).unwrap());
        let bytes = arrays * record.details["array_bytes"].as_f64().unwrap();
        assert!((rate * 1e6 * least / bytes - 1.0).abs() < 1e-9 && least <= most);
    }
    assert!(run(&desk, "cpu-stream cores=8000").printed(1).is_empty());
    assert!(
        run(&desk, "cpu-stream size=200000000000000")
            .stderr
            .contains("MiB are available")
    );
}

#[test]
fn the_memory_tests_reach_main_memory() {
    let outcome = run(
        &Desk::new(""),
        "cpu-memory-bw-latency tests=[latency_matrix,bandwidth_matrix,max_bandwidth] num_warm_up=1 num_loops=2",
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
    let (desk, listener) = (
        Desk::new(""),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    desk.write("hosts", "127.0.0.1\r\n127.0.0.2\r\n");
    let outcome = run(
        &desk,
        &format!(
            "tcp-connectivity hostfile=hosts count=3 port={}",
            listener.local_addr().unwrap().port()
        ),
    );
    let figures = [
        "1_successed_count",
        "1_success_rate",
        "2_failed_count",
        "2_success_rate",
        "2_time_avg",
    ];
    assert_eq!(
        figures.map(|name| value(outcome.ended(0), &format!("127.0.0.{name}"))),
        [Some(3.0), Some(100.0), Some(3.0), Some(0.0), None]
    );
    assert!(value(outcome.ended(0), "127.0.0.1_time_min") > Some(0.0));
}

const DISK: &str = "seq_read_runtime=0 rand_read_runtime=1 rand_read_ramp_time=0 seq_write_runtime=1 seq_write_ramp_time=0";

#[test]
fn fio_runs_in_a_directory_and_leaves_it_as_it_was() {
    if !can("fio --version", "disk-benchmark: it needs fio") {
        return;
    }
    // The usual temporary folder may be in memory, which has no direct I/O.
    let (desk, parent) = (
        Desk::new(""),
        tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
    );
    let folder = parent.path().join("a:b");
    std::fs::create_dir(&folder).unwrap();
    let outcome = run(
        &desk,
        &format!(
            "disk-benchmark block_devices={} file_size=8388608 verify=crc32c {DISK}",
            folder.display()
        ),
    );
    let record = outcome.ended(0);
    assert!(
        value(record, "a:b_seq_write_write_iops") > Some(0.0)
            && value(record, "a:b_seq_write_read_iops").is_none()
    );
    assert!(
        value(record, "a:b_rand_read_read_lat_ns_99.9")
            >= value(record, "a:b_rand_read_read_lat_ns_95.0").or(Some(f64::MAX))
    );
    assert!(
        record.details["facts"]["a:b_rand_read_bs"] == 4096
            && folder.read_dir().unwrap().count() == 0
    );
}

#[test]
fn a_block_device_is_written_only_when_allowed_and_blank() {
    if !can(
        "fio --version && losetup --find && mkswap --version",
        "raw writes: they need fio, root and a loop device",
    ) {
        return;
    }
    let desk = Desk::new("");
    let script = format!(
        r#"truncate -s 16M image; device=$(losetup --find --show image); trap 'losetup -d $device' EXIT
           try() {{ before=$(cksum <$device); $0 benchmark run disk-benchmark block_devices=$device {DISK} "$@" 2>&1 | grep -o -e 'needs --allow-raw-writes' -e 'holds a file system' -e 'mounted or in use'
                    blockdev --flushbufs $device; [ "$before" = "$(cksum <$device)" ] && echo kept || echo written; }}
           try; mkswap -q $device; try --allow-raw-writes; wipefs -qa $device
           exec 3< <(python3 -c "import os,time; os.open('$device', os.O_EXCL); print(flush=True); time.sleep(60)"); read <&3; try --allow-raw-writes; kill $!; wait $!
           try --allow-raw-writes"#
    );
    let outcome = desk.finish(
        Command::new("bash")
            .args(["-c", &script])
            .arg(testkit::program("shakedown")),
    );
    assert_eq!(
        outcome.stdout,
        "needs --allow-raw-writes\nkept\nholds a file system\nkept\nmounted or in use\nkept\nwritten\n",
        "{outcome:?}"
    );
}

/// A node with two InfiniBand adapters and one for Ethernet, whose perftest is `tests/perftest.sh` unless it is to be the real one.
fn with_adapters(benchmarks: &str, is_real: bool) -> (Desk, Command) {
    let desk = Desk::new(benchmarks);
    for adapter in ["mlx5_2", "mlx5_10"] {
        desk.write(
            &format!("sys/class/infiniband/{adapter}/ports/1/state"),
            "4: ACTIVE",
        );
        desk.write(
            &format!("sys/class/infiniband/{adapter}/ports/1/link_layer"),
            "InfiniBand\n",
        );
    }
    desk.write(
        "sys/class/infiniband/mlx5_0/ports/1/link_layer",
        "Ethernet\n",
    );
    for program in ["ib_write_bw", "ib_read_lat"]
        .into_iter()
        .filter(|_| !is_real)
    {
        desk.write(
            &format!("bin/{program}"),
            include_str!("../../../tests/perftest.sh"),
        );
    }
    desk.write(
        "hosts",
        "a ansible_connection=local\nb ansible_connection=local\nc ansible_connection=local\n",
    );
    let mut command = desk.command("run -c config.yaml --output-dir out");
    command.env("SHAKEDOWN_SYSFS", desk.path("sys"));
    (desk, command)
}

#[test]
fn perftests_tables_give_superbenchs_metrics() {
    let (desk, mut command) = with_adapters(
        "ib-loopback: {modes: [{proc_num: 3, prefix: 'IB_DEVICES=1,0,1'}], parameters: {msg_size: 4096}}
         ib-traffic: {modes: [{name: mpi, proc_num: 2}], parameters: {command: [ib_write_bw, ib_read_lat], ib_dev: mlx5_$LOCAL_RANK, direction: cpu-to-cpu}}",
        false,
    );
    desk.finish(command.args(["-f", "hosts", "--max-parallel", "1"]))
        .printed(0);
    let lines = desk.summary();
    let loopback = ["0", "1:0", "1:1"].map(|suffix| {
        lines[0][&format!("ib-loopback/ib_write_bw_4096:{suffix}")]
            .as_f64()
            .unwrap()
    });
    // The stand-in's rate is 100 Gbit/s and the adapter's number.
    assert_eq!(loopback, [102.0 / 8.0, 110.0 / 8.0, 110.0 / 8.0]);
    assert_eq!(
        lines[2]["ib-traffic/ib_write_bw_8388608_cpu-to-cpu_0_0:b_c:1"],
        101.0 / 8.0
    );
    assert_eq!(
        lines[1]["ib-traffic/ib_read_lat_8388608_cpu-to-cpu_1_0:a_b:0"],
        1.25
    );
    assert_eq!(
        lines
            .iter()
            .flat_map(|line| line.keys())
            .filter(|key| key.contains("cpu-to-cpu"))
            .count(),
        3 * 2 * 2
    );
}

#[test]
fn the_real_perftest_takes_the_flags_and_its_failure_is_reported() {
    if !can(
        "command -v ib_write_bw && ! ls /sys/class/infiniband/*",
        "perftest's flags: they need perftest and no adapter",
    ) {
        return;
    }
    let (desk, mut command) = with_adapters("ib-loopback: {}", true);
    let outcome = desk.finish(&mut command);
    assert!(
        outcome.printed(1).contains("ib_write_bw failed")
            && outcome.stdout.contains("the Infiniband/RoCE device"),
        "{outcome:?}"
    );
}
