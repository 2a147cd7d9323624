import os
from pathlib import Path

import pytest
from hypothesis import settings

from lensval.numerics.process import cache_compilations, keep_calls_whole, make_room

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
keep_calls_whole()
cache_compilations()


def pytest_collection_modifyitems(items):
    # The longest files start first, so that no worker is left alone with one at the end.
    longest = "test_pixels.py", "test_manual.py"
    items.sort(key=lambda item: item.path.name not in longest)


@pytest.fixture(autouse=True)
def _room_to_compile():
    make_room()


@pytest.fixture(scope="session")
def outside_data():
    """The folder of third-party data. If it is named, a missing file is a failure."""
    if "LENSVAL_DATA" not in os.environ:
        pytest.skip(
            "LENSVAL_DATA does not name the folder of third-party data (docs/architecture.md)"
        )
    return Path(os.environ["LENSVAL_DATA"]).resolve()
