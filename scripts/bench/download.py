#!/usr/bin/env python3
"""Compares the latency of the tarball for any site with that of a build from source, on two ranks of one node.

Each round launches both, in a shuffled order. The table gives the median over the rounds of the tarball's figure divided
by the other's, with its 95% interval by the sign test. Run scripts/build.sh first.
"""

import argparse
import random
import statistics
from collections import defaultdict
from pathlib import Path

from compare import median_interval
from launch import ours

MOST_RATIO = 1.02


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unpacked", type=Path, help="the tarball's folder")
    parser.add_argument("--rounds", type=int, default=101, help="fixed beforehand; 6 or more")
    flags = parser.parse_args()
    if flags.rounds < 6:
        parser.error("an interval needs 6 rounds or more")

    native, download = "pingpong", str(flags.unpacked.resolve() / "bin/pingpong")
    latencies: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    shuffler = random.Random(1)
    for _ in range(flags.rounds):
        for program in shuffler.sample([native, download], 2):
            for figure in ours(program, "--time 0.1")["results"]:
                latencies[figure["params"]["size"]][program].append(figure["value"])

    print("| bytes | tarball (µs) | from source (µs) | ratio | 95% interval | |\n|" + " --- |" * 6)
    misses = 0
    for size, by_program in sorted(latencies.items()):
        ratios = [a / b for a, b in zip(by_program[download], by_program[native], strict=True)]
        low, high = median_interval(ratios)
        missed = low > MOST_RATIO
        misses += missed
        columns = (by_program[download], by_program[native], ratios)
        medians = " | ".join(f"{statistics.median(values):.3f}" for values in columns)
        print(f"| {size} | {medians} | {low:.3f} to {high:.3f} | {'miss' if missed else ''} |")
    return int(misses > 0)


if __name__ == "__main__":
    raise SystemExit(main())
