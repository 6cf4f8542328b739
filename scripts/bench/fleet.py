#!/usr/bin/env python3
"""Invents results of two sizes, one with ten times the data of the other, and gives the time and memory that
diagnosis, summary and report take on each. Exits with 1 if either grows more than 15 times, or passes 2 GiB.

Run scripts/build.sh first. The largest shape, pairs, needs 3 GB and half a million files in FOLDER.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from launch import ROOT

MAX_GROWTH = 15
MAX_MEBIBYTES = 2048
ROUNDS = 3
RULES = "superbench: {rules: {r: {function: value, criteria: 'lambda x: x < 70', categories: Slow, metrics: '%s'}}}"
STATISTICS = "superbench: {rules: {r: {statistics: [mean, p5], aggregate: true, categories: All, metrics: '%s'}}}"
BY_RULES = "result diagnosis -d . -r rules.yaml --output-file-format jsonl --output-dir tables"
ON_SUMMARY = {
    "peers, summary": "result diagnosis -d results-summary.jsonl",
    "rules": BY_RULES,
    "rules, all": f"{BY_RULES} --output-all",
    "summary": "result summary -d . -r statistics.yaml --output-dir tables",
}
ON_RECORDS = {"peers, records": "result diagnosis -d .", "report": "report ."}
NOISE = random.Random(1)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def host(number: int) -> str:
    return f"n{number:05}"


def rate(*nodes: int) -> float:
    """A figure of these nodes. Node 7 is slow."""
    return NOISE.gauss(100, 1) * (0.5 if 7 in nodes else 1)


def record(benchmark: str, hosts: list[str], values: dict[str, float]) -> str:
    results = [{"case": c, "metric": "rate", "unit": "GB/s", "better": "higher", "value": v} for c, v in values.items()]
    job = {"hosts": hosts}
    return json.dumps(
        {"schema": 1, "benchmark": benchmark, "job": job, "topology": {"source": "none"}, "results": results}
    )


class Run:
    """A run's folder, as it is being invented."""

    def __init__(self, folder: Path, benchmark: str, nodes: int) -> None:
        self.folder = folder
        self.benchmark = benchmark
        self.lines: list[dict[str, Any]] = [
            {"node": host(node), f"{benchmark}/return_code": 0} for node in range(nodes)
        ]
        self.jobs: list[str] = []

    def add_values(self, node: int, values: dict[str, float]) -> None:
        self.lines[node].update({f"{self.benchmark}/{name}": value for name, value in values.items()})

    def add_job(self, nodes: list[int], values: dict[str, float]) -> None:
        """Adds a job whose last node wrote the record."""
        writer = host(nodes[-1])
        file = f"nodes/{writer}/{self.benchmark}/job{len(self.jobs)}.json"
        write(self.folder / file, record(self.benchmark, [writer], values))
        self.add_values(nodes[-1], values)
        code = {"name": f"{self.benchmark}/return_code", "value": 0}
        entry = {
            "key": [0, 0, len(self.jobs)],
            "benchmark": self.benchmark,
            "outcomes": [{"node": host(node), "metrics": [code]} for node in nodes],
            "records": [{"file": file, "place": writer}],
        }
        self.jobs.append(json.dumps(entry) + "\n")

    def finish(self, metrics: str) -> None:
        config = {"name": "invented", "text": "", "overrides": [], "directory": "/"}
        hosts = [{"name": line["node"]} for line in self.lines]
        request = {"format": 1, "started": "", "shakedown": "", "config": config, "hosts": hosts}
        write(self.folder / "run.json", json.dumps(request))
        write(self.folder / "jobs.jsonl", "".join(self.jobs))
        write(self.folder / "results-summary.jsonl", "".join(json.dumps(line) + "\n" for line in self.lines))
        write(self.folder / "finished.txt", "")
        write(self.folder / "rules.yaml", RULES % f"{self.benchmark}/{metrics}")
        write(self.folder / "statistics.yaml", STATISTICS % f"{self.benchmark}/{metrics}")


def dense(folder: Path, nodes: int) -> None:
    """Forty figures on every node."""
    run = Run(folder, "bench", nodes)
    for node in range(nodes):
        run.add_job([node], {f"m{metric}_bw": rate(node) for metric in range(40)})
    run.finish(".*_bw")


def tcp(folder: Path, nodes: int) -> None:
    """tcp-connectivity, where each node tries 64 peers."""
    run = Run(folder, "tcp-connectivity", nodes)
    for node in range(nodes):
        values = {}
        for peer in ((node + step) % nodes for step in range(64)):
            values[f"{host(peer)}_success_rate"] = 0.0 if peer == 7 else 100.0
            for name in ("successed_count", "failed_count", "time_min", "time_max", "time_avg"):
                values[f"{host(peer)}_{name}"] = NOISE.random()
        run.add_job([node], values)
    run.finish(".*_success_rate")


def pair_name(server: int, client: int, rank: int) -> str:
    return f"ib_write_bw_8388608_gpu-to-gpu_{server}_{client}:{host(server)}_{host(client)}:{rank}"


def pairs(folder: Path, nodes: int) -> None:
    """ib-traffic between all pairs, with one adapter on each node."""
    run = Run(folder, "ib-traffic", nodes)
    for server in range(nodes):
        for client in range(server + 1, nodes):
            run.add_job([server, client], {pair_name(server, client, 0): rate(server, client)})
    run.finish("ib_write_bw")


def rails(folder: Path, nodes: int) -> None:
    """The summary alone of the same with eight adapters."""
    run = Run(folder, "ib-traffic", nodes)
    for server in range(nodes):
        for client in range(server + 1, nodes):
            run.add_values(client, {pair_name(server, client, rank): rate(server, client) for rank in range(8)})
    run.finish("ib_write_bw")


def by_hand(folder: Path, nodes: int) -> None:
    """A record of each node, and no run."""
    for node in range(nodes):
        write(folder / f"{host(node)}.json", record("bench", [host(node)], {"a": rate(node), "b": rate(node)}))


@dataclass
class Shape:
    invent: Callable[[Path, int], None]
    small: int
    large: int
    commands: dict[str, str]


SHAPES = {
    "dense": Shape(dense, 2000, 20_000, ON_SUMMARY | ON_RECORDS),
    "tcp": Shape(tcp, 1000, 10_000, ON_SUMMARY | ON_RECORDS),
    "pairs": Shape(pairs, 317, 1000, ON_SUMMARY | ON_RECORDS),
    "rails": Shape(rails, 317, 1000, ON_SUMMARY),
    "by-hand": Shape(by_hand, 3000, 30_000, ON_RECORDS),
}


@dataclass
class Cost:
    seconds: float
    mebibytes: float


def cost(shakedown: Path, command: str, folder: Path) -> Cost:
    start = time.monotonic()
    words = [str(shakedown), *command.split()]
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"`shakedown {command}` failed in {folder}")
    return Cost(time.monotonic() - start, usage.ru_maxrss / 1024)


def compare(shakedown: Path, command: str, folders: list[Path]) -> tuple[Cost, Cost]:
    """The fastest of a few runs on each folder, taken in turns."""
    runs = [[cost(shakedown, command, folder) for folder in folders] for _ in range(ROUNDS)]
    small, large = (min(side, key=lambda each: each.seconds) for side in zip(*runs, strict=True))
    return small, large


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--shakedown", type=Path, default=ROOT / "shakedown")
    flags = parser.parse_args()
    is_missed = False
    for name in flags.shapes:
        shape = SHAPES[name]
        folders = [flags.folder / f"{name}-{nodes}" for nodes in (shape.small, shape.large)]
        # A child's greatest memory counts from its parent's, so another process invents the data.
        if os.fork() == 0:
            shape.invent(folders[0], shape.small)
            shape.invent(folders[1], shape.large)
            os._exit(0)
        os.wait()
        for label, command in shape.commands.items():
            small, large = compare(flags.shakedown.resolve(), command, folders)
            in_time = large.seconds / small.seconds
            in_memory = large.mebibytes / small.mebibytes
            misses = max(in_time, in_memory) > MAX_GROWTH or large.mebibytes > MAX_MEBIBYTES
            is_missed |= misses
            print(
                f"{name:8} {shape.large:6} nodes  {label:15} {large.seconds:6.2f} s ({in_time:4.1f}x) "
                f"{large.mebibytes:5.0f} MiB ({in_memory:4.1f}x){'  MISSED' if misses else ''}",
                flush=True,
            )
        for folder in folders:
            shutil.rmtree(folder)
    sys.exit(int(is_missed))


if __name__ == "__main__":
    main()
