#!/bin/bash
# Makes a tarball in the current folder, and prints its name.
#
#   package.sh            the installed programs, for this machine's MPI; they run wherever they are unpacked
#   package.sh --any-mpi  the same for any site's MPI and Linux, with no compiler there
#   package.sh --source   the last commit with every crate that it needs, which builds with no network
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
name=shakedown-$(sed -n 's/^version = "\(.*\)"/\1/p' "$ROOT/Cargo.toml")
ending=gz

case $* in
    "")
        name+=-$(uname -m)
        "$ROOT/scripts/install.sh" --prefix "$work/$name" >&2
        ;;
    --any-mpi)
        name+=-$(uname -m)-any-mpi
        # The programs share most of their code, which a large dictionary finds.
        ending=xz
        export XZ_OPT=--lzma2=preset=2,dict=64MiB
        built=$("$ROOT/scripts/build-any-mpi.sh")
        SHAKEDOWN_BIN=$built "$ROOT/scripts/install.sh" --prefix "$work/$name" >&2
        ;;
    --source)
        name+=-source
        git -C "$ROOT" archive --prefix "$name/" HEAD | tar -x -C "$work"
        (cd "$work/$name" && mkdir -p .cargo && cargo vendor --locked vendor >"$work/config" && cat "$work/config" >>.cargo/config.toml)
        ;;
    *) die "usage: package.sh [--any-mpi | --source]" ;;
esac
tar --create --auto-compress --file "$name.tar.$ending" -C "$work" "$name"
echo "$name.tar.$ending"
