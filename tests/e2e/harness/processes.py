"""Finds exactly the processes that a test started, and watches them.

The test runner is a subreaper, so whatever a test starts stays its descendant, however it detaches.
"""

import contextlib
import ctypes
import os
import time
from pathlib import Path
from typing import Any, Iterator

import psutil

from .waiting import wait_for

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def alive(pid: int) -> bool:
    """False also for a process that has ended and is not yet reaped."""
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def wait_status(pid: int, status: str) -> None:
    process = psutil.Process(pid)
    wait_for(lambda: bool(process.status() == status), f"{pid} to be {status}")


@contextlib.contextmanager
def frozen(pid: int) -> Iterator[None]:
    process = psutil.Process(pid)
    process.suspend()
    try:
        wait_status(pid, psutil.STATUS_STOPPED)
        yield
    finally:
        process.resume()


def wait_asleep(*pids: int, seconds: float = 0.05) -> None:
    """Returns once every thread of these has slept for so long without a wake-up."""
    def seen() -> list[str]:
        return [row for pid in pids for path in sorted(Path(f"/proc/{pid}/task").glob("*/status"))
                for row in path.read_text().splitlines() if "State:" in row or "ctxt_" in row]

    def slept() -> bool:
        before, end = seen(), time.monotonic() + seconds
        assert before, f"{pids} ended"
        while time.monotonic() < end:
            time.sleep(0.05)
            if seen() != before:
                return False
        return all("(sleeping)" in row for row in before if "State:" in row)

    wait_for(slept, f"{pids} to sleep for {seconds:g} s")


def peak_bytes(pid: int) -> int:
    with open(f"/proc/{pid}/status") as status:
        return next(int(row.split()[1]) << 10 for row in status if row.startswith("VmHWM"))


def descendants() -> list[psutil.Process]:
    return [child for child in psutil.Process().children(recursive=True) if alive(child.pid)]


def kill_descendants() -> list[str]:
    """Returns a line for each process that had to be killed."""
    killed = {}
    while found := descendants():
        for process in found:
            with contextlib.suppress(psutil.NoSuchProcess):
                killed[process.pid] = f"{process.pid} {' '.join(process.cmdline())}"
                process.kill()
    return list(killed.values())


def living_descendants() -> list[dict[str, Any]]:
    """The name and uids of each, but for one that ends while it is looked at."""
    found = []
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found.append(child.as_dict(["name", "uids", "status"]))
    return [each for each in found if each["status"] != psutil.STATUS_ZOMBIE]


def reap_children() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
