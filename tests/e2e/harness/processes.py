"""Finds exactly the processes that a test started.

The test runner is a subreaper, so whatever a test starts stays its descendant, however it detaches.
"""

import contextlib
import ctypes
import os

import psutil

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


def reap_children() -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
