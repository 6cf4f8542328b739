#!/bin/bash
# Makes the tarball for any site, and tests it under each of these MPIs. Needs root and micromamba.
#
#   test-any-mpi.sh [openmpi4 openmpi5 mpich4 mpich5 mvapich intel]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
cd "$ROOT"
export MPIS=${*:-openmpi4 openmpi5 mpich4 mpich5 mvapich intel}

apt_install debootstrap xz-utils
for name in $MPIS; do
    # These two are the system's.
    [[ $name == openmpi4 || $name == mpich4 ]] || scripts/install-mpis.sh "$name"
done
export UNPACKED=$ROOT/target/any-mpi/unpacked
rm -rf "$UNPACKED"
mkdir -p "$UNPACKED"
(cd "$UNPACKED/.." && tarball=$("$ROOT/scripts/package.sh" --any-mpi) && tar -xf "$tarball" --strip-components 1 -C "$UNPACKED")
scripts/bare-root -- true
scripts/test.sh --test download -- --ignored
