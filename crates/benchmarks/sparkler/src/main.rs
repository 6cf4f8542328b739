//! The Sparkler program. As `exec.cpu` or `exec.gpu`, the original's names, it runs on that device.

fn main() -> std::process::ExitCode {
    sparkler::main()
}
