//! Notes the commit that is being built and its compiler, for the record.

use std::path::Path;
use std::process::Command;

/// What a program prints, if it runs and succeeds.
fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    if !output.status.success() {
        return None;
    }
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn compiler_version() -> Option<String> {
    let rustc = std::env::var("RUSTC").ok()?;
    output_of(&rustc, &["--version"])
}

/// Gives the crate a variable to read with `env!`.
fn define(name: &str, value: Option<String>) {
    let value = value.as_deref().unwrap_or("unknown");
    println!("cargo::rustc-env={name}={value}");
}

fn commit() -> Option<String> {
    // Every crate depends on this one, so a debug build would start afresh after each commit.
    if std::env::var("PROFILE").is_ok_and(|profile| profile == "debug") {
        return Some("debug".to_owned());
    }
    // The log of HEAD changes with every commit and checkout.
    if let Some(log) = output_of("git", &["rev-parse", "--git-path", "logs/HEAD"])
        && Path::new(&log).exists()
    {
        println!("cargo::rerun-if-changed={log}");
    }
    output_of("git", &["rev-parse", "HEAD"])
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    define("SHAKEDOWN_COMMIT", commit());
    define("SHAKEDOWN_COMPILER", compiler_version());
}
