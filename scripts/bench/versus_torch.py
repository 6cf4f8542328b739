#!/usr/bin/env python3
"""Holds our figures against bare PyTorch loops, in alternating runs: a model's step, and on a GPU its GEMMs and copies.

Run it in an environment that has PyTorch, after scripts/build.sh.
"""

import argparse
import multiprocessing
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

ON_GPU = torch.cuda.is_available()
DEVICE = "cuda" if ON_GPU else "cpu"
SIDE, BYTES = 8192, 1 << 28


def seconds(work: Callable[[], object], warmup: int, steps: int, waits_for_each: bool = False) -> float:
    wait = torch.cuda.synchronize if ON_GPU else lambda: None
    for number in range(-warmup, steps):
        if number == 0:
            wait()
            start = time.perf_counter()
        work()
        if waits_for_each:
            wait()
    wait()
    return (time.perf_counter() - start) / steps


def step_rate() -> float:
    """Samples a second of an LSTM's training, which needs nothing beyond PyTorch."""
    body, head = torch.nn.LSTM(256, 256, 2, batch_first=True).to(DEVICE), torch.nn.Linear(256, 100).to(DEVICE)
    weights = [*body.parameters(), *head.parameters()]
    optimizer = torch.optim.SGD(weights, lr=1e-5, momentum=0.9, weight_decay=1e-4, nesterov=True)
    batch, target = torch.randn(32, 64, 256), torch.randint(100, (32,), device=DEVICE)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(head(body(batch.to(DEVICE))[0][:, -1]), target).backward()
        optimizer.step()

    return 32 / seconds(step, 5, 30, waits_for_each=True)


def fresh_step_rate() -> float:
    """The same in a new process, as ours is, so that neither side inherits a grown heap or tuned kernels."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(step_rate)


def gemm_rate(dtype: Any) -> float:
    a, b = (2 * torch.rand(SIDE, SIDE, device=DEVICE, dtype=dtype) - 1 for _ in range(2))
    return 2 * SIDE**3 / seconds(lambda: a @ b.T, 20, 50) / 1e12


def copy_rate(source: str, target: str) -> float:
    a, b = (torch.ones(BYTES, dtype=torch.uint8, device=place, pin_memory=place == "cpu") for place in (source, target))
    return (1 + (source == target)) * BYTES / seconds(lambda: b.copy_(a, non_blocking=True), 2, 40) / 1e9


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shakedown", type=Path, default=Path(__file__).resolve().parents[2] / "shakedown")
    parser.add_argument("--rounds", type=int, default=9)
    flags = parser.parse_args()

    def ours(arguments: str, metric: str) -> float:
        command = [flags.shakedown, "benchmark", "run", *arguments.split()]
        lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith(metric))

    model = (
        "model-benchmarks --model lstm hidden_size=256 num_layers=2 seq_len=64 num_warmup=5 num_steps=30 num_workers=0"
    )
    model += f" sample_count=32 precision=float32 no_gpu={not ON_GPU}"
    cases = {"fp32_train_throughput": (model, fresh_step_rate)}
    if ON_GPU:
        gemm = f"{'hip' if torch.version.hip else 'cu'}blaslt-gemm shapes={SIDE},{SIDE},{SIDE} in_types="
        cases["fp16_"] = (gemm + "fp16", lambda: gemm_rate(torch.float16))
        cases["bf16_"] = (gemm + "bf16", lambda: gemm_rate(torch.bfloat16))
        torch.backends.cuda.matmul.allow_tf32 = not torch.version.hip
        cases["fp32_"] = (gemm + "fp32", lambda: gemm_rate(torch.float32))
        cases["h2d_bw"] = ("mem-bw mem_type=htod", lambda: copy_rate("cpu", "cuda"))
        cases["d2h_bw"] = ("mem-bw mem_type=dtoh", lambda: copy_rate("cuda", "cpu"))
        cases["d2d_bw"] = ("mem-bw mem_type=dtod", lambda: copy_rate("cuda", "cuda"))
    medians = []
    for metric, (arguments, theirs) in cases.items():
        ratios = sorted(ours(arguments, metric) / theirs() for _ in range(flags.rounds))
        medians.append(statistics.median(ratios))
        print(
            f"{metric:22} ours / PyTorch's: median {medians[-1]:.3f}, from {ratios[0]:.3f} to {ratios[-1]:.3f}",
            flush=True,
        )
    return int(min(medians) < 0.97)


if __name__ == "__main__":
    raise SystemExit(main())
