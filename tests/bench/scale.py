"""A daemon with a very long queue, beside one with next to none."""

import contextlib
import os
import pty
import random
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Iterator

from . import servers
from .rounds import Options, Trial

SIZES = (100_000, 1_000_000)
FEW_JOBS = 100  # fills the first page of ls, so that both daemons cause the same printing
COMMANDS = (["submit", "true"], ["pools"], ["show", "50"], ["ls"])
CALLS_A_ROUND = 20


def report(what: str, value: float, unit: str, sign: str = "", target: float = 0) -> None:
    met = value >= target if sign == ">=" else value <= target
    verdict = f"{sign} {target:<8,g}{'ok' if met else 'MISSED'}" if sign else ""
    digits = 0 if value >= 100 else 2
    print(f"  {what:44}{value:10,.{digits}f} {unit:8}{verdict}".rstrip(), flush=True)


@contextlib.contextmanager
def fresh_daemon(options: Options, sync: str) -> Iterator[tuple[Trial, socket.socket]]:
    with tempfile.TemporaryDirectory(prefix="poold-bench-", dir=options.folder) as folder:
        trial = Trial(options, Path(folder))
        os.sync()
        with servers.poold(trial, sync) as link:
            yield trial, link


def expect(link: socket.socket, **counts: int) -> None:
    info = servers.call(link, "daemon.info")
    if any(info[key] != count for key, count in counts.items()):
        raise RuntimeError(f"expected {counts}, but the daemon has {info}")


def fill(trial: Trial, link: socket.socket, jobs: int) -> float:
    """Returns the seconds that map took."""
    servers.call(link, "pool.pause", pool="default")
    items = "".join(f"logs/day-{number}.log\n" for number in range(jobs)).encode()
    start = time.perf_counter()
    subprocess.run([trial.options.build / "poolctl", "map", "--", "gzip", "{}"], input=items,
                   env=trial.env, cwd=trial.folder, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    expect(link, queued=jobs)
    return seconds


def seconds_on_terminal(trial: Trial, words: list[str]) -> float:
    ours, theirs = pty.openpty()
    start = time.perf_counter()
    with subprocess.Popen([str(trial.options.build / "poolctl"), *words], env=trial.env,
                          cwd=trial.folder, stdout=theirs, stderr=theirs) as client:
        os.close(theirs)
        with contextlib.suppress(OSError):  # how a terminal says that its last writer has gone
            while os.read(ours, 1 << 16):
                pass
    seconds = time.perf_counter() - start
    os.close(ours)
    if client.returncode:
        raise RuntimeError(f"poolctl {words[0]} exited with {client.returncode}")
    return seconds


def compare_commands(full: Trial) -> None:
    with fresh_daemon(full.options, "always") as (empty, link):
        fill(empty, link, FEW_JOBS)
        for words in COMMANDS:
            turns = [full, empty] * CALLS_A_ROUND * full.options.rounds
            random.Random(1).shuffle(turns)
            samples: dict[Trial, list[float]] = {full: [], empty: []}
            for trial in turns:
                samples[trial].append(seconds_on_terminal(trial, words))
            long, short = statistics.median(samples[full]), statistics.median(samples[empty])
            report(f"{words[0]}, {long * 1000:.2f} ms against {short * 1000:.2f} ms", long / short,
                   "x", "<=", 1.5)


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def database_megabytes(trial: Trial) -> float:
    return sum(path.stat().st_size for path in (trial.folder / "state").glob("poold.db*")) / 1e6


def connect(trial: Trial) -> socket.socket:
    link = socket.socket(socket.AF_UNIX)
    link.connect(trial.env["POOLD_SOCKET"])
    return link


def change_all(trial: Trial, link: socket.socket, method: str, jobs: int) -> None:
    """Meanwhile another client asks for the pools a thousand times a second."""
    waits: list[float] = []
    done = threading.Event()

    def ask() -> None:
        with connect(trial) as other:
            while not waits or not done.wait(0.001):
                asked = time.perf_counter()
                servers.call(other, "pool.list")
                waits.append(time.perf_counter() - asked)

    asker = threading.Thread(target=ask)
    asker.start()
    start = time.perf_counter()
    try:
        count = servers.call(link, method, all=True)["count"]
    finally:
        done.set()
    seconds = time.perf_counter() - start
    asker.join()
    if count != jobs:
        raise RuntimeError(f"{method} changed {count} of {jobs} jobs")
    report(f"{method} in {seconds:.1f} s: another's longest wait", max(waits) * 1000, "ms",
           "<=", 100)


def measure_queue(options: Options, jobs: int) -> None:
    print(f"\n{jobs:,} queued jobs, sync: always, one run")
    with fresh_daemon(options, "always") as (trial, link):
        report("map stores", jobs / fill(trial, link, jobs), "jobs/s", ">=", 40_000)
        compare_commands(trial)
        before = servers.call(link, "daemon.info")
        report("the daemon's peak memory", peak_megabytes(before["pid"]), "MB", "<=", 64)
        start = time.perf_counter()
        subprocess.run([options.build / "poolctl", "daemon", "restart"], env=trial.env, check=True,
                       capture_output=True)
        with connect(trial) as again:
            expect(again, queued=before["queued"])
            report("a restart serves after", time.perf_counter() - start, "s", "<=", 2)
            change_all(trial, again, "job.cancel", before["queued"])
            change_all(trial, again, "job.prune", before["queued"])
            expect(again, queued=0, finished=0)
        report("its peak memory since the restart", peak_megabytes(before["pid"]), "MB", "<=", 64)
        report("the database after the prune", database_megabytes(trial), "MB")


def queue(options: Options) -> None:
    for jobs in [options.jobs] if options.jobs else SIZES:
        measure_queue(options, jobs)
