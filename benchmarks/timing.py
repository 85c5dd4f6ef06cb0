"""Clocks for calls, for whole processes and for R, and the rows that report them."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


def timed(work: Callable[[], Any], repeats: int = 3, patience: float = 3.0) -> tuple[float, Any]:
    """The least time of `repeats` calls, or of as many as begin within `patience` seconds."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < patience:
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


class Process(NamedTuple):
    seconds: float
    megabytes: float
    output: str


# A child inherits its parent's peak memory, so a small go-between starts it and reports its own.
_MEASURE = """import resource, subprocess, sys
status = subprocess.run(sys.argv[1:]).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)"""


def python(*arguments: object, **environment: str) -> Process:
    """Run Python in a new process: its wall time, peak memory and output."""
    command = [sys.executable, "-S", "-c", _MEASURE, sys.executable, *map(str, arguments)]
    began = time.perf_counter()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    output, _, peak = done.stdout.rstrip().rpartition("\n")
    return Process(time.perf_counter() - began, float(peak), output)


@contextmanager
def empty_caches() -> Iterator[dict[str, str]]:
    """The environment of a very first run."""
    with tempfile.TemporaryDirectory() as folder:
        yield {"GRBMIX_CACHE": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor"}


@cache
def has_r(package: str) -> bool:
    command = ["Rscript", "-e", f"library({package})"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def in_r(
    package: str, task: str, values: np.ndarray, *arguments: object, limit: float | None = None
) -> list[float]:
    """What a task of `peers.R` prints; NaN if it lacks its package, fails or overruns."""
    if not has_r(package):
        return [np.nan, np.nan]
    with tempfile.NamedTemporaryFile() as file:
        values.T.tofile(file.name)
        command = [
            "Rscript",
            Path(__file__).with_name("peers.R"),
            package,
            task,
            file.name,
            *values.shape,
            *arguments,
        ]
        try:
            done = subprocess.run(
                list(map(str, command)), capture_output=True, text=True, timeout=limit, check=True
            )
        except subprocess.SubprocessError:
            return [np.nan, np.nan]
    return [float(word.replace("NA", "nan")) for word in done.stdout.split()]


def seconds(value: float) -> str:
    if np.isnan(value):
        return "–"
    scale, unit = (1e6, "µs") if value < 1e-3 else (1e3, "ms") if value < 1 else (1, "s")
    return f"{float(f'{value * scale:.3g}'):g} {unit}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def ratio_header() -> None:
    header("Work", "grbmix", "Peer", "Ratio", "Goal")


def ratio(work: str, ours: float, theirs: float, goal: float | None) -> None:
    times = "–" if np.isnan(theirs) else f"{float(f'{theirs / ours:.3g}'):g}×"
    row(work, seconds(ours), seconds(theirs), times, f"{goal:g}×" if goal else "")
