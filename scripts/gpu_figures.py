#!/usr/bin/env python3
"""Runs every GPU benchmark briefly on all of an NVIDIA node's GPUs, and fails if a figure that they must give is missing.

It prints each rate beside the vendor's peak. gpu-check.sh runs it.
"""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

# NVIDIA's peaks without sparsity, in 10¹² operations a second, for the first of these words that is in a GPU's name.
TYPES = ("fp64", "fp32", "fp64_tc", "tf32_tc", "fp16_tc", "int8_tc", "fp8", "fp4")
HOPPER_SXM = (34, 67, 67, 494, 989, 1979, 1979, 0)
PEAKS = {
    "V100-SXM2": (7.8, 15.7, 0, 0, 125, 0, 0, 0),
    "A100": (9.7, 19.5, 19.5, 156, 312, 624, 0, 0),
    "H100 PCIe": (26, 51, 51, 378, 756, 1513, 1513, 0),
    " NVL": (30, 60, 60, 417, 835, 1671, 1671, 0),
    "H100": HOPPER_SXM,
    "H200": HOPPER_SXM,
    "GB200": (40, 80, 40, 1250, 2500, 5000, 5000, 10000),
    "B200": (37, 75, 37, 1100, 2250, 4500, 4500, 9000),
}
# The least compute capability for each of gemm-flops's precisions, with its row of the peaks.
PRECISIONS = {
    "fp64": (0, "fp64"),
    "fp32": (0, "fp32"),
    "fp16": (0, ""),
    "fp16_tc": (70, "fp16_tc"),
    "int8_tc": (75, "int8_tc"),
    "tf32_tc": (80, "tf32_tc"),
    "bf16_tc": (80, "fp16_tc"),
}
WITH_FP64_TENSOR_CORES = (80, 90, 100)
# The same for cublaslt-gemm's types. Its fp32 is TF32.
IN_TYPES = {
    "fp64": (0, "fp64_tc"),
    "fp16": (0, "fp16_tc"),
    "int8": (75, "int8_tc"),
    "fp32": (80, "tf32_tc"),
    "bf16": (80, "fp16_tc"),
    "fp8e4m3": (89, "fp8"),
    "fp8e5m2": (89, "fp8"),
    "fp4e2m1": (100, "fp4"),
}
SGEMM = {"name": "cublasSgemm", "m": 8, "n": 4, "k": 16, "transa": 1, "transb": 0}


class Plan:
    """A config for so many GPUs, and the names of the figures that it must give."""

    def __init__(self, gpus: int, capability: int, is_small: bool) -> None:
        self.gpus = gpus
        self.capability = capability
        self.is_small = is_small
        self.side = 32 if is_small else 4096
        self.size = 4096 if is_small else 1 << 28
        self.benchmarks: dict[str, Any] = {}
        # Each figure's row of the peaks, and what turns it into that row's unit.
        self.figures: dict[str, tuple[str, float]] = {}

    def add(self, key: str, parameters: dict[str, Any], names: list[str], on_each_gpu: bool = False) -> None:
        self.benchmarks[key] = {"parameters": parameters}
        if on_each_gpu:
            self.benchmarks[key]["modes"] = [{"name": "local", "proc_num": self.gpus}]
        for name in names:
            self.expect(key, name)

    def expect(self, key: str, name: str, peak: str = "", scale: float = 1.0) -> None:
        has_ranks = "modes" in self.benchmarks[key] and self.gpus > 1
        for suffix in [f":{rank}" for rank in range(self.gpus)] if has_ranks else [""]:
            self.figures[f"{key}/{name}{suffix}"] = (peak, scale)

    def add_products(self) -> None:
        side = self.side
        self.add("gemm-flops", {"m": 2 * side, "n": 2 * side, "k": 2 * side}, [], on_each_gpu=True)
        for name, (least, peak) in PRECISIONS.items():
            if self.capability >= least:
                self.expect("gemm-flops", f"{name}_iops" if name == "int8_tc" else f"{name}_flops", peak, 1e-3)
        if self.capability in WITH_FP64_TENSOR_CORES:
            self.expect("gemm-flops", "fp64_tc_flops", "fp64_tc", 1e-3)

        shapes = {"shapes": [f"{side},{side},{side}"], "batch": "1:2", "in_types": list(IN_TYPES)}
        self.add("cublaslt-gemm", {**shapes, "enable_autotune": not self.is_small}, [])
        for name, (least, peak) in IN_TYPES.items():
            if self.capability >= least:
                for batch in (1, 2):
                    self.expect("cublaslt-gemm", f"{name}_{batch}_{side}_{side}_{side}_flops", peak)

        calls: dict[str, Any] = {"num_warmup": 10, "num_steps": 2, "num_in_step": 20}
        name = "name_cublassgemm_k_1024_m_1024_n_7168_transa_1_transb_0_time"
        if self.is_small:
            calls["config_json_str"] = [json.dumps(SGEMM)]
            name = "name_cublassgemm_k_16_m_8_n_4_transa_1_transb_0_time"
        self.add("cublas-function", calls, [name])

        burn = {"time": 1 if self.is_small else 4, "size": 2 * side}
        for key, switch, peak in (("gpu-burn", "tensor_core", "fp16_tc"), ("gpu-burn:doubles", "doubles", "fp64")):
            self.add(key, {**burn, switch: True}, [])
            for gpu in range(self.gpus):
                self.expect(key, f"gpu_{gpu}_flops", peak, 1e-3)

    def add_copies(self) -> None:
        every = range(self.gpus)
        self.add("kernel-launch", {"num_steps": 50 * self.side, "interval": 0}, ["event_time", "wall_time"])
        self.add("mem-bw", {"size": self.size}, ["h2d_bw", "d2h_bw", "d2d_bw"], on_each_gpu=True)
        loops = {"size": 4 * self.size, "num_warm_up": 1, "num_loops": 5}
        triads = [f"STREAM_TRIAD_double_gpu_{gpu}_buffer_{4 * self.size}_block_128" for gpu in every]
        self.add("gpu-stream", loops, [f"{stem}_{end}" for stem in triads for end in ("bw", "ratio")])
        loops = {**loops, "size": self.size}
        names = [f"gpu{gpu}_to_gpu{gpu}_by_sm_bw" for gpu in every]
        if self.gpus > 1:
            names += [f"gpu{gpu}_to_gpu{(gpu + 1) % self.gpus}_write_by_dma_bw" for gpu in every]
            names.append("gpu_all_to_gpu_all_write_by_sm_bw")
        self.add("gpu-copy-bw", loops, names)
        self.add("gpu-copy-bw:both", {**loops, "bidirectional": True}, ["gpu0_and_gpu0_by_dma_bw"])

    def add_collectives(self) -> None:
        # Each rank's share is a whole number of 16 bytes.
        size = self.size // (16 * self.gpus) * 16 * self.gpus
        rate = "busbw" if self.gpus > 1 else "algbw"
        for operation, extra in (
            ("allreduce", {"graph_iters": 2}),
            ("alltoall", {"data_type": "half"}),
            ("allgather", {"in_place": True}),
        ):
            sizes = {"minbytes": str(size), "maxbytes": str(size), "ngpus": self.gpus, "deadline": 30}
            self.add(f"nccl-bw:{operation}", {"operation": operation, **sizes, **extra}, [f"{operation}_{size}_{rate}"])
        layers: dict[str, Any] = {"num_layers": 2, "num_steps": 20, "precision": "float16", "use_cuda_graph": True}
        if self.is_small:
            layers.update(batch_size=8, input_size=16, hidden_size=16)
        self.add("dist-inference", {**layers, "deadline": 30}, ["step_times"])
        self.benchmarks["dist-inference"]["modes"] = [{"name": "mpi", "proc_num": self.gpus}]

    def add_pytorch(self) -> None:
        """These need Python packages, so their figures are welcome and not required."""
        together = [{"name": "torch.distributed", "node_num": 1, "proc_num": self.gpus}]
        steps = {"num_warmup": 2, "num_steps": 8}
        data = {"batch_size": 8, "sample_count": 32, "seq_len": 128, "num_workers": 0}
        kinds = {"precision": ["float32", "float16", "bfloat16", "fp8_hybrid"], "model_action": ["train", "inference"]}
        models = {"models": ["resnet18", "bert-base"], "parameters": {**steps, **data, **kinds}}
        self.benchmarks["model-benchmarks"] = {**models, "modes": together}
        self.benchmarks["sharding-matmul"] = {"parameters": steps, "modes": together}
        self.benchmarks["computation-communication-overlap"] = {"parameters": steps, "modes": together}
        self.benchmarks["ort-inference"] = {"parameters": {**steps, "pytorch_models": ["resnet18"]}}


def find_gpus(shakedown: Path, folder: Path) -> list[dict[str, Any]]:
    record = folder / "gpus.json"
    probe = [str(shakedown), "benchmark", "run", "gpu-stream", "size=64", "num_loops=1", f"--json={record}"]
    done = subprocess.run(probe, capture_output=True, text=True, check=False)
    gpus: list[dict[str, Any]] = json.loads(record.read_text()).get("gpus", []) if record.exists() else []
    if not gpus:
        raise SystemExit(f"FAILED no GPU could be used: {done.stdout}{done.stderr}")
    return gpus


def judge(plan: Plan, found: dict[str, Any], model: str) -> int:
    """Prints each figure that is expected, and returns the number that are missing."""
    row = next((peaks for word, peaks in PEAKS.items() if word in model), None)
    peaks = dict(zip(TYPES, row, strict=True)) if row else {}
    if not peaks:
        print(f"no peaks are known for {model}")
    missing = 0
    for name, (kind, scale) in plan.figures.items():
        if name not in found:
            print(f"FAILED {name} is missing; compute capability {plan.capability / 10} must give it")
            missing += 1
        elif peaks.get(kind):
            rate = found[name] * scale
            print(f"{name:<72} {rate:10.1f} of a peak of {peaks[kind]} T/s: {rate / peaks[kind]:.0%}")
        else:
            print(f"{name:<72} {found[name]:10.4g}")
    return missing


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shakedown", type=Path, help="the program")
    parser.add_argument("folder", type=Path, help="for the config and the results; it must hold no earlier ones")
    parser.add_argument("--small", action="store_true", help="shrink every run, for the tests' stand-in")
    flags = parser.parse_args()

    gpus = find_gpus(flags.shakedown, flags.folder)
    major, minor = gpus[0]["capability"]
    plan = Plan(len(gpus), 10 * major + minor, flags.small)
    print(f"{len(gpus)} of {gpus[0]['name']}, compute capability {major}.{minor}", flush=True)
    plan.add_products()
    plan.add_copies()
    plan.add_collectives()
    if not flags.small:
        plan.add_pytorch()

    # JSON is also YAML.
    config = flags.folder / "config.yaml"
    monitor = {"enable": True, "sample_duration": 1}
    config.write_text(json.dumps({"superbench": {"monitor": monitor, "benchmarks": plan.benchmarks}}, indent=1))
    results = flags.folder / "suite"
    run = subprocess.run([flags.shakedown, "run", "-c", config, "--output-dir", results, "--rechecks=0"], check=False)
    summary = results / "results-summary.jsonl"
    found = json.loads(summary.read_text().splitlines()[0]) if summary.exists() else {}
    return int(judge(plan, found, gpus[0]["name"]) > 0 or run.returncode != 0)


if __name__ == "__main__":
    raise SystemExit(main())
