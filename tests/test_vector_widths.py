"""Other builds of the kernel than this process's own."""

import os
import subprocess
import sys

import pandas as pd
import pytest

import grbmix
from grbmix.models.kernel.lanes import REGISTER

OVERRUNS = """
import numba, numpy as np
from grbmix.models.kernel.lanes import REGISTER, WIDTH, add_product, rows_of, splat, take_sum, total

@numba.njit
def touch(array, how, first, index):
    rows = rows_of(array, first)
    if how == 0:
        return total(rows[index])
    if how == 1:
        rows[index] = splat(1.0)
    elif how == 2:
        add_product(rows, index, splat(1.0), 1.0)
    else:
        take_sum(rows, index)
    return 0.0

array = np.zeros(9 * WIDTH)[3 * WIDTH : 6 * WIDTH]  # An overrun that is missed harms nothing.
for how in range(4):
    length = 2 if how < 2 else 2 * WIDTH // REGISTER
    for index in -1, 0, length - 1, length:
        try:
            touch(array, how, 1, index)
            print("fine")
        except IndexError:
            print("caught")
"""


def test_checked_rows_catch_a_step_past_either_end():
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    said = subprocess.check_output([sys.executable, "-c", OVERRUNS], env=environment, text=True)
    assert said.split() == ["caught", "fine", "fine", "caught"] * 4


@pytest.mark.skipif(REGISTER == 2, reason="this is already the narrowest width")
def test_a_dask_worker_of_another_width_gives_the_clients_numbers():
    """By the paper's protocol, which compiles far less than the search."""
    distributed = pytest.importorskip("distributed")

    def register():
        from grbmix.models.kernel.lanes import REGISTER

        return REGISTER

    cluster = distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        env={"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
    )
    options = {"models": ["2N", "3T", "2ST"], "protocol": "paper", "replicates": 4}
    with cluster, distributed.Client(cluster) as client:
        assert list(client.run(register).values()) == [2]
        for study in grbmix.repeated_starts, grbmix.bootstrap:
            there, here = (study("batse", **options, client=each).bic for each in (client, None))
            assert here.notna().all(axis=None)
            pd.testing.assert_frame_equal(there, here, rtol=0, atol=1e-5)
