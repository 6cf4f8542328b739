//! The outputs here have the layouts of the programs' own print statements, and invented numbers.

use super::*;
use base::yaml::Node;

/// The figures as `name=value unit`, or the failure.
fn read(preset: Option<&str>, yaml: &str, output: &str) -> String {
    let node = Node::parse(yaml, "rules".as_ref()).unwrap();
    let rules = Rules::read(preset, node.entries().unwrap()).unwrap();
    let mut reading = Reading::new(&rules);
    for line in output.lines() {
        reading.add_line(line);
    }
    let figures = match reading.finish() {
        Ok(figures) => figures,
        Err(failure) => return failure,
    };
    let mut words = Vec::new();
    for figure in figures.measurements {
        let size = figure.params.get("size").map(|size| format!("@{size}"));
        let size = size.unwrap_or_default();
        words.push(format!(
            "{}{size}={} {}",
            figure.case, figure.value, figure.unit
        ));
    }
    words.extend(figures.warnings);
    words.join("; ")
}

fn preset(name: &str, output: &str) -> String {
    read(Some(name), "{}", output)
}

const RESIDUAL: &str = "||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)=   2.1e-03 ...... PASSED";

#[test]
fn hpl_gives_its_best_row_and_only_with_a_good_residual() {
    let rows = "
WR11C2R4       40000   192     4     8              20.00             2.1335e+03
WR11C2R4       40000   256     4     8              25.00             1.7068e+03
";
    assert_eq!(
        preset("hpl", &format!("{rows}{RESIDUAL}")),
        "HPL=2133.5 Gflop/s"
    );
    assert!(preset("hpl", rows).starts_with("no line matches what is expected"));
    let failed = format!("{rows}{RESIDUAL}\n{}", RESIDUAL.replace("PASSED", "FAILED"));
    assert!(preset("hpl", &failed).ends_with("FAILED"));
    let row = "WC0           200704  1024     2     2        35.00       1.540e+05 ( 3.850e+04)";
    assert_eq!(
        preset("nvidia-hpl", &format!("{row}\n{RESIDUAL}")),
        "HPL=154000 Gflop/s; per_gpu=38500 Gflop/s"
    );
}

#[test]
fn hpcg_gives_only_a_valid_rating() {
    let output = "
GFLOP/s Summary::Raw Total=13.1
Final Summary::HPCG result is VALID with a GFLOP/s rating of=12.5
Final Summary::HPCG 2.4 rating for historical reasons is=12.9";
    assert_eq!(preset("hpcg", output), "HPCG=12.5 Gflop/s");
    assert!(preset("hpcg", "Final Summary::HPCG result is=INVALID.").starts_with("no line"));
}

#[test]
fn ior_gives_its_summary_and_not_the_rows_before() {
    let output = "
access    bw(MiB/s)  IOPS       Latency(s)  block(KiB) xfer(KiB)  open(s)    wr/rd(s)   close(s)   total(s)   iter
write     900.00     900.10     0.01        16384      1024.00    0.002      3.58       0.31       3.58       0
write     800.00     800.10     0.01        16384      1024.00    0.002      3.58       0.31       3.58       1
Summary of all tests:
Operation   Max(MiB)   Min(MiB)  Mean(MiB)     StdDev   Max(OPs)
write         900.00     800.00     850.00      50.00     900.00
";
    assert_eq!(preset("ior", output), "write=900 MiB/s");
    let bad = format!("{output}WARNING: Incorrect data on read (3 errors found).");
    assert!(preset("ior", &bad).starts_with("it printed"));
}

#[test]
fn mdtest_gives_mean_rates_and_neither_times_nor_zeros() {
    for (title, colon) in [
        ("SUMMARY rate", ":"),
        ("SUMMARY rate (in ops/sec)", " "),
        ("SUMMARY", ":"),
    ] {
        let output = format!(
            "{title}: (of 3 iterations)
   Operation                      Max            Min           Mean        Std Dev
   File creation     {colon}       3000.000       1000.000       2000.500        800.000
   File stat         {colon}          0.000          0.000          0.000          0.000
SUMMARY time: (of 3 iterations)
   File creation     {colon}          3.000          1.000          2.000          0.800"
        );
        assert_eq!(preset("mdtest", &output), "file_creation=2000.5 op/s");
    }
}

#[test]
fn osu_reads_each_table_by_its_header() {
    for (table, expected) in [
        (
            "# Size          Latency (us)\n0      1.50",
            "latency@0=1.5 us",
        ),
        (
            "# Size       Avg Latency(us)\n8      2.25",
            "latency@8=2.25 us",
        ),
        ("# Avg Latency(us)\n             3.50", "barrier=3.5 us"),
        (
            "# Size      Bandwidth (MB/s)\n4096   900.25",
            "bandwidth@4096=900.25 MB/s",
        ),
        (
            "# Size                  MB/s        Messages/s\n2     8.00      4000000.50",
            "bandwidth@2=8 MB/s; message_rate@2=4000000.5 msg/s",
        ),
        (
            "# Size           Overall(us)       Compute(us)\n1     11.50      6.00",
            "overall@1=11.5 us",
        ),
        (
            "# Size   Other\n1    2.00",
            "no line has one of the preset's figures",
        ),
    ] {
        assert_eq!(
            preset("osu", &format!("# OSU MPI Test v7.5\n{table}")),
            expected
        );
    }
}

#[test]
fn nccl_tests_give_out_of_place_figures_with_and_without_a_root_column() {
    let end = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 20.5 ";
    for row in [
        "  8388608   2097152  float  sum      -1    12192   11.00   20.50      0    12354   10.86   19.00      0",
        "  8388608   2097152  float  sum    12192   11.00   20.50  5e-07    12354   10.86   19.00  5e-07",
        "  8388608   2097152  float  none     -1    12192   11.00   20.50      0    12354   10.86   19.00    N/A",
    ] {
        assert_eq!(
            preset("nccl-tests", &format!("{row}\n{end}")),
            "average_busbw=20.5 GB/s; busbw@8388608=20.5 GB/s; time@8388608=12192 us"
        );
    }
    assert!(preset("nccl-tests", "# Out of bounds values : 3 FAILED").starts_with("it printed"));
}

#[test]
fn nvbandwidth_tells_latencies_from_bandwidths() {
    let output = "
Running host_to_device_memcpy_ce.
memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)
 0     50.00     51.00
SUM host_to_device_memcpy_ce 101.00
Running host_device_latency_sm.
memory latency SM CPU(row) <-> GPU(column) (ns)
SUM host_device_latency_sm 1200.50";
    assert_eq!(
        preset("nvbandwidth", output),
        "host_device_latency_sm=1200.5 ns; host_to_device_memcpy_ce=101 GB/s"
    );
}

#[test]
fn dcgmi_fails_on_any_gpu_and_on_no_test_at_all() {
    let good = "| GPU Memory                | Pass - GPUs: 1, 2, 3     |\n";
    assert_eq!(preset("dcgmi", good), "");
    for bad in [
        "|          | Fail - GPU: 0   |",
        "|          | GPU3: Fail   |",
    ] {
        assert!(preset("dcgmi", &format!("{good}{bad}")).starts_with("it printed"));
    }
    assert!(preset("dcgmi", "| memory    | Skip   |").starts_with("no line"));
}

#[test]
fn a_number_is_whole_or_it_is_a_failure() {
    let rules =
        |more: &str| format!(r"figures: {{x: {{pattern: 'x.*?([\d.]+)', better: higher{more}}}}}");
    for (more, output, expected) in [
        (
            "",
            "x 1.5e+03",
            "x: its group took 1.5, which is only part of a number, in: x 1.5e+03",
        ),
        (
            "",
            "x 1.2.3",
            "x: its group took \"1.2.3\", which is no number, in: x 1.2.3",
        ),
        ("", "x 2\nx 2", "x=2 "),
        (
            "",
            "x 2\nx 3",
            "x=3 ; several lines give x, and the last counts; `take` chooses another",
        ),
        (", take: first", "x 2\nx 1\nx 4\nx 3", "x=2 "),
        (", take: worst", "x 2\nx 1\nx 4\nx 3", "x=1 "),
        (", take: best", "x 2\nx 1\nx 4\nx 3", "x=4 "),
    ] {
        assert_eq!(read(None, &rules(more), output), expected);
    }
    for (pattern, line, expected) in [
        (r"x.*(\d+)", "x 123", "only part"),
        (r"x.*([\d.]+) s", "x 12.5 s", "only part"),
        (r"([\d.]+) s", "1.5e+03 s", "only part"),
        (r"([\d.]+) s", "1,234.5 s", "only part"),
        (r"x ([\d.]+)", "x 1,234.5", "only part"),
        (r"x ([\d.]+)", "x 1.5,234.5", "x=1.5 "),
        (r",([\d.]+)", "x 1.5,234.5", "x=234.5 "),
        (r"x (\S+)", "x 1.5D+03", "x=1500 "),
    ] {
        let rules = format!("figures: {{x: {{pattern: '{pattern}', better: higher}}}}");
        assert!(
            read(None, &rules, line).contains(expected),
            "{pattern} {line}"
        );
    }
    let table = "# Size  Bandwidth (MB/s)\n1  0.00\n8  2.00\n64  0.00";
    assert_eq!(
        preset("osu", table),
        "bandwidth@8=2 MB/s; bandwidth@64=0 MB/s"
    );
}
