#!/bin/bash
# Adds tests/new-benchmark to a copy of the tree as docs/project/architecture.md says, and checks what it gets for that.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
readonly COPY=$ROOT/target/new-benchmark
trap 'say "failed at line $LINENO; see $COPY"' ERR

rm -rf "$COPY/tree" "$COPY/work"
mkdir -p "$COPY/tree" "$COPY/work"
cp -r --preserve=timestamps "$ROOT"/{Cargo.toml,Cargo.lock,crates,getranks,tests} "$COPY/tree"
cd "$COPY/tree"
cp -r tests/new-benchmark crates/benchmarks/barrier
sed -i '/^programs! {/a barrier: "../../barrier/src/declaration.rs",' crates/benchmarks/catalog/src/lib.rs
rustfmt --check --edition 2024 crates/benchmarks/barrier/src/main.rs
CARGO_PROFILE_DEV_OPT_LEVEL=0 cargo build --quiet --offline --target-dir "$COPY" -p shakedown -p barrier

cd "$COPY/work"
PATH=$COPY/debug:$PATH
shakedown benchmark list-parameters -n barrier | grep 'barriers  *Barriers in one operation (integer)' >/dev/null
cat >config.yaml <<END
superbench: {benchmarks: {barrier: {parameters: {barriers: 2, time: 0.1}}}}
END
shakedown run -c config.yaml --output-dir run >/dev/null 2>&1
grep -q '"barrier/fill_size1024_latency":' run/results-summary.jsonl
grep -q -e --barriers=2 run/report.txt
grep -q 'barrier: latency in us by bytes' run/report.html
(! shakedown run -c config.yaml -C superbench.benchmarks.barrier.parameters.barriers=0 --dry-run 2>/dev/null)

printf '[[limit]]\nbenchmark = "barrier"\nmax = 1e-6\n' >limits.toml
shakedown report run --accept limits.toml >verdict.txt || true
grep -q '^Acceptance failed: 0 pass, 1 fail' verdict.txt
grep -q 'for Fill latency, size 65536' verdict.txt

# The same record on twelve nodes, of which one takes a hundred times as long.
mkdir fleet
python3 - run/nodes/*/barrier/run0-rank0.json <<'END'
import json, sys
for node in range(12):
    record = json.load(open(sys.argv[1]))
    record["job"]["hosts"] = [f"n{node}"]
    record["results"][0]["value"] *= 100 if node == 7 else 1
    json.dump(record, open(f"fleet/{node}.json", "w"))
END
[[ $(shakedown result diagnosis -d fleet | grep ^SUSPECT) == 'SUSPECT host n7: barrier/fill_size1024_latency '* ]]
say passed
