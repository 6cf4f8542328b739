"""What the benchmark scripts share: launching on two bound ranks, and reading a record."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
Record = dict[str, Any]


def mpirun(*command: str | Path) -> str:
    """Runs a command on two ranks, each bound to a core, and returns what it printed."""
    environment = dict(os.environ, OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    launcher = [os.environ.get("MPIRUN", "mpirun"), "-n", "2", "--bind-to", "core"]
    done = subprocess.run([*launcher, *command], env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def ours(program: str, flags: str = "", before: tuple[str, ...] = ()) -> Record:
    """Runs one of our programs and returns its record."""
    with tempfile.NamedTemporaryFile() as file:
        mpirun(*before, ROOT / program, *flags.split(), "--json", file.name)
        record: Record = json.loads(Path(file.name).read_text())
        return record


def compile_c(source: str, output: Path, *flags: str) -> Path:
    """Compiles a C file of the repository with the MPI's wrapper."""
    subprocess.run([os.environ.get("MPICC", "mpicc"), "-O2", *flags, "-o", output, ROOT / source], check=True)
    return output
