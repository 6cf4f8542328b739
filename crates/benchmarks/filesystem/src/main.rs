//! A file system's rates for data and for empty files, and its slow clients.

mod cases;
mod clients;
mod data;
mod declaration;
mod janitor;
mod metadata;
mod pace;
mod report;
mod scratch;

use cases::{Bench, Failed};
use declaration::{Cases, DECLARATION, DEFAULT_SECONDS, Flags, Io};
use harness::{Common, Device, Job, Result, Root, refuse};
use scratch::Scratch;

fn main() -> std::process::ExitCode {
    harness::start(&DECLARATION, run)
}

fn run(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    if common.device.is_some_and(|device| device != Device::Host) {
        refuse!("--device: its buffers are in host memory");
    }
    let outcome = measure(job, common, flags);
    if !janitor::clean_up() {
        let warning = format!(
            "its folder in {} could not be removed",
            flags.directory.display()
        );
        job.report(|root| root.warn(warning));
    }
    janitor::halt_if_stopping();
    job.rest(true);
    outcome
}

/// Each rank's sources, with a caution if a node of several has to read its own files.
fn choose_sources(root: &mut Root) -> Vec<[usize; 2]> {
    let layout = root.layout();
    let sources = cases::sources(layout);
    let reads_own = |rank: usize| layout.node_of(rank) == layout.node_of(sources[rank][0]);
    if layout.nodes() > 1 && (0..layout.size()).any(reads_own) {
        let text = "one node has most of the ranks, so it reads some of its own files";
        root.caution(Some(text.to_owned()));
    }
    sources
}

fn measure(job: &mut Job, common: &Common, flags: &Flags) -> Result<()> {
    let scratch = Scratch::make(job, flags)?;
    let is_direct = match flags.io {
        Io::Auto => scratch.is_one_machine && scratch.has_direct_io,
        Io::Direct if scratch.has_direct_io => true,
        Io::Direct => refuse!(
            "--io direct: {} has no direct I/O",
            flags.directory.display()
        ),
        Io::Buffered => false,
    };
    job.report(|root| {
        let method = if is_direct { "direct" } else { "buffered" };
        root.record.set_method(method);
        let layout = root.layout();
        let note = format!(
            "{}; nodes {}, ranks {}, {method} I/O",
            root.record.storage()[0],
            layout.nodes(),
            layout.size()
        );
        root.note(note);
    });
    let mut bench = Bench {
        sources: job.assign(|root| Ok(choose_sources(root)))?,
        job,
        scratch,
        budget: common.budget(DEFAULT_SECONDS),
    };
    if run_cases(&mut bench, flags, is_direct).is_ok() {
        bench.job.report(|root| root.check("io", None));
    }
    Ok(())
}

fn run_cases(bench: &mut Bench, flags: &Flags, is_direct: bool) -> std::result::Result<(), Failed> {
    if flags.cases.contains(&Cases::Own) {
        bench.own_files(is_direct)?;
    }
    if flags.cases.contains(&Cases::Shared) {
        bench.shared_file()?;
    }
    if flags.cases.contains(&Cases::Metadata) {
        bench.empty_files(false)?;
        bench.empty_files(true)?;
    }
    if flags.cases.contains(&Cases::Alone) {
        clients::run(bench, flags)?;
    }
    Ok(())
}
