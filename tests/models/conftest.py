import pytensor
import pytest


@pytest.fixture(autouse=True)
def uncompiled_graphs():
    """These graphs run a few times each, so compiling them would not pay."""
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield
