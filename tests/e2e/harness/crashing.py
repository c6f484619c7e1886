"""What the crash tests share."""

import contextlib
import os
import shutil
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import psutil

from .daemon import Daemon
from .processes import alive
from .rpc import Json
from .waiting import wait_for

Seen = TypeVar("Seen")


def one_worker(**settings: Json) -> Json:
    """A config with these daemon settings."""
    return {"daemon": settings, "pools": {"default": {"max_size": 1}}}


def fault(daemon: Daemon, faults: str, once: bool = False) -> dict[str, str]:
    """The environment that arms these faults: see common/fault.h."""
    env = {"POOLD_FAULT": faults}
    return {**env, "POOLD_FAULT_ONCE": str(daemon.folder / "acted")} if once else env


def install(daemon: Daemon) -> None:
    """As a package does it: new files, renamed over the old."""
    for program in ["poold", "poold-worker"]:
        shutil.copy(daemon.build / program, daemon.folder / "new")
        (daemon.folder / "new").rename(daemon.folder / program)
    daemon.argv[0] = str(daemon.folder / "poold")


def fnv(data: bytes) -> int:
    """The checksum of workers' records, and of an old journal's entries."""
    total = 0xcbf29ce484222325
    for byte in data:
        total = (total ^ byte) * 0x100000001b3 % 2**64
    return total


def wait_killed(daemon: Daemon) -> None:
    assert daemon.wait_exit() == -signal.SIGKILL, daemon.log_text()


def worker_of(shell: int) -> psutil.Process:
    worker = psutil.Process(shell).parent()
    assert worker.name() == "poold-worker"
    return worker


def wait_gone(*pids: int) -> None:
    wait_for(lambda: not any(alive(pid) for pid in pids), f"{pids} to end")


def kill(*victims: psutil.Process) -> None:
    for victim in victims:
        victim.kill()
    wait_gone(*(victim.pid for victim in victims))


def lines(path: Path) -> list[str]:
    return path.read_text().splitlines() if path.exists() else []


def verdict(record: Json) -> tuple[str, Json, int]:
    return record["state"], record["exit_code"], record["attempt"]


def survey(folder: Path, look: Callable[[Path], Seen]) -> dict[str, Seen]:
    """Looks at all in a folder, but for what a live daemon removes meanwhile."""
    seen = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in folders + files):
            with contextlib.suppress(FileNotFoundError):
                seen[str(path.relative_to(folder))] = look(path)
    return seen


def contents(folder: Path) -> dict[str, bytes]:
    seen = survey(folder, lambda path: path.read_bytes() if path.is_file() else None)
    return {name: data for name, data in seen.items() if data is not None}


def assert_calm(daemon: Daemon) -> None:
    """A loop that spins would use all the processor time that it can get, and never sleep."""
    process = psutil.Process(daemon.pid)

    def calm() -> bool:
        before = sum(process.cpu_times()[:2])
        time.sleep(0.4)
        used = sum(process.cpu_times()[:2]) - before
        return bool(used < 0.08 and process.status() == psutil.STATUS_SLEEPING)

    wait_for(calm, "the daemon to rest")
