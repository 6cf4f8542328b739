"""Times PyTorch's products, alone and beside collectives: products.py matmul|overlap SETTINGS-JSON REPORT-FILE."""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path
from typing import Any

from worker import Settings, UnavailableError, report_cases

# SuperBench's step of the overlap benchmark has this many allreduces.
ALLREDUCES_IN_A_STEP = 100


def wait(device: Any) -> None:
    import torch

    if device.type == "cuda":
        torch.cuda.synchronize()


def processes() -> int:
    """The number of processes that work together."""
    import torch.distributed as dist

    if not dist.is_initialized():
        raise UnavailableError("it needs the mode torch.distributed")
    return int(dist.get_world_size())


def time_matmul(mode: str, settings: Settings, device: Any) -> list[float]:
    """The milliseconds of a product of ones. Of a shared one, only rank 0 gets them: the slowest rank's mean."""
    import torch
    import torch.distributed as dist

    ranks = 1 if mode == "nosharding" else processes()
    rows = settings["n"] // ranks if mode == "allgather" else settings["n"]
    terms = settings["k"] // ranks if mode == "allreduce" else settings["k"]
    if rows == 0 or terms == 0:
        raise UnavailableError(f"the product is too small to share among {ranks} processes")
    left = torch.ones(rows, terms, device=device)
    right = torch.ones(terms, settings["m"], device=device)
    shares = [torch.zeros(rows, settings["m"], device=device) for _ in range(ranks if mode == "allgather" else 0)]

    times = []
    for _ in range(settings["num_warmup"] + settings["num_steps"]):
        start = time.perf_counter()
        result = torch.matmul(left, right)
        wait(device)
        if mode == "allreduce":
            dist.all_reduce(result)
        elif mode == "allgather":
            dist.all_gather(shares, result)
            result = torch.cat(shares, 0)
        wait(device)
        times.append(1e3 * (time.perf_counter() - start))
    times = times[settings["num_warmup"] :]

    expected = terms * ranks if mode == "allreduce" else terms
    if not bool((result == expected).all()):
        raise ArithmeticError(f"wrong result on {device}: not every entry is {expected}")
    if mode == "nosharding":
        return times
    slowest = torch.tensor([sum(times) / len(times)], dtype=torch.float64, device=device)
    dist.all_reduce(slowest, dist.ReduceOp.MAX)
    return list(slowest.tolist()) if dist.get_rank() == 0 else []


def time_overlap(kernel: str, settings: Settings, device: Any) -> list[float]:
    """The mean milliseconds of a step, in which allreduces run beside this rank's kernels."""
    import torch
    import torch.distributed as dist

    ranks = processes()
    lefts = [torch.randn(settings["m"], settings["k"], device=device) for _ in range(settings["ratio"])]
    right = torch.randn(settings["k"], settings["n"], device=device)
    message = torch.randn(settings["p"], settings["q"], device=device)

    def run(steps: int) -> None:
        for _ in range(steps * ALLREDUCES_IN_A_STEP):
            pending = dist.all_reduce(message, async_op=True)
            for left in lefts:
                if kernel == "mul":
                    left.mul(left)
                else:
                    left.matmul(right)
            # A GPU's allreduces keep their order by themselves. gloo's would share the message.
            if device.type != "cuda":
                pending.wait()
        wait(device)

    run(settings["num_warmup"])
    start = time.perf_counter()
    run(settings["num_steps"])
    milliseconds = 1e3 * (time.perf_counter() - start) / settings["num_steps"]

    # The timed sums overflow, so one more is checked.
    dist.all_reduce(message.fill_(1))
    if not bool((message == ranks).all()):
        raise ArithmeticError(f"wrong result on {device}: a sum of ones is not {ranks}")
    return [milliseconds]


def main(subject: str, settings: Settings, path: Path) -> None:
    measure = time_matmul if subject == "matmul" else time_overlap
    cases = [{"name": name} for name in settings["mode" if subject == "matmul" else "kernel"]]
    report_cases(settings, cases, lambda case, device: measure(case["name"], settings, device), path)


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]), Path(sys.argv[3]))
