//! The tarball of `package.sh --any-mpi`, under each MPI. `scripts/test-any-mpi.sh` runs these.

use record::folder::Journal;
use std::path::{Path, PathBuf};
use std::process::Command;
use testkit::cluster::{Cluster, with_slurm};
use testkit::driver::WorkDir;
use testkit::{Outcome, succeed};

/// An MPI as a site's module would offer it.
struct Mpi {
    name: String,
    /// A word of the library's name for itself.
    library: &'static str,
    /// The variables that the module sets, as shell text.
    settings: String,
}

/// Those that `MPIS` names.
fn mpis() -> Vec<Mpi> {
    let names = std::env::var("MPIS").expect("run scripts/test-any-mpi.sh");
    let mut mpis = Vec::new();
    for name in names.split_whitespace() {
        let tools = testkit::in_repository("target/test-tools/mpi");
        let folder = tools.canonicalize().unwrap().join(name);
        let folder = folder.display();
        let settings = match name {
            "openmpi4" => "MPIRUN=mpirun.openmpi".to_owned(),
            "mpich4" => "MPIRUN=mpirun.mpich".to_owned(),
            "intel" => format!(
                "PATH={folder}/bin:$PATH LD_LIBRARY_PATH={folder}/lib I_MPI_ROOT={folder} \
                 FI_PROVIDER_PATH={folder}/lib/libfabric"
            ),
            _ => format!("PATH={folder}/bin:$PATH"),
        };
        let library = match name {
            "openmpi4" => "Open MPI v4",
            "openmpi5" => "Open MPI v5",
            "mpich4" => "MPICH Version: 4",
            "mpich5" => "MPICH Version: 5",
            "mvapich" => "MVAPICH",
            "intel" => "Intel(R) MPI",
            _ => panic!("no MPI is called {name}"),
        };
        mpis.push(Mpi {
            name: name.to_owned(),
            library,
            settings,
        });
    }
    mpis
}

impl Mpi {
    /// The words that load it for the command after them.
    fn load(&self) -> [String; 4] {
        let script = format!("{} exec \"$@\"", self.settings);
        ["sh", "-c", &script, "module"].map(str::to_owned)
    }

    #[track_caller]
    fn assert_ran(&self, outcome: &Outcome, record: &Path) -> record::Record {
        assert_eq!(outcome.status, 0, "{}: {outcome:#?}", self.name);
        let record = record::read(record).unwrap();
        self.assert_is_library_of(&record);
        record
    }

    #[track_caller]
    fn assert_is_library_of(&self, record: &record::Record) {
        let words: Vec<&str> = record.job.mpi.split_whitespace().collect();
        assert!(words.join(" ").contains(self.library), "{}", record.job.mpi);
    }
}

fn program(name: &str) -> PathBuf {
    let unpacked = std::env::var_os("UNPACKED").expect("run scripts/test-any-mpi.sh");
    Path::new(&unpacked).join("bin").join(name)
}

/// A command in the root that has no compiler, and no GPU's library.
fn in_bare_root(mpi: &Mpi, dir: &WorkDir) -> Command {
    let mut command = Command::new(testkit::in_repository("scripts/bare-root"));
    command.arg(program("..")).arg(dir.path("")).arg("--");
    command.args(mpi.load());
    command
}

#[test]
#[ignore = "it needs the tarball"]
fn the_quick_suite_runs_with_no_compiler() {
    for mpi in mpis() {
        let dir = WorkDir::new("");
        let mut command = in_bare_root(&mpi, &dir);
        command.arg(program("shakedown"));
        let outcome = dir.finish(command.args(["run", "--rechecks", "0", "--output-dir", "out"]));
        assert_eq!(outcome.status, 0, "{}: {outcome:#?}", mpi.name);
        let line = dir.summary().remove(0);
        let node = line["node"].as_str().unwrap();
        for benchmark in ["pingpong", "mmps", "collectives", "sparkler"] {
            let file = format!("out/nodes/{node}/{benchmark}/run0-rank0.json");
            let record = mpi.assert_ran(&outcome, &dir.path(&file));
            assert!(!record.results.is_empty(), "{benchmark}");
        }
    }
}

#[test]
#[ignore = "it needs the tarball"]
fn a_program_takes_the_library_of_the_launcher_that_starts_it() {
    for mpi in mpis() {
        let dir = WorkDir::new("");
        let mut command = in_bare_root(&mpi, &dir);
        let script = "${MPIRUN:-mpirun} -n 2 \"$0\" --iterations 10 --json record.json";
        let outcome = dir.finish(command.args(["sh", "-c", script]).arg(program("pingpong")));
        let record = mpi.assert_ran(&outcome, &dir.path("record.json"));
        assert_eq!(record.job.ranks, 2);
    }
}

#[test]
#[ignore = "it needs the tarball"]
fn the_planners_need_no_mpi() {
    let dir = WorkDir::new("");
    let plan = "--num_vector 1000 --num_field 2000 --num_iterations 2 --ranks 2";
    for (name, arguments, expected) in [
        ("sparkler-plan", plan, "337937303632"),
        ("getranks", "--version", "getranks"),
    ] {
        // That root has no `libmpi.so.12`, and no MPI is loaded.
        let mut command = Command::new(testkit::in_repository("scripts/bare-root"));
        command.arg(program("..")).arg("--").arg(program(name));
        let outcome = dir.finish(command.args(arguments.split(' ')));
        assert_eq!(outcome.status, 0, "{outcome:#?}");
        assert!(outcome.stdout.starts_with(expected), "{outcome:#?}");
    }
}

/// Short tasks for the MPI calls that the quick suite does not make on one node.
const BEYOND_QUICK: [&str; 9] = [
    "aggregate --iterations 2 --window 3",
    "bisection --iterations 2",
    "collectives --iterations 2 --world-only --nonblocking --operations \
     barrier,broadcast,allreduce,alltoall,allgather,reduce,reduce-scatter,gather,scatter",
    "congestion --iterations 2",
    "filesystem --directory . --iterations 2",
    "hpl --n 300",
    "linkscan --iterations 3",
    "onesided --sizes 5,8,4K --iterations 3",
    "soak --time 1 --loads network",
];

#[test]
#[ignore = "it needs the tarball"]
fn every_other_program_passes_its_checks() {
    for mpi in mpis() {
        for line in BEYOND_QUICK {
            let dir = WorkDir::new("");
            let mut command = in_bare_root(&mpi, &dir);
            // Each rank passes for a node of its own.
            let script = format!(
                "${{MPIRUN:-mpirun}} -n 2 sh -c 'SHAKEDOWN_HOST=n$$ exec \"$0\"/{line} \
                 --json record.json' \"$0\""
            );
            let outcome = dir.finish(command.args(["sh", "-c", &script]).arg(program("")));
            let case = format!("{line} under {}: {outcome:#?}", mpi.name);
            let record = outcome.record.as_ref().expect(&case);
            mpi.assert_is_library_of(record);
            let status = if record.passed() { 0 } else { 1 };
            assert_eq!(outcome.status, status, "{case}");
            assert!(!record.results.is_empty(), "{case}");
            assert!(!record.checks.is_empty(), "{case}");
            for check in &record.checks {
                // The check of suspects judges speed, which on a shared machine is noise.
                assert!(check.passed || check.name == "suspects", "{case}");
            }
        }
    }
}

const PLACED: &str = "
    pingpong:one: {modes: [{name: mpi, proc_num: 1}], parameters: {sizes: 0, iterations: 3, warmup: 1}}
    pingpong:two: {modes: [{name: mpi, proc_num: 2}], parameters: {sizes: 0, iterations: 3, warmup: 1}}
    pingpong:node: {modes: [{name: mpi, node_num: 1, proc_num: 2}], parameters: {sizes: 0, iterations: 3, warmup: 1}}
    sparkler: {modes: [{name: mpi, node_num: 1}], parameters: {num_vector: 50, num_field: 100, device: host}}";

/// The ranks say where they ran, by the names that their kernels have.
fn assert_placed(mpi: &Mpi, dir: &WorkDir, outcome: &Outcome, hosts: &[&str]) {
    assert_eq!(outcome.status, 0, "{}: {outcome:#?}", mpi.name);
    let mut records = 0;
    for entry in Journal::read(&dir.path("out")).unwrap().entries() {
        let entry = entry.unwrap();
        for kept in &entry.records {
            let record = mpi.assert_ran(outcome, &dir.path("out").join(&kept.file));
            let (nodes, ranks_per_node) = match entry.benchmark.as_str() {
                "pingpong:one" => (hosts.len(), 1),
                "pingpong:two" => (hosts.len(), 2),
                "pingpong:node" => (1, 2),
                _ => (1, 1),
            };
            assert_eq!(record.job.ranks, nodes * ranks_per_node);
            if nodes > 1 {
                assert_eq!(record.job.hosts, hosts, "{}", mpi.name);
            }
            records += 1;
        }
    }
    assert_eq!(records, 2 + 2 * hosts.len());
}

#[test]
#[ignore = "it needs the tarball"]
fn each_mpi_puts_the_ranks_where_the_plan_says() {
    let Some(cluster) = Cluster::up("") else {
        return;
    };
    succeed(cluster.command("sshd").arg(program("")));
    for mpi in mpis() {
        let dir = WorkDir::new(PLACED);
        let mut command = cluster.command("inside");
        // The cluster sets a component that only Open MPI 4 has.
        command.args(["env", "--unset=OMPI_MCA_osc"]);
        command.args(mpi.load()).arg(program("shakedown"));
        command.args(["run", "-c", "config.yaml", "-l", "n5,n1,n2"]);
        let outcome = dir.finish(command.args(["--rechecks", "0", "--output-dir", "out"]));
        assert_placed(&mpi, &dir, &outcome, &["n5", "n1", "n2"]);
    }
}

#[test]
#[ignore = "it needs the tarball"]
fn each_mpi_runs_under_srun() {
    for mpi in mpis() {
        let dir = WorkDir::new(PLACED);
        // Sites' modules set these.
        let script = format!(
            "export HYDRA_BOOTSTRAP=slurm I_MPI_HYDRA_BOOTSTRAP=slurm I_MPI_PMI=pmi2 \
             I_MPI_PMI_LIBRARY=$(ls /usr/lib/*/libpmi2.so.0)
             salloc -N 2 -w n[1-2] --exclusive env {} {:?} run -c config.yaml --rechecks 0 \
             --output-dir out",
            mpi.settings,
            program("shakedown")
        );
        let Some(outcome) = with_slurm(&script, &dir.path("")) else {
            return;
        };
        assert_placed(&mpi, &dir, &outcome, &["n1", "n2"]);
    }
}
