#!/bin/bash
# Runs bitgemm's tests for Arm under qemu-user, with the tools of scripts/install-test-tools.sh.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
cd "$ROOT"
readonly ARM=$ROOT/target/test-tools/arm
if [[ ! -x $ARM/bin/rustc ]] || ! have qemu-aarch64 || ! have aarch64-linux-gnu-gcc; then
    say "SKIPPED the NEON kernel: run scripts/install-test-tools.sh with micromamba on the path"
    exit
fi
export RUSTC=$ARM/bin/rustc CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
cargo test --locked --ignore-rust-version --target aarch64-unknown-linux-gnu --target-dir target/arm -p bitgemm --lib
