"""Replicates give the same numbers wherever they run, and however often they are stopped."""

import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import psutil
import pytest

import grbmix
from grbmix.inference.resampling.jobs import Job

STUDY = {"models": ["2N", "3N"], "replicates": 80, "seed": 7}


@pytest.fixture(scope="module")
def expected():
    return grbmix.bootstrap("batse", **STUDY, workers=1).bic


@pytest.fixture
def computed(monkeypatch):
    """The numbers of the replicates that are fitted during the test."""
    numbers, run = [], Job.run

    def counting(job, indices, stop=None):
        numbers.extend(indices)
        return run(job, indices, stop)

    monkeypatch.setattr(Job, "run", counting)
    return numbers


def same(result, expected):
    pd.testing.assert_frame_equal(result.bic, expected[: len(result.bic)], check_exact=True)


def wait_for_a_replicate(folder):
    rows, deadline = folder / "checkpoints" / "bootstrap.rows", time.monotonic() + 300
    while not (rows.exists() and rows.stat().st_size):
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_threads_and_the_total_change_nothing_but_the_seed_does(expected):
    same(grbmix.bootstrap("batse", **STUDY | {"replicates": 30}, workers=3), expected)
    other = grbmix.bootstrap("batse", **STUDY | {"replicates": 5, "seed": 8})
    assert expected["2N"].is_unique and not np.isin(other.bic, expected).any()


def test_a_dask_cluster_that_loses_a_worker(expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        victim, finished, midway = psutil.Process(cluster.workers[0].pid), threading.Event(), []

        def kill():
            wait_for_a_replicate(tmp_path)
            victim.kill()
            midway.append(not finished.is_set())

        (killer := threading.Thread(target=kill, daemon=True)).start()
        result = grbmix.bootstrap("batse", **STUDY, client=client, out=tmp_path)
        finished.set()
        killer.join()
        assert midway == [True]
        same(result, expected)
        by_address = STUDY | {"replicates": 5, "client": cluster.scheduler_address}
        same(grbmix.bootstrap("batse", **by_address), expected)


def test_a_killed_process_resumes(expected, tmp_path, computed):
    endless = STUDY | {"replicates": 100_000, "workers": 1, "out": str(tmp_path)}
    code = f"import grbmix; grbmix.bootstrap('batse', **{endless})"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            wait_for_a_replicate(tmp_path)
        finally:
            process.kill()
    same(grbmix.bootstrap("batse", **STUDY, out=tmp_path), expected)
    assert 0 not in computed and 79 in computed


def test_torn_and_corrupt_records_are_fitted_again(expected, tmp_path, computed):
    study = STUDY | {"replicates": 10, "out": tmp_path}
    first = grbmix.bootstrap("batse", **study)
    path = tmp_path / "checkpoints" / "bootstrap.rows"
    data = bytearray(path.read_bytes()[:-5])
    data[12] ^= 1
    path.write_bytes(data)
    computed.clear()
    again = grbmix.bootstrap("batse", **study)
    assert sorted(computed) == [0, 9]
    same(again, expected)
    pd.testing.assert_frame_equal(again.parameters("3N"), first.parameters("3N"))
    same(grbmix.bootstrap("batse", **study | {"replicates": 4}), expected)
    assert len(computed) == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "seed"),
        ({"models": ["1N", "1T"]}, "models"),
        ({"protocol": "paper"}, "protocol"),
        ({"max_shape": 5}, "max_shape"),
        ({"bursts": np.sin(np.arange(40.0)) + 1}, "data"),
        ({"bursts": np.sin(np.arange(40.0))[::-1]}, "data"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused(change, cause, tmp_path):
    study = {"bursts": np.sin(np.arange(40.0)), "models": ["1N"], "replicates": 2, "out": tmp_path}
    grbmix.bootstrap(**study)
    with pytest.raises(grbmix.GrbmixError, match=f"other .*{cause}"):
        grbmix.bootstrap(**study | change)


def test_a_checkpoint_of_other_fitting_code_is_refused_and_kept(tmp_path, monkeypatch):
    study = {"bursts": np.sin(np.arange(40.0)), "models": ["1N"], "replicates": 2, "out": tmp_path}
    grbmix.bootstrap(**study)
    rows = tmp_path / "checkpoints" / "bootstrap.rows"
    before = rows.read_bytes()
    monkeypatch.setattr("grbmix.inference.resampling.checkpoint.FITTING_CODE", "newer")
    with pytest.raises(grbmix.GrbmixError, match="other fitting code"):
        grbmix.bootstrap(**study)
    assert rows.read_bytes() == before
