#!/bin/bash
# Installs what the build needs and this machine lacks: a C compiler, an MPI, libclang and Rust.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

debian=() fedora=()
need() { read -r -a debian <<<"${debian[*]} $1" && read -r -a fedora <<<"${fedora[*]} $2"; }

have_libclang() {
    [[ -n ${LIBCLANG_PATH:-} ]] && return
    local pattern
    for pattern in '/usr/lib/llvm-*/lib/libclang.so' '/usr/lib64/libclang.so*' '/usr/lib/libclang.so*'; do
        compgen -G "$pattern" >/dev/null && return
    done
    have llvm-config && compgen -G "$(llvm-config --libdir)/libclang.so*" >/dev/null
}

have cc || need "gcc libc6-dev" gcc
[[ -n ${MPI_PKG_CONFIG:-}${CRAY_MPICH_DIR:-} ]] || have "${MPICC:-mpicc}" ||
    need "openmpi-bin libopenmpi-dev" openmpi-devel
have_libclang || need libclang-dev clang-devel
have cargo || have curl || need "curl ca-certificates" curl

if ((${#debian[@]})); then
    if have apt-get; then apt_install "${debian[@]}"; elif have dnf; then as_root dnf install -y -q "${fedora[@]}"; else false; fi ||
        die "cannot install ${debian[*]}: load modules for a C compiler, an MPI and LLVM (or set LIBCLANG_PATH), and run this again"
fi

if ! have cargo; then
    say "installing Rust in ~/.cargo"
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal --no-modify-path ||
        die "cannot install Rust: put cargo 1.95 or later on PATH, and run this again"
fi
