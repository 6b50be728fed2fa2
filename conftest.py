"""Fixtures that the tests and the benchmarks share."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder that holds the real data sets. Tests that ask for it skip without it."""
    if not os.environ.get("IKRT_DATA"):
        pytest.skip("set IKRT_DATA to the folder of real data sets")
    return Path(os.environ["IKRT_DATA"])
