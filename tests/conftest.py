import importlib
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import gramian
from gramian._native import core

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("quick"), max_examples=2000, derandomize=False
)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if os.name == "nt" and (marker := item.get_closest_marker("posix")):
        pytest.skip(f"Windows lacks {marker.args[0]}")


@pytest.fixture(scope="session")
def shared():
    """The directory that holds data/ and originals/, named by GRAMIAN_SHARED."""
    if not (directory := os.environ.get("GRAMIAN_SHARED")):
        pytest.skip("GRAMIAN_SHARED is not set")
    return Path(directory).resolve()


@pytest.fixture(
    params=[(kernel, count) for kernel in gramian.info()["kernels"] for count in (1, 3)],
    ids=lambda param: f"{param[0]}-{param[1]}threads",
)
def backend(request, monkeypatch):
    """Runs a test on every kernel that the CPU has, with one thread and with several."""
    kernel, thread_count = request.param
    native = importlib.import_module(f"gramian._native._gramian_{kernel}")
    monkeypatch.setattr(core, "extension", native)
    previous_count = native.thread_count()
    native.set_thread_count(thread_count)
    yield native
    native.set_thread_count(previous_count)
