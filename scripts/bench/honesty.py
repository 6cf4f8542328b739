#!/usr/bin/env python3
"""Tries the statistics on real runs: the collectives' verdict, the intervals' coverage, and the time to a steady figure.

Run scripts/build.sh first.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from launch import compile_c, ours


def verdicts(runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        faults = compile_c("tests/faults.c", Path(folder) / "faults.so", "-shared", "-fPIC")
        slowed = ("env", f"LD_PRELOAD={faults}", "FAULT=slow-copy", "SLOWDOWN=1.1")
        for title, before in (("a healthy machine", ()), ("the copy's barrier slowed by 10%", slowed)):
            failed = sum(ours("collectives", "", before)["acceptance"]["verdict"] == "fail" for _ in range(runs))
            print(f"{title}: acceptance failed in {failed} of {runs} runs", flush=True)


def coverage(runs: int) -> None:
    """The true mean is not known, so two figures from one launch are held against each other."""
    agreed, between, pairs = 0, 0, []
    for _ in range(runs):
        # These sizes differ by a byte, and take the same path through MPI.
        results = ours("pingpong", "--sizes 1000,1001,65535,65534")["results"]
        pairs.append((results[:2], results[2:]))

    def agree(a: dict[str, float], b: dict[str, float], widths: list[float]) -> bool:
        return bool(abs(a["value"] - b["value"]) <= (widths[0] ** 2 + widths[1] ** 2) ** 0.5)

    for launch, following in zip(pairs, pairs[1:] + pairs[:1], strict=True):
        for (a, b), (c, _) in zip(launch, following, strict=True):
            widths = [(found["stats"]["ci95"][1] - found["stats"]["ci95"][0]) / 2 for found in (a, b, c)]
            agreed += agree(a, b, widths[:2])
            between += agree(a, c, widths[::2])
    print(f"figures within their joint interval: {agreed} of {2 * runs} in one launch, {between} between launches")


def pace(runs: int) -> None:
    def seconds(flags: str) -> tuple[float, int]:
        start = time.monotonic()
        results = ours("pingpong", flags)["results"]
        return time.monotonic() - start, sum(found["stats"]["steady"] for found in results)

    ratios, steady_ratios, steady = [], [], 0
    for _ in range(runs):
        start_up, _ = seconds("--iterations 1 --warmup 0")
        (default, settled), (fixed, _) = seconds(""), seconds("--iterations 150000 --warmup 150000")
        ratios.append((default - start_up) / (fixed - start_up))
        steady_ratios += ratios[-1:] * (settled == 3)
        steady += settled
    print(f"default pingpong over ALCF's counts: median {statistics.median(ratios):.2f}, least {min(ratios):.2f}")
    print(f"steady figures: {steady} of {3 * runs}; runs with all steady: {[round(r, 2) for r in steady_ratios]}")


if __name__ == "__main__":
    checks = {"verdicts": verdicts, "coverage": coverage, "pace": pace}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--runs", type=int, default=20)
    flags = parser.parse_args()
    checks[flags.check](flags.runs)
