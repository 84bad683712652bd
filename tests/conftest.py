import importlib.util
import os
import signal

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

from tests.support.remote import site, web  # noqa: F401
from tools.unused_arguments import Recorder

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
# A shell's background job ignores Ctrl-C, and so would the programs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

PEERS = {
    "dali": "nvidia.dali",
    "torch": "torch",
    "jax": "jax",
    "paddle": "paddle",
    "tf": "tensorflow",
    "ray": "ray",
}


def pytest_configure(config):
    config.pluginmanager.register(Recorder())


def is_installed(module):
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def pytest_runtest_setup(item):
    for marker, module in PEERS.items():
        if item.get_closest_marker(marker) and not is_installed(module):
            # In CI a missing peer must not turn its tests into quiet skips.
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{module} is not installed")


@pytest.fixture(scope="session")
def numbered_files(tmp_path_factory):
    """23 PNG files of 6 x 8 pixels; every pixel of file i has the value i."""
    root = tmp_path_factory.mktemp("numbered")
    for i in range(23):
        Image.fromarray(np.full((6, 8, 3), i, np.uint8)).save(root / f"{i:02}.png")
    return [str(root / f"{i:02}.png") for i in range(23)]
