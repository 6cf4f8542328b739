//! One interval of a soak, under a real mpirun.

use testkit::Job;

fn soak(hosts: &str, arguments: &str) -> Job {
    Job::on_hosts(env!("CARGO_BIN_EXE_soak"), hosts)
        .args("--time 1")
        .args(arguments)
}

#[test]
fn a_gpu_or_a_message_that_is_wrong_is_named() {
    let titles = |job: Job| {
        let suspects = job.run().ended(1).suspects();
        Vec::from_iter(suspects.iter().map(record::Suspect::title))
    };
    if let Some(job) = soak("n1", "--loads gpu --gpu-size 64").on_stand_in("cuda") {
        assert_eq!(titles(job.env("STAND_IN_FAULT", "wrong:1")), ["gpu n1:1"]);
    }
    let flipped = titles(soak("n1 n2", "--loads network").fault("flip"));
    assert!(flipped[0].starts_with("link n"), "{flipped:?}");
}
