#!/bin/bash
# Fuzzes a parser with libFuzzer, under a cap of 1 GiB. An input that breaks it is left in tests/fuzz/found, where the tests replay it.
#
#   fuzz.sh topology|hostlist|sizes|criteria|config [SECONDS] [FOLDER-OF-SAMPLES...]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
(($#)) || die "usage: fuzz.sh topology|hostlist|sizes|criteria|config [SECONDS] [FOLDER-OF-SAMPLES...]"
export PARSER=$1
readonly BUILD=$ROOT/target/fuzz CORPUS=$ROOT/target/fuzz/corpus/$1
host=$(rustc --print host-tuple)
coverage=$(printf -- ' -Cllvm-args=-sanitizer-coverage-%s' level=4 inline-8bit-counters pc-table trace-compares)
RUSTFLAGS="-Cpasses=sancov-module$coverage" cargo build --manifest-path "$ROOT/tests/fuzz/Cargo.toml" --quiet --locked \
    --features libfuzzer-sys --target "$host" --target-dir "$BUILD" --config 'profile.dev.package."*".opt-level=1'

mkdir -p "$CORPUS"
case $PARSER in
    topology) cp "$ROOT"/getranks/examples/* "$CORPUS" ;;
    hostlist) echo -n 'r04-[09-10,7],k01,cab[0-1]_sled[0-1]' >"$CORPUS/first" ;;
    sizes) echo -n '0,4K,1:4MiB' >"$CORPUS/first" ;;
    criteria) echo -n 'lambda x: True if not abs(x) * 2 > min(1, -3e2) or sum(x.values()) + x["r"] >= len(x) else False' >"$CORPUS/first" ;;
    config) cp "$ROOT"/crates/suite/suites/* "$CORPUS" ;;
esac
exec "$BUILD/$host/debug/fuzz" -max_total_time="${2:-600}" -max_len=2048 -timeout=20 -rss_limit_mb=1024 \
    -artifact_prefix="$ROOT/tests/fuzz/found/$PARSER-" "$CORPUS" "${@:3}"
