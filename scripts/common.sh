# shellcheck shell=bash
# What the scripts share. Source it; it sets ROOT.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export ROOT
# rustup and Fedora's Open MPI leave their programs off the path.
PATH=$PATH:${HOME:-}/.cargo/bin:/usr/lib64/openmpi/bin

say() { echo "${0##*/}: $*" >&2; }
die() { say "$*"; exit 2; }
have() { command -v "$1" >/dev/null; }

# Open MPI refuses root, which containers and test machines often are.
if ((EUID == 0)); then export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1; fi

# as_root COMMAND...
as_root() {
    if ((EUID == 0)); then "$@"; elif have sudo; then sudo "$@"; else say "needs root: $*"; return 1; fi
}

# apt_install PACKAGE...: those of them that are missing.
apt_install() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# The cores that this shell may use. nproc alone obeys OMP_NUM_THREADS.
cores() { env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc; }

is_open_mpi() { "${MPIRUN:-mpirun}" --version 2>&1 | grep -q -E 'Open ?(MPI|RTE)|Spectrum'; }

# The crates that are programs.
PROGRAMS=("$ROOT"/crates/{shakedown,benchmarks/*}/src/main.rs)
PROGRAMS=("${PROGRAMS[@]%/src/main.rs}")
readonly PROGRAMS=("${PROGRAMS[@]##*/}")

# add_rpath FOLDER: lets the programs find libraries there, unless it is the system's.
add_rpath() { [[ $1 == /usr/lib* ]] || export RUSTFLAGS="${RUSTFLAGS:-} -C link-arg=-Wl,-rpath,$1"; }

# follow_mpi dev|release: the mpi crate drops the wrapper's rpath, and does not notice when the MPI changes.
follow_mpi() {
    local wrapper word stamp=${CARGO_TARGET_DIR:-$ROOT/target}/.mpi-$1
    wrapper=$("${MPICC:-mpicc}" -show 2>/dev/null || true)
    for word in $wrapper; do [[ $word != -L* ]] || add_rpath "${word#-L}"; done
    wrapper+=" ${MPI_PKG_CONFIG:-} ${CRAY_MPICH_DIR:-}"
    [[ ! -f $stamp || $(<"$stamp") == "$wrapper" ]] || cargo clean --quiet --profile "$1" -p mpi-sys -p mpi
    mkdir -p "${stamp%/*}"
    echo "$wrapper" >"$stamp"
}
