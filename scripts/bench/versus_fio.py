#!/usr/bin/env python3
"""Compares filesystem's write and read with fio's, on two processes with a file each and direct transfers of 2 MiB.

Both make new files and flush them. fio does not check what it reads. Run scripts/build.sh first.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile

from compare import median_interval
from launch import ours

CASES = ("write", "read")


def filesystem(directory: str, transfers: int) -> list[float]:
    record = ours("filesystem", f"--directory {directory} --cases own --io direct --iterations {transfers}")
    return [float(figure["value"]) for figure in record["results"] if figure["metric"] == "bandwidth"]


def fio(directory: str, transfers: int) -> list[float]:
    flags = f"--name=job --numjobs=2 --bs=2M --size={2 * transfers}M --direct=1 --ioengine=psync --group_reporting"
    flags += " --fallocate=none --end_fsync=1 --refill_buffers=0 --output-format=json"
    rates = []
    with tempfile.TemporaryDirectory(dir=directory) as folder:
        for case in CASES:
            output = subprocess.run(
                ["fio", *flags.split(), f"--rw={case}"], cwd=folder, capture_output=True, check=True
            )
            rates.append(json.loads(output.stdout)["jobs"][0][case]["bw_bytes"] / 1e6)
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--transfers", type=int, default=256, help="for each process")
    parser.add_argument("--rounds", type=int, default=15, help="fixed beforehand; an interval needs 6")
    flags = parser.parse_args()
    rates: dict[str, list[list[float]]] = {"filesystem": [], "fio": []}
    shuffler = random.Random(1)
    for _ in range(flags.rounds):
        for program in shuffler.sample([filesystem, fio], 2):
            rates[program.__name__].append(program(flags.directory, flags.transfers))
    for index, case in enumerate(CASES):
        ratios = [own[index] / theirs[index] for own, theirs in zip(rates["filesystem"], rates["fio"], strict=True)]
        low, high = median_interval(ratios)
        rate = statistics.median(own[index] for own in rates["filesystem"])
        print(f"{case}: {rate:.0f} MB/s; ours over fio {statistics.median(ratios):.3f} ({low:.3f} to {high:.3f})")


if __name__ == "__main__":
    main()
