"""How late delayed jobs start while many others are pending, and whether the daemon sleeps."""

import socket
import statistics
import time
from pathlib import Path
from typing import Any

from . import servers
from .rounds import Contender, Options, Trial, measure

PENDING = 100_000
PROBES = 50
SPACING = 0.04
CHUNK = 1000
SETTLING = 1.5  # longer than `sync: periodic` takes to flush
WATCHED = 1.5


def submit(link: socket.socket, jobs: list[dict[str, Any]]) -> None:
    for start in range(0, len(jobs), CHUNK):
        servers.call(link, "job.submit_many", jobs=jobs[start:start + CHUNK])


def wakeups(pid: int) -> int:
    return sum(int(line.split()[1]) for status in Path(f"/proc/{pid}/task").glob("*/status")
               for line in status.read_text().splitlines() if line.startswith("voluntary_ctxt"))


def start_by_own_clock(link: socket.socket, job: int) -> float:
    record = servers.call(link, "job.wait", id=job)
    if record["state"] != "succeeded":
        raise RuntimeError(f"a probe did not succeed: {record}")
    return float(servers.call(link, "job.output", id=job)["stdout"])


def contender(sync: str, pending: int, woken: list[int]) -> Contender:
    """Measures from the due time to the moment that the job's program reads the clock."""
    def run(trial: Trial) -> float:
        with servers.poold(trial, sync) as link:
            pid = servers.call(link, "daemon.info")["pid"]
            submit(link, [{"argv": ["true"], "delay": 3600 + n} for n in range(pending)])
            first = round(time.time() + SETTLING + WATCHED + 0.1, 3)
            dues = [first + n * SPACING for n in range(PROBES)]
            submit(link, [{"argv": ["date", "+%s.%N"], "at": due} for due in dues])
            time.sleep(SETTLING)
            before = wakeups(pid)
            time.sleep(max(0, first - 0.05 - time.time()))
            woken.append(wakeups(pid) - before)
            time.sleep(max(0, dues[-1] + 0.1 - time.time()))
            if servers.call(link, "daemon.info")["waiting"] != pending:
                raise RuntimeError("the pending jobs are not all waiting")
            late = [start_by_own_clock(link, pending + n + 1) - due for n, due in enumerate(dues)]
        if min(late) < 0:
            raise RuntimeError("a job started early")
        return statistics.median(late) * 1000
    return run


def lateness(options: Options) -> None:
    cases = {f"{sync}, {pending:,} pending": (sync, pending)
             for sync in ("always", "periodic") for pending in (0, options.jobs or PENDING)}
    woken: dict[str, list[int]] = {name: [] for name in cases}
    samples = measure(options, {name: contender(*case, woken[name])
                                for name, case in cases.items()})
    print(f"\nFrom the due time until the job's program runs, over {PROBES} jobs")
    print(f"  {'':28}{'median ms':>10}{'range':>14}  wake-ups in the {WATCHED} s before the first")
    for name, values in samples.items():
        spread = f"{min(values):.2f}-{max(values):.2f}"
        print(f"  {name:28}{statistics.median(values):10.2f}{spread:>14}  {max(woken[name])}",
              flush=True)
