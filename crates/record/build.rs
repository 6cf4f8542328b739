//! Notes the commit that is being built and its compiler, for the record.

use std::process::Command;

fn run(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program)
        .args(arguments)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The log of HEAD changes with every commit and checkout.
    if let Some(log) = run("git", &["rev-parse", "--git-path", "logs/HEAD"])
        .filter(|log| std::path::Path::new(log).exists())
    {
        println!("cargo::rerun-if-changed={log}");
    }
    println!(
        "cargo::rustc-env=SHAKEDOWN_COMMIT={}",
        run("git", &["rev-parse", "HEAD"]).unwrap_or("unknown".to_owned())
    );
    let compiler = std::env::var("RUSTC")
        .ok()
        .and_then(|rustc| run(&rustc, &["--version"]));
    println!(
        "cargo::rustc-env=SHAKEDOWN_COMPILER={}",
        compiler.unwrap_or("unknown".to_owned())
    );
}
