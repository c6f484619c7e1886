"""What an idle daemon costs, and how fast output is captured."""

import time
from dataclasses import replace
from pathlib import Path

from . import peers, servers
from .lateness import SETTLING, wakeups
from .rounds import Options, Trial, measure, print_ratios
from .throughput import JOBS, by_map, poolctl

WATCHED = 3
CAPTURED_MB = 1000
PRODUCER = ("dd", "if=/dev/zero", "bs=1MB", f"count={CAPTURED_MB}", "status=none")


def pss_kilobytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))


def print_idle(trial: Trial) -> float:
    with servers.poold(trial, "always") as link:
        by_map(JOBS[1], 1000, trial, link)
        daemon = servers.call(link, "daemon.info")["pid"]
        pool = servers.call(link, "pool.get", pool="default")
        workers = [worker["pid"] for worker in pool["worker_list"]]
        time.sleep(SETTLING)
        before = sum(map(wakeups, [daemon, *workers]))
        time.sleep(WATCHED)
        woken = sum(map(wakeups, [daemon, *workers])) - before
        largest = max(map(pss_kilobytes, workers))
        print(f"  {len(workers):3} workers: each at most {largest} KB PSS, "
              f"the daemon {pss_kilobytes(daemon):,} KB, {woken} wake-ups in {WATCHED} s")
    return woken


def idle(options: Options) -> None:
    print("\nIdle, after 1,000 jobs")
    for workers in (options.workers, 16):
        measure(replace(options, workers=workers, rounds=1), {"idle": print_idle})


def through_cat(trial: Trial) -> float:
    return CAPTURED_MB / peers.seconds_of(trial, "sh", "-c", '"$@" | cat >out', "sh", *PRODUCER)


def through_poold(trial: Trial) -> float:
    with servers.poold(trial, "always") as link:
        seconds = peers.seconds_of(trial, poolctl(trial), "submit", *PRODUCER)
        seconds += peers.seconds_of(trial, poolctl(trial), "wait", "1")
        kept = servers.call(link, "job.get", id=1)["output"]["stdout"]["bytes"]
    if kept != CAPTURED_MB * 10**6:
        raise RuntimeError(f"only {kept} bytes were kept")
    return CAPTURED_MB / seconds


def capture(options: Options) -> None:
    print_ratios(f"A job that prints {CAPTURED_MB:,} MB", "MB/s",
                 measure(options, {"cat to a file": through_cat, "poold": through_poold}))
