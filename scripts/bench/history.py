#!/usr/bin/env python3
"""Invents 30 runs of 1,000 nodes, with a step of 10% in one node and a drift of the fleet, and times `shakedown history`.

Each node has a description, which is this machine's, and three records of eight figures. Run scripts/build.sh first.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

from fleet import NOISE, Run, host, write
from launch import ROOT


def invent(folder: Path, number: int, description: dict[str, object]) -> None:
    run = Run(folder, "bench", 1000)
    for node in range(1000):
        level = (1 - 0.0015 * number) * (0.9 if node == 77 and number >= 18 else 1)
        write(folder / "nodes" / host(node) / "sys_info.json", json.dumps(description | {"hostname": host(node)}))
        for part in range(3):
            values = {f"m{8 * part + metric}_bw": NOISE.gauss(100, 1) for metric in range(8)}
            values[f"m{8 * part}_bw"] *= level
            run.add_job([node], values)
    run.finish(".*_bw")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shakedown", type=Path, default=ROOT / "shakedown")
    flags = parser.parse_args()
    shakedown = flags.shakedown.resolve()
    description = json.loads(subprocess.run([shakedown, "node", "info"], capture_output=True, check=True).stdout)
    for number in range(30):
        invent(flags.folder / f"{number:02}", number, description)
    os.sync()
    for _ in range(5):
        start = time.monotonic()
        done = subprocess.run([shakedown, "history", "."], cwd=flags.folder, capture_output=True, text=True, check=True)
        print(f"{time.monotonic() - start:.1f} s")
    print(done.stdout.split("\nRuns\n")[0])


if __name__ == "__main__":
    main()
