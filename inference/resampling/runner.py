"""The one runner of replicates: on threads or on a Dask cluster, with or without checkpoints."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from grbmix.inference.resampling.checkpoint import Checkpoint
from grbmix.inference.threads import Progress, Threads, silent
from grbmix.models.checks import GrbmixError, whole_number

MAX_REPLICATES = 10_000_000
_CHUNK_SECONDS = 0.3


class Job(Protocol):
    """Numbered pieces of work, each of which gives a row of numbers. It may be sent to Dask."""

    @property
    def width(self) -> int: ...

    def identity(self) -> dict:
        """What a checkpoint must share with this job."""

    def run(self, indices: list[int], stop: np.ndarray | None = None) -> np.ndarray: ...


type Submit = Callable[[list[int]], Any]
"""From replicate numbers to a future of their rows."""


def _timed(
    job: Job, indices: list[int], stop: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    began = time.perf_counter()
    return job.run(indices, stop), time.perf_counter() - began


@contextmanager
def _on_threads(job: Job, workers: int | None) -> Iterator[tuple[Submit, int]]:
    with Threads(workers) as threads:
        yield lambda indices: threads.submit(_timed, job, indices, threads.stop), threads.workers


@contextmanager
def _on_dask(job: Job, client: Any) -> Iterator[tuple[Submit, int]]:
    try:
        import dask
        from distributed import Client
        from distributed.comm import resolve_address
    except ImportError:
        raise GrbmixError("a cluster needs Dask: install grbmix with its [dask] extra") from None
    with ExitStack() as stack:
        if isinstance(client, str):
            try:
                # Checked first, since a client that fails to start delays the exit.
                resolve_address(client)
                client = stack.enter_context(Client(client, set_as_default=False))
            except (OSError, ValueError) as error:
                raise GrbmixError(f"cannot reach a Dask scheduler at {client}: {error}") from None
        # A task, not scattered data, so that the scheduler can send it again after a worker dies.
        shared = client.compute(dask.delayed(job, traverse=False))
        yield (
            lambda indices: client.submit(_timed, shared, indices, pure=False),
            max(2, sum(client.nthreads().values())),
        )


@dataclass(frozen=True)
class Runner:
    """Where replicates run. Nothing here changes their numbers."""

    workers: int | None = None
    client: Any = None
    """A Dask client, or a scheduler's address."""
    out: str | PathLike | None = None
    """A folder for checkpoints."""
    progress: Progress = silent

    def run(self, job: Job, replicates: int, name: str) -> np.ndarray:
        """(replicates, width) rows. `name` labels the progress and the checkpoint."""
        rows = np.empty((whole_number("replicates", replicates, 1, MAX_REPLICATES), job.width))
        missing, checkpoint = np.ones(replicates, dtype=bool), None
        if self.out is not None:
            checkpoint = Checkpoint(Path(self.out) / "checkpoints", name, job.identity(), job.width)
            indices, saved = checkpoint.read()
            wanted = indices < replicates
            rows[indices[wanted]], missing[indices[wanted]] = saved[wanted], False
        waiting, size = np.flatnonzero(missing), 1
        done = replicates - len(waiting)
        running = deque[tuple[list[int], Any]]()
        pool = _on_threads(job, self.workers) if self.client is None else _on_dask(job, self.client)
        with pool as (submit, workers):
            while len(waiting) or running:
                self.progress(name, done, replicates)
                while len(waiting) and len(running) < 3 * workers:
                    size = min(size, 1 + len(waiting) // (3 * workers))
                    chunk, waiting = waiting[:size].tolist(), waiting[size:]
                    running.append((chunk, submit(chunk)))
                chunk, future = running.popleft()
                rows[chunk], seconds = future.result()
                if checkpoint:
                    checkpoint.add(chunk, rows[chunk])
                done += len(chunk)
                size = max(1, int(_CHUNK_SECONDS * len(chunk) / seconds))
        return rows
