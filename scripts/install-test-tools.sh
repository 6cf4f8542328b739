#!/bin/bash
# Installs what the tests need beyond the build, on Debian or Ubuntu. A test whose tool is missing says SKIPPED.
# Whatever is not a system package goes in target/test-tools.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
readonly TOOLS=$ROOT/target/test-tools
mkdir -p "$TOOLS"

cross=()
[[ $(uname -m) != x86_64 ]] || cross=(qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-system-x86 busybox-static cpio kmod ibverbs-providers numactl)
if have apt-get; then
    apt_install g++ python3-pip python3-venv iproute2 graphviz libamdhip64-dev mpich libmpich-dev \
        chromium environment-modules openssh-server openssh-client fio perftest ibsim-utils opensm infiniband-diags slurmctld slurmd slurm-client munge libpmix-dev libpmi2-0 libopenblas0-pthread hpcc lammps e2fsprogs "${cross[@]}" || say "some system packages are missing"
fi

# NVIDIA's headers, and NVRTC.
cuda() {
    local wheels=$TOOLS/wheels
    python3 -m pip install --quiet --disable-pip-version-check --root-user-action=ignore --no-deps --no-cache-dir --target "$wheels" \
        'nvidia-cuda-nvrtc==13.*' 'nvidia-cuda-runtime==13.*' 'nvidia-cuda-crt==13.*' 'nvidia-cublas==13.*' \
        'nvidia-cuda-cccl==13.*' nvidia-nccl-cu13 || return
    mv "$wheels/nvidia/nccl/include/nccl.h" "$wheels/nvidia/cu13/include"
    rm "$wheels"/nvidia/cu13/lib/lib*blas*
    mv "$wheels/nvidia/cu13/lib" "$wheels/nvidia/cu13/lib64"
    mv "$wheels/nvidia/cu13" "$TOOLS/cuda"
    rm -r "$wheels"
}
[[ -d $TOOLS/cuda ]] || cuda || say "no CUDA headers"

# pip NAME PACKAGE...: an environment of PyPI's packages.
pip() {
    [[ -d $TOOLS/$1 ]] && return
    python3 -m venv "$TOOLS/$1" && "$TOOLS/$1/bin/pip" install --quiet --disable-pip-version-check --no-cache-dir "${@:2}" && return
    rm -rf "${TOOLS:?}/$1"
    say "no $1 tools"
}
pip ansible ansible-core

# conda NAME PACKAGE...: an environment of conda-forge's packages.
conda() {
    [[ -d $TOOLS/$1 ]] && return
    have micromamba || { say "no $1 tools: they need micromamba"; return; }
    micromamba create --quiet --yes --prefix "$TOOLS/$1" --channel conda-forge "${@:2}" >/dev/null || rm -rf "${TOOLS:?}/$1"
}
[[ $(uname -m) != x86_64 ]] || conda rocm hip-runtime-amd=6.3.3

# NVIDIA's disassembler.
conda disassembler cuda-nvdisasm cuda-cuobjdump

# PyTorch and ONNX Runtime, without the several gigabytes of GPU libraries that PyPI's has.
[[ -n $(compgen -G "$TOOLS/torch/lib/python3*/site-packages/onnxruntime") ]] || rm -rf "${TOOLS:?}/torch"
conda torch python=3.12 pytorch-cpu 'torchvision=*=cpu*' transformers onnx 'onnxruntime=*=*cpu' 'libblas=*=*openblas'

# A Rust with Arm's standard library, for the NEON kernel. The two must be of one version.
[[ $(uname -m) != x86_64 ]] || conda arm --no-deps rust=1.94.0 rust-std-{x86_64,aarch64}-unknown-linux-gnu=1.94.0
