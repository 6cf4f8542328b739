#!/bin/bash
# Fuzzes a parser with libFuzzer, under a cap of 1 GiB. An input that breaks it is left in tests/fuzz/found, where the tests replay it.
#
#   fuzz.sh PARSER [SECONDS] [FOLDER-OF-SAMPLES...]
#
# The parsers are those of `check` in tests/fuzz/src/lib.rs.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
(($#)) || die "usage: fuzz.sh PARSER [SECONDS] [FOLDER-OF-SAMPLES...]"
export PARSER=$1
grep -q -F "\"$PARSER\" =>" "$ROOT/tests/fuzz/src/lib.rs" || die "there is no parser $PARSER"
readonly BUILD=$ROOT/target/fuzz CORPUS=$ROOT/target/fuzz/corpus/$1 SAMPLES=$ROOT/tests/fuzz/samples/$1
host=$(rustc --print host-tuple)
coverage=$(printf -- ' -Cllvm-args=-sanitizer-coverage-%s' level=4 inline-8bit-counters pc-table trace-compares)
RUSTFLAGS="-Cpasses=sancov-module$coverage" cargo build --manifest-path "$ROOT/tests/fuzz/Cargo.toml" --quiet --locked \
    --features libfuzzer-sys --target "$host" --target-dir "$BUILD" --config 'profile.dev.package."*".opt-level=1'

mkdir -p "$CORPUS"
[[ ! -d $SAMPLES ]] || cp "$SAMPLES"/* "$CORPUS"
bytes=2048
case $PARSER in
    topology) cp "$ROOT"/getranks/examples/* "$CORPUS" ;;
    placement) cp "$ROOT"/getranks/examples/placement.toml "$CORPUS" ;;
    config) cp "$ROOT"/crates/suite/suites/* "$CORPUS" ;;
    record)
        bytes=8192
        for file in "$ROOT"/tests/formats/*/run/nodes/n1/*/run0-rank0.json; do cp "$file" "$CORPUS/$(basename "${file%/*}")"; done
        ;;
esac
exec "$BUILD/$host/debug/fuzz" -max_total_time="${2:-600}" -max_len="$bytes" -timeout=20 -rss_limit_mb=1024 \
    -artifact_prefix="$ROOT/tests/fuzz/found/$PARSER-" "$CORPUS" "${@:3}"
