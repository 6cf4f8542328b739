#!/usr/bin/env python3
"""Compares the twin of each common OSU test with a bare C loop and with OSU 7, on two ranks of one node.

Each round launches every program once, ours between its peers, in a shuffled order. The table gives the median over the
rounds of our time for a message divided by theirs, with its 95% interval by the sign test. Run scripts/build.sh first.
"""

import argparse
import math
import random
import re
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from launch import ROOT, compile_c, mpirun

MOST_RATIO = 1.03
WINDOW = 64


@dataclass
class Twin:
    """One of OSU's tests, with our command and the C loop that do the same."""

    osu: str
    ours: str
    loop: str
    # OSU's iterations at each size, which take about as long as the others' loops.
    iterations: dict[int, int]
    # What a pass of the C loop holds of the things that are timed.
    per_pass: int = 1
    osu_flags: str = ""


# With `-b multiple` OSU has a buffer for each receive of a window, as MPI requires.
TWINS = [
    Twin("osu_latency", "pingpong", "pingpong", {1: 100_000, 4096: 15_000, 65536: 4000}, 2),
    Twin("osu_bw", "bisection --window 64 --unidirectional", "one-way", {4096: 600, 65536: 100}, WINDOW, "-b multiple"),
    Twin("osu_bibw", "bisection --window 64", "both-ways", {4096: 500, 65536: 80}, 2 * WINDOW, "-b multiple"),
    Twin("osu_mbw_mr", "mmps --window 64 --unidirectional", "one-way", {8: 6000}, WINDOW, "-b multiple"),
    Twin("osu_put_latency", "onesided --operations put", "put", {8: 1_000_000, 65536: 20_000}),
    Twin("osu_get_latency", "onesided --operations get", "get", {8: 1_000_000, 65536: 20_000}),
    Twin("osu_allreduce", "collectives --world-only --operations allreduce", "allreduce", {8: 50_000}),
    Twin("osu_alltoall", "collectives --world-only --operations alltoall", "alltoall", {8: 50_000, 4096: 15_000}),
    Twin("osu_ibarrier", "collectives --world-only --operations barrier --nonblocking", "ibarrier", {0: 30_000}),
]


def rows(text: str) -> list[list[float]]:
    return [[float(cell) for cell in re.split(r"[ ,]+", line.strip())] for line in re.findall(r"(?m)^ *\d.*", text)]


def our_times(twin: Twin) -> list[float]:
    """Microseconds for each message or operation, at each size."""
    program, *flags = twin.ours.split()
    sizes = ",".join(map(str, twin.iterations))
    text = mpirun(ROOT / program, *flags, "--sizes", sizes, "--time", "0.12", "--format", "csv")
    if "GB/s" in text:
        return [size / rate / 1e3 for size, rate, *_ in rows(text)]
    if "Mmsg/s" in text:
        return [1 / row[1] for row in rows(text)]
    return [row[1] for row in rows(text)]


def bare_times(twin: Twin, program: Path) -> list[float]:
    return [time / twin.per_pass for _, time in rows(mpirun(program, twin.loop, *map(str, twin.iterations)))]


def osu_times(twin: Twin, folder: Path) -> list[float]:
    program = next((path for path in folder.rglob(twin.osu) if path.is_file()), None)
    if program is None:
        raise SystemExit(f"{twin.osu} is not under {folder}")
    times = []
    for size, iterations in twin.iterations.items():
        flags = ["-i", str(iterations), "-x", str(iterations // 5), *twin.osu_flags.split()]
        if size == 0:
            # The columns are the overall time, the computation, the bare operation and the overlap.
            times.append(rows(mpirun(program, *flags))[0][2])
            continue
        text = mpirun(program, "-m", f"{size}:{size}", *flags)
        figure = rows(text)[0][1]
        times.append(size / figure if "MB/s" in text else figure)
    return times


def median_interval(values: list[float]) -> tuple[float, float]:
    """The order statistics between which the median lies with a chance of 95% or more."""
    count, ordered = len(values), sorted(values)
    outside = max(k for k in range(count // 2) if sum(math.comb(count, i) for i in range(k + 1)) <= 0.025 * 2**count)
    return ordered[outside], ordered[-1 - outside]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=41, help="fixed beforehand; 6 or more")
    parser.add_argument("--osu", type=Path, help="a folder that holds the OSU programs, built on this MPI")
    parser.add_argument("--only", default="", help="a pattern for the names of the OSU tests to compare")
    flags = parser.parse_args()
    if flags.rounds < 6:
        parser.error("an interval needs 6 rounds or more")

    print("| test | bytes | ours, µs | peer | ours ÷ theirs | |\n|" + " --- |" * 6)
    shuffler = random.Random(1)
    misses = 0
    with tempfile.TemporaryDirectory() as folder:
        loop = compile_c("scripts/bench/bare.c", Path(folder) / "bare")
        peers: dict[str, Callable[[Twin], list[float]]] = {"C loop": lambda twin: bare_times(twin, loop)}
        if flags.osu:
            peers["OSU"] = lambda twin: osu_times(twin, flags.osu)
        for twin in TWINS:
            if not re.search(flags.only, twin.osu):
                continue
            times: dict[str, list[list[float]]] = defaultdict(list)
            for _ in range(flags.rounds):
                order = shuffler.sample(list(peers), len(peers))
                order.insert((len(order) + shuffler.randrange(2)) // 2, "ours")
                for name in order:
                    times[name].append(peers.get(name, our_times)(twin))
            for index, size in enumerate(twin.iterations):
                own = [launch[index] for launch in times["ours"]]
                for name in peers:
                    ratios = [ours / theirs[index] for ours, theirs in zip(own, times[name], strict=True)]
                    low, high = median_interval(ratios)
                    misses += low > MOST_RATIO
                    ratio = f"{statistics.median(ratios):.2f} ({low:.2f}–{high:.2f})"
                    verdict = "miss" if low > MOST_RATIO else ""
                    row = f"| {twin.osu} | {size} | {statistics.median(own):.3f} | {name} | {ratio} | {verdict} |"
                    print(row, flush=True)
    return int(misses > 0)


if __name__ == "__main__":
    raise SystemExit(main())
