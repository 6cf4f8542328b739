//! Reading and writing records.

use record::{Destination, Job, Record};
use std::fs;

const MINIMAL: &str = r#"{"schema": 1, "benchmark": "pingpong",
 "job": {"ranks": 2, "hosts": ["n1"], "mpi": "Open MPI v4.1.4",
         "command": ["./pingpong"], "started": "2026-01-05T10:00:00Z"},
 "topology": {"source": "none"},
 "results": [{"case": "Intranode", "metric": "latency", "unit": "us", "better": "lower",
              "params": {"size": 0}, "value": 0.2113, "hosts": ["n1"], "hops": 0,
              "stats": {"iterations": 400000, "ci95": [0.2101, 0.2125], "steady": true,
                        "p50": 0.21, "p99": 0.26, "max": 14.2}}],
 "skipped": [{"case": "Nearest", "reason": "needs 2 nodes"}],
 "checks": [{"name": "payload", "passed": true}],
 "warnings": [], "hash": "18446744073709551615"}"#;

#[test]
fn a_record_survives_a_round_trip_with_its_details() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("r.json");
    fs::write(&path, MINIMAL).unwrap();
    let record = record::read(&path).unwrap();
    assert_eq!(
        record.results[0].stats.as_ref().unwrap().percentiles.p99,
        0.26
    );
    assert_eq!(record.results[0].details["hops"], 0);
    assert_eq!(record.details["hash"], "18446744073709551615");
    Destination::new(&path).unwrap().write(&record).unwrap();
    assert_eq!(record::read(&path).unwrap(), record);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    fs::write(&path, MINIMAL.replace("\"schema\": 1", "\"schema\": 2")).unwrap();
    let error = record::read(&path).unwrap_err();
    assert!(error.to_string().contains("later release"));
}

#[test]
fn checking_a_destination_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let old = folder.path().join("old.json");
    fs::write(&old, "old").unwrap();
    Destination::new(&old).unwrap();
    Destination::new(&folder.path().join("new.json")).unwrap();
    assert_eq!(fs::read_to_string(&old).unwrap(), "old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    for bad in [
        "",
        "missing/r.json",
        "missing/",
        "old.json/r.json",
        &"x".repeat(300),
    ] {
        assert!(Destination::new(&folder.path().join(bad)).is_err(), "{bad}");
    }
}

#[test]
fn a_check_keeps_its_first_failure() {
    let mut record = Record::new("pingpong", Job::default());
    record.check("payload", None);
    assert!(record.passed());
    for outcome in [Some("first"), None, Some("second")] {
        record.check("payload", outcome.map(str::to_owned));
    }
    assert!(!record.passed());
    assert_eq!(record.checks.len(), 1);
    assert_eq!(record.checks[0].detail.as_deref(), Some("first"));
}

#[test]
fn a_large_job_lists_its_hosts_once_and_is_read_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("r.json");
    let mut record: Record = serde_json::from_str(MINIMAL).unwrap();
    let hosts: Vec<String> = (0..10_000).map(|node| format!("x{node}c0s0b0n0")).collect();
    let mut figure = record.results.remove(0);
    for index in 0..240 {
        // Every other figure has only the second half of the hosts.
        let first = if index % 2 == 0 { 0 } else { 5000 };
        figure.hosts = hosts[first..].to_vec();
        record.results.push(figure.clone());
    }
    Destination::new(&path).unwrap().write(&record).unwrap();
    assert!(path.metadata().unwrap().len() < 1_000_000);
    assert!(record::read(&path).unwrap() == record);
}
