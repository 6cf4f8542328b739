//! What must hold for any input to the parsers. `scripts/fuzz.sh` starts from `samples`, and seeks
//! inputs that break it. `found` keeps those and other hard ones.

mod inputs;
mod outputs;
mod stored;

use std::path::{Path, PathBuf};

/// Gives text to a parser, uses what it accepts, and says whether it did accept it.
pub fn check(parser: &str, text: &str) -> bool {
    match parser {
        "topology" => inputs::topology(text),
        "hostlist" => inputs::host_list(text),
        "hosts" => inputs::host_file(text),
        "placement" => inputs::placement(text),
        "routes" => inputs::routes(text),
        "sizes" => inputs::sizes(text),
        "criteria" => inputs::criteria(text),
        "config" => inputs::config(text),
        "hpl" => inputs::hpl_file(text),
        "cublas" => nodebench::fuzzing::is_cublas_call(text),
        "preset" => outputs::preset(text),
        "tool" => outputs::tool(text),
        "record" => stored::record(text),
        "contract" => stored::contract(text),
        "times" => stored::times(text),
        _ => panic!("there is no parser {parser}"),
    }
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// A parser that refused all its samples would be fuzzed no further than its first check.
#[test]
fn every_sample_is_accepted() {
    for folder in std::fs::read_dir(in_repository("tests/fuzz/samples")).unwrap() {
        let folder = folder.unwrap();
        let parser = folder.file_name().into_string().unwrap();
        for file in std::fs::read_dir(folder.path()).unwrap() {
            let path = file.unwrap().path();
            let text = std::fs::read_to_string(&path).unwrap();
            assert!(check(&parser, &text), "{}", path.display());
        }
    }
}

#[test]
fn what_once_broke_a_parser_does_so_no_more() {
    for file in std::fs::read_dir(in_repository("tests/fuzz/found")).unwrap() {
        let file = file.unwrap();
        // A file's name starts with that of its parser.
        let name = file.file_name().into_string().unwrap();
        let parser = name.split('-').next().unwrap();
        let bytes = std::fs::read(file.path()).unwrap();
        check(parser, &String::from_utf8_lossy(&bytes));
    }
}
