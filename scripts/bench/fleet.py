#!/usr/bin/env python3
"""Invents a fleet's results in FOLDER, with one slow node, and times `shakedown report` and `shakedown result diagnosis` on them.

Run scripts/build.sh first.
"""

import argparse
import json
import random
import subprocess
import time
from pathlib import Path
from typing import Any

from launch import ROOT

METRICS, CELLS = 40, 250
RULES = "superbench: {rules: {r: {function: variance, criteria: 'lambda x: x < -0.1', categories: Slow, metrics: ['bench/.*']}}}"


def write(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def keep(folder: Path, key: list[int], benchmark: str, host: str, record: Any) -> str:
    """Writes a record, and returns its job's line."""
    file = f"nodes/{host}/{benchmark}/run0-rank0.json"
    write(folder / file, record)
    return json.dumps({"key": key, "benchmark": benchmark, "records": [{"file": file, "place": host}]}) + "\n"


def invent(folder: Path, count: int) -> None:
    noise, hosts, slow = random.Random(1), [f"n{number:05}" for number in range(count)], count // 3
    lines, jobs = [], []
    for number, host in enumerate(hosts):
        values = {
            f"m{metric}_bw": noise.gauss(100, 1) * (0.6 if number == slow and metric < 3 else 1)
            for metric in range(METRICS)
        }
        lines.append(json.dumps({"node": host} | {f"bench/{name}": value for name, value in values.items()}) + "\n")
        results = [
            {"case": name, "metric": "rate", "unit": "GB/s", "better": "higher", "value": v}
            for name, v in values.items()
        ]
        record = {
            "schema": 1,
            "benchmark": "bench",
            "job": {"hosts": [host]},
            "topology": {"source": "none"},
            "results": results,
        }
        jobs.append(keep(folder, [0, 0, number], "bench", host, record))
        write(
            folder / "nodes" / host / "sys_info.json",
            {"hostname": host, "memory_bytes": (480 if number == slow else 512) << 30},
        )

    per_cell = -(-count // CELLS)
    cells = range(-(-count // per_cell))
    rates = [[noise.gauss(24, 0.3) * (0.3 if slow // per_cell in (a, b) else 1) for b in cells] for a in cells]
    delays = [[noise.gauss(1.2 if a // 25 == b // 25 else 1.9, 0.03) for b in cells] for a in cells]
    scan = {"map": {"hosts": hosts, "per_cell": per_cell, "bandwidth": rates, "latency": delays}, "results": []}
    jobs.append(keep(folder, [1, 0, 0], "linkscan", hosts[0], record | scan))
    config = {"name": "invented", "text": "", "overrides": [], "directory": "/"}
    write(
        folder / "run.json",
        {"format": 1, "started": "", "shakedown": "", "config": config, "hosts": [{"name": h} for h in hosts]},
    )
    write(folder / "baseline.json", {f"bench/m{metric}_bw": 100 for metric in range(METRICS)})
    for name, text in (("results-summary.jsonl", "".join(lines)), ("jobs.jsonl", "".join(jobs)), ("finished.txt", "")):
        (folder / name).write_text(text)
    (folder / "rules.yaml").write_text(RULES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nodes", type=int, default=4000)
    parser.add_argument("--shakedown", type=Path, default=ROOT / "shakedown")
    flags = parser.parse_args()
    invent(flags.folder, flags.nodes)
    by_rules = "result diagnosis -d . -r rules.yaml -b baseline.json --output-file-format json --output-dir rules"
    for command in ("result diagnosis -d .", by_rules, "report ."):
        start = time.monotonic()
        subprocess.run([flags.shakedown.resolve(), *command.split()], cwd=flags.folder, check=True, capture_output=True)
        print(f"{time.monotonic() - start:6.3f} s  shakedown {command}")
    print(f"report.html is {(flags.folder / 'report.html').stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
