#!/bin/bash
# Builds the programs for any site: each MPI program for both families of MPI, against glibc 2.28.
# It prints the folder that holds them. It needs Rust, libclang and micromamba.
#
#   HIP=yes|no  AMD GPUs [yes where HIP's headers are found]
#   PROFILE=dev builds sooner, for tests [release]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
cd "$ROOT"
readonly GLIBC=2.28 WORK=$ROOT/target/any-mpi
machine=$(uname -m)
target=$machine-unknown-linux-gnu
case $machine in
    x86_64) platform=linux-64 ;;
    *) platform=linux-$machine ;;
esac

# conda NAME PACKAGE...
conda() {
    [[ -d $WORK/$1 ]] && return
    have micromamba || die "this needs micromamba"
    micromamba create --quiet --yes --prefix "$WORK/$1" --channel conda-forge "${@:2}" >&2 || { rm -rf "${WORK:?}/$1"; die "cannot install ${*:2}"; }
}
conda compiler "gcc_impl_$platform=12" "sysroot_$platform=$GLIBC" patchelf
# The older release of each family, since a later library runs what was built for an earlier one.
conda openmpi --no-deps 'openmpi=4.1'
conda mpich --no-deps 'mpich=4.2'
tool=$WORK/compiler/bin/$machine-conda-linux-gnu

flags=()
for rocm in "${HIP_PATH:-${ROCM_PATH:-/opt/rocm}}" /usr; do
    [[ ${HIP:-} != no && -f $rocm/include/hip/hip_runtime_api.h ]] || continue
    export HIP_PATH=$rocm
    flags=(--features gpu/hip)
    break
done
((${#flags[@]})) || [[ ${HIP:-} != yes ]] || die "HIP's headers were not found"
((${#flags[@]})) || say "this build is without AMD GPUs"

# hip-sys asks the linker for HIP's runtime, which the programs load by themselves.
mkdir -p "$WORK/empty"
empty_library() { "$tool-gcc" -shared -nostdlib -x c /dev/null "-Wl,-soname,${1##*/}" -o "$1"; }
empty_library "$WORK/empty/libamdhip64.so"

unset MPI_PKG_CONFIG CRAY_MPICH_DIR
export CARGO_TARGET_DIR=$WORK/target "CARGO_TARGET_$(tr a-z- A-Z_ <<<"$target")_LINKER=$tool-gcc" "CC_${target//-/_}=$tool-gcc"
export RUSTFLAGS="-L $WORK/empty -C link-arg=-Wl,--allow-shlib-undefined"
profile=${PROFILE:-release}
export CARGO_PROFILE_DEV_OPT_LEVEL=0
built=$CARGO_TARGET_DIR/$target/${profile/dev/debug} bin=$WORK/bin
rm -rf "$bin"
for family in openmpi mpich; do
    export MPICC=$WORK/$family/mpicc
    cat >"$MPICC" <<END
#!/bin/sh
[ "\$1" = -show ] || exec "$tool-gcc" "-I$WORK/$family/include" "\$@"
echo "cc -I$WORK/$family/include -L$WORK/$family/lib -lmpi"
END
    chmod +x "$MPICC"
    cargo clean --quiet --profile "$profile" --target "$target" -p mpi-sys -p mpi
    cargo build --profile "$profile" --locked --target "$target" "${flags[@]}" --workspace --bins --exclude fuzz --exclude released >&2
    for program in "${PROGRAMS[@]}"; do
        [[ $program == shakedown ]] || install -D --strip "$built/$program" "$bin/builds/$family/$program"
    done
done
for program in shakedown getranks sparkler-plan choose; do install --strip "$built/$program" "$bin"; done
# It calls no MPI function, but is linked as its crate's MPI program is.
"$WORK/compiler/bin/patchelf" --remove-needed libmpi.so.12 "$bin/sparkler-plan"
for program in "$bin"/builds/mpich/*; do ln -s choose "$bin/${program##*/}"; done
# Where MPICH's library has another name, this stands for it, and the real one is preloaded.
empty_library "$bin/builds/mpich/libmpi.so.12"
# This also takes out the compiler's own folder.
# shellcheck disable=SC2016
find "$bin" -type f -exec "$WORK/compiler/bin/patchelf" --set-rpath '$ORIGIN' {} +

newest=$(find "$bin" -type f -exec "$tool-objdump" -p {} + | grep -o 'GLIBC_[0-9.]*' | sort -u -V | tail -n 1)
[[ $(printf '%s\n' "$newest" "GLIBC_$GLIBC" | sort -V | tail -n 1) == "GLIBC_$GLIBC" ]] || die "the programs need $newest"
echo "$bin"
