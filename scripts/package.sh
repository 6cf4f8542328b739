#!/bin/bash
# Makes a tarball in the current folder, and prints its name.
#
#   package.sh            the installed programs, which run wherever they are unpacked
#   package.sh --source   the last commit with every crate that it needs, which builds with no network
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
name=shakedown-$(sed -n 's/^version = "\(.*\)"/\1/p' "$ROOT/Cargo.toml")

case $* in
    "")
        name+=-$(uname -m)
        "$ROOT/scripts/install.sh" --prefix "$work/$name" >&2
        ;;
    --source)
        name+=-source
        git -C "$ROOT" archive --prefix "$name/" HEAD | tar -x -C "$work"
        (cd "$work/$name" && mkdir -p .cargo && cargo vendor --locked vendor >"$work/config" && cat "$work/config" >>.cargo/config.toml)
        ;;
    *) die "usage: package.sh [--source]" ;;
esac
tar -czf "$name.tar.gz" -C "$work" "$name"
echo "$name.tar.gz"
