#!/usr/bin/env python3
"""Compares our figures with a bare C loop, NetPIPE, IMB and OSU on the same MPI, on two ranks of one node.

Each round launches every program once, ours between its peers, in a shuffled order. The table gives the median over the
rounds of ours divided by theirs, with its 95% interval by the sign test. Run scripts/build.sh first.
"""

import argparse
import math
import random
import re
import shutil
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from launch import compile_c, mpirun, ours

Figures = dict[str, float]
Contenders = dict[str, Callable[[], Figures]]
SIZES = ("0", "4096", "65536")
MOST_LATENCY, LEAST_RATE = 1.03, 0.97


def rows(text: str) -> list[list[str]]:
    return [line.split() for line in text.splitlines() if re.match(r"\s*\d", line)]


def bare(program: Path, group: str) -> Figures:
    return {line.split()[0]: float(line.split()[1]) for line in mpirun(program, group).splitlines()}


def netpipe(program: str, folder: Path) -> Figures:
    """NetPIPE sends no empty message, and reports the best of its trials."""
    figures = {}
    for size, repeats in (("4096", "5000"), ("65536", "1500")):
        mpirun(program, "-l", size, "-u", size, "-p", "0", "-n", repeats, "-o", folder / "netpipe")
        _, megabits, _ = rows((folder / "netpipe").read_text())[0]
        # Its time has too few digits, and its megabit is 2^20 bits.
        figures[size] = 8 * int(size) / (float(megabits) * 2**20) * 1e6
    return figures


def imb(program: Path, folder: Path, sizes: tuple[str, ...], *benchmarks: str) -> list[list[str]]:
    (folder / "sizes").write_text("\n".join(sizes) + "\n")
    return rows(mpirun(program, *benchmarks, "-msglen", folder / "sizes", "-iter", "100000,400", "-imb_barrier", "0"))


def imb_collectives(program: Path, folder: Path) -> Figures:
    barrier, allreduce = imb(program, folder, ("8",), "Barrier", "Allreduce")
    return {"barrier": float(barrier[2]), "allreduce": float(allreduce[3])}


def osu(folder: Path, name: str, *flags: str) -> float:
    program = next((path for path in folder.rglob(name) if path.is_file()), None)
    if program is None:
        raise SystemExit(f"{name} is not under {folder}")
    return float(rows(mpirun(program, *flags))[0][-1])


def groups(flags: argparse.Namespace, folder: Path) -> list[Contenders]:
    loop = compile_c("scripts/bench/bare.c", folder / "bare")

    def our_collectives() -> Figures:
        results = ours("collectives", "--operations barrier,allreduce --sizes 8 --time 0.2")["results"]
        return {found["params"]["operation"]: found["value"] for found in results if found["case"] == "MPI_COMM_WORLD"}

    def our_pingpong() -> Figures:
        return {str(found["params"]["size"]): found["value"] for found in ours("pingpong", "--time 0.1")["results"]}

    pingpong: Contenders = {"ours": our_pingpong, "C loop": lambda: bare(loop, "pingpong")}
    collectives: Contenders = {"ours": our_collectives, "C loop": lambda: bare(loop, "collectives")}
    rate: Contenders = {
        "ours": lambda: {"rate": ours("mmps", "--window 64 --time 0.1")["results"][0]["value"]},
        "C loop": lambda: bare(loop, "rate"),
    }
    if shutil.which(flags.netpipe):
        pingpong["NetPIPE"] = lambda: netpipe(flags.netpipe, folder)
    if flags.imb:
        pingpong["IMB"] = lambda: {row[0]: float(row[2]) for row in imb(flags.imb, folder, SIZES, "PingPong")}
        collectives["IMB"] = lambda: imb_collectives(flags.imb, folder)
    if flags.osu:
        # OSU's least message is one byte.
        runs = {"0": ("1:1", "100000"), "4096": ("4096:4096", "15000"), "65536": ("65536:65536", "5000")}
        pingpong["OSU"] = lambda: {s: osu(flags.osu, "osu_latency", "-m", m, "-i", i) for s, (m, i) in runs.items()}
        collectives["OSU"] = lambda: {
            "barrier": osu(flags.osu, "osu_barrier", "-i", "100000"),
            "allreduce": osu(flags.osu, "osu_allreduce", "-m", "8:8", "-i", "50000"),
        }
    return [pingpong, collectives, rate]


def median_interval(values: list[float]) -> tuple[float, float]:
    """The order statistics between which the median lies with a chance of 95% or more."""
    count, ordered = len(values), sorted(values)
    outside = max(k for k in range(count // 2) if sum(math.comb(count, i) for i in range(k + 1)) <= 0.025 * 2**count)
    return ordered[outside], ordered[-1 - outside]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=41, help="fixed beforehand; 6 or more")
    parser.add_argument("--netpipe", default="NPopenmpi", help="NetPIPE's program, used if it is found")
    parser.add_argument("--imb", type=Path, help="IMB-MPI1, built on this MPI")
    parser.add_argument("--osu", type=Path, help="a folder that holds the OSU programs, built on this MPI")
    flags = parser.parse_args()
    if flags.rounds < 6:
        parser.error("an interval needs 6 rounds or more")

    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        shuffler = random.Random(1)
        for contenders in groups(flags, Path(folder)) * flags.rounds:
            order = shuffler.sample([name for name in contenders if name != "ours"], len(contenders) - 1)
            order.insert((len(order) + shuffler.randrange(2)) // 2, "ours")
            for name in order:
                for figure, value in contenders[name]().items():
                    figures[figure][name].append(value)

    print("| figure | peer | ours | theirs | ours ÷ theirs | 95% interval | |\n|" + " --- |" * 7)
    misses = 0
    for figure in (*SIZES, "barrier", "allreduce", "rate"):
        own = figures[figure].pop("ours")
        title = (
            f"latency, {figure} B (µs)"
            if figure in SIZES
            else "messages (M/s)"
            if figure == "rate"
            else f"{figure} (µs)"
        )
        for name, theirs in sorted(figures[figure].items()):
            ratios = [a / b for a, b in zip(own, theirs, strict=True)]
            low, high = median_interval(ratios)
            missed = high < LEAST_RATE if figure == "rate" else low > MOST_LATENCY
            misses += missed
            medians = " | ".join(f"{statistics.median(values):.3f}" for values in (own, theirs, ratios))
            print(f"| {title} | {name} | {medians} | {low:.3f} to {high:.3f} | {'miss' if missed else ''} |")
    return int(misses > 0)


if __name__ == "__main__":
    raise SystemExit(main())
