"""Fixtures import late, so that `pytest -m gpu` needs nothing but pytest and gpucheck's probes."""

import shutil
import tempfile
from pathlib import Path

import pytest


def pytest_ignore_collect(collection_path, config):
    only_real_gpu = config.getoption("markexpr") == "gpu"
    return (only_real_gpu and collection_path.is_file() and collection_path.name != "test_real_gpu.py") or None


@pytest.fixture
def site():
    from .support.site import Site

    # pytest's own folders are too long for a socket's path, and closed to other users.
    folder = Path(tempfile.mkdtemp(prefix="gc-"))
    with Site(folder) as site:
        yield site
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def kernel_on(site):
    from .support.kernel import Kernel
    from .support.needs import python_of

    def start(machine=None, environment="dev", **options):
        return Kernel(site.install(machine) if machine else site, python_of(environment), **options)

    return start
