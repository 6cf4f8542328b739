#!/usr/bin/env python3
"""Plants random faults in fat trees that SimGrid simulates, runs the real linkscan on each with its routes, with only
its cables, and with no topology, and gives the precision and recall. Exits with 1 if a target is missed.

Every sixth machine is healthy. The default of 24 machines takes about 30 minutes.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from launch import ROOT

HOST_TARGET = 0.99
NETWORK_TARGET = 0.95
GIVEN = {"routes": [], "cables": ["--no-routes"], "nothing": ["--no-topology"]}


@dataclass(frozen=True)
class Tree:
    leaves: int
    hosts: int
    spines: int


# At 1:1, 2:1 and 3:1, from 64 to 512 nodes.
TREES = [
    Tree(8, 8, 8),
    Tree(4, 16, 8),
    Tree(6, 12, 4),
    Tree(8, 16, 16),
    Tree(8, 16, 8),
    Tree(8, 18, 6),
    Tree(16, 16, 16),
    Tree(16, 32, 16),
    Tree(12, 24, 8),
    Tree(16, 32, 32),
    Tree(20, 24, 8),
]


@dataclass(frozen=True)
class Fault:
    """A host, a leaf, a spine, or with both of those an uplink."""

    factor: float
    host: int | None = None
    leaf: int | None = None
    spine: int | None = None

    def part(self) -> str:
        numbers = {"n": self.host, "l": self.leaf, "s": self.spine}
        return ":".join(f"{prefix}{number}" for prefix, number in numbers.items() if number is not None)

    def title(self, tree: Tree, given: str) -> str:
        """The only suspect that counts as right. Without routes, no scan can tell the spines apart."""
        if self.host is not None:
            return f"host n{self.host}"
        spine = {"routes": f"s{self.spine}", "cables": f"s[0-{tree.spines - 1}]", "nothing": "top"}[given]
        if self.leaf is None:
            return f"switch {spine}"
        leaf = f"group{self.leaf + 1}" if given == "nothing" else f"l{self.leaf}"
        return f"switch {leaf}" if self.spine is None else f"link {leaf}--{spine}"


@dataclass
class Counts:
    planted: int = 0
    named: int = 0
    right: int = 0

    def add(self, expected: set[str], found: set[str]) -> None:
        self.planted += len(expected)
        self.named += len(found)
        self.right += len(expected & found)

    def precision(self) -> float:
        return self.right / max(self.named, 1)

    def recall(self) -> float:
        return self.right / max(self.planted, 1)


@dataclass
class Score:
    hosts: Counts = field(default_factory=Counts)
    network: Counts = field(default_factory=Counts)
    false_alarms: int = 0


def plant(tree: Tree, rng: random.Random) -> list[Fault]:
    """Up to half of the leaves get a fault. No two faults share a leaf or a spine, since one would hide the other."""
    faults = []
    spines = rng.sample(range(tree.spines), tree.spines)
    if rng.random() < 0.25:
        faults.append(Fault(0.5, spine=spines.pop()))
    for leaf in rng.sample(range(tree.leaves), rng.randint(2, tree.leaves // 2)):
        draw = rng.random()
        if draw < 0.15:
            faults.append(Fault(0.5, leaf=leaf))
        elif draw < 0.55 and spines:
            faults.append(Fault(0.5, leaf=leaf, spine=spines.pop()))
        else:
            for place in rng.sample(range(tree.hosts), rng.randint(1, 3)):
                faults.append(Fault(rng.choice([0.25, 0.5, 0.75]), host=leaf * tree.hosts + place))
    return faults


def scan(tree: Tree, faults: list[Fault], given: str) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder) / "record.json"
        command = [str(ROOT / "scripts/simulate"), f"fat-tree:{tree.leaves},{tree.hosts},{tree.spines}", *GIVEN[given]]
        for fault in faults:
            command += ["--slow", f"{fault.part()}={fault.factor}"]
        run = subprocess.run([*command, "--", "linkscan", "--json", str(record)], capture_output=True, check=False)
        if not record.exists():
            sys.exit(run.stderr.decode())
        return {f"{one['kind']} {one['name']}" for one in json.loads(record.read_text())["suspects"]}


def hosts_among(titles: set[str]) -> set[str]:
    return {title for title in titles if title.startswith("host ")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=24)
    scores = {given: Score() for given in GIVEN}
    for seed in range(parser.parse_args().machines):
        tree = TREES[seed % len(TREES)]
        faults = [] if seed % 6 == 5 else plant(tree, random.Random(seed))
        for given, score in scores.items():
            expected = {fault.title(tree, given) for fault in faults}
            found = scan(tree, faults, given)
            score.hosts.add(hosts_among(expected), hosts_among(found))
            score.network.add(expected - hosts_among(expected), found - hosts_among(found))
            if not faults:
                score.false_alarms += len(found)
            if found != expected:
                print(f"seed {seed}, {tree}, {given}: missed {expected - found}, wrong {found - expected}", flush=True)

    is_met = True
    for given, score in scores.items():
        print(f"given {given}: {score.false_alarms} suspects on healthy machines")
        is_met &= score.false_alarms == 0
        for kind, counts, target in [("hosts", score.hosts, HOST_TARGET), ("network", score.network, NETWORK_TARGET)]:
            print(
                f"  {kind}: {counts.planted} planted, precision {counts.precision():.3f}, recall {counts.recall():.3f}"
            )
            is_met &= min(counts.precision(), counts.recall()) >= target
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
