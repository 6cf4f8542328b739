#!/bin/bash
# Installs what is missing, builds, and runs the quick suite. Arguments go to shakedown run.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
"$ROOT/scripts/install-build-tools.sh"
"$ROOT/scripts/build.sh"
exec "$ROOT/shakedown" run "$@"
