"""Fixtures for tests of the real programs.

    def test_example(daemon, gate, poolctl):
        daemon.start({"pools": {"p": {"max_size": 1}}})
        held = gate()
        job = poolctl.submit("-p", "p", "--", *held.argv)
        held.wait_started()
        held.release(code=3)
        assert daemon.wait(job)["exit_code"] == 3

$POOLD_BUILD names the build under test. @pytest.mark.build("release") is for a test that measures
memory or wake-ups, and @pytest.mark.build("faults") for one that sets $POOLD_FAULT.
"""

from pathlib import Path
from typing import Callable, Iterator

import pytest

from harness import Daemon, Gate, Poolctl, Sandbox
from harness.cluster import Cluster
from harness.machine import POOLS, Machine


@pytest.fixture
def sandbox(request: pytest.FixtureRequest) -> Iterator[Sandbox]:
    mark = request.node.get_closest_marker("build")
    box = Sandbox(*(mark.args if mark else ()))
    yield box
    for each in box.daemons:
        print(each.log_text(), end="")  # pytest shows it if the test failed
    box.close()


@pytest.fixture
def folder(sandbox: Sandbox) -> Path:
    """Where poolctl and the jobs run."""
    return sandbox.folder


@pytest.fixture
def daemon(sandbox: Sandbox) -> Daemon:
    """Not yet started: call daemon.start(), with a config if the test needs one."""
    return sandbox.daemon()


@pytest.fixture
def poolctl(daemon: Daemon) -> Poolctl:
    return daemon.ctl


@pytest.fixture
def gate(sandbox: Sandbox) -> Callable[[], Gate]:
    """Each call makes a new gate."""
    return sandbox.gate


@pytest.fixture
def machine(daemon: Daemon) -> Machine:
    """Starts the daemon, with pools that other users may use."""
    made = Machine(daemon)
    daemon.start({"pools": POOLS})
    return made


@pytest.fixture
def cluster(request: pytest.FixtureRequest, daemon: Daemon) -> Iterator[Cluster]:
    """A Slurm of the test's own, so that tests which break theirs can run side by side."""
    mark = request.node.get_closest_marker("slurm_conf")
    made = Cluster(daemon)
    try:
        made.up(*(mark.args if mark else ()))
        yield made
    finally:
        made.close()
