#!/usr/bin/env python3
"""Compares hpl with netlib's HPL and with DGEMM, or cpu-gemm with bare calls, on two cores and OpenBLAS.

netlib's runs within Debian's hpcc, at the best of several settings, which a first pass finds at N = 8000. Each round then
launches every program once, in a shuffled order. Run scripts/build.sh first.
"""

import argparse
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from compare import median_interval
from launch import ROOT, compile_c, mpirun, ours

Contenders = dict[str, Callable[[], float]]


class Setting(NamedTuple):
    nb: int
    p: int = 1
    q: int = 2
    depth: int = 1


SETTINGS = [Setting(128), Setting(192), Setting(256), Setting(192, depth=0), Setting(192, p=2, q=1)]


def hpcc_input(n: int, setting: Setting) -> str:
    problem = [1, n, 1, setting.nb, 0, 1, setting.p, setting.q, 16.0]
    algorithm = [1, 2, 1, 4, 1, 2, 1, 1, 1, 1, 1, setting.depth, 2, 64, 0, 0, 1, 8]
    return "\n".join(map(str, ["#", "#", "out", 8, *problem, *algorithm, "#", 0, 100, 0, 40])) + "\n"


def netlib(n: int, setting: Setting, folder: Path) -> float:
    """hpcc sizes its other tests by its input, and reads that again for HPL, which comes last."""
    source, output = folder / "hpccinf.txt", folder / "hpccoutf.txt"
    source.write_text(hpcc_input(800, setting))
    output.write_text("")
    with ThreadPoolExecutor() as pool:
        job = pool.submit(mpirun, "--wdir", folder, "env", "OPENBLAS_NUM_THREADS=1", "hpcc")
        while not job.done() and "Begin of MPIRandomAccess" not in output.read_text():
            time.sleep(0.005)
        source.write_text(hpcc_input(n, setting))
        job.result()
    found = re.search(rf"^WR\w+ +{n} .* (\S+)$", output.read_text(), re.MULTILINE)
    if found is None or "PASSED" not in output.read_text()[found.end() :]:
        raise SystemExit("hpcc gave no rate")
    return float(found[1])


def cpu_gemm() -> float:
    command = [str(ROOT / "shakedown"), "benchmark", "run", "cpu-gemm", "duration=1", "cores=[0,1]"]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[1])


def contenders(n: int | None, folder: Path) -> Contenders:
    gemm = compile_c("scripts/bench/gemm.c", folder / "gemm", "-Wl,--no-as-needed", "-l:libopenblas.so.0")
    if n is None:
        return {"ours": cpu_gemm, "bare calls": lambda: float(mpirun(gemm, "1536", "1"))}
    rates = {setting: netlib(8000, setting, folder) for setting in SETTINGS}
    print(rates)
    best = max(rates, key=lambda setting: rates[setting])
    return {
        "ours": lambda: float(ours("hpl", f"--n {n}")["results"][0]["value"]),
        "netlib": lambda: netlib(n, best, folder),
        "DGEMM": lambda: float(mpirun(gemm, "3000", "2")),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, help="hpl's size; without it, cpu-gemm is compared")
    parser.add_argument("--rounds", type=int, default=9, help="fixed beforehand; an interval needs 6")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        programs = contenders(flags.n, Path(folder))
        rates: dict[str, list[float]] = {name: [] for name in programs}
        shuffler = random.Random(1)
        for _ in range(flags.rounds):
            for name in shuffler.sample(list(programs), len(programs)):
                rates[name].append(programs[name]())

    own = rates.pop("ours")
    print(f"ours: {statistics.median(own):.1f} Gflop/s")
    for name, theirs in rates.items():
        ratios = [a / b for a, b in zip(own, theirs, strict=True)]
        low, high = median_interval(ratios) if flags.rounds >= 6 else (min(ratios), max(ratios))
        ratio = statistics.median(ratios)
        print(f"{name}: {statistics.median(theirs):.1f} Gflop/s; ours over it {ratio:.3f} ({low:.3f} to {high:.3f})")


if __name__ == "__main__":
    main()
