import os

import pytest

from tests.runtimes import launch
from tests.support import require


@pytest.fixture(autouse=True, scope="package")
def _runtimes():
    require(launch.is_ready(), "the vendors' runtimes: run `make test-runtimes` on Debian")


def pytest_collection_modifyitems(config, items):
    """`make test-runtimes` runs all, and `make test` the quick part."""
    if not os.environ.get("CLKERNELS_TEST_EXHAUSTIVE"):
        slow = [item for item in items if item.get_closest_marker("all_devices")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]
