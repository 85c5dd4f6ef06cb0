import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of mission catalogues and reference samples, which the project does not hold."""
    if "GRBMIX_TEST_DATA" not in os.environ:
        pytest.skip("set GRBMIX_TEST_DATA to the folder that holds catalogs/ and reference/")
    return Path(os.environ["GRBMIX_TEST_DATA"]).resolve()
