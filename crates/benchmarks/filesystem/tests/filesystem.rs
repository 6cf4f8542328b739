//! filesystem under a real mpirun, on real file systems.

use record::Record;
use std::path::Path;
use std::process::{Command, Stdio};
use tempfile::TempDir;
use testkit::cluster::can;
use testkit::disk::Disk;
use testkit::driver::eventually;
use testkit::{Job, Outcome, succeed};

const PROGRAM: &str = env!("CARGO_BIN_EXE_filesystem");

/// The usual temporary folder may be in memory.
fn on_disk() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

fn run(job: Job, directory: &Path, arguments: &str) -> Outcome {
    let outcome = job
        .args(&format!("--directory {} {arguments}", directory.display()))
        .run();
    assert_eq!(
        directory.read_dir().map_or(0, Iterator::count),
        0,
        "{outcome:?}"
    );
    outcome
}

fn values(record: &Record, case: &str, metric: &str) -> Vec<f64> {
    let figures = record
        .results
        .iter()
        .filter(|one| one.case == case && one.metric == metric);
    figures.map(|figure| figure.value).collect()
}

#[test]
fn every_case_is_given_for_the_job_and_for_each_node() {
    let dir = on_disk();
    let outcome = run(
        Job::on_hosts(PROGRAM, "n1 n2"),
        dir.path(),
        "--iterations 5 --tolerance 99%",
    );
    let record = outcome.ended(0);
    let data = ["write", "read", "shared write", "shared read"];
    let files = [
        "create",
        "stat",
        "remove",
        "shared create",
        "shared stat",
        "shared remove",
    ];
    let mut lines = outcome.lines().into_iter();
    for case in data.into_iter().chain(files) {
        let (metric, each) = match case {
            "write" | "read" => ("bandwidth", 2.097_152),
            "shared write" | "shared read" => ("bandwidth", 0.047_008),
            _ => ("rate", 1.0),
        };
        let job = record.results.iter().find(|one| one.case == case).unwrap();
        let work = job.value * job.details["seconds"].as_f64().unwrap();
        assert!((work / (10.0 * each) - 1.0).abs() < 1e-9, "{job:?}");
        // The slowest node sets the job's time.
        let nodes = values(record, case, &format!("node_{metric}"));
        assert!((2.0 * nodes[0] / job.value - 1.0).abs() < 1e-9 && nodes[1] >= nodes[0]);
        assert!(lines.next().unwrap().starts_with(case));
    }
    assert_eq!(values(record, "read alone", "bandwidth").len(), 2);
    assert_eq!(record.cautions(), [""; 0]);
    let storage = &record.storage()[0];
    assert_eq!(Path::new(&storage.path), dir.path().canonicalize().unwrap());
    assert!(storage.path.starts_with(&storage.mount) && !storage.kind.is_empty());
}

#[test]
fn memory_is_not_passed_off_as_storage() {
    let dir = tempfile::tempdir_in("/dev/shm").unwrap();
    let outcome = run(
        Job::new(PROGRAM, 2),
        dir.path(),
        "--iterations 2 --cases own,shared",
    );
    assert_eq!(outcome.ended(0).cautions().len(), 2, "{outcome:?}");
}

#[test]
fn a_flipped_byte_is_found_and_its_case_has_no_rate() {
    for (bytes, case, offset) in [
        (2 << 20, "read", (2 << 20) + 1234),
        (47_008, "shared read", 4 * 47_008 + 1234),
    ] {
        let job = Job::on_hosts(PROGRAM, "n1 n2 n3")
            .fault("flip-file")
            .env("BYTES", &bytes.to_string());
        let outcome = run(job, on_disk().path(), "--iterations 3");
        assert!(values(outcome.ended(1), case, "bandwidth").is_empty());
        assert_eq!(outcome.ended(1).suspects()[0].title(), "pair n2 n1");
        assert!(
            outcome.stderr.contains(&format!(": byte {offset} of ")),
            "{outcome:?}"
        );
    }
}

#[test]
fn ctrl_c_and_a_kill_leave_the_directory_as_it_was() {
    for (signal, cases) in [("-INT", "metadata"), ("-INT", "own"), ("-KILL", "metadata")] {
        let dir = on_disk();
        std::fs::write(dir.path().join("theirs"), "kept").unwrap();
        let mut mpirun = Command::new(std::env::var("MPIRUN").unwrap_or("mpirun".into()));
        mpirun.args([
            "-n", "2", PROGRAM, "--time", "20", "--space", "5%", "--cases", cases,
        ]);
        mpirun
            .arg("--directory")
            .arg(dir.path())
            .envs(testkit::OPEN_MPI_SETTINGS);
        let mut job = mpirun
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let has_files = |entry: std::fs::DirEntry| {
            entry
                .path()
                .join("1")
                .read_dir()
                .is_ok_and(|files| files.count() > 0)
        };
        eventually(|| dir.path().read_dir().unwrap().flatten().any(has_files));
        succeed(Command::new("kill").args([signal, &job.id().to_string()]));
        job.wait().unwrap();
        eventually(|| dir.path().read_dir().unwrap().count() == 1);
        assert_eq!(std::fs::read(dir.path().join("theirs")).unwrap(), b"kept");
    }
}

#[test]
fn a_directory_that_is_missing_full_or_read_only_is_refused() {
    let refusal = |path: &Path| run(Job::new(PROGRAM, 2), path, "");
    refusal(Path::new("/no/such")).assert_refused("/no/such on ");
    let Some(disk) = Disk::new(24) else {
        return;
    };
    refusal(&disk.path()).assert_refused("is too full: 2 ranks need 16 MB");
    succeed(
        Command::new("mount")
            .args(["-o", "remount,ro"])
            .arg(disk.path()),
    );
    refusal(&disk.path()).assert_refused("is on a read-only file system");
}

#[test]
fn a_directory_that_the_nodes_do_not_share_is_refused() {
    if !can(
        "unshare --mount true",
        "a node's own mounts: they need root",
    ) {
        return;
    }
    let dir = on_disk();
    let script = format!(
        r#"[ $SHAKEDOWN_HOST != n3 ] || mount -t tmpfs none {}; exec {PROGRAM} "$@""#,
        dir.path().display()
    );
    let job = Job::on_hosts("unshare", "n1 n2 n3").file("rank.sh", &script);
    run(job.args("--mount sh rank.sh"), dir.path(), "")
        .assert_refused("a folder that n1 made is not seen on n3");
}

#[test]
fn rates_are_those_of_a_limited_disk_and_a_limited_client_is_named() {
    let Some(mut disk) = Disk::new(1024) else {
        return;
    };
    disk.limit("n1", 40);
    let program = disk.limited(PROGRAM);
    for (io, cases, count) in [("direct", "own", 2), ("buffered", "own,shared", 4)] {
        let arguments = format!("--time 2 --cases {cases} --io {io}");
        // A busy machine can only slow a run, so each case has several tries at reaching the limit.
        let mut best = vec![0.0_f64; count];
        for _ in 0..4 {
            let outcome = run(Job::on_hosts(&program, "n1 n1"), &disk.path(), &arguments);
            let of_job = outcome
                .ended(0)
                .results
                .iter()
                .filter(|one| one.metric == "bandwidth");
            for (figure, best) in of_job.zip(&mut best) {
                // The kernel grants the bytes of each tenth of a second at its start.
                let most = 40.0 * (1.0 + 0.1 / figure.details["seconds"].as_f64().unwrap());
                assert!(figure.value <= most, "{io}: {figure:?}");
                *best = best.max(figure.value);
            }
            if best.iter().all(|&rate| rate >= 36.0) {
                break;
            }
        }
        assert!(best.iter().all(|&rate| rate >= 36.0), "{io}: {best:?}");
    }

    disk.limit("n2", 20);
    disk.limit("n3", 40);
    let outcome = run(
        Job::on_hosts(&program, "n1 n2 n3"),
        &disk.path(),
        "--time 1 --cases own,alone",
    );
    let record = outcome.ended(1);
    let suspects: Vec<String> = record.suspects().iter().map(|one| one.title()).collect();
    assert_eq!(suspects, ["host n2"]);
    // All go on to the fastest rank's count, so the slow client sets the job's rate.
    assert!(
        values(record, "write", "bandwidth")[0] < 3.0 * 22.0,
        "{outcome:?}"
    );
}
