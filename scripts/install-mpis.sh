#!/bin/bash
# Installs other sites' MPIs for the tests, each in target/test-tools/mpi/NAME. All but Intel's need micromamba.
#
#   install-mpis.sh openmpi5 mpich5 mvapich intel
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# conda FOLDER PACKAGE
conda() { micromamba create --quiet --yes --prefix "$1" --channel conda-forge "$2" >/dev/null; }

for name; do
    folder=$ROOT/target/test-tools/mpi/$name
    [[ ! -d $folder ]] || continue
    case $name in
        openmpi5) conda "$folder" 'openmpi=5' ;;
        mpich5) conda "$folder" 'mpich=5' ;;
        mvapich) conda "$folder" 'mvapich=4.1' ;;
        intel) python3 -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --ignore-installed --no-cache-dir --prefix "$folder" impi-rt ;;
        *) die "usage: install-mpis.sh openmpi5 mpich5 mvapich intel" ;;
    esac || { rm -rf "$folder"; die "cannot install $name"; }
done
