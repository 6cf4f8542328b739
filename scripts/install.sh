#!/bin/bash
# Builds, and installs the programs, shell completions, a module file and the manual. The result can be moved.
#
#   install.sh --prefix DIR
#
# SHAKEDOWN_BIN names a folder of programs to take in place of a build.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
case $#:${1:-} in
    2:--prefix) prefix=$2 ;;
    1:--prefix=?*) prefix=${1#*=} ;;
    *) die "usage: install.sh --prefix DIR" ;;
esac
mkdir -p -- "$prefix" && prefix=$(realpath -- "$prefix")
[[ -n ${SHAKEDOWN_BIN:-} ]] || "$ROOT/scripts/build.sh"
built=$(cd "$ROOT" && realpath "${SHAKEDOWN_BIN:-${CARGO_TARGET_DIR:-target}/release}")
share=$prefix/share

if [[ -d $built/builds ]]; then
    mkdir -p "$prefix/bin"
    cp -a --remove-destination "$built/." "$prefix/bin"
else
    for program in "${PROGRAMS[@]}" getranks sparkler-plan; do install -D --strip "$built/$program" "$prefix/bin/$program"; done
fi
for name in exec.cpu exec.gpu; do ln -sfn sparkler "$prefix/bin/$name"; done
for place in bash:bash-completion/completions/shakedown zsh:zsh/site-functions/_shakedown fish:fish/vendor_completions.d/shakedown.fish; do
    "$built/shakedown" completions "${place%%:*}" | install -D -m 644 /dev/stdin "$share/${place#*:}"
done
version=$("$built/shakedown" --version)
install -D -m 644 "$ROOT/scripts/modulefile" "$share/modulefiles/shakedown/${version#* }"
mkdir -p "$share/shakedown"
(cd "$ROOT" && cp -r --parents README.md LICENSE docs batch getranks/examples crates/suite/suites \
    crates/benchmarks/command/presets tests/new-benchmark run_test_case.sh scripts/common.sh "$share/shakedown")
say "installed in $prefix; add $prefix/bin to PATH, or: module use $share/modulefiles && module load shakedown"
