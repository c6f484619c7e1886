"""Jobs that start ahead of their commit, in a window that is always as large as it may be."""

import contextlib
import struct
from typing import Optional

from .crashing import fault, lines
from .daemon import Daemon
from .gate import Gate
from .rpc import Json
from .waiting import wait_for

JOB = "echo $POOLD_JOB_ID >>runs; echo $POOLD_JOB_ID $POOLD_WORKER"
PLACES = 128


def wide_window(daemon: Daemon, faults: str = "") -> dict[str, str]:
    """The environment for a build with fault points."""
    return fault(daemon, ",".join(filter(None, ["window-sizing:*:fail", faults])))


def offered(daemon: Daemon) -> list[int]:
    """The jobs that a worker may take without asking, in their order."""
    places: list[tuple[int, ...]] = []
    for board in daemon.state.glob("workers/*.board"):
        with contextlib.suppress(FileNotFoundError):
            places += struct.iter_unpack("=4q", board.read_bytes()[:PLACES * 32])
    return [job for state, job, _, _ in sorted(places, reverse=True) if state < 0]


def queue_behind(daemon: Daemon, gates: list[Gate], count: int = 40, pool: Optional[Json] = None,
                 faults: str = "", **defaults: Json) -> list[int]:
    """Starts the daemon with a worker at each gate. Returns the jobs that are on offer."""
    daemon.start({"pools": {"default": {"max_size": len(gates), **(pool or {})}, "other": {}}},
                 env=wide_window(daemon, faults))
    daemon.call("pool.pause", pool="default")
    jobs = [{"argv": held.argv} for held in gates] + [{"command": JOB}] * count
    queued = daemon.submit_many(jobs, **defaults)[len(gates):]
    daemon.call("pool.resume", pool="default")
    for held in gates:
        held.wait_started()
    wait_for(lambda: offered(daemon) == queued[:64], "the jobs to be on offer")
    return queued


def runs(daemon: Daemon) -> list[int]:
    return [int(line) for line in lines(daemon.folder / "runs")]
